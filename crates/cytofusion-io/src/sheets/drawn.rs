//! What each of a file's grids shows, and of which plate.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use cytofusion_core::Result;
use itertools::Itertools;

use super::entries::{Entry, SheetEntries};
use super::grid::{Grid, GridLayer};
use super::plate_titles::{KnownPlates, PlateTitle};
use super::sheet::Sheet;
use crate::columns::plain_name;

/// A grid and the texts around it. A plate's name is taken out of them once it is found.
pub(crate) struct Drawing<'a> {
    pub sheet: &'a Sheet,
    /// The line of the grid's corner. `side` is the corner's column in the sheet.
    line: usize,
    side: usize,
    pub corner: String,
    /// The lines above the grid that may be its title, the nearest first.
    pub titles: Vec<String>,
    pub tab: String,
    /// The plates that the grid describes; empty if it is for all plates.
    pub plates: Vec<String>,
    pub layers: Vec<GridLayer>,
}

/// The grids of each sheet of the file at `path`, each with its plate if it has one.
pub(crate) fn drawings<'a>(path: &Path, sheets: &[Vec<Grid<'a>>], known: &KnownPlates) -> Result<Vec<Drawing<'a>>> {
    let mut drawings = Vec::new();
    for grids in sheets {
        for grid in grids {
            let sheet = grid.sheet;
            sheet.check_formulas(path)?;
            drawings.push(Drawing {
                sheet,
                line: grid.line(),
                side: grid.side,
                corner: grid.corner().into(),
                titles: grid.titles(grids),
                tab: sheet.tab.clone().filter(|tab| !is_default_tab(tab)).unwrap_or_default(),
                plates: Vec::new(),
                layers: grid.layers(grids).map_err(|cause| sheet.fault(path, cause))?,
            });
        }
    }
    let likely = drawings.iter().filter_map(|drawing| drawing.texts().find_map(|text| known.likely_in(text)));
    let are_plates_likely = likely.map(|title| title.plates).unique().count() > 1;
    drawings.iter_mut().for_each(|drawing| drawing.take_plate(|text| known.known_in(text)));
    // One grid under `Plate 1` may be the layout of plates that have other names. Several cannot be.
    if are_plates_likely || drawings.iter().any(|drawing| drawing.has_plates()) {
        drawings.iter_mut().for_each(|drawing| drawing.take_plate(|text| known.likely_in(text)));
    }
    name_plates_like_their_neighbours(&mut drawings);
    drawings.retain(|drawing| drawing.values().next().is_some() || drawing.has_plates());
    Ok(drawings)
}

/// Where grids have nothing but their plates' names above them, one more that has some of their values is a plate too.
fn name_plates_like_their_neighbours(drawings: &mut [Drawing]) {
    for on_sheet in drawings.chunk_by_mut(|a, b| a.is_on_sheet_of(b)) {
        let is_bare = |drawing: &&Drawing| {
            drawing.has_plates()
                && drawing.telling_corner().is_none()
                && drawing.titles.first().is_some_and(String::is_empty)
        };
        let values: HashSet<String> = on_sheet.iter().filter(is_bare).flat_map(Drawing::values).cloned().collect();
        for drawing in on_sheet.iter_mut().filter(|drawing| !drawing.has_plates() && drawing.telling_corner().is_none())
        {
            if drawing.values().any(|value| values.contains(value)) {
                drawing.plates.extend(drawing.titles.first_mut().map(std::mem::take));
            }
        }
    }
}

/// Whether a sheet has the name that a spreadsheet gave it, in one of the commonest languages.
fn is_default_tab(tab: &str) -> bool {
    let word = tab.trim_end_matches(|letter: char| letter.is_numeric() || letter == ' ');
    ["Sheet", "Tabelle", "Feuil", "Feuille", "Hoja", "Foglio", "Blad"].contains(&word)
}

impl Drawing<'_> {
    fn texts(&self) -> impl Iterator<Item = &String> {
        [&self.corner].into_iter().chain(&self.titles).chain([&self.tab])
    }

    fn has_plates(&self) -> bool {
        !self.plates.is_empty()
    }

    fn values(&self) -> impl Iterator<Item = &String> {
        self.layers.iter().flat_map(|layer| &layer.entries).flat_map(|entry| &entry.values)
    }

    fn take_plate(&mut self, plate_in: impl Fn(&str) -> Option<PlateTitle>) {
        for text in [&mut self.corner].into_iter().chain(&mut self.titles).chain([&mut self.tab]) {
            let found = plate_in(text).filter(|found| self.plates.is_empty() || self.plates == found.plates);
            if let Some(PlateTitle { plates, rest }) = found {
                self.plates = plates;
                *text = rest;
            }
        }
    }

    /// The corner's text, unless it only says what the letters and numbers are.
    pub fn telling_corner(&self) -> Option<&str> {
        const AXES: [&str; 9] = ["", "row", "rows", "well", "wells", "rowcol", "rowcolumn", "rowscolumns", "plate"];
        Some(&*self.corner).filter(|corner| !AXES.contains(&plain_name(corner).as_str()))
    }

    /// A name for each layer, given the grid's own: its label, its part of `drug/dose`, or else `drug`, `drug_2`.
    fn layer_names(&self, name: &str) -> Vec<String> {
        let parts = name.split(['/', ',', '\n']).map(str::trim).collect_vec();
        let of_layer = |(place, layer): (usize, &GridLayer)| match &layer.label {
            Some(label) => label.clone(),
            None if parts.len() == self.layers.len() && !parts.contains(&"") => parts[place].into(),
            None if place == 0 => name.into(),
            None => format!("{name}_{}", place + 1),
        };
        self.layers.iter().enumerate().map(of_layer).collect()
    }

    fn is_on_sheet_of(&self, other: &Self) -> bool {
        std::ptr::eq(self.sheet, other.sheet)
    }
}

/// A table for each layer of the `drawings`. A grid that `name_of` has no name for is called `fallback`.
pub(crate) fn entries(
    path: &Path,
    mut drawings: Vec<Drawing>,
    name_of: impl Fn(&Drawing) -> Option<String>,
    fallback: &str,
) -> Result<Vec<SheetEntries>> {
    let mut own_names = drawings.iter().map(name_of).collect_vec();
    // A title such as `dose` stands over the grids of all the plates that follow it.
    for (place, (before, drawing)) in drawings.iter().tuple_windows().enumerate() {
        let is_next_plate = before.has_plates() && drawing.has_plates() && before.plates != drawing.plates;
        if is_next_plate && drawing.is_on_sheet_of(before) && own_names[place + 1].is_none() {
            own_names[place + 1] = own_names[place].clone();
        }
    }
    let name = |place: usize| own_names[place].as_deref().unwrap_or(fallback);
    let names = (0..drawings.len()).map(|place| drawings[place].layer_names(name(place))).collect_vec();
    inherit_plates(&mut drawings, &names);
    name_plates_after_headings(&mut drawings, &names);

    let mut tables = Vec::new();
    let places = drawings.iter().map(|drawing| (drawing.plates.clone(), drawing.sheet.tab.clone())).collect_vec();
    let grids_at = places.iter().counts();
    for (place, drawing) in drawings.into_iter().enumerate() {
        let is_named = own_names[place].is_some() || drawing.layers.iter().all(|layer| layer.label.is_some());
        if !is_named && grids_at[&places[place]] > 1 {
            let cause = format!("the grid on line {} has no name", drawing.line);
            let remedy = "write what it shows in its top left corner, or its plate above it";
            return Err(drawing.sheet.fault(path, cause).detail(remedy));
        }
        let filled = drawing.layers.into_iter().zip(&names[place]).filter(|(layer, _)| !layer.entries.is_empty());
        for (layer, name) in filled {
            let of_plate = |plate: &String| {
                layer.entries.iter().map(|entry| Entry { plate: Some(plate.clone()), ..entry.clone() }).collect_vec()
            };
            let rows = if drawing.plates.is_empty() {
                layer.entries
            } else {
                drawing.plates.iter().flat_map(of_plate).collect()
            };
            tables.push(SheetEntries {
                origin: drawing.sheet.origin(),
                names: vec![name.clone()],
                rows,
                mark: drawing.sheet.mark,
            });
        }
    }
    Ok(tables)
}

/// A plate's title stands over all the grids up to the next. After the last title, a grid of something new is for all
/// plates.
fn inherit_plates(drawings: &mut [Drawing], names: &[Vec<String>]) {
    let titled = drawings.iter().positions(|drawing| drawing.has_plates()).collect_vec();
    let grids_named = names.iter().counts();
    for (place, name) in names.iter().enumerate().filter(|(place, _)| !titled.contains(place)) {
        let on_sheet = titled.iter().copied().filter(|&other| drawings[other].is_on_sheet_of(&drawings[place]));
        let (before, after): (Vec<usize>, Vec<usize>) = on_sheet.partition(|&other| other < place);
        let Some(&last) = before.last() else { continue };
        // Where plates stand side by side, a grid is under the title of its own column.
        let in_row = before.iter().rev().take_while(|&&other| drawings[other].line == drawings[last].line);
        let over = in_row.copied().find(|&other| drawings[other].side <= drawings[place].side).unwrap_or(last);
        let is_for_all = after.is_empty() && before.len() > 1 && grids_named[name] == 1;
        if !is_for_all {
            drawings[place].plates = drawings[over].plates.clone();
        }
    }
}

/// Grids that show the same thing under different titles, or on different sheets, are of the plates that those name.
fn name_plates_after_headings(drawings: &mut [Drawing], names: &[Vec<String>]) {
    let without_plate = drawings.iter().positions(|drawing| !drawing.has_plates());
    let alike: HashMap<String, Vec<usize>> = without_plate.into_group_map_by(|&place| names[place][0].to_lowercase());
    let mut plates: Vec<Option<String>> = vec![None; drawings.len()];
    let mut are_sheets_plates = false;
    for places in alike.values().filter(|places| places.len() > 1) {
        let title = |place: &usize, line: usize| drawings[*place].titles.get(line).filter(|title| !title.is_empty());
        let tells_apart = |&line: &usize| {
            places.iter().all(|place| title(place, line).is_some())
                && places.iter().map(|place| title(place, line)).all_unique()
        };
        if places.iter().map(|&place| &drawings[place].sheet.tab).all_unique() {
            are_sheets_plates = true;
        } else if let Some(line) = (0..drawings[places[0]].titles.len()).find(tells_apart) {
            places.iter().for_each(|place| plates[*place] = title(place, line).cloned());
        }
    }
    let has_titles = plates.iter().any(Option::is_some);
    for (drawing, plate) in drawings.iter_mut().zip(plates).filter(|(drawing, _)| !drawing.has_plates()) {
        drawing.plates.extend(plate.or(drawing.sheet.tab.clone().filter(|_| are_sheets_plates)));
    }
    if has_titles {
        inherit_plates(drawings, names);
    }
}
