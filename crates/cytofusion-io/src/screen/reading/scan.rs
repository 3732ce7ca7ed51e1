//! Streaming the cells.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, new_null_array};
use arrow::datatypes::DataType;
use cytofusion_core::{Error, ErrorKind, Result, Spool};
use itertools::Itertools;
use rayon::prelude::*;

use super::fetch::CellId;
use super::row_wells::RowWells;
use crate::columns::{convert, null_if_not_finite};
use crate::screen::{CellFilter, Part, Screen, UnreadableFile};
use crate::source::cell_file::CellFile;
use crate::source::runs::Run;

use crate::parquet_file::{BATCH_ROWS, Prefetched};
use crate::source::on_demand::{LARGE_SOURCE_BYTES, map_by_size};

use crate::source::Held;

/// Some consecutive rows of a file.
pub struct CellBatch {
    pub first: CellId,
    /// Each row's index into [`Screen::wells`].
    pub wells: Vec<u32>,
    /// The columns asked for, in the catalogue's types. A missing number is NULL, never NaN or ±∞.
    pub columns: Vec<ArrayRef>,
    /// The rows that pass the screen's filter, if it has one; never NULL.
    pub kept: Option<BooleanArray>,
}

impl CellBatch {
    pub fn id(&self, row: usize) -> CellId {
        CellId { row: self.first.row + row, ..self.first }
    }

    /// Each row's well, or `None` for a row that the filter drops.
    pub fn kept_wells(&self) -> impl Iterator<Item = Option<usize>> {
        let is_kept = |row: usize| self.kept.as_ref().is_none_or(|kept| kept.value(row));
        self.wells.iter().enumerate().map(move |(row, &well)| is_kept(row).then_some(well as usize))
    }
}

impl Screen {
    /// The row groups that hold any cell of `plates`, each once.
    pub fn parts_of(&self, plates: impl IntoIterator<Item = usize>) -> Vec<Part> {
        let mut files: BTreeMap<usize, BTreeSet<usize>> = BTreeMap::new();
        for part in plates.into_iter().flat_map(|plate| &self.plates[plate].parts) {
            files.entry(part.file).or_default().extend(&part.row_groups);
        }
        files
            .into_iter()
            .map(|(file, row_groups)| Part { file, row_groups: row_groups.into_iter().collect() })
            .collect()
    }

    /// The row groups that may hold a cell of the ascending `wells`.
    pub fn parts_of_wells(&self, wells: &[u32]) -> Vec<Part> {
        let mut parts = self.parts_of(wells.iter().map(|&well| self.wells[well as usize].plate).dedup());
        for part in &mut parts {
            let Some(runs) = &self.runs[part.file] else { continue };
            part.row_groups
                .retain(|&row_group| runs[row_group].iter().any(|run| wells.binary_search(&run.value).is_ok()));
        }
        parts.retain(|part| !part.row_groups.is_empty());
        parts
    }

    pub fn rows_in(&self, file: usize, row_group: usize) -> usize {
        self.files[file].source.info.row_group_rows[row_group]
    }

    pub fn rows_of(&self, parts: &[Part]) -> usize {
        parts.iter().flat_map(|part| part.row_groups.iter().map(|&row_group| self.rows_in(part.file, row_group))).sum()
    }

    /// Divides `parts`, in order, into `shares` of about as many rows each. Some shares may be empty.
    pub fn divide(&self, parts: &[Part], shares: usize) -> Vec<Vec<Part>> {
        let total = self.rows_of(parts);
        let shares = shares.max(1);
        let mut divided: Vec<Vec<Part>> = vec![Vec::new(); shares];
        let mut before = 0;
        for (file, &row_group) in parts.iter().flat_map(|part| std::iter::repeat(part.file).zip(&part.row_groups)) {
            let rows = self.rows_in(file, row_group);
            let share = &mut divided[(before + rows / 2) * shares / (total + 1)];
            match share.last_mut().filter(|part| part.file == file) {
                Some(part) => part.row_groups.push(row_group),
                None => share.push(Part { file, row_groups: vec![row_group] }),
            }
            before += rows;
        }
        divided
    }

    /// Every row of `part`, with the catalogue's `columns`.
    ///
    /// [`CellBatch::id`] is right only if the part's row groups are consecutive.
    pub fn scan(
        &self,
        part: &Part,
        columns: &[usize],
    ) -> Result<impl Iterator<Item = Result<CellBatch>> + Send + use<>> {
        let file = self.files[part.file].clone();

        let filter = self.filter.clone();
        let asked = columns.len();
        let columns = columns.iter().chain(filter.iter().flat_map(|filter| filter.columns()));
        let columns = columns
            .map(|&c| (self.catalog.place(part.file, c), self.catalog.columns[c].data_type.clone()))
            .collect_vec();
        let (mut row_wells, batches) =
            RowWells::open(self, part, columns.iter().filter_map(|(place, _)| *place).collect())?;
        let groups_before = 0..part.row_groups.first().copied().unwrap_or(0);
        let mut first =
            CellId { file: part.file, row: groups_before.map(|group| self.rows_in(part.file, group)).sum() };
        Ok(batches.map(move |rows| {
            let (wells, arrays) = row_wells.take(rows?)?;
            first.row += wells.len();
            let mut arrays = arrays.iter();
            let columns = columns.iter().map(|(place, data_type)| match place.and_then(|_| arrays.next()) {
                Some(array) => as_catalogued(&file, array, data_type),
                None => Ok(new_null_array(data_type, wells.len())),
            });
            let mut columns: Vec<ArrayRef> = columns.try_collect()?;
            let for_filter = columns.split_off(asked);
            let kept = filter.as_ref().map(|filter| filter.keep(&wells, &for_filter)).transpose()?;
            Ok(CellBatch { first: CellId { row: first.row - wells.len(), ..first }, wells, columns, kept })
        }))
    }

    /// The cells of `part` whose well `is_wanted`, if they are so few that it pays to skip the others. The batches have
    /// no
    /// [`CellBatch::id`].
    pub fn read_few(
        &self,
        part: &Part,
        columns: &[usize],
        is_wanted: impl Fn(u32) -> bool,
    ) -> Result<Option<Vec<CellBatch>>> {
        let places: Option<Vec<usize>> = columns.iter().map(|&column| self.catalog.place(part.file, column)).collect();
        let file = &self.files[part.file];
        let runs = self.runs[part.file].as_ref().filter(|_| self.filter.is_none());
        let Some((places, runs)) = places.zip(runs) else { return Ok(None) };
        let wanted =
            |row_group: usize| runs[row_group].iter().copied().filter(|run| is_wanted(run.value)).collect_vec();
        let cells: usize = part.row_groups.iter().map(|&row_group| Run::rows(&wanted(row_group))).sum();
        if cells > BATCH_ROWS.min(self.rows_of(std::slice::from_ref(part)) / 16) {
            return Ok(None);
        }
        let mut batches = Vec::new();
        for &row_group in &part.row_groups {
            let mut ranges = Vec::new();
            let mut rows = 0..0;
            for run in &runs[row_group] {
                rows = rows.end..rows.end + run.length as usize;
                ranges.extend(is_wanted(run.value).then(|| rows.clone()));
            }
            let wells = Run::values(&wanted(row_group));
            let read = file.read_rows(places.clone(), row_group, &ranges)?;
            let Some((_, arrays)) = read.filter(|(rows, _)| *rows == wells.len()) else { return Ok(None) };
            let typed = |(array, &column): (&ArrayRef, &usize)| {
                as_catalogued(file, array, &self.catalog.columns[column].data_type)
            };
            let columns = arrays.iter().zip(columns).map(typed).try_collect()?;
            batches.push(CellBatch { first: CellId { file: part.file, row: 0 }, wells, columns, kept: None });
        }
        Ok(Some(batches))
    }

    /// Leaves out, from the wells' counts and from all later reading, the cells that `filter` drops.
    pub fn filter(&mut self, filter: Arc<dyn CellFilter>) -> Result<()> {
        self.filter = Some(filter);
        let pieces = (0..self.plates.len())
            .flat_map(|plate| self.plates[plate].parts.iter().map(move |part| (part.file, plate)));
        let files = pieces.into_group_map().into_iter().sorted().collect_vec();
        let count = |(file, plates): &(usize, Vec<usize>)| {
            let versions = plates.iter().map(|&plate| self.version_of(plate)).collect_vec();
            let wells = plates.iter().flat_map(|&plate| self.wells_with_cells(plate)).collect_vec();
            let cells = self.cache.recall(("filter", self.files[*file].version(), versions), || {
                let mut cells = vec![0_u64; wells.len()];
                let whole = Part { file: *file, row_groups: (0..self.file(*file).info.row_group_rows.len()).collect() };
                for batch in self.scan(&whole, &[])? {
                    for (run, well) in batch?.kept_wells().flatten().dedup_with_count() {
                        let place = wells.binary_search(&well).map_err(|_| Error::changed(&self.file(*file).path))?;
                        cells[place] += run as u64;
                    }
                }
                Ok(cells)
            });
            cells.map(|cells| wells.into_iter().zip(cells))
        };
        let counts: Vec<Result<_>> = files.par_iter().map(count).collect();
        self.wells.iter_mut().for_each(|well| well.cells = 0);
        for ((file, _), counts) in files.iter().zip(counts) {
            match counts {
                Ok(counts) => counts.for_each(|(well, cells)| self.wells[well].cells += cells),
                Err(error) if matches!(error.kind, ErrorKind::Usage | ErrorKind::Cancelled) => return Err(error),
                Err(error) => self.set_aside(UnreadableFile { path: self.files[*file].path().into(), error }),
            }
        }
        Ok(())
    }

    /// Keeps the catalogue's `columns` of `parts` at hand, so that they can be read one at a time without parsing
    /// any text or SQLite again. It is called within a thread pool.
    pub fn hold(&self, parts: &[Part], columns: &[usize]) -> Result<Held> {
        let spool = Arc::new(Spool::new(self.scratch.clone()));
        let for_filter = self.filter.iter().flat_map(|filter| filter.columns());
        let hold = |part: &Part| {
            let places =
                columns.iter().chain(for_filter.clone()).filter_map(|&column| self.catalog.place(part.file, column));
            self.files[part.file].hold(places, &part.row_groups, &spool)
        };
        let is_large = |part: &&Part| self.file(part.file).info.stamp.bytes > LARGE_SOURCE_BYTES;
        map_by_size(parts.iter().collect(), is_large, hold).into_iter().fold_ok(Held::default(), Held::and)
    }

    /// Fetches, in few requests, the catalogue's `columns` of the `parts` that are in Parquet files.
    pub fn prefetch<'a>(&self, parts: impl Iterator<Item = &'a Part>, columns: &[usize]) -> Result<Vec<Prefetched>> {
        let fetch = |part: &Part| {
            let places = columns.iter().filter_map(|&column| self.catalog.place(part.file, column));
            self.files[part.file].prefetch(places, &part.row_groups)
        };
        parts.filter(|part| self.file(part.file).info.can_prefetch).map(fetch).collect()
    }
}

fn as_catalogued(file: &CellFile, values: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    convert(values, data_type).and_then(null_if_not_finite).map_err(|error| Error::cannot_read(file.path(), error))
}
