//! Tables of cells as instruments write them and as people save them.

use std::io::Write;

use cytofusion_core::ErrorKind::Failed;
use itertools::Itertools;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::lab::{Lab, assert_has};

const CLEAN: &str =
    "plate,well,drug,dose,area,spots\n001,A1,none,0,1.5,3\n001,A1,none,0,1250.25,\n001,B2,taxol,0.5,-0.125,7\n";
const ROWS: &str = "001,A01,none,0.0,1.5,3.0; 001,A01,none,0.0,1250.25,; 001,B02,taxol,0.5,-0.125,7.0";

#[test]
fn however_a_table_is_saved_it_has_the_same_cells() {
    let semicolons = CLEAN.replace(',', ";").replace('.', ",");
    let quoted =
        |text: &str, separator| text.lines().map(|line| format!("\"{}\"", line.replace(separator, "\",\""))).join("\n");
    for text in [
        CLEAN.into(),
        CLEAN.trim_end().into(),
        semicolons.clone(),
        semicolons.replace("1250", "1.250"),
        quoted(&semicolons, ';'),
        quoted(CLEAN, ',').replace("1250", "1,250"),
        CLEAN.replace(',', "\t").replace('\n', "\t\n"),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        format!("Screen 5, second try\nWell,A1\n\n{CLEAN}"),
        format!("Screen 5;;;;;\n;;;;;\n{semicolons}"),
        format!("sep=;\n{semicolons}"),
        CLEAN.replace('\n', "\n\n,,,,,\n"),
        CLEAN.replace(',', " , "),
        CLEAN.replace("plate,well", "PLATE,Well"),
        CLEAN.replace("25,\n", "25,NA\nplate,well,drug,dose,area,spots\n"),
        CLEAN
            .lines()
            .enumerate()
            .map(|(row, line)| if row == 0 { format!(",{line}") } else { format!("{row},{line}") })
            .join("\n"),
    ] {
        let lab = Lab::new();
        lab.write("cells.csv", &text);
        assert_eq!(lab.cells("cells.csv", "plate, well, drug, dose, area, spots"), ROWS, "{text}");
    }
}

#[test]
fn gzip_and_utf_16_with_its_mark() {
    let lab = Lab::new();
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(CLEAN.as_bytes()).unwrap();
    let zipped = zipped.finish().unwrap();
    lab.write("a/cells.csv.gz", &zipped);
    lab.write("b/cells.txt", format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect_vec());
    for folder in ["a", "b"] {
        assert_eq!(lab.cells(folder, "plate, well, drug, dose, area, spots"), ROWS);
    }
    lab.write("a/cells.csv.gz", &zipped[..zipped.len() - 9]);
    lab.refuses("a", Failed, &["cells.csv.gz", "copy or export it again"]);
}

#[test]
fn what_cannot_be_read_one_way_is_refused() {
    for (text, phrases) in [
        (&b"well\tarea\nA1\t1,250\nA1\t7\n"[..], ["area has 1,250", "decimal or may mark thousands"]),
        (b"well;area;dna\nA1;0,5;1.250\n", ["area has 0,5", "dna has decimal points"]),
        (b"well,area,dna\r\nA1,1,2\r\n\r\nA1,3", ["line 4 has 2 values", "cut short"]),
        (b"well,area\nA1,1\nA1,1,5\n", ["line 3 has 3 values", "quotes"]),
        (b"well,area [\xb5m]\nA1,1\n", ["not UTF-8", "save it as UTF-8"]),
        (b"well,area,area\nA1,1,2\n", ["two columns named area", "rename"]),
        (b"well,area\nA1,1\nTotal,1\n", ["\"Total\" is not a well", "--well"]),
        (b"1,2\n3,4\n", ["no header", "names the columns"]),
        (b"", ["it is empty", "leave it out"]),
    ] {
        let lab = Lab::new();
        lab.write("cells.csv", text);
        lab.refuses_import("cells.csv", Failed, &[&phrases[..], &["cells.csv"]].concat());
    }
}

/// Several blocks long, with quoted line breaks for a block to end in.
#[test]
fn a_long_table_keeps_every_value_whatever_turns_up_late() {
    let lab = Lab::new();
    let rows = 120_000;
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let values = (0..rows).map(|_| f64::from_bits(random.random::<u64>() >> 2)).collect_vec();
    let note = "two\n\"\"lines\"\" ".repeat(20);
    let lines = values.iter().enumerate().map(|(row, value)| match rows - row {
        1 => format!("B1,{value:e},0.5,#DIV/0!,1E5x,\"{note}\",2.5"),
        _ => format!("A1,{value:e},{row},{row}.25,1E5,\"{note}\",1"),
    });
    lab.write("P.csv", format!("well,exact,count,area,drug,note,Metadata_Dose\n{}", lines.format("\n")));
    assert_has(
        &lab.imports("P.csv").warnings.iter().join("\n"),
        &["area has 1 word among its numbers, such as \"#DIV/0!\"", "P.csv"],
    );

    let exact = lab.cells("imported", "exact");
    assert!(exact.split("; ").map(|text| text.parse::<f64>().unwrap()).eq(values));
    let others = lab.cell_rows("imported", "drug, count, area, Metadata_Dose");
    assert_eq!(others[rows - 2..], ["1E5,119998.0,119998.25,1.0", "1E5x,0.5,,2.5"]);
    assert!(lab.cell_rows("imported", "note").iter().all_equal());
}

#[test]
fn a_folders_other_tables_are_not_taken_for_cells() {
    let lab = Lab::new();
    lab.write("e/day1.csv", CLEAN);
    lab.csv("e/well means.csv", "plate,well,area; 001,A1,625; 001,B2,0");
    lab.csv("e/counts.csv", "plate,well,cell_number,area; 001,A1,2,625; 001,B2,1,0");
    assert_eq!(lab.cells("e", "well"), "A01; A01; B02");
    assert_has(&lab.warnings("e"), &["passed over 2 files", "well means.csv"]);
    lab.csv(
        "f/wells.csv",
        "ScreenName,MeasurementID,WellName,cell_number,area,Number of Analyzed Fields; S,1,A1,2,625,4",
    );
    lab.parquet("f/P.parquet", "well,area; A1,1; A1,2");
    assert_eq!(lab.cells("f", "plate, area"), "P,1; P,2");
}
