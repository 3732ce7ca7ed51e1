//! The settings, threads and memory of some work, and the operations on a whole screen.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cytofusion_analysis::inspection::{Inspection, inspect};
use cytofusion_analysis::phenotypes::Cells;
use cytofusion_core::settings::Settings;
use cytofusion_core::{Cancellation, Config, Error, Progress, Resources, Result};
use cytofusion_engine::{OpenScreen, RunContext, ScoreSummary, SqlConditions, Summary};
use cytofusion_io::{CellChecks, Import, Inputs, Reading};

/// A screen's settings, with the threads and the memory that work on it may use. Clones share the threads.
#[derive(Clone, Debug)]
pub struct Context {
    pub(crate) config: Config,
    pub(crate) resources: Resources,
}

impl Context {
    /// Checks the settings, and starts the threads that they ask for.
    pub fn new(config: Config) -> Result<Self> {
        config.check()?;
        Ok(Self { resources: Resources::new(config.threads, config.memory_limit)?, config })
    }

    /// Tells `progress` how far the work has come.
    #[must_use]
    pub fn with_progress(mut self, progress: Arc<dyn Progress>) -> Self {
        self.resources.progress = progress;
        self
    }

    /// Lets `cancellation` stop the work, in place of the context's own.
    #[must_use]
    pub fn with_cancellation(mut self, cancellation: Cancellation) -> Self {
        self.resources.cancellation = cancellation;
        self
    }

    /// The settings that the context was made with.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The number of threads that do its work, which a low memory limit lowers.
    pub fn threads(&self) -> usize {
        self.resources.threads()
    }

    /// A handle with which another thread stops this context's work, for good. A run that is stopped leaves the
    /// earlier results whole, and the next run takes up the plates that it had finished.
    pub fn cancellation(&self) -> Cancellation {
        self.resources.cancellation.clone()
    }

    /// Bins every feature against the controls, calls hits, and writes the tables to [`Config::out`].
    ///
    /// Only what has changed since the folder's last run is done again. A plate that fails does not stop the
    /// others; see [`Summary::failures`].
    pub fn run(&self) -> Result<Summary> {
        self.require_cells()?;
        cytofusion_engine::run(&self.config, &self.connect()?)
    }

    /// Classifies every cell by [`Config::rules`], and adds each well's enrichment to [`Config::out`].
    pub fn score(&self) -> Result<ScoreSummary> {
        self.require_cells()?;
        cytofusion_engine::score(&self.config, &self.connect()?)
    }

    /// Tells what a run would see and what would spoil it, without running.
    pub fn inspect(&self) -> Result<Inspection> {
        self.require_cells()?;
        self.resources.progress.start("reading the sources", None);
        let mut inputs = self.inputs();
        inputs.checks = CellChecks::Reported;
        inputs.may_be_wells = true;
        self.resources.install(|| inspect(OpenScreen::new(inputs, None)?.screen.clone(), &self.config, &SqlConditions))
    }

    /// Converts the cells to Parquet in `folder`, a file for each plate.
    ///
    /// A source that fails does not stop the others; see [`Import::failures`].
    pub fn import(&self, folder: impl AsRef<Path>) -> Result<Import> {
        self.require_cells()?;
        let folder = folder.as_ref();
        self.resources.install(|| cytofusion_io::import(&self.inputs(), folder))
    }

    pub(crate) fn inputs(&self) -> Inputs {
        Inputs::new(&self.config, &self.resources)
    }

    /// Opens the screen for work on single cells. The `skipped` files may lie among the cells, and hold none.
    pub(crate) fn open_cells<'a>(
        &self,
        reading: Reading,
        skipped: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<(Arc<OpenScreen>, Cells)> {
        self.require_cells()?;
        let mut inputs = self.inputs();
        inputs.reading = reading;
        inputs.skipped.extend(skipped.into_iter().cloned());
        let open = self.resources.install(|| OpenScreen::new(inputs, None))?;
        let cells = Cells::new(open.screen.clone(), &self.config, &self.resources)?;
        Ok((open, cells))
    }

    /// Reaches the cluster, if the settings name one.
    pub(crate) fn connect(&self) -> Result<RunContext> {
        let mut context =
            RunContext { resources: self.resources.clone(), cluster: None, report: Some(cytofusion_report::page) };
        if let Some(url) = &self.config.cluster {
            if self.config.cells.iter().chain(&self.config.platemap).any(|input| input.as_path().is_none()) {
                return Err(Error::usage("a cluster cannot read a table that is in this process's memory")
                    .detail("write it to a file that the executors can see, or leave out the cluster"));
            }
            context.cluster = Some(self.resources.block_on(async || cytofusion_cluster::connect(url).await)?);
        }
        Ok(context)
    }

    pub(crate) fn require_cells(&self) -> Result<()> {
        if self.config.cells.is_empty() {
            return Err(
                Error::usage("no cells were named").detail("give their files or folders, or a --config that has cells")
            );
        }
        Ok(())
    }
}
