//! Telling whether sheets hold a table of wells or grids.

use std::cmp::Reverse;
use std::path::Path;

use cytofusion_core::{Error, Result, first_few};
use itertools::Itertools;

use super::choice::MapChoice;
use super::entries::Entries;
use super::sheet::{Sheet, TITLE_ROWS};

/// The tables and grids of a file, whose `sheets` are a workbook's, or else the ways to read its text.
pub(super) fn entries(path: &Path, sheets: &[Sheet], choice: &MapChoice) -> Result<Vec<Entries>> {
    let of_sheet = |sheet: &Sheet| {
        let header = super::long::Header::find(sheet, choice);
        let grids = if header.as_ref().is_some_and(|header| header.is_above_a_well) {
            Vec::new()
        } else {
            super::grid::find(sheet)
        };
        match header {
            _ if !grids.is_empty() => Some(((true, grids.len()), super::grid::entries(sheet, grids))),
            header => header.map(|header| {
                ((header.is_above_a_well, header.width), header.entries(sheet, choice).map(|entries| vec![entries]))
            }),
        }
    };
    let mut found = sheets.iter().filter_map(|sheet| Some((sheet, of_sheet(sheet)?))).collect_vec();
    found.sort_by_key(|(sheet, ((is_sure, width), _))| {
        Reverse((*is_sure, if sheet.tab.is_some() { 0 } else { *width }))
    });
    let sure_tabs = found.iter().filter(|(sheet, ((is_sure, _), _))| *is_sure && sheet.tab.is_some()).count();
    found.truncate(sure_tabs.max(1));
    let read = |(sheet, (_, entries)): (&Sheet, (_, Result<Vec<Entries>, String>))| {
        Ok((
            sheet.tab.clone(),
            entries.map_err(|cause| Error::cannot_read(path, format!("{}{cause}", sheet.prefix())))?,
        ))
    };
    let mut tabs: Vec<(Option<String>, Vec<Entries>)> = found.into_iter().map(read).collect::<Result<_>>()?;
    if tabs.is_empty() {
        return Err(no_wells(path, sheets, choice));
    }

    // Sheets that say the same things of wells without naming a plate are each a plate.
    let names = tabs.iter().flat_map(|(_, entries)| {
        entries.iter().flat_map(|entries| &entries.names).map(|name| name.to_lowercase()).unique()
    });
    if !names.collect_vec().iter().all_unique() {
        for (tab, entries) in &mut tabs {
            entries
                .iter_mut()
                .flat_map(|entries| &mut entries.rows)
                .for_each(|row| row.plate = row.plate.take().or(tab.clone()));
        }
    }
    Ok(tabs.into_iter().flat_map(|(_, entries)| entries).collect())
}

fn no_wells(path: &Path, sheets: &[Sheet], choice: &MapChoice) -> Error {
    let rows = sheets.iter().flat_map(|sheet| sheet.rows.iter().take(TITLE_ROWS));
    let names = rows.min_by_key(|row| Reverse(row.cells().len())).into_iter().flat_map(|row| row.cells());
    if let Some(name) = &choice.well {
        return Error::unknown_column("--platemap-well", name, &path.to_string_lossy(), names);
    }
    Error::cannot_read(path, "it has no well column, and no grid")
        .detail(format!("name its well column with --platemap-well; its columns are {}", first_few(names)))
        .detail("a grid has 1, 2, 3 across the top and A, B, C down the side")
}
