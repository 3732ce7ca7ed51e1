//! The columns and the footer of an imported plate's file.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringArray};
use arrow::datatypes::{DataType, Field, Schema};
use cytofusion_core::{Error, Result};
use itertools::Itertools;

use crate::columns::{Kind, Role, as_text, unused_name};
use crate::inputs::Inputs;
use crate::parquet_file::{Contents, Encoder};
use crate::screen::{Part, Screen};
use crate::source::{FooterMetadata, Provenance};

const TIME_POINT: &str = "time_point";

pub(super) enum ColumnOrigin {
    /// A value for each of the screen's wells.
    OfWells(ArrayRef),
    /// A column of the catalogue.
    OfCells(usize),
}

/// The keys, as they were understood, then the columns that the plates' sources have.
pub(super) struct ImportedColumns {
    pub schema: Arc<Schema>,
    pub contents: Vec<ColumnOrigin>,
}

/// The columns `plate`, `well` and `time_point`, with a value for each of the screen's wells.
pub(super) fn keys(screen: &Screen) -> [(&'static str, ArrayRef); 3] {
    let plates = || screen.wells.iter().map(|well| &screen.plates[well.plate]);
    let wells = screen.wells.iter().map(|well| well.well.map(|well| well.to_string()));
    [
        ("plate", Arc::new(StringArray::from_iter_values(plates().map(|plate| &plate.barcode)))),
        ("well", Arc::new(wells.collect::<StringArray>())),
        (TIME_POINT, Arc::new(plates().map(|plate| plate.time_point.as_deref()).collect::<StringArray>())),
    ]
}

impl ImportedColumns {
    /// The columns for `plates`, whose cells are in `parts`.
    pub fn of(screen: &Screen, keys: &[(&str, ArrayRef)], plates: &[usize], parts: &[Part]) -> Self {
        let wells = || plates.iter().flat_map(|&plate| screen.plates[plate].wells.clone());
        let keys = keys.iter().filter(|(_, values)| wells().any(|well| values.is_valid(well))).collect_vec();
        let mut columns = keys
            .iter()
            .map(|(name, values)| (Field::new(*name, DataType::Utf8, true), ColumnOrigin::OfWells(values.clone())))
            .collect_vec();
        for (index, column) in screen.catalog.columns.iter().enumerate() {
            // The numbers within a list are written as that list.
            let is_stored = |part: &Part| {
                let nested = &screen.file(part.file).info.nested_numbers;
                screen.catalog.place(part.file, index).is_some_and(|place| !nested.contains(&place))
            };
            let is_key = column.role == Role::Key && keys.iter().any(|(key, _)| *key == column.name);
            if (parts.is_empty() || parts.iter().any(is_stored)) && !is_key {
                // Some readers ignore letter case.
                let is_taken = |name: &str| {
                    keys.iter().any(|(key, _)| key.eq_ignore_ascii_case(name))
                        || (name != column.name && screen.catalog.find(name).is_some())
                };
                // A column that a flag made a key must not come back as a feature.
                let is_label = column.role == Role::Key && column.kind == Kind::Measurement;
                let data_type = if is_label { DataType::Utf8 } else { column.data_type.clone() };
                columns.push((
                    Field::new(unused_name(&column.name, is_taken), data_type, true),
                    ColumnOrigin::OfCells(index),
                ));
            }
        }
        let (fields, contents): (Vec<Field>, _) = columns.into_iter().unzip();
        Self { schema: Arc::new(Schema::new(fields)), contents }
    }

    /// The catalogue's columns that the imported file has.
    pub fn of_cells(&self) -> Vec<usize> {
        self.contents
            .iter()
            .filter_map(|content| if let ColumnOrigin::OfCells(column) = content { Some(*column) } else { None })
            .collect()
    }

    /// The encoder for the file of `plates`, which are the time points of one barcode.
    pub fn encoder(
        &self,
        screen: &Screen,
        plates: &[usize],
        provenance: &Provenance,
        inputs: &Inputs,
    ) -> Result<Encoder> {
        let names = |is_wanted: fn(Role, Kind) -> bool| {
            let columns = self.schema.fields().iter().zip(&self.contents).filter(|(_, content)| match content {
                ColumnOrigin::OfCells(column) => {
                    is_wanted(screen.catalog.columns[*column].role, screen.catalog.columns[*column].kind)
                }
                ColumnOrigin::OfWells(_) => false,
            });
            columns.map(|(field, _)| field.name().clone()).collect_vec()
        };
        let is_from_folder = |&column: &usize| {
            let mut parts = plates.iter().flat_map(|&plate| &screen.plates[plate].parts);
            parts.any(|part| {
                screen
                    .catalog
                    .place(part.file, column)
                    .is_some_and(|place| screen.cell_file(part.file).is_from_folder(place))
            })
        };
        let has_time_points = plates.iter().any(|&plate| screen.plates[plate].time_point.is_some());
        let time_point =
            if has_time_points { Some(TIME_POINT) } else { inputs.keys.time_point.as_ref().map(|_| "none") };
        let footer = FooterMetadata {
            without_cells: images_without_cells(screen, plates, self.schema.fields(), &self.contents)?,
            time_point: time_point.map(String::from),
            imported: Some(provenance.clone()),
            counters: names(|role, kind| role == Role::Identifier && kind == Kind::Measurement),
            folder_columns: self
                .of_cells()
                .into_iter()
                .filter(is_from_folder)
                .map(|column| screen.catalog.columns[column].name.clone())
                .collect(),
        };
        let measurements = names(|role, _| matches!(role, Role::Feature | Role::Position));
        let footer_json = serde_json::to_string(&footer).map_err(Error::internal)?;
        Encoder::new(self.schema.clone(), Contents::Cells { measurements, footer_json })
    }
}

fn images_without_cells(
    screen: &Screen,
    plates: &[usize],
    fields: &[Arc<Field>],
    contents: &[ColumnOrigin],
) -> Result<Vec<BTreeMap<String, String>>> {
    let wells = plates
        .iter()
        .flat_map(|&plate| screen.plates[plate].wells.clone())
        .flat_map(|well| std::iter::repeat_n(well, screen.wells[well].empty_fields as usize));
    let keys = fields.iter().zip(contents).filter_map(|(field, content)| match content {
        ColumnOrigin::OfWells(values) => Some((field.name(), values)),
        ColumnOrigin::OfCells(_) => None,
    });
    let columns = keys.chain(screen.well_columns.iter().map(|column| (&column.name, &column.values)));
    let describe = |well: usize| {
        let known = columns.clone().filter(|(_, values)| values.is_valid(well));
        known.map(|(name, values)| Ok((name.clone(), as_text(&values.slice(well, 1))?.value(0).to_owned()))).collect()
    };
    wells.map(describe).collect()
}
