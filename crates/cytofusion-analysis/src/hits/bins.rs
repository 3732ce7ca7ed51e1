//! The table `hit_bins`: a hit's cells beside the controls', in the features that moved.
//!
//! The table's bins are those that the test sees: the run's, split again at the controls' 3rd and 97th percentiles.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Mutex, PoisonError};

use arrow::array::{AsArray, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Float64Type};
use cytofusion_core::{Cancellation, Result};
use cytofusion_stats::{FeatureCounts, median, mid_ranks};
use cytofusion_store::tables::{GroupTable, batch, optional, required};
use cytofusion_store::{CountsQuery, StoredRows, StoredTables};
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::calls::HitCall;
use super::outcome::HitTest;
use crate::assay::CountReader;

/// The table has only the strongest hits, and their leading features. The table `fine_counts` has all the others.
const MAX_HITS: usize = 1000;
const MAX_FEATURES: usize = 4;
/// This many hits have all the features that they moved.
const HITS_IN_FULL: usize = 100;

/// The wells of one control group whose counts of a feature are added up.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pool {
    /// The treatment's place among the hits; `None` for the reference wells.
    hit: Option<usize>,
    group: usize,
    feature: u32,
}

#[derive(Default)]
struct BinShare {
    cells: u64,
    expected: f64,
    /// The ends of the bin in the feature's own units, in each control group in which it has them.
    lowers: Vec<f64>,
    uppers: Vec<f64>,
}

struct HitBinRow<'a> {
    treatment: &'a str,
    feature: &'a str,
    bin: usize,
    share: BinShare,
    /// The percent that one cell stands for.
    unit: f64,
}

impl HitTest<'_> {
    pub(super) fn hit_bins(&self, stored: &StoredTables, cancellation: &Cancellation) -> Result<RecordBatch> {
        let hits = self.ranked().filter(|call| !call.movements().is_empty()).take(MAX_HITS).collect_vec();
        let leading = hits.iter().enumerate().map(|(hit, call)| {
            let moved = call.movements().iter().take(if hit < HITS_IN_FULL { usize::MAX } else { MAX_FEATURES });
            moved.filter_map(|moved| stored.feature_number(self.feature(moved))).collect_vec()
        });
        let leading = leading.collect_vec();
        let pools = self.pool_counts(stored, &hits, &leading, cancellation)?;
        let cutoffs = fine_cutoffs(stored, &leading.iter().flatten().copied().collect())?;
        let bins = self.assay.settings.bins;
        let edges = (1..bins)
            .map(|bin| bin as f64 / bins as f64)
            .chain([0.03, 0.97])
            .sorted_by(f64::total_cmp)
            .dedup()
            .collect_vec();
        let mut rows = Vec::new();
        for (hit, call) in hits.iter().enumerate() {
            for &feature in &leading[hit] {
                let mut shares = BTreeMap::new();
                for group in self.groups_of(call) {
                    let pool = |hit| pools.get(&Pool { hit, group, feature });
                    if let Some((own, reference)) = pool(Some(hit)).zip(pool(None)) {
                        let cutoffs = cutoffs.get(&(group, feature)).map_or(&[][..], Vec::as_slice);
                        add_group(own, reference, &edges, cutoffs, &mut shares);
                    }
                }
                let unit = 100.0 / shares.values().map(|share| share.cells).sum::<u64>().max(1) as f64;
                let treatment = &self.layout.treatments.names[call.treatment];
                let feature = &stored.features[feature as usize];
                rows.extend(shares.into_iter().map(|(bin, share)| HitBinRow { treatment, feature, bin, share, unit }));
            }
        }
        batch([
            required("treatment", StringArray::from_iter_values(rows.iter().map(|row| row.treatment))),
            required("feature", StringArray::from_iter_values(rows.iter().map(|row| row.feature))),
            required("bin", Int32Array::from_iter_values(rows.iter().map(|row| row.bin as i32 + 1))),
            required("count", Int64Array::from_iter_values(rows.iter().map(|row| row.share.cells as i64))),
            required(
                "percent",
                Float64Array::from_iter_values(rows.iter().map(|row| row.share.cells as f64 * row.unit)),
            ),
            required(
                "control_percent",
                Float64Array::from_iter_values(rows.iter().map(|row| row.share.expected * row.unit)),
            ),
            optional("lower", Float64Array::from_iter(rows.iter().map(|row| median(row.share.lowers.iter().copied())))),
            optional("upper", Float64Array::from_iter(rows.iter().map(|row| median(row.share.uppers.iter().copied())))),
        ])
    }

    fn groups_of(&self, call: &HitCall) -> impl Iterator<Item = usize> {
        let wells = self.layout.treatments.wells[call.treatment].iter();
        wells.filter_map(|&well| self.assay.wells[well].group).sorted().dedup()
    }

    /// Adds up the fine counts of each `Pool`. `leading` has the stored features that are wanted for each of the
    /// `hits`.
    fn pool_counts(
        &self,
        stored: &StoredTables,
        hits: &[&HitCall],
        leading: &[Vec<u32>],
        cancellation: &Cancellation,
    ) -> Result<HashMap<Pool, Vec<u64>>> {
        let facts = &stored.wells.facts;
        let reader = CountReader::new(stored, self.assay.settings.keeps_bad_fields);
        let mut hit_of = vec![None; facts.len()];
        let mut wanted = vec![HashSet::<u32>::new(); stored.wells.groups.len()];
        for (hit, call) in hits.iter().enumerate() {
            self.layout.treatments.wells[call.treatment].iter().for_each(|&well| hit_of[well] = Some(hit));
            self.groups_of(call).for_each(|group| wanted[group].extend(&leading[hit]));
        }
        let pools = Mutex::new(HashMap::<Pool, Vec<u64>>::new());
        let add_plate = |plate: usize| {
            cancellation.check()?;
            let wells = &stored.wells.plates[plate].1;
            let sound = wells.clone().filter(|&well| self.assay.is_sound(well));
            let sound = sound.filter_map(|well| Some((well, facts[well].group?))).collect_vec();
            let groups = sound.iter().map(|&(_, group)| group).unique();
            let features: HashSet<u32> = groups.flat_map(|group| &wanted[group]).copied().collect();
            let add = |feature: u32, counts: &FeatureCounts| {
                let mut pools = pools.lock().unwrap_or_else(PoisonError::into_inner);
                for &(well, group) in &sound {
                    let own = hit_of[well].filter(|&hit| leading[hit].contains(&feature));
                    for hit in own.map(Some).into_iter().chain(facts[well].is_reference.then_some(None)) {
                        let totals = pools.entry(Pool { hit, group, feature }).or_default();
                        counts.add_up(std::iter::once(well - wells.start), totals);
                    }
                }
            };
            let query = CountsQuery { features: Some(&|feature| features.contains(&feature)), ..reader.query(plate) };
            if features.is_empty() { Ok(()) } else { stored.visit_fine_counts(&query, &add) }
        };
        (0..stored.wells.plates.len()).into_par_iter().try_for_each(add_plate)?;
        Ok(pools.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

/// The edges of the fine bins of the `wanted` features, by control group and feature.
fn fine_cutoffs(stored: &StoredTables, wanted: &HashSet<u32>) -> Result<HashMap<(usize, u32), Vec<f64>>> {
    let mut cutoffs = HashMap::new();
    if wanted.is_empty() {
        return Ok(cutoffs);
    }
    for file in stored.files.of(GroupTable::FineCutoffs.name()) {
        let rows = StoredRows::read(file.path()?)?;
        let groups = rows.texts("control_group")?;
        let features = rows.texts("feature")?;
        let edges = rows.lists("edges", DataType::Float64)?;
        for row in 0..rows.batch.num_rows() {
            let feature = stored.feature_number(features.value(row)).filter(|feature| wanted.contains(feature));
            let Some(feature) = feature else { continue };
            if let Ok(group) = stored.wells.groups.binary_search_by(|name| name.as_str().cmp(groups.value(row))) {
                cutoffs.insert((group, feature), edges.value(row).as_primitive::<Float64Type>().values().to_vec());
            }
        }
    }
    Ok(cutoffs)
}

/// Adds one control group to `shares`. Each group has its own `cutoffs` and ties, so each of its bins joins the bin in
/// which its middle lies. The group's reference is weighted by the hit's cells in the group.
fn add_group(own: &[u64], reference: &[u64], edges: &[f64], cutoffs: &[f64], shares: &mut BTreeMap<usize, BinShare>) {
    let cells = own.iter().sum::<u64>() as f64;
    let reference_cells = reference.iter().sum::<u64>().max(1) as f64;
    let expected = reference.iter().map(|&count| count as f64 / reference_cells).collect_vec();
    let filled = izip!(0.., own, &expected, mid_ranks(&expected))
        .filter(|&(_, &count, &expected, _)| count > 0 || expected > 0.0)
        .map(|(fine, .., rank)| (edges.partition_point(|&edge| edge <= rank), fine))
        .into_group_map();
    for (bin, fine_bins) in filled {
        let share = shares.entry(bin).or_default();
        for &fine in &fine_bins {
            share.cells += own[fine];
            share.expected += expected[fine] * cells;
        }
        let first: usize = fine_bins[0];
        share.lowers.extend(first.checked_sub(1).and_then(|below| cutoffs.get(below)));
        share.uppers.extend(cutoffs.get(fine_bins[fine_bins.len() - 1]));
    }
}
