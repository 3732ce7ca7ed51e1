//! Runs of equal values. Cells come well by well, so a run stands for hundreds of rows.

use std::collections::VecDeque;
use std::ops::{BitOr, BitXor};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanBufferBuilder, StringArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::take;
use arrow::error::ArrowError;
use serde::{Deserialize, Serialize};

/// Shorter runs, on average, save less than they cost.
pub(crate) const MIN_MEAN_LENGTH: usize = 8;

/// Some consecutive rows that have the same `value`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub value: u32,
    pub length: u32,
}

/// One row group's rows, as the file codes them.
#[derive(Clone)]
pub(crate) struct CodedRows {
    pub rows: usize,
    /// How many times each row repeats. `None` if runs would not pay: then every row is there, and the columns are
    /// dictionaries.
    pub lengths: Option<Vec<u32>>,
    pub columns: Vec<ArrayRef>,
}

/// How many of `values` are like the first, before one is not.
#[inline]
pub fn first_run_length<T: Copy + Default + PartialEq + BitOr<Output = T> + BitXor<Output = T>>(values: &[T]) -> usize {
    let value = match values {
        [first, second, ..] if first == second => *first,
        _ => return values.len().min(1),
    };
    // Whole blocks are compared without a branch, which vectorises.
    let is_same =
        |block: &&[T; 16]| block.iter().fold(T::default(), |bits, &other| bits | (other ^ value)) == T::default();
    let in_blocks = 16 * values.as_chunks().0.iter().take_while(is_same).count();
    in_blocks + values[in_blocks..].iter().take_while(|&&other| other == value).count()
}

impl Run {
    pub fn all_in(values: &[u32]) -> Vec<Self> {
        let mut runs = Vec::new();
        let mut rest = values;
        while let Some(&value) = rest.first() {
            let length = first_run_length(rest);
            runs.push(Self { value, length: length as u32 });
            rest = &rest[length..];
        }
        runs
    }

    /// Appends this run, or lengthens the last one.
    pub(crate) fn add_to(self, runs: &mut Vec<Self>) {
        match runs.last_mut().filter(|last| last.value == self.value) {
            Some(last) => last.length += self.length,
            None => runs.extend(Some(self).filter(|run| run.length > 0)),
        }
    }

    /// Whether `values` start with short runs.
    pub fn are_short(values: &[u32]) -> bool {
        let start = &values[..values.len().min(256)];
        Self::all_in(start).len() * MIN_MEAN_LENGTH > start.len()
    }

    pub fn rows(runs: &[Self]) -> usize {
        runs.iter().map(|run| run.length as usize).sum()
    }

    /// The value of each row.
    pub(crate) fn values(runs: &[Self]) -> Vec<u32> {
        let mut values = Vec::with_capacity(Self::rows(runs));
        runs.iter().for_each(|run| values.resize(values.len() + run.length as usize, run.value));
        values
    }

    /// A row for each row of `runs`, with the one of `values` that its run names.
    pub fn repeat(values: &ArrayRef, runs: &[Self]) -> Result<ArrayRef, ArrowError> {
        let rows = Self::rows(runs);
        let Some(texts) = values.as_string_opt::<i32>().filter(|_| runs.len() * MIN_MEAN_LENGTH <= rows) else {
            return take(values, &UInt32Array::from(Self::values(runs)), None);
        };
        let mut offsets = Vec::with_capacity(rows + 1);
        let mut bytes = Vec::new();
        offsets.push(0);
        for run in runs {
            let text = texts.value(run.value as usize).as_bytes();
            let start = bytes.len();
            let end = start + text.len() * run.length as usize;
            i32::try_from(end).map_err(|_| ArrowError::OffsetOverflowError(end))?;
            offsets.extend(
                (1..run.length as i32 + 1).map(|row| row.wrapping_mul(text.len() as i32).wrapping_add(start as i32)),
            );
            bytes.extend_from_slice(&text[..text.len().min(end - start)]);
            while bytes.len() < end {
                bytes.extend_from_within(start..bytes.len().min(start + end - bytes.len()));
            }
        }
        let has_nulls = runs.iter().any(|run| texts.is_null(run.value as usize));
        let nulls = has_nulls.then(|| NullBuffer::new(Self::mask(runs, |value| texts.is_valid(value))));
        Ok(Arc::new(StringArray::try_new(OffsetBuffer::new(offsets.into()), bytes.into(), nulls)?))
    }

    /// Whether the value of each row `is_set`.
    pub fn mask(runs: &[Self], is_set: impl Fn(usize) -> bool) -> BooleanBuffer {
        let mut mask = BooleanBufferBuilder::new(Self::rows(runs));
        runs.iter().for_each(|run| mask.append_n(run.length as usize, is_set(run.value as usize)));
        mask.finish()
    }
}

/// Gives the wells of some rows, a batch at a time.
pub(crate) enum WellReader {
    Runs(VecDeque<Run>),
    /// A well for each row, and how many have been given.
    Each(Vec<u32>, usize),
}

impl WellReader {
    /// Each of `wells` stands for one row, or for as many as `lengths` says.
    pub fn new(wells: Vec<u32>, lengths: Option<Vec<u32>>) -> Self {
        match lengths {
            Some(lengths) => {
                Self::Runs(wells.into_iter().zip(lengths).map(|(value, length)| Run { value, length }).collect())
            }
            None => Self::Each(wells, 0),
        }
    }

    /// The wells of the next `rows`, or of as many as are left.
    pub fn next(&mut self, rows: usize) -> Vec<u32> {
        let mut wells = Vec::with_capacity(rows);
        self.fill(&mut wells, rows);
        wells
    }

    /// Adds to `wells` until it has `rows`, or none are left.
    pub fn fill(&mut self, wells: &mut Vec<u32>, rows: usize) {
        match self {
            Self::Each(all, given) => {
                let taken = (rows - wells.len()).min(all.len() - *given);
                wells.extend_from_slice(&all[*given..][..taken]);
                *given += taken;
            }
            Self::Runs(runs) => {
                while let Some(run) = runs.front_mut().filter(|_| wells.len() < rows) {
                    let taken = (rows - wells.len()).min(run.length as usize);
                    wells.resize(wells.len() + taken, run.value);
                    run.length -= taken as u32;
                    runs.pop_front_if(|run| run.length == 0);
                }
            }
        }
    }
}
