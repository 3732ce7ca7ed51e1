//! The table `imaging`: each well's fields, and its cells by how unusual they are.

use std::sync::Arc;

use arrow::array::{Array, AsArray, Float64Array, Int64Array, ListArray, RecordBatch, StringArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type};
use cytofusion_core::Result;
use itertools::izip;

use super::columns::{batch, required};
use crate::stored_rows::StoredRows;

#[derive(Clone, Default)]
pub struct ImagingRow {
    pub well: String,
    /// All the well's fields, including the empty ones.
    pub fields: u32,
    /// The fields that an image table lists without cells.
    pub empty_fields: u32,
    /// The well's cells before `--where`.
    pub cells: u64,
    /// A histogram of the outlier scores of the well's kept cells.
    pub outlier_counts: Vec<u32>,
    /// The part of `outlier_counts` that is in bad fields.
    pub bad_outlier_counts: Vec<u32>,
    pub bad_fields: Vec<BadFieldRow>,
}

#[derive(Clone)]
pub struct BadFieldRow {
    pub name: String,
    /// The field's cells before `--where`.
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
        let lengths = || rows.iter().map(|row| row.bad_fields.len());
        let bad = || rows.iter().flat_map(|row| &row.bad_fields);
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

    pub fn all_of(rows: &StoredRows) -> Result<Vec<Self>> {
        let wells = rows.texts("well")?;
        let count = |name| rows.numbers::<Int64Type>(name);
        let fields = count("fields")?;
        let empty_fields = count("empty_fields")?;
        let cells = count("cells")?;
        let counts = |name| rows.lists(name, DataType::Int64);
        let outliers = counts("outlier_counts")?;
        let bad_outliers = counts("bad_outlier_counts")?;
        let bad_names = rows.lists("bad_fields", DataType::Utf8)?;
        let bad_cells = counts("bad_field_cells")?;
        let distances = rows.lists("bad_field_distances", DataType::Float64)?;
        let read = |row: usize| {
            let counts = |lists: &ListArray| lists.value(row).as_primitive::<Int64Type>().values().clone();
            let histogram = |lists| counts(lists).iter().map(|&count| count as u32).collect();
            let names = bad_names.value(row);
            let distances = distances.value(row);
            let bad_field = |(name, &cells, &distance): (Option<&str>, &i64, &f64)| BadFieldRow {
                name: name.unwrap_or_default().into(),
                cells: cells as u64,
                distance,
            };
            let distances = distances.as_primitive::<Float64Type>().values();
            Self {
                well: wells.value(row).into(),
                fields: fields.value(row) as u32,
                empty_fields: empty_fields.value(row) as u32,
                cells: cells.value(row) as u64,
                outlier_counts: histogram(&outliers),
                bad_outlier_counts: histogram(&bad_outliers),
                bad_fields: izip!(names.as_string::<i32>(), &counts(&bad_cells), distances).map(bad_field).collect(),
            }
        };
        Ok((0..wells.len()).map(read).collect())
    }
}
