//! Turning a table's rows into columns in the spool, a chunk at a time.
//!
//! A chunk of n rows has eight bytes for each value, column after column, and then its text. The
//! eight bytes are a double, NaN if missing; or where a text starts and ends. So finding a value
//! takes no index, which for thousands of small files would outweigh the values.

use cytofusion_core::{Result, Spool};

use crate::text::{Spellings, is_code};

pub(crate) const SLOT_BYTES: usize = 8;

/// Doubles hold every integer up to this.
const MAX_EXACT_INTEGER: f64 = (1_u64 << 53) as f64;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Chunk {
    pub start: u64,
    pub rows: usize,
}

/// What one column has shown so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct ColumnStats {
    /// Whether some value cannot be kept as a double. If the column was read as numbers, the table is read again.
    pub needs_text: bool,
    pub has_values: bool,
    pub has_fractions: bool,
    /// How the values are spelled, if the column is kept as text.
    pub spellings: Option<Box<Spellings>>,
}

impl ColumnStats {
    pub fn merge(&mut self, other: &Self) {
        self.needs_text |= other.needs_text;
        self.has_values |= other.has_values;
        self.has_fractions |= other.has_fractions;
        if let (Some(own), Some(other)) = (&mut self.spellings, &other.spellings) {
            own.merge(other);
        }
    }
}

/// Consecutive rows that are in the spool.
#[derive(Default)]
pub(crate) struct Spooled {
    pub chunks: Vec<Chunk>,
    pub columns: Vec<ColumnStats>,
}

impl Spooled {
    pub fn append(&mut self, later: Self) {
        self.chunks.extend(later.chunks);
        if self.columns.is_empty() {
            self.columns = later.columns;
        } else {
            self.columns.iter_mut().zip(&later.columns).for_each(|(own, later)| own.merge(later));
        }
    }
}

pub(crate) struct ChunkBuilder {
    /// A slot for each value, row after row.
    slots: Vec<u64>,
    /// The text of each column; `None` for a column of numbers.
    texts: Vec<Option<String>>,
    text_bytes: usize,
    stats: Vec<ColumnStats>,
}

impl ChunkBuilder {
    pub fn new(is_text: &[bool]) -> Self {
        let stats = |&is_text: &bool| ColumnStats { spellings: is_text.then(Box::default), ..ColumnStats::default() };
        Self {
            slots: Vec::new(),
            texts: is_text.iter().map(|&is_text| is_text.then(String::new)).collect(),
            text_bytes: 0,
            stats: is_text.iter().map(stats).collect(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.slots.len() * SLOT_BYTES + self.text_bytes
    }

    /// Values come in the order of the columns, row after row.
    #[inline]
    pub fn push_field(&mut self, column: usize, field: &[u8]) -> Result<(), std::str::Utf8Error> {
        if self.texts[column].is_some() {
            return std::str::from_utf8(field).map(|text| self.push_text(column, text.trim()));
        }
        let field = field.trim_ascii();
        let number = fast_float2::parse(field).ok().filter(|_| !is_code(field)).unwrap_or_else(|| {
            // Other words for nothing, such as `none`, may be a treatment's name.
            self.stats[column].needs_text |= !matches!(field, b"" | b"NA" | b"NULL" | b"\\N");
            f64::NAN
        });
        self.slots.push(number.to_bits());
        Ok(())
    }

    #[inline]
    pub fn push_number(&mut self, column: usize, number: f64) {
        match self.texts[column] {
            Some(_) => self.push_text(column, &number.to_string()),
            None => self.slots.push(number.to_bits()),
        }
    }

    pub fn push_integer(&mut self, column: usize, number: i64) {
        self.stats[column].needs_text |= (number as f64).abs() >= MAX_EXACT_INTEGER;
        match self.texts[column] {
            Some(_) => self.push_text(column, &number.to_string()),
            None => self.push_number(column, number as f64),
        }
    }

    fn push_text(&mut self, column: usize, text: &str) {
        let (Some(texts), Some(spellings)) = (&mut self.texts[column], &mut self.stats[column].spellings) else {
            return;
        };
        spellings.add(text);
        texts.push_str(text);
        self.text_bytes += text.len();
        self.slots.push(((texts.len() - text.len()) as u64) << 32 | texts.len() as u64);
    }

    pub fn needs_text(&self) -> impl Iterator<Item = bool> {
        self.stats.iter().map(|column| column.needs_text)
    }

    pub fn finish(mut self, spool: &Spool) -> Result<Spooled> {
        let rows = self.slots.len().checked_div(self.texts.len()).unwrap_or(0);
        let mut slots = transposed(&self.slots, rows);
        let mut all_text = String::with_capacity(self.text_bytes + SLOT_BYTES);
        let columns = slots.chunks_mut(rows.max(1)).zip(&self.texts).zip(&mut self.stats);
        for ((slots, text), stats) in columns {
            if let Some(text) = text {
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
        let chunk = Chunk { start: spool.append(&slots)?, rows };
        Ok(Spooled { chunks: Some(chunk).filter(|_| rows > 0).into_iter().collect(), columns: self.stats })
    }
}

/// The slots column after column. They move a band of rows at a time, so that reads and writes stay in the cache.
fn transposed(by_row: &[u64], rows: usize) -> Vec<u64> {
    const BAND: usize = 32;
    let mut by_column = vec![0; by_row.len()];
    let Some(width) = by_row.len().checked_div(rows) else { return by_column };
    for (band, first) in by_row.chunks(BAND * width).zip((0..).step_by(BAND)) {
        for (column, slots) in by_column.chunks_mut(rows).enumerate() {
            slots[first..].iter_mut().zip(band[column..].iter().step_by(width)).for_each(|(to, from)| *to = *from);
        }
    }
    by_column
}
