//! The quick way through rows that have nothing unusual: one line each, with a value for every column.
//!
//! A general reader copies every field before its number is parsed, and that takes longer than parsing it.
//! Here numbers are parsed where they lie, and unwanted columns are only counted.

use memchr::{memchr, memchr_iter, memchr2, memchr2_iter, memrchr};

use super::decimal;
use crate::formats::spooled::chunks::{ChunkBuilder, Parse};

/// Pushes the planned columns of every row. `None` as soon as any row needs the general reader.
pub(super) fn parse(block: &[u8], separator: u8, names: &[String], chunk: &mut ChunkBuilder) -> Option<()> {
    let plan = chunk.plan.clone();
    let mut start = 0;
    for end in memchr2_iter(b'\n', b'\r', block).chain([block.len()]) {
        let line_start = std::mem::replace(&mut start, end + 1);
        let line = &block[line_start..end];
        if line.is_empty() {
            continue;
        } else if may_be_no_row(line, separator, names) {
            return None;
        } else if chunk.rows() == 0 {
            // A value takes two bytes at least, which bounds the room that a short first line can claim.
            chunk.reserve(block.len() / line.len().max(2 * plan.len()) * 9 / 8);
        }

        let quotes_end = memrchr(b'"', line).map_or(0, |last| last + 1);
        let mut row = LineCursor { block, line_start, line, separator, at: 0, quotes_end };
        let mut next_column = 0;
        for (place, &(column, parse)) in plan.iter().enumerate() {
            if column > next_column {
                row.skip(column - next_column)?;
            }
            match (parse == Parse::Measurements).then(|| row.number()).flatten() {
                Some(number) => chunk.push_slot(number),
                None => chunk.push_field(place, row.field()?).ok()?,
            }
            next_column = column + 1;
        }
        row.skip(names.len() - next_column)?;
        // Some instruments end each line with a separator.
        line.get(row.at..).unwrap_or_default().iter().all(|&byte| byte == separator).then_some(())?;
    }
    Some(())
}

/// Whether some line of `block` may end within quotes. It does not if each quote is one of a pair around a whole field.
pub(super) fn may_quote_a_line_end(block: &[u8], separator: u8) -> bool {
    let mut quotes = memchr_iter(b'"', block);
    while let Some(opening) = quotes.next() {
        let starts_field = opening == 0 || [separator, b'\n', b'\r'].contains(&block[opening - 1]);
        let quoted = &block[opening..quotes.next().unwrap_or(block.len())];
        if !starts_field || memchr2(b'\n', b'\r', quoted).is_some() {
            return true;
        }
    }
    false
}

/// Whether a line may be blank, or the header once more.
fn may_be_no_row(line: &[u8], separator: u8, names: &[String]) -> bool {
    let first = &line[..memchr(separator, line).unwrap_or(line.len())];
    let first = first.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(first).trim_ascii();
    let is_first_name = names.first().is_some_and(|name| first.eq_ignore_ascii_case(name.as_bytes()));
    first.is_empty()
        || is_first_name
        || line.starts_with("\u{feff}".as_bytes())
        || (line[0] == b'"' && first.starts_with(b"\""))
}

/// A line, and how far it has been read.
struct LineCursor<'a> {
    /// The text around the line, and where the line starts in it.
    block: &'a [u8],
    line_start: usize,
    line: &'a [u8],
    separator: u8,
    /// Where the next field starts; past the end if there is none.
    at: usize,
    /// The place in the line from which on there is no quote.
    quotes_end: usize,
}

impl<'a> LineCursor<'a> {
    /// Takes the next field if it is a number and nothing else.
    #[inline(always)]
    fn number(&mut self) -> Option<f64> {
        let rest = self.line.get(self.at..)?;
        let is_whole_field = |&(_, length): &(f64, usize)| rest.get(length).is_none_or(|&next| next == self.separator);
        let window =
            self.block.get((self.line_start + self.at).wrapping_sub(decimal::TAIL)..).and_then(<[u8]>::first_chunk);
        // Through `and_then`, the parser might not be inlined.
        let plain = if let Some(window) = window { decimal::parse(window) } else { None };
        let (number, length) = match plain.filter(is_whole_field) {
            Some(plain) => plain,
            None => fast_float2::parse_partial(rest).ok().filter(is_whole_field)?,
        };
        self.at += length + 1;
        Some(number)
    }

    /// Takes the next field. `None` if there is none, or if it has a quote anywhere but at both its ends.
    #[inline]
    fn field(&mut self) -> Option<&'a [u8]> {
        let rest = self.line.get(self.at..)?;
        let (field, length) = match rest {
            [b'"', quoted @ ..] => memchr(b'"', quoted).map(|end| (&quoted[..end], end + 2))?,
            _ => {
                let end = rest.iter().position(|&byte| byte == self.separator).unwrap_or(rest.len());
                (&rest[..end], end)
            }
        };
        self.at += length + 1;
        rest.get(length).is_none_or(|&next| next == self.separator).then_some(field)
    }

    /// Passes over some fields. `None` if there are fewer.
    #[inline]
    fn skip(&mut self, mut fields: usize) -> Option<()> {
        while fields > 0 && self.at < self.quotes_end {
            self.field()?;
            fields -= 1;
        }
        if fields == 0 {
            return Some(());
        }
        // The separators of a whole stretch are counted at once, which processors do many bytes at a time.
        for stretch in self.line.get(self.at..)?.as_chunks::<32>().0 {
            let separators = usize::from(
                stretch.iter().fold(0_u8, |count, &byte| count.wrapping_add(u8::from(byte == self.separator))),
            );
            if separators >= fields {
                break;
            }
            self.at += stretch.len();
            fields -= separators;
        }
        for _ in 0..fields {
            let rest = self.line.get(self.at..)?;
            self.at += rest.iter().position(|&byte| byte == self.separator).unwrap_or(rest.len()) + 1;
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use cytofusion_core::Spool;
    use itertools::Itertools;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::formats::spooled::chunks::ParsePlan;

    #[test]
    fn what_is_parsed_quickly_is_what_the_csv_crate_reads() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let spool = Arc::new(Spool::new(std::env::temp_dir()));
        let mut parsed = 0;
        let fields = [
            "1.5",
            "-2e3",
            "7",
            "0.123456789012345678",
            " 4 ",
            "\"8.5\"",
            "\"a,b\"",
            "nan",
            "",
            "1e",
            "3x",
            "\"a\"\"b\"",
            "a\"",
            "\"\n\"",
            ",",
        ];
        for case in 0..3000 {
            let width = random.random_range(1..50);
            let fields = &fields[..random.random_range(1..=fields.len())];
            let mut row = |_| format!("1,{}", (1..=width).map(|_| fields.choose(&mut random).unwrap()).join(","));
            let text = (0..2).map(&mut row).join(["\n", "\r\n", "\n\n"][case % 3]);
            let plan: ParsePlan = (0..=width)
                .filter(|&column| column == 0 || random.random_bool(0.2))
                .map(|column| (column, Parse::Measurements))
                .collect();
            let mut chunk = ChunkBuilder::new(&plan);
            if parse(text.as_bytes(), b',', &vec!["name".into(); width + 1], &mut chunk).is_none() {
                continue;
            }

            parsed += 1;
            let rows = crate::text::rows(text.as_bytes(), b',').into_records().map(Result::unwrap).collect_vec();
            assert!(
                rows.iter().all(|row| row.len() > width && row.iter().skip(width + 1).all(str::is_empty)),
                "{text}"
            );
            let chunk = chunk.finish(0..0, &spool).unwrap().chunks.remove(0);
            for (place, &(column, _)) in plan.iter().enumerate() {
                let mut slots = vec![0; chunk.rows];
                chunk.read_slots(place, 0, &mut slots).unwrap();
                let expected =
                    rows.iter().map(|row| row[column].trim().parse().ok().filter(|number: &f64| !number.is_nan()));
                assert!(
                    slots
                        .into_iter()
                        .map(|slot| Some(f64::from_bits(slot)).filter(|number| !number.is_nan()))
                        .eq(expected),
                    "{text}"
                );
            }
        }
        assert!(parsed > 1500);
    }
}
