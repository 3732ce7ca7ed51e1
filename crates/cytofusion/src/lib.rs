//! Single-cell statistics and SQL for image-based screens.
//!
//! A [`Config`] says what to analyse. A [`Context`] owns the threads and the memory, and does the work.
//! [`Results`] are the tables that a run has written.
//!
//! ```
//! use cytofusion::arrow::array::AsArray;
//! use cytofusion::{Config, Context};
//!
//! # let sample = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../data-samples");
//! # let folder = tempfile::tempdir()?;
//! # let out = folder.path().join("results");
//! let context = Context::new(Config {
//!     cells: vec![sample.join("cells").into()],
//!     platemap: Some(sample.join("platemap.csv").into()),
//!     controls: Some("compound = 'DMSO'".into()),
//!     treatment: vec!["compound".into(), "concentration".into()],
//!     out: Some(out),
//!     ..Config::default()
//! })?;
//! let summary = context.run()?;
//! assert_eq!(summary.plates, 4);
//!
//! let hits = context.results()?.sql("SELECT treatment, q_value FROM hit_list")?.into_batch()?;
//! assert!(hits.num_rows() > 0);
//! for treatment in hits["treatment"].as_string::<i32>().iter().flatten() {
//!     assert!(summary.hits.hits.iter().any(|hit| hit == treatment));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Every call blocks until its work is done, and may be made from any thread. Contexts share no threads, so
//! several can work at once, and each can be stopped through its [`Cancellation`].
//!
//! | Module | Its subject |
//! |---|---|
//! | `context` | Settings, threads and memory; `run`, `score`, `inspect` and `import` |
//! | `results`, `session`, `rows` | Opening results, and SQL |
//! | `profiles`, `sample`, `train`, `servers`, `cluster` | The other operations |
//! | `export`, `workbook`, `picks`, `format`, `overwriting` | Files for the bench and for other programs, and never over an input |
//! | `cli` | The command line |

#![deny(missing_docs)]

pub mod cli;
pub mod cluster;
mod context;
mod export;
mod format;
mod overwriting;
mod picks;
mod profiles;
mod results;
mod rows;
mod sample;
mod servers;
mod session;
mod train;
mod workbook;

pub use arrow;
pub use bytesize::ByteSize;
pub use cytofusion_analysis::cells::{CellExport, CellExportOptions};
pub use cytofusion_analysis::curves::Curves;
pub use cytofusion_analysis::evaluation::{EvaluateOptions, Evaluation};
pub use cytofusion_analysis::hits::{HitSummary, ReadoutSummary};
pub use cytofusion_analysis::inspection::Inspection;
pub use cytofusion_analysis::phenotypes::{DEFAULT_RULES, Model, Training};
pub use cytofusion_analysis::profiles::{
    Account, Activity, ActivityOptions, Against, ExportOptions, Kind, KindOptions, Normalize, Per, Preparation,
    ProfileRows, ProfileTable, SelectBy, Similar, SimilarOptions,
};
pub use cytofusion_analysis::quality::flags::{FlagKind, PlateFlag};
pub use cytofusion_core::{
    Cancellation, Config, Error, ErrorKind, FixedPlateaus, Input, LogFormat, PlateFrom, PlateId, PlateSize, Plateau,
    PriorFrom, Progress, ReferenceWells, Result, Severity, TextEncoding, Warning, Well, WellError, settings,
    silence_decoders,
};
pub use cytofusion_engine::{ScoreSummary, Summary};
pub use cytofusion_io::{Import, ImportStats, ObjectStats};
pub use cytofusion_label::{LabelOptions, LabelPage};
pub use cytofusion_serve::ServeOptions;
pub use cytofusion_stats::boosting::Stump;
pub use cytofusion_stats::hits::{FALSE_DISCOVERY_RATE, SelfCheck, SelfCheckVerdict};
pub use cytofusion_stats::{BinCount, SIGNIFICANCE_LEVEL};

pub use self::context::Context;
pub use self::export::{Exported, Selection};
pub use self::format::{Format, aligned};
pub use self::overwriting::check_output;
pub use self::results::Results;
pub use self::rows::Rows;
pub use self::sample::{Sample, SampleOptions};
pub use self::session::Session;
pub use self::train::{TrainOptions, Trained};
