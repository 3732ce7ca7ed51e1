//! Inputs whose files do not show what they hold: databases in WAL mode, and versioned tables.

use std::fs;

use itertools::Itertools;
use rusqlite::Connection;

use crate::lab::Lab;
use crate::simulation::{SMALL_RUN, small_plate, small_plates};

const RUN: &str = "run cells --controls \"well < 'B'\" --out results";
const CELLS: &str = "SELECT sum(cells) FROM wells";

fn insert(database: &Connection, plate: usize) {
    let as_values = |row: &str| format!("('{}')", row.replace(',', "','"));
    let rows = small_plate(plate, 0).split(';').skip(1).map(as_values).join(",");
    database.execute_batch(&format!("INSERT INTO cells VALUES {rows}")).unwrap();
}

/// A database whose first plate is in the file itself, and that is still open.
fn in_wal_mode(lab: &Lab) -> Connection {
    let database = Connection::open(lab.new_path("cells/screen 100%?.db")).unwrap();
    let table = "CREATE TABLE cells (plate TEXT, well TEXT, ObjectNumber INTEGER, size REAL, shade REAL, shape REAL)";
    database.execute_batch(&format!("PRAGMA journal_mode = WAL; {table}")).unwrap();
    insert(&database, 1);
    database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    database
}

fn names_in(lab: &Lab, folder: &str) -> Vec<String> {
    fs::read_dir(lab.path(folder))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .sorted()
        .collect()
}

#[test]
fn rows_in_the_write_ahead_log_are_noticed() {
    let lab = Lab::new();
    let database = in_wal_mode(&lab);
    let file = fs::File::options().write(true).open(lab.path("cells/screen 100%?.db")).unwrap();
    file.set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();
    lab.succeeds(&format!("{RUN} --settle 1h"));
    insert(&database, 2);
    lab.succeeds(&format!("{RUN} --settle 1h")).says(0, &["changed within the time of --settle"]);
    lab.succeeds(RUN);
    assert_eq!(lab.results(CELLS), "720");
}

/// A read-only folder would show it too, but not to root.
#[test]
fn a_closed_database_is_read_without_writing_beside_it() {
    let lab = Lab::new();
    let database = in_wal_mode(&lab);
    insert(&database, 2);
    for name in ["screen 100%?.db", "screen 100%?.db-wal"] {
        fs::copy(lab.path(&format!("cells/{name}")), lab.new_path(&format!("backup/{name}"))).unwrap();
    }
    drop(database);
    for folder in ["cells", "backup"] {
        let before = names_in(&lab, folder);
        assert_eq!(lab.query(&format!("--cells {folder}"), "SELECT count(*) FROM cells"), "720");
        assert_eq!(names_in(&lab, folder), before);
    }
}

#[test]
fn a_versioned_table_is_refused_by_name() {
    for (log, file, kind) in [
        ("_delta_log/00000000000000000000.json", "part-0.parquet", "Delta Lake"),
        ("_delta_log/00000000000000000000.json", "batch=1/plate=P01/part-0.parquet", "Delta Lake"),
        ("metadata/00001-a1.metadata.json", "data/plate=P01/0.parquet", "Iceberg"),
    ] {
        let lab = small_plates(0);
        lab.parquet(&format!("cells/table/{file}"), &small_plate(1, 0));
        lab.write("cells/table/metadata/notes.json", "{}");
        lab.succeeds(&format!("{SMALL_RUN} --out plain"));
        lab.write(&format!("cells/table/{log}"), "{}");
        for cells in ["cells", "cells/table", "'cells/**/*.parquet'"] {
            lab.cytofusion(&format!("{} --out results", SMALL_RUN.replace("cells", cells)))
                .says(2, &[kind, "plain Parquet"]);
        }
    }
}
