//! The wells-by-features matrix. It lies on disk in blocks of rows, so that a screen's need not fit in memory.

use std::ops::Range;

use cytofusion_core::{Cancellation, Result, Spool};
use cytofusion_stats::median;
use itertools::Itertools;
use rayon::prelude::*;

use super::kind::Kind;

/// A thread holds about this many values of the columns that it works on.
const STRIP_VALUES: usize = 1 << 19;

/// The rows in a block of treatments.
const BLOCK_ROWS: usize = 384;

#[derive(Clone)]
pub(crate) struct ProfileColumn {
    pub name: String,
    /// Whether the column is its feature's first or last bin.
    pub is_outer: bool,
    pub stable_fraction: Option<f64>,
    /// The column's place in a block, which stays when others are dropped.
    pub slot: usize,
}

impl ProfileColumn {
    /// Whether `kind` has this column, before any L1 fit. A stable kind keeps the features that pass `threshold`.
    pub fn is_of(&self, kind: Kind, threshold: f64) -> bool {
        (self.is_outer || !matches!(kind, Kind::Outer | Kind::StableOuter))
            && (!kind.is_stable() || self.stable_fraction.is_some_and(|fraction| fraction >= threshold))
    }
}

/// A row for each well or treatment, kept on disk in blocks of rows. A block holds its values column by column, and NaN
/// where one is missing.
pub(crate) struct Matrix {
    /// For each row, its row of the table `wells`, ascending; or its treatment.
    pub rows: Vec<usize>,
    /// The columns, in the order of their slots.
    pub columns: Vec<ProfileColumn>,
    /// The first row of each block, and then the end.
    starts: Vec<usize>,
    slots: usize,
    spool: Spool,
    cancellation: Cancellation,
}

impl Matrix {
    /// A matrix of zeros, with room for `slots` columns. Rows for which `block_of` is the same make a block.
    pub fn new(
        rows: Vec<usize>,
        block_of: impl Fn(usize) -> usize,
        slots: usize,
        cancellation: &Cancellation,
    ) -> Result<Self> {
        let mut starts = vec![0];
        rows.chunk_by(|&a, &b| block_of(a) == block_of(b))
            .for_each(|block| starts.push(starts[starts.len() - 1] + block.len()));
        let spool = Spool::zeroed(std::env::temp_dir(), (rows.len() * slots * size_of::<f64>()) as u64)?;
        Ok(Self { rows, columns: Vec::new(), starts, slots, spool, cancellation: cancellation.clone() })
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    pub fn blocks(&self) -> Range<usize> {
        0..self.starts.len() - 1
    }

    /// The places of a block's rows among all.
    pub fn places_of(&self, block: usize) -> Range<usize> {
        self.starts[block]..self.starts[block + 1]
    }

    pub fn rows_of(&self, block: usize) -> &[usize] {
        &self.rows[self.places_of(block)]
    }

    /// The place among [`Self::rows`] of a row of the table `wells`.
    pub fn place(&self, well: usize) -> usize {
        self.rows.partition_point(|&other| other < well)
    }

    /// About the most memory that a thread takes to work on a block: it may hold it three times.
    pub fn block_bytes(&self) -> u64 {
        let rows = self.blocks().map(|block| self.places_of(block).len()).max().unwrap_or(0);
        Self::working_bytes(rows * self.slots)
    }

    /// About the most memory that a thread takes to work on a block of so many `values`.
    pub fn working_bytes(values: usize) -> u64 {
        (3 * size_of::<f64>() * values.max(STRIP_VALUES)) as u64
    }

    fn offset(&self, block: usize, slot: usize) -> u64 {
        ((self.starts[block] * self.slots + slot * self.places_of(block).len()) * size_of::<f64>()) as u64
    }

    /// Replaces a block's columns from the slot `first` on.
    pub fn write_slots(&self, block: usize, first: usize, values: &[f64]) -> Result<()> {
        self.cancellation.check()?;
        self.spool.overwrite(self.offset(block, first), values)
    }

    /// The values of some `columns` in a block, column by column.
    fn read_some(&self, block: usize, columns: &[ProfileColumn]) -> Result<Vec<f64>> {
        self.cancellation.check()?;
        let Some((first, last)) = columns.first().zip(columns.last()) else { return Ok(Vec::new()) };
        let rows = self.places_of(block).len();
        let mut values = vec![0.0; (last.slot + 1 - first.slot) * rows];
        self.spool.read(self.offset(block, first.slot), &mut values)?;
        for (place, column) in columns.iter().enumerate().filter(|(place, column)| column.slot - first.slot != *place) {
            let from = (column.slot - first.slot) * rows;
            values.copy_within(from..from + rows, place * rows);
        }
        values.truncate(columns.len() * rows);
        Ok(values)
    }

    fn write_some(&self, block: usize, columns: &[ProfileColumn], mut values: &[f64]) -> Result<()> {
        for adjacent in columns.chunk_by(|a, b| a.slot + 1 == b.slot) {
            let own = values.split_off(..adjacent.len() * self.places_of(block).len()).unwrap_or_default();
            self.write_slots(block, adjacent[0].slot, own)?;
        }
        Ok(())
    }

    /// A block's values, column by column.
    pub fn read(&self, block: usize) -> Result<Vec<f64>> {
        self.read_some(block, &self.columns)
    }

    pub fn write(&self, block: usize, values: &[f64]) -> Result<()> {
        self.write_some(block, &self.columns, values)
    }

    /// Puts the columns in `order`, which lists their places.
    pub fn reorder(&mut self, order: &[usize]) -> Result<()> {
        self.blocks().into_par_iter().filter(|_| !order.is_sorted()).try_for_each(|block| {
            let values = self.read(block)?;
            let rows = self.places_of(block).len();
            self.write(block, &order.iter().flat_map(|column| &values[column * rows..][..rows]).copied().collect_vec())
        })?;
        self.columns = order
            .iter()
            .zip(&self.columns)
            .map(|(&from, to)| ProfileColumn { slot: to.slot, ..self.columns[from].clone() })
            .collect();
        Ok(())
    }

    /// One column's values in all rows.
    pub fn column(&self, column: usize) -> Result<Vec<f64>> {
        self.blocks().map(|block| self.read_some(block, &self.columns[column..=column])).flatten_ok().collect()
    }

    /// What `visit` makes of each column's values in all rows, on all threads.
    pub fn map_columns<T: Send>(&self, visit: impl Fn(usize, &[f64]) -> T + Sync) -> Result<Vec<T>> {
        self.update_columns(|column, values| (visit(column, values), false))
    }

    /// Like [`Self::map_columns`], where `visit` also says whether it has changed the values.
    pub fn update_columns<T: Send>(&self, visit: impl Fn(usize, &mut [f64]) -> (T, bool) + Sync) -> Result<Vec<T>> {
        let width = (STRIP_VALUES / self.rows.len().max(1)).clamp(1, 64);
        let update = |(strip, columns): (usize, &[ProfileColumn])| {
            let mut blocks: Vec<Vec<f64>> = self.blocks().map(|block| self.read_some(block, columns)).try_collect()?;
            let mut found = Vec::new();
            let mut has_changed = false;
            let mut values = Vec::with_capacity(self.rows.len());
            for place in 0..columns.len() {
                let own = |block: usize| place * self.places_of(block).len()..(place + 1) * self.places_of(block).len();
                values.clear();
                self.blocks().for_each(|block| values.extend_from_slice(&blocks[block][own(block)]));
                let (outcome, is_changed) = visit(strip * width + place, &mut values);
                for block in self.blocks().filter(|_| is_changed) {
                    blocks[block][own(block)].copy_from_slice(&values[self.places_of(block)]);
                }
                found.push(outcome);
                has_changed |= is_changed;
            }
            self.blocks()
                .filter(|_| has_changed)
                .try_for_each(|block| self.write_some(block, columns, &blocks[block]))?;
            Ok(found)
        };
        let strips: Vec<Vec<T>> = self.columns.par_chunks(width).enumerate().map(update).collect::<Result<_>>()?;
        Ok(strips.into_iter().flatten().collect())
    }

    /// The rows at some ascending `places`, row by row.
    pub fn gather(&self, places: &[usize]) -> Result<Vec<f64>> {
        let mut all = vec![0.0; places.len() * self.width()];
        let mut rest = all.as_mut_slice();
        let mut places = places;
        let mut pieces = Vec::new();
        for block in self.blocks() {
            let own =
                places.split_off(..places.partition_point(|&place| place < self.starts[block + 1])).unwrap_or_default();
            pieces.extend(
                rest.split_off_mut(..own.len() * self.width())
                    .filter(|_| !own.is_empty())
                    .map(|rows| (block, own, rows)),
            );
        }
        pieces.into_par_iter().try_for_each(|(block, own, rows)| -> Result<()> {
            let values = self.read(block)?;
            let all = self.places_of(block);
            for (row, place) in rows.chunks_mut(self.width()).zip(own) {
                row.iter_mut()
                    .zip(values.chunks(all.len()))
                    .for_each(|(slot, column)| *slot = column[place - all.start]);
            }
            Ok(())
        })?;
        Ok(all)
    }

    /// A row for each set of rows of the table `wells`, with the set's median in each column.
    pub fn medians(&self, sets: &[Vec<usize>]) -> Result<Self> {
        let mut medians =
            Self::new((0..sets.len()).collect(), |set| set / BLOCK_ROWS, self.width(), &self.cancellation)?;
        medians.columns =
            self.columns.iter().enumerate().map(|(slot, column)| ProfileColumn { slot, ..column.clone() }).collect();
        let sets: Vec<Vec<usize>> =
            sets.iter().map(|wells| wells.iter().map(|&well| self.place(well)).collect()).collect();
        let written = self.map_columns(|column, values| {
            let of_set = |places: &Vec<usize>| match places.as_slice() {
                &[only] => values[only],
                places => median(places.iter().map(|&place| values[place])).unwrap_or(f64::NAN),
            };
            let own = sets.iter().map(of_set).collect_vec();
            medians.blocks().try_for_each(|block| medians.write_slots(block, column, &own[medians.places_of(block)]))
        })?;
        written.into_iter().collect::<Result<()>>().map(|()| medians)
    }
}
