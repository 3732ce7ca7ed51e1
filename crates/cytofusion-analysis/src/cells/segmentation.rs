//! `--clean-cells`: leaving out objects whose size or shape no whole cell of the controls has.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array};
use cytofusion_core::{Error, Result, Severity, Warning, counted, fingerprint, first_few};
use cytofusion_io::{CellFilter, Inputs, Role, Screen, WellColumn, as_numbers};
use cytofusion_stats::quantile;
use itertools::Itertools;
use rayon::prelude::*;

use crate::design::{Conditions, Design};

/// A limit lies this many times as far from the controls' median as their 5th or 95th percentile does. For normal
/// values that is four standard deviations, and a skewed measure gets more room on its long side.
const REACH: f64 = 2.5;

const MAX_COLUMNS: usize = 12;
const MIN_CONTROL_CELLS: usize = 40;

/// The last words of the names of sizes, and of shapes in which a whole cell is high.
const SIZES: [&str; 2] = ["area", "volume"];
const SHAPES: [&str; 4] = ["formfactor", "roundness", "circularity", "solidity"];

/// Parts of the names of measures that are not of the cell's own outline.
const NOT_OUTLINES: [&str; 10] =
    ["bounding", "convex", "mean", "median", "stdev", "sum", "spot", "foci", "neighbor", "intensity"];

#[derive(Debug)]
struct Cleaning {
    /// The columns of sizes and shapes, and then those of `--where`.
    columns: Vec<usize>,
    /// For each plate, and each size or shape, the least and the greatest value that is kept. In single
    /// precision they come back from the metadata cache to the last digit.
    limits: Vec<Vec<Option<[f32; 2]>>>,
    plate_of: Vec<usize>,
    also: Option<Arc<dyn CellFilter>>,
}

/// Whether a column is a size; `None` if it is no size or shape.
fn is_size(name: &str) -> Option<bool> {
    let name = name.to_lowercase();
    let last = name
        .split(['[', '('])
        .next()?
        .split(|letter: char| !letter.is_alphanumeric())
        .rfind(|word| !word.is_empty())?;
    let is_outline = !NOT_OUTLINES.iter().any(|word| name.contains(word));
    (is_outline && SIZES.iter().chain(&SHAPES).any(|word| last == *word)).then(|| SIZES.contains(&last))
}

/// Filters `screen`, which `also` has filtered already, and gives its wells a column `cells_removed`.
pub fn without_mis_segmented(
    screen: Screen,
    also: Option<Arc<dyn CellFilter>>,
    inputs: &Inputs,
    conditions: &dyn Conditions,
) -> Result<Screen> {
    let features = screen.catalog.columns.iter().enumerate().filter(|(_, column)| column.role == Role::Feature);
    let measures =
        features.filter_map(|(place, column)| Some((place, is_size(&column.name)?))).take(MAX_COLUMNS).collect_vec();
    if measures.is_empty() {
        return Err(Error::usage("--clean-cells finds no size or shape among the features")
            .detail("it takes names that end in Area, Volume, FormFactor, Roundness, Circularity or Solidity; for others, use --where"));
    }
    let design = Design::new(Arc::new(screen), &inputs.config, conditions)?;
    let of_plate = |plate: usize| {
        let key = (
            "cell limits",
            design.version_of(plate),
            measures.iter().map(|&(column, _)| &design.screen.catalog.columns[column].name).collect_vec(),
        );
        // A plate that cannot be read fails when its cells are counted.
        inputs.cache.recall(key, || limits(&design, plate, &measures)).unwrap_or_default()
    };
    let limits = (0..design.screen.plates.len()).into_par_iter().map(of_plate).collect();
    let mut screen = Arc::into_inner(design.screen).ok_or_else(|| Error::internal("the screen is still in use"))?;

    let before = screen.wells.iter().map(|well| well.cells).collect_vec();
    let columns = measures
        .iter()
        .map(|&(column, _)| column)
        .chain(also.iter().flat_map(|filter| filter.columns()).copied())
        .collect();
    screen.filter(Arc::new(Cleaning {
        columns,
        limits,
        plate_of: screen.wells.iter().map(|well| well.plate).collect(),
        also,
    }))?;
    let removed =
        before.iter().zip(&screen.wells).map(|(before, well)| before.saturating_sub(well.cells)).collect_vec();

    let share = |&well: &usize| removed[well] as f64 / before[well].max(1) as f64;
    let worst =
        (0..removed.len()).filter(|&well| removed[well] > 0).k_largest_by(3, |a, b| share(a).total_cmp(&share(b)));
    let worst = worst.map(|well| format!("{} ({:.0}%)", screen.well_name(well), 100.0 * share(&well))).join(", ");
    let headline = format!(
        "--clean-cells left out {} of {}",
        removed.iter().sum::<u64>(),
        counted(before.iter().sum::<u64>(), "cell")
    );
    let warning = Warning::new(headline)
        .detail(format!("by {}", first_few(measures.iter().map(|&(column, _)| &screen.catalog.columns[column].name))));
    let advice =
        format!("most in {worst}, where odd cells may be the phenotype; each well's cells_removed has its count");
    screen.warnings.push(if worst.is_empty() { warning } else { warning.detail(advice) }.with_severity(Severity::Low));
    let values = Arc::new(Int64Array::from_iter_values(removed.into_iter().map(|cells| cells as i64)));
    screen.well_columns.push(WellColumn { name: "cells_removed".into(), values, is_from_platemap: false });
    Ok(screen)
}

/// The limits that a plate's control cells give; or all its cells, if it has no controls.
fn limits(design: &Design, plate: usize, measures: &[(usize, bool)]) -> Result<Vec<Option<[f32; 2]>>> {
    let screen = &design.screen;
    let mut values = vec![Vec::new(); measures.len()];
    let has_controls = screen.wells_with_cells(plate).any(|well| design.wells[well].is_reference);
    let is_fitted =
        |well: usize| screen.wells[well].plate == plate && (!has_controls || design.wells[well].is_reference);
    for part in screen.parts_of([plate]) {
        for batch in screen.scan(&part, &measures.iter().map(|&(column, _)| column).collect_vec())? {
            let batch = batch?;
            for (values, column) in values.iter_mut().zip(&batch.columns) {
                let cells = as_numbers(column)?.into_iter().zip(batch.kept_wells());
                values.extend(
                    cells
                        .filter(|&(value, well)| value.is_finite() && well.is_some_and(is_fitted))
                        .map(|(value, _)| value),
                );
            }
        }
    }
    let of_measure = |(values, &(_, is_size)): (&Vec<f64>, &(usize, bool))| {
        let [low, middle, high] = [0.05, 0.5, 0.95].map(|share| quantile(values.iter().copied(), share));
        let low = low?;
        let middle = middle?;
        let high = high?;
        let limit = |end: f64| {
            if is_size && low > 0.0 { middle * (end / middle).powf(REACH) } else { middle + REACH * (end - middle) }
        };
        (values.len() >= MIN_CONTROL_CELLS && low < middle && middle < high)
            .then(|| [limit(low) as f32, if is_size { limit(high) as f32 } else { f32::MAX }])
    };
    Ok(values.iter().zip(measures).map(of_measure).collect())
}

impl CellFilter for Cleaning {
    fn columns(&self) -> &[usize] {
        &self.columns
    }

    fn version_in(&self, wells: Range<usize>) -> u64 {
        let limits = self.plate_of[wells.clone()].first().map(|&plate| format!("{:?}", self.limits[plate]));
        fingerprint((limits, self.also.as_ref().map(|filter| filter.version_in(wells))))
    }

    fn keep(&self, wells: &[u32], columns: &[ArrayRef]) -> Result<BooleanArray> {
        let (own, others) =
            columns.split_at(columns.len() - self.also.as_ref().map_or(0, |filter| filter.columns().len()));
        let mut is_kept = match &self.also {
            Some(filter) => filter.keep(wells, others)?.values().iter().collect(),
            None => vec![true; wells.len()],
        };
        for (measure, column) in own.iter().enumerate() {
            for ((is_kept, value), &well) in is_kept.iter_mut().zip(as_numbers(column)?).zip(wells) {
                let limits = self.limits[self.plate_of[well as usize]].get(measure).copied().flatten();
                *is_kept &= !limits.is_some_and(|[low, high]| value < low.into() || value > high.into());
            }
        }
        Ok(is_kept.into())
    }
}
