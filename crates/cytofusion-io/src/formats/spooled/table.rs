//! A table whose columns are in a spool. Its measurements, which are most of it, can be parsed only when they are
//! wanted.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use arrow::array::{ArrayRef, Float64Array, new_null_array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use cytofusion_core::storage::Stamp;
use cytofusion_core::{Error, Result, Spool};
use itertools::Itertools;

use super::chunks::{ChunkBuilder, ColumnStats, Parse, ParsePlan, SpooledChunk, SpooledRows};
use super::saved::SavedTable;
use super::types::{Type, types, unclear_numbers};
use crate::columns::{Role, as_text};
use crate::formats::context::FormatContext;
use crate::formats::header::Header;

/// This many features are always parsed, since they are what tells a cell from a copy of it.
const FEATURES_AT_HAND: usize = 8;

pub(crate) struct ParsedTable {
    pub header: Arc<Header>,
    pub rows: usize,
    pub stamp: Stamp,
    types: Vec<Type>,
    /// For each column, whether it is a double that has only whole values.
    is_whole: Vec<bool>,
    parses: Vec<Parse>,
    blocks: Vec<RowRange>,
    saved: SavedTable,
    context: FormatContext,
}

/// A block of the table: some consecutive rows, and the columns of them that have been parsed.
struct RowRange {
    first_row: usize,
    /// The columns that were parsed when the table was read.
    chunk: Arc<SpooledChunk>,
    /// Measurements that have been parsed since, while anything holds them.
    later: Mutex<Vec<Weak<SpooledChunk>>>,
}

impl ParsedTable {
    /// Parses all columns, or without `parses_all` leaves the measurements for later where the format allows.
    ///
    /// Columns that start with numbers are parsed as numbers, which is the quick way. If one that is no measurement
    /// turns out to hold other things too, the table is read once more.
    pub fn read(saved: &SavedTable, context: &FormatContext, parses_all: bool) -> Result<Self> {
        let stamp = saved.stamp()?;
        let roles = &saved.header.meanings(&context.inputs.keys).roles;
        let mut parses = parses_from_head(saved, roles)?;
        let skips_measurements = !parses_all && saved.rows.as_ref().is_some_and(|rows| rows.can_seek());
        let (plan, spooled) = loop {
            let plan: ParsePlan = parses
                .iter()
                .copied()
                .enumerate()
                .filter(|&(_, parse)| !skips_measurements || parse != Parse::Measurements)
                .collect();
            let mut spooled = ChunkBuilder::new(&plan).finish(0..0, &context.spool)?;
            if let Some(rows) = &saved.rows {
                spooled.append(rows.read(saved, &plan, context)?);
            }
            if saved.stamp()? != stamp {
                return Err(Error::changed(&saved.path));
            }
            let columns = plan.iter().zip(&spooled.columns);
            let misread =
                columns.filter(|((_, parse), stats)| *parse == Parse::Numbers && stats.needs_text).collect_vec();
            if misread.is_empty() {
                break (plan, spooled);
            }
            misread.into_iter().for_each(|(&(column, _), _)| parses[column] = Parse::Text);
        };
        report_stray_words(saved, &plan, &spooled, context)?;

        let mut stats =
            vec![ColumnStats { has_values: true, has_fractions: true, ..ColumnStats::default() }; parses.len()];
        for (&(column, _), found) in
            plan.iter().zip(spooled.columns).filter(|((_, parse), _)| *parse != Parse::Measurements)
        {
            stats[column] = found;
        }
        let types = types(saved, roles, &stats)?;
        let is_whole = types
            .iter()
            .zip(&stats)
            .map(|(of, stats)| matches!(of, Type::Decimals) && stats.has_values && !stats.has_fractions)
            .collect();
        let mut blocks = Vec::new();
        let mut rows = 0;
        for chunk in spooled.chunks {
            let first_row = rows;
            rows += chunk.rows;
            blocks.push(RowRange { first_row, chunk: Arc::new(chunk), later: Mutex::default() });
        }
        Ok(Self {
            header: saved.header.clone(),
            rows,
            stamp,
            types,
            is_whole,
            parses,
            blocks,
            saved: saved.clone(),
            context: context.clone(),
        })
    }

    pub fn data_type(&self, column: usize) -> DataType {
        match self.types[column] {
            Type::Nothing => DataType::Null,
            Type::Integers => DataType::Int64,
            Type::Decimals => DataType::Float64,
            Type::Text(text) => text.data_type(),
        }
    }

    pub fn has_only_whole_doubles(&self, column: usize) -> bool {
        self.is_whole[column]
    }

    pub fn may_repeat(&self, column: usize) -> bool {
        self.parses[column] != Parse::Measurements
    }

    pub fn is_of_one_plate(&self, context: &FormatContext) -> Result<bool> {
        for &column in &self.header.meanings(&context.inputs.keys).keys.plate {
            if !as_text(&self.whole_column(column)?)?.iter().all_equal() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn new_spool(&self) -> Arc<Spool> {
        self.context.new_spool()
    }

    /// The places of the blocks that hold any of `rows`.
    pub fn blocks_of(&self, rows: &Range<usize>) -> Range<usize> {
        let first = self.blocks.partition_point(|block| block.first_row + block.chunk.rows <= rows.start);
        first..self.blocks.partition_point(|block| block.first_row < rows.end).max(first)
    }

    /// A plan to parse whichever of the ascending `columns` were left for later; `None` if none were.
    pub fn unparsed(&self, columns: &[usize]) -> Option<ParsePlan> {
        let first = &self.blocks.first()?.chunk;
        let plan: ParsePlan = columns
            .iter()
            .filter(|&&column| first.place_of(column).is_none())
            .map(|&column| (column, Parse::Measurements))
            .collect();
        (!plan.is_empty()).then_some(plan)
    }

    /// One block's values of the measurements in `plan`. They are parsed into `spool` unless they are at hand.
    pub fn measurements(
        &self,
        block: usize,
        plan: &ParsePlan,
        spool: impl FnOnce() -> Arc<Spool>,
    ) -> Result<Arc<SpooledChunk>> {
        let RowRange { chunk: first, later, .. } = &self.blocks[block];
        let mut later = later.lock().unwrap_or_else(PoisonError::into_inner);
        let has_all = |chunk: &Arc<SpooledChunk>| plan.iter().all(|&(column, _)| chunk.place_of(column).is_some());
        if let Some(chunk) = later.iter().filter_map(Weak::upgrade).find(has_all) {
            return Ok(chunk);
        }

        self.context.inputs.resources.cancellation.check()?;
        let mut builder = ChunkBuilder::new(plan);
        let outcome =
            self.saved.rows.iter().try_for_each(|rows| rows.read_again(&self.saved, &first.origin, &mut builder));
        if self.saved.stamp()? != self.stamp {
            return Err(Error::changed(&self.saved.path));
        }
        let mut spooled = outcome.and_then(|()| builder.finish(first.origin.clone(), &spool()))?;
        report_stray_words(&self.saved, plan, &spooled, &self.context)?;
        let chunk = spooled.chunks.pop().filter(|chunk| chunk.rows == first.rows).map(Arc::new);
        let chunk = chunk.ok_or_else(|| Error::changed(&self.saved.path))?;
        later.retain(|chunk| chunk.strong_count() > 0);
        later.push(Arc::downgrade(&chunk));
        Ok(chunk)
    }

    pub fn whole_column(&self, column: usize) -> Result<ArrayRef> {
        self.column(column, 0..self.rows)
    }

    pub fn column(&self, column: usize, rows: Range<usize>) -> Result<ArrayRef> {
        let mut slots = vec![0_u64; rows.len()];
        let mut texts = Vec::new();
        let unparsed = self.unparsed(&[column]);
        for index in self.blocks_of(&rows) {
            let RowRange { first_row, chunk, .. } = &self.blocks[index];
            let chunk = unparsed
                .as_ref()
                .map_or(Ok(chunk.clone()), |plan| self.measurements(index, plan, || self.new_spool()))?;
            let start = rows.start.max(*first_row);
            let own = start - rows.start..rows.end.min(first_row + chunk.rows) - rows.start;
            let place = chunk.place_of(column).ok_or_else(|| Error::internal("a column was not parsed"))?;
            chunk.read_slots(place, start - first_row, &mut slots[own.clone()])?;
            if matches!(self.types[column], Type::Text(_)) && !own.is_empty() {
                let text = chunk.read_text(span(slots[own.start]).start..span(slots[own.end - 1]).end)?;
                texts.push((String::from_utf8(text).map_err(Error::internal)?, own));
            }
        }

        Ok(match self.types[column] {
            Type::Nothing => new_null_array(&DataType::Null, rows.len()),
            Type::Decimals => Arc::new(numbers(slots)),
            Type::Integers => cast(&numbers(slots), &DataType::Int64)?,
            Type::Text(text_type) => text_type.read(texts.iter().flat_map(|(text, own)| {
                let offset = span(slots[own.start]).start;
                slots[own.clone()].iter().map(move |&slot| &text[span(slot).start - offset..span(slot).end - offset])
            })),
        })
    }
}

impl std::fmt::Debug for ParsedTable {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.saved.label)
    }
}

/// How to parse each column, by what its name and its first rows show.
fn parses_from_head(saved: &SavedTable, roles: &[Role]) -> Result<Vec<Parse>> {
    let by_role = roles.iter().map(|&role| if role == Role::Key { Parse::Text } else { Parse::Numbers });
    let mut head = ChunkBuilder::new(&by_role.enumerate().collect());
    saved.rows.iter().try_for_each(|rows| rows.read_head(saved, &mut head))?;
    let first_features = roles.iter().positions(|&role| role == Role::Feature).take(FEATURES_AT_HAND);
    // Some column must be parsed for the rows to be counted.
    let at_hand = first_features.chain([0]).collect_vec();
    let parse = |(column, &role): (usize, &Role)| match role {
        _ if role == Role::Key || head.needs_text(column) => Parse::Text,
        Role::Feature | Role::Image | Role::Position if !at_hand.contains(&column) && head.looks_measured(column) => {
            Parse::Measurements
        }
        _ => Parse::Numbers,
    };
    Ok(roles.iter().enumerate().map(parse).collect())
}

/// Passes on the words that were found among measurements. A decimal comma there is refused.
fn report_stray_words(
    saved: &SavedTable,
    plan: &ParsePlan,
    spooled: &SpooledRows,
    context: &FormatContext,
) -> Result<()> {
    let measurements = plan.iter().zip(&spooled.columns).filter(|((_, parse), _)| *parse == Parse::Measurements);
    for (column, strays) in measurements.filter_map(|((column, _), stats)| Some((column, stats.spellings.as_ref()?))) {
        let name = &saved.header.names[*column];
        if let Some(example) = &strays.with_comma.example {
            return Err(unclear_numbers(
                saved,
                format!("{name} has {example}, with a decimal comma, but starts with decimal points"),
            ));
        }
        context.stray_words.add(name, &saved.label, strays.words.example.as_deref().unwrap_or("true"));
    }
    Ok(())
}

fn span(slot: u64) -> Range<usize> {
    (slot >> 32) as usize..slot as u32 as usize
}

/// Doubles from their bits, with NULL for NaN.
pub(crate) fn numbers(slots: Vec<u64>) -> Float64Array {
    let values = ScalarBuffer::<f64>::from(Buffer::from_vec(slots));
    let is_present = NullBuffer::from(BooleanBuffer::collect_bool(values.len(), |row| !values[row].is_nan()));
    Float64Array::new(values, Some(is_present).filter(|nulls| nulls.null_count() > 0))
}
