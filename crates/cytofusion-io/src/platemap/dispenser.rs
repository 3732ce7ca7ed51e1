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
    let merge = |transfers: Vec<Entry>| {
        let tops_up = |transfer: &Entry| {
            let others_differ = |column: usize| {
                transfers.iter().any(|other| !is_solvent(&other.values[column]) && !other.values[column].is_empty())
            };
            transfer.values.iter().enumerate().any(|(column, value)| is_solvent(value) && others_differ(column))
        };
        let mut kept = transfers.iter().filter(|transfer| !tops_up(transfer)).collect_vec();
        if kept.is_empty() {
            kept.extend(&transfers);
        }
        let value = |(column, &mark): (usize, &Option<Mark>)| {
            let values = kept.iter().map(|transfer| transfer.values[column].as_str()).filter(|value| !value.is_empty());
            let sum = mark.and_then(|mark| values.clone().map(|value| mark.parse(value)).sum::<Option<f64>>());
            match sum.filter(|_| values.clone().count() > 1) {
                Some(sum) if mark == Some(Mark::Comma) => sum.to_string().replace('.', ","),
                Some(sum) => sum.to_string(),
                _ => values.unique().join(" + "),
            }
        };
        Entry { values: volume_marks.iter().enumerate().map(value).collect(), ..kept[0].clone() }
    };
    let wells = transfers.into_iter().into_group_map_by(|transfer| (transfer.plate.clone(), transfer.well));
    wells.into_values().map(merge).sorted_by_key(|entry| entry.line).collect()
}

fn is_solvent(value: &str) -> bool {
    let plain = plain_name(value);
    plain == "dmso" || ["normalization", "normalisation", "backfill"].iter().any(|end| plain.ends_with(end))
}
