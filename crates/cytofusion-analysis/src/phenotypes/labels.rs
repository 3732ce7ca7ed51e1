//! Files of labelled cells, and finding those cells in a screen.

mod matching;

use std::io::Write;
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
    /// The place of the class among the file's columns.
    class_column: usize,
    /// The lines above the header.
    preamble: Vec<String>,
    /// The comment lines beneath the header, each with the number of rows that come before it.
    comments: Vec<(usize, String)>,
    /// The classes, in the order that the file gives, or in which they turn up.
    pub classes: Vec<String>,
    /// Whether saving the file again would lose nothing but its separator.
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
    /// A table without rows, which is not saved yet.
    pub fn new(path: &Path, columns: Vec<String>) -> Self {
        Self {
            path: path.into(),
            class_column: columns.len(),
            columns,
            rows: Vec::new(),
            preamble: Vec::new(),
            comments: Vec::new(),
            classes: Vec::new(),
            is_table: true,
            near_misses: Vec::new(),
        }
    }

    /// Reads our CSV, or a training set of CellProfiler Analyst in either of its forms.
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path)?;
        // One comment may hold a pickle, which is never decoded.
        let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        let mut file = Self::new(path, Vec::new());
        if lines.clone().next().is_some_and(|(line, _)| line.starts_with("label ") && !line.contains(',')) {
            file.is_table = false;
            file.add_training_set(lines)?;
        } else {
            file.add_table(&text)?;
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

    /// Parses a table, and keeps what the user wrote above, between and beside its rows.
    fn add_table(&mut self, text: &str) -> Result<()> {
        let is_class = |name: &String| name.eq_ignore_ascii_case(CLASS);
        let rows = read_table(text, |names| names.len() > 1 && names.iter().any(is_class)).ok_or_else(|| {
            Error::cannot_read(&self.path, "it has no column named class")
                .detail("add one to the output of cytofusion sample --format csv, or use cytofusion label")
        })?;
        let lines = text.lines().collect_vec();
        let (header_line, header) = &rows[0];
        // The file is saved with commas, so a line that names another separator would no longer be true.
        let above = lines.iter().take(*header_line as usize - 1).filter(|line| !line.starts_with("sep="));
        self.preamble = above.map(|line| line.to_string()).collect();

        let class_column = header.iter().position(is_class).unwrap_or_default();
        let widths = rows.iter().filter(|(_, cells)| !is_comment(cells)).map(|(_, cells)| cells.len());
        let width = widths.fold(header.len(), usize::max);
        let others = |cells: &[String]| {
            let columns = (0..width).filter(|&column| column != class_column);
            columns.map(|column| cell(cells, column)).collect()
        };
        self.class_column = class_column;
        self.columns = others(header);
        for (line, cells) in rows.iter().filter(|(_, cells)| cells != header) {
            if is_comment(cells) {
                let typed = lines.get(*line as usize - 1).filter(|typed| !typed.contains('\r'));
                self.comments.push((self.rows.len(), typed.map_or_else(|| cells.join(","), |typed| typed.to_string())));
            } else {
                self.rows.push(LabelRow { line: *line, values: others(cells), class: cell(cells, class_column) });
            }
        }
        Ok(())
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

    /// Takes a row out. The comments around it stay where they are.
    pub fn remove_row(&mut self, row: usize) {
        self.rows.remove(row);
        for (rows_before, _) in self.comments.iter_mut().filter(|(rows_before, _)| *rows_before > row) {
            *rows_before -= 1;
        }
    }

    /// Replaces the file in one step. The labels are on the disk when this returns.
    pub fn save(&self) -> Result<()> {
        let text = self.text().map_err(|error| Error::cannot_write(&self.path, error))?;
        replace_file(&self.path, |file| file.write_all(&text).map_err(|error| Error::cannot_write(&self.path, error)))
    }

    fn text(&self) -> std::io::Result<Vec<u8>> {
        let mut text = Vec::new();
        for line in &self.preamble {
            writeln!(text, "{line}")?;
        }
        let header = LabelRow { line: 0, values: self.columns.clone(), class: CLASS.into() };
        self.write_rows(&mut text, &[header])?;
        let mut written = 0;
        for (rows_before, comment) in &self.comments {
            self.write_rows(&mut text, &self.rows[written..*rows_before])?;
            writeln!(text, "{comment}")?;
            written = *rows_before;
        }
        self.write_rows(&mut text, &self.rows[written..])?;
        Ok(text)
    }

    fn write_rows(&self, text: &mut Vec<u8>, rows: &[LabelRow]) -> std::io::Result<()> {
        let mut writer = csv::Writer::from_writer(text);
        for row in rows {
            let (before, after) = row.values.split_at(self.class_column);
            let cells = before.iter().chain([&row.class]).chain(after);
            writer.write_record(cells.map(|cell| as_plain_text(cell).into_owned()))?;
        }
        writer.flush()
    }
}

/// Whether a row of a table is a comment. A plate or a class may be called `#1`.
fn is_comment(cells: &[String]) -> bool {
    cells[0].starts_with("# ") || (cells.len() == 1 && cells[0].starts_with('#'))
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
