//! Writing the rows of a query to standard output.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write, stdout};
use std::path::Path;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::json::WriterBuilder;
use arrow::json::writer::JsonArray;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use arrow::util::pretty::pretty_format_batches_with_options;
use clap::ValueEnum;
use cytofusion_engine::{Error, Result, from_datafusion};
use cytofusion_screen::{as_plain_text, replace_file};
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::executor::block_on;
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

/// A table is aligned, and so held in memory, about this many rows at a time.
const TABLE_ROWS: usize = 10_000;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Table,
    /// Text that a spreadsheet would run as a formula gets a leading '
    Csv,
    /// CSV with all text exactly as it is
    RawCsv,
    Json,
    Parquet,
}

type Outcome = Result<(), Box<dyn std::error::Error>>;
type Out<'a> = &'a mut (dyn Write + Send);

impl Format {
    pub async fn print(self, rows: SendableRecordBatchStream) -> Result<()> {
        self.write(rows, self.stdout()?).await
    }

    pub fn print_rows(self, rows: RecordBatch) -> Result<()> {
        block_on(self.write(stream(rows), self.stdout()?))
    }

    /// Writes a file in the format that its name asks for, whole or not at all.
    pub fn save(rows: RecordBatch, path: &Path) -> Result<()> {
        let format = Self::of_file(path)?;

        replace_file(path, |file| {
            block_on(format.write(stream(rows), file))
                .map_err(|error| Error::cannot_write(path, error.details.join("; ")))
        })
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "csv" => Ok(Self::Csv),
            "json" => Ok(Self::Json),
            "parquet" => Ok(Self::Parquet),
            _ => Err(Error::usage(format!("the name {} does not show a format", path.display()))
                .detail("end it in .parquet, .csv or .json")),
        }
    }

    fn stdout(self) -> Result<Stdout> {
        if self == Self::Parquet && stdout().is_terminal() {
            return Err(Error::usage("Parquet is not text for a terminal").detail("add > FILE.parquet to the command"));
        }
        Ok(Stdout)
    }

    async fn write(self, mut rows: SendableRecordBatchStream, mut out: impl Write + Send) -> Result<()> {
        let outcome = match self {
            Self::Table => table(&mut rows, &mut out).await,
            Self::Csv => csv(&mut rows, &mut out, as_plain_text).await,
            Self::RawCsv => csv(&mut rows, &mut out, |text| text.into()).await,
            Self::Json => json(&mut rows, &mut out).await,
            Self::Parquet => parquet(&mut rows, &mut out).await,
        };
        outcome.map_err(|error| match error.downcast_ref() {
            Some(error) => query_failed(error),
            None => Error::failed("cannot write the rows").detail(error),
        })
    }
}

fn query_failed(error: &DataFusionError) -> Error {
    from_datafusion("the query failed", error)
}

fn stream(rows: RecordBatch) -> SendableRecordBatchStream {
    Box::pin(RecordBatchStreamAdapter::new(rows.schema(), futures::stream::iter([Ok(rows)])))
}

/// Standard output, whose reader may leave early, as `head` does. That ends the program quietly.
pub struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        stdout().write(bytes).inspect_err(leave_if_closed)
    }

    fn flush(&mut self) -> io::Result<()> {
        stdout().flush().inspect_err(leave_if_closed)
    }
}

fn leave_if_closed(error: &io::Error) {
    if error.kind() == io::ErrorKind::BrokenPipe {
        std::process::exit(0);
    }
}

/// Prints the outcome of work that is done, which a closed pipe does not undo.
pub fn report(lines: &[String]) {
    let _ = writeln!(stdout(), "{}", lines.join("\n"));
}

pub fn aligned(batches: &[RecordBatch]) -> Result<String> {
    Ok(pretty_format_batches_with_options(batches, &FormatOptions::new().with_null("NULL"))?.to_string())
}

fn print_table(schema: SchemaRef, mut batches: Vec<RecordBatch>, out: Out) -> Outcome {
    // Gives a table with no rows its header.
    batches.push(RecordBatch::new_empty(schema));
    Ok(writeln!(out, "{}", aligned(&batches)?)?)
}

async fn table(rows: &mut SendableRecordBatchStream, out: Out<'_>) -> Outcome {
    let mut page: Vec<RecordBatch> = Vec::new();
    while let Some(batch) = rows.try_next().await? {
        if page.iter().map(RecordBatch::num_rows).sum::<usize>() >= TABLE_ROWS {
            print_table(rows.schema(), std::mem::take(&mut page), out)?;
        }
        page.push(batch);
    }
    print_table(rows.schema(), page, out)
}

async fn csv(rows: &mut SendableRecordBatchStream, out: Out<'_>, escape: fn(&str) -> Cow<str>) -> Outcome {
    let schema = rows.schema();
    // The first rows come first, so that a query that fails at once writes nothing.
    let first = rows.try_next().await?;
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(schema.fields().iter().map(|field| escape(field.name()).into_owned()))?;
    let mut batches = futures::stream::iter(first.map(Ok)).chain(rows.fuse());
    let mut text = String::new();
    while let Some(batch) = batches.try_next().await? {
        // Arrow's own CSV writer refuses lists.
        let options = FormatOptions::new();
        let columns: Vec<_> =
            batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options)).try_collect()?;
        for row in 0..batch.num_rows() {
            for column in &columns {
                text.clear();
                column.value(row).write(&mut text)?;
                writer.write_field(escape(&text).as_bytes())?;
            }
            writer.write_record(None::<&[u8]>)?;
        }
    }
    Ok(writer.flush()?)
}

async fn json(rows: &mut SendableRecordBatchStream, out: Out<'_>) -> Outcome {
    let mut writer = WriterBuilder::new().with_explicit_nulls(true).build::<_, JsonArray>(&mut *out);
    while let Some(batch) = rows.try_next().await? {
        writer.write(&batch)?;
    }
    writer.finish()?;
    Ok(writeln!(out)?)
}

async fn parquet(rows: &mut SendableRecordBatchStream, out: Out<'_>) -> Outcome {
    let properties =
        WriterProperties::builder().set_compression(Compression::SNAPPY).set_max_row_group_bytes(Some(128 << 20));
    let mut writer = ArrowWriter::try_new(out, rows.schema(), Some(properties.build()))?;
    while let Some(batch) = rows.try_next().await? {
        writer.write(&batch)?;
    }
    Ok(writer.into_inner()?.flush()?)
}
