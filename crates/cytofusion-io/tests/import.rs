//! Importing into a folder that holds an earlier import.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use cytofusion_core::{Config, Input, Resources};
use cytofusion_io::{Inputs, import};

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
        let imported = import(&Inputs::new(&config, &resources), folder.path()).unwrap();
        assert_eq!((imported.cells_written, imported.replaced), (2, 0), "{plate}");
    }
    assert!(folder.path().join("P1.parquet").exists());
}
