//! The facts about each well, as named columns.

use std::cmp::Reverse;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::array::{Array, ArrayRef, BooleanArray, Int32Array, Int64Array, RecordBatch, StringArray};
use cytofusion_core::{Result, Well};
use cytofusion_core::{Severity, Warning, first_few, near_misses};
use cytofusion_io::{PlateWell, Screen, as_text, is_key, well_keys};
use cytofusion_store::StoredRows;
use cytofusion_store::tables::{IS_BLANK, IS_THINNED, WELLS, Wells, annotated_table};
use itertools::Itertools;

/// A name, and a value for each of the screen's wells.
pub type Named = (String, ArrayRef);

/// The columns that cytofusion gives each well without a plate map: the keys, the position, the cells and so on.
pub fn own(screen: &Screen) -> Vec<Named> {
    let wells = || screen.wells.iter();
    let position = |of: fn(Well) -> u8| wells().map(|well| well.well.map(of).map(i32::from)).collect::<Int32Array>();
    let plate = |well: &PlateWell| &screen.plates[well.plate];
    let others: [(&str, ArrayRef); _] = [
        ("well_row", Arc::new(position(Well::row))),
        ("well_column", Arc::new(position(Well::column))),
        ("cells", Arc::new(Int64Array::from_iter_values(wells().map(|well| well.cells as i64)))),
        ("barcode", Arc::new(StringArray::from_iter_values(wells().map(|well| &plate(well).barcode)))),
        ("time_point", Arc::new(screen.time_points())),
        ("is_listed", Arc::new(BooleanArray::from(wells().map(|well| well.is_listed).collect::<Vec<_>>()))),
    ];
    well_keys(screen).into_iter().chain(others.map(|(name, values)| (name.into(), values))).collect()
}

/// What `--controls` and `--control-group` see. Users' own columns keep their names here, and hide
/// ours unless ours is a key.
pub fn for_predicates(screen: &Screen) -> Result<RecordBatch> {
    let theirs = screen.well_columns.iter().filter(|column| !is_key(&column.name));
    let is_hidden = |name: &str| !is_key(name) && theirs.clone().any(|column| column.name.eq_ignore_ascii_case(name));
    let ours = own(screen).into_iter().filter(|(name, _)| !is_hidden(name));
    let theirs = theirs.clone().map(|column| (column.name.clone(), column.values.clone()));
    Ok(annotated_table(ours.chain(theirs).collect(), &[])?.0)
}

/// The values that `column` has in `wells`, as text, with their counts.
pub(crate) fn commonest(column: &ArrayRef, wells: impl Iterator<Item = usize>) -> Vec<(Option<String>, usize)> {
    let Ok(texts) = as_text(column) else { return Vec::new() };
    let counts = wells.map(|well| texts.is_valid(well).then(|| texts.value(well))).counts().into_iter();
    counts
        .sorted_by_key(|&(value, count)| (Reverse(count), value))
        .map(|(value, count)| (value.map(String::from), count))
        .collect()
}

/// What the user's conditions make of each of the screen's wells.
pub(super) struct WellRoles {
    pub is_control: Vec<bool>,
    pub control_group: StringArray,
    pub is_positive_control: Vec<bool>,
    pub is_reference: Vec<bool>,
    pub is_excluded: Vec<bool>,
    /// `None` without `--blanks`.
    pub is_blank: Option<Vec<bool>>,
}

/// The table `wells`: our own columns, the `roles`, and then the user's columns.
pub(super) fn wells_table(screen: &Screen, roles: WellRoles) -> Result<Wells> {
    let flag = |name: &str, wells: Vec<bool>| (name.into(), Arc::new(BooleanArray::from(wells)) as ArrayRef);
    let mut columns = own(screen);
    let after_cells = columns.iter().position(|(name, _)| name == "cells").map_or(0, |at| at + 1);
    columns.insert(after_cells, flag("is_control", roles.is_control));
    columns.insert(after_cells + 1, ("control_group".into(), Arc::new(roles.control_group)));
    columns.push(flag("is_positive_control", roles.is_positive_control));
    columns.push(flag("is_reference", roles.is_reference));
    columns.push(flag("is_excluded", roles.is_excluded));
    columns.extend(roles.is_blank.map(|wells| flag(IS_BLANK, wells)));
    let is_thinned = screen.wells.iter().map(|well| well.is_thinned).collect_vec();
    columns.extend(is_thinned.contains(&true).then(|| flag(IS_THINNED, is_thinned)));
    let (rows, renamed) = annotated_table(columns, &screen.well_columns)?;
    Wells::new(StoredRows::new(rows, WELLS.as_ref()), Some(renamed))
}

/// Some `rows` of the table `wells` with other counts of `cells`.
pub fn with_cells(rows: &RecordBatch, cells: Int64Array) -> Result<RecordBatch> {
    let (schema, mut columns, _) = rows.clone().into_parts();
    columns[schema.index_of("cells")?] = Arc::new(cells);
    Ok(RecordBatch::try_new(schema, columns)?)
}

/// A warning if a column of text spells what is probably one name in several ways.
pub(crate) fn near_miss_warning(name: &str, values: &ArrayRef) -> Option<Warning> {
    let sets = near_misses(values.as_string_opt::<i32>()?.iter().flatten());
    let describe = |set: &Vec<&str>| {
        format!("{} beside {:?}", first_few(set[1..].iter().map(|value| format!("{value:?}"))), set[0])
    };
    let warning = Warning::new(format!(
        "{name} has values that differ only in case, spacing or punctuation: {}",
        first_few(sets.iter().map(describe))
    ));
    let warning =
        warning.detail("each spelling counts as another control or treatment; if they are one, spell them alike");
    (!sets.is_empty()).then(|| warning.with_severity(Severity::High))
}
