//! Plate maps that are drawn as the plate is, with a grid for each attribute.

use cytofusion_core::{Result, Well};
use itertools::Itertools;

use super::entries::{Entries, Entry};
use super::sheet::{Row, Sheet};

pub(super) struct Grid {
    /// The sheet's row with the plate's column numbers.
    header: usize,
    /// The sheet's column with the plate's row letters.
    side: usize,
    columns: usize,
    rows: usize,
}

fn well_at(header: &Row, row: &Row, side: usize, column: usize) -> Option<Well> {
    let letters = Some(row.cell(side)).filter(|letters| letters.starts_with(char::is_alphabetic))?;
    Well::from_row_and_column(letters, header.cell(side + column)).ok()
}

/// The grids of a sheet, which may be stacked or side by side.
pub(super) fn find(sheet: &Sheet) -> Vec<Grid> {
    let mut grids: Vec<Grid> = Vec::new();
    for (index, header) in sheet.rows.iter().enumerate() {
        let number = |column: usize| header.cell(column).parse::<u8>().ok().map(usize::from);
        for side in 0..header.cells().len() {
            let is_inside = |grid: &Grid| {
                index <= grid.header + grid.rows && (grid.side..=grid.side + grid.columns).contains(&side)
            };
            let Some(first) = number(side + 1).filter(|_| number(side).is_none()) else { continue };
            let columns = (0..).take_while(|&step| number(side + 1 + step) == Some(first + step)).count();
            let mut last = None;
            let wells = sheet.rows[index + 1..].iter().map_while(|row| well_at(header, row, side, 1));
            // The next grid's name may be two letters, but it does not follow on.
            let rows =
                wells.take_while(|well| last.replace(well.row()).is_none_or(|last| well.row() == last + 1)).count();
            if columns > 1 && rows > 0 && !grids.iter().rev().take(100).any(is_inside) {
                grids.push(Grid { header: index, side, columns, rows });
            }
        }
    }
    grids
}

pub(super) fn entries(sheet: &Sheet, grids: Vec<Grid>) -> Result<Vec<Entries>, String> {
    let end_of = |grid: &Grid| grid.header + grid.rows;
    let of_grid = |grid: &Grid| {
        let header = &sheet.rows[grid.header];
        let above = grid.header.checked_sub(1).filter(|&above| !grids.iter().any(|other| end_of(other) == above));
        let title = above.and_then(|above| {
            (0..2).map(|step| sheet.rows[above].cell(grid.side + step)).find(|cell| !cell.is_empty())
        });
        let is_alone = grids.len() == 1;
        let is_telling = |name: &&str| !["", "row", "rows", "well", "<>"].contains(&name.to_lowercase().as_str());
        let tab = sheet.tab.as_deref().filter(|tab| is_alone && !tab.starts_with("Sheet"));
        let name =
            Some(header.cell(grid.side)).filter(is_telling).or(tab).or(title).or(is_alone.then_some(&sheet.file));
        let name = name.ok_or(format!(
            "the grid on line {} has no name\nwrite what it shows in its top left corner",
            header.line
        ))?;

        let mut rows = Vec::new();
        for (row, column) in sheet.rows[grid.header + 1..=end_of(grid)].iter().cartesian_product(1..=grid.columns) {
            let well = well_at(header, row, grid.side, column)
                .ok_or(format!("line {}: the grid is wider than a plate", header.line))?;
            let value = Some(row.cell(grid.side + column)).filter(|value| !value.is_empty());
            rows.extend(value.map(|value| Entry { plate: None, well, line: row.line, values: vec![value.into()] }));
        }
        Ok(Entries { origin: sheet.origin(), names: vec![name.into()], rows, mark: sheet.mark })
    };
    let entries: Result<Vec<Entries>, String> = grids.iter().map(of_grid).collect();
    Ok(entries?.into_iter().filter(|entries| !entries.rows.is_empty()).collect())
}
