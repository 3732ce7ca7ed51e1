//! All that needs DataFusion: SQL on cells and results, and the run, whose pass over the cells is an operator.
//!
//! [`run`] analyses a screen into a results folder; a [`sql::SqlSession`] queries cells and results.
//!
//! | Module | Its subject |
//! |---|---|
//! | `open_screen` | Opening a screen with the user's conditions on its cells |
//! | `conditions` | The SQL in settings: `--controls`, `--where`, `--derive` and `--gate` |
//! | `run` | What has to be done again, what becomes of failed and archived plates, and the commit |
//! | `operator` | The operators that read cells: for a run, for the table `cells`, and for aggregates by well |
//! | `outliers` | How unusual each cell is |
//! | [`sql`] | The tables of a session, and the rules that make queries by well quick |
//! | `functions` | Our SQL functions |
//! | `dialect` | PostgreSQL's answers, where DataFusion would give others |
//! | [`remote`] | Plans as bytes, for a cluster |
//! | `context`, `datafusion_setup`, `error` | What the others share |

mod conditions;
mod context;
mod datafusion_setup;
mod dialect;
mod error;
mod functions;
mod open_screen;
mod operator;
mod outliers;
pub mod remote;
mod run;
pub mod sql;

pub use conditions::examples::examples_by;
pub use conditions::on_wells::SqlConditions;
pub use context::{PendingResults, RunContext};
pub use error::from_datafusion;
pub use open_screen::OpenScreen;
pub use open_screen::well_table::{open_dose_table, open_well_table};
pub use outliers::OutlierModel;
pub use run::{ScoreSummary, Summary, run, score};
