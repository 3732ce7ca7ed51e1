//! The facts about each well, as named columns.

use std::cmp::Reverse;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Int32Array, Int64Array, RecordBatch, StringArray};
use cytofusion_screen::{Error, PlateWell, Result, Screen, Well, as_text, unused_name};
use itertools::Itertools;

/// A name, and a value for each of the screen's wells.
pub(crate) type Named = (String, ArrayRef);

pub(crate) fn is_key(name: &str) -> bool {
    name == "plate" || name == "well"
}

/// `plate` and `well`.
pub(crate) fn keys(screen: &Screen) -> Vec<Named> {
    let plates = screen.wells.iter().map(|well| screen.plates[well.plate].id.as_str());
    let wells = screen.wells.iter().map(|well| well.well.map(|well| well.to_string()));
    vec![
        ("plate".into(), Arc::new(StringArray::from_iter_values(plates))),
        ("well".into(), Arc::new(wells.collect::<StringArray>())),
    ]
}

/// The keys, and what else is known without a plate map.
pub(crate) fn own(screen: &Screen) -> Vec<Named> {
    let wells = || screen.wells.iter();
    let position = |of: fn(Well) -> u8| wells().map(|well| well.well.map(of).map(i32::from)).collect::<Int32Array>();
    let plate = |well: &PlateWell| &screen.plates[well.plate];
    let others: [(&str, ArrayRef); _] = [
        ("well_row", Arc::new(position(Well::row))),
        ("well_column", Arc::new(position(Well::column))),
        ("cells", Arc::new(Int64Array::from_iter_values(wells().map(|well| well.cells as i64)))),
        ("barcode", Arc::new(StringArray::from_iter_values(wells().map(|well| &plate(well).barcode)))),
        ("time_point", Arc::new(wells().map(|well| plate(well).time_point.as_deref()).collect::<StringArray>())),
        ("is_listed", Arc::new(BooleanArray::from(wells().map(|well| well.is_listed).collect::<Vec<_>>()))),
    ];
    keys(screen).into_iter().chain(others.map(|(name, values)| (name.into(), values))).collect()
}

/// What `--controls` and `--control-group` see. Users' own columns keep their names here, and hide
/// ours unless ours is a key.
pub(crate) fn for_predicates(screen: &Screen) -> Result<RecordBatch> {
    let theirs = screen.well_columns.iter().filter(|column| !is_key(&column.name));
    let is_hidden = |name: &str| !is_key(name) && theirs.clone().any(|column| column.name.eq_ignore_ascii_case(name));
    let ours = own(screen).into_iter().filter(|(name, _)| !is_hidden(name));
    batch(ours.chain(theirs.clone().map(|column| (column.name.clone(), column.values.clone()))).collect())
}

/// `ours`, then the users' columns. Some readers ignore letter case, so that cannot tell two apart.
pub(crate) fn table(screen: &Screen, mut ours: Vec<Named>) -> Result<RecordBatch> {
    for column in &screen.well_columns {
        let name = unused_name(&column.name, |name| ours.iter().any(|(taken, _)| taken.eq_ignore_ascii_case(name)));
        ours.push((name, column.values.clone()));
    }
    batch(ours)
}

/// The name of a control group or a treatment. Different values never make the same one.
pub(crate) fn joined_name(values: &[&str], time_point: Option<&str>) -> String {
    let name = match values {
        [only] => (*only).to_owned(),
        [first, rest @ ..] => {
            // The name can be split from its end, so a compound such as (+/-)-verapamil stays as it is.
            let escaped = |value: &str| value.replace('\\', "\\\\");
            [escaped(first)].into_iter().chain(rest.iter().map(|value| escaped(value).replace('/', "\\/"))).join("/")
        }
        [] => String::new(),
    };
    time_point.map_or(name.clone(), |time| format!("{name}@{time}"))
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

fn batch(columns: Vec<Named>) -> Result<RecordBatch> {
    RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, values)| (name, values, true)))
        .map_err(Error::internal)
}
