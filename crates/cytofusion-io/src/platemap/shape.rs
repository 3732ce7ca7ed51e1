//! Telling whether sheets hold a table of wells or grids.

use std::cmp::Reverse;
use std::path::Path;

use cytofusion_core::{Error, Result, first_few};
use itertools::Itertools;

use super::choice::MapChoice;
use super::long::MapHeader;
use crate::sheets::drawn::{self, Drawing};
use crate::sheets::entries::{Entry, SheetEntries};
use crate::sheets::grid::{self, Grid};
use crate::sheets::plate_titles::KnownPlates;
use crate::sheets::sheet::{Sheet, TITLE_ROWS};

enum MapShape<'a> {
    Grids(Vec<Grid<'a>>),
    Table(&'a Sheet, MapHeader),
}

impl<'a> MapShape<'a> {
    fn of(sheet: &'a Sheet, choice: &MapChoice) -> Option<Self> {
        let header = MapHeader::find(sheet, choice);
        let is_table = header.as_ref().is_some_and(|header| header.is_above_a_well);
        let grids = if is_table { Vec::new() } else { grid::find(sheet) };
        if grids.is_empty() { header.map(|header| Self::Table(sheet, header)) } else { Some(Self::Grids(grids)) }
    }

    fn has_wells(&self) -> bool {
        match self {
            Self::Grids(_) => true,
            Self::Table(sheet, header) => header.has_wells(sheet),
        }
    }

    /// The number of grids, or of the table's columns. Of the ways to read a text, the right one finds the most.
    fn size(&self) -> usize {
        match self {
            Self::Grids(grids) => grids.len(),
            Self::Table(_, header) => header.width,
        }
    }
}

/// The tables and grids of a file, whose `sheets` are a workbook's, or else the ways to read its text; and whether
/// other `plates` might give another result.
pub(super) fn entries(
    path: &Path,
    sheets: &[Sheet],
    choice: &MapChoice,
    plates: &KnownPlates,
) -> Result<(Vec<SheetEntries>, bool)> {
    let mut shapes = sheets.iter().filter_map(|sheet| MapShape::of(sheet, choice)).collect_vec();
    if sheets.iter().any(|sheet| sheet.tab.is_some()) && shapes.iter().any(MapShape::has_wells) {
        shapes.retain(MapShape::has_wells);
    } else {
        let best = shapes.into_iter().min_by_key(|shape| Reverse((shape.has_wells(), shape.size())));
        shapes = vec![best.ok_or_else(|| no_wells(path, sheets, choice))?];
    }

    let has_titles = !matches!(shapes.as_slice(), [MapShape::Table(..)]);
    let mut grids = Vec::new();
    let mut tables = Vec::new();
    for shape in shapes {
        match shape {
            MapShape::Grids(of_sheet) => grids.push(of_sheet),
            MapShape::Table(sheet, header) => {
                sheet.check_formulas(path)?;
                tables.push((sheet, header.entries(sheet, choice).map_err(|cause| sheet.fault(path, cause))?));
            }
        }
    }
    let drawn = grid_entries(path, &grids, plates)?;
    if has_titles {
        name_plates_after_sheets(&mut tables, plates);
    }
    Ok((tables.into_iter().map(|(_, table)| table).chain(drawn).collect(), has_titles))
}

/// A grid is named by its corner; by its sheet, if it is its plate's only one there; by its title; or by its file.
fn grid_entries(path: &Path, grids: &[Vec<Grid>], plates: &KnownPlates) -> Result<Vec<SheetEntries>> {
    let drawings = drawn::drawings(path, grids, plates)?;
    let on_sheet = drawings.iter().map(|drawing| (drawing.sheet.tab.clone(), drawing.plates.clone())).into_group_map();
    let name_of = |drawing: &Drawing| {
        let plates = &on_sheet[&drawing.sheet.tab];
        let is_alone = plates.len() == 1 || (!plates.iter().any(Vec::is_empty) && plates.iter().all_unique());
        let title = drawing.titles.iter().find(|title| !title.is_empty());
        let tab = Some(&drawing.tab).filter(|tab| is_alone && !tab.is_empty());
        drawing.telling_corner().map(String::from).or(tab.or(title).cloned())
    };
    let file = grids.iter().flatten().next().map_or("", |grid| &grid.sheet.file);
    drawn::entries(path, drawings, name_of, file)
}

/// A sheet without a plate column is of one plate if it is named after one, or says the same of wells as another.
fn name_plates_after_sheets(tables: &mut [(&Sheet, SheetEntries)], plates: &KnownPlates) {
    let has_no_plate = |table: &SheetEntries| table.rows.iter().all(|entry| entry.plate.is_none());
    let names = tables.iter().flat_map(|(_, table)| &table.names).map(|name| name.to_lowercase());
    let say_the_same = !names.collect_vec().iter().all_unique();
    for (sheet, table) in tables.iter_mut().filter(|(_, table)| has_no_plate(table)) {
        let known = sheet.tab.as_ref().and_then(|tab| plates.known_in(tab)).map(|title| title.plates);
        let Some(own) = known.or(sheet.tab.clone().filter(|_| say_the_same).map(|tab| vec![tab])) else { continue };
        let rows = own.iter().cartesian_product(&table.rows);
        table.rows = rows.map(|(plate, entry)| Entry { plate: Some(plate.clone()), ..entry.clone() }).collect();
    }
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
