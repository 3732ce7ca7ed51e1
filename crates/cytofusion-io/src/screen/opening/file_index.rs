//! The first look at a file: its wells, their cell counts, and what its metadata says of them.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::kernels::cmp::distinct;
use arrow::compute::take;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use cytofusion_core::{Error, Result, fingerprint};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::wells_seen::WellsSeen;
use crate::columns::{Role, as_text};
use crate::inputs::{CellChecks, Inputs};
use crate::keys::reader::{KeyReader, WellKey};
use crate::screen::checks::numbering::{CellNumbering, NumberCheck};
use crate::screen::checks::repeated_rows::Repeats;
use crate::source::cell_file::CellFile;
use crate::source::runs::{Run, WellReader};
use crate::text::Spellings;

/// This many row groups of a file in a bucket are fetched together.
const ROW_GROUPS_AT_ONCE: usize = 64;

#[derive(Serialize, Deserialize)]
pub(crate) struct FileIndex {
    /// The wells, by their number in this file.
    pub keys: Vec<WellKey>,
    pub cells: Vec<u64>,
    pub empty_fields: Vec<u32>,
    /// For each row group, one well of each plate in it.
    pub row_group_plates: Vec<Vec<u32>>,
    /// For each row group, the wells of its rows; `None` if they come in short runs.
    pub runs: Option<Vec<Vec<Run>>>,
    /// For each row group, the well of each row, if the wells come in short runs and there is room for them. The cache
    /// does not hold them.
    #[serde(skip)]
    pub row_wells: Option<Arc<Vec<Vec<u16>>>>,
    /// Whether the keys could be read as they are coded.
    pub is_coded: bool,
    /// What the file shows of each column that was indexed, by the column's place in the file.
    metadata: BTreeMap<usize, Metadata>,
    /// How the values are spelled in the columns of text that have a feature's name and differ within wells.
    pub spellings: BTreeMap<usize, Spellings>,
    /// What the cells' numbers show, if the cells were checked and have any.
    pub numbering: Option<CellNumbering>,
    pub repeats: Repeats,
}

/// What one file shows of a column that may describe wells.
#[derive(Serialize, Deserialize)]
pub(crate) enum Metadata {
    Absent,
    /// The value of each well.
    PerWell {
        column: usize,
        values: Vec<Option<String>>,
    },
    /// The column's value differs within a well.
    PerCell,
}

impl FileIndex {
    /// What the file shows of one of its columns that was indexed.
    pub fn metadata_of(&self, column: Option<usize>) -> &Metadata {
        column.and_then(|column| self.metadata.get(&column)).unwrap_or(&Metadata::Absent)
    }

    /// The file's columns that were indexed.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.metadata.keys().copied()
    }

    pub fn has_metadata_of(&self, column: usize) -> bool {
        self.metadata.contains_key(&column)
    }

    /// Gives every well the plate that is named after the file's path.
    pub fn rename_plate(&mut self, barcode: &Arc<str>) {
        self.keys.iter_mut().for_each(|key| key.barcode = barcode.clone());
    }

    /// The index of `file` from the metadata cache, or else from the file. An index with checks serves for one without.
    pub fn recall(file: &CellFile, columns: &[usize], inputs: &Inputs) -> Result<Self> {
        let key = |is_checked: bool| ("file index, with its runs", file.version(), columns, is_checked);
        let is_checked = inputs.checks != CellChecks::Skipped && !inputs.config.allow_repeated_ids;
        match inputs.cache.get(fingerprint(key(true))) {
            Some(index) => Ok(index),
            None => {
                inputs.cache.recall(key(is_checked), || Self::of(file, columns, is_checked, &inputs.room_for_row_wells))
            }
        }
    }

    /// Reads the file's keys, its `columns` that may describe wells and, if it `is_checked`, its cells' numbers.
    fn of(file: &CellFile, columns: &[usize], is_checked: bool, room: &AtomicUsize) -> Result<Self> {
        let indexed = columns;
        let mut metadata = columns.iter().map(|&column| Metadata::PerWell { column, values: Vec::new() }).collect_vec();
        // A small file is likely to be one of many sites, whose fields then show that they hold different cells.
        let is_small = file.source.info.row_group_rows.len() <= 1 && file.source.info.whole_columns.is_some();
        let mut numbers = NumberCheck::of(file).filter(|_| is_checked || is_small);
        let mut reader = KeyReader::new(file.keys.clone());
        let mut seen = WellsSeen::new(file.source.info.row_group_rows.iter().sum(), room);
        let mut row_group_plates = Vec::new();
        let mut is_coded = false;
        let still_read = |metadata: &[Metadata]| metadata.iter().filter_map(Metadata::still_read).collect_vec();
        let unreadable = |error| Error::cannot_read(file.path(), error);
        // The first row group goes alone, since it shows most of the columns that differ within wells.
        let row_groups = file.row_groups();
        let (first, others) = row_groups.split_at(row_groups.len().min(1));
        for row_groups in first.chunks(1).chain(others.chunks(ROW_GROUPS_AT_ONCE)) {
            let coded_columns = still_read(&metadata);
            let numbered = numbers.iter().flat_map(NumberCheck::columns).collect_vec();
            let _prefetched =
                file.prefetch([&file.keys.columns()[..], &coded_columns, &numbered].concat().into_iter(), row_groups)?;
            for (&row_group, coded) in row_groups.iter().zip(file.read_coded(&coded_columns, row_groups)?) {
                let rows_before = reader.rows_read;
                seen.start_row_group();
                // A faulty key is left to the reading of every row, which can say in which row it is.
                let coded = coded.and_then(|coded| {
                    Some((file.take_wells(&mut reader, (coded.rows, coded.columns)).ok()?, coded.lengths))
                });
                if let Some(((wells, arrays), lengths)) = coded {
                    observe(&mut metadata, &coded_columns, &arrays, &wells, reader.keys.len()).map_err(unreadable)?;
                    let mut wells = WellReader::new(wells, lengths);
                    is_coded = true;
                    reader.rows_read = rows_before + file.source.info.row_group_rows[row_group];
                    seen.add(&wells, reader.keys.len());
                    if let Some(numbers) = &mut numbers {
                        for rows in file.read(numbered.clone(), &[row_group])? {
                            let (rows, arrays) = rows?;
                            numbers.observe(&wells.next(rows), &arrays).map_err(unreadable)?;
                        }
                    }
                } else {
                    let live = still_read(&metadata);
                    for rows in file.read_with_keys([&live[..], &numbered].concat(), &[row_group])? {
                        let (wells, arrays) = file.take_wells(&mut reader, rows?)?;
                        observe(&mut metadata, &live, &arrays, &wells, reader.keys.len()).map_err(unreadable)?;
                        seen.add(&WellReader::new(wells.clone(), None), reader.keys.len());
                        numbers
                            .iter_mut()
                            .try_for_each(|numbers| numbers.observe(&wells, &arrays[live.len()..]))
                            .map_err(unreadable)?;
                    }
                }
                let plate =
                    |well: &u32| (&reader.keys[*well as usize].barcode, &reader.keys[*well as usize].time_point);
                row_group_plates.push(
                    seen.present.iter().copied().dedup_by(|a, b| plate(a) == plate(b)).unique_by(plate).collect(),
                );
            }
        }
        let WellsSeen { mut cells, runs, row_wells, .. } = seen;

        let described = metadata.iter().filter_map(Metadata::still_read).collect_vec();
        let (wells, arrays) = file.take_wells(&mut reader, file.read_without_cells(described))?;
        cells.resize(reader.keys.len(), 0);
        let mut empty_fields = vec![0; cells.len()];
        wells.iter().for_each(|&well| empty_fields[well as usize] += 1);
        let live = metadata
            .iter_mut()
            .filter_map(|column| if let Metadata::PerWell { values, .. } = column { Some(values) } else { None });
        for (values, array) in live.zip(&arrays) {
            for (&well, value) in wells.iter().zip(&as_text(array)?) {
                values.extend((well as usize == values.len()).then(|| value.map(String::from)));
            }
        }
        let metadata: BTreeMap<usize, Metadata> = indexed.iter().copied().zip(metadata).collect();
        let may_be_measured = |&(&column, metadata): &(&usize, &Metadata)| {
            matches!(metadata, Metadata::PerCell)
                && file.role(column) == Role::Feature
                && *file.data_type(column) == DataType::Utf8
        };
        let spellings = metadata
            .iter()
            .filter(may_be_measured)
            .map(|(&column, _)| Ok((column, spellings(file, column)?)))
            .collect::<Result<_>>()?;
        let numbering = numbers.and_then(NumberCheck::finish);
        let repeats = if is_checked { Repeats::of(file, numbering.as_ref(), &cells)? } else { Repeats::default() };
        Ok(Self {
            keys: reader.keys,
            cells,
            empty_fields,
            row_group_plates,
            runs,
            row_wells: row_wells.map(Arc::new),
            is_coded,
            metadata,
            spellings,
            numbering,
            repeats,
        })
    }
}

/// The file's features that have one value in each well of its first rows, and so are worth indexing.
pub(super) fn features_like_metadata(file: &CellFile) -> Result<Vec<usize>> {
    /// Enough rows to meet some well twice, even if a plate of 1,536 is shuffled.
    const ROWS: usize = 1024;
    /// A file with so few rows may be a well with one cell. A longer one with no well twice is a table of wells.
    const FEW_ROWS: usize = 8;
    const COLUMNS_AT_ONCE: usize = 64;
    let cells = file.source.cells()?;
    let sizes = &file.source.info.row_group_rows;
    let candidates = file.features().filter(|&column| cells.may_repeat(column)).collect_vec();
    let Some(row_group) = sizes.iter().position(|&rows| rows > 0).filter(|_| !candidates.is_empty()) else {
        return Ok(Vec::new());
    };
    let mut reader = KeyReader::new(file.keys.clone());
    let Some(keys) = file.read_with_keys([], &[row_group])?.next() else { return Ok(Vec::new()) };
    let (wells, _) = file.take_wells(&mut reader, keys?)?;
    let firsts = FirstRows::of(&wells[..wells.len().min(ROWS)], reader.keys.len());
    if wells.len() > FEW_ROWS && reader.keys.len() == wells.len() && sizes.len() == 1 {
        return Ok(Vec::new());
    }

    let mut found = Vec::new();
    for columns in candidates.chunks(COLUMNS_AT_ONCE) {
        let Some(rows) = file.read(columns.to_vec(), &[row_group])?.next() else { break };
        for (&column, array) in columns.iter().zip(rows?.1) {
            if !firsts.differ_in(&array.slice(0, firsts.of_each_row.len()))? {
                found.push(column);
            }
        }
    }
    Ok(found)
}

/// Notes what the file's `columns`, which `arrays` start with, show of the `wells` of their rows.
fn observe(
    metadata: &mut [Metadata],
    columns: &[usize],
    arrays: &[ArrayRef],
    wells: &[u32],
    known_wells: usize,
) -> Result<(), ArrowError> {
    let firsts = LazyCell::new(|| FirstRows::of(wells, known_wells));
    for metadata in metadata {
        if let Some(place) = columns.iter().position(|&column| Some(column) == metadata.still_read()) {
            metadata.observe(&arrays[place], &firsts)?;
        }
    }
    Ok(())
}

/// Where each well first turns up in a batch.
struct FirstRows {
    /// Well and row, in the order of the rows.
    wells: Vec<(u32, u32)>,
    /// For each row, the first row of its well.
    of_each_row: UInt32Array,
}

impl FirstRows {
    fn of(row_wells: &[u32], known_wells: usize) -> Self {
        let mut first = vec![0; known_wells];
        let mut wells = Vec::new();
        let mut first_row = |(&well, row): (&u32, u32)| {
            // Stored from 1, so that the zeroed memory of a long list of wells is never touched.
            if first[well as usize] == 0 {
                first[well as usize] = row + 1;
                wells.push((well, row));
            }
            first[well as usize] - 1
        };
        let of_each_row = UInt32Array::from_iter_values(row_wells.iter().zip(0..).map(&mut first_row));
        Self { wells, of_each_row }
    }

    /// Whether any row has another value than the first of its well.
    fn differ_in(&self, array: &ArrayRef) -> Result<bool, ArrowError> {
        Ok(distinct(array, &take(array, &self.of_each_row, None)?)?.true_count() > 0)
    }
}

impl Metadata {
    fn still_read(&self) -> Option<usize> {
        if let Self::PerWell { column, .. } = self { Some(*column) } else { None }
    }

    fn observe(&mut self, array: &ArrayRef, firsts: &FirstRows) -> Result<(), ArrowError> {
        let Self::PerWell { values, .. } = self else { return Ok(()) };
        let mut differs = firsts.differ_in(array)?;
        let first_rows = UInt32Array::from_iter_values(firsts.wells.iter().map(|&(_, row)| row));
        for (&(well, _), value) in firsts.wells.iter().zip(&as_text(&take(array, &first_rows, None)?)?) {
            let value = value.map(str::trim).filter(|value| !value.is_empty());
            // Wells are numbered as they turn up, so an unknown one is the next.
            match values.get(well as usize) {
                Some(known) => differs |= known.as_deref() != value,
                None => values.push(value.map(String::from)),
            }
        }
        if differs {
            *self = Self::PerCell;
        }
        Ok(())
    }
}

/// How the values of one of the file's columns are spelled.
pub(crate) fn spellings(file: &CellFile, column: usize) -> Result<Spellings> {
    let mut spellings = Spellings::default();
    let rows = &file.source.info.row_group_rows;
    if file.data_type(column).is_numeric() {
        spellings.whole = rows.iter().sum::<usize>() as u64;
        return Ok(spellings);
    }
    for batch in file.read(vec![column], &(0..rows.len()).collect_vec())? {
        as_text(&batch?.1[0])?.iter().flatten().for_each(|text| spellings.add(text.trim()));
        // File names and the like need not be read to the end.
        if spellings.numbers() == 0 && spellings.words.count > 1000 {
            break;
        }
    }
    Ok(spellings)
}
