//! Tables whose wells are only in the names of images, or of their own files.

use itertools::Itertools;

use crate::plate_tables::{Cell, RUN, WELLS, cells, lab, table, wells};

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
        let lab = lab();
        lab.write(
            "cells/P1.csv",
            table(&format!("{column},area,shade"), &[1], |_, cell| format!("{},{}", name(cell), cell.values())),
        );
        lab.cytofusion(RUN).says(2, &["no well column", &format!("add --well-from {column}")]);
        let tables = format!("--cells cells --well-from {column}");
        assert_eq!(lab.query(&tables, WELLS), wells("P1", 1), "{column}");
        let in_second_sites = cells(1).iter().filter(|cell| cell.site == 2).count();
        assert_eq!(lab.query(&tables, "SELECT count(*) FROM cells WHERE site = 2"), in_second_sites.to_string());
        lab.succeeds(&format!("{RUN} --well-from {column}")).prints(&["2 features"]);
    }
}

#[test]
fn a_file_for_each_site_makes_whole_plates() {
    let lab = lab();
    for plate in [1, 2] {
        for ((well, site), own) in cells(plate).iter().into_group_map_by(|cell| (cell.well(), cell.site)) {
            let rows = own.iter().map(|cell| cell.values()).join("\n");
            lab.write(&format!("cells/P{plate}/{well}_s{site}.csv"), format!("area,shade\n{rows}\n"));
        }
    }
    lab.cytofusion(RUN).says(2, &["add --well-from file"]);
    assert_eq!(lab.query("--cells cells --well-from file", WELLS), format!("{}; {}", wells("P1", 1), wells("P2", 2)));
    lab.succeeds(&format!("{RUN} --well-from file")).prints(&["2 features"]);
}

#[test]
fn a_name_without_a_well_is_refused() {
    let lab = lab();
    lab.csv("cells/P1.csv", "Label,area; B02.tif,1; overview.tif,2");
    lab.cytofusion(&format!("{RUN} --well-from Label")).says(1, &["P1.csv", "overview.tif", "no well"]);
}
