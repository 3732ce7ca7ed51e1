//! Cutting text into blocks of whole rows, which are parsed on all threads.

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;

use csv::ByteRecord;
use cytofusion_core::{Error, Result, counted, not_utf8, open_text, unreadable_text};
use itertools::Itertools;
use rayon::prelude::*;

use crate::formats::opener::Opener;
use crate::formats::spooled::chunks::{ChunkBuilder, Spooled};
use crate::formats::spooled::saved::{RowReader, SavedTable};
use crate::text;

/// The size of a block, and so the limit on a row. A row of 7,500 columns is 0.2 MB.
pub(super) const BLOCK_BYTES: usize = 16 << 20;

/// Enough rows to show which columns hold text.
pub(super) const HEAD_BYTES: usize = 32 << 10;

/// The start of the name that a column without one gets, as in pandas.
pub(super) const UNNAMED: &str = "Unnamed: ";

/// Where the rows of a text file start, and what separates their values.
#[derive(Clone, Debug)]
pub(crate) struct TextLayout {
    pub separator: u8,
    /// The bytes of text up to the end of the header, counting any preamble.
    pub header_bytes: u64,
    /// The lines of the same text.
    pub header_lines: u64,
}

/// Whole rows, and the number of lines before them.
type Block = (Vec<u8>, u64);

impl RowReader for TextLayout {
    fn format_name(&self) -> &'static str {
        "CSV"
    }

    fn read_head(&self, saved: &SavedTable, chunk: &mut ChunkBuilder) -> Result<()> {
        self.blocks(&saved.path, HEAD_BYTES)?.take(1).try_for_each(|block| self.parse(saved, &block?, chunk))
    }

    fn read(&self, saved: &SavedTable, is_text: &[bool], opener: &Opener) -> Result<Spooled> {
        let spool_block = |block: Block| {
            opener.inputs.resources.cancellation.check()?;
            let mut chunk = ChunkBuilder::new(is_text);
            self.parse(saved, &block, &mut chunk)?;
            chunk.finish(&opener.spool)
        };
        let blocks = self.blocks(&saved.path, BLOCK_BYTES)?.enumerate().par_bridge();
        let chunks: Vec<_> = blocks.map(|(index, block)| Ok((index, spool_block(block?)?))).collect::<Result<_>>()?;
        let mut all = Spooled::default();
        chunks.into_iter().sorted_by_key(|(index, _)| *index).for_each(|(_, chunk)| all.append(chunk));
        Ok(all)
    }

    fn implies_decimal_comma(&self) -> bool {
        self.separator == b';'
    }

    fn repeats_values(&self, saved: &SavedTable, columns: &[usize]) -> bool {
        let Ok(file) = self.open(&saved.path) else { return false };
        let rows = text::rows(file, self.separator).into_byte_records().map_while(Result::ok);
        let mut seen = HashSet::new();
        let mut values =
            rows.map(|row| columns.iter().map(|&column| row.get(column).unwrap_or_default().to_vec()).collect_vec());
        values.any(|values| !values.concat().trim_ascii().is_empty() && !seen.insert(values))
    }
}

impl TextLayout {
    fn open(&self, path: &Path) -> Result<impl Read + Send + use<>> {
        let mut file = open_text(path)?;
        std::io::copy(&mut file.by_ref().take(self.header_bytes), &mut std::io::sink())
            .map_err(|error| unreadable_text(path, &error))?;
        Ok(file)
    }

    /// The rows in blocks of about `size` bytes. A longer row makes its block larger.
    fn blocks(&self, path: &Path, size: usize) -> Result<impl Iterator<Item = Result<Block>> + Send> {
        let mut file = Some(self.open(path)?);
        let mut rest = Vec::new();
        let mut lines = self.header_lines;
        Ok(std::iter::from_fn(move || {
            let (mut reader, mut block) = (file.take()?, std::mem::take(&mut rest));
            block.reserve_exact(size.min(path.metadata().map_or(0, |file| file.len() as usize)));
            loop {
                match reader.by_ref().take(size as u64).read_to_end(&mut block) {
                    Err(error) => return Some(Err(unreadable_text(path, &error))),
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
                    return Some(Err(
                        Error::cannot_read(path, cause).detail("look there for a quote that is never closed")
                    ));
                }
            }
        }))
    }

    fn end_of_whole_rows(&self, block: &[u8]) -> Option<usize> {
        if memchr::memchr(b'"', block).is_none() {
            return memchr::memrchr2(b'\n', b'\r', block).map(|end| end + 1);
        }
        // A line may end inside quotes, which only parsing from the start can tell.
        let mut rows = text::rows(block, self.separator);
        let mut record = ByteRecord::new();
        let mut last_start = 0;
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
                field.eq_ignore_ascii_case(name.as_bytes()) || (field.is_empty() && name.starts_with(UNNAMED))
            });
            let is_blank = |field: &[u8]| field.trim_ascii().is_empty();
            if record.iter().all(is_blank) || (is_header && record.len() >= names.len()) {
                continue;
            }
            if record.len() < names.len() || !(names.len()..record.len()).all(|extra| is_blank(&record[extra])) {
                return Err(wrong_length(saved, record.len(), lines + text::line_of(&record, block)));
            }
            for (column, field) in record.iter().take(names.len()).enumerate() {
                chunk.push_field(column, field).map_err(|_| not_utf8(&saved.path))?;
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

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn blocks_of_any_size_hold_the_rows_that_were_written() {
        let (mut random, file) = (ChaCha8Rng::seed_from_u64(1), tempfile::NamedTempFile::new().unwrap());
        for case in 0..600 {
            let pieces = &["1.5", "µ", "x y", ",", ";", "\"", "\n", "\r\n"][..random.random_range(1..=8)];
            let mut value = |_| (0..random.random_range(0..4)).map(|_| *pieces.choose(&mut random).unwrap()).join("");
            let rows = (0..case % 40).map(|_| (0..3).map(&mut value).collect_vec()).collect_vec();
            let separator = *b",;\t".choose(&mut random).unwrap();
            let endings = [csv::Terminator::CRLF, csv::Terminator::Any(b'\n')];
            let mut writer = csv::WriterBuilder::new()
                .delimiter(separator)
                .terminator(endings[case % 2])
                .from_path(file.path())
                .unwrap();
            rows.iter().for_each(|row| writer.write_record(row).unwrap());
            drop(writer);

            let layout = TextLayout { separator, header_bytes: 0, header_lines: 0 };
            let (mut found, mut lines) = (Vec::new(), 0);
            for block in layout.blocks(file.path(), random.random_range(1..120)).unwrap() {
                let (block, lines_before) = block.unwrap();
                assert_eq!(lines_before, lines, "case {case}");
                lines += block.iter().filter(|&&byte| byte == b'\n').count() as u64;
                let records = text::rows(block.as_slice(), separator).into_records();
                found.extend(records.map(|record| record.unwrap().iter().map(String::from).collect_vec()));
            }
            assert_eq!(found, rows, "case {case}");
        }
    }
}
