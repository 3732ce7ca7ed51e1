//! Reading chosen cells.

use arrow::array::{ArrayRef, UInt32Array, new_empty_array, new_null_array};
use arrow::compute::{concat, take};
use cytofusion_core::{Error, Result};
use itertools::Itertools;
use rayon::prelude::*;

use crate::columns::convert;
use crate::screen::{Part, Screen};

/// A row of one of [`Screen::files`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CellId {
    pub file: usize,
    pub row: usize,
}

impl Screen {
    /// `parts` in pieces of consecutive row groups, small enough to share out among threads.
    pub fn pieces(&self, parts: &[Part]) -> Vec<Part> {
        const ROWS: usize = 1 << 17;
        let mut pieces: Vec<(Part, usize)> = Vec::new();
        for (file, &group) in parts.iter().flat_map(|part| std::iter::repeat(part.file).zip(&part.row_groups)) {
            let follows = |(piece, rows): &&mut (Part, usize)| {
                piece.file == file && piece.row_groups.last().is_some_and(|last| last + 1 == group) && *rows < ROWS
            };
            match pieces.last_mut().filter(follows) {
                Some((piece, rows)) => {
                    piece.row_groups.push(group);
                    *rows += self.rows_in(file, group);
                }
                None => pieces.push((Part { file, row_groups: vec![group] }, self.rows_in(file, group))),
            }
        }
        pieces.into_iter().map(|(piece, _)| piece).collect()
    }

    /// The catalogue's `columns` at the ascending `cells`. Only their row groups are read.
    pub fn fetch(&self, cells: &[CellId], columns: &[usize]) -> Result<Vec<ArrayRef>> {
        let mut pieces =
            columns.iter().map(|&column| vec![new_empty_array(&self.catalog.columns[column].data_type)]).collect_vec();
        for cells in cells.chunk_by(|a, b| a.file == b.file) {
            let (part, rows) = self.locate(cells);
            let _held = self.hold(std::slice::from_ref(&part), columns)?;
            let arrays: Vec<_> =
                columns.par_iter().map(|&column| self.fetch_from(&part, &rows, column)).collect::<Result<_>>()?;
            pieces.iter_mut().zip(arrays).for_each(|(pieces, more)| pieces.extend(more));
        }
        pieces.iter().map(|pieces| Ok(concat(&pieces.iter().map(AsRef::as_ref).collect_vec())?)).collect()
    }

    /// One of the catalogue's columns, in pieces, at some ascending `rows` of those of `part`.
    fn fetch_from(&self, part: &Part, mut rows: &[usize], column: usize) -> Result<Vec<ArrayRef>> {
        let file = &self.files[part.file];
        let data_type = &self.catalog.columns[column].data_type;
        let Some(place) = self.catalog.place(part.file, column) else {
            return Ok(vec![new_null_array(data_type, rows.len())]);
        };
        let mut batches = file.read(vec![place], &part.row_groups)?;
        let mut pieces = Vec::new();
        let mut passed = 0;
        while !rows.is_empty() {
            let (count, arrays) = batches.next().ok_or_else(|| Error::changed(file.path()))??;
            let here = rows.split_off(..rows.partition_point(|&row| row < passed + count)).unwrap_or_default();
            let in_batch = UInt32Array::from_iter_values(here.iter().map(|row| (row - passed) as u32));
            let values = take(&arrays[0], &in_batch, None)?;
            pieces.push(convert(&values, data_type).map_err(|error| Error::cannot_read(file.path(), error))?);
            passed += count;
        }
        Ok(pieces)
    }

    /// The row groups that hold some cells of one file, and the cells' rows among those.
    fn locate(&self, mut cells: &[CellId]) -> (Part, Vec<usize>) {
        let mut part = Part { file: cells[0].file, row_groups: Vec::new() };
        let mut rows = Vec::with_capacity(cells.len());
        let mut end = 0;
        let mut skipped = 0;
        for (group, &size) in self.files[part.file].source.info.row_group_rows.iter().enumerate() {
            end += size;
            match cells.split_off(..cells.partition_point(|cell| cell.row < end)).unwrap_or_default() {
                [] => skipped += size,
                here => {
                    part.row_groups.push(group);
                    rows.extend(here.iter().map(|cell| cell.row - skipped));
                }
            }
        }
        (part, rows)
    }
}
