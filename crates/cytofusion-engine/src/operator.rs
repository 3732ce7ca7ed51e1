//! The DataFusion operators through which cells are read, on one machine or on many.
//!
//! `CellScanExec` gives the rows of the table `cells`, and `WellAggregateExec` aggregates them. `TaskExec` carries out
//! [`Assignment`]s, most of which cover one unit. A *unit* is a plate, or several plates that are read together because
//! they share row groups. A unit's features are cut into *blocks*, which run on all threads and come back in order.

mod assignment;
mod block;
mod budget;
mod cell_scan;
mod classify;
mod derived;
mod dispatch;
mod exec;
mod executor;
mod field_check;
mod imaging;
mod job;
mod pooled;
mod probes;
mod scales;
mod scope;
mod spec;
mod task;
mod unit;
mod well_aggregate;
mod writing;

pub(crate) use self::assignment::Assignment;
pub(crate) use self::cell_scan::{
    CELLS_OF_WELL, CellScan, CellScanExec, Recipe, ScanExpression, ScanOutput, ScanStep, Selection, SlotSource,
    replace_columns,
};
pub(crate) use self::classify::{classes_part, counts_version};
pub(crate) use self::derived::{Derived, derived_table};
pub(crate) use self::dispatch::carry_out;
pub use self::executor::ExecutorState;
pub(crate) use self::executor::Opened;
pub(crate) use self::job::{Job, PooledFits};
pub(crate) use self::probes::Probes;
pub(crate) use self::scales::fit_scales;
pub(crate) use self::scope::TaskScope;
pub(crate) use self::spec::{JobSpec, ScreenSpec};
pub(crate) use self::task::{Task, TaskExec, Work};
pub(crate) use self::well_aggregate::{AggregateCall, Aggregation, Key, TotalKind, WellAggregateExec};
pub(crate) use self::writing::write_group;
