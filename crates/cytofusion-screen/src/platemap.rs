//! What is in each well.

mod long;
mod sheet;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use arrow::array::ArrayRef;
use itertools::Itertools;

use crate::text::typed_column;
use crate::{Error, KeyChoice, Result, Well, first_few};

/// The row of a plate map's columns that describes each well of one plate.
pub(crate) type Layout = BTreeMap<Well, u32>;

pub(crate) struct PlateMap {
    pub path: PathBuf,
    pub columns: Vec<(String, ArrayRef)>,
    /// Under `None`, the layout of every plate.
    layouts: BTreeMap<Option<String>, Layout>,
}

/// A plate map as it was written, in whichever form.
#[derive(Default)]
struct Entries {
    names: Vec<String>,
    rows: Vec<Entry>,
    expect_decimal_comma: bool,
}

struct Entry {
    plate: Option<String>,
    well: Well,
    line: usize,
    /// One for each name; empty when blank.
    values: Vec<String>,
}

impl PlateMap {
    pub fn read(path: &Path, choice: &KeyChoice) -> Result<Self> {
        let sheets = sheet::readings(path)?;
        let found = sheets.iter().filter_map(|sheet| Some((sheet, long::Header::find(sheet, choice)?)));
        let Some((sheet, header)) = found.max_by_key(|(_, header)| header.likelihood()) else {
            return Err(Error::cannot_read(path, "it has no well column")
                .detail("a plate map has a row for each well, and a column named well, or two named row and column"));
        };
        Self::new(path, header.entries(sheet).map_err(|cause| Error::cannot_read(path, cause))?)
    }

    fn new(path: &Path, Entries { names, rows, expect_decimal_comma }: Entries) -> Result<Self> {
        if rows.is_empty() {
            return Err(Error::cannot_read(path, "it lists no wells").detail("add a row for each well"));
        }
        let mut layouts: BTreeMap<Option<String>, Layout> = BTreeMap::new();
        for (index, entry) in rows.iter().enumerate() {
            let first = &rows
                [*layouts.entry(entry.plate.clone()).or_default().entry(entry.well).or_insert(index as u32) as usize];
            if let Some(column) = (0..names.len()).find(|&column| first.values[column] != entry.values[column]) {
                let of_plate = entry.plate.as_ref().map_or(String::new(), |plate| format!(" of plate {plate}"));
                let says = |entry: &Entry| format!("{:?} on line {}", entry.values[column], entry.line);
                return Err(Error::failed(format!("{} lists well {}{of_plate} twice", path.display(), entry.well))
                    .detail(format!("{} is {} and {}", names[column], says(first), says(entry)))
                    .detail("remove one, or add a column named plate if they are on different plates"));
            }
        }
        let column = |(index, name)| {
            let values = rows.iter().map(|entry: &Entry| String::as_str(&entry.values[index])).collect_vec();
            (name, typed_column(&values, expect_decimal_comma))
        };
        Ok(Self { path: path.into(), columns: names.into_iter().enumerate().map(column).collect(), layouts })
    }

    /// The plates that the map names.
    pub fn plates(&self) -> impl Iterator<Item = &str> {
        self.layouts.keys().flatten().map(String::as_str)
    }

    /// The layout of each of the distinct `barcodes`, where the map has one.
    ///
    /// Spreadsheets drop leading zeros, so `001` finds `1`, but only if that is the one way to pair them.
    pub fn layouts(&self, barcodes: &[&str]) -> Result<Vec<Option<&Layout>>> {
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
                (None, None, _) => Ok(None),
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
