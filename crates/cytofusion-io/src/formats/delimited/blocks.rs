//! Cutting text into blocks of whole rows, which are parsed on all threads.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use csv::ByteRecord;
use cytofusion_core::{Error, Result, TextEncoding, counted, not_utf8, open_text, unreadable_text};
use itertools::Itertools;
use rayon::prelude::*;

use super::converted::ConvertedText;
use super::plain_rows;
use crate::formats::context::FormatContext;
use crate::formats::spooled::chunks::{ChunkBuilder, ParsePlan, SpooledRows};
use crate::formats::spooled::saved::{HEAD_ROWS, RowReader, SavedTable};
use crate::text;

const BLOCK_BYTES: usize = 8 << 20;

/// The limit on a row, which at 7,500 columns is 0.2 MB.
pub(super) const MAX_ROW_BYTES: usize = 16 << 20;

/// Enough rows to show which columns hold text.
pub(super) const HEAD_BYTES: usize = 32 << 10;

/// The start of the name that a column without one gets, as in pandas.
pub(super) const UNNAMED: &str = "Unnamed: ";

/// Where the rows of a text file start, and what separates their values.
#[derive(Clone, Debug, Default)]
pub(crate) struct TextLayout {
    pub separator: u8,
    pub encoding: Option<TextEncoding>,
    /// The length of the byte-order mark before the file's text. `None` unless the rest is that text, byte for byte.
    pub mark_bytes: Option<u64>,
    /// The bytes of text up to the end of the header, counting any preamble.
    pub header_bytes: u64,
    /// The text, if it was made from the file and is not in it.
    pub converted: Option<ConvertedText>,
}

/// A stretch of a file's text that holds only whole rows.
struct TextBlock {
    text: Vec<u8>,
    /// The byte at which the block starts in the text of its file.
    start: u64,
}

impl RowReader for TextLayout {
    fn format_name(&self) -> &'static str {
        "CSV"
    }

    fn read_head(&self, saved: &SavedTable, chunk: &mut ChunkBuilder) -> Result<()> {
        for block in self.blocks(&saved.path, HEAD_BYTES)? {
            self.parse_any_rows(saved, &block?, chunk)?;
            if chunk.rows() >= HEAD_ROWS {
                break;
            }
        }
        Ok(())
    }

    fn can_seek(&self) -> bool {
        self.mark_bytes.is_some() || self.converted.is_some()
    }

    fn content_version(&self) -> u64 {
        self.converted.as_ref().map_or(0, |text| text.version)
    }

    fn read_again(&self, saved: &SavedTable, origin: &Range<i128>, chunk: &mut ChunkBuilder) -> Result<()> {
        let start = origin.start as u64;
        let bytes = (origin.end - origin.start) as usize;
        let mut text = Vec::with_capacity(bytes);
        self.open_at(&saved.path, start)?
            .take(bytes as u64)
            .read_to_end(&mut text)
            .map_err(|error| unreadable_text(&saved.path, &error))?;
        self.parse(saved, &TextBlock { text, start }, chunk)
    }

    fn read(&self, saved: &SavedTable, plan: &ParsePlan, context: &FormatContext) -> Result<SpooledRows> {
        let spool_block = |block: TextBlock| {
            context.inputs.resources.cancellation.check()?;
            let mut chunk = ChunkBuilder::new(plan);
            self.parse(saved, &block, &mut chunk)?;
            let origin = i128::from(block.start)..i128::from(block.start) + block.text.len() as i128;
            drop(block);
            chunk.finish(origin, &context.spool)
        };
        let blocks = self.blocks(&saved.path, BLOCK_BYTES)?.enumerate().par_bridge();
        let chunks: Vec<_> = blocks.map(|(index, block)| Ok((index, spool_block(block?)?))).collect::<Result<_>>()?;
        let mut all = SpooledRows::default();
        chunks.into_iter().sorted_by_key(|(index, _)| *index).for_each(|(_, chunk)| all.append(chunk));
        Ok(all)
    }

    fn implies_decimal_comma(&self) -> bool {
        self.separator == b';'
    }

    fn repeats_values(&self, saved: &SavedTable, columns: &[usize]) -> bool {
        let Ok(file) = self.open_at(&saved.path, self.header_bytes) else { return false };
        let rows = text::rows(file, self.separator).into_byte_records().map_while(Result::ok);
        let mut seen = HashSet::new();
        let mut values =
            rows.map(|row| columns.iter().map(|&column| row.get(column).unwrap_or_default().to_vec()).collect_vec());
        values.any(|values| !values.concat().trim_ascii().is_empty() && !seen.insert(values))
    }
}

impl TextLayout {
    /// The file's text from the byte `start` on.
    fn open_at(&self, path: &Path, start: u64) -> Result<Box<dyn Read + Send>> {
        let unreadable = |error| unreadable_text(path, &error);
        if let Some(text) = &self.converted {
            return Ok(Box::new(text.after(start)));
        } else if let Some(mark_bytes) = self.mark_bytes {
            let mut file = File::open(path).map_err(|error| Error::cannot_open(path, error))?;
            file.seek(SeekFrom::Start(mark_bytes + start)).map_err(unreadable)?;
            return Ok(Box::new(file));
        }
        let mut text = open_text(path, self.encoding)?;
        std::io::copy(&mut text.by_ref().take(start), &mut std::io::sink()).map_err(unreadable)?;
        Ok(Box::new(text))
    }

    /// The number of lines before the byte `start`. Only an error needs it, so it is counted then.
    fn lines_before(&self, path: &Path, start: u64) -> u64 {
        let Ok(text) = self.open_at(path, 0) else { return 0 };
        let mut text = BufReader::new(text.take(start));
        let mut lines = 0;
        while let Ok(bytes @ [_, ..]) = text.fill_buf() {
            let length = bytes.len();
            lines += memchr::memchr_iter(b'\n', bytes).count() as u64;
            text.consume(length);
        }
        lines
    }

    /// Blocks of about `size`, or larger where a row is.
    fn blocks(&self, path: &Path, size: usize) -> Result<impl Iterator<Item = Result<TextBlock>> + Send> {
        let mut file = Some(self.open_at(path, self.header_bytes)?);
        let mut rest = Vec::new();
        let mut start = self.header_bytes;
        let room = size.min(path.metadata().map_or(0, |file| file.len() as usize));
        Ok(std::iter::from_fn(move || {
            let mut reader = file.take()?;
            let mut text = std::mem::take(&mut rest);
            text.reserve_exact(room);
            loop {
                match reader.by_ref().take(size as u64).read_to_end(&mut text) {
                    Err(error) => return Some(Err(unreadable_text(path, &error))),
                    Ok(bytes) if bytes < size => return Some(Ok(TextBlock { text, start })),
                    Ok(_) => {}
                }
                if let Some(end) = self.end_of_whole_rows(&text) {
                    (file, rest) = (Some(reader), text.split_off(end));
                    start += end as u64;
                    return Some(Ok(TextBlock { text, start: start - end as u64 }));
                } else if text.len() >= MAX_ROW_BYTES {
                    let cause = format!(
                        "line {} starts a row of over {} MB",
                        self.lines_before(path, start) + 1,
                        MAX_ROW_BYTES >> 20
                    );
                    return Some(Err(
                        Error::cannot_read(path, cause).detail("look there for a quote that is never closed")
                    ));
                }
            }
        }))
    }

    fn end_of_whole_rows(&self, block: &[u8]) -> Option<usize> {
        if !plain_rows::may_quote_a_line_end(block, self.separator) {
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

    /// Pushes a block's rows into a `chunk` that is empty: the quick way if all are plain.
    fn parse(&self, saved: &SavedTable, block: &TextBlock, chunk: &mut ChunkBuilder) -> Result<()> {
        if plain_rows::parse(&block.text, self.separator, &saved.header.names, chunk).is_some() {
            return Ok(());
        }
        *chunk = ChunkBuilder::new(&chunk.plan);
        self.parse_any_rows(saved, block, chunk)
    }

    fn parse_any_rows(
        &self,
        saved: &SavedTable,
        TextBlock { text: block, start }: &TextBlock,
        chunk: &mut ChunkBuilder,
    ) -> Result<()> {
        let plan = chunk.plan.clone();
        let lines = || self.lines_before(&saved.path, *start);
        let names = &saved.header.names;
        let mut rows = text::rows(block.as_slice(), self.separator);
        let mut record = ByteRecord::new();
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
                return Err(wrong_length(saved, record.len(), lines() + text::line_of(&record, block)));
            }
            for (place, &(column, _)) in plan.iter().enumerate() {
                chunk.push_field(place, &record[column]).map_err(|_| not_utf8(&saved.path, block, lines()))?;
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
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let file = tempfile::NamedTempFile::new().unwrap();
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

            let layout = TextLayout { separator, mark_bytes: (case % 3 > 0).then_some(0), ..TextLayout::default() };
            let mut found = Vec::new();
            let mut bytes = 0;
            for block in layout.blocks(file.path(), random.random_range(1..120)).unwrap() {
                let TextBlock { text, start } = block.unwrap();
                assert_eq!(start, bytes, "case {case}");
                bytes += text.len() as u64;
                let records = text::rows(text.as_slice(), separator).into_records();
                found.extend(records.map(|record| record.unwrap().iter().map(String::from).collect_vec()));
            }
            assert_eq!(found, rows, "case {case}");
        }
    }
}
