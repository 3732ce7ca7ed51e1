//! A temporary folder, and the files that tests write in it.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::csv::ReaderBuilder;
use arrow::csv::reader::Format;
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::properties::WriterProperties;
use tempfile::TempDir;

/// The folder is removed when this is dropped.
pub struct Folder(TempDir);

impl Default for Folder {
    fn default() -> Self {
        Self(TempDir::with_prefix("lab").unwrap())
    }
}

impl Folder {
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A path whose folder exists.
    pub fn new_path(&self, name: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.new_path(name), content).unwrap();
    }

    /// Writes CSV from text in which `;` ends a line.
    pub fn csv(&self, name: &str, rows: &str) {
        self.write(name, rows.split(';').map(str::trim).join("\n"));
    }

    /// Writes Parquet from CSV in which `;` ends a line.
    pub fn parquet(&self, name: &str, csv: &str) {
        let csv = csv.split(';').map(str::trim).join("\n");
        let (schema, _) = Format::default().with_header(true).infer_schema(csv.as_bytes(), None).unwrap();
        let reader = ReaderBuilder::new(Arc::new(schema)).with_header(true).with_batch_size(1 << 20);
        self.write_rows(name, &reader.build(csv.as_bytes()).unwrap().next().unwrap().unwrap(), 1 << 20);
    }

    pub fn write_rows(&self, name: &str, rows: &RecordBatch, row_group: usize) {
        let properties = WriterProperties::builder().set_max_row_group_row_count(Some(row_group)).build();
        let file = File::create(self.new_path(name)).unwrap();
        let mut writer = ArrowWriter::try_new(file, rows.schema(), Some(properties)).unwrap();
        writer.write(rows).unwrap();
        writer.close().unwrap();
    }

    /// All the Parquet files of a folder, read as an outside program would.
    pub fn read_rows(&self, folder: &str) -> RecordBatch {
        let files = fs::read_dir(self.path(folder)).unwrap().map(|entry| entry.unwrap().path()).sorted();
        let open = |path| ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap().build().unwrap();
        let readers = files.map(open).collect_vec();
        let columns = arrow::array::RecordBatchReader::schema(&readers[0]);
        let batches: Vec<RecordBatch> = readers.into_iter().flatten().try_collect().unwrap();
        let nullable = columns.fields().iter().map(|field| field.as_ref().clone().with_nullable(true)).collect_vec();
        concat_batches(&Arc::new(arrow::datatypes::Schema::new(nullable)), &batches).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }
}
