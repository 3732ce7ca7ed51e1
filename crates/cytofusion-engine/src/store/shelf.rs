use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;
use cytofusion_screen::{Result, fingerprint};
use tempfile::TempDir;

use super::volume::{self, writing};
use super::{Encoder, Folder, PartRecord, PartWriter};

/// Where finished files wait to be published. Any number of processes may add to it.
#[derive(Clone, Debug)]
pub(crate) struct Shelf {
    pub(super) folder: Folder,
    /// The scratch folder of results that are in a bucket.
    temporary: Option<Arc<TempDir>>,
}

impl Shelf {
    pub fn of(results: &Path) -> Result<Self> {
        let folder = Folder(results.into());
        let temporary = (!folder.is_local()).then(|| TempDir::with_prefix("cytofusion-")).transpose();
        Ok(Self { temporary: writing(&std::env::temp_dir(), temporary)?.map(Arc::new), folder })
    }

    /// A local folder for unfinished files.
    pub fn scratch(&self) -> PathBuf {
        self.temporary.as_ref().map_or_else(|| self.folder.scratch(), |folder| folder.path().into())
    }

    pub fn path(&self, part: &PartRecord) -> PathBuf {
        self.folder.stored(part)
    }

    pub fn create(&self, encoder: &Encoder) -> Result<PartWriter> {
        encoder.create(volume::temporary(&self.scratch())?)
    }

    /// A file of that name has the same rows, and may be being read, so it stays.
    pub fn finish(&self, writer: PartWriter, part: &PartRecord) -> Result<()> {
        match volume::size(&self.path(part))? {
            Some(_) => Ok(()),
            None => volume::install(writer.finish()?, &self.path(part)),
        }
    }

    pub fn write_as(&self, part: &PartRecord, rows: &RecordBatch) -> Result<()> {
        self.put(part, &Encoder::whole_file(rows)?)
    }

    /// Under a name that comes from the rows, so that writing the same again changes nothing.
    pub fn write(&self, table: &str, key: &str, rows: &RecordBatch) -> Result<PartRecord> {
        let bytes = Encoder::whole_file(rows)?;
        let part = PartRecord::new(table, key, fingerprint(&bytes));
        self.put(&part, &bytes).map(|()| part)
    }

    pub fn write_document(&self, name: &str, bytes: &[u8]) -> Result<PartRecord> {
        let part = PartRecord::of_document(name, fingerprint(bytes));
        self.put(&part, bytes).map(|()| part)
    }

    fn put(&self, part: &PartRecord, bytes: &[u8]) -> Result<()> {
        match volume::size(&self.path(part))? {
            Some(_) => Ok(()),
            None => volume::replace(&self.path(part), bytes, &self.scratch()),
        }
    }

    pub fn read(&self, part: &PartRecord) -> Result<Vec<RecordBatch>> {
        super::read_part(&self.path(part))
    }

    pub fn read_document(&self, part: &PartRecord) -> Result<Vec<u8>> {
        volume::read(&self.path(part))?.ok_or_else(|| super::damaged_part(&self.path(part), "it is not there"))
    }
}
