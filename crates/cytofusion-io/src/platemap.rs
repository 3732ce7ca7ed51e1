//! What is in each well.

mod barcodes;
mod choice;
mod dispenser;
mod entries;
mod files;
mod grid;
mod long;
mod shape;
mod sheet;
mod workbook;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use arrow::array::ArrayRef;
use cytofusion_core::{Config, Error, Input, Result, Well, first_few};
use itertools::Itertools;

use self::choice::MapChoice;
use self::entries::{Entries, Entry};
use crate::keys::BARCODE_JOINT;
use crate::text::{Mark, Spellings, TextType};

/// The row of a plate map's columns that describes each well of one plate.
pub(crate) type PlateLayout = BTreeMap<Well, u32>;

#[derive(Debug)]
pub(crate) struct PlateMap {
    pub path: PathBuf,
    pub columns: Vec<(String, ArrayRef)>,
    /// The layout of each plate that the map names; or, under `None`, one layout for every plate.
    layouts: BTreeMap<Option<String>, PlateLayout>,
}

/// A value, its line, and the origin of its table.
type Given<'a> = (&'a str, usize, &'a str);

impl PlateMap {
    pub fn read(input: &Input, config: &Config) -> Result<Self> {
        let (path, choice) = (input.path(), &MapChoice::of(config));
        let sheets = files::read_input(input, choice)?;
        let tables = match barcodes::Listing::find(&sheets) {
            Some(listing) => listing.entries(path, choice)?,
            None => shape::entries(path, &sheets, choice)?,
        };
        match tables.iter().flat_map(|table| &table.rows).map(|entry| entry.plate.is_some()).all_equal_value() {
            Ok(_) => Self::new(path, &tables),
            Err(_) if tables.iter().all(|table| table.rows.is_empty()) => {
                Err(Error::cannot_read(path, "it lists no wells").detail("add a row for each well"))
            }
            Err(_) => Err(Error::cannot_read(path, "some of its sheets name plates and some do not")
                .detail("give each a plate column, or keep the map in a file of its own")),
        }
    }

    fn new(path: &Path, tables: &[Entries]) -> Result<Self> {
        let names = tables.iter().flat_map(|table| &table.names).unique_by(|name| name.to_lowercase()).collect_vec();
        let mut layouts: BTreeMap<Option<String>, PlateLayout> = BTreeMap::new();
        let mut rows: Vec<Vec<Option<Given>>> = Vec::new();
        for table in tables {
            let columns = table
                .names
                .iter()
                .filter_map(|own| names.iter().position(|name| name.to_lowercase() == own.to_lowercase()));
            let columns = columns.collect_vec();
            for entries in table.rows.chunk_by(|a, b| a.plate == b.plate) {
                let layout = layouts.entry(entries[0].plate.clone()).or_default();
                for entry in entries {
                    let row = *layout.entry(entry.well).or_insert_with(|| {
                        rows.push(vec![None; names.len()]);
                        rows.len() as u32 - 1
                    });
                    for (&column, value) in columns.iter().zip(&entry.values) {
                        let given = (value.as_str(), entry.line, table.origin.as_str());
                        let first = *rows[row as usize][column].get_or_insert(given);
                        if first.0 != value {
                            return Err(listed_twice(path, entry, names[column], [first, given]));
                        }
                    }
                }
            }
        }

        let column = |(index, name): (usize, &String)| {
            let values = || rows.iter().map(|row| row[index].map_or("", |(value, ..)| value));
            let mut spellings = Spellings::default();
            values().for_each(|value| spellings.add(value));
            let text_type = match spellings.text_type(tables.iter().find_map(|table| table.mark)) {
                // Among words, `1,2` may be a list.
                TextType::Mixed(Mark::Point) => TextType::Words,
                text_type => text_type,
            };
            (name.clone(), text_type.read(values()))
        };
        Ok(Self { path: path.into(), columns: names.into_iter().enumerate().map(column).collect(), layouts })
    }

    fn plates(&self) -> impl Iterator<Item = &str> {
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

fn listed_twice(path: &Path, entry: &Entry, column: &str, values: [Given; 2]) -> Error {
    let of_plate = entry.plate.as_ref().map_or(String::new(), |plate| format!(" of plate {plate}"));
    let [first, second] = values.map(|(value, line, origin)| format!("{value:?} on line {line}{origin}"));
    Error::failed(format!("{} lists well {}{of_plate} twice", path.display(), entry.well))
        .detail(format!("{column} is {first} and {second}"))
        .detail("remove one, or add a column named plate if they are on different plates")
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
