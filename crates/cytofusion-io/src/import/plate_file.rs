//! Writing the barcodes of one unit, each to its own Parquet file, from one reading of their rows. A unit is a set of
//! plates that are read together because they share row groups.

use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use arrow::array::{Array, ArrayRef, UInt32Array, new_null_array};
use arrow::compute::take;
use arrow::datatypes::Field;
use cytofusion_core::{Error, Result};
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::columns::{ColumnOrigin, ImportedColumns};
use crate::columns::convert;
use crate::inputs::Inputs;
use crate::parquet_file::{ColumnEncoder, EncodedChunk, Encoder, ParquetWriter};
use crate::screen::{Part, Screen};
use crate::source::Provenance;

/// A slab is the rows that are read at one time, and gives each file a row group. A column of a slab is 8 MB of
/// doubles, and a few columns for each thread are in memory.
const SLAB_ROWS: usize = 1 << 20;

/// The values of a slab that is parsed from text take at most 2 GB of temporary disk.
const SLAB_VALUES: usize = 1 << 28;

/// A slab that many plates share is lengthened to give each this many rows, or their footers would outgrow it.
const MIN_ROWS_OF_A_PLATE: usize = 8192;

/// The buffers of all a unit's files together.
const BUFFER_BYTES: usize = 1 << 20;

/// In this time about as much is written as a disk syncs at little extra cost.
const SYNC_INTERVAL: Duration = Duration::from_millis(100);

/// The time points of one barcode, and where to write them.
pub(super) struct ImportTarget<'a> {
    pub plates: &'a [usize],
    pub path: PathBuf,
}

/// One batch of a `Part` of a source. Its rows may be of several barcodes.
struct Batch {
    /// The well of each wanted row, in the order of the files.
    wells: UInt32Array,
    /// The places of the wanted rows in the batch; `None` if they are all its rows, in its order.
    rows: Option<UInt32Array>,
    /// Each file that gets any of the wanted rows, and how many it gets.
    files: Vec<(usize, usize)>,
}

/// Writes every one of `files`, and returns what each was made from.
pub(super) fn write(
    screen: &Screen,
    keys: &[(&str, ArrayRef)],
    files: &[ImportTarget],
    inputs: &Inputs,
) -> Result<Vec<Provenance>> {
    let plates = files.iter().flat_map(|file| file.plates).copied().collect_vec();
    let parts = screen.parts_of(plates.iter().copied());
    let columns = ImportedColumns::of(screen, keys, &plates, &parts);
    let provenances = files.iter().map(|file| provenance(screen, file.plates)).collect_vec();
    let encoders: Vec<Encoder> = izip!(files, &provenances)
        .map(|(file, provenance)| columns.encoder(screen, file.plates, provenance, inputs))
        .try_collect()?;
    let create = |(file, encoder): (&ImportTarget, &Encoder)| {
        let out = File::create(&file.path).map_err(|error| Error::cannot_write(&file.path, error))?;
        ParquetWriter::new(BufWriter::with_capacity(BUFFER_BYTES / files.len(), out), &file.path, encoder)
    };
    let mut writers: Vec<_> = files.iter().zip(&encoders).map(create).try_collect()?;

    let mut file_of_plate = vec![None; screen.plates.len()];
    for (index, file) in files.iter().enumerate() {
        file.plates.iter().for_each(|&plate| file_of_plate[plate] = Some(index));
    }
    let slab_rows = SLAB_ROWS.min(SLAB_VALUES / columns.contents.len()).max(MIN_ROWS_OF_A_PLATE * files.len());
    let slabs = screen.divide(&parts, screen.rows_of(&parts).div_ceil(slab_rows));
    while_syncing(files, || {
        for slab in slabs.iter().filter(|slab| !slab.is_empty()) {
            let _held = screen.hold(slab, &columns.of_cells())?;
            let batches: Vec<Vec<Batch>> =
                slab.par_iter().map(|part| batches(screen, part, &file_of_plate)).collect::<Result<_>>()?;
            write_slab(screen, slab, &batches, &columns, &encoders, &mut writers)?;
        }
        Ok(())
    })?;
    writers.iter_mut().try_for_each(ParquetWriter::finish)?;
    Ok(provenances)
}

/// Sends `files` to the disk while `write` adds to them, so that little is left to wait for at the end.
fn while_syncing(files: &[ImportTarget], write: impl FnOnce() -> Result<()>) -> Result<()> {
    let (is_writing, has_ended) = channel::<()>();
    let sync = move || {
        for ImportTarget { path, .. } in files.iter().cycle() {
            if has_ended.recv_timeout(SYNC_INTERVAL) != Err(RecvTimeoutError::Timeout) {
                break;
            }
            let file = File::options().append(true).open(path);
            file.and_then(|file| file.sync_data()).map_err(|error| Error::cannot_write(path, error))?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let syncing = scope.spawn(sync);
        let written = write();
        drop(is_writing);
        written.and(syncing.join().unwrap_or_else(|_| Err(Error::internal("the syncing of files stopped"))))
    })
}

fn provenance(screen: &Screen, plates: &[usize]) -> Provenance {
    let sources = plates.iter().flat_map(|&plate| &screen.plates[plate].parts).map(|part| screen.file(part.file));
    Provenance {
        barcode: screen.plates[plates[0]].barcode.to_string(),
        sources: sources.map(|source| (super::earlier::identity(source), source.info.stamp)).collect(),
    }
}

fn batches(screen: &Screen, part: &Part, file_of_plate: &[Option<usize>]) -> Result<Vec<Batch>> {
    let batch = |wells: Vec<u32>| {
        let file = |(&well, row): (&u32, u32)| Some((file_of_plate[screen.wells[well as usize].plate]?, row));
        let wanted = wells.iter().zip(0..).filter_map(file).sorted_unstable().collect_vec();
        let rows = wanted.iter().map(|&(_, row)| row);
        Batch {
            wells: UInt32Array::from_iter_values(rows.clone().map(|row| wells[row as usize])),
            rows: (!rows.clone().eq(0..wells.len() as u32)).then(|| UInt32Array::from_iter_values(rows)),
            files: wanted.iter().map(|&(file, _)| file).dedup_with_count().map(|(rows, file)| (file, rows)).collect(),
        }
    };
    screen.scan(part, &[])?.map_ok(|rows| batch(rows.wells)).collect()
}

/// Adds a row group to each file that has rows in the slab, a few columns at a time.
fn write_slab(
    screen: &Screen,
    slab: &[Part],
    batches: &[Vec<Batch>],
    columns: &ImportedColumns,
    encoders: &[Encoder],
    writers: &mut [ParquetWriter<BufWriter<File>>],
) -> Result<()> {
    let files =
        batches.iter().flatten().flat_map(|batch| &batch.files).map(|&(file, _)| file).sorted().dedup().collect_vec();
    let writers = writers.iter_mut().enumerate().filter(|(file, _)| files.contains(file));
    let mut row_groups: Vec<_> = writers.map(|(_, writer)| writer.start_row_group()).try_collect()?;
    let encode = |column: usize| {
        let mut own: Vec<ColumnEncoder> = files.iter().map(|&file| encoders[file].column(column)).try_collect()?;
        for (part, batches) in slab.iter().zip(batches) {
            let values = values(screen, part, batches, columns.schema.field(column), &columns.contents[column])?;
            for (values, batch) in values.zip(batches) {
                let values = values?;
                let mut first = 0;
                for &(file, rows) in &batch.files {
                    own[files.partition_point(|&other| other < file)].push(&values.slice(first, rows))?;
                    first += rows;
                }
            }
        }
        own.into_iter().map(ColumnEncoder::finish).collect::<Result<Vec<_>>>()
    };
    let mut append = |columns: Vec<Vec<Vec<EncodedChunk>>>| {
        columns.into_iter().try_for_each(|files| {
            izip!(&mut row_groups, files).try_for_each(|(row_group, chunks)| row_group.append(chunks))
        })
    };
    // While some columns are encoded, those before them go to the disk.
    let mut encoded = Vec::new();
    let at_once =
        rayon::current_num_threads() * (4 * SLAB_ROWS / screen.rows_of(slab).max(SLAB_ROWS / 8)).clamp(1, 16) / 2;
    for some in (0..columns.contents.len()).collect_vec().chunks(at_once.max(1)) {
        let (next, appended) =
            rayon::join(|| some.par_iter().copied().map(encode).collect::<Result<Vec<_>>>(), || append(encoded));
        encoded = appended.and(next)?;
    }
    append(encoded)?;
    row_groups.into_iter().try_for_each(|row_group| row_group.finish())
}

/// One column's values for the wanted rows of each of a part's batches.
fn values<'a>(
    screen: &'a Screen,
    part: &Part,
    batches: &'a [Batch],
    field: &'a Field,
    content: &'a ColumnOrigin,
) -> Result<impl Iterator<Item = Result<ArrayRef>> + use<'a>> {
    let file = screen.cell_file(part.file);
    let place =
        if let ColumnOrigin::OfCells(column) = content { screen.catalog.place(part.file, *column) } else { None };
    let mut stored = place.map(|place| file.read(vec![place], &part.row_groups)).transpose()?.into_iter().flatten();
    Ok(batches.iter().map(move |batch| match (content, stored.next().transpose()?) {
        (ColumnOrigin::OfWells(values), _) => Ok(take(values, &batch.wells, None)?),
        (ColumnOrigin::OfCells(_), None) => Ok(new_null_array(field.data_type(), batch.wells.len())),
        (ColumnOrigin::OfCells(_), Some((_, arrays))) => {
            let values =
                convert(&arrays[0], field.data_type()).map_err(|error| Error::cannot_read(file.path(), error))?;
            Ok(batch.rows.as_ref().map_or(Ok(values.clone()), |rows| take(&values, rows, None))?)
        }
    }))
}
