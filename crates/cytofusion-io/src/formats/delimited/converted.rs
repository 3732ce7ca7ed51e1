//! The text that a workbook or a grid is turned into, so that it is read as any other table is.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use cytofusion_core::{Error, Result, Spool, fingerprint};

/// Writes rows as lines of values with commas between.
pub(super) struct TextWriter(csv::Writer<Vec<u8>>);

impl TextWriter {
    pub const SEPARATOR: u8 = b',';

    pub fn new() -> Self {
        Self(csv::WriterBuilder::new().delimiter(Self::SEPARATOR).flexible(true).from_writer(Vec::new()))
    }

    pub fn write<'a>(&mut self, values: impl IntoIterator<Item = &'a str>) -> Result<()> {
        self.0.write_record(values).map_err(Error::internal)
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        self.0.into_inner().map_err(Error::internal)
    }
}

/// A reader of the text that a workbook or a grid was turned into. The text is kept in a temporary file.
#[derive(Clone, Debug)]
pub(crate) struct ConvertedText {
    spool: Arc<Spool>,
    bytes: Range<u64>,
    /// A hash of the text, which depends on the settings and the plate map as well as on its file.
    pub version: u64,
}

impl ConvertedText {
    pub fn new(text: &[u8], spool: &Arc<Spool>) -> Result<Self> {
        let start = spool.append(text)?;
        Ok(Self { spool: spool.clone(), bytes: start..start + text.len() as u64, version: fingerprint(text) })
    }

    pub fn after(&self, skipped: u64) -> Self {
        Self { bytes: self.bytes.end.min(self.bytes.start + skipped)..self.bytes.end, ..self.clone() }
    }
}

impl Read for ConvertedText {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min((self.bytes.end - self.bytes.start) as usize);
        self.spool.read(self.bytes.start, &mut buffer[..length]).map_err(io::Error::other)?;
        self.bytes.start += length as u64;
        Ok(length)
    }
}
