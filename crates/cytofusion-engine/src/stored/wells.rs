use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::datatypes::{Int32Type, Int64Type};
use cytofusion_screen::{Error, Result, as_text, find_name};
use itertools::Itertools;

use super::column;

/// The last of the columns that every table `wells` has. The users' own follow it.
const LAST_OWN_COLUMN: &str = "is_excluded";

/// The table `wells`.
pub(crate) struct Wells {
    pub rows: RecordBatch,
    /// Each plate's name and wells.
    pub plates: Vec<(String, Range<usize>)>,
    pub names: StringArray,
    pub facts: Vec<WellFacts>,
    pub groups: Vec<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct WellFacts {
    pub plate: usize,
    pub row: u8,
    pub column: u8,
    pub cells: u64,
    /// Of [`Wells::groups`].
    pub group: Option<usize>,
    pub is_control: bool,
    pub is_positive_control: bool,
    pub is_reference: bool,
    pub is_excluded: bool,
    pub is_listed: bool,
}

impl WellFacts {
    /// Whether the plate map lists it, and it is no kind of control.
    pub fn is_sample(&self) -> bool {
        self.is_listed && !self.is_control && !self.is_positive_control
    }
}

impl Wells {
    pub fn new(rows: RecordBatch) -> Result<Self> {
        let text = |name| Ok::<_, Error>(as_text(column(&rows, name)?)?);
        let flags = ["is_control", "is_positive_control", "is_reference", "is_excluded", "is_listed"];
        let flags: Vec<_> =
            flags.iter().map(|name| column(&rows, name).map(|values| values.as_boolean())).try_collect()?;
        let (positions, cells) = ([column(&rows, "well_row")?, column(&rows, "well_column")?], column(&rows, "cells")?);

        let (mut plates, mut facts) = (Vec::new(), Vec::new());
        let group_names = text("control_group")?;
        let groups = group_names.iter().flatten().sorted().dedup().map(String::from).collect_vec();
        for (count, plate) in text("plate")?.iter().dedup_with_count() {
            let wells = facts.len()..facts.len() + count;
            facts.extend(wells.clone().map(|well| {
                let flag = |index: usize| flags[index].is_valid(well) && flags[index].value(well);
                let [row, column] = positions.map(|values| values.as_primitive::<Int32Type>().value(well) as u8);
                let group = group_names.is_valid(well).then(|| group_names.value(well));
                WellFacts {
                    plate: plates.len(),
                    row,
                    column,
                    cells: cells.as_primitive::<Int64Type>().value(well) as u64,
                    group: group.and_then(|name| groups.binary_search_by(|known| known.as_str().cmp(name)).ok()),
                    is_control: flag(0),
                    is_positive_control: flag(1),
                    is_reference: flag(2),
                    is_excluded: flag(3),
                    is_listed: flag(4),
                }
            }));
            plates.push((plate.unwrap_or_default().to_owned(), wells));
        }
        Ok(Self { names: text("well")?, rows, plates, facts, groups })
    }

    pub fn plate_name(&self, well: usize) -> &str {
        &self.plates[self.facts[well].plate].0
    }

    fn columns(&self) -> impl Iterator<Item = (&str, &ArrayRef)> + Clone {
        self.rows.schema_ref().fields().iter().map(|field| field.name().as_str()).zip(self.rows.columns())
    }

    /// The plate map's columns and the cells' metadata.
    pub fn annotations(&self) -> impl Iterator<Item = (&str, &ArrayRef)> + Clone {
        self.columns().skip_while(|(name, _)| *name != LAST_OWN_COLUMN).skip(1)
    }

    /// The column that a user means by `name`, given with `flag`: theirs, where one of ours has taken its name.
    pub fn find(&self, flag: &str, name: &str) -> Result<(&str, &ArrayRef)> {
        let names = || self.columns().map(|(name, _)| name);
        let renamed = find_name(names(), &format!("source_{name}")).filter(|_| !crate::well_columns::is_key(name));
        let place = renamed.or_else(|| find_name(names(), name));
        place
            .and_then(|place| self.columns().nth(place))
            .ok_or_else(|| Error::unknown_column(flag, name, "the table wells", names()))
    }
}
