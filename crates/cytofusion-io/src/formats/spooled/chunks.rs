//! Turning a table's rows into columns in the spool, a chunk at a time.
//!
//! A chunk of n rows has eight bytes for each value, column after column, and then its text. The
//! eight bytes are a double, NaN if missing; or where a text starts and ends. So finding a value
//! takes no index, which for thousands of small files would outweigh the values.

use std::ops::Range;
use std::sync::Arc;

use cytofusion_core::{Result, Spool};
use itertools::Itertools;

use crate::text::{Mark, Spellings, is_code, is_missing};

pub(crate) const SLOT_BYTES: usize = 8;

/// Doubles hold every integer up to this.
const MAX_EXACT_INTEGER: f64 = (1_u64 << 53) as f64;

/// How a column's values are parsed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Parse {
    /// As numbers, until a value shows that the column must be read again as text.
    Numbers,
    /// As numbers, whatever follows: its first rows have shown that it is a measurement.
    Measurements,
    Text,
}

/// The ascending columns of a table that one reading parses, and how.
pub(crate) type ParsePlan = Arc<[(usize, Parse)]>;

/// Some consecutive rows of some columns, in a spool.
#[derive(Debug)]
pub(crate) struct SpooledChunk {
    pub plan: ParsePlan,
    pub rows: usize,
    /// Where the rows are saved: their bytes in a text file, or their row IDs in a database.
    pub origin: Range<i128>,
    start: u64,
    spool: Arc<Spool>,
}

impl SpooledChunk {
    /// The place of one of the table's columns in this chunk.
    pub fn place_of(&self, column: usize) -> Option<usize> {
        self.plan.binary_search_by_key(&column, |(column, _)| *column).ok()
    }

    /// Fills `slots` with the values of the column at `place`, from the row `first` on. A slot is the eight bytes that
    /// hold one value.
    pub fn read_slots(&self, place: usize, first: usize, slots: &mut [u64]) -> Result<()> {
        self.spool.read(self.start + ((place * self.rows + first) * SLOT_BYTES) as u64, slots)
    }

    /// The bytes of the chunk's text that `span` covers.
    pub fn read_text(&self, span: Range<usize>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; span.len()];
        let offset = self.plan.len() * self.rows * SLOT_BYTES + span.start;
        self.spool.read(self.start + offset as u64, &mut bytes).map(|()| bytes)
    }
}

/// What one column has shown so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct ColumnStats {
    /// Whether some value cannot be kept as a double. If the column was read as numbers, the table is read again.
    pub needs_text: bool,
    pub has_values: bool,
    pub has_fractions: bool,
    /// How the values are spelled, if the column is kept as text. Of a measurement, only those that are no numbers.
    pub spellings: Option<Box<Spellings>>,
}

impl ColumnStats {
    pub fn merge(&mut self, other: &Self) {
        self.needs_text |= other.needs_text;
        self.has_values |= other.has_values;
        self.has_fractions |= other.has_fractions;
        if let Some(other) = &other.spellings {
            self.spellings.get_or_insert_default().merge(other);
        }
    }
}

/// Consecutive rows that are in the spool.
#[derive(Default)]
pub(crate) struct SpooledRows {
    pub chunks: Vec<SpooledChunk>,
    pub columns: Vec<ColumnStats>,
}

impl SpooledRows {
    pub fn append(&mut self, later: Self) {
        self.chunks.extend(later.chunks);
        if self.columns.is_empty() {
            self.columns = later.columns;
        } else {
            self.columns.iter_mut().zip(&later.columns).for_each(|(own, later)| own.merge(later));
        }
    }
}

/// Takes the values of a plan's columns, row after row. Columns go by their place in the plan.
pub(crate) struct ChunkBuilder {
    pub plan: ParsePlan,
    /// A slot for each value, row after row.
    slots: Vec<u64>,
    /// The text of each column that is parsed as text.
    texts: Vec<String>,
    text_bytes: usize,
    stats: Vec<ColumnStats>,
}

impl ChunkBuilder {
    pub fn new(plan: &ParsePlan) -> Self {
        let stats = |&(_, parse): &(usize, Parse)| ColumnStats {
            spellings: (parse == Parse::Text).then(Box::default),
            ..ColumnStats::default()
        };
        Self {
            plan: plan.clone(),
            slots: Vec::new(),
            texts: vec![String::new(); plan.len()],
            text_bytes: 0,
            stats: plan.iter().map(stats).collect(),
        }
    }

    pub fn reserve(&mut self, rows: usize) {
        self.slots.reserve(rows * self.plan.len());
    }

    pub fn rows(&self) -> usize {
        self.slots.len().checked_div(self.plan.len()).unwrap_or(0)
    }

    pub fn text_bytes(&self) -> usize {
        self.text_bytes
    }

    #[inline]
    pub fn push_field(&mut self, place: usize, field: &[u8]) -> Result<(), std::str::Utf8Error> {
        let parse = self.plan[place].1;
        if parse == Parse::Text {
            return std::str::from_utf8(field).map(|text| self.push_text(place, text.trim()));
        }
        let field = field.trim_ascii();
        let number = match fast_float2::parse(field) {
            Ok(number) if parse == Parse::Measurements || !is_code(field) => number,
            _ if parse == Parse::Measurements => self.unusual_measurement(place, std::str::from_utf8(field)?.trim()),
            _ => {
                // Other words for nothing, such as `none`, may be a treatment's name.
                self.stats[place].needs_text |= !matches!(field, b"" | b"NA" | b"NULL" | b"\\N");
                f64::NAN
            }
        };
        self.slots.push(number.to_bits());
        Ok(())
    }

    #[cold]
    fn unusual_measurement(&mut self, place: usize, text: &str) -> f64 {
        let number = if is_missing(text) { Some(f64::NAN) } else { Mark::Point.parse(text) };
        number.unwrap_or_else(|| {
            self.stats[place].spellings.get_or_insert_default().add(text);
            f64::NAN
        })
    }

    /// Takes the next value of a column that is not parsed as text.
    #[inline]
    pub fn push_slot(&mut self, number: f64) {
        self.slots.push(number.to_bits());
    }

    #[inline]
    pub fn push_number(&mut self, place: usize, number: f64) {
        match self.plan[place].1 {
            Parse::Text => self.push_text(place, &number.to_string()),
            _ => self.push_slot(number),
        }
    }

    pub fn push_integer(&mut self, place: usize, number: i64) {
        match self.plan[place].1 {
            Parse::Text => self.push_text(place, &number.to_string()),
            parse => {
                self.stats[place].needs_text |= parse == Parse::Numbers && (number as f64).abs() >= MAX_EXACT_INTEGER;
                self.push_slot(number as f64);
            }
        }
    }

    fn push_text(&mut self, place: usize, text: &str) {
        self.stats[place].spellings.get_or_insert_default().add(text);
        let texts = &mut self.texts[place];
        texts.push_str(text);
        self.text_bytes += text.len();
        self.slots.push(((texts.len() - text.len()) as u64) << 32 | texts.len() as u64);
    }

    pub fn needs_text(&self, place: usize) -> bool {
        self.stats[place].needs_text
    }

    /// Whether a column of numbers has had fractions and mostly different values, as no code, count or dose has.
    pub fn looks_measured(&self, place: usize) -> bool {
        let slots = self.slots.iter().skip(place).step_by(self.plan.len());
        let numbers = slots.map(|&slot| f64::from_bits(slot)).filter(|number| number.is_finite());
        let distinct = numbers.clone().map(f64::to_bits).unique().count();
        let varies = distinct > 1 && 2 * distinct > numbers.clone().count();
        self.plan[place].1 == Parse::Numbers
            && !self.needs_text(place)
            && varies
            && numbers.clone().any(|number| number.fract() != 0.0)
    }

    pub fn finish(mut self, origin: Range<i128>, spool: &Arc<Spool>) -> Result<SpooledRows> {
        let rows = self.rows();
        let mut slots = transposed(&self.slots, rows, self.text_bytes / SLOT_BYTES + 1);
        let mut all_text = String::with_capacity(self.text_bytes + SLOT_BYTES);
        let columns = slots.chunks_mut(rows.max(1)).zip(&self.texts).zip(&mut self.stats).zip(self.plan.iter());
        for (((slots, text), stats), (_, parse)) in columns {
            if *parse == Parse::Text {
                let shift = (all_text.len() as u64) << 32 | all_text.len() as u64;
                slots.iter_mut().for_each(|slot| *slot += shift);
                all_text.push_str(text);
                stats.has_values = !text.is_empty();
            } else {
                let mut numbers = slots.iter().map(|&slot| f64::from_bits(slot)).filter(|number| !number.is_nan());
                stats.has_values = numbers.clone().next().is_some();
                stats.has_fractions = numbers.any(|number| number.fract() != 0.0 || number.abs() >= MAX_EXACT_INTEGER);
            }
        }
        all_text.push_str("        ");
        slots.extend(all_text.as_bytes().as_chunks().0.iter().map(|&bytes| u64::from_ne_bytes(bytes)));
        let chunk = SpooledChunk { plan: self.plan, rows, origin, start: spool.append(&slots)?, spool: spool.clone() };
        Ok(SpooledRows { chunks: Some(chunk).filter(|_| rows > 0).into_iter().collect(), columns: self.stats })
    }
}

/// The slots column after column, with room for `spare` more.
/// They move a band of rows at a time, so that reads and writes stay in the cache.
fn transposed(by_row: &[u64], rows: usize, spare: usize) -> Vec<u64> {
    const BAND: usize = 32;
    let mut by_column = Vec::with_capacity(by_row.len() + spare);
    by_column.resize(by_row.len(), 0);
    let Some(width) = by_row.len().checked_div(rows) else { return by_column };
    for (band, first) in by_row.chunks(BAND * width).zip((0..).step_by(BAND)) {
        for (column, slots) in by_column.chunks_mut(rows).enumerate() {
            slots[first..].iter_mut().zip(band[column..].iter().step_by(width)).for_each(|(to, from)| *to = *from);
        }
    }
    by_column
}
