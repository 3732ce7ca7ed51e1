//! The fine counts of a plate, a feature at a time.

use std::collections::HashMap;
use std::ops::Range;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use cytofusion_core::Result;
use cytofusion_stats::FeatureCounts;
use rayon::prelude::*;

use super::StoredTables;
use super::plate_file::{PlateFile, PlateRows};
use crate::tables::WellTable;

/// Which counts to read.
pub struct CountsQuery<'a> {
    pub plate: usize,
    /// For each of the screen's wells, its place among the plate's wells that are wanted.
    pub places: &'a [Option<usize>],
    /// How many of the plate's wells are wanted.
    pub wells: usize,
    /// Whether a feature is wanted; `None` reads every feature.
    pub features: Option<&'a (dyn Fn(u32) -> bool + Sync)>,
    pub keeps_bad_fields: bool,
}

/// The rows of one feature.
struct FeatureRows<'a> {
    rows: &'a PlateRows,
    range: Range<usize>,
}

impl PlateRows {
    fn by_feature(&self) -> impl Iterator<Item = (u32, FeatureRows<'_>)> {
        self.features.chunk_by(|a, b| a == b).scan(0, move |first, same| {
            *first += same.len();
            Some((same[0], FeatureRows { rows: self, range: *first - same.len()..*first }))
        })
    }
}

impl FeatureRows<'_> {
    /// Each wanted well's place, and its counts.
    fn wells<'b>(&'b self, places: &'b [Option<usize>]) -> impl Iterator<Item = (usize, &'b [i64])> {
        let lists = self.rows.columns[0].as_list::<i32>();
        let values = lists.values().as_primitive::<Int64Type>().values();
        let offsets = lists.value_offsets();
        self.range.clone().filter_map(move |row| {
            let place = places[self.rows.wells[row] as usize]?;
            Some((place, &values[offsets[row] as usize..offsets[row + 1] as usize]))
        })
    }
}

impl CountsQuery<'_> {
    fn read(&self, file: &PlateFile, row_group: usize) -> Result<Option<PlateRows>> {
        match self.features {
            Some(is_wanted) => file.read_features(row_group, is_wanted),
            None => file.read(row_group).map(Some),
        }
    }
}

impl StoredTables {
    /// Calls `visit` with each feature and its counts, from several threads.
    pub fn visit_fine_counts(&self, query: &CountsQuery, visit: &(dyn Fn(u32, &FeatureCounts) + Sync)) -> Result<()> {
        let Some(file) = self.plate_file(WellTable::FineCounts, &["counts"], query.plate)? else {
            return Ok(());
        };
        // A plate that has no file of `bad_field_counts` has nothing to subtract.
        let mut bad_rows = Vec::new();
        if !query.keeps_bad_fields
            && let Some(file) = self.plate_file(WellTable::BadFieldCounts, &["counts"], query.plate)?
        {
            for row_group in 0..file.row_groups() {
                bad_rows.extend(query.read(&file, row_group)?);
            }
        }
        let bad: HashMap<u32, FeatureRows> = bad_rows.iter().flat_map(PlateRows::by_feature).collect();

        (0..file.row_groups()).into_par_iter().try_for_each(|row_group| {
            for (feature, rows) in query.read(&file, row_group)?.iter().flat_map(PlateRows::by_feature) {
                let bins = rows.wells(query.places).map(|(_, counts)| counts.len()).max().unwrap_or(0);
                let mut all = FeatureCounts::new(query.wells, bins);
                for (well, counts) in rows.wells(query.places) {
                    all.of_mut(well).iter_mut().zip(counts).for_each(|(slot, &count)| *slot = count as u32);
                }
                for (well, counts) in bad.get(&feature).iter().flat_map(|rows| rows.wells(query.places)) {
                    let slots = all.of_mut(well).iter_mut();
                    slots.zip(counts).for_each(|(slot, &count)| *slot = slot.saturating_sub(count as u32));
                }
                visit(feature, &all);
            }
            Ok(())
        })
    }
}
