//! The types that all of cytofusion's crates share: wells, plates, settings, errors, warnings, storage and threads.
//!
//! | Module | Its subject |
//! |---|---|
//! | `well`, `plate_id` | Wells and plates |
//! | `settings`, `config`, `input` | How a setting is declared, and the settings of an analysis |
//! | `error`, `warning`, `words`, `near_misses` | Messages |
//! | `storage`, `spool`, `cache`, `text` | Disks and buckets, temporary space, the metadata cache, and files of text |
//! | `resources`, `cancellation`, `progress`, `panics` | Threads and memory, and stopping and watching work |

mod cache;
mod cancellation;
mod config;
mod error;
mod input;
mod near_misses;
mod panics;
mod plate_id;
mod progress;
mod resources;
pub mod settings;
mod spool;
pub mod storage;
mod text;
mod warning;
mod well;
mod words;

pub use cache::{MetadataCache, fingerprint, seeded};
pub use cancellation::Cancellation;
pub use config::Config;
pub use config::choices::{LogFormat, PlateFrom, PriorFrom, ReferenceWells};
pub use config::plateaus::{FixedPlateaus, Plateau};
pub use error::{Error, ErrorKind, Result};
pub use input::Input;
pub use near_misses::near_misses;
pub use panics::{silence_decoders, without_panic};
pub use plate_id::PlateId;
pub use progress::Progress;
pub use resources::{PROGRAM_BYTES, Resources, STACK_BYTES};
pub use spool::Spool;
pub use text::{TextEncoding, is_gzipped, not_utf8, open_text, read_text, read_text_in, unreadable_text};
pub use warning::{Severity, Warning};
pub use well::{PlateSize, Well, WellError};
pub use words::{counted, first_few};
