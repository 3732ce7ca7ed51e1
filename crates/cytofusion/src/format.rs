//! Writing rows as text or as Parquet.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use arrow::array::RecordBatch;
use arrow::json::WriterBuilder;
use arrow::json::writer::JsonArray;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use arrow::util::pretty::pretty_format_batches_with_options;
use cytofusion_core::storage::replace_file;
use cytofusion_core::{Error, Result};
use cytofusion_io::as_plain_text;
use cytofusion_io::parquet_file::{Contents, Encoder, ParquetWriter};
use itertools::Itertools;

use crate::rows::Rows;

/// A table is aligned, and so held in memory, about this many rows at a time.
const TABLE_ROWS: usize = 10_000;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Up to this many bytes of CSV for spreadsheets are held back, in case the text needs a byte-order mark.
const HELD_BYTES: usize = 8 << 20;

cytofusion_core::choices! {
    /// A way to write rows.
    pub enum Format {
        /// Aligned, for people
        Table = "table",
        /// For spreadsheets: text that one would run as a formula gets a leading ', and in a file, letters such as µ
        /// are marked as UTF-8
        Csv = "csv",
        /// For programs: CSV with all text exactly as it is
        RawCsv = "raw-csv",
        /// A list with an object for each row
        Json = "json",
        /// Keeps the columns' types
        Parquet = "parquet",
    }
}

/// Either our own error, from the rows, or that of a writer.
type WriteResult = Result<(), Box<dyn std::error::Error + Send + Sync>>;

impl Format {
    /// The format that a file's name asks for, when a program is to read the file.
    pub fn of_file(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "csv" => Ok(Self::RawCsv),
            "json" => Ok(Self::Json),
            "parquet" => Ok(Self::Parquet),
            _ => Err(Error::usage(format!("the name {} does not show a format", path.display()))
                .detail("end it in .parquet, .csv or .json")),
        }
    }

    /// Writes a file, whole or not at all. See [`check_output`](crate::check_output) for what it may replace.
    pub fn save(self, rows: impl Into<Rows>, path: &Path) -> Result<()> {
        replace_file(path, |file| self.start_file(rows, file, path))
    }

    /// Like [`Self::write`], at the start of a file, where CSV for spreadsheets may need a byte-order mark.
    pub(crate) fn start_file(self, rows: impl Into<Rows>, out: impl Write + Send, name: &Path) -> Result<()> {
        self.write(rows, Marked { out, start: (self == Self::Csv).then(Vec::new) }, name)
    }

    /// Writes `rows` to `out`, which messages call `name`, as they come.
    pub fn write(self, rows: impl Into<Rows>, out: impl Write + Send, name: &Path) -> Result<()> {
        let rows = rows.into();
        let outcome = match self {
            Self::Table => table(rows, out),
            Self::Csv => csv(rows, out, as_plain_text),
            Self::RawCsv => csv(rows, out, |text| text.into()),
            Self::Json => json(rows, out),
            Self::Parquet => return parquet(rows, out, name),
        };
        outcome.map_err(|error| error.downcast().map_or_else(|error| Error::cannot_write(name, error), |own| *own))
    }
}

/// The rows as one aligned table of text.
pub fn aligned(batches: &[RecordBatch]) -> Result<String> {
    Ok(pretty_format_batches_with_options(batches, &FormatOptions::new().with_null("NULL"))?.to_string())
}

fn table(rows: Rows, mut out: impl Write) -> WriteResult {
    // An empty batch gives a table with no rows its header.
    let mut page = vec![RecordBatch::new_empty(rows.schema())];
    for batch in rows {
        if page.iter().map(RecordBatch::num_rows).sum::<usize>() >= TABLE_ROWS {
            writeln!(out, "{}", aligned(&page)?)?;
            page.truncate(1);
        }
        page.push(batch?);
    }
    Ok(writeln!(out, "{}", aligned(&page)?)?)
}

/// Excel takes a file for UTF-8 only if it starts with a byte-order mark. Text that needs none gets none, as far as its
/// start shows, since programs that read it may not expect one. This holds the start back until that is known.
struct Marked<W> {
    out: W,
    start: Option<Vec<u8>>,
}

impl<W: Write> Marked<W> {
    fn release(&mut self) -> io::Result<()> {
        let Some(start) = self.start.take() else { return Ok(()) };
        self.out.write_all(if start.is_ascii() { "" } else { BYTE_ORDER_MARK }.as_bytes())?;
        self.out.write_all(&start)
    }
}

impl<W: Write> Write for Marked<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(start) = &mut self.start else { return self.out.write(bytes) };
        start.extend_from_slice(bytes);
        if start.len() >= HELD_BYTES || !bytes.is_ascii() {
            self.release()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.release().and_then(|()| self.out.flush())
    }
}

fn csv(mut rows: Rows, out: impl Write, escape: fn(&str) -> Cow<str>) -> WriteResult {
    // The first batch is fetched before the header is written, so that a query that fails at once writes nothing.
    let first = rows.next().transpose()?;
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(rows.schema().fields().iter().map(|field| escape(field.name()).into_owned()))?;
    let mut text = String::new();
    for batch in first.map(Ok).into_iter().chain(rows) {
        // Arrow's own CSV writer refuses lists.
        let batch = batch?;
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

fn json(rows: Rows, mut out: impl Write) -> WriteResult {
    let mut writer = WriterBuilder::new().with_explicit_nulls(true).build::<_, JsonArray>(&mut out);
    for batch in rows {
        writer.write(&batch?)?;
    }
    writer.finish()?;
    Ok(writeln!(out)?)
}

fn parquet(rows: Rows, out: impl Write + Send, name: &Path) -> Result<()> {
    let encoder = Encoder::new(rows.schema(), Contents::Other)?;
    let mut writer = ParquetWriter::new(out, name, &encoder)?;
    writer.write_all(&encoder, rows)?;
    writer.finish()
}
