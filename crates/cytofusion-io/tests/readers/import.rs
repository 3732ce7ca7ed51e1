//! What `import` leaves in its folder, the first time and later.

use std::fs;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use cytofusion_core::ErrorKind::Failed;
use cytofusion_core::{Config, Input, Resources};
use cytofusion_io::Inputs;
use itertools::Itertools;

use crate::lab::{Lab, assert_has};

/// The plate and the area of each imported cell, in order of plate, site and number.
#[track_caller]
fn imported(lab: &Lab) -> String {
    let rows = lab.cell_rows("imported", "plate, site, ObjectNumber, area").into_iter().sorted();
    rows.map(|row| row.split(',').step_by(3).join(",")).join("; ")
}

#[track_caller]
fn import(lab: &Lab, sources: &str) -> String {
    lab.imports(sources);
    imported(lab)
}

fn site(lab: &Lab, name: &str, plate: &str, site: u32, area: u32) {
    lab.csv(name, &format!("plate,well,site,ObjectNumber,area; {plate},A1,{site},1,{area}; {plate},A1,{site},2,0"));
}

#[test]
fn importing_twice_doubles_nothing() {
    let lab = Lab::new();
    site(&lab, "e/a.csv", "P", 1, 10);
    site(&lab, "copy.csv", "P", 1, 10);
    for sources in ["e", "e", "e/a.csv e/../e/a.csv", "copy.csv", "e"] {
        assert_eq!(import(&lab, sources), "P,10.0; P,0.0");
    }
    assert_eq!(import(&lab, "e --plate-from file"), "a,10.0; a,0.0");
}

#[test]
fn a_plate_that_arrives_in_pieces_loses_none() {
    let lab = Lab::new();
    site(&lab, "e/a.csv", "P", 1, 10);
    site(&lab, "e/b.csv", "P", 2, 20);
    assert_eq!(import(&lab, "e/a.csv"), "P,10.0; P,0.0");
    assert_eq!(import(&lab, "e/b.csv"), "P,10.0; P,0.0; P,20.0; P,0.0");
    assert_eq!(import(&lab, "e"), "P,10.0; P,0.0; P,20.0; P,0.0");
    assert!(!lab.path("imported/P+2.parquet").exists());
    lab.refuses_import("e/a.csv", Failed, &["already holds some of the same cells", "together"]);
    assert_eq!(imported(&lab), "P,10.0; P,0.0; P,20.0; P,0.0");
}

#[test]
fn a_changed_source_replaces_its_own_plate_and_no_other() {
    let lab = Lab::new();
    site(&lab, "export.csv", "P", 1, 10);
    import(&lab, "export.csv");
    site(&lab, "export.csv", "P", 1, 555);
    assert_eq!(import(&lab, "export.csv"), "P,555.0; P,0.0");
    site(&lab, "export.csv", "Q", 1, 7);
    assert_eq!(import(&lab, "export.csv"), "P,555.0; P,0.0; Q,7.0; Q,0.0");
}

#[test]
fn no_input_and_no_other_file_is_touched() {
    let lab = Lab::new();
    site(&lab, "e/a.csv", "P", 1, 10);
    assert_has(&lab.import("e", "e").unwrap_err().to_string(), &["holds the sources too"]);
    lab.write("e/out/P.parquet", "mine");
    for _ in 0..2 {
        assert_eq!(lab.import("e", "e/out").unwrap().cells_written, 2);
    }
    assert_eq!(fs::read(lab.path("e/out/P.parquet")).unwrap(), b"mine");
}

#[test]
fn another_table_of_the_same_name_leaves_the_earlier_plate() {
    let folder = tempfile::tempdir().unwrap();
    let resources = Resources::new(None, None).unwrap();
    for plate in ["P1", "P2"] {
        let columns: [(&str, ArrayRef); _] = [
            ("plate", Arc::new(StringArray::from(vec![plate; 2]))),
            ("well", Arc::new(StringArray::from(vec!["A01", "A02"]))),
            ("area", Arc::new(Float64Array::from(vec![1.5, 2.5]))),
        ];
        let table = Input::Table { name: "cells".into(), batches: vec![RecordBatch::try_from_iter(columns).unwrap()] };
        let config = Config { cells: vec![table], ..Config::default() };
        let imported = cytofusion_io::import(&Inputs::new(&config, &resources), folder.path()).unwrap();
        assert_eq!((imported.cells_written, imported.replaced), (2, 0), "{plate}");
    }
    assert!(folder.path().join("P1.parquet").exists());
}
