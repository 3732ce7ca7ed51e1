//! Positions on a plate, in the ways that people and instruments spell them.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;

use crate::error::Result;

/// The rows and columns of the densest plate made, which has 3,456 wells.
const ROWS: u8 = 48;
const COLUMNS: u8 = 72;

/// A position on a plate. Wells sort by row, then column.
///
/// ```
/// use cytofusion_core::Well;
///
/// let well: Well = "r02c03".parse()?;
/// assert_eq!(well, "b - 3".parse()?);
/// assert_eq!(well.to_string(), "B03");
/// # Ok::<(), cytofusion_core::WellError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct Well {
    row: u8,
    column: u8,
}

/// Why a text is not a [`Well`]. Each variant holds the text.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum WellError {
    /// The text is in none of the known spellings.
    #[error("{0:?} is not a well; write wells as A01, A1, A - 1 or r01c01")]
    Spelling(String),
    /// The row or the column is beyond the densest plate.
    #[error("{0:?} is not on a plate; rows run from A (1) to AV (48) and columns from 1 to 72")]
    Range(String),
    /// The row is named in the scheme `Aa` to `Hd`, which would be mistaken for the rows `AA` onwards.
    #[error("{0:?} names its row in the Aa to Hd scheme; rename such rows A to AF, or number them 1 to 32")]
    Quadrants(String),
    /// A number alone, which is another well on each size of plate.
    #[error("{0:?} is not a well; if wells are numbered from 1 along the rows, add --plate-size 96 or the like")]
    Numbered(String),
    /// A number that is too large for the plate, or 0.
    #[error("{0:?} is not on a plate of {1} wells, which are numbered from 1; check --plate-size")]
    Number(String, u32),
}

crate::choices! {
    /// The wells of a whole plate.
    pub enum PlateSize {
        /// 2 by 3
        Wells6 = "6",
        /// 3 by 4
        Wells12 = "12",
        /// 4 by 6
        Wells24 = "24",
        /// 6 by 8
        Wells48 = "48",
        /// 8 by 12
        Wells96 = "96",
        /// 16 by 24
        Wells384 = "384",
        /// 32 by 48
        Wells1536 = "1536",
        /// 48 by 72
        Wells3456 = "3456",
    }
}

impl PlateSize {
    /// The well of this number, counted from 1 along the rows; or else the well that `text` spells.
    pub fn well(self, text: &str) -> Result<Well, WellError> {
        let (rows, columns) = [(2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48), (48, 72)][self as usize];
        match text.trim().parse::<u32>() {
            Ok(number @ 1..) if number <= rows * columns => {
                Ok(Well { row: ((number - 1) / columns + 1) as u8, column: ((number - 1) % columns + 1) as u8 })
            }
            Ok(_) => Err(WellError::Number(text.into(), rows * columns)),
            Err(_) => text.parse(),
        }
    }
}

impl Well {
    /// Parses a well from its row, as letters or a number from 1, and its column number.
    pub fn from_row_and_column(row: &str, column: &str) -> Result<Self, WellError> {
        let (row, column) = (row.trim(), column.trim());
        let text = || format!("{row}{}{column}", if row.ends_with(char::is_alphabetic) { "" } else { "," });
        let letter = |letter: &u8| u32::from(letter.to_ascii_uppercase() - b'A') + 1;
        let row = match row.as_bytes() {
            [b'A'..=b'Z', b'a'..=b'z'] => return Err(WellError::Quadrants(text())),
            letters @ ([_] | [_, _]) if letters.iter().all(u8::is_ascii_alphabetic) => {
                letters.iter().map(letter).fold(0, |row, letter| row * 26 + letter)
            }
            _ => row.parse().map_err(|_| WellError::Spelling(text()))?,
        };
        let column: u32 = column.parse().map_err(|_| WellError::Spelling(text()))?;
        if (1..=ROWS.into()).contains(&row) && (1..=COLUMNS.into()).contains(&column) {
            Ok(Self { row: row as u8, column: column as u8 })
        } else {
            Err(WellError::Range(text()))
        }
    }

    /// The number of the row, where row A is 1.
    pub fn row(self) -> u8 {
        self.row
    }

    /// The number of the column, from 1.
    pub fn column(self) -> u8 {
        self.column
    }
}

impl FromStr for Well {
    type Err = WellError;

    fn from_str(text: &str) -> Result<Self, WellError> {
        static SPELLINGS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
            let site = r"GAP\(?(?:site|field|fld|fov|tile|position|pos|s|f)GAP\d+\)?";
            let forms = [
                format!(r"r(?:ow)?GAP(?<row>\d+)GAPc(?:ol|olumn)?GAP(?<column>\d+)(?:{site})?"),
                format!(r"c(?:ol|olumn)?GAP(?<column>\d+)GAPr(?:ow)?GAP(?<row>\d+)(?:{site})?"),
                format!(r"(?<row>[a-z]{{1,2}})GAP(?<column>\d+)(?:{site}|\s*[_:-]\s*\d+)?"),
                format!(r"(?<column>\d+)GAP(?<row>[a-z]{{1,2}})(?:{site})?"),
            ];
            let whole = |form: String| format!("(?i-u)^(?:wellGAP)?{form}$").replace("GAP", r"[\s_:/.,-]*");
            forms.map(|form| Regex::new(&whole(form)).expect("a valid pattern"))
        });
        // The usual spelling needs no pattern, which takes milliseconds to compile.
        if let [row, column @ ..] = text.as_bytes()
            && row.is_ascii_uppercase()
            && !column.is_empty()
            && column.iter().all(u8::is_ascii_digit)
        {
            return Self::from_row_and_column(&text[..1], &text[1..]);
        }
        let plain = text.trim().replace(['\u{a0}', '–', '−'], "-");
        if !plain.is_empty() && plain.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(WellError::Numbered(plain));
        }
        let parts =
            SPELLINGS.iter().find_map(|form| form.captures(&plain)).ok_or_else(|| WellError::Spelling(text.into()))?;
        Self::from_row_and_column(&parts["row"], &parts["column"])
    }
}

impl Display for Well {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        // Letter by letter, which is quicker than a format, for each well of a screen.
        let prefix = (self.row > 26).then_some(b'A');
        let rest = [b'A' + (self.row - 1) % 26, b'0' + self.column / 10, b'0' + self.column % 10];
        prefix.into_iter().chain(rest).try_for_each(|letter| fmt::Write::write_char(formatter, letter.into()))
    }
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn every_spelling_is_one_well() {
        for text in ["A1", "A01", "a01", " A01 ", "A001", "r01c01", "R1C1", "r01-c01", "A - 1", "A_01"] {
            assert_eq!(text.parse::<Well>().unwrap().to_string(), "A01", "{text}");
        }
    }

    #[test]
    fn the_column_may_come_first_and_a_site_last() {
        let sites = ["B03: Site 1", "B03_s12", "B03_4", "r02c03f09", "B - 3(fld 2)", "03B-f1"];
        for text in ["3B", "03-b", "c03r02", "Row 2, Column 3", "WellB03", "B/3", "B.3", "B–3"].iter().chain(&sites) {
            assert_eq!(text.parse::<Well>().unwrap().to_string(), "B03", "{text}");
        }
    }

    #[test]
    fn numbers_run_along_the_rows() {
        for (size, number, well) in
            [(PlateSize::Wells96, "14", "B02"), (PlateSize::Wells96, "96", "H12"), (PlateSize::Wells384, "025", "B01")]
        {
            assert_eq!(size.well(number).unwrap().to_string(), well);
        }
        assert!(PlateSize::Wells96.well("0").is_err() && PlateSize::Wells96.well("97").is_err());
    }

    #[test]
    fn every_well_reads_back_and_sorts_by_position() {
        let positions = (1..=ROWS).flat_map(|row| (1..=COLUMNS).map(move |column| Well { row, column }));
        let wells: Vec<Well> = positions.clone().map(|well| well.to_string().parse().unwrap()).collect();
        assert!(wells.is_sorted() && wells.into_iter().eq(positions));
        assert_eq!("AF48".parse(), Ok(Well { row: 32, column: 48 }));
    }

    #[test]
    fn any_spelling_of_any_well_is_that_well() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let letters: Vec<String> =
            ('A'..='Z').map(String::from).chain(('A'..='V').map(|letter| format!("A{letter}"))).collect();
        for _ in 0..20_000 {
            let row = random.random_range(1..=ROWS);
            let column = random.random_range(1..=COLUMNS);
            let width = random.random_range(1..=3);
            let gap = ["", " ", "-", "_", " - "].choose(&mut random).unwrap();
            let text = match random.random() {
                true => format!("{}{gap}{column:0width$}", letters[usize::from(row) - 1]),
                false => format!("R{row:0width$}{gap}C{column:0width$}"),
            };
            let text = if random.random() { text.to_lowercase() } else { format!(" {text}\t") };
            assert_eq!(text.parse(), Ok(Well { row, column }), "{text}");
        }
    }

    #[test]
    fn any_text_is_a_well_on_the_plate_or_an_error() {
        let mut random = ChaCha8Rng::seed_from_u64(2);
        let pieces = ["A", "z", "r", "c", "0", "7", "99999", "-", " ", "é", "١"];
        let texts =
            (0..20_000).map(|index| (0..index % 6).map(|_| *pieces.choose(&mut random).unwrap()).collect::<String>());
        let wells: Vec<Well> = texts.filter_map(|text| text.parse().ok()).collect();
        assert!(wells.len() > 100 && wells.iter().all(|well| well.to_string().parse() == Ok(*well)));
    }

    #[test]
    fn other_schemes_are_refused() {
        assert_eq!("Ab01".parse::<Well>(), Err(WellError::Quadrants("Ab01".into())));
        for text in ["", "17", "A", "A0", "A73", "BA01", "A99999999999", "r00c01", "A1.5", "A١"] {
            assert!(text.parse::<Well>().is_err(), "{text}");
        }
    }
}
