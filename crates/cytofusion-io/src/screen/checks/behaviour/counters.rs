//! Columns that only count up within each image. They number the cells, whatever they are called, and would
//! make a hit of any well that has more cells.

use std::collections::HashSet;

use cytofusion_core::Result;
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::sample::{SampledRows, ScreenSample};
use crate::columns::may_count;

/// Fewer rows than this are no evidence, and may be an example typed by hand.
const MIN_ROWS: usize = 200;
const MIN_FIELDS: usize = 6;

/// In a table with no more features than this, all are looked at. In a wider one, only integers and likely names.
const FEW_FEATURES: usize = 16;

/// The `features` that only count up.
pub(super) fn find(sample: &ScreenSample, features: &[usize]) -> Vec<usize> {
    if sample.rows < MIN_ROWS || features.len() < 2 {
        return Vec::new();
    }
    let screen = sample.screen;
    let may_be_counter = |&feature: &usize| {
        let column = &screen.catalog.columns[feature];
        sample.files.iter().any(|&file| match (screen.catalog.place(file, feature), &screen.file(file).info) {
            (None, _) => false,
            (Some(place), info) => match &info.whole_columns {
                Some(whole) => whole.binary_search(&place).is_ok() || column.data_type.is_integer(),
                None => {
                    features.len() <= FEW_FEATURES
                        || column.data_type.is_integer()
                        || may_count(&column.name)
                        || info.footer.counters.contains(&column.name)
                }
            },
        })
    };
    let candidates = features.iter().copied().filter(may_be_counter).collect_vec();
    sample.pick("counters", &candidates, || judge(sample, &candidates))
}

/// Whether each of `candidates` counts up in the sample.
fn judge(sample: &ScreenSample, candidates: &[usize]) -> Result<Vec<bool>> {
    let screen = sample.screen;
    let mut whole = candidates.to_vec();
    for (&file, &column) in sample.files.iter().cartesian_product(candidates) {
        let has_fractions = screen.catalog.place(file, column).map(|place| screen.files[file].has_fractions(place));
        if has_fractions.transpose()? == Some(true) {
            whole.retain(|&other| other != column);
        }
    }
    let SampledRows { fields, values } = sample.read(&whole)?;
    let order = (0..fields.len()).sorted_by_key(|&row| (fields[row].0, fields[row].1.0)).collect_vec();
    let fields = order.chunk_by(|&a, &b| fields[a] == fields[b]).collect_vec();
    let counters: Vec<usize> = values
        .par_iter()
        .zip(whole)
        .filter(|(values, _)| counts_up(values, &fields))
        .map(|(_, column)| column)
        .collect();
    Ok(candidates.iter().map(|column| counters.contains(column)).collect())
}

/// Whether whole numbers mostly go up by one from row to row of each field. If the rows are shuffled, it is enough
/// that no field has a number twice, where a measurement would by chance.
fn counts_up(values: &[f64], fields: &[&[usize]]) -> bool {
    const MIN_STEPS_UP: f64 = 0.9;
    const MIN_STEPS_OF_ONE: f64 = 0.5;
    const MIN_CHANCE_REPEATS: f64 = 30.0;
    if values.iter().any(|value| value.fract().abs() > 0.0) || fields.len() < MIN_FIELDS {
        return false;
    }
    let mut steps = 0.0;
    let mut steps_up = 0.0;
    let mut steps_of_one = 0.0;
    let mut has_repeats = false;
    let mut chance_repeats = 0.0;
    for rows in fields {
        let own = rows.iter().map(|&row| values[row]).filter(|value| value.is_finite()).collect_vec();
        for (a, b) in izip!(&own, own.iter().skip(1)) {
            steps += 1.0;
            steps_up += f64::from(u8::from(b > a));
            steps_of_one += f64::from(u8::from(b - a == 1.0));
        }
        has_repeats |= own.iter().map(|value| value.to_bits()).collect::<HashSet<_>>().len() < own.len();
        if let Some((least, greatest)) = own.iter().minmax().into_option() {
            chance_repeats += (own.len() * (own.len() - 1)) as f64 / 2.0 / (greatest - least + 1.0);
        }
    }
    let goes_up = steps_up >= MIN_STEPS_UP * steps && steps_of_one >= MIN_STEPS_OF_ONE * steps;
    (2.0 * steps >= MIN_ROWS as f64 && goes_up) || (!has_repeats && chance_repeats >= MIN_CHANCE_REPEATS)
}
