//! The first rows of a screen's last files, which show how its columns behave.

use cytofusion_core::Result;
use itertools::Itertools;
use rayon::prelude::*;

use crate::columns::as_numbers;
use crate::screen::opening::file_index::FileIndex;
use crate::screen::reading::fields::FieldKey;
use crate::screen::{Part, Screen};

/// Files are taken, the last first, until there are this many rows or files.
const SAMPLE_ROWS: usize = 4000;
const SAMPLE_FILES: usize = 30;

pub(super) struct ScreenSample<'a> {
    pub screen: &'a Screen,
    pub files: Vec<usize>,
    /// The number of rows that `files` have in all.
    pub rows: usize,
}

pub(super) struct SampledRows {
    /// Each row's well and field.
    pub fields: Vec<(u32, FieldKey)>,
    /// By column, each row's value, or NaN.
    pub values: Vec<Vec<f64>>,
}

impl<'a> ScreenSample<'a> {
    pub fn of(screen: &'a Screen, file_indexes: &[(usize, FileIndex)]) -> Self {
        let mut sample = Self { screen, files: Vec::new(), rows: 0 };
        for (file, index) in file_indexes.iter().rev().filter(|(file, _)| screen.file(*file).awaited.is_none()) {
            if sample.rows < SAMPLE_ROWS && sample.files.len() < SAMPLE_FILES {
                sample.rows += index.cells.iter().sum::<u64>() as usize;
                sample.files.push(*file);
            }
        }
        sample
    }

    /// The `columns` that `judge` picks. A cached answer to the same `question` is used if there is one.
    pub fn pick(&self, question: &str, columns: &[usize], judge: impl FnOnce() -> Result<Vec<bool>>) -> Vec<usize> {
        let screen = self.screen;
        let versions = self.files.iter().map(|&file| screen.files[file].version()).collect_vec();
        let names = columns.iter().map(|&column| &screen.catalog.columns[column].name).collect_vec();
        // A file that cannot be read fails its own plate later.
        let are_picked = screen.cache.recall((question, versions, names), judge).unwrap_or_default();
        columns.iter().zip(are_picked).filter_map(|(&column, is_picked)| is_picked.then_some(column)).collect()
    }

    /// The first batch of each file.
    pub fn read(&self, columns: &[usize]) -> Result<SampledRows> {
        let screen = self.screen;
        let mut fields = Vec::new();
        let mut values = vec![Vec::new(); columns.len()];
        for &file in self.files.iter().filter(|_| !columns.is_empty()) {
            let mut rows = 0;
            let is_needed = |&row_group: &usize| {
                let before = rows;
                rows += screen.rows_in(file, row_group);
                before < 4 * SAMPLE_ROWS
            };
            let row_groups = screen.files[file].row_groups().into_iter().take_while(is_needed).collect();
            let part = Part { file, row_groups };
            let Some(first) = screen.scan(&part, &screen.catalog.field_columns())?.next().transpose()? else {
                continue;
            };
            fields.extend(first.wells.iter().copied().zip(FieldKey::of_rows(&first.columns, first.wells.len())?));
            let read = |(values, &column): (&mut Vec<f64>, &usize)| {
                if let Some(place) = screen.catalog.place(file, column)
                    && let Some((_, arrays)) = screen.files[file].first_batch(place, &part.row_groups)?
                {
                    values.extend(as_numbers(&arrays[0])?);
                }
                values.resize(fields.len(), f64::NAN);
                Ok(())
            };
            values.par_iter_mut().zip(columns).map(read).collect::<Result<()>>()?;
        }
        Ok(SampledRows { fields, values })
    }
}
