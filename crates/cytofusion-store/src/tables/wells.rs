//! The table `wells`, which is the one model of a screen's wells for every stage.

use std::ops::{Index, Range};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch, StringArray};
use arrow::datatypes::{Field, Int32Type, Int64Type};
use cytofusion_core::{Error, Result};
use cytofusion_io::{WellColumn, find_name, is_key, unused_name};
use itertools::Itertools;

use crate::originals::RenamedColumns;
use crate::stored_rows::StoredRows;

/// The column that marks the wells of `--blanks`, and is there only with that setting.
pub const IS_BLANK: &str = "is_blank_well";

/// The column that marks the wells of which the export leaves out most cells, and is there only if it does.
pub const IS_THINNED: &str = "is_thinned";

/// The columns that cytofusion gives the table. All others are the user's annotations.
const OWN_COLUMNS: [&str; 15] = [
    "plate",
    "well",
    "well_row",
    "well_column",
    "cells",
    "is_control",
    "control_group",
    "barcode",
    "time_point",
    "is_listed",
    "is_positive_control",
    "is_reference",
    "is_excluded",
    IS_BLANK,
    IS_THINNED,
];

/// Whether a column of the table is the user's: the plate map's, or the cells' metadata.
pub fn is_annotation(column: &str) -> bool {
    !OWN_COLUMNS.contains(&column)
}

/// The `own` columns, then the `annotations`. An annotation whose name is taken is renamed, also where only the letter
/// case differs, since some readers ignore that.
pub fn annotated_table(
    mut own: Vec<(String, ArrayRef)>,
    annotations: &[WellColumn],
) -> Result<(RecordBatch, RenamedColumns)> {
    let mut renamed = RenamedColumns::new();
    for column in annotations {
        let name = unused_name(&column.name, |name| own.iter().any(|(taken, _)| taken.eq_ignore_ascii_case(name)));
        if name != column.name {
            renamed.insert(name.clone(), column.name.clone());
        }
        own.push((name, column.values.clone()));
    }
    let columns = own.into_iter().map(|(name, values)| (name, values, true));
    Ok((RecordBatch::try_from_iter_with_nullable(columns)?, renamed))
}

/// Infers the renamed columns of results that do not record them, from `source_` before one of our own names.
fn presumed_renames(rows: &RecordBatch) -> RenamedColumns {
    let renamed = |field: &Arc<Field>| {
        let name = field.name().strip_prefix("source_")?;
        OWN_COLUMNS.iter().any(|own| own.eq_ignore_ascii_case(name)).then(|| (field.name().clone(), name.into()))
    };
    rows.schema_ref().fields().iter().filter_map(renamed).collect()
}

/// Plate by plate, every well that has cells or that the plate map lists.
#[derive(Clone, Debug)]
pub struct Wells {
    pub rows: StoredRows,
    pub renamed_columns: RenamedColumns,
    /// Each plate's name and wells.
    pub plates: Vec<(String, Range<usize>)>,
    pub names: StringArray,
    pub facts: Vec<WellFacts>,
    /// The names of the control groups, sorted.
    pub groups: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct WellFacts {
    pub plate: usize,
    pub row: u8,
    pub column: u8,
    /// The well's cells; 1 if a table of wells has a row for it, but no count.
    pub cells: u64,
    pub is_counted: bool,
    /// The well's place in [`Wells::groups`]. `None` for a well that is excluded, is a blank, or has no value in a
    /// column that makes the groups.
    pub group: Option<usize>,
    pub is_control: bool,
    pub is_positive_control: bool,
    pub is_reference: bool,
    pub is_excluded: bool,
    pub is_listed: bool,
    pub is_blank: bool,
    pub is_thinned: bool,
}

impl WellFacts {
    /// The well's cells, if they were counted.
    pub fn count(&self) -> Option<f64> {
        self.is_counted.then_some(self.cells as f64)
    }

    /// Whether the well is in the plate map, and is no kind of control.
    pub fn is_sample(&self) -> bool {
        self.is_listed && !self.is_control && !self.is_positive_control && !self.is_blank
    }
}

impl Wells {
    pub fn new(rows: StoredRows, renamed_columns: Option<RenamedColumns>) -> Result<Self> {
        let is_control = rows.flags("is_control")?;
        let is_positive_control = rows.flags("is_positive_control")?;
        let is_reference = rows.flags("is_reference")?;
        let is_excluded = rows.flags("is_excluded")?;
        let is_listed = rows.flags("is_listed")?;
        let is_blank = rows.flags(IS_BLANK).ok();
        let is_thinned = rows.flags(IS_THINNED).ok();
        let positions = [rows.numbers::<Int32Type>("well_row")?, rows.numbers::<Int32Type>("well_column")?];
        let cells = rows.numbers::<Int64Type>("cells")?;

        let mut plates = Vec::new();
        let mut facts = Vec::new();
        let group_names = rows.texts("control_group")?;
        let groups = group_names.iter().flatten().sorted().dedup().map(String::from).collect_vec();
        for (count, plate) in rows.texts("plate")?.iter().dedup_with_count() {
            let wells = facts.len()..facts.len() + count;
            facts.extend(wells.clone().map(|well| {
                let flag = |flags: &BooleanArray| flags.is_valid(well) && flags.value(well);
                let [row, column] = positions.each_ref().map(|values| values.value(well) as u8);
                let group = group_names.is_valid(well).then(|| group_names.value(well));
                WellFacts {
                    plate: plates.len(),
                    row,
                    column,
                    cells: if cells.is_valid(well) { cells.value(well) as u64 } else { 1 },
                    is_counted: cells.is_valid(well),
                    group: group.and_then(|name| groups.binary_search_by(|known| known.as_str().cmp(name)).ok()),
                    is_control: flag(&is_control),
                    is_positive_control: flag(&is_positive_control),
                    is_reference: flag(&is_reference),
                    is_excluded: flag(&is_excluded),
                    is_listed: flag(&is_listed),
                    is_blank: is_blank.as_ref().is_some_and(flag),
                    is_thinned: is_thinned.as_ref().is_some_and(flag),
                }
            }));
            plates.push((plate.unwrap_or_default().to_owned(), wells));
        }
        let renamed_columns = renamed_columns.unwrap_or_else(|| presumed_renames(&rows.batch));
        Ok(Self { names: rows.texts("well")?, rows, renamed_columns, plates, facts, groups })
    }

    pub fn plate_name(&self, well: usize) -> &str {
        &self.plates[self.facts[well].plate].0
    }

    /// What messages call a well, such as `P017 A01`.
    pub fn full_name(&self, well: usize) -> String {
        format!("{} {}", self.plate_name(well), self.names.value(well))
    }

    fn columns(&self) -> impl Iterator<Item = (&str, &ArrayRef)> + Clone {
        self.rows.batch.schema_ref().fields().iter().map(|field| field.name().as_str()).zip(self.rows.batch.columns())
    }

    /// The plate map's columns and the cells' metadata.
    pub fn annotations(&self) -> impl Iterator<Item = (&str, &ArrayRef)> + Clone {
        self.columns().filter(|(name, _)| is_annotation(name))
    }

    /// What exported profiles and cells say of each well: its keys and its role, and then the annotations.
    pub fn metadata(&self) -> Result<Vec<(&str, &ArrayRef)>> {
        let ours = [("Plate", "plate"), ("Well", "well"), ("time_point", "time_point"), ("is_control", "is_control")];
        ours.into_iter()
            .map(|(name, own)| Ok((name, self.rows.column(own)?)))
            .chain(self.annotations().map(Ok))
            .collect()
    }

    /// The column that a user means by `name`, given with `flag`. Where one of our columns has taken that name, the
    /// user's column wins, unless ours is a key.
    pub fn find(&self, flag: &str, name: &str) -> Result<(&str, &ArrayRef)> {
        let names = || self.columns().map(|(name, _)| name);
        let as_the_user_named = |(column, _)| self.renamed_columns.get(column).map_or(column, String::as_str);
        let theirs = find_name(self.annotations().map(as_the_user_named), name).filter(|_| !is_key(name));
        let theirs = theirs.and_then(|place| self.annotations().nth(place));
        theirs
            .or_else(|| self.columns().nth(find_name(names(), name)?))
            .ok_or_else(|| Error::unknown_column(flag, name, "the table wells", names()))
    }
}

impl Index<usize> for Wells {
    type Output = WellFacts;

    fn index(&self, well: usize) -> &WellFacts {
        &self.facts[well]
    }
}
