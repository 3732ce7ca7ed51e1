//! The table `hit_bins`: a hit's cells beside the controls', in the features that moved.

use std::collections::{BTreeMap, HashMap, HashSet};

use arrow::array::{AsArray, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{Int32Type, Int64Type};
use cytofusion_screen::Result;
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::{Call, Findings};
use crate::stored::PlateFile;
use crate::tables::{WellTable, batch, required};

/// The strongest hits and their leading features. The table `bins` has all the others.
const MOST_HITS: usize = 1000;
const MOST_FEATURES: usize = 4;

/// A hit's rank, or `None` for the reference wells; a control group; and a feature.
type Pool = (Option<usize>, usize, u32);

/// The cells in each bin.
type Counts = HashMap<Pool, BTreeMap<i32, i64>>;

impl Findings<'_> {
    pub(super) fn hit_bins(&self) -> Result<RecordBatch> {
        let hits = self.calls.iter().filter(|call| call.has_changed()).take(MOST_HITS).collect_vec();
        let counts = self.pool_bins(&hits)?;
        let mut rows = Vec::new();
        for (rank, call) in hits.iter().enumerate() {
            for feature in leading_features(call) {
                // Each control group has its own shares, and counts by the hit's cells in it.
                let mut bins: BTreeMap<i32, (i64, f64)> = BTreeMap::new();
                let pools = |group| counts.get(&(Some(rank), group, feature)).zip(counts.get(&(None, group, feature)));
                for (own, controls) in self.groups_of(call).filter_map(pools) {
                    let scale = own.values().sum::<i64>() as f64 / controls.values().sum::<i64>() as f64;
                    own.iter().for_each(|(&bin, count)| bins.entry(bin).or_default().0 += count);
                    controls.iter().for_each(|(&bin, &count)| bins.entry(bin).or_default().1 += scale * count as f64);
                }
                let percent = 100.0 / bins.values().map(|(count, _)| count).sum::<i64>() as f64;
                let names = (&self.treatments.names[call.treatment], &self.stored.features[feature as usize]);
                rows.extend(bins.into_iter().map(|(bin, (count, expected))| (names, bin, count, expected, percent)));
            }
        }
        batch([
            required("treatment", StringArray::from_iter_values(rows.iter().map(|row| row.0.0))),
            required("feature", StringArray::from_iter_values(rows.iter().map(|row| row.0.1))),
            required("bin", Int32Array::from_iter_values(rows.iter().map(|row| row.1))),
            required("count", Int64Array::from_iter_values(rows.iter().map(|row| row.2))),
            required("percent", Float64Array::from_iter_values(rows.iter().map(|row| row.2 as f64 * row.4))),
            required("control_percent", Float64Array::from_iter_values(rows.iter().map(|row| row.3 * row.4))),
        ])
    }

    fn groups_of(&self, call: &Call) -> impl Iterator<Item = usize> {
        let wells = self.treatments.wells[call.treatment].iter();
        wells.filter_map(|&well| self.stored.wells.facts[well].group).sorted().dedup()
    }

    fn pool_bins(&self, hits: &[&Call]) -> Result<Counts> {
        let wells = &self.stored.wells;
        let (mut ranks, mut wanted) = (vec![None; wells.facts.len()], vec![HashSet::new(); wells.groups.len()]);
        for (rank, call) in hits.iter().enumerate() {
            self.treatments.wells[call.treatment].iter().for_each(|&well| ranks[well] = Some(rank));
            self.groups_of(call).for_each(|group| wanted[group].extend(leading_features(call)));
        }
        let on_plate = |plate: usize| {
            let groups = wells.facts[wells.plates[plate].1.clone()].iter().filter_map(|well| well.group).unique();
            groups.flat_map(|group| &wanted[group]).copied().collect::<HashSet<u32>>()
        };

        let of_row_group = |file: &PlateFile, features: &HashSet<u32>, row_group: usize| {
            let mut counts = Counts::new();
            let Some(rows) = file.read_features(row_group, |feature| features.contains(&feature))? else {
                return Ok(counts);
            };
            let (bins, cells) =
                (rows.columns[0].as_primitive::<Int32Type>(), rows.columns[1].as_primitive::<Int64Type>());
            for (&well, &feature, &bin, &cells) in izip!(&rows.wells, &rows.features, bins.values(), cells.values()) {
                let facts = &wells.facts[well as usize];
                let rank = ranks[well as usize].filter(|&rank| leading_features(hits[rank]).contains(&feature));
                for pool in rank.map(Some).into_iter().chain(facts.is_reference.then_some(None)) {
                    let bins = counts.entry((pool, facts.group.unwrap_or_default(), feature)).or_default();
                    *bins.entry(bin).or_default() += cells;
                }
            }
            Ok(counts)
        };
        let files = self
            .stored
            .some_plate_files(WellTable::Bins.name(), &["bin", "count"], |plate| !on_plate(plate).is_empty());
        let of_file = |file: Result<PlateFile>| {
            let file = file?;
            let features = on_plate(file.plate);
            let row_groups = (0..file.row_groups()).into_par_iter();
            row_groups.map(|row_group| of_row_group(&file, &features, row_group)).try_reduce(Counts::new, add)
        };
        files.map(of_file).try_reduce(Counts::new, add)
    }
}

fn leading_features<'a>(call: &'a Call) -> impl Iterator<Item = u32> + 'a {
    call.score.movements.iter().take(MOST_FEATURES).map(|moved| moved.feature as u32)
}

fn add(mut total: Counts, more: Counts) -> Result<Counts> {
    for (pool, bins) in more {
        let total = total.entry(pool).or_default();
        bins.into_iter().for_each(|(bin, cells)| *total.entry(bin).or_default() += cells);
    }
    Ok(total)
}
