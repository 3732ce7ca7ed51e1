//! cytofusion's plans on Apache DataFusion Ballista: a [`scheduler`], its [`executor`]s, and [`connect`] for clients.
//!
//! | Module | Its subject |
//! |---|---|
//! | `scheduler`, `executor`, `client` | The three kinds of process |
//! | `address`, `secret` | How they find and trust each other |
//! | `codec` | Our operators and models as bytes |

mod address;
mod client;
mod codec;
mod executor;
mod scheduler;
mod secret;

pub use address::DEFAULT_PORT;
pub use client::connect;
pub use executor::executor;
pub use scheduler::scheduler;
