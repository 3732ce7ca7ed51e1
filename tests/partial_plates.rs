//! A plate that is there only in part never passes for whole.

use std::fs;

use itertools::{Itertools, iproduct};

use crate::lab::Lab;
use crate::simulation::{SMALL_RUN, small_plate, small_plates};

const STATES: &str = "SELECT plate, state, cells FROM plates ORDER BY 1";

fn run(options: &str) -> String {
    format!("{SMALL_RUN} --out results {options}")
}

/// The header and the first `cells` of a small plate.
fn cut(plate: usize, cells: usize) -> String {
    small_plate(plate, 0).split(';').take(cells + 1).join(";")
}

fn in_text(plates: usize) -> Lab {
    let lab = small_plates(0);
    (1..=plates).for_each(|plate| lab.csv(&format!("cells/P0{plate}.csv"), &small_plate(plate, 0)));
    lab
}

#[test]
fn a_plate_that_shrinks_is_stale_until_it_is_accepted() {
    for (options, cells) in [("", 170), ("", 359), ("--where 'shade < 9'", 355)] {
        let lab = in_text(2);
        lab.succeeds(&run(options));
        lab.csv("cells/P02.csv", &cut(2, cells));
        for _ in 0..2 {
            lab.cytofusion(&run(options)).says(3, &["P02 has shrunk", "360 rows", "P02.csv", "--accept-partial"]);
            assert_eq!(lab.results(STATES), "P01,done,360; P02,stale,360");
        }
        lab.succeeds(&run(&format!("{options} --accept-partial")));
        lab.succeeds(&run(options));
        assert_eq!(lab.results(STATES), format!("P01,done,360; P02,done,{cells}"));
    }
}

#[test]
fn a_plate_that_is_segmented_again_has_not_shrunk() {
    let lab = in_text(2);
    lab.succeeds(&run(""));
    lab.csv("cells/P02.csv", &(cut(2, 350) + ";P02,A1,31,1,1,1"));
    lab.succeeds(&run(""));
    assert_eq!(lab.results(STATES), "P01,done,360; P02,done,351");
}

#[test]
fn plates_that_are_cut_from_a_shared_file_keep_their_rows() {
    let lab = small_plates(0);
    let all = |plates: usize| {
        (2..=plates).fold(small_plate(1, 0), |all, plate| all + ";" + small_plate(plate, 0).split_once(';').unwrap().1)
    };
    lab.csv("cells/all.csv", &all(3));
    lab.succeeds(&run(""));
    lab.csv("cells/all.csv", &all(2).split(';').take(500).join(";"));
    lab.cytofusion(&run("")).says(3, &["P02 has shrunk"]);
    assert_eq!(lab.results(STATES), "P01,done,360; P02,stale,360; P03,archived,360");

    // A barcode that is mended names the same cells.
    lab.csv("cells/all.csv", &all(3).replace("P03", "P04"));
    lab.succeeds(&run(""));
    assert_eq!(lab.results(STATES), "P01,done,360; P02,done,360; P04,done,360");
}

#[test]
fn a_new_plate_that_stops_part_of_the_way_is_not_done() {
    for (plates, status) in [(1, 1), (2, 3)] {
        let lab = in_text(plates);
        lab.csv("cells/P01.csv", &cut(1, 220));
        lab.cytofusion(&run("")).says(status, &["P01 stops at well B02", "4 wells", "P01.csv", "--accept-partial"]);
        lab.succeeds(&run("--exclude-wells \"plate = 'P01' AND well > 'B02'\"").replace("results", "other"));
        lab.succeeds(&run("--accept-partial"));
        lab.succeeds(&run(""));
    }
}

#[test]
fn a_whole_file_that_stops_part_of_the_way_is_analysed_and_marked() {
    let lab = small_plates(2);
    lab.parquet("cells/P02.parquet", &cut(2, 240));
    for _ in 0..2 {
        lab.succeeds(&run("")).says(0, &["marked partial: P02", "stops at well B02"]);
        assert_eq!(lab.results(STATES), "P01,done,360; P02,partial,240");
    }
    lab.succeeds(&run("--accept-partial"));
    lab.succeeds(&run(""));
    assert_eq!(lab.results(STATES), "P01,done,360; P02,done,240");
}

#[test]
fn wells_that_were_never_meant_to_have_cells_are_not_missed() {
    let lab = in_text(2);
    (1..=2).for_each(|plate| lab.csv(&format!("cells/P0{plate}.csv"), &cut(plate, 240)));
    lab.succeeds(&run(""));

    let lab = in_text(2);
    lab.csv("cells/P02.csv", &cut(2, 240));
    let empty =
        |map: String, well: usize| map.replace(&format!("P02,B{well},drug{well}"), &format!("P02,B{well},empty"));
    lab.write("map.csv", (3..=6).fold(lab.text("map.csv"), empty));
    lab.succeeds(&run(""));
}

#[test]
fn a_new_plate_is_not_done_while_a_file_that_may_be_part_of_it_cannot_be_read() {
    let site = |plate: usize, site: u64| {
        small_plate(plate, site).replace("plate,", "site,plate,").replace(";P0", &format!(";{site},P0"))
    };
    for (files, states) in [
        (["a/1", "a/2", "a/3", "b/1", "b/2"], "P01,failed,; P02,done,720"),
        (["x/P01/s/1", "x/P01/s/2", "x/P01/t/3", "x/P02/s/1", "x/P02/s/2"], "P01,failed,; P02,done,720"),
        (["a/1", "a/2", "c/3", "b/1", "b/2"], "P01,done,720; P02,done,720"),
        (["P01_1", "P01_2", "other", "P02_1", "P02_2"], "P01,done,720; P02,done,720"),
    ] {
        let lab = small_plates(0);
        for (file, (plate, number)) in files.iter().zip([(1, 1), (1, 2), (1, 3), (2, 1), (2, 2)]) {
            lab.parquet(&format!("cells/{file}.parquet"), &site(plate, number));
        }
        lab.write(&format!("cells/{}.parquet", files[2]), "PAR1 and half a file");
        lab.cytofusion(&run("")).says(3, &[files[2]]);
        assert_eq!(lab.results(STATES), states, "{files:?}");
    }
}

const TOXIC: &str = "SELECT treatment FROM hits WHERE is_toxic ORDER BY 1";

/// Two plates of 24 wells with 100 numbered cells, of which those that `is_exported` are written.
fn export(is_exported: impl Fn(&str, usize) -> bool) -> Lab {
    let lab = Lab::new();
    let wells = iproduct!(['A', 'B'], 1..=12).map(|(row, column)| format!("{row}{column:02}")).collect_vec();
    let cells =
        iproduct!(1..=2, wells.iter().enumerate(), 1..=100).filter(|&(_, (_, well), cell)| is_exported(well, cell));
    let size = |seed: usize| cytofusion_core::seeded(seed) % 1000;
    let lines = cells.map(|(plate, (place, well), cell)| {
        format!("P{plate},{well},{cell},{}.5", size(100_000 * plate + 1000 * place + cell))
    });
    lab.csv("cells.csv", &format!("plate,well,ObjectNumber,size;{}", lines.format(";")));
    lab.succeeds("run cells.csv --controls \"well < 'B'\" --treatment well --out results");
    lab
}

#[test]
fn a_well_that_the_export_leaves_nearly_empty_is_not_toxic() {
    // Half of the cells are infected. B01 protects nearly all, and B02 kills all but six.
    let lab = export(|well, cell| match well {
        "B01" => cell % 30 == 0,
        "B02" => cell % 2 == 0 && cell <= 6,
        _ => cell % 2 == 0,
    });
    assert_eq!(lab.results(TOXIC), "B02");
    assert!(
        lab.results("SELECT remark FROM hits WHERE treatment = 'B01'").contains("leaves out most cells of 2 wells")
    );
    assert!(lab.results("SELECT remark FROM hits WHERE treatment = 'B02'").contains("nearly empty"));
}

#[test]
fn a_table_of_cells_that_was_never_written_is_no_empty_well() {
    let lab = Lab::new();
    for (row, column) in iproduct!(['A', 'B'], 1..=12) {
        let folder = format!("cells/{row}{column:02}-1");
        lab.csv(
            &format!("{folder}/Image.csv"),
            &format!("ImageNumber,Metadata_Plate,Metadata_Well; 1,P1,{row}{column}"),
        );
        let cells = (1..=40).map(|cell| format!(";1,{cell},{}.5", cytofusion_core::seeded((row, column, cell)) % 1000));
        lab.csv(&format!("{folder}/Cells.csv"), &format!("ImageNumber,ObjectNumber,size{}", cells.format("")));
    }
    fs::write(lab.path("cells/B05-1/Cells.csv"), "").unwrap();
    lab.csv("cells/B07-1/Cells.csv", "ImageNumber,ObjectNumber,size;");
    lab.succeeds("run cells --controls \"well < 'B'\" --out results").says(0, &["1 empty file", "B05-1"]);
    assert_eq!(lab.results(TOXIC), "P1/B07");
}
