//! The name of each well's control group.

use std::collections::HashSet;

use arrow::array::{Array, RecordBatch, StringArray};
use cytofusion_core::{Config, Result};
use cytofusion_io::{Screen, as_text, is_key};
use itertools::Itertools;

use super::column_names::names_dose;
use super::conditions::{find_columns, require_per_well};
use super::treatments::joined_name;

/// A part of a plate is its wells that share their values in some columns. If a plate has more parts than this, and
/// some have a lone control, its controls only bear the name of the compound or the dose beside them.
const MAX_PARTS_WITH_ONE_CONTROL: usize = 4;

/// A well's values in some `columns`; `None` if any is blank.
fn values_at<'a>(columns: &[&'a StringArray], well: usize) -> Option<Vec<&'a str>> {
    columns.iter().map(|column| column.is_valid(well).then(|| column.value(well))).collect()
}

/// The groups of `--control-group`. Time points never share one.
pub(super) fn by_columns(screen: &Screen, wells: &RecordBatch, columns: &[String]) -> Result<Vec<Option<String>>> {
    let columns = match columns {
        [only] if only.eq_ignore_ascii_case("screen") => &[][..],
        columns => columns,
    };
    require_per_well(screen, wells, "--control-group", columns)?;
    let columns = find_columns(screen, wells, "--control-group", columns)?;
    let values: Vec<StringArray> = columns.iter().map(|&column| as_text(wells.column(column))).try_collect()?;
    let values = values.iter().collect_vec();
    let times = screen.time_points();
    let by_plate = columns.iter().any(|&column| wells.schema_ref().field(column).name() == "plate");
    let by_time = !by_plate && screen.has_several_times();

    let name = |(well, time_point): (usize, Option<&str>)| {
        let parts = values_at(&values, well)?;
        Some(joined_name(if parts.is_empty() { &["screen"] } else { &parts }, time_point.filter(|_| by_time)))
    };
    Ok(times.iter().enumerate().map(name).collect())
}

/// A group for each value of the column `plates`; or for each part of it, where a column of the treatments or the time
/// points give each part its own controls.
pub(super) fn by_default(
    screen: &Screen,
    wells: &RecordBatch,
    config: &Config,
    plates: &str,
    is_control: &[bool],
    is_sample: &[bool],
) -> Result<Vec<Option<String>>> {
    let text = |name: &String| -> Result<StringArray> {
        let column = find_columns(screen, wells, "--treatment", std::slice::from_ref(name))?[0];
        Ok(as_text(wells.column(column))?)
    };
    let is_dose = |name: &str| config.dose.as_ref().is_some_and(|dose| dose.eq_ignore_ascii_case(name));
    let candidates = config.treatment.iter().filter(|name| !is_key(name) && !is_dose(name));
    let mut candidates: Vec<(StringArray, bool)> =
        candidates.map(|name| Ok((text(name)?, names_dose(name)))).collect::<Result<_>>()?;
    candidates.push((screen.time_points(), false));

    let plates = text(&plates.into())?;
    let mut names = vec![None; screen.wells.len()];
    for own in (0..names.len()).into_group_map_by(|&well| plates.value(well)).into_values() {
        let [controls, samples] =
            [is_control, is_sample].map(|is| own.iter().copied().filter(|&well| is[well]).collect_vec());
        let mut columns = vec![&plates];
        for (candidate, is_of_doses) in &candidates {
            let finer = [&columns[..], &[candidate]].concat();
            let parts =
                |columns: &[&StringArray]| controls.iter().map(|&well| values_at(columns, well)).unique().count();
            if parts(&finer) > parts(&columns) && gives_each_part_controls(&finer, &controls, &samples, *is_of_doses) {
                columns = finer;
            }
        }
        let with_controls: HashSet<_> = controls.iter().filter_map(|&well| values_at(&columns, well)).collect();
        for well in own {
            let values =
                values_at(&columns, well).filter(|values| columns.len() == 1 || with_controls.contains(values));
            names[well] = values.map(|values| joined_name(&values, None));
        }
    }
    Ok(names)
}

/// Whether `columns` divide the controls as they do the samples: each part of the controls has samples, and most
/// samples have controls.
fn gives_each_part_controls(
    columns: &[&StringArray],
    controls: &[usize],
    samples: &[usize],
    is_of_doses: bool,
) -> bool {
    let [of_controls, of_samples] =
        [controls, samples].map(|wells| wells.iter().filter_map(|&well| values_at(columns, well)).counts());
    let covered: Option<usize> = of_controls.keys().map(|part| of_samples.get(part)).sum();
    let may_be_lone = of_controls.len() <= MAX_PARTS_WITH_ONE_CONTROL && !is_of_doses;
    of_controls.len() > 1
        && covered.is_some_and(|covered| 2 * covered >= samples.len())
        && (may_be_lone || of_controls.values().all(|&count| count > 1))
}
