//! What a stage is: a step of a run that makes screen-wide tables from stored ones.

use std::hash::Hash;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::RecordBatch;
use cytofusion_core::{Config, Resources, Result, Warning, fingerprint};
use cytofusion_store::tables::Wells;
use cytofusion_store::{StoredTables, TableFiles};
use serde_json::Value;

/// A stage sees only the settings and the tables that it declares, and its cache key is made from just those. So the
/// stage is run again exactly when its result could differ.
pub trait Stage {
    const NAME: &str;
    /// The tables that the stage reads, of the pass over the cells or of other stages. Every stage may read `wells`.
    const READS: &[&str];
    /// The tables that the stage publishes in the results.
    const WRITES: &[&str];
    /// The tables that the stage makes only for other stages to read.
    const INTERMEDIATES: &[&str] = &[];

    type Settings: Hash;

    fn settings(config: &Config) -> Self::Settings;

    /// Whether the settings ask for the stage.
    fn is_wanted(_: &Config) -> bool {
        true
    }

    fn run(settings: &Self::Settings, inputs: &StageInputs) -> Result<StageOutput>;
}

/// What a stage may read and use.
pub struct StageInputs<'a> {
    /// The files of the tables in [`Stage::READS`].
    pub files: TableFiles,
    pub wells: &'a Arc<Wells>,
    pub run: &'a RunScope<'a>,
}

/// What all the stages of one run share.
pub struct RunScope<'a> {
    /// The features that this run analysed, in its order. Plates that keep earlier rows may have others.
    pub features: &'a [&'a str],
    /// The memory that a stage may use, in bytes.
    pub room: u64,
    /// A local folder for spills.
    pub scratch: PathBuf,
    pub resources: &'a Resources,
}

impl StageInputs<'_> {
    /// A reader of the tables that have a row for each well and feature. [`Stage::READS`] must include `stability`.
    pub fn stored(&self) -> Result<StoredTables> {
        StoredTables::open(self.files.clone(), self.wells.clone())
    }
}

/// What a stage made.
#[derive(Default)]
pub struct StageOutput {
    /// The tables of [`Stage::WRITES`] and [`Stage::INTERMEDIATES`] that apply to the screen, each with its name.
    pub tables: Vec<(&'static str, RecordBatch)>,
    pub warnings: Vec<Warning>,
    /// The stage's part of the summary of the run.
    pub summary: Value,
}

/// A [`Stage`] without its type, so that stages can be listed.
pub struct AnyStage {
    pub name: &'static str,
    pub reads: &'static [&'static str],
    pub writes: &'static [&'static str],
    pub intermediates: &'static [&'static str],
    pub(crate) is_wanted: fn(&Config) -> bool,
    pub(crate) settings_version: fn(&Config) -> u64,
    pub(crate) run: fn(&Config, &StageInputs) -> Result<StageOutput>,
}

impl AnyStage {
    pub const fn of<S: Stage>() -> Self {
        Self {
            name: S::NAME,
            reads: S::READS,
            writes: S::WRITES,
            intermediates: S::INTERMEDIATES,
            is_wanted: S::is_wanted,
            settings_version: |config| fingerprint(S::settings(config)),
            run: |config, inputs| S::run(&S::settings(config), inputs),
        }
    }

    pub(crate) fn makes(&self, table: &str) -> bool {
        self.writes.contains(&table) || self.intermediates.contains(&table)
    }
}
