//! Noticing that a plate has lost cells since its results were made.

use std::collections::HashMap;

use cytofusion_core::{Error, Result, counted};
use cytofusion_io::Screen;
use cytofusion_store::tables::{IMAGING, ImagingRow, WELLS, WellTable, Wells};
use cytofusion_store::{PlateRecord, Transaction};
use itertools::Itertools;

use super::earlier_files::{EarlierInputs, Fate};

/// The least share of its cells that a plate must keep. One that is segmented again gains cells in some wells and loses
/// them in others, and keeps about this share.
const MIN_SHARE_KEPT: f64 = 0.9;

/// A well with fewer cells than this may lose them all to another segmentation.
const MIN_CELLS_TO_BE_MISSED: u64 = 10;

/// Why the screen's `plate` must not take the place of its `earlier` rows, if it has lost cells.
pub(super) fn lost_cells(
    earlier: &PlateRecord,
    screen: &Screen,
    plate: usize,
    files: &EarlierInputs,
    transaction: &Transaction,
) -> Option<Error> {
    let fates = earlier.inputs.iter().map(|path| files.fate(path)).collect_vec();
    let lost = earlier.inputs.iter().zip(&fates).find(|(_, fate)| **fate == Fate::Gone).map(|(path, _)| path);
    let some_stay = fates.contains(&Fate::Same) || fates.contains(&Fate::Changed);
    let is_unchanged = fates.iter().all(|&fate| fate == Fate::Same) && earlier.originals.is_none();
    let is_users_choice = some_stay && lost.is_none() && fates.contains(&Fate::Unnamed);
    if is_unchanged || is_users_choice {
        return None;
    }

    // Without earlier counts there is nothing to lose.
    let (before, least) = earlier_rows(earlier, transaction).ok()?;
    let wells = &screen.wells[screen.plates[plate].wells.clone()];
    let now: HashMap<String, _> =
        wells.iter().map(|well| (well.well.map_or(String::new(), |name| name.to_string()), well)).collect();
    let rows_in = |name: &String| now.get(name).map_or(0, |well| well.rows);
    let is_emptied = |name: &String| now.get(name).is_none_or(|well| !well.is_imaged());
    let emptied = before.iter().filter(|&(name, &rows)| rows >= least && is_emptied(name)).count();
    let has_lost = before.iter().any(|(name, &rows)| rows_in(name) < rows);
    let has_gained = before.iter().any(|(name, &rows)| rows_in(name) > rows);
    let had: u64 = before.values().sum();
    let has: u64 = wells.iter().map(|well| well.rows).sum();
    let has_shrunk = emptied > 0 || (has_lost && !has_gained) || (has as f64) < MIN_SHARE_KEPT * had as f64;

    // A new file does not make up for a lost one. The lost one's rows may have joined those that stay, though.
    let has_new_file = screen.plates[plate].parts.iter().any(|part| files.is_new(screen.file(part.file)));
    let is_swapped = some_stay && (has_new_file || has_lost || earlier.originals.is_some());
    let id = &earlier.plate;
    let error = match lost {
        Some(path) if is_swapped => Error::failed(format!("plate {id} has lost {path}")),
        _ if has_shrunk => {
            let path = screen.file(screen.plates[plate].parts.last()?.file).path.display();
            let empty = if emptied > 0 {
                format!(", and none in {} that had some", counted(emptied, "well"))
            } else {
                String::new()
            };
            Error::failed(format!("plate {id} has shrunk")).detail(format!(
                "it had {}; with {path} it has {}{empty}",
                counted(had, "row"),
                counted(has, "row")
            ))
        }
        _ => return None,
    };
    Some(error.detail("restore it, or add --accept-partial to take the plate as it is; so does --prune, which also drops archived plates"))
}

/// The number of rows that each well had in the plate's files, and the fewest rows that a well must have had for the
/// loss of them all to count.
fn earlier_rows(plate: &PlateRecord, transaction: &Transaction) -> Result<(HashMap<String, u64>, u64)> {
    let originals = transaction.with_originals(plate)?.originals;
    let part = |table: &str| originals.as_ref()?.part(table);
    let wells =
        Wells::new(transaction.store.read(part(WELLS).ok_or_else(|| Error::internal("a plate has no wells"))?)?, None)?;
    let counts = (0..wells.facts.len()).map(|well| (wells.names.value(well).to_owned(), wells[well].cells));
    if part(WellTable::Means.name()).is_some() && part(WellTable::FineCounts.name()).is_none() {
        return Ok((counts.map(|(name, cells)| (name, cells.min(1))).collect(), 1));
    }
    let mut counts: HashMap<String, u64> = counts.collect();
    // The table `wells` counts what the filters keep.
    if let Some(imaging) = part(IMAGING) {
        counts.extend(
            ImagingRow::all_of(&transaction.store.read(imaging)?)?.into_iter().map(|row| (row.well, row.cells)),
        );
    }
    Ok((counts, MIN_CELLS_TO_BE_MISSED))
}
