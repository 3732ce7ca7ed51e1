//! Reading the sheets of a workbook, a text file, or a Parquet or Arrow file.

use std::path::Path;
use std::sync::Arc;

use cytofusion_core::{Error, Input, Result, Spool, read_text_in};
use itertools::Itertools;

use super::choice::MapChoice;
use crate::columns::as_text;
use crate::formats::arrow_file::{ARROW, open_arrow};
use crate::formats::memory::MemoryTable;
use crate::formats::parquet::{PARQUET, open_parquet};
use crate::formats::unread::refuse_unread_format;
use crate::formats::{format_of, stem};
use crate::sheets::sheet::{MAX_VALUES, Sheet, SheetRow, too_large};
use crate::sheets::workbook;
use crate::source::Source;

/// The sheets of a file, or the one that a table in memory makes.
pub(super) fn read_input(input: &Input, choice: &MapChoice) -> Result<Vec<Sheet>> {
    let Input::Table { name, batches } = input else { return read(input.path(), choice) };
    let rows = table_rows(&MemoryTable::new(name, batches)?.into_source(input.path()))?;
    Ok(vec![Sheet { rows, file: name.clone(), ..Sheet::default() }])
}

/// The sheets of a workbook; or one for each separator that a text file may have.
pub(super) fn read(path: &Path, choice: &MapChoice) -> Result<Vec<Sheet>> {
    let format = format_of(path).name;
    let table = if workbook::is_workbook(path) {
        return workbook::read(path);
    } else if format == PARQUET.name {
        open_parquet(path)?
    } else if format == ARROW.name {
        open_arrow(path, Arc::new(Spool::new(std::env::temp_dir())))?
    } else {
        refuse_unread_format(path)?;
        return Sheet::readings(path, &read_text_in(path, choice.encoding)?);
    };
    Ok(vec![Sheet { rows: table_rows(&table)?, file: stem(path), ..Sheet::default() }])
}

fn table_rows(file: &Source) -> Result<Vec<SheetRow>> {
    let path = &file.path;
    if file.info.row_group_rows.iter().sum::<usize>().saturating_mul(file.fields.len()) > MAX_VALUES {
        return Err(too_large(path));
    }
    let columns = file.fields.iter().positions(|field| !field.name().starts_with("__index_level_")).collect_vec();
    let mut rows = Vec::from_iter(SheetRow::new(1, columns.iter().map(|&column| file.fields[column].name().as_str())));
    for batch in file.cells()?.read(&columns, &[], &(0..file.info.row_group_rows.len()).collect_vec())? {
        let (count, arrays) = batch?;
        let texts: Vec<_> =
            arrays.iter().map(|array| as_text(array)).try_collect().map_err(|error| Error::cannot_read(path, error))?;
        let mut values = texts.iter().map(|text| text.iter()).collect_vec();
        for _ in 0..count {
            rows.extend(SheetRow::new(
                rows.len() + 1,
                values.iter_mut().map(|column| column.next().flatten().unwrap_or("")),
            ));
        }
    }
    Ok(rows)
}
