//! Random queries on cells give the answers of DataFusion alone, with our rules on and off, and those of DuckDB.

mod answers;
mod generator;
mod screen;

use std::process::Stdio;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use bytes::Bytes;
use cytofusion::{Config, Context, Rows, Session};
use itertools::Itertools;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use self::answers::Answer;
use self::generator::{Generator, Query};
use self::screen::LAYOUTS;
use crate::lab::Lab;

/// `QUERIES=3000 SEED=7 cargo test --release generated_queries` tries more, and others.
fn queries(count: u64, seed: u64, with_nan: bool) -> Vec<Query> {
    let setting = |name: &str, usual: u64| std::env::var(name).map_or(usual, |value| value.parse().unwrap());
    let mut generator = Generator::new(setting("SEED", seed), with_nan);
    (0..setting("QUERIES", count)).map(|_| generator.query()).collect()
}

fn session(config: Config, settings: &[&str]) -> Session {
    let session = Context::new(config).unwrap().session(None).unwrap();
    settings.iter().for_each(|setting| _ = session.sql(&format!("SET {setting}")).unwrap());
    session
}

#[test]
fn random_queries_give_the_same_with_the_rules_on_and_off() {
    let lab = Lab::new();
    let rows = screen::write(&lab);
    // The reference has the rows in memory, in one partition, so it uses none of our operators.
    let reference = session(Config::default(), &["datafusion.execution.target_partitions = 1"]);
    reference.register("cells", vec![rows]).unwrap();
    let on_files = |layout: &str, partitions: usize, switch: &str| {
        let cells = vec![lab.path(layout).into()];
        let platemap = Some(lab.path("map.csv").into());
        let partitions = format!("datafusion.execution.target_partitions = {partitions}");
        let session = session(Config { cells, platemap, ..Config::default() }, &[&partitions, switch]);
        (format!("{layout}, {partitions}, {switch}"), session)
    };
    let on =
        LAYOUTS.into_iter().zip([2, 3, 1, 4]).map(|(layout, count)| on_files(layout, count, "cytofusion.rules = true"));
    let on = on.collect_vec();
    let off = ["cytofusion.rules = false", "cytofusion.well_scan = false", "cytofusion.well_aggregate = false"];
    let off = off
        .into_iter()
        .zip(LAYOUTS.into_iter().cycle())
        .map(|(switch, layout)| on_files(layout, 3, switch))
        .collect_vec();

    let answer = |session: &Session, query: &Query| {
        session
            .sql(&query.sql)
            .and_then(Rows::into_batch)
            .map(|rows| Answer::of(&rows))
            .map_err(|error| error.to_string())
    };
    let mut faults = Vec::new();
    for (number, query) in queries(240, 1, true).iter().enumerate() {
        let expected = answer(&reference, query);
        for (name, session) in [&on[0], &on[1 + number % 3], &off[number / 3 % 3]] {
            let outcome = expected.clone().and_then(|expected| answer(session, query)?.compare(expected, query));
            faults.extend(outcome.err().map(|fault| format!("{}\n  {name}: {fault}", query.sql)));
        }
    }
    assert!(faults.is_empty(), "{} faults; the shortest:\n{}", faults.len(), shortest(faults));
}

#[test]
#[ignore = "needs Python with DuckDB"]
fn random_queries_give_the_answers_of_duckdb() {
    let lab = Lab::new();
    lab.write_rows("all.parquet", &screen::write(&lab), usize::MAX);
    let queries = queries(1200, 2, false);
    lab.write("queries.sql", queries.iter().map(|query| &query.sql).join("\n"));
    lab.python("tests/generated_queries/duckdb_answers.py", "");

    let mut faults = Vec::new();
    for (number, (query, layout)) in queries.iter().zip(LAYOUTS.into_iter().cycle()).enumerate() {
        let expected = Answer::of(&parquet_rows(std::fs::read(lab.path(&format!("{number}.parquet"))).unwrap()));
        let mut command = lab.command(&format!("sql --cells {layout} --platemap map.csv --threads 2 --format parquet"));
        let output = command.arg(&query.sql).stdin(Stdio::null()).output().unwrap();
        let outcome = match output.status.success() {
            true => Answer::of(&parquet_rows(output.stdout)).compare(expected, query),
            false => Err(String::from_utf8_lossy(&output.stderr).into()),
        };
        faults.extend(outcome.err().map(|fault| format!("{}\n  {layout}: {fault}", query.sql)));
    }
    assert!(faults.is_empty(), "{} faults; the shortest:\n{}", faults.len(), shortest(faults));
}

fn parquet_rows(file: Vec<u8>) -> RecordBatch {
    let reader = ParquetRecordBatchReaderBuilder::try_new(Bytes::from(file)).unwrap();
    let schema = reader.schema().clone();
    concat_batches(&schema, &reader.build().unwrap().map(Result::unwrap).collect_vec()).unwrap()
}

fn shortest(faults: Vec<String>) -> String {
    faults.into_iter().sorted_by_key(|fault| fault.find('\n')).take(12).join("\n")
}
