//! Runs of equal values. Cells come well by well, so a run stands for hundreds of rows.

use std::iter::Peekable;
use std::sync::Arc;
use std::vec::IntoIter;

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

/// Rows that repeat: how many times each does, and the columns, with each row once.
pub(crate) type RunRows = (Vec<u32>, Vec<ArrayRef>);

impl Run {
    pub fn all_in(values: &[u32]) -> Vec<Self> {
        let (mut runs, mut rest) = (Vec::new(), values);
        while let Some(&value) = rest.first() {
            // Whole blocks are compared without a branch, which vectorises.
            let is_same = |block: &&[u32; 16]| block.iter().fold(0, |bits, other| bits | (other ^ value)) == 0;
            let in_blocks = 16 * rest.as_chunks().0.iter().take_while(is_same).count();
            let length = in_blocks + rest[in_blocks..].iter().take_while(|&&other| other == value).count();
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

    pub fn rows(runs: &[Self]) -> usize {
        runs.iter().map(|run| run.length as usize).sum()
    }

    /// A row for each row of `runs`, with the one of `values` that its run names.
    pub fn repeat(values: &ArrayRef, runs: &[Self]) -> Result<ArrayRef, ArrowError> {
        let rows = Self::rows(runs);
        let Some(texts) = values.as_string_opt::<i32>() else {
            return take(values, &UInt32Array::from(RunReader::new(runs.to_vec()).next(rows)), None);
        };
        let (mut offsets, mut bytes) = (Vec::with_capacity(rows + 1), Vec::new());
        offsets.push(0);
        for run in runs {
            let (text, start) = (texts.value(run.value as usize).as_bytes(), bytes.len());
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

/// Gives the rows of some runs, a batch at a time.
pub(crate) struct RunReader(Peekable<IntoIter<Run>>);

impl RunReader {
    pub fn new(runs: Vec<Run>) -> Self {
        Self(runs.into_iter().peekable())
    }

    /// The values of the next `rows`, or of as many as are left.
    pub fn next(&mut self, rows: usize) -> Vec<u32> {
        let mut values = Vec::with_capacity(rows);
        while let Some(run) = self.0.peek_mut().filter(|_| values.len() < rows) {
            let taken = (rows - values.len()).min(run.length as usize);
            values.resize(values.len() + taken, run.value);
            run.length -= taken as u32;
            self.0.next_if(|run| run.length == 0);
        }
        values
    }
}
