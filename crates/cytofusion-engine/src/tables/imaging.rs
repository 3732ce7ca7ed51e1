//! The table `imaging`: each well's fields, and its cells by how unusual they are.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array, ListArray, RecordBatch, StringArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{Field, Float64Type, Int64Type};
use cytofusion_screen::{Error, Result};
use itertools::izip;

use super::{batch, required};

#[derive(Clone, Default)]
pub(crate) struct ImagingRow {
    pub well: String,
    /// All fields, and those of them that an image table lists without cells.
    pub fields: u32,
    pub empty_fields: u32,
    /// Before `--where`.
    pub cells: u64,
    /// Of all the well's kept cells, and of those in its bad fields.
    pub outlier_counts: Vec<u32>,
    pub bad_outlier_counts: Vec<u32>,
    pub bad_fields: Vec<BadFieldRow>,
}

#[derive(Clone)]
pub(crate) struct BadFieldRow {
    pub name: String,
    pub cells: u64,
    pub distance: f64,
}

fn list(lengths: impl Iterator<Item = usize>, values: impl Array + 'static) -> ListArray {
    let field = Arc::new(Field::new_list_field(values.data_type().clone(), false));
    ListArray::new(field, OffsetBuffer::from_lengths(lengths), Arc::new(values), None)
}

impl ImagingRow {
    pub fn batch(plate: &str, rows: &[Self]) -> Result<RecordBatch> {
        let count = |of: fn(&Self) -> u64| Int64Array::from_iter_values(rows.iter().map(|row| of(row) as i64));
        let histogram = |of: fn(&Self) -> &[u32]| {
            let counts = Int64Array::from_iter_values(rows.iter().flat_map(of).map(|&count| count.into()));
            list(rows.iter().map(|row| of(row).len()), counts)
        };
        let (lengths, bad) =
            (|| rows.iter().map(|row| row.bad_fields.len()), || rows.iter().flat_map(|row| &row.bad_fields));
        let names = StringArray::from(bad().map(|field| field.name.as_str()).collect::<Vec<_>>());
        batch([
            required("plate", StringArray::new_repeated(plate, rows.len())),
            required("well", StringArray::from_iter_values(rows.iter().map(|row| &row.well))),
            required("fields", count(|row| row.fields.into())),
            required("empty_fields", count(|row| row.empty_fields.into())),
            required("cells", count(|row| row.cells)),
            required("outlier_counts", histogram(|row| &row.outlier_counts)),
            required("bad_outlier_counts", histogram(|row| &row.bad_outlier_counts)),
            required("bad_fields", list(lengths(), names)),
            required(
                "bad_field_cells",
                list(lengths(), Int64Array::from_iter_values(bad().map(|one| one.cells as i64))),
            ),
            required(
                "bad_field_distances",
                list(lengths(), Float64Array::from_iter_values(bad().map(|one| one.distance))),
            ),
        ])
    }

    pub fn all_of(rows: &RecordBatch) -> Result<Vec<Self>> {
        let read = |row: usize| {
            let count = |name| Some(rows.column_by_name(name)?.as_primitive_opt::<Int64Type>()?.value(row));
            let list = |name| -> Option<ArrayRef> { Some(rows.column_by_name(name)?.as_list_opt::<i32>()?.value(row)) };
            let counts = |name| Some(list(name)?.as_primitive_opt::<Int64Type>()?.values().clone());
            let histogram = |name| Some(counts(name)?.iter().map(|&count| count as u32).collect());
            let (names, cells, distances) =
                (list("bad_fields")?, counts("bad_field_cells")?, list("bad_field_distances")?);
            let bad =
                izip!(names.as_string_opt::<i32>()?, &cells, distances.as_primitive_opt::<Float64Type>()?.values());
            let bad_field = |(name, &cells, &distance): (Option<&str>, &i64, &f64)| BadFieldRow {
                name: name.unwrap_or_default().into(),
                cells: cells as u64,
                distance,
            };
            Some(Self {
                well: rows.column_by_name("well")?.as_string_opt::<i32>()?.value(row).into(),
                fields: count("fields")? as u32,
                empty_fields: count("empty_fields")? as u32,
                cells: count("cells")? as u64,
                outlier_counts: histogram("outlier_counts")?,
                bad_outlier_counts: histogram("bad_outlier_counts")?,
                bad_fields: bad.map(bad_field).collect(),
            })
        };
        let damaged =
            || Error::failed("the table imaging lacks a column").detail("run the analysis again to replace it");
        (0..rows.num_rows()).map(read).collect::<Option<_>>().ok_or_else(damaged)
    }
}
