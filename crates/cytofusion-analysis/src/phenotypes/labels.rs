//! Files of labelled cells, and finding those cells in a screen.

mod matching;

use std::path::{Path, PathBuf};

use cytofusion_core::storage::replace_file;
use cytofusion_core::{Error, Result, Warning, first_few, near_misses, read_text};
use cytofusion_io::{as_plain_text, from_plain_text, read_table};
use itertools::Itertools;

use super::cells::Cell;

const CLASS: &str = "class";

/// Rows that each name a cell by some of its columns, and give its class.
#[derive(Clone, Debug)]
pub struct LabelFile {
    pub path: PathBuf,
    /// The names of all columns but the class.
    pub columns: Vec<String>,
    pub rows: Vec<LabelRow>,
    /// The classes, in the order that the file gives, or in which they turn up.
    pub classes: Vec<String>,
    /// Whether saving the file again would lose nothing but its layout.
    pub is_table: bool,
    /// The sets of class names, as they were typed, that differ only in case, spacing or punctuation.
    pub near_misses: Vec<Vec<String>>,
}

#[derive(Clone, Debug)]
pub struct LabelRow {
    pub line: u64,
    pub values: Vec<String>,
    /// Blank for a cell that has not been labelled.
    pub class: String,
}

/// The rows of a [`LabelFile`] in a screen.
pub struct Labels {
    /// Each row's cell, if it is among the cells.
    pub cells: Vec<Option<Cell>>,
    pub warnings: Vec<Warning>,
}

impl LabelFile {
    /// Reads our CSV, or a training set of CellProfiler Analyst in either of its forms.
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path)?;
        // One comment may hold a pickle, which is never decoded.
        let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        let is_class = |name: &String| name.eq_ignore_ascii_case(CLASS);
        let mut file = Self {
            path: path.into(),
            columns: Vec::new(),
            rows: Vec::new(),
            classes: Vec::new(),
            is_table: false,
            near_misses: Vec::new(),
        };
        if lines.clone().next().is_some_and(|(line, _)| line.starts_with("label ") && !line.contains(',')) {
            file.add_training_set(lines)?;
        } else {
            let rows = read_table(&text, |names| names.len() > 1 && names.iter().any(is_class)).ok_or_else(|| {
                Error::cannot_read(path, "it has no column named class")
                    .detail("add one to the output of cytofusion sample --format csv, or use cytofusion label")
            })?;
            let header = &rows[0].1;
            let class = rows[0].1.iter().position(is_class).unwrap_or_default();
            let others = |cells: &[String]| {
                (0..header.len()).filter(|&column| column != class).map(|column| cell(cells, column)).collect()
            };
            let row = |(line, cells): &(u64, Vec<String>)| LabelRow {
                line: *line,
                values: others(cells),
                class: cell(cells, class),
            };
            file.rows = rows.iter().filter(|(_, cells)| cells != header).map(row).collect();
            file.columns = others(header);
            file.is_table = true;
        }
        let used = file.rows.iter().map(|row| &row.class).filter(|class| !class.is_empty());
        let near_misses = near_misses(used.clone().map(String::as_str))
            .into_iter()
            .map(|set| set.into_iter().map(String::from).collect())
            .collect();
        let spellings = file
            .classes
            .iter()
            .chain(used)
            .cloned()
            .into_grouping_map_by(|class| class_key(class))
            .reduce(|first, _, _| first);
        let classes = file.classes.iter_mut().chain(file.rows.iter_mut().map(|row| &mut row.class));
        let respelled =
            classes.filter_map(|class| spellings.get(&class_key(class)).inspect(|spelling| class.clone_from(spelling)));
        file.classes = respelled.unique().cloned().collect();
        file.near_misses = near_misses;
        Ok(file)
    }

    /// Parses a training set: a line `label NAME NAME…`, then lines of `CLASS [TABLE] IMAGE OBJECT X Y`.
    fn add_training_set<'a>(&mut self, mut lines: impl Iterator<Item = (&'a str, u64)>) -> Result<()> {
        self.classes =
            lines.next().into_iter().flat_map(|(line, _)| line.split_whitespace().skip(1)).map(String::from).collect();
        for (text, line) in lines {
            let words = text.split_whitespace().collect_vec();
            // The oldest versions wrote no position.
            let keys = &words[1..if words.len() > 4 { words.len() - 2 } else { words.len() }];
            if self.columns.is_empty() && (2..=3).contains(&keys.len()) {
                self.columns = ["TableNumber", "ImageNumber", "ObjectNumber"][3 - keys.len()..]
                    .iter()
                    .map(|name| name.to_string())
                    .collect();
            }
            if keys.len() != self.columns.len() || keys.is_empty() {
                return Err(Error::cannot_read(&self.path, format!("line {line} is not a labelled cell"))
                    .detail("write each as: CLASS [TABLE] IMAGE OBJECT X Y"));
            }
            self.rows.push(LabelRow {
                line,
                values: keys.iter().map(|key| key.to_string()).collect(),
                class: words[0].into(),
            });
        }
        Ok(())
    }

    /// Replaces the file in one step. The labels are on the disk when this returns.
    pub fn save(&self) -> Result<()> {
        replace_file(&self.path, |file| {
            let mut writer = csv::Writer::from_writer(file);
            let rows = [(&self.columns, CLASS)]
                .into_iter()
                .chain(self.rows.iter().map(|row| (&row.values, row.class.as_str())));
            let mut records = rows.map(|(values, class)| {
                values.iter().map(String::as_str).chain([class]).map(|text| as_plain_text(text).into_owned())
            });
            let written = records.try_for_each(|record| writer.write_record(record)).and_then(|()| Ok(writer.flush()?));
            written.map_err(|error| Error::cannot_write(&self.path, error))
        })
    }
}

/// A key that is the same for the ways in which one class gets typed.
pub fn class_key(class: &str) -> String {
    class.trim().trim_end_matches('.').to_lowercase()
}

fn cell(cells: &[String], column: usize) -> String {
    cells.get(column).map_or("", |text| from_plain_text(text)).into()
}

/// A warning of `sets` of class names that are nearly alike, which says what becomes of them.
pub(super) fn classes_spelled_alike(sets: &[Vec<impl std::fmt::Debug>], outcome: &str) -> Option<Warning> {
    let names = first_few(sets.iter().map(|set| format!("{:?}", set.iter().format(" and "))));
    let warning = Warning::new(format!("some classes differ only in case, spacing or punctuation: {names}"));
    (!sets.is_empty()).then(|| warning.detail(format!("{outcome}; if they are one, spell them alike")))
}
