//! The labels, which are on the disk as soon as they are given.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use arrow::array::Array;
use cytofusion_analysis::phenotypes::{Cell, Cells, LabelFile, LabelRow, class_key};
use cytofusion_core::storage::{self, Lock};
use cytofusion_core::{Error, Result, Warning, first_few};
use cytofusion_io::{CellId, as_text, find_name};
use itertools::Itertools;

pub(crate) struct LabelStore {
    file: LabelFile,
    /// The cell of each of the file's rows. Rows whose cells are not in this screen are kept as they are.
    cells: Vec<Option<Cell>>,
    /// For each of a cell's keys, the file's column.
    key_columns: Vec<usize>,
    /// The bytes that the file had when it was last read or written, by which a change from outside is noticed.
    saved: Vec<u8>,
    _lock: Arc<dyn Lock>,
}

impl LabelStore {
    pub fn open(path: &Path, cells: &Cells, warnings: &mut Vec<Warning>) -> Result<Self> {
        Self::read(path, cells, lock(path)?.into(), warnings)
    }

    /// Takes in what another program has written to the file. Returns whether any has.
    pub fn refresh(&mut self, cells: &Cells) -> Result<bool> {
        let has_changed = contents(&self.file.path)? != self.saved;
        if has_changed {
            *self = Self::read(&self.file.path, cells, self._lock.clone(), &mut Vec::new())?;
        }
        Ok(has_changed)
    }

    fn read(path: &Path, cells: &Cells, lock: Arc<dyn Lock>, warnings: &mut Vec<Warning>) -> Result<Self> {
        let saved = contents(path)?;
        let keys = cells.keys(&[])?.schema().fields().iter().map(|field| field.name().clone()).collect_vec();
        let file = match !saved.is_empty() {
            true => LabelFile::read(path)?,
            false => LabelFile {
                path: path.into(),
                columns: keys.clone(),
                rows: Vec::new(),
                classes: Vec::new(),
                is_table: true,
                near_misses: Vec::new(),
            },
        };
        let key_columns: Option<Vec<usize>> =
            keys.iter().map(|key| find_name(file.columns.iter().map(String::as_str), key)).collect();
        let key_columns = key_columns.filter(|_| file.is_table).ok_or_else(|| {
            Error::usage(format!(
                "labels cannot be added to {}, which lacks some of the columns {}",
                path.display(),
                first_few(&keys)
            ))
            .detail("cytofusion train reads it as it is; give --labels a new file here")
        })?;
        let labels = cells.find(&file)?;
        warnings.extend(labels.warnings);
        Ok(Self { file, cells: labels.cells, key_columns, saved, _lock: lock })
    }

    pub fn classes(&self) -> &[String] {
        &self.file.classes
    }

    /// Each labelled cell with its class, the latest last.
    pub fn labels(&self) -> impl Iterator<Item = (Cell, &str)> {
        let rows = self.cells.iter().zip(&self.file.rows).filter(|(_, row)| !row.class.is_empty());
        rows.filter_map(|(cell, row)| Some(((*cell)?, row.class.as_str()))).unique_by(|(cell, _)| cell.id)
    }

    pub fn label_of(&self, cell: Cell) -> Option<&str> {
        let mut own = self
            .cells
            .iter()
            .zip(&self.file.rows)
            .filter(|(other, row)| **other == Some(cell) && !row.class.is_empty());
        own.next().map(|(_, row)| row.class.as_str())
    }

    pub fn labelled(&self) -> HashSet<CellId> {
        self.labels().map(|(cell, _)| cell.id).collect()
    }

    /// Labels `cell`, or unlabels it if `class` is `None`. Nothing changes if the file cannot be written.
    pub fn set(&mut self, all_cells: &Cells, cell: Cell, class: Option<&str>) -> Result<()> {
        let rows = self.cells.iter().copied().zip(self.file.rows.iter().cloned());
        let (own, mut rows): (Vec<_>, Vec<_>) = rows.partition(|(other, _)| *other == Some(cell));
        if let Some(class) = class {
            let mut values =
                own.into_iter().next().map_or(vec![String::new(); self.file.columns.len()], |(_, row)| row.values);
            for (key, &column) in all_cells.keys(&[cell])?.columns().iter().zip(&self.key_columns) {
                let text = as_text(key)?;
                values[column] = if text.is_valid(0) { text.value(0).into() } else { String::new() };
            }
            rows.push((Some(cell), LabelRow { line: 0, values, class: class.into() }));
        }
        let (cells, rows) = rows.into_iter().unzip();
        self.save(rows)?;
        self.cells = cells;
        Ok(())
    }

    pub fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        let mut rows = self.file.rows.clone();
        rows.iter_mut().filter(|row| class_key(&row.class) == class_key(from)).for_each(|row| row.class = to.into());
        self.save(rows)
    }

    fn save(&mut self, rows: Vec<LabelRow>) -> Result<()> {
        let LabelFile { path, columns, .. } = &self.file;
        let classes = rows.iter().map(|row| &row.class).filter(|class| !class.is_empty()).unique().cloned().collect();
        let file = LabelFile {
            path: path.clone(),
            columns: columns.clone(),
            rows,
            classes,
            is_table: true,
            near_misses: Vec::new(),
        };
        file.save()?;
        self.saved = contents(path)?;
        self.file = file;
        Ok(())
    }
}

/// The bytes of a file. A file that is not there yet counts as empty.
fn contents(path: &Path) -> Result<Vec<u8>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Vec::new()),
        outcome => outcome.map_err(|error| Error::cannot_open(path, error)),
    }
}

/// Locks the labels against other pages. The lock is on a file beside them, since their own file is replaced at every
/// change.
fn lock(labels: &Path) -> Result<Box<dyn Lock>> {
    let path = labels.with_file_name(format!(".{}.lock", labels.file_name().unwrap_or_default().display()));
    storage::of(&path)?.lock(&path)?.ok_or_else(|| {
        Error::failed(format!("cannot lock {}", labels.display()))
            .detail("another page has it open; use that one or stop it")
    })
}
