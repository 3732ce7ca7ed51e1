//! Which columns say where a cell is.

pub(crate) mod plate_in_path;
pub(crate) mod reader;
pub(crate) mod well_in_name;

use std::sync::Arc;

use cytofusion_core::{Config, Error, PlateSize, Result, Well, WellError};
use itertools::Itertools;

use crate::columns::{KNOWN, KeyNames, find_name, plain_name};

/// Stands between the values of the columns that name a plate together.
pub(crate) const BARCODE_JOINT: &str = "/";

/// The columns that the user chose as keys. A key that is `None` is recognised by its name.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct KeyChoice {
    /// The plate's column, or several with commas between.
    pub plate: Option<String>,
    /// The well's column, or the columns of its row and its column with a comma between.
    pub well: Option<String>,
    /// The time point's column. The value `none` pools the time points.
    pub time_point: Option<String>,
    /// Whether the plate map has the column that `time_point` names, so that the cells need not.
    pub is_time_in_map: bool,
    pub plate_size: Option<PlateSize>,
}

impl KeyChoice {
    pub fn of(config: &Config) -> Self {
        let Config { plate, well, time_point, plate_size, .. } = config.clone();
        Self { plate, well, time_point, is_time_in_map: false, plate_size }
    }

    pub fn pools_time_points(&self) -> bool {
        self.time_point.as_ref().is_some_and(|name| name.eq_ignore_ascii_case("none"))
    }
}

/// The column of this name, or else each of those that it lists with commas. The error is the name that is missing.
pub(crate) fn find_chosen<'a, 'b>(
    names: impl Iterator<Item = &'a str> + Clone,
    chosen: &'b str,
) -> Result<Vec<usize>, &'b str> {
    match find_name(names.clone(), chosen) {
        Some(column) => Ok(vec![column]),
        None => chosen.split(',').map(|name| find_name(names.clone(), name).ok_or(name.trim())).collect(),
    }
}

/// The column with the likeliest of the `usual` plain names; of two, the one with the shorter name.
///
/// Failing all those, a name may have the suffix that a join gives to a column of both its tables.
pub(crate) fn find_usual<'a>(names: impl Iterator<Item = &'a str>, usual: &[impl AsRef<str>]) -> Option<usize> {
    // No usual name is longer than this, prefix and suffix included, and most measurements' names are.
    const MAX_BYTES: usize = 48;
    let rank = |name: &str| {
        let plain = plain_name(name);
        usual.iter().position(|usual| usual.as_ref() == plain)
    };
    let ranked = names.enumerate().filter(|(_, name)| name.len() <= MAX_BYTES).filter_map(|(index, name)| {
        let unsuffixed = || {
            ["_x", "_y", ".x", ".y", "_1", ".1", ":1", "_left", "_right"]
                .iter()
                .find_map(|suffix| name.strip_suffix(suffix))
        };
        let rank = match unsuffixed() {
            // `t_1` and `col_1` are as likely to be features.
            Some(bare) if bare.len() > 3 => rank(bare)? + usual.len(),
            _ => rank(name)?,
        };
        Some((rank, name.len(), index))
    });
    ranked.min().map(|(.., index)| index)
}

#[derive(Clone, Copy, Debug, Hash)]
pub(crate) enum WellColumns {
    /// One column names the well. If the plate's size is given, the name may be a number.
    Name(usize, Option<PlateSize>),
    RowAndColumn(usize, usize),
}

impl WellColumns {
    pub fn usual<'a>(
        names: impl Iterator<Item = &'a str> + Clone,
        usual: &KeyNames,
        size: Option<PlateSize>,
    ) -> Option<Self> {
        let name = find_usual(names.clone(), &usual.well);
        name.map(|name| Self::Name(name, size))
            .or_else(|| Self::usual_pair(names.clone(), usual))
            .or_else(|| Some(Self::Name(find_usual(names, &usual.last_resort)?, size)))
    }

    pub fn usual_pair<'a>(names: impl Iterator<Item = &'a str> + Clone, usual: &KeyNames) -> Option<Self> {
        Some(Self::RowAndColumn(find_usual(names.clone(), &usual.row)?, find_usual(names, &usual.column)?))
    }

    /// The well's `columns` as the user chose them; `None` unless there are one or two.
    pub fn chosen(columns: &[usize], size: Option<PlateSize>) -> Option<Self> {
        match *columns {
            [name] => Some(Self::Name(name, size)),
            [row, column] => Some(Self::RowAndColumn(row, column)),
            _ => None,
        }
    }

    /// Whether `pair`, a row and a column, names the well for which `self` has only a number. `value` gives the values
    /// of one row of the table.
    ///
    /// CellProfiler joins a numeric row and column into `0203`, and some instruments number their wells too.
    pub fn is_spelled_out_by<'a>(self, pair: Self, value: impl Fn(usize) -> &'a str + Copy) -> bool {
        let (Err(WellError::Numbered(digits)), Ok(well), Self::RowAndColumn(row, _)) =
            (self.parse(value), pair.parse(value), pair)
        else {
            return false;
        };
        // A row of digits may count from 0, so only the number can vouch for it.
        let is_joined = digits.parse() == Ok(100 * u32::from(well.row()) + u32::from(well.column()))
            || digits == format!("{}{}", well.row(), well.column());
        value(row).trim().starts_with(char::is_alphabetic)
            || is_joined
            || PlateSize::ALL.iter().any(|size| size.well(&digits) == Ok(well))
    }

    pub fn columns(self) -> Vec<usize> {
        match self {
            Self::Name(name, _) => vec![name],
            Self::RowAndColumn(row, column) => vec![row, column],
        }
    }

    pub fn parse<'a>(self, value: impl Fn(usize) -> &'a str) -> Result<Well, WellError> {
        match self {
            Self::Name(name, Some(size)) => size.well(value(name)),
            Self::Name(name, None) => value(name).parse(),
            Self::RowAndColumn(row, column) => Well::from_row_and_column(value(row), value(column)),
        }
    }
}

/// Where one file keeps its keys.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct KeyColumns {
    /// The columns that name the plate together; mostly one.
    pub plate: Vec<usize>,
    /// The plate of every row, in place of a column.
    pub plate_from_path: Option<Arc<str>>,
    pub time_point: Option<usize>,
    pub well: Option<WellColumns>,
}

impl KeyColumns {
    /// Finds the keys among `names`: the file's columns, with an empty name for a column that holds nothing.
    pub fn find(names: &[&str], choice: &KeyChoice, file: &str) -> Result<Self> {
        let names = || names.iter().copied();
        let usual = &KNOWN.keys;
        let chosen = |flag: &str, name: &str| {
            find_chosen(names(), name).map_err(|name| Error::unknown_column(flag, name, file, names()))
        };
        let too_many = |flag: &str, remedy: &str| Error::usage(format!("{flag} names too many columns")).detail(remedy);
        let time_point = match &choice.time_point {
            _ if choice.pools_time_points() => None,
            Some(name) if choice.is_time_in_map && find_name(names(), name).is_none() => None,
            Some(name) => Some(
                chosen("--time-point", name)?
                    .into_iter()
                    .exactly_one()
                    .map_err(|_| too_many("--time-point", "give one"))?,
            ),
            None => usual_time_point(names()),
        };
        let plate = match &choice.plate {
            Some(name) => chosen("--plate", name)?,
            None => Vec::from_iter(find_usual(names(), &usual.plate)),
        };
        let well = match &choice.well {
            Some(name) => {
                let well = WellColumns::chosen(&chosen("--well", name)?, choice.plate_size);
                Some(well.ok_or_else(|| too_many("--well", "give one, or two as ROW,COLUMN"))?)
            }
            None => WellColumns::usual(names(), usual, choice.plate_size),
        };
        Ok(Self { plate, plate_from_path: None, time_point, well })
    }

    pub fn columns(&self) -> Vec<usize> {
        let plate = self.plate.iter().copied().filter(|_| self.plate_from_path.is_none());
        plate.chain(self.time_point).chain(self.well.into_iter().flat_map(WellColumns::columns)).collect()
    }

    /// A row's plate; `None` if it is blank.
    pub fn barcode<'a>(&self, value: impl Fn(usize) -> &'a str) -> Option<Arc<str>> {
        self.plate_from_path.clone().or_else(|| joined_barcode(&self.plate, value).map(Arc::from))
    }
}

/// The values of `columns` as one plate's name; `None` if any is blank.
pub(crate) fn joined_barcode<'a>(columns: &[usize], value: impl Fn(usize) -> &'a str) -> Option<String> {
    let parts = columns.iter().map(|&column| value(column)).collect_vec();
    (!parts.is_empty() && !parts.contains(&"")).then(|| parts.join(BARCODE_JOINT))
}

pub(crate) fn usual_time_point<'a>(mut names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    // A bare `Time` is a clock reading; as CellProfiler metadata it is a step of the experiment.
    find_usual(names.clone(), &KNOWN.keys.time_point)
        .or_else(|| names.position(|name| name.to_lowercase().ends_with("metadata_time")))
}
