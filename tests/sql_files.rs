//! Runs `sql/*.slt` on the sample screen, with several partition counts and batch sizes, so that
//! every aggregate goes through update, state and merge.

use arrow::util::display::{ArrayFormatter, FormatOptions};
use async_trait::async_trait;
use cytofusion_engine::sql::{Session, parse, session};
use cytofusion_engine::{Analysis, Error, from_datafusion};
use cytofusion_screen::Inputs;
use itertools::Itertools;
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Runner};

use crate::lab::repository;

struct Database(Session);

#[async_trait]
impl AsyncDB for Database {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        let frame = self.0.plan(parse(sql)?.remove(0)).await?;
        let types = vec![DefaultColumnType::Any; frame.schema().fields().len()];
        let batches = frame.collect().await.map_err(|error| from_datafusion("the query failed", &error))?;
        let (options, mut rows) = (FormatOptions::new().with_null("NULL"), Vec::new());
        for batch in batches {
            let columns = batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options).unwrap());
            let columns = columns.collect_vec();
            rows.extend((0..batch.num_rows()).map(|row| columns.iter().map(|c| c.value(row).to_string()).collect()));
        }
        Ok(DBOutput::Rows { types, rows })
    }

    async fn shutdown(&mut self) {}
}

async fn connect(partitions: usize, batch_size: usize) -> Result<Database, Error> {
    let sample = repository().join("data-samples");
    let inputs =
        Inputs { cells: vec![sample.join("cells")], platemap: Some(sample.join("platemap.csv")), ..Inputs::default() };
    let mut database = Database(session(&Analysis { inputs, ..Analysis::default() }, None, None).await?);
    database.run(&format!("SET datafusion.execution.target_partitions = {partitions}")).await?;
    database.run(&format!("SET datafusion.execution.batch_size = {batch_size}")).await?;
    Ok(database)
}

#[tokio::test(flavor = "multi_thread")]
async fn sql_behaves_as_specified() {
    for file in std::fs::read_dir(repository().join("tests/sql")).unwrap() {
        let path = file.unwrap().path();
        for (partitions, batch_size) in [(1, 8192), (3, 2), (8, 17)] {
            if let Err(error) = Runner::new(|| connect(partitions, batch_size)).run_file_async(&path).await {
                panic!("with {partitions} partitions and batches of {batch_size}: {}", error.display(false));
            }
        }
    }
}
