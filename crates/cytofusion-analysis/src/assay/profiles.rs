//! The profile of each well: every feature's shift and spread where there are cells, and otherwise its value.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use arrow::array::AsArray;
use arrow::datatypes::Float64Type;
use cytofusion_core::Result;
use cytofusion_stats::plate_model::{Measure, WellValues};
use cytofusion_stats::{BinScores, FeatureCounts, RareCells};
use cytofusion_store::StoredTables;
use cytofusion_store::tables::{WellTable, Wells};
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::cell_counts::CellCounts;
use super::count_reader::CountReader;
use super::storage::{Room, from_storage};
use crate::profiles::matrix::Matrix;
use crate::readouts::flat::is_flat;
use crate::readouts::values::{CELLS, Readout};

/// While a plate is modelled, each of its values is held about this many times.
const COPIES: u64 = 4;

/// A row of measures for each well.
pub(crate) struct WellProfiles {
    pub values: WellValues,
    /// For each measure, the name of its feature. Features are in order of name, whatever the order of the columns.
    pub features: Vec<String>,
    /// For each well, the share of its cells that are unusual.
    pub unusual_shares: Vec<Option<f64>>,
    /// By plate and measure, the one value that all wells have there. It is missing from `values`.
    pub flat: HashMap<(usize, usize), f32>,
}

/// The places of `names` in order of name, and each one's rank in that order.
fn in_order(names: &[&str]) -> (Vec<usize>, Vec<usize>) {
    let order = (0..names.len()).sorted_by_key(|&place| names[place]).collect_vec();
    let ranks = (0..names.len()).sorted_by_key(|&rank| order[rank]).collect();
    (order, ranks)
}

impl WellProfiles {
    /// Calls `fill` with each plate and its wells' rows, which start out missing.
    fn by_plate(
        wells: &Wells,
        measures: Vec<(Measure, &str)>,
        room: &Room,
        fill: impl Fn(usize, &mut [f32]) -> Result<()> + Sync,
    ) -> Result<Self> {
        let width = measures.len();
        let largest = wells.plates.iter().map(|(_, wells)| wells.len()).max().unwrap_or(0);
        room.resources.require_room("a plate's profiles", COPIES * (largest * width * size_of::<f32>()) as u64)?;
        let (measures, features) = measures.into_iter().map(|(measure, name)| (measure, name.to_owned())).unzip();
        let values = room.values(wells.facts.len(), measures)?;
        let flat = Mutex::new(HashMap::new());
        wells.plates.par_iter().enumerate().try_for_each(|(plate, (_, own))| {
            room.resources.cancellation.check()?;
            let mut rows = vec![f32::NAN; own.len() * width];
            fill(plate, &mut rows)?;
            for (well, row) in own.clone().zip(rows.chunks_mut(width)) {
                if wells[well].group.is_none() {
                    row.fill(f32::NAN);
                }
            }
            for measure in values.measures.iter().positions(|&measure| measure == Measure::Mean) {
                if is_flat(wells, own.clone(), |well| rows[(well - own.start) * width + measure].into()) {
                    let only = rows.iter().skip(measure).step_by(width).copied().fold(f32::NAN, f32::max);
                    flat.lock().unwrap_or_else(PoisonError::into_inner).insert((plate, measure), only);
                    rows.iter_mut().skip(measure).step_by(width).for_each(|value| *value = f32::NAN);
                }
            }
            values.write(&own.clone().collect_vec(), &rows).map_err(from_storage)
        })?;
        let flat = flat.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(Self { values, features, unusual_shares: vec![None; wells.facts.len()], flat })
    }

    /// The profiles of a screen in which the number of cells is all that was measured.
    pub fn of_count(wells: &Wells, counts: &CellCounts) -> Self {
        let values = Readout::cell_count(counts).well_values(wells);
        Self {
            values,
            features: vec![CELLS.into()],
            unusual_shares: vec![None; counts.kept.len()],
            flat: HashMap::new(),
        }
    }

    /// The profiles of a table of wells, from its stored values.
    pub fn of_means(stored: &StoredTables, room: &Room) -> Result<Self> {
        let names = stored.features.iter().map(String::as_str).collect_vec();
        let (order, ranks) = in_order(&names);
        let measures = order.iter().map(|&feature| (Measure::Mean, names[feature])).collect();
        Self::by_plate(&stored.wells, measures, room, |plate, rows| {
            let Some(file) = stored.plate_file(WellTable::Means, &["mean"], plate)? else { return Ok(()) };
            let first = stored.wells.plates[plate].1.start;
            for row_group in 0..file.row_groups() {
                let read = file.read(row_group)?;
                let means = read.columns[0].as_primitive::<Float64Type>().values();
                for (&well, &feature, &mean) in izip!(&read.wells, &read.features, means) {
                    rows[(well as usize - first) * names.len() + ranks[feature as usize]] = mean as f32;
                }
            }
            Ok(())
        })
    }

    /// The profiles of a `matrix` whose blocks are plates.
    pub fn of_matrix(wells: &Wells, matrix: &Matrix, room: &Room) -> Result<Self> {
        let names = matrix.columns.iter().map(|column| column.name.as_str()).collect_vec();
        let (order, ranks) = in_order(&names);
        let measures = order.iter().map(|&column| (Measure::Mean, names[column])).collect();
        let blocks: HashMap<usize, usize> =
            matrix.blocks().map(|block| (wells[matrix.rows_of(block)[0]].plate, block)).collect();
        Self::by_plate(wells, measures, room, |plate, rows| {
            let Some(&block) = blocks.get(&plate) else { return Ok(()) };
            let own = matrix.rows_of(block);
            let first = wells.plates[plate].1.start;
            for (column, &rank) in matrix.read(block)?.chunks(own.len()).zip(&ranks) {
                for (&well, &value) in own.iter().zip(column) {
                    rows[(well - first) * names.len() + rank] = value as f32;
                }
            }
            Ok(())
        })
    }

    /// The profiles of cells, from their fine counts and their outlier scores.
    pub fn of_cells(stored: &StoredTables, counts: &CellCounts, keeps_bad_fields: bool, room: &Room) -> Result<Self> {
        let wells = &*stored.wells;
        let names = stored.features.iter().map(String::as_str).collect_vec();
        let (order, ranks) = in_order(&names);
        let of_features = order.iter().flat_map(|&one| [(Measure::Shift, names[one]), (Measure::Spread, names[one])]);
        let measures = of_features.chain([(Measure::Unusual, "unusual cells")]).collect_vec();
        let width = measures.len();
        let reader = CountReader::new(stored, keeps_bad_fields);
        let pooled = reader.references_of_wide_groups()?;
        let unusual = unusual_cells(wells, counts);

        let variances = Mutex::new(HashMap::new());
        let skews = room.values(wells.facts.len(), vec![Measure::Mean; names.len()])?;
        let mut profiles = Self::by_plate(wells, measures, room, |plate, rows| {
            let of_plate = wells.plates[plate].1.clone().collect_vec();
            let first = wells.plates[plate].1.start;
            for (row, unusual) in rows.chunks_mut(width).zip(&unusual[first..]) {
                row[width - 1] = unusual.map_or(f32::NAN, |(_, excess)| excess as f32);
            }
            let blocks = reader.blocks(plate);
            let mut skew_rows = vec![f32::NAN; of_plate.len() * names.len()];
            let rows = Mutex::new((rows, &mut skew_rows));
            reader.visit(plate, &|feature, of_wells| {
                let rank = ranks[feature as usize];
                let measure = 2 * rank;
                for (group, own) in &blocks {
                    let reference = pooled.get(&(*group, feature)).cloned();
                    let reference = reference.unwrap_or_else(|| reader.reference(plate, own, of_wells));
                    let scores = BinScores::new(&reference).filter(|_| varies(of_wells, own, &reference));
                    let Some(scores) = scores else { continue };
                    let measured = own.iter().map(|&well| scores.measure(of_wells.of(well), counts.kept[first + well]));
                    let measured = measured.collect_vec();
                    let mut rows = rows.lock().unwrap_or_else(PoisonError::into_inner);
                    for (&well, [shift, spread, skew]) in own.iter().zip(measured) {
                        rows.0[well * width + measure..][..2].copy_from_slice(&[shift, spread]);
                        rows.1[well * names.len() + rank] = skew;
                    }
                    let mut variances = variances.lock().unwrap_or_else(PoisonError::into_inner);
                    let own = variances.entry((plate, *group)).or_insert_with(|| vec![1.0; width]);
                    own[measure..][..2].copy_from_slice(&scores.variances.map(|variance| variance as f32));
                }
            })?;
            skews.write(&of_plate, &skew_rows).map_err(from_storage)
        })?;
        profiles.values.skews = Some(Box::new(skews));
        profiles.values.cell_variances = variances.into_inner().unwrap_or_else(PoisonError::into_inner);
        profiles.unusual_shares = unusual.into_iter().map(|well| Some(well?.0)).collect();
        Ok(profiles)
    }
}

/// Whether the cells of the `reference` and of the `wells` lie in more than one bin between them.
fn varies(counts: &FeatureCounts, wells: &[usize], reference: &[u64]) -> bool {
    let Ok(only) = reference.iter().positions(|&count| count > 0).exactly_one() else { return true };
    wells.iter().any(|&well| counts.of(well).iter().positions(|&count| count > 0).any(|bin| bin != only))
}

/// For each well, the share of its cells that are unusual among its group's reference, and their excess.
fn unusual_cells(wells: &Wells, counts: &CellCounts) -> Vec<Option<(f64, f64)>> {
    let histogram = |well: usize| &counts.imaging[well].outlier_counts[..];
    let references = (0..wells.facts.len()).filter(|&well| wells[well].is_reference);
    let references = references.filter_map(|well| Some((wells[well].group?, histogram(well)))).into_group_map();
    let tails: HashMap<usize, RareCells> =
        references.into_iter().filter_map(|(group, own)| Some((group, RareCells::fit(own)?))).collect();
    let measure = |well: usize| {
        // A lone cell gives no other measure, and must not be tested by this one.
        let tails = tails.get(&wells[well].group?).filter(|_| counts.kept[well] > 1.0)?;
        Some((tails.share(histogram(well))?, tails.excess(histogram(well))))
    };
    (0..wells.facts.len()).map(measure).collect()
}
