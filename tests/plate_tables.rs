//! Folders with a simulated plate as a table of text.

pub use cytofusion_testing::plates::{Cell, cells, map, table, workbook};

use crate::lab::Lab;

/// Analyses `cells` by the map of [`lab`].
pub const RUN: &str =
    "run cells --platemap map.csv --controls \"compound = 'DMSO'\" --treatment compound --out results";

/// With `map.csv`, in which row B is DMSO and row C is a drug.
pub fn lab() -> Lab {
    let lab = Lab::new();
    lab.write("map.csv", map());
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
