//! Exports that are too large to be kept parsed, and files whose plates are interleaved.

use std::fmt::Write;
use std::fs;

use itertools::{Itertools, iproduct};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::lab::Lab;
use crate::plate_tables::{RUN, lab};

const FEATURES: usize = 30;

/// The header, and the lines of a plate of 12 wells of `cells` each.
fn plate(plate: usize, cells: usize) -> (String, Vec<String>) {
    let mut random = ChaCha8Rng::seed_from_u64(plate as u64);
    let line = |(row, column, number)| {
        let mut line = format!("P{plate},{row}{column:02},{number}");
        (0..FEATURES).for_each(|_| write!(line, ",{}", random.random::<f64>()).unwrap());
        line
    };
    let header = format!("plate,well,ObjectNumber,{}", (0..FEATURES).map(|feature| format!("f{feature}")).join(","));
    (header, iproduct!(['B', 'C'], 2..=7, 1..=cells).map(line).collect())
}

fn write_database(lab: &Lab, name: &str, header: &str, lines: &[String]) {
    let database = rusqlite::Connection::open(lab.new_path(name)).unwrap();
    let rows = lines
        .iter()
        .map(|line| format!("('{})", line.replacen(',', "'|'", 1).replacen(',', "',", 1).replace('|', ",")));
    let inserts = rows.map(|row| format!("INSERT INTO cells VALUES {row};")).join("");
    database.execute_batch(&format!("BEGIN; CREATE TABLE cells ({header}); {inserts} COMMIT;")).unwrap();
}

#[test]
fn sources_that_are_parsed_on_demand_give_what_parquet_gives() {
    let lab = lab();
    for number in 1..=4 {
        // The first has several blocks.
        let (header, lines) = plate(number, if number == 1 { 2600 } else { 150 });
        let text = format!("{header}\r\n{}", lines.join("\r\n"));
        lab.parquet(&format!("parquet/P{number}.parquet"), &text.replace("\r\n", ";"));
        match number {
            1 => lab.write("cells/P1.csv", format!("\u{feff}{text}")),
            2 => lab.write("cells/P2.csv", text.replace("P2", "\"P2\"").replace("\r\n", "\r\n,,\r\n")),
            3 => lab.write(
                "cells/P3.csv",
                [0xFEFF].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect_vec(),
            ),
            _ => write_database(&lab, "plate4.sqlite", &header, &lines),
        }
    }
    lab.write("late.txt", "IF (f29 > 0.5, [1.0, -1.0], [-1.0, 1.0])");
    lab.succeeds("import cells plate4.sqlite --out imported");
    for flags in ["--rules late.txt", "--control-group screen --where 'f20 < 0.9'", "--features f25,f3"] {
        lab.succeeds(&format!("{} {flags}", RUN.replace("cells", "parquet").replace("results", "expected")));
        for cells in ["cells plate4.sqlite", "imported"] {
            lab.succeeds(&format!("{} {flags}", RUN.replace("cells", cells)));
            lab.assert_identical("expected", "results");
        }
    }
    let sql = "SELECT plate, min(f28), max(f9), count(f17) FROM cells GROUP BY 1 ORDER BY 1";
    assert_eq!(lab.query("--cells cells --cells plate4.sqlite", sql), lab.query("--cells parquet", sql));
    let train = |cells: &str| {
        lab.succeeds(&format!("train {cells} --class 'f21 + f22 > 1' --where 'f23 < 0.02' --max-rules 3")).stdout
    };
    assert_eq!(train("cells plate4.sqlite"), train("parquet"));
}

#[test]
fn a_query_parses_only_the_measurements_that_it_reads() {
    let lab = lab();
    for number in 1..=2 {
        let (header, mut lines) = plate(number, 400);
        let last = lines.pop().unwrap();
        let flaw = if number == 1 { "overflow" } else { "\"0,5\"" };
        lines.push(format!("{},{flaw}", last.rsplit_once(',').unwrap().0));
        lab.write(&format!("cells/P{number}.csv"), format!("{header}\n{}", lines.join("\n")));
    }
    assert_eq!(lab.query("--cells cells", "SELECT count(f28) FROM cells"), "9600");
    lab.cytofusion("sql --cells cells \"SELECT count(f29) FROM cells WHERE plate = 'P1'\"")
        .says(0, &["f29", "\"overflow\""])
        .prints(&["4799"]);
    lab.cytofusion(RUN).says(3, &["f29 has words among its numbers", "P2.csv", "decimal comma"]);
}

#[test]
fn interleaved_plates_are_imported_each_in_the_order_of_its_rows() {
    let lab = lab();
    let mut lines = (1..=7).flat_map(|number| plate(number, 20).1).collect_vec();
    lines.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    lab.parquet("whole/all.parquet", &format!("{};{}", plate(1, 0).0, lines.join(";")));
    lab.write_rows("cells/all.parquet", &lab.read_rows("whole"), 300);
    lab.succeeds("import cells --out imported").prints(&["7 plates"]);
    assert_eq!(
        fs::read_dir(lab.path("imported"))
            .unwrap()
            .filter(|file| file.as_ref().unwrap().path().extension().is_some_and(|kind| kind == "parquet"))
            .count(),
        7
    );
    for number in 1..=7 {
        let expected = lines.iter().filter(|line| line.starts_with(&format!("P{number},"))).join("; ");
        let found = lab.query(&format!("--cells imported/P{number}.parquet --threads 1"), "SELECT * FROM cells");
        let numbers = |rows: &str| {
            rows.split([',', ';']).map(|value| value.trim().parse::<f64>().map_err(|_| value.to_owned())).collect_vec()
        };
        assert!(numbers(&found) == numbers(&expected), "P{number}");
    }
}
