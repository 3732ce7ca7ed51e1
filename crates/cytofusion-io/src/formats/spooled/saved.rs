//! A table that has been found and not yet read.

use std::fmt::Debug;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use cytofusion_core::storage::Stamp;
use cytofusion_core::{Error, Result, storage};

use super::chunks::{ChunkBuilder, ParsePlan, SpooledRows};
use crate::formats::context::FormatContext;
use crate::formats::format::{Stamps, stamps_of};
use crate::formats::header::Header;

/// A text file, or one table of a database.
#[derive(Clone, Debug)]
pub(crate) struct SavedTable {
    pub path: PathBuf,
    /// The file's name without its extensions, or the table's in its database.
    pub name: String,
    /// What messages call the table.
    pub label: String,
    pub header: Arc<Header>,
    /// What a Harmony preamble says of every row.
    pub facts: Vec<(String, String)>,
    /// Whether CellProfiler put several objects side by side in it, so that a row is not one cell's.
    pub combines_objects: bool,
    /// `None` for a file with nothing in it, which is how some programs save no rows.
    pub rows: Option<Arc<dyn RowReader>>,
}

/// Reads the rows of a [`SavedTable`].
pub(crate) trait RowReader: Debug + Send + Sync {
    /// What users call the format.
    fn format_name(&self) -> &'static str;

    /// A second file that holds the table's latest rows, as a database's write-ahead log does.
    fn log(&self, _saved: &SavedTable) -> Option<PathBuf> {
        None
    }

    /// A number that changes if the rows may have, though their file has not.
    fn content_version(&self) -> u64 {
        0
    }

    /// Pushes the first few rows, which show what columns hold text.
    fn read_head(&self, saved: &SavedTable, chunk: &mut ChunkBuilder) -> Result<()>;

    /// Parses every row into the context's spool, on all threads.
    fn read(&self, saved: &SavedTable, plan: &ParsePlan, context: &FormatContext) -> Result<SpooledRows>;

    /// Whether [`Self::read_again`] can go straight to some rows.
    fn can_seek(&self) -> bool;

    /// Pushes the rows of an earlier chunk's [`origin`](super::chunks::SpooledChunk::origin).
    fn read_again(&self, saved: &SavedTable, origin: &Range<i128>, chunk: &mut ChunkBuilder) -> Result<()>;

    /// Whether the way the table was saved shows that a comma in a number is decimal.
    fn implies_decimal_comma(&self) -> bool {
        false
    }

    /// Whether two rows have the same values in `columns`. Only text files are asked, as they need not hold cells.
    fn repeats_values(&self, _saved: &SavedTable, _columns: &[usize]) -> bool {
        false
    }
}

/// At least this many rows are read to tell which columns hold text and which are measurements.
pub(crate) const HEAD_ROWS: usize = 8;

impl SavedTable {
    pub fn is_blank(&self) -> bool {
        self.rows.is_none()
    }

    fn log(&self) -> Option<PathBuf> {
        self.rows.as_ref()?.log(self)
    }

    /// The size and the time of the table's file and its log together.
    pub fn stamp(&self) -> Result<Stamp> {
        self.log().iter().try_fold(storage::stamp(&self.path)?, |own, log| Ok(own.and(storage::stamp(log)?)))
    }

    pub fn file_stamps(&self) -> Result<Stamps> {
        let mut stamps = stamps_of(&self.path)?;
        // A log's stamp is not strict, since SQLite sets its owner even to read it.
        if let Some(log) = self.log() {
            stamps.push((log.clone(), storage::stamp(&log)?));
        }
        Ok(stamps)
    }

    pub fn cannot_read(&self, cause: impl std::fmt::Display) -> Error {
        Error::failed(format!("cannot read {}", self.label)).detail(cause)
    }

    pub fn fact(&self, name: &str) -> Option<&str> {
        self.facts.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The instrument software that wrote the table, if its header or preamble shows that.
    pub fn instrument(&self) -> Option<&'static str> {
        let has = |names: [&str; 2]| names.iter().all(|name| self.header.find(name).is_some());
        let signs = [
            ("Harmony", !self.facts.is_empty()),
            ("Columbus", has(["ScreenName", "MeasurementID"])),
            ("IN Carta", has(["WELL LABEL", "FOV"])),
        ];
        signs.into_iter().find(|(_, shows)| *shows).map(|(name, _)| name)
    }

    /// The population of the table's objects.
    ///
    /// Harmony names it in the preamble; Columbus in the file's name, as in `….Population - Nuclei[0]`.
    pub fn population(&self) -> Option<String> {
        let text = self.fact("Population").unwrap_or(&self.name);
        let name = text.rsplit_once("Population - ").filter(|_| self.instrument().is_some())?.1;
        Some(name.split('[').next().unwrap_or(name).trim().into())
    }
}
