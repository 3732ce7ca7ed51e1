//! The content store: the files that runs have finished. Each is whole, never changes, and is named after what it was
//! made from.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use cytofusion_core::storage::{temporary_copy, temporary_file};
use cytofusion_core::{Error, Result, fingerprint};
use cytofusion_io::parquet_file::{Contents, Encoder, ParquetWriter, RowGroup};
use tempfile::{TempDir, TempPath};

use crate::folder::Folder;
use crate::manifest::Manifest;
use crate::part::PartRecord;
use crate::stored_rows::{StoredRows, damaged_part, open_part, unreadable};
use crate::syncer::Syncer;
use crate::table_files::TableFiles;

/// The content store of one results folder. Any number of processes may add to it.
#[derive(Clone, Debug)]
pub struct ContentStore {
    pub(crate) folder: Folder,
    /// The scratch folder of results that are in a bucket.
    temporary: Option<Arc<TempDir>>,
    /// Syncs finished files in the background. Without a syncer, each file is on the disk before it has its name.
    pub(crate) syncer: Option<Arc<Syncer>>,
}

/// A file of the store while it is written. The file is open only while appending, since one unit of work may write
/// hundreds at once.
pub struct PartWriter {
    path: TempPath,
    pending: ParquetWriter<Vec<u8>>,
}

impl ContentStore {
    pub fn of(results: &Path) -> Result<Self> {
        let folder = Folder::new(results)?;
        let temporary = folder.storage.is_remote().then(|| TempDir::with_prefix("cytofusion-")).transpose();
        let temporary = temporary.map_err(|error| Error::cannot_write(&std::env::temp_dir(), error))?;
        Ok(Self { temporary: temporary.map(Arc::new), folder, syncer: None })
    }

    /// A local folder for unfinished files.
    pub fn scratch(&self) -> PathBuf {
        self.temporary.as_ref().map_or_else(|| self.folder.scratch(), |folder| folder.path().into())
    }

    /// Where the tables of `parts` are in this store.
    pub fn files<'a>(&self, parts: impl IntoIterator<Item = &'a PartRecord>, manifest: &Manifest) -> TableFiles {
        TableFiles::new(parts, manifest.renamed_columns.clone(), |part| self.folder.stored(part))
    }

    pub fn create(&self, encoder: &Encoder) -> Result<PartWriter> {
        let scratch = self.scratch();
        let path = temporary_file(&scratch).map_err(|error| Error::cannot_write(&scratch, error))?.into_temp_path();
        Ok(PartWriter { pending: ParquetWriter::new(Vec::new(), &path, encoder)?, path })
    }

    pub fn finish(&self, mut writer: PartWriter, part: &PartRecord) -> Result<()> {
        self.add(part, |path| {
            writer.pending.finish()?;
            writer.drain()?;
            self.install(writer.path, path)
        })
    }

    pub fn write_as(&self, part: &PartRecord, rows: &RecordBatch) -> Result<()> {
        self.put(part, &encoded(rows)?)
    }

    /// Stores rows under a name that comes from them, so that writing the same again changes nothing.
    pub fn write(&self, table: &str, key: &str, rows: &RecordBatch) -> Result<PartRecord> {
        let bytes = encoded(rows)?;
        let part = PartRecord::new(table, key, fingerprint(&bytes));
        self.put(&part, &bytes).map(|()| part)
    }

    /// Like [`Self::write`], for a file that is not a table.
    pub fn write_document(&self, name: &str, bytes: &[u8]) -> Result<PartRecord> {
        let part = PartRecord::of_document(name, fingerprint(bytes));
        self.put(&part, bytes).map(|()| part)
    }

    /// Stores as `revised` what `revise` makes of each row group of `part`.
    pub fn revise(
        &self,
        part: &PartRecord,
        revised: &PartRecord,
        revise: impl Fn(StoredRows) -> Result<RecordBatch>,
    ) -> Result<()> {
        let path = self.folder.stored(part);
        let file = open_part(&path)?;
        let encoder = Encoder::new(Arc::new(Schema::new(file.fields().clone())), Contents::Results)?;
        let mut writer = self.create(&encoder)?;
        let columns: Vec<usize> = (0..file.fields().len()).collect();
        for row_group in 0..file.row_group_rows.len() {
            let _prefetched = file.prefetch(&columns, &[row_group])?;
            let rows = file.read_row_group(&columns, &[], row_group, None).map_err(|error| unreadable(&path, error))?;
            let Some(rows) = rows else { continue };
            writer.append(encoder.encode(&revise(StoredRows::new(rows, &path))?)?)?;
        }
        self.finish(writer, revised)
    }

    pub fn read(&self, part: &PartRecord) -> Result<StoredRows> {
        StoredRows::read(&self.folder.stored(part))
    }

    pub fn read_document(&self, part: &PartRecord) -> Result<Vec<u8>> {
        let path = self.folder.stored(part);
        self.folder.storage.read(&path)?.map(Vec::from).ok_or_else(|| damaged_part(&path, "it is not there"))
    }

    fn put(&self, part: &PartRecord, bytes: &[u8]) -> Result<()> {
        self.add(part, |path| self.install(temporary_copy(bytes, &self.scratch(), path)?, path))
    }

    fn install(&self, finished: TempPath, path: &Path) -> Result<()> {
        match &self.syncer {
            Some(syncer) => syncer.install(finished, path),
            None => self.folder.storage.install(finished, path),
        }
    }

    /// Waits until every file is on the disk, and gives the checksums that were taken on the way.
    pub(crate) fn sync(&self) -> Result<HashMap<String, Option<u32>>> {
        self.syncer.as_ref().map_or(Ok(HashMap::new()), |syncer| syncer.wait())
    }

    /// Calls `write` unless the store has `part` already. A file that is there has the same content, and may be being
    /// read, so it stays.
    fn add(&self, part: &PartRecord, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let path = self.folder.stored(part);
        if self.folder.storage.size(&path)?.is_some() { Ok(()) } else { write(&path) }
    }
}

impl PartWriter {
    pub fn append(&mut self, row_group: RowGroup) -> Result<()> {
        self.pending.append(row_group)?;
        self.drain()
    }

    fn drain(&mut self) -> Result<()> {
        let bytes = std::mem::take(self.pending.out());
        let file = File::options().append(true).open(&self.path);
        file.and_then(|mut file| file.write_all(&bytes)).map_err(|error| Error::cannot_write(&self.path, error))
    }
}

/// Encodes `rows` as a whole Parquet file with one row group.
fn encoded(rows: &RecordBatch) -> Result<Vec<u8>> {
    let encoder = Encoder::new(rows.schema(), Contents::Results)?;
    let mut writer = ParquetWriter::new(Vec::new(), Path::new("a table"), &encoder)?;
    writer.append(encoder.encode(rows)?)?;
    writer.finish()?;
    Ok(std::mem::take(writer.out()))
}
