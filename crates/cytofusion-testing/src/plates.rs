//! A simulated plate as a table of text, under whatever columns a test gives it.

use itertools::{Itertools, iproduct};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rust_xlsxwriter::Workbook;

pub struct Cell {
    /// From 1.
    pub row: usize,
    pub column: usize,
    pub site: usize,
    /// From 1 in each site.
    pub number: usize,
    pub area: f64,
    pub shade: f64,
}

impl Cell {
    pub fn well(&self) -> String {
        format!("{}{:02}", self.letter(), self.column)
    }

    pub fn letter(&self) -> char {
        char::from(b'A' + self.row as u8 - 1)
    }

    /// The values of `area` and `shade`.
    pub fn values(&self) -> String {
        format!("{:.3},{:.3}", self.area, self.shade)
    }
}

/// Wells B02 to C07, each with two sites of 15 to 29 cells.
pub fn cells(seed: u64) -> Vec<Cell> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut cells = Vec::new();
    for (row, column, site) in iproduct!(2..=3, 2..=7, 1..=2) {
        for number in 1..=random.random_range(15..30) {
            cells.push(Cell {
                row,
                column,
                site,
                number,
                area: random.random_range(100.0..300.0),
                shade: random.random(),
            });
        }
    }
    cells
}

/// Each well of one plate of [`cells`] with its count, as in `P1,B02,41; P1,B03,37`.
pub fn wells(plate: &str, seed: u64) -> String {
    cells(seed)
        .iter()
        .map(Cell::well)
        .dedup_with_count()
        .map(|(count, well)| format!("{plate},{well},{count}"))
        .join("; ")
}

/// A line for each cell of each of `seeds`.
pub fn table(header: &str, seeds: &[u64], line: impl Fn(u64, &Cell) -> String) -> String {
    let lines = seeds.iter().flat_map(|&seed| cells(seed).iter().map(|cell| line(seed, cell)).collect_vec());
    [header.into()].into_iter().chain(lines).join("\n") + "\n"
}

/// The plate map of [`cells`], in which row B is DMSO and row C is a drug.
pub fn map() -> String {
    let wells = iproduct!([('B', "DMSO"), ('C', "drug")], 2..=7);
    format!("well,compound\n{}", wells.map(|((row, name), column)| format!("{row}{column},{name}")).join("\n"))
}

/// Each sheet is given as CSV.
pub fn workbook(sheets: &[(&str, &str)]) -> Workbook {
    let mut workbook = Workbook::new();
    for (name, text) in sheets {
        let sheet = workbook.add_worksheet().set_name(*name).unwrap();
        for (line, row) in text.lines().zip(1..) {
            for (cell, column) in line.split(',').zip(1..) {
                match cell.parse::<f64>() {
                    Ok(number) => sheet.write(row, column, number).unwrap(),
                    Err(_) => sheet.write(row, column, cell).unwrap(),
                };
            }
        }
    }
    workbook
}
