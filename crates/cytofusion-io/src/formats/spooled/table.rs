//! A table whose columns are in the spool, each with a type that suits all its values.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, new_null_array};
use arrow::buffer::{BooleanBuffer, MutableBuffer, NullBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use cytofusion_core::storage::Stamp;
use cytofusion_core::{Error, Result, Spool, storage};
use itertools::Itertools;

use super::chunks::{Chunk, ChunkBuilder, ColumnStats, SLOT_BYTES};
use super::saved::SavedTable;
use crate::columns::Role;
use crate::formats::header::Header;
use crate::formats::opener::Opener;
use crate::text::{Mark, TextType};

#[derive(Debug)]
pub(crate) struct Table {
    pub header: Arc<Header>,
    pub rows: usize,
    pub stamp: Stamp,
    types: Vec<Type>,
    /// Each chunk, after the number of its first row.
    chunks: Vec<(usize, Chunk)>,
    spool: Arc<Spool>,
}

#[derive(Clone, Copy, Debug)]
enum Type {
    Nothing,
    Integers,
    Decimals,
    Text(TextType),
}

impl Table {
    /// Columns that start with numbers are parsed as numbers, which is the quick way. If one turns
    /// out to hold other things too, the table is read once more.
    pub fn read(saved: &SavedTable, opener: &Opener) -> Result<Self> {
        let stamp = storage::stamp(&saved.path)?;
        let roles = &saved.header.meanings(&opener.inputs.keys).roles;
        let mut is_text = roles.iter().map(|&role| role == Role::Key).collect_vec();
        let mut head = ChunkBuilder::new(&is_text);
        saved.rows.iter().try_for_each(|rows| rows.read_head(saved, &mut head))?;
        let mut needs_text = head.needs_text().collect_vec();
        loop {
            is_text.iter_mut().zip(&needs_text).for_each(|(is_text, needs_text)| *is_text |= needs_text);
            let mut spooled = ChunkBuilder::new(&is_text).finish(&opener.spool)?;
            if let Some(rows) = &saved.rows {
                spooled.append(rows.read(saved, &is_text, opener)?);
            }
            if storage::stamp(&saved.path)? != stamp {
                return Err(Error::changed(&saved.path));
            }
            needs_text = spooled.columns.iter().map(|column| column.needs_text && column.spellings.is_none()).collect();
            if needs_text.contains(&true) {
                continue;
            }
            let mut rows = 0;
            let chunks = spooled.chunks.iter().map(|&chunk| {
                rows += chunk.rows;
                (rows - chunk.rows, chunk)
            });
            let chunks = chunks.collect();
            let types = types(saved, roles, &spooled.columns)?;
            return Ok(Self { header: saved.header.clone(), rows, stamp, types, chunks, spool: opener.spool.clone() });
        }
    }

    pub fn data_type(&self, column: usize) -> DataType {
        match self.types[column] {
            Type::Nothing => DataType::Null,
            Type::Integers => DataType::Int64,
            Type::Decimals => DataType::Float64,
            Type::Text(text) => text.data_type(),
        }
    }

    pub fn whole_column(&self, column: usize) -> Result<ArrayRef> {
        self.column(column, 0..self.rows)
    }

    pub fn column(&self, column: usize, rows: Range<usize>) -> Result<ArrayRef> {
        let first = self.chunks.partition_point(|(start, chunk)| start + chunk.rows <= rows.start);
        let pieces = self.chunks[first..].iter().take_while(|(start, _)| *start < rows.end);
        let pieces =
            pieces.map(|&(start, chunk)| (chunk, rows.start.max(start) - start..chunk.rows.min(rows.end - start)));
        let mut bytes = MutableBuffer::from_len_zeroed(rows.len() * SLOT_BYTES);
        let mut unread = bytes.as_slice_mut();
        for (chunk, rows) in pieces.clone() {
            let slots = unread.split_off_mut(..rows.len() * SLOT_BYTES).unwrap_or_default();
            self.spool.read(chunk.start + ((column * chunk.rows + rows.start) * SLOT_BYTES) as u64, slots)?;
        }

        Ok(match self.types[column] {
            Type::Nothing => new_null_array(&DataType::Null, rows.len()),
            Type::Decimals => Arc::new(numbers(bytes.into())),
            Type::Integers => cast(&numbers(bytes.into()), &DataType::Int64)?,
            Type::Text(text_type) => {
                let mut slots: &[u64] = bytes.typed_data();
                let texts = pieces.map(|(chunk, rows)| {
                    let slots = slots.split_off(..rows.len()).unwrap_or_default();
                    Ok::<_, Error>((self.text(chunk, slots)?, slots))
                });
                let texts: Vec<(String, &[u64])> = texts.try_collect()?;
                text_type.read(texts.iter().flat_map(|(text, slots)| {
                    let offset = slots.first().map_or(0, |&slot| span(slot).start);
                    slots.iter().map(move |&slot| &text[span(slot).start - offset..span(slot).end - offset])
                }))
            }
        })
    }

    /// The text of consecutive `slots`.
    fn text(&self, chunk: Chunk, slots: &[u64]) -> Result<String> {
        let (Some(&first), Some(&last)) = (slots.first(), slots.last()) else { return Ok(String::new()) };
        let mut bytes = vec![0; span(last).end - span(first).start];
        let offset = self.types.len() * chunk.rows * SLOT_BYTES + span(first).start;
        self.spool.read(chunk.start + offset as u64, &mut bytes)?;
        String::from_utf8(bytes).map_err(Error::internal)
    }
}

fn span(slot: u64) -> Range<usize> {
    (slot >> 32) as usize..slot as u32 as usize
}

fn numbers(values: ScalarBuffer<f64>) -> Float64Array {
    let is_present = NullBuffer::from(BooleanBuffer::collect_bool(values.len(), |row| !values[row].is_nan()));
    Float64Array::new(values, Some(is_present).filter(|nulls| nulls.null_count() > 0))
}

fn types(saved: &SavedTable, roles: &[Role], columns: &[ColumnStats]) -> Result<Vec<Type>> {
    let mark = decimal_mark(saved, roles, columns)?;
    let of_column = |(&role, column): (&Role, &ColumnStats)| {
        // Measurements are doubles even where they are whole, so that small files have the same columns.
        let is_measured = matches!(role, Role::Feature | Role::Position);
        match column.spellings.as_deref() {
            _ if !column.has_values && role == Role::Feature => Type::Decimals,
            _ if !column.has_values => Type::Nothing,
            None if column.has_fractions || is_measured => Type::Decimals,
            None => Type::Integers,
            Some(text) if role == Role::Key && text.numbers() + text.words.count + text.truths == 0 => Type::Nothing,
            Some(_) if role == Role::Key => Type::Text(TextType::Words),
            Some(text) => Type::Text(text.text_type(mark)),
        }
    };
    Ok(roles.iter().zip(columns).map(of_column).collect())
}

/// The decimal mark of the table's measurements. A table that mixes marks, or leaves `1,250` ambiguous, is refused.
fn decimal_mark(saved: &SavedTable, roles: &[Role], columns: &[ColumnStats]) -> Result<Option<Mark>> {
    let measured = saved.header.names().zip(roles).zip(columns).filter(|((_, role), _)| **role == Role::Feature);
    let (mut with_point, mut with_comma, mut with_either) = (Vec::new(), Vec::new(), Vec::new());
    for ((name, _), column) in measured {
        match column.spellings.as_deref().filter(|text| text.is_mostly_numbers()) {
            None => with_point.extend(column.has_fractions.then_some(name)),
            Some(text) => {
                with_point.extend((text.with_point.count > 0).then_some(name));
                with_comma.extend(text.with_comma.example.as_ref().map(|example| (name, example)));
                with_either.extend(text.with_either.example.as_ref().map(|example| (name, example)));
            }
        }
    }
    let implies_comma = saved.rows.as_ref().is_some_and(|rows| rows.implies_decimal_comma());
    let refuse = |cause: String| {
        Err(saved.cannot_read(cause).detail("save it with decimal points, and no mark between thousands"))
    };
    match (with_point.first(), with_comma.first(), with_either.first()) {
        (Some(pointed), Some((name, example)), _) => {
            refuse(format!("{name} has {example}, with a decimal comma, but {pointed} has decimal points"))
        }
        (Some(_), None, _) => Ok(Some(Mark::Point)),
        (None, Some(_), _) => Ok(Some(Mark::Comma)),
        (None, None, _) if implies_comma => Ok(Some(Mark::Comma)),
        (None, None, Some((name, example))) => {
            refuse(format!("{name} has {example}, whose comma may be decimal or may mark thousands"))
        }
        (None, None, None) => Ok(None),
    }
}
