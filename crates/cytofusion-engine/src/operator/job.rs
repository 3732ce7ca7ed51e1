use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use cytofusion_screen::Result;
use cytofusion_stats::BinCount;
use datafusion::execution::TaskContext;
use tokio::sync::OnceCell;

use crate::Progress;
use crate::design::{Design, Faults};
use crate::tables::Fit;

/// The most features in a block, and so in a row group of the results.
pub(super) const BLOCK_FEATURES: usize = 32;

/// Every feature's fit, for each group whose controls are on more than one plate.
pub(crate) type PooledFits = HashMap<usize, Vec<Fit>>;

/// What all the units of one analysis share.
pub(crate) struct Job {
    pub design: Arc<Design>,
    /// Columns of the catalogue.
    pub features: Vec<usize>,
    pub bins: BinCount,
    pub medians: bool,
    pub progress: Arc<dyn Progress>,
    pub pooled: OnceCell<PooledFits>,
}

impl Job {
    pub fn new(
        design: Arc<Design>,
        features: Vec<usize>,
        bins: BinCount,
        medians: bool,
        progress: Arc<dyn Progress>,
    ) -> Arc<Self> {
        Arc::new(Self { design, features, bins, medians, progress, pooled: OnceCell::new() })
    }

    pub fn feature_name(&self, feature: usize) -> &str {
        &self.design.screen.catalog.columns[self.features[feature]].name
    }

    pub fn start_stage(&self, stage: &str, plates: &[usize]) {
        let cells: u64 = plates.iter().map(|&plate| self.design.screen.cells_of(plate)).sum();
        self.progress.start(stage, Some(cells * self.features.len() as u64));
    }

    /// At least two, so that one's blocks keep the threads busy while the other starts or ends.
    pub(super) fn units_at_once(&self) -> usize {
        (rayon::current_num_threads() / self.features.len().max(1)).max(2)
    }

    /// Takes the pass over the pooled controls unless that has been done, and allows no plate to fail in it.
    pub(super) async fn require_pooled_fits(self: &Arc<Self>, context: &Arc<TaskContext>) -> Result<()> {
        let fit = || async {
            let mut faults = Faults::new();
            let spill = self.spill_controls(&std::env::temp_dir(), &mut faults, context).await?;
            match faults.into_values().next() {
                Some(fault) => Err(fault),
                None => spill.fit(self, &Faults::new()).await,
            }
        };
        self.pooled.get_or_try_init(fit).await.map(|_| ())
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Job")
            .field("features", &self.features.len())
            .field("bins", &self.bins)
            .finish_non_exhaustive()
    }
}
