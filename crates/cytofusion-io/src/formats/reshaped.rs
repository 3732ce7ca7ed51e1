//! Making a table's columns regular: a doubled column becomes one, and each number in a list or a struct becomes a
//! column.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};
use cytofusion_core::{Error, Result, Spool};
use itertools::Itertools;

use super::spooled::table::numbers;
use crate::columns::{as_numbers, as_text};
use crate::parquet_file::Prefetched;
use crate::source::{CellSource, Held, RowBatches, Source};

/// A longer list is an image or an outline, and no embedding.
const MAX_LIST_LENGTH: usize = 16_384;

#[derive(Debug)]
struct Reshaped {
    base: Arc<dyn CellSource>,
    path: PathBuf,
    columns: Vec<ReshapedColumn>,
    held: Mutex<Vec<Weak<Unpacked>>>,
}

#[derive(Debug)]
struct ReshapedColumn {
    field: Field,
    /// The column of the original table that this column is, or is nested in.
    stored: usize,
    /// The way from the `stored` column down to the number; empty if the column is not nested.
    steps: Vec<NestingStep>,
}

#[derive(Clone, Copy, Debug)]
enum NestingStep {
    Member(usize),
    Item { place: usize, length: usize },
}

/// Nested numbers that have been decoded once and kept by column, since a list can only be decoded whole.
struct Unpacked {
    columns: Vec<usize>,
    row_groups: Vec<usize>,
    /// Each batch's rows, and where each column of it starts in the spool.
    batches: Vec<(usize, Vec<u64>)>,
    spool: Arc<Spool>,
}

/// `source` itself, if its columns are regular already.
pub(crate) fn reshape(source: Source) -> Result<Source> {
    let name = |column: usize| source.fields[column].name().trim();
    let mut firsts = HashMap::new();
    let firsts = (0..source.fields.len()).map(|column| *firsts.entry(name(column)).or_insert(column)).collect_vec();
    let twins = firsts.iter().copied().enumerate().filter(|(column, first)| column != first).collect_vec();
    let nested = source.fields.iter().positions(|field| field.data_type().is_nested()).collect_vec();
    if twins.is_empty() && nested.is_empty() {
        return Ok(source);
    }

    let base = source.cells()?;
    let row_groups = (0..source.info.row_group_rows.len()).collect_vec();
    for &(twin, first) in &twins {
        for rows in base.clone().read(&[first, twin], &[], &row_groups)? {
            let (_, pair) = rows?;
            if pair[0].as_ref() != pair[1].as_ref()
                && !matches!((as_text(&pair[0]), as_text(&pair[1])), (Ok(a), Ok(b)) if a == b)
            {
                let cause = format!("it has two columns named {}, which hold different values", name(twin));
                return Err(Error::cannot_read(&source.path, cause).detail("rename or remove one"));
            }
        }
    }
    let whole =
        |stored: usize| ReshapedColumn { field: Field::clone(&source.fields[stored]), stored, steps: Vec::new() };
    let mut columns = firsts.iter().copied().unique().map(whole).collect_vec();
    let stored_columns = columns.len();
    for stored in nested {
        let Some((_, head)) = base.clone().read(&[stored], &[], &row_groups)?.next().transpose()? else { break };
        let mut inside = Vec::new();
        numbers_in(&head[0], name(stored), &[], &mut inside);
        if inside.first().is_some_and(|(field, _)| source.fields.find(field.name()).is_none()) {
            columns.extend(inside.into_iter().map(|(field, steps)| ReshapedColumn { field, stored, steps }));
        }
    }

    let mut info = source.info.clone();
    info.nested_numbers = stored_columns..columns.len();
    info.whole_columns =
        info.whole_columns.map(|whole| columns.iter().positions(|column| whole.contains(&column.stored)).collect());
    let fields = columns.iter().map(|column| column.field.clone()).collect();
    Ok(Source::new(
        &source.path,
        fields,
        info,
        Reshaped { base, path: source.path.clone(), columns, held: Mutex::default() },
    ))
}

/// Adds a column for each number within `values`. A list counts only if all of these rows have one length.
fn numbers_in(values: &ArrayRef, name: &str, steps: &[NestingStep], found: &mut Vec<(Field, Vec<NestingStep>)>) {
    if let Some(members) = values.as_struct_opt() {
        for (place, (member, values)) in members.fields().iter().zip(members.columns()).enumerate() {
            numbers_in(
                values,
                &format!("{name}_{}", member.name()),
                &[steps, &[NestingStep::Member(place)]].concat(),
                found,
            );
        }
    } else if let Some((lengths, items)) = as_lists(values).filter(|(_, items)| items.data_type().is_numeric()) {
        let length =
            lengths.iter().map(|items| items.len()).filter(|&length| length > 0).all_equal_value().unwrap_or(0);
        for place in (0..length).filter(|_| length <= MAX_LIST_LENGTH) {
            numbers_in(
                &items,
                &format!("{name}_{place}"),
                &[steps, &[NestingStep::Item { place, length }]].concat(),
                found,
            );
        }
    } else if values.data_type().is_numeric() {
        let data_type = if *values.data_type() == DataType::Float32 { DataType::Float32 } else { DataType::Float64 };
        found.push((Field::new(name, data_type, true), steps.into()));
    }
}

/// Each row's places among the items, and the items, of any kind of list. A NULL list is empty.
fn as_lists(values: &ArrayRef) -> Option<(Vec<Range<usize>>, ArrayRef)> {
    let (DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _)) = values.data_type()
    else {
        return None;
    };
    let lists = cast(values, &DataType::List(item.clone())).ok()?;
    let lists = lists.as_list::<i32>();
    let places = |row: usize| {
        if lists.is_valid(row) { lists.offsets()[row] as usize..lists.offsets()[row + 1] as usize } else { 0..0 }
    };
    Some(((0..lists.len()).map(places).collect(), lists.values().clone()))
}

impl Reshaped {
    fn stored(&self, columns: &[usize]) -> Vec<usize> {
        columns.iter().map(|&column| self.columns[column].stored).sorted().dedup().collect()
    }

    /// The `columns` of one batch, whose `arrays` are those of the base's columns `stored`.
    fn unpack(&self, columns: &[usize], stored: &[usize], arrays: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        // The items of a list are converted once, for all the columns that come from it.
        let mut lists: HashMap<(usize, Vec<usize>), _> = HashMap::new();
        let mut unpacked = Vec::new();
        for ReshapedColumn { field, stored: own, steps } in columns.iter().map(|&column| &self.columns[column]) {
            let mut values = arrays[stored.partition_point(|other| other < own)].clone();
            let mut way = Vec::new();
            for &step in steps {
                values = match step {
                    NestingStep::Member(place) => {
                        way.push(place);
                        values.as_struct().flatten().1.swap_remove(place)
                    }
                    NestingStep::Item { place, length } => {
                        let (rows, items) = match lists.entry((*own, way.clone())) {
                            Entry::Occupied(known) => known.into_mut(),
                            Entry::Vacant(new) => new.insert(self.items(&values, length, field.name())?),
                        };
                        Arc::new(
                            rows.iter()
                                .map(|row| (!row.is_empty()).then(|| items[row.start + place]))
                                .collect::<Float64Array>(),
                        )
                    }
                };
            }
            unpacked.push(if steps.is_empty() { values } else { cast(&values, field.data_type())? });
        }
        Ok(unpacked)
    }

    fn items(&self, lists: &ArrayRef, length: usize, name: &str) -> Result<(Vec<Range<usize>>, Vec<f64>)> {
        let (rows, items) = as_lists(lists).ok_or_else(|| Error::changed(&self.path))?;
        if let Some(other) = rows.iter().find(|row| !row.is_empty() && row.len() != length) {
            let cause =
                format!("the lists that {name} is from have {length} numbers at first, and later {}", other.len());
            return Err(Error::cannot_read(&self.path, cause).detail("give them one length, or remove that column"));
        }
        Ok((rows, as_numbers(&items)?))
    }
}

impl CellSource for Reshaped {
    fn read(self: Arc<Self>, columns: &[usize], as_codes: &[usize], row_groups: &[usize]) -> Result<RowBatches> {
        let is_at_hand = |held: &Arc<Unpacked>| {
            held.row_groups == row_groups
                && !columns.is_empty()
                && columns.iter().all(|column| held.columns.binary_search(column).is_ok())
        };
        let held =
            self.held.lock().unwrap_or_else(PoisonError::into_inner).iter().filter_map(Weak::upgrade).find(is_at_hand);
        let (columns, stored) = (columns.to_vec(), self.stored(columns));
        let Some(held) = held else {
            let as_codes = as_codes.iter().filter_map(|&column| Some(self.columns.get(column)?.stored)).collect_vec();
            let batches = self.base.clone().read(&stored, &as_codes, row_groups)?;
            return Ok(Box::new(batches.map(move |rows| {
                rows.and_then(|(rows, arrays)| Ok((rows, self.unpack(&columns, &stored, &arrays)?)))
            })));
        };
        Ok(Box::new((0..held.batches.len()).map(move |batch| {
            let (rows, starts) = &held.batches[batch];
            let read = |&column: &usize| {
                let mut slots = vec![0; *rows];
                held.spool.read(starts[held.columns.partition_point(|&other| other < column)], &mut slots)?;
                Ok(cast(&numbers(slots), self.columns[column].field.data_type())?)
            };
            Ok((*rows, columns.iter().map(read).collect::<Result<_>>()?))
        })))
    }

    fn hold(&self, columns: &[usize], row_groups: &[usize], spool: &Arc<Spool>) -> Result<Held> {
        // This many columns of a batch are in memory together.
        const AT_ONCE: usize = 256;
        let held = self.base.hold(&self.stored(columns), row_groups, spool)?;
        let columns = columns.iter().copied().filter(|&column| !self.columns[column].steps.is_empty()).collect_vec();
        if columns.len() < 2 {
            return Ok(held);
        }
        let stored = self.stored(&columns);
        let mut batches = Vec::new();
        for rows in self.base.clone().read(&stored, &[], row_groups)? {
            let (rows, arrays) = rows?;
            let mut starts = Vec::new();
            for some in columns.chunks(AT_ONCE) {
                for values in self.unpack(some, &stored, &arrays)? {
                    starts.push(spool.append(&as_numbers(&values)?)?);
                }
            }
            batches.push((rows, starts));
        }
        let unpacked = Arc::new(Unpacked { columns, row_groups: row_groups.into(), batches, spool: spool.clone() });
        let mut all = self.held.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&unpacked));
        Ok(held.and(vec![unpacked].into()))
    }

    fn may_repeat(&self, column: usize) -> bool {
        self.columns[column].steps.is_empty() && self.base.may_repeat(self.columns[column].stored)
    }

    fn prefetch(&self, columns: &[usize], row_groups: &[usize]) -> Result<Prefetched> {
        self.base.prefetch(&self.stored(columns), row_groups)
    }
}
