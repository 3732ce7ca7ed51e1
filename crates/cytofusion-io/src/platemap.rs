//! What is in each well.

mod barcodes;
mod choice;
mod dispenser;
mod files;
mod long;
mod shape;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use arrow::array::ArrayRef;
use cytofusion_core::{Config, Error, Input, Result, first_few};
use itertools::Itertools;

use self::choice::MapChoice;
use crate::keys::BARCODE_JOINT;
use crate::sheets::entries::SheetEntries;
use crate::sheets::plate_titles::KnownPlates;
use crate::sheets::wells::JoinedWells;
pub(crate) use crate::sheets::wells::PlateLayout;
use crate::text::{Mark, Spellings, TextType};

#[derive(Debug)]
pub(crate) struct PlateMap {
    pub path: PathBuf,
    pub columns: Vec<(String, ArrayRef)>,
    /// Whether it has grids or several sheets, whose titles may be the names of plates.
    pub has_titles: bool,
    /// The layout of each plate that the map names; or, under `None`, one layout for every plate.
    layouts: BTreeMap<Option<String>, PlateLayout>,
}

impl PlateMap {
    /// Reads a map. A title in it that names one of the cells' `plates` makes what follows that plate's.
    pub fn read(input: &Input, config: &Config, plates: &[&str]) -> Result<Self> {
        let path = input.path();
        let choice = &MapChoice::of(config);
        let sheets = files::read_input(input, choice)?;
        let (tables, has_titles) = match barcodes::Listing::find(&sheets) {
            Some(listing) => (listing.entries(path, choice)?, false),
            None => shape::entries(path, &sheets, choice, &KnownPlates::new(plates))?,
        };
        if tables.iter().all(|table| table.rows.is_empty()) {
            return Err(Error::cannot_read(path, "it lists no wells").detail("add a row for each well"));
        }
        Self::new(path, &tables, has_titles)
    }

    fn new(path: &Path, tables: &[SheetEntries], has_titles: bool) -> Result<Self> {
        let joined = JoinedWells::of(path, tables)?;
        let column = |(index, &name): (usize, &&String)| {
            let values = || (0..joined.row_count()).map(|row| joined.value(row, index));
            let mut spellings = Spellings::default();
            values().for_each(|value| spellings.add(value));
            let text_type = match spellings.text_type(tables.iter().find_map(|table| table.mark)) {
                // Among words, `1,2` may be a list.
                TextType::Mixed(Mark::Point) => TextType::Words,
                text_type => text_type,
            };
            (name.clone(), text_type.read(values()))
        };
        let columns = joined.names.iter().enumerate().map(column).collect();
        Ok(Self { path: path.into(), columns, has_titles, layouts: joined.layouts })
    }

    pub fn plates(&self) -> impl Iterator<Item = &str> {
        self.layouts.keys().flatten().map(String::as_str)
    }

    /// The plates that the map names and that are none of `barcodes`.
    pub fn plates_besides(&self, barcodes: &[&str]) -> Vec<String> {
        let found: HashSet<String> =
            barcodes.iter().flat_map(|&barcode| barcode.split(BARCODE_JOINT).chain([barcode])).map(loosely).collect();
        self.plates().filter(|plate| !found.contains(&loosely(plate))).map(String::from).collect()
    }

    /// The layout of each of the distinct `barcodes`, where the map has one.
    ///
    /// Spreadsheets drop leading zeros, so `001` finds `1`, but only if that is the one way to pair them.
    pub fn layouts(&self, barcodes: &[&str]) -> Result<Vec<Option<&PlateLayout>>> {
        if let Some(shared) = self.layouts.get(&None) {
            return Ok(vec![Some(shared); barcodes.len()]);
        }
        let exactly = |plate: &str| self.layouts.get(&Some(plate.into()));
        let in_map: HashMap<String, Vec<&str>> = self.plates().into_group_map_by(|plate| loosely(plate));
        let in_cells: HashMap<String, Vec<&str>> =
            barcodes.iter().copied().into_group_map_by(|barcode| loosely(barcode));
        let layout =
            |barcode: &&str| match (exactly(barcode), in_map.get(&loosely(barcode)), &in_cells[&loosely(barcode)]) {
                (Some(layout), ..) => Ok(Some(layout)),
                // Replicates of one plate, such as `P1/1` and `P1/2`, share its layout.
                (None, None, _) => Ok(barcode.split(BARCODE_JOINT).filter_map(exactly).exactly_one().ok()),
                (None, Some(listed), found) if listed.len() == 1 && found.len() == 1 => Ok(exactly(listed[0])),
                (None, Some(listed), found) => {
                    Err(Error::failed(format!("cannot tell which plate of {} is {barcode}", self.path.display()))
                        .detail(format!("the cells have {}; the plate map has {}", first_few(found), first_few(listed)))
                        .detail("spell the plates in the map as the cells do"))
                }
            };
        barcodes.iter().map(layout).collect()
    }
}

/// A barcode without what a spreadsheet or a typist may change.
fn loosely(barcode: &str) -> String {
    let digits = barcode.strip_suffix(".0").unwrap_or(barcode);
    if digits.bytes().all(|byte| byte.is_ascii_digit()) {
        digits.trim_start_matches('0').into()
    } else {
        barcode.to_lowercase()
    }
}
