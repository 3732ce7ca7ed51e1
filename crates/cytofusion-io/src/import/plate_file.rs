//! One barcode's cells as a Parquet file, written a few columns at a time.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, StringArray, UInt32Array, new_null_array};
use arrow::compute::{filter, take};
use arrow::datatypes::{DataType, Field, Schema};
use cytofusion_core::{Error, Result};
use itertools::Itertools;
use rayon::prelude::*;

use crate::columns::{Naming, Role, as_text, convert, unused_name};
use crate::inputs::Inputs;
use crate::parquet_file::{ColumnEncoder, Contents, EncodedChunk, Encoder, ParquetWriter};
use crate::screen::{Part, Screen};
use crate::source::{FooterMetadata, Provenance};

/// A column of a row group is 8 MB of doubles, and a few for each thread are in memory.
const ROW_GROUP_ROWS: usize = 1 << 20;

enum Content {
    /// A value for each of the screen's wells.
    OfWells(ArrayRef),
    /// A column of the catalogue.
    OfCells(usize),
}

/// One batch of a part, whose rows may be of other plates too.
struct Batch {
    is_wanted: BooleanArray,
    /// The well of each wanted row.
    wells: UInt32Array,
}

/// Writes the cells of `plates`, which are the time points of one barcode, to `path`.
pub(super) fn write(screen: &Screen, plates: &[usize], inputs: &Inputs, path: &Path) -> Result<Provenance> {
    let parts = screen.parts_of(plates.iter().copied());
    let (fields, contents): (Vec<Field>, Vec<Content>) = columns(screen, &parts, plates).into_iter().unzip();
    let provenance = Provenance {
        barcode: screen.plates[plates[0]].barcode.to_string(),
        sources: parts
            .iter()
            .map(|part| screen.file(part.file))
            .map(|file| (super::earlier::identity(file), file.info.stamp))
            .collect(),
    };
    let has_time_points = plates.iter().any(|&plate| screen.plates[plate].time_point.is_some());
    let time_point = if has_time_points { Some(TIME_POINT) } else { inputs.keys.time_point.as_ref().map(|_| "none") };
    let footer = FooterMetadata {
        without_cells: images_without_cells(screen, plates, &fields, &contents)?,
        time_point: time_point.map(String::from),
        imported: Some(provenance.clone()),
    };
    let is_measured = |content: &Content| match content {
        Content::OfCells(column) => matches!(screen.catalog.columns[*column].role, Role::Feature | Role::Position),
        Content::OfWells(_) => false,
    };
    let measurements = fields.iter().zip(&contents).filter(|(_, content)| is_measured(content));
    let measurements = measurements.map(|(field, _)| field.name().clone()).collect();
    let footer_json = serde_json::to_string(&footer).map_err(Error::internal)?;
    let schema = Arc::new(Schema::new(fields));
    let encoder = Encoder::new(schema.clone(), Contents::Cells { measurements, footer_json })?;
    let file = File::create(path).map_err(|error| Error::cannot_write(path, error))?;
    let mut writer = ParquetWriter::new(BufWriter::with_capacity(1 << 20, file), path, &encoder)?;

    let row_groups = screen.divide(&parts, screen.rows_of(&parts).div_ceil(ROW_GROUP_ROWS));
    for parts in row_groups.iter().filter(|parts| !parts.is_empty()) {
        let batches: Vec<Vec<Batch>> =
            parts.par_iter().map(|part| batches(screen, part, plates)).collect::<Result<_>>()?;
        let encode =
            |(column, encoder)| encode(screen, parts, &batches, (schema.field(column), &contents[column]), encoder);
        writer.append_in_pieces(|append| {
            // While some columns are encoded, those before them go to the disk.
            let mut encoded = Vec::new();
            for some in &encoder.columns()?.into_iter().enumerate().chunks(4 * rayon::current_num_threads()) {
                let some = some.collect_vec().into_par_iter();
                let (next, appended) = rayon::join(|| some.map(encode).collect::<Result<Vec<_>>>(), || append(encoded));
                encoded = appended.and(next)?.into_iter().flatten().collect();
            }
            append(encoded)
        })?;
    }
    writer.finish().map(|()| provenance)
}

const TIME_POINT: &str = "time_point";

/// The keys, as they were understood, then the columns that the plate's sources have.
fn columns(screen: &Screen, parts: &[Part], plates: &[usize]) -> Vec<(Field, Content)> {
    let plate = |well: usize| &screen.plates[screen.wells[well].plate];
    let key = |name: &str, of_well: &dyn Fn(usize) -> Option<String>| {
        let is_own = |well: &usize| plates.contains(&screen.wells[*well].plate);
        let values: StringArray =
            (0..screen.wells.len()).map(|well| Some(well).filter(is_own).and_then(of_well)).collect();
        (values.null_count() < values.len())
            .then(|| (Field::new(name, DataType::Utf8, true), Content::OfWells(Arc::new(values))))
    };
    let mut columns = [
        key("plate", &|well| Some(plate(well).barcode.to_string())),
        key("well", &|well| screen.wells[well].well.map(|well| well.to_string())),
        key(TIME_POINT, &|well| plate(well).time_point.as_deref().map(String::from)),
    ]
    .into_iter()
    .flatten()
    .collect_vec();

    let keys = columns.iter().map(|(field, _)| field.name().clone()).collect_vec();
    for (index, column) in screen.catalog.columns.iter().enumerate() {
        let is_present = parts.is_empty() || parts.iter().any(|part| screen.catalog.place(part.file, index).is_some());
        if is_present && !(column.role == Role::Key && keys.contains(&column.name)) {
            // Some readers ignore letter case.
            let is_taken = |name: &str| {
                keys.iter().any(|key| key.eq_ignore_ascii_case(name))
                    || (name != column.name && screen.catalog.find(name).is_some())
            };
            let name = unused_name(&column.name, is_taken);
            // A column that a flag made a key must not come back as a feature.
            let is_label = column.role == Role::Key && Naming::Other.role(&name) == Role::Feature;
            columns.push((
                Field::new(name, if is_label { DataType::Utf8 } else { column.data_type.clone() }, true),
                Content::OfCells(index),
            ));
        }
    }
    columns
}

fn images_without_cells(
    screen: &Screen,
    plates: &[usize],
    fields: &[Field],
    contents: &[Content],
) -> Result<Vec<BTreeMap<String, String>>> {
    let wells = plates
        .iter()
        .flat_map(|&plate| screen.plates[plate].wells.clone())
        .flat_map(|well| std::iter::repeat_n(well, screen.wells[well].empty_fields as usize));
    let keys = fields.iter().zip(contents).filter_map(|(field, content)| match content {
        Content::OfWells(values) => Some((field.name(), values)),
        Content::OfCells(_) => None,
    });
    let columns = keys.chain(screen.well_columns.iter().map(|column| (&column.name, &column.values)));
    let describe = |well: usize| {
        let known = columns.clone().filter(|(_, values)| values.is_valid(well));
        known.map(|(name, values)| Ok((name.clone(), as_text(&values.slice(well, 1))?.value(0).to_owned()))).collect()
    };
    wells.map(describe).collect()
}

fn batches(screen: &Screen, part: &Part, plates: &[usize]) -> Result<Vec<Batch>> {
    let wanted = screen.plates[plates[0]].wells.start as u32..screen.plates[plates[plates.len() - 1]].wells.end as u32;
    let batch = |wells: Vec<u32>| Batch {
        is_wanted: wells.iter().map(|well| wanted.contains(well)).collect_vec().into(),
        wells: UInt32Array::from_iter_values(wells.into_iter().filter(|well| wanted.contains(well))),
    };
    screen.scan(part, &[])?.map_ok(|rows| batch(rows.wells)).collect()
}

fn encode(
    screen: &Screen,
    parts: &[Part],
    batches: &[Vec<Batch>],
    (field, content): (&Field, &Content),
    mut encoder: ColumnEncoder,
) -> Result<Vec<EncodedChunk>> {
    for (part, batches) in parts.iter().zip(batches) {
        let file = screen.cell_file(part.file);
        let place =
            if let Content::OfCells(column) = content { screen.catalog.place(part.file, *column) } else { None };
        let mut stored = place.map(|place| file.read(vec![place], &part.row_groups)).transpose()?.into_iter().flatten();
        for batch in batches {
            let values = match (content, stored.next().transpose()?) {
                (Content::OfWells(values), _) => take(values, &batch.wells, None)?,
                (Content::OfCells(_), None) => new_null_array(field.data_type(), batch.wells.len()),
                (Content::OfCells(_), Some((_, arrays))) => {
                    let values = convert(&arrays[0], field.data_type())
                        .map_err(|error| Error::cannot_read(file.path(), error))?;
                    filter(&values, &batch.is_wanted)?
                }
            };
            encoder.push(&values)?;
        }
    }
    encoder.finish()
}
