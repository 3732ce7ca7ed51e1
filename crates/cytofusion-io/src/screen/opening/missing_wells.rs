//! The refusal of a table without wells, and where its wells might be found.

use arrow::datatypes::DataType;
use cytofusion_core::{Error, Result, first_few};
use itertools::Itertools;

use crate::columns::as_text;
use crate::formats::stem;
use crate::keys::well_in_name::{image_name, wells_in};
use crate::screen::Screen;
use crate::source::cell_file::CellFile;

impl Screen {
    /// Refuses a screen in which a table has no wells.
    pub fn require_wells(&self) -> Result<()> {
        let Some(file) = self.files.iter().find(|file| file.keys.well.is_none()) else { return Ok(()) };
        let mut error = Error::usage(format!("{} has no well column", file.path().display()));
        if let Some(remedy) = well_from_remedy(&self.files) {
            error = error.detail(remedy);
        }
        Err(error.detail(format!(
            "name it with --well, or a pair of columns with --well ROW,COLUMN; its columns are {}",
            first_few(file.names())
        )))
    }
}

/// The advice to use `--well-from`, if the files without wells have them in their names or in a column of names.
pub(super) fn well_from_remedy(files: &[CellFile]) -> Option<String> {
    let files = files.iter().filter(|file| file.keys.well.is_none()).collect_vec();
    let first = files.first()?;
    let texts = (0..first.kinds().len()).filter(|&column| *first.data_type(column) == DataType::Utf8);
    let in_column = |column: usize| {
        let (_, arrays) = first.first_batch(column, &first.row_groups()).ok()??;
        let names = as_text(&arrays[0]).ok()?;
        let names = names.iter().map(|name| image_name(name.unwrap_or(""))).unique().collect_vec();
        Some((count_wells(&names)?, column, names.first()?.to_string()))
    };
    let stems = files.iter().map(|file| stem(file.path())).collect_vec();
    let in_files = count_wells(&stems.iter().map(String::as_str).collect_vec()).filter(|&wells| wells > 1);
    match texts.filter_map(in_column).min_by_key(|(wells, ..)| std::cmp::Reverse(*wells)) {
        Some((wells, column, example)) if wells > 1 || in_files.is_none() => {
            let name = first.name(column);
            let typed = if name.contains(' ') { format!("'{name}'") } else { name.into() };
            Some(format!("to take the wells from names such as {example}, add --well-from {typed}"))
        }
        _ => in_files.map(|_| format!("to take the wells from names such as {}, add --well-from file", stems[0])),
    }
}

/// How many different wells are in `names`; `None` unless each has one. `P1`, `P2` and so on are plates.
fn count_wells(names: &[&str]) -> Option<usize> {
    let wells: Vec<_> = wells_in(names).into_iter().map_ok(|found| found.well).try_collect().ok()?;
    let are_plates = wells.iter().all(|well| well.to_string().starts_with('P'));
    (!are_plates).then(|| wells.into_iter().unique().count())
}
