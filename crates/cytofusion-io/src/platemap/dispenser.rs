//! The picklists and reports of dispensers, which have a row for each transfer and not for each well.

use itertools::Itertools;

use crate::columns::plain_name;
use crate::sheets::entries::Entry;
use crate::sheets::sheet::{Sheet, SheetRow};
use crate::text::{Mark, Spellings};

/// Where to look for the header. An Echo's report lists the transfers that failed before those that were made.
pub(super) fn first_row(sheet: &Sheet) -> usize {
    sheet.rows.iter().position(|row| row.cell(0).eq_ignore_ascii_case("[DETAILS]")).unwrap_or(0)
}

/// Whether a row, in a table of `width` columns, is a name and a value such as `Instrument Model, Echo 650`.
pub(super) fn is_footnote(row: &SheetRow, width: usize) -> bool {
    row.cells().len() <= 2 && width > 3
}

/// One entry for each well. Volumes are added up, and other values that differ are joined, as in `taxol + MG132`.
///
/// Solvent that only tops a well up is no part of what the well is called.
pub(super) fn merge_transfers(names: &[String], transfers: Vec<Entry>, usual: Option<Mark>) -> Vec<Entry> {
    let mark_if_volume = |(column, name): (usize, &String)| {
        let mut spellings = Spellings::default();
        transfers.iter().for_each(|transfer| spellings.add(&transfer.values[column]));
        spellings.mark(usual).filter(|_| plain_name(name).contains("volume"))
    };
    let volume_marks = names.iter().enumerate().map(mark_if_volume).collect_vec();
    let wells = transfers.into_iter().into_group_map_by(|transfer| (transfer.plate.clone(), transfer.well));
    wells.into_values().map(|own| merge_well(&own, &volume_marks)).sorted_by_key(|entry| entry.line).collect()
}

/// One well's `transfers` as one entry. `volume_marks` has the decimal mark of each column of volumes.
fn merge_well(transfers: &[Entry], volume_marks: &[Option<Mark>]) -> Entry {
    let mut kept = transfers.iter().filter(|transfer| !tops_up(transfer, transfers)).collect_vec();
    if kept.is_empty() {
        kept.extend(transfers);
    }
    let values = volume_marks.iter().enumerate().map(|(column, &mark)| merge_column(&kept, column, mark));
    Entry { values: values.collect(), ..kept[0].clone() }
}

/// Whether a `transfer` only adds solvent to a well to which one of `all` gave something else.
fn tops_up(transfer: &Entry, all: &[Entry]) -> bool {
    let mut with_solvent = transfer.values.iter().positions(|value| is_solvent(value));
    with_solvent
        .any(|column| all.iter().any(|other| !is_solvent(&other.values[column]) && !other.values[column].is_empty()))
}

/// The sum of a column of volumes, and otherwise its different values.
fn merge_column(transfers: &[&Entry], column: usize, volume_mark: Option<Mark>) -> String {
    let values = transfers.iter().map(|transfer| transfer.values[column].as_str()).filter(|value| !value.is_empty());
    let sum = volume_mark.and_then(|mark| values.clone().map(|value| mark.parse(value)).sum::<Option<f64>>());
    match sum.filter(|_| values.clone().count() > 1) {
        Some(sum) if volume_mark == Some(Mark::Comma) => sum.to_string().replace('.', ","),
        Some(sum) => sum.to_string(),
        None => values.unique().join(" + "),
    }
}

fn is_solvent(value: &str) -> bool {
    let plain = plain_name(value);
    plain == "dmso" || ["normalization", "normalisation", "backfill"].iter().any(|end| plain.ends_with(end))
}
