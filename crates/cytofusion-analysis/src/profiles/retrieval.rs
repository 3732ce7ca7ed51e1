//! Mean average precision over sets of queries, and a quick check of how well replicates retrieve each other.

use std::collections::HashMap;

use cytofusion_core::Result;
use cytofusion_stats::clustering::cosines;
use cytofusion_stats::multiple_testing::benjamini_hochberg_of_some;
use cytofusion_stats::retrieval::{NullDistribution, Precision};
use cytofusion_stats::{FALSE_DISCOVERY_RATE, evenly};
use cytofusion_store::tables::Wells;
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::matrix::Matrix;
use super::sphering::batches;
use crate::design::treatments::Treatments;

/// The check takes up to this many wells of a treatment, and this many in all.
const MAX_REPLICATES: usize = 12;
const MAX_WELLS: usize = 1500;

/// The mean average precision of one set of queries.
#[derive(Clone, Copy, Default)]
pub(super) struct Retrieval {
    pub mean: Option<f64>,
    pub p_value: Option<f64>,
    pub q_value: Option<f64>,
}

impl Retrieval {
    /// Tests each set of queries against random rankings.
    pub fn all(sets: &[&[Precision]], seed: u64) -> Vec<Self> {
        let kinds = sets.iter().copied().flatten().map(|query| query.candidates).unique().collect_vec();
        let nulls: HashMap<_, _> =
            kinds.into_par_iter().map(|kind| (kind, NullDistribution::new(kind, seed))).collect();
        let means = sets.iter().map(|queries| mean(queries)).collect_vec();
        let p_value = |(queries, mean): (&&[Precision], &Option<f64>)| {
            Some(NullDistribution::p_value(
                (*mean)?,
                &queries.iter().map(|query| &nulls[&query.candidates]).collect_vec(),
            ))
        };
        let p_values = sets.iter().zip(&means).map(p_value).collect_vec();
        let q_values = benjamini_hochberg_of_some(p_values.iter().copied());
        izip!(means, p_values, q_values).map(|(mean, p_value, q_value)| Self { mean, p_value, q_value }).collect()
    }

    pub fn is_significant(&self) -> bool {
        self.q_value.is_some_and(|q_value| q_value < FALSE_DISCOVERY_RATE)
    }
}

fn mean(queries: &[Precision]) -> Option<f64> {
    (!queries.is_empty()).then(|| queries.iter().map(|query| query.value).sum::<f64>() / queries.len() as f64)
}

/// A sample of wells, whose replicates are ranked among the wells of other treatments. Controls take no part, since
/// scales and spheres are fitted to them.
pub(super) struct ReplicateCheck {
    /// Each well's place in the matrix, ascending, with its treatment and its batch.
    wells: Vec<(usize, usize, String)>,
    is_across_batches: bool,
}

impl ReplicateCheck {
    /// Chooses the sample of wells; `None` unless at least two treatments have replicates.
    pub fn new(wells: &Wells, matrix: &Matrix, columns: &[String], batch: Option<&str>) -> Result<Option<Self>> {
        let treatments =
            Treatments::of(wells, matrix.rows.iter().copied().filter(|&well| !wells[well].is_control), columns)?;
        let batches = batches(wells, batch)?;
        let spans_batches = |wells: &&Vec<usize>| !wells.iter().map(|&well| &batches[well]).all_equal();
        let is_across_batches = treatments.wells.iter().filter(spans_batches).count() > 1;
        let usable = treatments
            .wells
            .iter()
            .filter(|wells| if is_across_batches { spans_batches(wells) } else { wells.len() > 1 });
        let sets = usable.map(|wells| evenly(wells, MAX_REPLICATES)).collect_vec();
        let count = MAX_WELLS * sets.len() / sets.iter().map(Vec::len).sum::<usize>().max(1);
        let chosen = evenly(&(0..sets.len()).collect_vec(), count)
            .into_iter()
            .flat_map(|set| sets[set].iter().map(move |&well| (well, set)));
        let wells = chosen.map(|(well, set)| (matrix.place(well), set, batches[well].clone())).sorted().collect();
        Ok((sets.len() > 1).then_some(Self { wells, is_across_batches }))
    }

    /// Which replicates are sought, in words.
    pub fn scope(&self) -> &'static str {
        if self.is_across_batches { "in other batches" } else { "among other treatments" }
    }

    pub fn precision(&self, matrix: &Matrix) -> Result<Option<f64>> {
        let rows = matrix.gather(&self.wells.iter().map(|well| well.0).collect_vec())?;
        let cosines = cosines(&rows.into_iter().map(|value| value as f32).collect_vec(), matrix.width());
        let of_query = |((place, treatment, batch), cosines): (&(usize, usize, String), &[f32])| {
            let mut positives = Vec::new();
            let mut negatives = Vec::new();
            for (other, &cosine) in self.wells.iter().zip(cosines) {
                match other.1 == *treatment {
                    true => positives.extend(
                        (other.0 != *place && (!self.is_across_batches || other.2 != *batch)).then_some(cosine),
                    ),
                    false => negatives.push(cosine),
                }
            }
            Precision::of(positives, &negatives)
        };
        Ok(mean(
            &self.wells.par_iter().zip(cosines.par_chunks(self.wells.len())).filter_map(of_query).collect::<Vec<_>>(),
        ))
    }
}
