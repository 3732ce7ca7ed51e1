//! Tables saved as text: cut into blocks of whole rows, which are parsed on all threads.

mod sniff;

use std::io::Read;

use csv::ByteRecord;
use itertools::Itertools;
use rayon::prelude::*;

pub(super) use self::sniff::sniff;
use super::header::SavedTable;
use super::spooling::{ChunkBuilder, Spooled};
use crate::spool::Spool;
use crate::{Error, Result, counted, text};

/// A block is also the limit on a row, which at 7,500 columns is 0.2 MB.
const BLOCK_BYTES: usize = 16 << 20;

/// Enough rows to show which columns hold text.
const OPENING_BYTES: usize = 32 << 10;

#[derive(Clone, Debug)]
pub(super) struct TextLayout {
    pub separator: u8,
    /// The bytes and the lines of text up to the end of the header.
    skipped: (u64, u64),
    /// What a Harmony preamble says of every row.
    pub facts: Vec<(String, String)>,
}

/// Whole rows, and the number of lines before them.
type Block = (Vec<u8>, u64);

impl TextLayout {
    pub fn read_opening(&self, saved: &SavedTable, chunk: &mut ChunkBuilder) -> Result<()> {
        self.blocks(saved, OPENING_BYTES)?.take(1).try_for_each(|block| self.parse(saved, &block?, chunk))
    }

    pub fn read(&self, saved: &SavedTable, is_text: &[bool], spool: &Spool) -> Result<Spooled> {
        let spool_block = |block: Block| {
            let mut chunk = ChunkBuilder::new(is_text);
            self.parse(saved, &block, &mut chunk)?;
            chunk.finish(spool)
        };
        let blocks = self.blocks(saved, BLOCK_BYTES)?.enumerate().par_bridge();
        let chunks: Vec<_> = blocks.map(|(index, block)| Ok((index, spool_block(block?)?))).collect::<Result<_>>()?;
        let mut all = Spooled::default();
        chunks.into_iter().sorted_by_key(|(index, _)| *index).for_each(|(_, chunk)| all.append(chunk));
        Ok(all)
    }

    /// The rows below the header, for a quick look.
    pub fn records(&self, saved: &SavedTable) -> Result<impl Iterator<Item = csv::Result<ByteRecord>> + use<>> {
        Ok(text::rows(self.open(saved)?, self.separator).into_byte_records())
    }

    fn open(&self, saved: &SavedTable) -> Result<impl Read + Send + use<>> {
        let mut file = text::open(&saved.path)?;
        std::io::copy(&mut file.by_ref().take(self.skipped.0), &mut std::io::sink())
            .map_err(|error| text::unreadable(&saved.path, &error))?;
        Ok(file)
    }

    /// Blocks of about `size`, or larger where a row is.
    fn blocks(&self, saved: &SavedTable, size: usize) -> Result<impl Iterator<Item = Result<Block>> + Send> {
        let (mut file, mut rest, mut lines) = (Some(self.open(saved)?), Vec::new(), self.skipped.1);
        Ok(std::iter::from_fn(move || {
            let (mut reader, mut block) = (file.take()?, std::mem::take(&mut rest));
            block.reserve_exact(size.min(saved.path.metadata().map_or(0, |file| file.len() as usize)));
            loop {
                match reader.by_ref().take(size as u64).read_to_end(&mut block) {
                    Err(error) => return Some(Err(text::unreadable(&saved.path, &error))),
                    Ok(bytes) if bytes < size => return Some(Ok((block, lines))),
                    Ok(_) => {}
                }
                if let Some(end) = self.end_of_whole_rows(&block) {
                    (file, rest) = (Some(reader), block.split_off(end));
                    let before = lines;
                    lines += memchr::memchr_iter(b'\n', &block).count() as u64;
                    return Some(Ok((block, before)));
                } else if block.len() >= BLOCK_BYTES {
                    let cause = format!("line {} starts a row of over {} MB", lines + 1, BLOCK_BYTES >> 20);
                    return Some(Err(saved.cannot_read(cause).detail("look there for a quote that is never closed")));
                }
            }
        }))
    }

    fn end_of_whole_rows(&self, block: &[u8]) -> Option<usize> {
        if memchr::memchr(b'"', block).is_none() {
            return memchr::memrchr2(b'\n', b'\r', block).map(|end| end + 1);
        }
        // A line may end inside quotes, which only parsing from the start can tell.
        let (mut rows, mut record, mut last_start) = (text::rows(block, self.separator), ByteRecord::new(), 0);
        while rows.read_byte_record(&mut record).unwrap_or(false) {
            last_start = record.position().map_or(0, |start| start.byte() as usize);
        }
        Some(last_start).filter(|&start| start > 0)
    }

    fn parse(&self, saved: &SavedTable, (block, lines): &Block, chunk: &mut ChunkBuilder) -> Result<()> {
        let names = &saved.header.names;
        let (mut rows, mut record) = (text::rows(block.as_slice(), self.separator), ByteRecord::new());
        while rows.read_byte_record(&mut record).map_err(|error| saved.cannot_read(error))? {
            // Files that were joined end to end repeat their header.
            let is_header = record.iter().zip(names).all(|(field, name)| {
                let field = field.strip_prefix("\u{feff}".as_bytes()).unwrap_or(field).trim_ascii();
                field.eq_ignore_ascii_case(name.as_bytes()) || (field.is_empty() && name.starts_with(sniff::UNNAMED))
            });
            let is_blank = |field: &[u8]| field.trim_ascii().is_empty();
            if record.iter().all(is_blank) || (is_header && record.len() >= names.len()) {
                continue;
            }
            if record.len() < names.len() || !(names.len()..record.len()).all(|extra| is_blank(&record[extra])) {
                return Err(wrong_length(saved, record.len(), lines + text::line_of(&record, block)));
            }
            for (column, field) in record.iter().take(names.len()).enumerate() {
                chunk.push_field(column, field).map_err(|_| text::not_utf8(&saved.path))?;
            }
        }
        Ok(())
    }
}

fn wrong_length(saved: &SavedTable, values: usize, line: u64) -> Error {
    let names = saved.header.names.len();
    let remedy = if values < names {
        "if the file is cut short, copy or export it again; otherwise mend or remove that line"
    } else {
        "name the column, or put quotes around a value that holds the separator"
    };
    saved
        .cannot_read(format!("line {line} has {}, and the header {}", counted(values, "value"), counted(names, "name")))
        .detail(remedy)
}
