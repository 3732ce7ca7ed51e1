//! Runs `sql/*.slt` on the sample screen, with several partition counts and batch sizes, so that
//! every aggregate goes through update, state and merge.

use arrow::util::display::{ArrayFormatter, FormatOptions};

use cytofusion::{Config, Context, Error, Session};
use itertools::Itertools;
use sqllogictest::{DB, DBOutput, DefaultColumnType, Runner};

use crate::lab::repository;

struct Database(Session);

impl DB for Database {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        let batches = self.0.sql(sql)?;
        let types = vec![DefaultColumnType::Any; batches.schema().fields().len()];
        let options = FormatOptions::new().with_null("NULL");
        let mut rows = Vec::new();
        for batch in batches {
            let batch = batch?;
            let columns = batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options).unwrap());
            let columns = columns.collect_vec();
            rows.extend((0..batch.num_rows()).map(|row| columns.iter().map(|c| c.value(row).to_string()).collect()));
        }
        Ok(DBOutput::Rows { types, rows })
    }
}

fn connect(partitions: usize, batch_size: usize) -> Result<Database, Error> {
    let sample = repository().join("data-samples");
    let config = Config {
        cells: vec![sample.join("cells").into()],
        platemap: Some(sample.join("platemap.csv").into()),
        ..Config::default()
    };
    let mut database = Database(Context::new(config)?.session(None)?);
    database.run(&format!("SET datafusion.execution.target_partitions = {partitions}"))?;
    database.run(&format!("SET datafusion.execution.batch_size = {batch_size}"))?;
    Ok(database)
}

#[test]
fn sql_behaves_as_specified() {
    for file in std::fs::read_dir(repository().join("tests/sql")).unwrap() {
        let path = file.unwrap().path();
        for (partitions, batch_size) in [(1, 8192), (3, 2), (8, 17)] {
            if let Err(error) = Runner::new(|| std::future::ready(connect(partitions, batch_size))).run_file(&path) {
                panic!("with {partitions} partitions and batches of {batch_size}: {}", error.display(false));
            }
        }
    }
}
