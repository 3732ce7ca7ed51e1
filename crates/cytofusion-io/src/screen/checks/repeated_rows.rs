//! Why the cells of one file share their numbers: rows that are there twice, or a column that divides the wells.

use std::collections::{BTreeMap, BTreeSet};

use arrow::array::ArrayRef;
use cytofusion_core::{Error, Result};
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use super::numbering::{CellNumbering, of_kinds, site_columns};
use crate::columns::{Kind, Role, as_numbers, as_text};
use crate::keys::reader::KeyReader;
use crate::screen::reading::fields::FieldKey;
use crate::source::cell_file::CellFile;

/// Rows are compared by this many of their features.
const ROW_FEATURES: usize = 6;

/// Of a larger file, a sample of the rows is compared. It is chosen by their values, so twins are in it together.
const MAX_SAMPLED_ROWS: usize = 1 << 18;

/// Rows without numbers are taken for repeats only if at least this many are alike.
const MIN_UNNUMBERED_REPEATS: usize = 10;

/// Rows are repeats only if this many times more are alike within wells than those of different wells would suggest.
const MIN_EXCESS: f64 = 20.0;

/// So many wells, rows and columns are looked at for what tells cells of the same number apart.
const SEARCHED_WELLS: usize = 8;
const SEARCHED_ROWS: usize = 200_000;
const SEARCHED_COLUMNS: usize = 100;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Repeats {
    /// By well, two rows that are the same cell, counted from 1.
    pub rows: BTreeMap<u32, (usize, usize)>,
    /// A column that is no site, and that tells apart cells of the same well, site and number.
    pub divider: Option<usize>,
    /// Whether cells share their numbers and nothing tells them apart.
    pub are_unexplained: bool,
}

impl Repeats {
    /// Looks for repeated rows in `file`, or else for why its cells share numbers. `cells` has the number of rows of
    /// each of the file's wells.
    pub fn of(file: &CellFile, numbering: Option<&CellNumbering>, cells: &[u64]) -> Result<Self> {
        let suspects = numbering.map(|numbering| &numbering.wells_with_repeats);
        if suspects.is_some_and(BTreeSet::is_empty) || cells.iter().all(|&rows| rows <= 1) {
            return Ok(Self::default());
        }
        let mut repeats = Self { rows: same_rows(file, suspects.is_some(), cells)?, ..Self::default() };
        if let Some(suspects) = suspects.filter(|_| repeats.rows.is_empty()) {
            let telling = telling_columns(file, &suspects.iter().copied().take(SEARCHED_WELLS).collect_vec())?;
            let is_of_design = |&column: &usize| matches!(file.kinds()[column], Kind::Design | Kind::TimeStep);
            // A site goes by many names: that of its file, its place on the stage, or the end of its well's name.
            let mut wells = file.keys.well.into_iter().flat_map(|well| well.columns()).collect_vec();
            for &column in telling.iter().flatten() {
                wells.extend(names_own_well(file, column)?.then_some(column));
            }
            let is_of_site = |column: &usize| {
                wells.contains(column) || matches!(file.role(*column), Role::Image | Role::Position | Role::Identifier)
            };
            let has_sites = !of_kinds(file, &[Kind::Site]).is_empty();
            let others = telling.iter().flatten().copied().filter(|column| !is_of_site(column));
            let is_a_site = !has_sites && telling.iter().flatten().any(is_of_site);
            repeats.divider = others.find_or_first(is_of_design).filter(|column| is_of_design(column) || !is_a_site);
            repeats.are_unexplained = telling.is_some_and(|columns| columns.is_empty());
        }
        Ok(repeats)
    }
}

/// Whether a `column` spells the well of each of the first rows, as the one that an import took its wells from does.
fn names_own_well(file: &CellFile, column: usize) -> Result<bool> {
    let mut reader = KeyReader::new(file.keys.clone());
    let Some(rows) = file.read_with_keys([column], &file.row_groups())?.next() else { return Ok(false) };
    let (wells, arrays) = file.take_wells(&mut reader, rows?)?;
    let named = as_text(&arrays[0])?;
    let named = named.iter().map(|name| name?.parse().ok());
    Ok(named.zip(wells).all(|(named, well)| named.is_some() && named == reader.keys[well as usize].well))
}

fn hashes(file: &CellFile, arrays: &[ArrayRef], rows: usize) -> Result<Vec<FieldKey>> {
    FieldKey::of_rows(arrays, rows).map_err(|error| Error::cannot_read(file.path(), error))
}

/// For each well that has some, two rows with the same numbers and measurements.
fn same_rows(file: &CellFile, has_numbers: bool, cells: &[u64]) -> Result<BTreeMap<u32, (usize, usize)>> {
    let features = file.features().take(ROW_FEATURES).collect_vec();
    let mut identifiers = of_kinds(file, &[Kind::ObjectNumber, Kind::Site, Kind::Plane, Kind::ImageNumber]);
    if !has_numbers && features.len() < ROW_FEATURES {
        // A few measurements can be equal by chance, and then a row's own number shows it to be another cell.
        identifiers.extend(of_kinds(file, &[Kind::Identifier]));
    }
    let mut reader = KeyReader::new(file.keys.clone());
    let mut sample = Vec::new();
    let mut first_row = 1;
    let mut has_fractions = false;
    let limit = u64::MAX / cells.iter().sum::<u64>().div_ceil(MAX_SAMPLED_ROWS as u64).max(1);
    for rows in file.read_with_keys(features.iter().chain(&identifiers).copied(), &file.row_groups())? {
        let (wells, arrays) = file.take_wells(&mut reader, rows?)?;
        let mut is_measured = vec![false; wells.len()];
        for values in arrays[..features.len()].iter().take(2) {
            let numbers = as_numbers(values)?;
            has_fractions = has_fractions || numbers.iter().any(|number| number.fract().abs() > 0.0);
            is_measured.iter_mut().zip(numbers).for_each(|(is_measured, number)| *is_measured |= number.is_finite());
        }
        // Each row is written and then kept or not, since a branch would go either way at random.
        let mut kept = sample.len();
        sample.resize(kept + wells.len(), (0, 0, 0));
        for (key, &well, row, is_measured) in
            izip!(hashes(file, &arrays, wells.len())?, &wells, first_row.., is_measured)
        {
            let hash = key.mixed();
            sample[kept] = (hash, well, row);
            kept += usize::from(is_measured & (hash <= limit));
        }
        sample.truncate(kept);
        first_row += wells.len();
    }
    drop_most_unique(&mut sample);
    sample.sort_unstable();

    // A value that many cells of a well share is a coarse measurement, and no repeat.
    const MAX_COPIES: usize = 4;
    let mut found = BTreeMap::new();
    let mut within_wells = 0;
    let mut across_wells = 0;
    for alike in sample.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1) {
        for twins in alike.chunk_by(|a, b| a.1 == b.1) {
            across_wells += twins.len() * (alike.len() - twins.len());
            if twins.len() > 1 && (has_numbers || twins.len() <= MAX_COPIES) {
                within_wells += twins.len() * (twins.len() - 1);
                let first = found.entry(twins[0].1).or_insert((twins[0].2, twins[1].2));
                *first = (twins[0].2, twins[1].2).min(*first);
            }
        }
    }
    let pairs_within: f64 = cells.iter().map(|&rows| (rows as f64).powi(2)).sum();
    let pairs_across = (cells.iter().sum::<u64>() as f64).powi(2) - pairs_within;
    // Unnumbered cells need more evidence, and other wells to judge it by.
    let by_chance = (across_wells as f64 + if has_numbers { 0.0 } else { 1.0 }) * pairs_within / pairs_across.max(1.0);
    let is_enough = has_numbers
        || (within_wells >= 2 * MIN_UNNUMBERED_REPEATS && features.len() > 1 && (has_fractions || features.len() > 2));
    Ok(if is_enough && within_wells as f64 > MIN_EXCESS * by_chance { found } else { BTreeMap::new() })
}

/// Drops most of the rows whose hash no other has, which is quicker than sorting them.
fn drop_most_unique(rows: &mut Vec<(u64, u32, usize)>) {
    /// With so many slots for each row, few rows share one by chance.
    const SLOTS_PER_ROW: usize = 8;
    let mut counts = vec![0_u8; (SLOTS_PER_ROW * rows.len()).next_power_of_two()];
    let last = counts.len() - 1;
    for (hash, ..) in rows.iter() {
        let count = &mut counts[*hash as usize & last];
        *count = count.saturating_add(1);
    }
    rows.retain(|(hash, ..)| counts[*hash as usize & last] > 1);
}

/// The columns that have few values and tell apart the cells of the same number in some `wells`, with the fewest
/// values first. `None` if the cells' other numbers do that already.
fn telling_columns(file: &CellFile, wells: &[u32]) -> Result<Option<Vec<usize>>> {
    let numbers = [of_kinds(file, &[Kind::ObjectNumber]), site_columns(file)].concat();
    let is_whole = |column: &usize| file.source.info.whole_columns.as_ref().is_some_and(|whole| whole.contains(column));
    let may_tell = |column: &usize| {
        let data_type = file.data_type(*column);
        let is_measured = data_type.is_floating()
            && matches!(file.role(*column), Role::Feature | Role::Position)
            && !is_whole(column);
        !numbers.contains(column) && !data_type.is_nested() && !data_type.is_null() && !is_measured
    };
    let candidates =
        (0..file.kinds().len()).filter(may_tell).sorted_by_key(|&column| file.role(column) == Role::Feature);
    let candidates = candidates.take(SEARCHED_COLUMNS).collect_vec();

    let mut reader = KeyReader::new(file.keys.clone());
    let mut cells = Vec::new();
    let mut values = vec![Vec::new(); candidates.len()];
    for rows in file.read_with_keys(numbers.iter().chain(&candidates).copied(), &file.row_groups())? {
        let (own, arrays) = file.take_wells(&mut reader, rows?)?;
        let rows = own.iter().positions(|well| wells.contains(well)).take(SEARCHED_ROWS - cells.len()).collect_vec();
        if rows.is_empty() {
            continue;
        }
        let keys = hashes(file, &arrays[..numbers.len()], own.len())?;
        cells.extend(rows.iter().map(|&row| (own[row], keys[row])));
        for (values, array) in values.iter_mut().zip(arrays[numbers.len()..].chunks(1)) {
            let keys = hashes(file, array, own.len())?;
            values.extend(rows.iter().map(|&row| keys[row]));
        }
    }

    let most_alike = cells.iter().counts().into_values().max().unwrap_or(0);
    let values_if_telling = |values: &Vec<FieldKey>| {
        let most_values = cells
            .iter()
            .zip(values)
            .map(|((well, _), value)| (well, value))
            .unique()
            .counts_by(|(well, _)| well)
            .into_values()
            .max()?;
        (most_values <= 2 * most_alike && cells.iter().zip(values).all_unique()).then_some(most_values)
    };
    let telling =
        candidates.iter().zip(&values).filter_map(|(&column, values)| Some((values_if_telling(values)?, column)));
    // A site that was imaged twice has two image numbers, however many its well has.
    let is_of_images = |(&column, values): (&usize, &Vec<FieldKey>)| {
        file.kinds()[column] == Kind::ImageNumber && cells.iter().zip(values).all_unique()
    };
    let telling = telling.sorted().map(|(_, column)| column).collect_vec();
    let is_explained = most_alike <= 1 || (telling.is_empty() && candidates.iter().zip(&values).any(is_of_images));
    Ok((!is_explained).then_some(telling))
}
