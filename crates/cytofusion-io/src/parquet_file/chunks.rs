//! Where each column chunk lies: all that is kept of a footer, which decoded takes 25 times the room.

use std::sync::Arc;

use cytofusion_core::{Result, Spool};
use parquet::basic::Compression;

const RECORD_BYTES: usize = 18;

#[derive(Clone, Copy, Debug)]
pub(super) struct ColumnChunk {
    pub start: u64,
    pub bytes: u64,
    pub compression: Compression,
    pub has_dictionary: bool,
}

#[derive(Debug)]
pub(super) struct ChunkIndex {
    spool: Arc<Spool>,
    offset: u64,
    row_groups: usize,
    codecs: Vec<Compression>,
}

impl ChunkIndex {
    /// Keeps `chunks`, which come by leaf column and then by row group, in the spool.
    pub fn new(spool: Arc<Spool>, chunks: &[ColumnChunk], row_groups: usize) -> Result<Self> {
        let mut codecs = Vec::new();
        let mut records = Vec::with_capacity(chunks.len() * RECORD_BYTES);
        for chunk in chunks {
            let codec = codecs.iter().position(|codec| *codec == chunk.compression).unwrap_or_else(|| {
                codecs.push(chunk.compression);
                codecs.len() - 1
            });
            records.extend((u128::from(chunk.start) << 64 | u128::from(chunk.bytes)).to_le_bytes());
            records.extend([codec as u8, chunk.has_dictionary.into()]);
        }
        Ok(Self { offset: spool.append(&records)?, spool, row_groups, codecs })
    }

    /// The chunks of one leaf column in the ascending `row_groups`.
    pub fn of_leaf(&self, leaf: usize, row_groups: &[usize]) -> Result<Vec<ColumnChunk>> {
        let (Some(first), Some(last)) = (row_groups.first(), row_groups.last()) else { return Ok(Vec::new()) };
        let mut records = vec![[0; RECORD_BYTES]; last - first + 1];
        let start = self.offset + ((leaf * self.row_groups + first) * RECORD_BYTES) as u64;
        self.spool.read(start, records.as_flattened_mut())?;

        let chunk = |row_group: &usize| {
            let [range @ .., codec, has_dictionary] = records[row_group - first];
            let range = u128::from_le_bytes(range);
            ColumnChunk {
                start: (range >> 64) as u64,
                bytes: range as u64,
                compression: self.codecs[usize::from(codec)],
                has_dictionary: has_dictionary > 0,
            }
        };
        Ok(row_groups.iter().map(chunk).collect())
    }
}
