//! Wells however they are given: spelled, numbered, or only in the names of images and files.

use cytofusion_core::ErrorKind::{Failed, Usage};
use cytofusion_testing::plates::{Cell, cells, table, wells};
use itertools::Itertools;

use crate::lab::Lab;

#[test]
fn wells_are_found_however_they_are_given() {
    type Spell = fn(&Cell) -> String;
    let ways: [(&str, Spell, &str); _] = [
        ("Stage Label", |cell| format!("{}: Site {}", cell.well(), cell.site), ""),
        ("well", |cell| format!("{}{}", cell.column, cell.letter()), ""),
        ("plateRow,plateColumn", |cell| format!("{},{}", cell.row, cell.column), ""),
        ("down,across", |cell| format!("{},{}", cell.letter(), cell.column), "--well down,across"),
        ("Well", |cell| (12 * (cell.row - 1) + cell.column).to_string(), "--plate-size 96"),
        ("Well", |cell| (24 * (cell.row - 1) + cell.column).to_string(), "--plate-size 384"),
        ("Well,WellRow,WellColumn", |cell| format!("{0:02}{1:02},{0:02},{1:02}", cell.row, cell.column), ""),
    ];
    for (header, spell, flags) in ways {
        let lab = Lab::new();
        lab.write(
            "cells/P1.csv",
            table(&format!("{header},ObjectNumber,area,shade"), &[1], |_, cell| {
                format!("{},{},{}", spell(cell), cell.number, cell.values())
            }),
        );
        assert_eq!(lab.wells(&format!("cells {flags}"), "plate, well, cells"), wells("P1", 1), "{header}");
        assert_eq!(lab.features(&format!("cells {flags}")), "area; shade");
        lab.imports(&format!("cells {flags}"));
        assert_eq!(lab.wells("imported", "plate, well, cells"), wells("P1", 1));
        assert_eq!(lab.features("imported"), "area; shade");
    }
}

#[test]
fn a_number_is_no_well_without_the_plates_size_or_with_rows_from_zero() {
    let lab = Lab::new();
    lab.write(
        "cells/P1.csv",
        table("WellId,Row,Col,area", &[1], |_, cell| {
            format!("{},{},{},1.5", 12 * (cell.row - 1) + cell.column, cell.row - 1, cell.column - 1)
        }),
    );
    lab.refuses("cells", Failed, &["P1.csv", "row 1, WellId", "\"14\"", "--plate-size"]);
    lab.refuses("cells --plate-size 12", Failed, &["not on a plate of 12 wells"]);
}

#[test]
fn the_well_and_the_site_are_taken_from_an_images_name() {
    type Name = fn(&Cell) -> String;
    let programs: [(&str, Name); 4] = [
        ("Label", |cell| format!("exp_{}_s{}_w1.tif:0001-0203", cell.well(), cell.site)),
        ("Image", |cell| format!("r{:02}c{:02}f{:02}p01-ch1sk1.tiff", cell.row, cell.column, cell.site)),
        ("name", |cell| format!("exp_{}_T0001F{:03}L01A01Z01C01.tif", cell.well(), cell.site)),
        ("file_name", |cell| format!("{} - {}(fld {} wv DAPI).tif", cell.letter(), cell.column, cell.site)),
    ];
    for (column, name) in programs {
        let lab = Lab::new();
        lab.write(
            "cells/P1.csv",
            table(&format!("{column},area,shade"), &[1], |_, cell| format!("{},{}", name(cell), cell.values())),
        );
        lab.refuses("cells", Usage, &["no well column", &format!("add --well-from {column}")]);
        let tables = format!("cells --well-from {column}");
        assert_eq!(lab.wells(&tables, "plate, well, cells"), wells("P1", 1), "{column}");
        let in_second_sites = cells(1).iter().filter(|cell| cell.site == 2).count();
        assert_eq!(lab.cell_rows(&tables, "site").iter().filter(|site| *site == "2").count(), in_second_sites);
        assert_eq!(lab.features(&tables), "area; shade");
    }
}

#[test]
fn a_file_for_each_site_makes_whole_plates() {
    let lab = Lab::new();
    for plate in [1, 2] {
        for ((well, site), own) in cells(plate).iter().into_group_map_by(|cell| (cell.well(), cell.site)) {
            let rows = own.iter().map(|cell| cell.values()).join("\n");
            lab.write(&format!("cells/P{plate}/{well}_s{site}.csv"), format!("area,shade\n{rows}\n"));
        }
    }
    lab.refuses("cells", Usage, &["add --well-from file"]);
    assert_eq!(
        lab.wells("cells --well-from file", "plate, well, cells"),
        format!("{}; {}", wells("P1", 1), wells("P2", 2))
    );
    assert_eq!(lab.features("cells --well-from file"), "area; shade");
}

#[test]
fn a_name_without_a_well_is_refused() {
    let lab = Lab::new();
    lab.csv("cells/P1.csv", "Label,area; B02.tif,1; overview.tif,2");
    lab.refuses("cells --well-from Label", Failed, &["P1.csv", "overview.tif", "no well"]);
}
