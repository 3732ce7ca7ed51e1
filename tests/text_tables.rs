//! Tables of cells as instruments write them and as people save them.

use std::io::Write;

use itertools::Itertools;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::lab::Lab;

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
        assert_eq!(
            lab.query("--cells cells.csv", "SELECT plate, well, drug, dose, area, spots FROM cells"),
            ROWS,
            "{text}"
        );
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
        assert_eq!(lab.query(&format!("--cells {folder}"), "SELECT * FROM cells"), ROWS);
    }
    lab.write("a/cells.csv.gz", &zipped[..zipped.len() - 9]);
    lab.cytofusion("inspect a").says(1, &["cells.csv.gz", "copy or export it again"]);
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
        lab.cytofusion("import cells.csv --out imported").says(1, &phrases).says(1, &["cells.csv"]);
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
    lab.cytofusion("import P.csv --out imported")
        .says(0, &["area has 1 word among its numbers, such as \"#DIV/0!\"", "P.csv"]);

    let exact = lab.query("--cells imported", "SELECT exact FROM cells");
    assert!(exact.split("; ").map(|text| text.parse::<f64>().unwrap()).eq(values));
    assert_eq!(
        lab.query("--cells imported", "SELECT drug, max(count), max(area), max(Metadata_Dose), count(DISTINCT note) FROM cells GROUP BY 1 ORDER BY 1"),
        "1E5,119998.0,119998.25,1.0,1; 1E5x,0.5,,2.5,1"
    );
}

#[test]
fn a_stray_word_never_makes_a_feature_vanish_silently() {
    let lab = Lab::new();
    lab.csv(
        "cells/P1.csv",
        "well,area,mostly_words,drug; A1,1,n.d.,123; A1,error,n.d.,123; A2,3,n.d.,DMSO; A2,4,0.5,DMSO",
    );
    lab.csv("cells/P2.csv", "well,area,mostly_words,drug; A1,5,n.d.,456; A1,7,n.d.,456");
    lab.cytofusion("run cells --controls true --out results")
        .says(0, &["area has 1 word among its numbers, such as \"error\"", "mostly_words is not a feature"]);
    assert_eq!(lab.results("SELECT feature, mean FROM means ORDER BY plate, well"), "area,1.0; area,3.5; area,6.0");
    assert_eq!(lab.results("SELECT drug FROM wells ORDER BY plate, well"), "123; DMSO; 456");
}

fn harmony(plate: &str, population: &str, rows: &str) -> String {
    let header = format!("Row|Column|Timepoint|Field|Object No|X|Bounding Box|Dose|{population} - Area [µm²]|");
    let text = format!(
        "Database Name|Lab\nPlate Name|{plate}\nPopulation|Population - {population}\n\n[Data]\n{header}\n{rows}"
    );
    text.replace('|', "\t").replace(';', "\t\r\n")
}

#[test]
fn harmony_has_its_plate_in_the_preamble_and_its_time_points_apart() {
    let lab = Lab::new();
    let rows = "27|3|0|1|1|9|[1,2]|5|1.5;27|3|1|1|1|9|[1,2]|5|2.5;27|3|0|1|2|9|[1,2]|5|3.5;";
    lab.write("e/Objects_Population - Nuclei.txt", harmony("0042", "Nuclei", rows));
    lab.write("e/PlateResults.txt", "Plate Name\t0042\n[Data]\nRow\tColumn\tNuclei - Number of Objects\n27\t3\t2\n");
    lab.write("e/indexfile.txt", "Row\tColumn\tField\tURL\n27\t3\t1\ta\n27\t3\t2\tb\n");
    lab.succeeds("import e --out imported");
    for source in ["e", "imported"] {
        lab.succeeds(&format!("run {source} --controls 'Dose = 5' --out results"));
        assert_eq!(
            lab.results(
                "SELECT plate, well, feature, mean, cells FROM means JOIN wells USING (plate, well) ORDER BY 1"
            ),
            "0042@0,AA03,Nuclei - Area [µm²],2.5,2; 0042@1,AA03,Nuclei - Area [µm²],2.5,1"
        );
    }

    lab.write("e/Objects_Population - Spots.txt", harmony("0042", "Spots", "27|3|0|2|7|9|[1,2]|5|0.1;"));
    lab.cytofusion("inspect e").says(2, &["several populations", "--object: Nuclei, Spots"]);
    assert_eq!(lab.query("--cells e --object spots", "SELECT count(*) FROM cells"), "1");
}

#[test]
fn a_folders_other_tables_are_not_taken_for_cells() {
    let lab = Lab::new();
    lab.write("e/day1.csv", CLEAN);
    lab.csv("e/well means.csv", "plate,well,area; 001,A1,625; 001,B2,0");
    lab.csv("e/counts.csv", "plate,well,cell_number,area; 001,A1,2,625; 001,B2,1,0");
    lab.cytofusion("inspect e").prints(&["3 cells", "passed over 2 files", "well means.csv"]);
    lab.csv(
        "f/wells.csv",
        "ScreenName,MeasurementID,WellName,cell_number,area,Number of Analyzed Fields; S,1,A1,2,625,4",
    );
    lab.parquet("f/P.parquet", "well,area; A1,1; A1,2");
    lab.cytofusion("inspect f").prints(&["1 source (Parquet)"]);
}

#[test]
fn one_corrupt_file_among_many_is_named_and_the_rest_finish() {
    let lab = Lab::new();
    (1..=30).for_each(|plate| lab.write(&format!("e/{plate}.csv"), CLEAN.replace("001", &format!("P{plate}"))));
    lab.write("e/7.csv", &CLEAN[..CLEAN.len() - 12]);
    lab.cytofusion("import e --out imported").says(3, &["7.csv", "line 4"]).prints(&["87 cells written", "29 plates"]);
    lab.cytofusion("run e --controls true --out results").says(3, &["7.csv"]).prints(&["29 plates"]);
}

#[test]
fn cells_without_wells_can_be_imported_and_queried() {
    let lab = Lab::new();
    lab.csv("slide.csv", "class,area; a,1; b,2");
    lab.succeeds("import slide.csv --out imported");
    assert_eq!(lab.query("--cells imported", "SELECT plate, well, area FROM cells"), "slide,,1.0; slide,,2.0");
    lab.cytofusion("run imported --controls true --out results").says(2, &["no well column", "--well"]);
}
