//! From a plate's stored rows of `wells` back to a plate of a screen.

use std::collections::HashMap;

use arrow::array::Array;
use cytofusion_core::{Error, Result};
use cytofusion_io::{PlateWell, StoredPlate, WellColumn, find_name};
use cytofusion_store::tables::{IMAGING, ImagingRow, WELLS, Wells};
use cytofusion_store::{PlateRecord, Transaction};

/// The plate's wells among its originals, and as they were last published if that differs.
pub(super) fn read_wells(plate: &PlateRecord, transaction: &Transaction) -> Result<(Wells, Option<Wells>)> {
    let (originals, part) =
        (plate.originals.as_ref().and_then(|kept| Some((kept, kept.part(WELLS)?)))).ok_or_else(|| {
            Error::failed(format!("the results lack the wells of plate {}", plate.plate))
                .detail("add --prune to drop it")
        })?;
    let original = Wells::new(transaction.store.read(part)?, originals.renamed_columns.clone())?;
    let Some(previous) = &transaction.previous else { return Ok((original, None)) };
    let latest = previous
        .parts_of(plate)
        .find(|latest| latest.table == WELLS && latest.stored != part.stored && transaction.has(latest));
    let latest = latest.map(|part| Wells::new(transaction.store.read(part)?, previous.renamed_columns.clone()));
    Ok((original, latest.transpose()?))
}

/// Describes a kept plate from its stored wells. The annotations come from the `latest` wells if there are any, since
/// the plate map may have been mended before the plate was taken out of it.
pub(super) fn stored_plate(
    plate: &PlateRecord,
    original: &Wells,
    latest: Option<&Wells>,
    transaction: &Transaction,
) -> Result<StoredPlate> {
    let then = plate.originals.as_ref().and_then(|kept| kept.map_columns.as_ref());
    let (wells, map_columns) = match latest {
        Some(latest) => (latest, transaction.previous.as_ref().and_then(|previous| previous.map_columns.as_ref())),
        None => (original, then),
    };
    let facts: HashMap<&str, _> =
        (0..original.facts.len()).map(|row| (original.names.value(row), original[row])).collect();
    let imaging = read_imaging(plate, transaction)?;
    let well = |row: usize| {
        let name = wells.names.value(row);
        let facts = facts.get(name);
        let cells = facts.map_or(0, |well| well.cells);
        let imaged = imaging.get(name);
        PlateWell {
            well: name.parse().ok(),
            cells,
            rows: imaged.map_or(cells, |well| well.cells.max(cells)),
            empty_fields: imaged.map_or(0, |well| well.empty_fields),
            is_listed: wells[row].is_listed,
            is_thinned: facts.is_some_and(|well| well.is_thinned),
            is_unread: facts.is_some_and(|well| well.is_excluded && well.cells > 0),
            ..PlateWell::default()
        }
    };
    // A column that is blank throughout was another plate's.
    let annotations = wells.annotations().filter(|(_, values)| values.null_count() < values.len());
    let columns = annotations.map(|(column, values)| {
        let name = wells.renamed_columns.get(column).map_or(column, String::as_str);
        let is_from_platemap = find_name(map_columns.into_iter().flatten().map(String::as_str), name).is_some();
        WellColumn { name: name.into(), values: values.clone(), is_from_platemap }
    });
    let first = |column: &str| Ok::<_, Error>(original.rows.texts(column)?.iter().next().flatten().map(Into::into));
    Ok(StoredPlate {
        id: plate.plate.clone(),
        barcode: first("barcode")?.unwrap_or_else(|| plate.plate.as_str().into()),
        // Results that do not list the plate map's columns took no time points from it.
        time_point: if then.is_some() { plate.time_point.as_deref().map(Into::into) } else { first("time_point")? },
        wells: (0..wells.facts.len()).map(well).collect(),
        columns: columns.collect(),
    })
}

/// The plate's rows of `imaging` among its originals, by well. The oldest results have none.
fn read_imaging(plate: &PlateRecord, transaction: &Transaction) -> Result<HashMap<String, ImagingRow>> {
    let Some(part) = plate.originals.as_ref().and_then(|kept| kept.part(IMAGING)) else { return Ok(HashMap::new()) };
    let rows = ImagingRow::all_of(&transaction.store.read(part)?)?;
    Ok(rows.into_iter().map(|row| (row.well.clone(), row)).collect())
}
