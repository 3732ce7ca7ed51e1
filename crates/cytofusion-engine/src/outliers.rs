//! Each cell's outlier score, for `outlier_scores()` in SQL and for `sample --unusual`.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::ArrayRef;
use cytofusion_screen::{FieldKey, Result, with_values};
use cytofusion_stats::outliers::{NormalScale, OutlierScores};
use datafusion::execution::TaskContext;
use serde::{Deserialize, Serialize};

use crate::operator::{Job, OpenScreen, Probes, fit_scales};
use crate::{Analysis, ReferenceWells};

/// What the reference cells of each control group say of the probes.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct GroupScales(Vec<Vec<Option<NormalScale>>>);

impl GroupScales {
    /// The score of each row, from its control group and its values of the probes.
    pub fn score(&self, groups: &[Option<usize>], probes: &[ArrayRef]) -> Result<Vec<Option<f64>>> {
        let mut sums = OutlierScores::new(groups.len());
        for (probe, column) in probes.iter().enumerate() {
            with_values(column, |values| {
                let mut first = 0;
                for same in groups.chunk_by(|a, b| a == b) {
                    let scale = same[0].and_then(|group| self.0[group].get(probe)?.as_ref());
                    sums.add(first, values.slice(first..first + same.len()), scale);
                    first += same.len();
                }
            })?;
        }
        let is_fitted = |group: &usize| !self.0[*group].is_empty();
        Ok(groups
            .iter()
            .enumerate()
            .map(|(row, group)| group.filter(is_fitted).map(|_| sums.of(row, probes.len())))
            .collect())
    }
}

/// Tells how unusual the cells of a screen are.
pub struct OutlierModel {
    pub(crate) job: Arc<Job>,
    pub(crate) scales: GroupScales,
    /// By well.
    pub(crate) bad_fields: HashSet<(usize, FieldKey)>,
}

impl OutlierModel {
    /// A job whose features are the probes. Without controls, cells are compared with all those of their group.
    pub(crate) fn job(screen: Arc<OpenScreen>, analysis: &Analysis) -> Result<Arc<Job>> {
        let reference = if analysis.has_reference() { analysis.reference } else { Some(ReferenceWells::Samples) };
        let catalog = &screen.screen.catalog;
        let features = analysis.features.resolve(catalog)?;
        let probes = Probes::among(features.iter().map(|&column| catalog.columns[column].name.as_str())).of_outliers;
        let job = Job::new(screen, &Analysis { reference, ..analysis.clone() })?;
        match job.design.faults().into_values().next() {
            Some(fault) => Err(fault),
            None => job.with_features(probes.into_iter().map(|probe| features[probe]).collect()).map(Arc::new),
        }
    }

    /// Only the cells of `plates` can then be scored.
    pub(crate) async fn fit(job: Arc<Job>, plates: &[usize], context: &TaskContext) -> Result<Self> {
        let scales = fit_scales(&job, plates, context).await?;
        let bad_fields = scales.bad_fields.iter().map(|field| (field.well, field.key)).collect();
        Ok(Self { job, scales: GroupScales(scales.groups), bad_fields })
    }
}
