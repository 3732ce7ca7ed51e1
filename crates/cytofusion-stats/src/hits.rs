//! Whether wells differ from the controls by more than noise, in one readout or in a whole profile.
//!
//! A screener asks three questions, and each has its own standard of comparison:
//!
//! - Did the reagent change the cells? A [`Tester`] says, against noise alone.
//! - Does it stand out? [`library_z`] says, against the library's spread.
//! - Is it the gene? [`GeneTest`] says, against the same reagents dealt out at random.
//!
//! `docs/methods.md` has the mathematics.

mod contrast;
mod genes;
mod library_z;
mod mocks;
mod movement;
mod null;
mod self_check;
mod tester;
mod toxicity;

pub use self::genes::{GeneScore, GeneTest, Reagent};
pub use self::library_z::library_z;
pub use self::movement::{Change, Description, Movement};
pub use self::self_check::{SelfCheck, SelfCheckVerdict};
pub use self::tester::{MIN_SPARE_WELLS, Score, Tester, Untested};
pub use self::toxicity::{CellLoss, Toxicity};
pub use crate::significance::FALSE_DISCOVERY_RATE;
