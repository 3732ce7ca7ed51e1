//! The labels, which are on the disk as soon as they are given.
//!
//! An editor may save an older copy over them. So a hidden file beside them holds each cell's last label from the page,
//! and what differs from it is offered back.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use cytofusion_analysis::phenotypes::{Cell, Cells, class_key};
use cytofusion_core::storage::{self, Lock};
use cytofusion_core::{Error, Result, Warning};
use cytofusion_io::CellId;
use itertools::Itertools;
use serde::Deserialize;

use crate::label_table::LabelTable;

pub(crate) struct LabelStore {
    table: LabelTable,
    /// Each cell's label as the page gave it or first saw it. A blank class marks a cell that was skipped.
    held: LabelTable,
    /// The bytes that the file had when it was last read or written, by which a change from outside is noticed.
    saved: Vec<u8>,
    _lock: Box<dyn Lock>,
}

/// What another program did to a label that the page held.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OutsideEdit {
    Removed,
    Changed,
}

/// The hidden file of this `kind` that belongs to a file of `labels`.
pub(crate) fn beside(labels: &Path, kind: &str) -> PathBuf {
    labels.with_file_name(format!(".{}.{kind}", labels.file_name().unwrap_or_default().display()))
}

impl LabelStore {
    pub fn open(path: &Path, cells: &Cells, warnings: &mut Vec<Warning>) -> Result<Self> {
        let lock = lock(path)?;
        let saved = contents(path)?;
        let table = read(path, &saved, cells, warnings)?;
        let held_path = beside(path, "held");
        let held = read(&held_path, &contents(&held_path)?, cells, &mut Vec::new()).map_err(|error| {
            error.detail("that file is the page's spare copy of the labels; move it away if they were of other cells")
        })?;
        let mut store = Self { table, held, saved, _lock: lock };
        store.hold_new_labels(cells)?;
        Ok(store)
    }

    /// Takes in what another program has written to the file. Returns whether any has.
    pub fn refresh(&mut self, cells: &Cells) -> Result<bool> {
        let now = contents(&self.table.file.path)?;
        if now == self.saved {
            return Ok(false);
        }
        self.table = read(&self.table.file.path, &now, cells, &mut Vec::new())?;
        self.saved = now;
        self.hold_new_labels(cells)?;
        Ok(true)
    }

    fn hold_new_labels(&mut self, cells: &Cells) -> Result<()> {
        let held = self.held.classes_by_cell();
        let new = self.labels().filter(|(cell, _)| !held.contains_key(&cell.id));
        let new = new.map(|(cell, class)| (cell, class.to_owned())).collect_vec();
        if new.is_empty() {
            return Ok(());
        }
        change(&mut self.held, |held| held.put(cells, &new))
    }

    /// The classes of the file's rows, in the order in which they turn up.
    pub fn classes(&self) -> Vec<String> {
        let classes = self.table.file.rows.iter().map(|row| &row.class);
        classes.filter(|class| !class.is_empty()).unique().cloned().collect()
    }

    /// Each labelled cell with its class, in the order of the file.
    pub fn labels(&self) -> impl Iterator<Item = (Cell, &str)> {
        self.table.labels()
    }

    pub fn label_of(&self, cell: Cell) -> Option<&str> {
        self.labels().find(|(other, _)| *other == cell).map(|(_, class)| class)
    }

    /// The cells that are not fetched again, being labelled or skipped.
    pub fn dealt_with(&self) -> HashSet<CellId> {
        let skipped = self.held.rows().filter(|(_, class)| class.is_empty());
        self.labels().chain(skipped).map(|(cell, _)| cell.id).collect()
    }

    pub fn unmatched(&self) -> usize {
        self.table.unmatched()
    }

    /// The labels that the page held, and that the file lost by this kind of `edit`.
    pub fn lost(&self, edit: OutsideEdit) -> Vec<(Cell, String)> {
        let now = self.table.classes_by_cell();
        let is_lost = |(cell, class): &(Cell, &str)| match now.get(&cell.id) {
            None => edit == OutsideEdit::Removed,
            Some(now) => edit == OutsideEdit::Changed && class_key(now) != class_key(class),
        };
        self.held.labels().filter(is_lost).map(|(cell, class)| (cell, class.to_owned())).collect()
    }

    /// Puts the labels that were lost by `edit` back in the file.
    pub fn restore(&mut self, cells: &Cells, edit: OutsideEdit) -> Result<()> {
        let lost = self.lost(edit);
        self.change_file(|table| table.put(cells, &lost))
    }

    /// Takes the `edit` to have been meant, and forgets the labels that it replaced.
    pub fn accept(&mut self, cells: &Cells, edit: OutsideEdit) -> Result<()> {
        let lost = self.lost(edit).into_iter().map(|(cell, _)| cell).collect_vec();
        change(&mut self.held, |held| {
            held.remove(&lost);
            Ok(())
        })?;
        self.hold_new_labels(cells)
    }

    /// Labels `cell`, or unlabels it if `class` is `None`. Nothing changes if the file cannot be written.
    pub fn set(&mut self, cells: &Cells, cell: Cell, class: Option<&str>) -> Result<()> {
        let set = |table: &mut LabelTable| match class {
            Some(class) => table.put(cells, &[(cell, class.into())]),
            None => {
                table.remove(&[cell]);
                Ok(())
            }
        };
        self.change_file(set)?;
        change(&mut self.held, set)
    }

    /// Keeps `cell` out of later fetches, unless the page holds a label for it.
    pub fn skip(&mut self, cells: &Cells, cell: Cell) -> Result<()> {
        if self.held.classes_by_cell().contains_key(&cell.id) {
            return Ok(());
        }
        change(&mut self.held, |held| held.put(cells, &[(cell, String::new())]))
    }

    pub fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        let rename = |table: &mut LabelTable| {
            table.rename(from, to);
            Ok(())
        };
        self.change_file(rename)?;
        change(&mut self.held, rename)
    }

    /// Takes the labels of a class out of the file. They stay held, and so are offered back.
    pub fn remove_class(&mut self, name: &str) -> Result<()> {
        let own = self.labels().filter(|(_, class)| class_key(class) == class_key(name));
        let own = own.map(|(cell, _)| cell).collect_vec();
        self.change_file(|table| {
            table.remove(&own);
            if table.file.rows.iter().any(|row| class_key(&row.class) == class_key(name)) {
                return Err(Error::usage(format!("{name} has labels of cells that are not in this screen"))
                    .detail(format!("remove their rows from {} first", table.file.path.display())));
            }
            Ok(())
        })
    }

    fn change_file(&mut self, edit: impl FnOnce(&mut LabelTable) -> Result<()>) -> Result<()> {
        change(&mut self.table, edit)?;
        self.saved = contents(&self.table.file.path)?;
        Ok(())
    }
}

/// The table in the file that has these `contents`.
fn read(path: &Path, contents: &[u8], cells: &Cells, warnings: &mut Vec<Warning>) -> Result<LabelTable> {
    if contents.is_empty() { LabelTable::empty(path, cells) } else { LabelTable::read(path, cells, warnings) }
}

/// Edits a table and saves it. It stays as it was if either fails.
fn change(table: &mut LabelTable, edit: impl FnOnce(&mut LabelTable) -> Result<()>) -> Result<()> {
    let mut edited = table.clone();
    edit(&mut edited)?;
    edited.file.save()?;
    *table = edited;
    Ok(())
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
    let path = beside(labels, "lock");
    storage::of(&path)?.lock(&path)?.ok_or_else(|| {
        Error::failed(format!("cannot lock {}", labels.display()))
            .detail("another page has it open; use that one or stop it")
    })
}
