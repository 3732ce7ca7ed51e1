//! The files of the table `wells`.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};
use cytofusion_core::{Error, Result};
use cytofusion_store::tables::{IMAGING, ImagingRow, WELLS, Wells};
use cytofusion_store::{ContentStore, PartRecord, RenamedColumns, Transaction};
use itertools::Itertools;
use rayon::prelude::*;

use crate::design::Design;
use crate::operator::Job;

/// Each well's cells. A table of wells gave its counts to the files of `imaging` among `parts`; without one, a well that
/// has a row gets NULL.
pub(super) fn cell_counts(job: &Job, parts: &[PartRecord]) -> Result<Int64Array> {
    let screen = &job.design.screen;
    if !job.is_table_of_wells {
        return Ok(screen.wells.iter().map(|well| well.cells as i64).collect());
    }
    let read = |part: &PartRecord| {
        let rows = ImagingRow::all_of(&job.store()?.read(part)?)?;
        Ok((part.key.clone(), rows.into_iter().map(|row| (row.well, row.cells as i64)).collect()))
    };
    let plates: HashMap<String, HashMap<String, i64>> =
        parts.par_iter().filter(|part| part.table == IMAGING).map(read).collect::<Result<_>>()?;
    let count = |well: usize| match screen.wells[well].cells {
        0 => Some(0),
        _ => plates.get(job.design.wells.plate_name(well))?.get(job.design.wells.names.value(well)).copied(),
    };
    Ok((0..screen.wells.len()).map(count).collect())
}

/// Writes a file for each of the `done` plates. The `kept` files of stale plates are written again too, because
/// readers want the same columns in every file of a table and the plate map may have changed.
pub(super) fn write_wells(
    design: &Design,
    store: &ContentStore,
    done: &[usize],
    cells: &Int64Array,
    kept: &[PartRecord],
) -> Result<Vec<PartRecord>> {
    let (schema, mut columns, _) = design.wells.rows.batch.clone().into_parts();
    columns[schema.index_of("cells")?] = Arc::new(cells.clone());
    let all = RecordBatch::try_new(schema, columns)?;
    let plates = done.iter().map(|&plate| &design.screen.plates[plate]);
    let mut plates =
        plates.map(|plate| (plate.id.as_str(), all.slice(plate.wells.start, plate.wells.len()))).collect_vec();
    for part in kept {
        plates.push((&part.key, store.read(part)?.batch));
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
        let find = |name: &str| rows.schema_ref().fields().iter().position(|own| own.name().eq_ignore_ascii_case(name));
        let column = |field: &Arc<Field>| match find(field.name()) {
            Some(column) => cast(rows.column(column), field.data_type()),
            None => Ok(new_null_array(field.data_type(), rows.num_rows())),
        };
        let columns = schema.fields().iter().map(column).try_collect().map_err(Error::internal)?;
        store.write(WELLS, key, &RecordBatch::try_new(schema.clone(), columns).map_err(Error::internal)?)
    };
    plates.par_iter().map(write).collect()
}

/// The user's columns that have another name in the files of [`write_wells`], whether this run renamed them or the
/// run that wrote the `kept` files did.
pub(super) fn renamed_columns(
    design: &Design,
    transaction: &Transaction,
    kept: &[PartRecord],
) -> Result<RenamedColumns> {
    let mut renamed = RenamedColumns::new();
    if let Some((previous, part)) = transaction.previous.as_ref().zip(kept.first()) {
        renamed = Wells::new(transaction.store.read(part)?, previous.renamed_columns.clone())?.renamed_columns;
        renamed.retain(|column, _| design.wells.rows.column(column).is_err());
    }
    renamed.extend(design.wells.renamed_columns.clone());
    Ok(renamed)
}
