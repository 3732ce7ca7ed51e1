//! A `barcode_platemap.csv`, which names a map for each plate.

use std::collections::HashMap;
use std::path::Path;

use cytofusion_core::{Error, Result, first_few};
use itertools::Itertools;

use super::choice::MapChoice;
use crate::columns::KNOWN;
use crate::files::paths::walk;
use crate::formats::{format_by_name, stem};
use crate::keys::{WellColumns, find_usual};
use crate::sheets::entries::SheetEntries;
use crate::sheets::plate_titles::KnownPlates;
use crate::sheets::sheet::{Sheet, TITLE_ROWS};

/// The maps lie beside the list, or in a folder there such as `platemap/`.
const DEPTH: usize = 2;

pub(super) struct Listing<'a> {
    sheet: &'a Sheet,
    header: usize,
    plate: usize,
    map: usize,
}

impl<'a> Listing<'a> {
    pub fn find(sheets: &'a [Sheet]) -> Option<Self> {
        let mut rows =
            sheets.iter().flat_map(|sheet| sheet.rows.iter().take(TITLE_ROWS).enumerate().map(move |row| (sheet, row)));
        rows.find_map(|(sheet, (header, row))| {
            let map = find_usual(row.cells(), &["platemapname", "platemap", "platemapfile"])?;
            let plate = find_usual(row.cells(), &KNOWN.keys.plate)
                .filter(|_| WellColumns::usual(row.cells(), &KNOWN.keys, None).is_none())?;
            Some(Self { sheet, header, plate, map })
        })
    }

    /// Each plate's map, with the list's other columns added to every well.
    pub fn entries(&self, path: &Path, choice: &MapChoice) -> Result<Vec<SheetEntries>> {
        self.sheet.check_formulas(path)?;
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut files = walk(folder, DEPTH)?;
        files.retain(|file| format_by_name(file).is_some());
        let header = &self.sheet.rows[self.header];
        let others =
            header.cells().positions(|name| !name.is_empty()).filter(|&column| column != self.plate).collect_vec();

        let mut maps = HashMap::new();
        let mut all = Vec::new();
        for row in &self.sheet.rows[self.header + 1..] {
            let fault = |cause: String| Error::cannot_read(path, format!("line {}: {cause}", row.line));
            let plate = row.cell(self.plate);
            let name = row.cell(self.map);
            if plate.is_empty() || name.is_empty() {
                return Err(fault("its plate or its map is blank".into()).detail("fill it in, or remove the line"));
            }
            if !maps.contains_key(name) {
                let named = files.iter().filter(|file| stem(file) == name || file.ends_with(name)).sorted();
                let file = named.exactly_one().map_err(|found| match first_few(found.map(|file| file.display())) {
                    found if found.is_empty() => fault(format!("there is no map named {name}"))
                        .detail("put it beside this file, or in a folder there"),
                    found => fault(format!("several files could be the map {name}: {found}"))
                        .detail("add the folder or the extension to its name"),
                })?;
                let sheets = super::files::read(file, choice)?;
                let (mut tables, _) = super::shape::entries(file, &sheets, choice, &KnownPlates::new(&[]))?;
                tables.iter_mut().for_each(|table| table.origin += &format!(" of {}", file.display()));
                maps.insert(name, tables);
            }
            for mut table in maps[name].iter().cloned() {
                let is_new =
                    |&column: &usize| !table.names.iter().any(|name| name.eq_ignore_ascii_case(header.cell(column)));
                let added = others.iter().copied().filter(is_new).collect_vec();
                table.names.extend(added.iter().map(|&column| header.cell(column).to_owned()));
                for entry in &mut table.rows {
                    entry.plate = Some(plate.into());
                    entry.values.extend(added.iter().map(|&column| row.cell(column).to_owned()));
                }
                all.push(table);
            }
        }
        Ok(all)
    }
}
