//! A file of labels, with the cell that each of its rows is about.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use arrow::array::Array;
use cytofusion_analysis::phenotypes::{Cell, Cells, LabelFile, LabelRow, class_key};
use cytofusion_core::{Error, Result, Warning, first_few};
use cytofusion_io::{CellId, as_text, find_name};
use itertools::Itertools;

#[derive(Clone)]
pub(crate) struct LabelTable {
    pub file: LabelFile,
    /// The cell of each of the file's rows. Rows whose cells are not in this screen are kept as they are.
    cells: Vec<Option<Cell>>,
    /// For each of a cell's keys, the file's column.
    key_columns: Vec<usize>,
}

fn key_names(cells: &Cells) -> Result<Vec<String>> {
    Ok(cells.keys(&[])?.schema().fields().iter().map(|field| field.name().clone()).collect())
}

impl LabelTable {
    /// A table without labels, which is not saved yet.
    pub fn empty(path: &Path, cells: &Cells) -> Result<Self> {
        let keys = key_names(cells)?;
        Ok(Self { key_columns: (0..keys.len()).collect(), file: LabelFile::new(path, keys), cells: Vec::new() })
    }

    pub fn read(path: &Path, cells: &Cells, warnings: &mut Vec<Warning>) -> Result<Self> {
        let keys = key_names(cells)?;
        let file = LabelFile::read(path)?;
        let key_columns: Option<Vec<usize>> =
            keys.iter().map(|key| find_name(file.columns.iter().map(String::as_str), key)).collect();
        let key_columns = key_columns.filter(|_| file.is_table).ok_or_else(|| {
            let lacking = first_few(&keys);
            Error::usage(format!(
                "labels cannot be added to {}, which lacks some of the columns {lacking}",
                path.display()
            ))
            .detail("cytofusion train reads it as it is; give --labels a new file here")
        })?;
        let labels = cells.find(&file)?;
        warnings.extend(labels.warnings);
        Ok(Self { file, cells: labels.cells, key_columns })
    }

    /// Each row that is about a cell of the screen, with its class or a blank.
    pub fn rows(&self) -> impl Iterator<Item = (Cell, &str)> {
        self.cells.iter().zip(&self.file.rows).filter_map(|(cell, row)| Some(((*cell)?, row.class.as_str())))
    }

    /// Each labelled cell with its class.
    pub fn labels(&self) -> impl Iterator<Item = (Cell, &str)> {
        self.rows().filter(|(_, class)| !class.is_empty()).unique_by(|(cell, _)| cell.id)
    }

    pub fn classes_by_cell(&self) -> HashMap<CellId, &str> {
        self.labels().map(|(cell, class)| (cell.id, class)).collect()
    }

    /// The number of labels whose cells are not in the screen.
    pub fn unmatched(&self) -> usize {
        self.cells.iter().zip(&self.file.rows).filter(|(cell, row)| cell.is_none() && !row.class.is_empty()).count()
    }

    /// Gives each cell its class, in the rows that it has or in a new one.
    pub fn put(&mut self, all_cells: &Cells, labels: &[(Cell, String)]) -> Result<()> {
        let rows_of = (0..self.cells.len()).into_group_map_by(|&row| self.cells[row].map(|cell| cell.id));
        let mut new = Vec::new();
        for (cell, class) in labels {
            match rows_of.get(&Some(cell.id)) {
                Some(rows) => rows.iter().for_each(|&row| self.file.rows[row].class.clone_from(class)),
                None => new.push((*cell, class)),
            }
        }
        if new.is_empty() {
            return Ok(());
        }
        new.sort();
        let keys = all_cells.keys(&new.iter().map(|&(cell, _)| cell).collect_vec())?;
        let keys: Vec<_> = keys.columns().iter().map(|key| as_text(key)).try_collect()?;
        for (place, (cell, class)) in new.into_iter().enumerate() {
            let mut values = vec![String::new(); self.file.columns.len()];
            for (key, &column) in keys.iter().zip(&self.key_columns).filter(|(key, _)| key.is_valid(place)) {
                values[column] = key.value(place).into();
            }
            self.file.rows.push(LabelRow { line: 0, values, class: class.clone() });
            self.cells.push(Some(cell));
        }
        Ok(())
    }

    /// Takes the labels of some cells away. A row in which the user wrote something else stays, with a blank class.
    pub fn remove(&mut self, cells: &[Cell]) {
        let removed: HashSet<CellId> = cells.iter().map(|cell| cell.id).collect();
        for row in (0..self.cells.len()).rev() {
            if !self.cells[row].is_some_and(|cell| removed.contains(&cell.id)) {
                continue;
            }
            let mut values = self.file.rows[row].values.iter().enumerate();
            if values.any(|(column, value)| !value.is_empty() && !self.key_columns.contains(&column)) {
                self.file.rows[row].class.clear();
            } else {
                self.file.remove_row(row);
                self.cells.remove(row);
            }
        }
    }

    pub fn rename(&mut self, from: &str, to: &str) {
        let own = self.file.rows.iter_mut().filter(|row| class_key(&row.class) == class_key(from));
        own.for_each(|row| row.class = to.into());
    }
}
