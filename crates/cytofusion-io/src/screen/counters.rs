//! Columns that only count up within each image. They number the cells, whatever they are called, and would
//! make a hit of any well that has more cells.

use std::collections::HashSet;

use cytofusion_core::{Config, Result, Warning, first_few};
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::file_index::FileIndex;
use super::{Part, Screen};
use crate::columns::{Role, as_numbers, find_name, may_count};
use crate::fields::FieldKey;

/// Files are looked at, the last first, until there are this many rows or files.
const SAMPLE_ROWS: usize = 4000;
const SAMPLE_FILES: usize = 30;

/// Less than this is no evidence, and may be an example typed by hand.
const MIN_ROWS: usize = 200;
const MIN_FIELDS: usize = 6;

/// In a table with no more features than this, all are looked at. In a wider one, only integers and likely names.
const FEW_FEATURES: usize = 16;

/// A well and a field of it.
type Group = (u32, FieldKey);

impl Screen {
    /// Makes an identifier of each feature that only counts up, unless no feature would be left.
    pub(super) fn find_counters(&mut self, file_indexes: &[(usize, FileIndex)], config: &Config) {
        let features = self.catalog.columns.iter().positions(|column| column.role == Role::Feature).collect_vec();
        let (mut files, mut rows) = (Vec::new(), 0);
        for (file, index) in file_indexes.iter().rev().filter(|(file, _)| self.file(*file).awaited.is_none()) {
            if rows < SAMPLE_ROWS && files.len() < SAMPLE_FILES {
                rows += index.cells.iter().sum::<u64>() as usize;
                files.push(*file);
            }
        }
        if rows < MIN_ROWS || features.len() < 2 {
            return;
        }

        let may_be_counter = |&feature: &usize| {
            let column = &self.catalog.columns[feature];
            files.iter().any(|&file| match (self.catalog.place(file, feature), &self.file(file).info) {
                (None, _) => false,
                (Some(place), info) => match &info.whole_columns {
                    Some(whole) => whole.binary_search(&place).is_ok() || column.data_type.is_integer(),
                    None => {
                        features.len() <= FEW_FEATURES
                            || column.data_type.is_integer()
                            || may_count(&column.name)
                            || info.footer.counters.contains(&column.name)
                    }
                },
            })
        };
        let candidates = features.iter().copied().filter(may_be_counter).collect_vec();
        let names =
            |columns: &[usize]| columns.iter().map(|&column| self.catalog.columns[column].name.clone()).collect_vec();
        let key = ("counters", files.iter().map(|&file| self.files[file].version()).collect_vec(), names(&candidates));
        // A file that cannot be read fails its own plate later.
        let are_counters = self.cache.recall(key, || self.judge_counters(&files, &candidates)).unwrap_or_default();
        let counters =
            candidates.into_iter().zip(are_counters).filter_map(|(column, is)| is.then_some(column)).collect_vec();
        if counters.len() == features.len() {
            return;
        }

        let is_chosen =
            |name: &String| find_name(config.features.iter().flat_map(|list| list.split(',')), name).is_some();
        let unchosen = names(&counters).into_iter().filter(|name| !is_chosen(name)).collect_vec();
        if let Some(first) = unchosen.first() {
            let warning = Warning::new(format!(
                "not a feature, because it only counts up within each image: {}",
                first_few(&unchosen)
            ));
            self.warnings
                .push(warning.detail(format!("to analyse it all the same, add --features '*' --features '{first}'")));
        }
        counters.into_iter().for_each(|column| self.catalog.columns[column].role = Role::Identifier);
    }

    /// Whether each of `candidates` counts up in the first rows of `files`.
    fn judge_counters(&self, files: &[usize], candidates: &[usize]) -> Result<Vec<bool>> {
        let mut may_be_whole = vec![true; candidates.len()];
        for &file in files {
            for (may_be, &column) in may_be_whole.iter_mut().zip(candidates) {
                let has_fractions = self.catalog.place(file, column).map(|place| self.files[file].has_fractions(place));
                *may_be &= has_fractions.transpose()? != Some(true);
            }
        }
        let (mut groups, mut values) = (Vec::<Group>::new(), vec![Vec::new(); candidates.len()]);
        for &file in files.iter().filter(|_| may_be_whole.contains(&true)) {
            let mut rows = 0;
            let is_needed = |&row_group: &usize| {
                let before = rows;
                rows += self.rows_in(file, row_group);
                before < 4 * SAMPLE_ROWS
            };
            let part =
                Part { file, row_groups: self.files[file].row_groups().into_iter().take_while(is_needed).collect() };
            let Some(first) = self.scan(&part, &self.catalog.field_columns())?.next().transpose()? else { continue };
            groups.extend(first.wells.iter().copied().zip(FieldKey::of_rows(&first.columns, first.wells.len())?));
            let read = |(values, &column): (&mut Vec<f64>, &usize)| {
                if let Some(place) = self.catalog.place(file, column)
                    && let Some((_, arrays)) = self.files[file].first_batch(place, &part.row_groups)?
                {
                    values.extend(as_numbers(&arrays[0])?);
                }
                values.resize(groups.len(), f64::NAN);
                Ok(())
            };
            let wanted = values.par_iter_mut().zip(candidates).zip(&may_be_whole).filter(|(_, may_be)| **may_be);
            wanted.map(|(column, _)| read(column)).collect::<Result<()>>()?;
        }
        let order = (0..groups.len()).sorted_by_key(|&row| (groups[row].0, groups[row].1.0)).collect_vec();
        let fields = order.chunk_by(|&a, &b| groups[a] == groups[b]).collect_vec();
        Ok(values.par_iter().zip(may_be_whole).map(|(values, may_be)| may_be && counts_up(values, &fields)).collect())
    }
}

/// Whether whole numbers mostly go up by one from row to row of each field. If the rows are shuffled, it is enough
/// that no field has a number twice, where a measurement would by chance.
fn counts_up(values: &[f64], fields: &[&[usize]]) -> bool {
    const MIN_STEPS_UP: f64 = 0.9;
    const MIN_STEPS_OF_ONE: f64 = 0.5;
    const MIN_CHANCE_REPEATS: f64 = 30.0;
    if values.iter().any(|value| value.fract().abs() > 0.0) || fields.len() < MIN_FIELDS {
        return false;
    }
    let (mut steps, mut steps_up, mut steps_of_one) = (0.0, 0.0, 0.0);
    let (mut has_repeats, mut chance_repeats) = (false, 0.0);
    for rows in fields {
        let own = rows.iter().map(|&row| values[row]).filter(|value| value.is_finite()).collect_vec();
        for (a, b) in izip!(&own, own.iter().skip(1)) {
            steps += 1.0;
            steps_up += f64::from(u8::from(b > a));
            steps_of_one += f64::from(u8::from(b - a == 1.0));
        }
        has_repeats |= own.iter().map(|value| value.to_bits()).collect::<HashSet<_>>().len() < own.len();
        if let Some((least, greatest)) = own.iter().minmax().into_option() {
            chance_repeats += (own.len() * (own.len() - 1)) as f64 / 2.0 / (greatest - least + 1.0);
        }
    }
    let goes_up = steps_up >= MIN_STEPS_UP * steps && steps_of_one >= MIN_STEPS_OF_ONE * steps;
    (2.0 * steps >= MIN_ROWS as f64 && goes_up) || (!has_repeats && chance_repeats >= MIN_CHANCE_REPEATS)
}
