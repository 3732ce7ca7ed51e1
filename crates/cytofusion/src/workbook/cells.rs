//! Arrow's values as a sheet's.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, StringArray};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use cytofusion_core::Result;
use cytofusion_io::as_numbers;
use rust_xlsxwriter::{Worksheet, XlsxError};

/// The most UTF-16 units of text that a cell holds.
const MAX_TEXT: usize = 32_767;
const CUT: &str = "... (cut)";

/// `text`, or as much of it as a cell holds and a word that it was cut.
fn fitting(text: &str) -> Cow<'_, str> {
    if text.len() <= MAX_TEXT || text.encode_utf16().count() <= MAX_TEXT {
        return text.into();
    }
    let start: Vec<u16> = text.encode_utf16().take(MAX_TEXT - CUT.len()).collect();
    (String::from_utf16_lossy(&start) + CUT).into()
}

/// A column, as one of the kinds of value that a sheet has.
pub(super) enum SheetColumn {
    Numbers(Vec<f64>),
    Flags(BooleanArray),
    Texts(StringArray),
}

impl SheetColumn {
    pub fn of(values: &ArrayRef) -> Result<Self> {
        // A spreadsheet keeps fifteen digits, so longer identifiers stay text.
        let numbers = values.data_type().is_numeric().then(|| as_numbers(values)).transpose()?;
        if let Some(numbers) =
            numbers.filter(|all| values.data_type().is_floating() || !all.iter().any(|number| number.abs() >= 1e15))
        {
            return Ok(Self::Numbers(numbers));
        }
        let formatter = ArrayFormatter::try_new(values, &FormatOptions::new())?;
        let texts =
            || (0..values.len()).map(|row| values.is_valid(row).then(|| formatter.value(row).to_string())).collect();
        Ok(values.as_boolean_opt().map_or_else(|| Self::Texts(texts()), |flags| Self::Flags(flags.clone())))
    }

    /// Writes one value, unless it is missing.
    pub fn write(&self, value: usize, sheet: &mut Worksheet, row: u32, column: u16) -> Result<(), XlsxError> {
        match self {
            Self::Numbers(numbers) if numbers[value].is_finite() => sheet.write_number(row, column, numbers[value]),
            Self::Flags(flags) if flags.is_valid(value) => sheet.write_boolean(row, column, flags.value(value)),
            Self::Texts(texts) if texts.is_valid(value) => sheet.write_string(row, column, fitting(texts.value(value))),
            _ => return Ok(()),
        }
        .map(drop)
    }

    pub fn width(&self) -> usize {
        let Self::Texts(texts) = self else { return 9 };
        texts.iter().flatten().map(|text| text.chars().count()).max().unwrap_or(0)
    }
}
