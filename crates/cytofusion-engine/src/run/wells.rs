//! The files of the table `wells`.

use std::collections::HashMap;
use std::ops::Range;

use arrow::array::Int64Array;
use cytofusion_core::Result;
use cytofusion_io::{Screen, stacked};
use cytofusion_store::tables::{IMAGING, ImagingRow, WELLS, Wells};
use cytofusion_store::{ContentStore, Manifest, PartRecord, StoredRows};
use itertools::Itertools;
use rayon::prelude::*;

use super::kept::Kept;
use crate::operator::Job;
use cytofusion_analysis::design::Design;
use cytofusion_analysis::design::well_columns::with_cells;

/// The number of cells in each well. For a table of wells, the counts come from the files of `imaging` among `parts`,
/// and a well that has a row but no count gets NULL.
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

/// The whole table `wells`: some `plates` of the design and the `kept` ones, in order of name. Readers want the same
/// columns in every file, so each plate gets the columns of all the plates.
pub(super) fn all_wells(design: &Design, plates: &[usize], cells: Int64Array, kept: &Kept) -> Result<Wells> {
    let own = with_cells(&design.wells.rows.batch, cells)?;
    let plates = plates.iter().map(|&plate| &design.screen.plates[plate]);
    let mut plates = plates.map(|plate| (&plate.id, own.slice(plate.wells.start, plate.wells.len()))).collect_vec();
    let mut renamed = design.wells.renamed_columns.clone();
    for plate in &kept.plates {
        let wells = plate.wells()?;
        renamed.extend(wells.renamed_columns.into_iter().filter(|(column, _)| own.column_by_name(column).is_none()));
        plates.push((plate.id(), wells.rows.batch));
    }
    let in_order = plates.into_iter().sorted_by_key(|(id, _)| *id).map(|(_, rows)| rows);
    let rows = stacked(&[own.slice(0, 0)].into_iter().chain(in_order).collect_vec())?;
    Wells::new(StoredRows::new(rows, WELLS.as_ref()), Some(renamed))
}

/// Adds a file for each plate of `wells` to a `manifest`, and says there what their columns are.
pub(super) fn write_wells(wells: &Wells, screen: &Screen, store: &ContentStore, manifest: &mut Manifest) -> Result<()> {
    let write = |(plate, own): &(String, Range<usize>)| {
        store.write(WELLS, plate, &wells.rows.batch.slice(own.start, own.len()))
    };
    manifest.parts.extend(wells.plates.par_iter().map(write).collect::<Result<Vec<_>>>()?);
    manifest.renamed_columns = Some(wells.renamed_columns.clone());
    let in_map = screen.well_columns.iter().filter(|column| column.is_from_platemap);
    manifest.map_columns = Some(in_map.map(|column| column.name.clone()).collect());
    Ok(())
}
