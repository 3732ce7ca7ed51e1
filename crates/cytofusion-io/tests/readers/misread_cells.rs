//! Cells that are not what they seem: copies, repeats, and wells that are really several.

use cytofusion_core::ErrorKind::Usage;
use cytofusion_testing::plates::{Cell, table, wells};

use crate::lab::{Lab, assert_has};

const NUMBERED: &str = "well,site,ObjectNumber,area,shade";

fn numbered(_: u64, cell: &Cell) -> String {
    format!("{},{},{},{}", cell.well(), cell.site, cell.number, cell.values())
}

#[test]
fn plates_with_the_same_counts_and_other_values_are_no_copies() {
    let lab = Lab::new();
    for plate in [1.0, 2.0] {
        lab.write(
            &format!("cells/P{plate}.csv"),
            table("well,area", &[1], |_, cell| format!("{},{}", cell.well(), cell.area + plate)),
        );
    }
    assert_eq!(lab.features("cells"), "area");
    assert_eq!(lab.open("cells").plates.len(), 2);
}

#[test]
fn coarse_measurements_are_no_repeats() {
    let lab = Lab::new();
    let coarse = |_, cell: &Cell| format!("{},{},{:.1}", cell.well(), (cell.area / 20.0).round(), cell.shade);
    lab.write("cells/P1.csv", table("well,area,shade", &[1], coarse));
    assert!(!lab.warnings("cells").contains("repeat"));
}

#[test]
fn a_site_imaged_under_another_condition_divides_its_well() {
    let lab = Lab::new();
    let line = |seed, cell: &Cell| {
        format!(
            "{},{seed},{}",
            1000 * seed as usize + 100 * cell.row + 10 * cell.column + cell.site,
            numbered(seed, cell)
        )
    };
    lab.write("cells/P1.csv", table(&format!("ImageNumber,Metadata_Stain,{NUMBERED}"), &[1, 2], line));
    lab.refuses("cells", Usage, &["Metadata_Stain divides the wells"]);
}

#[test]
fn classes_and_unnamed_sites_divide_nothing() {
    let lab = Lab::new();
    let line = |_, cell: &Cell| {
        format!("{},{},{},{}", cell.well(), cell.number, if cell.shade > 0.5 { "dark" } else { "pale" }, cell.values())
    };
    lab.write("cells/P1.csv", table("well,ObjectNumber,phenotype,area,shade", &[1], line));
    assert_has(&lab.warnings("cells"), &["have the same number"]);
    assert_eq!(lab.wells("cells", "plate, well, cells"), wells("P1", 1));
}

#[test]
fn the_suffixes_of_a_join_hide_no_plate() {
    let lab = Lab::new();
    let line = |seed, cell: &Cell| format!("P{seed},{0},P{seed},{0},{1}", cell.well(), cell.values());
    lab.write("cells/all.csv", table("Plate_x,Well_x,Plate_y,Well_y,area,shade", &[1, 2], line));
    assert_eq!(lab.features("cells"), "area; shade");
    assert_eq!(lab.wells("cells", "plate, well, cells"), format!("{}; {}", wells("P1", 1), wells("P2", 2)));
}

#[test]
fn two_tables_of_the_same_cells_are_refused() {
    for plate in ["", "P1,"] {
        let lab = Lab::new();
        let keys = if plate.is_empty() { "well" } else { "plate,well" };
        lab.write(
            "cells/nucleus.csv",
            table(&format!("{keys},area"), &[1], |_, cell| format!("{plate}{},{}", cell.well(), cell.area)),
        );
        lab.write(
            "cells/reporter.csv",
            table(&format!("{keys},shade"), &[1], |_, cell| format!("{plate}{},{}", cell.well(), cell.shade)),
        );
        lab.refuses("cells", Usage, &["the same cells", "nucleus.csv", "reporter.csv", "join them"]);
    }
}
