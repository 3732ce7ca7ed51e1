//! Each cell's outlier score, for `outlier_scores()` in SQL and for `sample --unusual`.
//!
//! The score uses only a sample of the features, which are called the *probes*.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::ArrayRef;
use cytofusion_analysis::phenotypes::{Cell, Cells, Draw};
use cytofusion_core::{Config, ReferenceWells, Resources, Result};
use cytofusion_io::{Faults, FeatureChoice, FieldKey, with_values};
use cytofusion_stats::outliers::{NormalScale, OutlierScores};
use datafusion::execution::TaskContext;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::open_screen::OpenScreen;
use crate::operator::{Job, Probes, TaskScope, fit_scales};

/// For each control group, the scale of each probe among the reference cells. A group that was not fitted has none.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct GroupScales(Vec<Vec<Option<NormalScale>>>);

impl GroupScales {
    /// The score of each row, from its control group and its values of the probes.
    pub fn score(&self, groups: &[Option<usize>], probes: &[ArrayRef]) -> Result<Vec<Option<f64>>> {
        let mut sums = OutlierScores::new(groups.len());
        let runs = groups.chunk_by(|a, b| a == b).collect_vec();
        for (probe, column) in probes.iter().enumerate() {
            with_values(column, |values| {
                let mut first = 0;
                for same in &runs {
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
    /// The imaging fields that were set aside, each with its well.
    pub(crate) bad_fields: HashSet<(usize, FieldKey)>,
}

impl OutlierModel {
    /// Learns what is usual among the controls of `config`, or among all cells if it names none.
    pub fn of(screen: Arc<OpenScreen>, config: &Config, resources: &Resources) -> Result<Self> {
        let job = resources.install(|| Self::job(screen, config, resources))?;
        let plates = job.design.sound_plates(&Faults::new());
        resources
            .block_on(async || Self::fit(job, &plates, &TaskScope::unmetered(&Arc::new(TaskContext::default()))).await)
    }

    /// The cells with the highest outlier scores, and those scores, the highest first. Cells of bad fields
    /// and of excluded wells are never drawn.
    pub fn draw_unusual(&self, cells: &Cells, draw: &Draw) -> Result<Vec<(Cell, f64)>> {
        let columns = [&self.job.features[..], &cells.screen.catalog.field_columns()].concat();
        cells.lowest(draw, &columns, |batch| {
            let (probes, of_fields) = batch.columns.split_at(self.job.features.len());
            let groups = batch.wells.iter().map(|&well| self.job.design.wells[well as usize].group).collect_vec();
            let mut scores = self.scales.score(&groups, probes)?;
            let fields = batch.wells.iter().map(|&well| well as usize).zip(FieldKey::of_rows(of_fields, groups.len())?);
            for (score, field) in scores.iter_mut().zip(fields) {
                *score = score.filter(|_| !self.bad_fields.contains(&field));
            }
            Ok(move |row: usize| scores[row].map(|score| (score.recip(), score)))
        })
    }

    /// A job whose features are the probes. Without controls, cells are compared with all those of their group.
    pub(crate) fn job(screen: Arc<OpenScreen>, config: &Config, resources: &Resources) -> Result<Arc<Job>> {
        let reference = if config.has_reference() { config.reference } else { Some(ReferenceWells::Samples) };
        let catalog = &screen.screen.catalog;
        let features = FeatureChoice::of(config).resolve(catalog)?;
        let probes = Probes::among(features.iter().map(|&column| catalog.columns[column].name.as_str())).of_outliers;
        let job = Job::new(screen, &Config { reference, ..config.clone() }, resources)?;
        match job.design.faults().into_values().next() {
            Some(fault) => Err(fault),
            None => job.with_features(probes.into_iter().map(|probe| features[probe]).collect()).map(Arc::new),
        }
    }

    /// Fits the control groups of `plates`. Cells of other groups may then get no score.
    pub(crate) async fn fit(job: Arc<Job>, plates: &[usize], scope: &TaskScope) -> Result<Self> {
        let scales = fit_scales(&job, plates, scope).await?;
        let bad_fields = scales.bad_fields.iter().map(|field| (field.well, field.key)).collect();
        Ok(Self { job, scales: GroupScales(scales.groups), bad_fields })
    }
}
