//! A simulated plate as a table of text, under whatever columns a test gives it.

use itertools::{Itertools, iproduct};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rust_xlsxwriter::Workbook;

use crate::lab::Lab;

/// Analyses `cells` by the map of [`lab`].
pub const RUN: &str =
    "run cells --platemap map.csv --controls \"compound = 'DMSO'\" --treatment compound --out results";

/// The cells of each well of [`cells`], as SQL shows them.
pub const WELLS: &str = "SELECT plate, well, count(*) FROM cells GROUP BY 1, 2 ORDER BY 1, 2";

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

/// What [`WELLS`] gives for one plate of [`cells`].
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

/// With `map.csv`, in which row B is DMSO and row C is a drug.
pub fn lab() -> Lab {
    let lab = Lab::new();
    let wells = iproduct!([('B', "DMSO"), ('C', "drug")], 2..=7);
    lab.write(
        "map.csv",
        format!("well,compound\n{}", wells.map(|((row, name), column)| format!("{row}{column},{name}")).join("\n")),
    );
    lab
}

/// With `cells/P1.csv` too, which has the plainest columns.
pub fn plain_lab() -> Lab {
    let lab = lab();
    lab.write(
        "cells/P1.csv",
        table("plate,well,area,shade", &[1], |_, cell| format!("P1,{},{}", cell.well(), cell.values())),
    );
    lab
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
