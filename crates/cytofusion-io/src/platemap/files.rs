//! Reading the sheets of a workbook, a text file or a Parquet file.

use std::path::Path;

use cytofusion_core::{Error, Input, Result, read_text_in};
use itertools::Itertools;

use super::choice::MapChoice;
use super::sheet::{MAX_VALUES, Row, Sheet, too_large};
use crate::columns::as_text;
use crate::formats::memory::MemoryTable;
use crate::formats::parquet::{PARQUET, open_parquet};
use crate::formats::{format_of, stem};
use crate::paths::has_extension;
use crate::source::Source;
use crate::text::{self, Mark};

/// The sheets of a file, or the one that a table in memory makes.
pub(super) fn read_input(input: &Input, choice: &MapChoice) -> Result<Vec<Sheet>> {
    let Input::Table { name, batches } = input else { return read(input.path(), choice) };
    let rows = table_rows(&MemoryTable::new(name, batches)?.into_source(input.path()))?;
    Ok(vec![Sheet { rows, file: name.clone(), tab: None, mark: None }])
}

/// The sheets of a workbook; or one for each separator that a text file may have.
pub(super) fn read(path: &Path, choice: &MapChoice) -> Result<Vec<Sheet>> {
    let sheet = |rows, tab, mark| Sheet { rows, file: stem(path), tab, mark };
    if has_extension(path, &["xlsx", "xlsm"]) {
        return Ok(super::workbook::read(path)?.into_iter().map(|(tab, rows)| sheet(rows, Some(tab), None)).collect());
    } else if has_extension(path, &["xls", "xlsb", "ods", "numbers"]) {
        return Err(
            Error::cannot_read(path, "this kind of workbook is not read").detail("save it as .xlsx or as CSV UTF-8")
        );
    } else if format_of(path).name == PARQUET.name {
        return Ok(vec![sheet(table_rows(&open_parquet(path)?)?, None, None)]);
    }
    let content = read_text_in(path, choice.encoding)?;
    let reading = |separator: u8| {
        let mut rows = Vec::new();
        for record in text::rows(content.as_bytes(), separator).into_records() {
            let record = record.map_err(|error| Error::cannot_read(path, error))?;
            rows.extend(Row::new(text::line_of(record.as_byte_record(), content.as_bytes()) as usize, record.iter()));
        }
        Ok(sheet(rows, None, (separator == b';').then_some(Mark::Comma)))
    };
    text::separators_in(&content).map(reading).collect()
}

fn table_rows(file: &Source) -> Result<Vec<Row>> {
    let path = &file.path;
    if file.info.row_group_rows.iter().sum::<usize>().saturating_mul(file.fields.len()) > MAX_VALUES {
        return Err(too_large(path));
    }
    let columns = file.fields.iter().positions(|field| !field.name().starts_with("__index_level_")).collect_vec();
    let mut rows = Vec::from_iter(Row::new(1, columns.iter().map(|&column| file.fields[column].name().as_str())));
    for batch in file.cells()?.read(&columns, &[], &(0..file.info.row_group_rows.len()).collect_vec())? {
        let (count, arrays) = batch?;
        let texts: Vec<_> =
            arrays.iter().map(|array| as_text(array)).try_collect().map_err(|error| Error::cannot_read(path, error))?;
        let mut values = texts.iter().map(|text| text.iter()).collect_vec();
        for _ in 0..count {
            rows.extend(Row::new(
                rows.len() + 1,
                values.iter_mut().map(|column| column.next().flatten().unwrap_or("")),
            ));
        }
    }
    Ok(rows)
}
