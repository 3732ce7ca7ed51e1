//! The files of the table `wells`.

use std::sync::Arc;

use arrow::array::{RecordBatch, new_null_array};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Field, Schema};
use cytofusion_screen::{Error, Result};
use itertools::Itertools;
use rayon::prelude::*;

use crate::design::Design;
use crate::store::{PartRecord, Shelf};
use crate::tables::WELLS;

/// Kept wells are written again with the others, because readers want the same columns in every
/// file of a table and the plate map may have changed.
pub(super) fn write(design: &Design, shelf: &Shelf, done: &[usize], kept: &[PartRecord]) -> Result<Vec<PartRecord>> {
    let all = design.wells_table()?;
    let plates = done.iter().map(|&plate| &design.screen.plates[plate]);
    let mut plates =
        plates.map(|plate| (plate.id.as_str(), all.slice(plate.wells.start, plate.wells.len()))).collect_vec();
    for part in kept {
        let batches = shelf.read(part)?;
        if let Some(first) = batches.first() {
            plates.push((&part.key, concat_batches(first.schema_ref(), &batches).map_err(Error::internal)?));
        }
    }

    let mut fields: Vec<Field> = Vec::new();
    for field in plates.iter().map(|(_, rows)| rows.schema_ref()).dedup().flat_map(|schema| schema.fields()) {
        match fields.iter_mut().find(|known| known.name().eq_ignore_ascii_case(field.name())) {
            Some(known) if known.data_type() == field.data_type() => {}
            Some(known) if known.data_type().is_numeric() && field.data_type().is_numeric() => {
                known.set_data_type(DataType::Float64)
            }
            Some(known) => known.set_data_type(DataType::Utf8),
            None => fields.push(Field::new(field.name(), field.data_type().clone(), true)),
        }
    }
    let schema = Arc::new(Schema::new(fields));
    let write = |(key, rows): &(&str, RecordBatch)| {
        let column = |field: &Arc<Field>| match rows
            .schema_ref()
            .fields()
            .iter()
            .position(|own| own.name().eq_ignore_ascii_case(field.name()))
        {
            Some(column) => cast(rows.column(column), field.data_type()),
            None => Ok(new_null_array(field.data_type(), rows.num_rows())),
        };
        let columns = schema.fields().iter().map(column).try_collect().map_err(Error::internal)?;
        shelf.write(WELLS, key, &RecordBatch::try_new(schema.clone(), columns).map_err(Error::internal)?)
    };
    plates.par_iter().map(write).collect()
}
