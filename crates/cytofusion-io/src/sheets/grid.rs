//! Where a sheet is drawn as a plate is, with 1, 2, 3 across the top and A, B, C down the side.

use std::cmp::Reverse;

use cytofusion_core::Well;
use itertools::Itertools;

use super::entries::Entry;
use super::sheet::{Sheet, SheetRow};
use crate::text::Mark;

/// A grid lies within another's rows only if they are side by side, so only the latest need be looked at.
const MAX_SIDE_BY_SIDE: usize = 100;

/// The lines of a grid: ten for each row of the largest plate.
const MAX_LINES: usize = 480;

/// How many lines above a grid may be its title.
const TITLE_LINES: usize = 3;

pub(crate) struct Grid<'a> {
    pub sheet: &'a Sheet,
    /// The sheet's row with the plate's column numbers.
    header: usize,
    /// The sheet's column with the plate's row letters.
    pub side: usize,
    /// The sheet's columns that hold the plate's columns.
    columns: Vec<usize>,
    /// The sheet's rows for each row of the plate. The first of them has its letter.
    plate_rows: Vec<&'a [SheetRow]>,
}

/// What one line of each of a grid's rows says of the wells.
pub(crate) struct GridLayer {
    /// The text beside those lines, if a row has several.
    pub label: Option<String>,
    pub entries: Vec<Entry>,
}

/// The grids of a sheet, which may be stacked or side by side.
pub(crate) fn find(sheet: &Sheet) -> Vec<Grid<'_>> {
    let mut grids: Vec<Grid> = Vec::new();
    for (header, row) in sheet.rows.iter().enumerate() {
        for first in 1..row.cells().len() {
            let is_inside = |grid: &Grid| header < grid.end() && (grid.side..=grid.last_column()).contains(&first);
            let starts_numbers = column_number(row, first).is_some() && column_number(row, first - 1).is_none();
            if starts_numbers && !grids.iter().rev().take(MAX_SIDE_BY_SIDE).any(is_inside) {
                grids.extend(Grid::at(sheet, header, first));
            }
        }
    }
    grids
}

fn column_number(row: &SheetRow, column: usize) -> Option<u8> {
    let number = Mark::Comma.parse(row.cell(column))?;
    Some(number as u8).filter(|&whole| f64::from(whole) == number)
}

fn row_number(row: &SheetRow, side: usize) -> Option<u8> {
    let letters = Some(row.cell(side)).filter(|letters| letters.starts_with(char::is_alphabetic))?;
    Well::from_row_and_column(letters, "1").ok().map(Well::row)
}

/// The columns from `first` on whose numbers rise as a plate's do, with any blanks between. `None` for other numbers.
fn numbered_columns(row: &SheetRow, first: usize) -> Option<Vec<usize>> {
    let mut columns = vec![first];
    let mut last = column_number(row, first)?;
    let mut leaps = 0;
    for column in (first + 1..row.cells().len()).filter(|&column| !row.cell(column).is_empty()) {
        let Some(number) = column_number(row, column).filter(|&number| number > last) else { break };
        // Every other column may be left empty.
        leaps += usize::from(number - last > 2);
        last = number;
        columns.push(column);
    }
    (2 * leaps + 1 < columns.len()).then_some(columns)
}

impl<'a> Grid<'a> {
    fn at(sheet: &'a Sheet, header: usize, first: usize) -> Option<Self> {
        let columns = numbered_columns(&sheet.rows[header], first)?;
        let below = sheet.rows.get(header + 1)?;
        let lettered_in = |side: usize| {
            let first_row = row_number(below, side)?;
            let mut grid = Self { sheet, header, side, columns: columns.clone(), plate_rows: Vec::new() };
            while let Some(lines) = grid.next_plate_row() {
                grid.plate_rows.push(lines);
            }
            grid.leave_out_footer();
            Some(((grid.plate_rows.len(), Reverse(first_row)), grid))
        };
        // A column that labels the lines may stand between the letters and the wells.
        let readings = (first.saturating_sub(2)..first).filter_map(lettered_in);
        readings.max_by_key(|(rank, _)| *rank).map(|(_, grid)| grid)
    }

    fn next_plate_row(&self) -> Option<&'a [SheetRow]> {
        let rows = &self.sheet.rows;
        let start = self.end();
        let number = row_number(rows.get(start)?, self.side).filter(|&number| !self.has_row(number))?;
        let last = self.plate_rows.last().and_then(|lines| row_number(&lines[0], self.side));
        // The next grid's name may be two letters, but it does not follow on.
        let is_title = rows[start].filled() == 1 || self.is_header(start, number);
        if is_title && last.is_some_and(|last| number != last + 1) {
            return None;
        }
        let continues = |&line: &usize| {
            let is_same_row =
                rows[line].cell(self.side).is_empty() || row_number(&rows[line], self.side) == Some(number);
            let is_title = self.values_in(&rows[line]) <= 1 && self.is_header(line + 1, number);
            (is_same_row || self.has_label_for_letter(&rows[line])) && !is_title && !self.is_header(line, number)
        };
        let more = (start + 1..rows.len()).take_while(continues).count();
        Some(&rows[start..=start + more])
    }

    /// Whether a line has, in place of a letter, a word such as `dose` that other rows of the grid repeat.
    fn has_label_for_letter(&self, row: &SheetRow) -> bool {
        let own = &self.sheet.rows[self.header];
        let is_next_header = |row: &&SheetRow| self.columns.iter().all(|&column| row.cell(column) == own.cell(column));
        let lines = self.sheet.rows[self.header + 1..].iter().take(MAX_LINES).take_while(|row| !is_next_header(row));
        let alike = lines.filter(|other| other.cell(self.side) == row.cell(self.side) && self.values_in(other) > 0);
        row_number(row, self.side).is_none() && alike.count() > 1
    }

    fn has_row(&self, number: u8) -> bool {
        self.plate_rows.iter().any(|lines| row_number(&lines[0], self.side) == Some(number))
    }

    /// Whether the sheet's row `line`, met in the plate's row `current`, starts another grid.
    fn is_header(&self, line: usize, current: u8) -> bool {
        let Some([row, below, ..]) = self.sheet.rows.get(line..) else { return false };
        let Some(next) = row_number(below, self.side).filter(|_| numbered_columns(row, self.columns[0]).is_some())
        else {
            return false;
        };
        // A plate may be drawn in two halves, but doses of 1, 2, 3 under every row are no header.
        let own = &self.sheet.rows[self.header];
        let repeats_own = |row: &SheetRow| self.columns.iter().all(|&column| row.cell(column) == own.cell(column));
        let is_second_half = self.plate_rows.first().is_some_and(|first| !first.iter().any(repeats_own));
        next == current && row_number(row, self.side) != Some(current)
            || self.has_row(next)
            || (repeats_own(row) && is_second_half)
    }

    /// The last row of the plate has no lines beyond those of the others, unless they follow at once and are filled in.
    fn leave_out_footer(&mut self) {
        let Some(last) = self.plate_rows.pop() else { return };
        let usual = self.plate_rows.iter().map(|lines| lines.len()).max().unwrap_or(1);
        let belongs = |&line: &usize| last[line].line == last[line - 1].line + 1 && self.values_in(&last[line]) > 1;
        let lines = usual.min(last.len()) + (usual..last.len()).take_while(belongs).count();
        self.plate_rows.push(&last[..lines]);
    }

    fn values_in(&self, row: &SheetRow) -> usize {
        self.columns.iter().filter(|&&column| !row.cell(column).is_empty()).count()
    }

    /// The sheet's row after the grid's last.
    fn end(&self) -> usize {
        self.header + 1 + self.plate_rows.iter().map(|lines| lines.len()).sum::<usize>()
    }

    fn last_column(&self) -> usize {
        self.columns[self.columns.len() - 1]
    }

    fn shares_columns_with(&self, other: &Self) -> bool {
        self.side <= other.last_column() && other.side <= self.last_column()
    }

    /// The numbers of the plate's rows and columns that are drawn.
    pub fn size(&self) -> (usize, usize) {
        (self.plate_rows.len(), self.columns.len())
    }

    /// The values that are not blank.
    pub fn values(&self) -> impl Iterator<Item = &str> {
        let places = self.plate_rows.iter().copied().flatten().cartesian_product(&self.columns);
        places.map(|(row, &column)| row.cell(column)).filter(|value| !value.is_empty())
    }

    pub fn line(&self) -> usize {
        self.sheet.rows[self.header].line
    }

    /// The text in the top left corner.
    pub fn corner(&self) -> &'a str {
        self.sheet.rows[self.header].cell(self.side)
    }

    /// The lines above the grid that are part of none of the sheet's `grids`, the nearest first.
    pub fn titles(&self, grids: &[Self]) -> Vec<String> {
        let above = grids.iter().filter(|other| other.header < self.header && other.shares_columns_with(self));
        let start = above.map(Self::end).max().unwrap_or(0).min(self.header);
        let is_leftmost = !grids.iter().any(|other| other.header == self.header && other.side < self.side);
        let columns = if is_leftmost { 0 } else { self.side }..=self.last_column();
        // A title in merged cells is repeated in each.
        let title = |row: &SheetRow| {
            columns.clone().map(|column| row.cell(column)).filter(|cell| !cell.is_empty()).dedup().join(" ")
        };
        let titles = self.sheet.rows[start..self.header].iter().rev().map(title);
        titles.filter(|title| !title.is_empty()).take(TITLE_LINES).collect()
    }

    /// The grid's values, with a layer for each line that its rows have. The error says what would go unread.
    pub fn layers(&self, grids: &[Self]) -> Result<Vec<GridLayer>, String> {
        let fullest = self.plate_rows.iter().rev().max_by_key(|lines| lines.len()).copied().unwrap_or_default();
        let label_column = self.label_column(fullest);
        self.check_whole(grids, label_column)?;
        let label = |row: &'a SheetRow| {
            let column = label_column.or(row_number(row, self.side).is_none().then_some(self.side));
            column.map(|column| row.cell(column)).filter(|label| !label.is_empty())
        };
        let layer = |row| GridLayer { label: label(row).map(String::from), entries: Vec::new() };
        let mut layers = fullest.iter().map(layer).collect_vec();
        for lines in &self.plate_rows {
            for (place, row) in lines.iter().enumerate() {
                // Blank lines are gone, so a row that has fewer than the others is placed by its distances.
                let is_alike = |other: &'a SheetRow| match label(row) {
                    Some(own) => label(other) == Some(own),
                    None => other.line - fullest[0].line == row.line - lines[0].line,
                };
                let place = match lines.len() == fullest.len() && label(row).is_none() {
                    true => Some(place),
                    false => fullest.iter().position(is_alike),
                };
                let place = place.ok_or(format!(
                    "line {}: cannot tell what it says of row {}\ngive every row of the grid the same lines",
                    row.line,
                    lines[0].cell(self.side)
                ))?;
                layers[place].entries.extend(self.entries(&lines[0], row)?);
            }
        }
        Ok(layers)
    }

    fn entries(&self, lettered: &SheetRow, row: &SheetRow) -> Result<Vec<Entry>, String> {
        let header = &self.sheet.rows[self.header];
        let entry = |&column: &usize| {
            let number = column_number(header, column).unwrap_or_default().to_string();
            let well = Well::from_row_and_column(lettered.cell(self.side), &number)
                .map_err(|_| format!("line {}: the grid is wider than a plate", header.line))?;
            Ok(Entry { plate: None, well, line: row.line, values: vec![row.cell(column).into()] })
        };
        self.columns.iter().filter(|&&column| !row.cell(column).is_empty()).map(entry).collect()
    }

    /// The column beside the grid that says what each of a row's `lines` shows.
    fn label_column(&self, lines: &[SheetRow]) -> Option<usize> {
        let between = Some(self.side + 1).filter(|&column| column < self.columns[0]);
        let beside = between.into_iter().chain([self.last_column() + 1]).chain(self.side.checked_sub(1));
        beside.filter(|_| lines.len() > 1).find(|&column| {
            let labels = lines.iter().map(|row| row.cell(column)).collect_vec();
            let mut all = self.plate_rows.iter().copied().flatten().map(|row| row.cell(column));
            !labels.contains(&"")
                && labels.iter().all_unique()
                && all.all(|label| label.is_empty() || labels.contains(&label))
        })
    }

    /// Refuses a grid with values that are under no column's number, or in a lettered row that is cut off from it.
    fn check_whole(&self, grids: &[Self], label_column: Option<usize>) -> Result<(), String> {
        let header = &self.sheet.rows[self.header];
        let after = self.last_column() + 1;
        let unnumbered =
            (self.side + 1..after).filter(|column| !self.columns.contains(column) && Some(*column) != label_column);
        for column in unnumbered.chain(column_number(header, after).map(|_| after)) {
            if let Some(row) = self.plate_rows.iter().copied().flatten().find(|row| !row.cell(column).is_empty()) {
                return Err(format!(
                    "line {}: {:?} is under no column of the grid\nnumber the columns on line {} in rising order",
                    row.line,
                    row.cell(column),
                    header.line
                ));
            }
        }
        let below = grids.iter().filter(|other| other.header > self.header && other.shares_columns_with(self));
        let next = below.map(|other| other.header).min().unwrap_or(self.sheet.rows.len());
        let mut rest = self.sheet.rows[self.end().min(next)..next].iter();
        match rest.find(|row| row_number(row, self.side).is_some() && self.values_in(row) > 1) {
            Some(row) => Err(format!(
                "line {}: row {} is cut off from the grid above it\nremove the lines between, or give it column numbers of its own",
                row.line,
                row.cell(self.side)
            )),
            None => Ok(()),
        }
    }
}
