//! A results folder, on a disk or in a bucket.
//!
//! ```text
//! manifest.json                    names every file of the current results
//! <table>/<part>.parquet           for outside readers: links to the files below
//! .cytofusion/files/               the content store, where runs write and our own readers read
//! .cytofusion/manifests/<run>      the manifests that are being committed, or still being read
//! .cytofusion/unsynced/            a mark for each stored file that may not be on the disk yet
//! .cytofusion/memo-<command>       the metadata cache: what has been learned of the inputs
//! ```
//!
//! A file in the content store is whole and never changes. It is named after what it was made from, so a
//! run finds there whatever an earlier one finished, even one that was killed. A [`Transaction`] writes,
//! and a [`Snapshot`] reads.
//!
//! A file stays for as long as the manifest names it. The manifest names the [`Originals`] of a plate whose cells are
//! gone whether or not they are published, and that one rule keeps what cannot be made again.
//!
//! | Module | Its subject |
//! |---|---|
//! | `manifest`, `part` | What the results consist of |
//! | `originals` | What is kept of a plate whose cells are gone |
//! | `transaction` | Writing: the lock, repair, the commit and garbage collection |
//! | `content_store`, `syncer`, `checksum` | Getting finished files safely onto the disk |
//! | `snapshot`, `table_files`, `stored`, `stored_rows` | Reading: one run's files, its tables, and their rows |
//! | `tables` | The columns of each table |
//! | `folder`, `saved_cache` | Where things lie in the folder, and the metadata cache |

mod checksum;
mod content_store;
mod folder;
mod manifest;
mod originals;
mod part;
mod saved_cache;
mod snapshot;
mod stored;
mod stored_rows;
mod syncer;
mod table_files;
pub mod tables;
mod transaction;

pub use content_store::{ContentStore, PartWriter};
pub use folder::{REPORT, has_results, is_reserved};
pub use manifest::{InputRecord, Manifest, PlateRecord, PlateState, RunKind, RunRecord};
pub use originals::{Originals, RenamedColumns, StoredPhenotype};
pub use part::PartRecord;
pub use saved_cache::read_cache;
pub use snapshot::Snapshot;
pub use stored::StoredTables;
pub use stored::counts::CountsQuery;
pub use stored::plate_file::PlateFile;
pub use stored_rows::{StoredRows, damaged_part, open_part, unreadable};
pub use table_files::{TableFile, TableFiles};
pub use transaction::Transaction;
