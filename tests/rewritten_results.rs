//! Results that another program has saved again, with other column types.

use std::fs::{self, File};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::DataType;
use itertools::Itertools;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::lab::Lab;
use crate::simulation::{SMALL_RUN, small_plates};

/// A copy of the published tables, in which each column that can take it has the type that `retype` gives.
fn rewritten(retype: fn(&DataType) -> DataType) -> Lab {
    let lab = small_plates(2);
    lab.succeeds(&format!("{SMALL_RUN} --out original"));
    lab.write("results/manifest.json", lab.text("original/manifest.json"));
    for table in lab.tables("original").into_keys().chain(["runs".into(), "inputs".into()]) {
        for file in fs::read_dir(lab.path(&format!("original/{table}"))).unwrap().map(Result::unwrap) {
            let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(file.path()).unwrap()).unwrap();
            let schema = reader.schema().clone();
            let rows = concat_batches(&schema, &reader.build().unwrap().map(Result::unwrap).collect_vec()).unwrap();
            let retyped = |values: &ArrayRef| cast(values, &retype(values.data_type())).unwrap_or(values.clone());
            let columns = schema.fields().iter().map(|field| field.name()).zip(rows.columns().iter().map(retyped));
            let name = format!("results/{table}/{}", file.file_name().display());
            lab.write_rows(&name, &RecordBatch::try_from_iter(columns).unwrap(), 1 << 20);
        }
    }
    lab
}

#[test]
fn wider_types_give_the_same_profiles() {
    let lab = rewritten(|data_type| match data_type {
        DataType::Int32 => DataType::Int64,
        DataType::Utf8 => DataType::LargeUtf8,
        other => other.clone(),
    });
    for kind in ["mean", "binned"] {
        for folder in ["original", "results"] {
            lab.succeeds(&format!("profiles {folder} --kind {kind} --out {folder}.csv"));
        }
        assert_eq!(lab.text("results.csv"), lab.text("original.csv"));
    }
    let sql = "SELECT treatment, wells FROM hit_list";
    assert_eq!(lab.results(sql), lab.query("--results original", sql));
}

#[test]
fn any_types_give_an_answer_or_an_error_and_a_run_mends_them() {
    let retypings: [fn(&DataType) -> DataType; _] = [|_| DataType::Utf8, |_| DataType::Float32, |_| DataType::Boolean];
    for lab in retypings.map(rewritten) {
        for command in [
            "profiles results --kind binned --out profiles.csv",
            "profiles results --normalize percentile --out profiles.csv",
            "sql --results results 'SELECT * FROM bins, hit_list LIMIT 5'",
            "score cells --rules big.txt --out results",
        ] {
            let outcome = lab.cytofusion(command);
            let is_orderly = matches!(outcome.status, Some(0..=2)) && !outcome.stderr.contains("internal error");
            assert!(is_orderly && !outcome.stderr.contains("panicked"), "{command}: {}", outcome.stderr);
        }
        lab.succeeds(&format!("{SMALL_RUN} --out results"));
        lab.assert_identical("original", "results");
    }
}
