//! Finding the cells that a file's labels are about.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use arrow::array::StringArray;
use cytofusion_core::{Error, Result, Warning, Well, counted, first_few};
use cytofusion_io::{CellBatch, Role, Screen, as_text, find_name, plain_name};
use itertools::Itertools;

use super::{LabelFile, LabelRow, Labels, classes_spelled_alike};
use crate::phenotypes::cells::{Cell, Cells, SOURCE_ROW, kept};

/// Which of a label file's columns name a cell.
struct LabelKeys {
    plate: Option<usize>,
    well: Option<usize>,
    source_row: Option<usize>,
    /// For each of the cells' own numbers: its column in the file, and in the catalogue.
    numbers: Vec<(usize, usize)>,
}

/// A value to compare by, however a spreadsheet saved it: `007`, `7.0` and `7E+00` are all 7.
fn loosely(text: &str) -> Result<u64, &str> {
    text.parse::<f64>().ok().filter(|number| number.abs() < 1e15).map(f64::to_bits).ok_or(text)
}

fn hash<'a>(numbers: impl Iterator<Item = &'a str>) -> u64 {
    let mut hasher = DefaultHasher::new();
    numbers.for_each(|number| loosely(number).hash(&mut hasher));
    hasher.finish()
}

impl LabelKeys {
    fn of(file: &LabelFile, screen: &Screen) -> Result<Self> {
        let catalog = &screen.catalog;
        let (numbers, _) = catalog.cell_keys();
        let own = |name: &str| file.columns.iter().position(|column| plain_name(column) == plain_name(name));
        let of_cells = |name: &String| {
            let exact = catalog
                .find(name)
                .filter(|&column| matches!(catalog.columns[column].role, Role::Identifier | Role::Key));
            exact
                .filter(|column| {
                    numbers.contains(column)
                        || catalog.columns[*column].role == Role::Key
                        || plain_name(name).ends_with("numberobjectnumber")
                })
                .or_else(|| {
                    numbers
                        .iter()
                        .copied()
                        .find(|&column| plain_name(&catalog.columns[column].name) == plain_name(name))
                })
        };
        let plate = own("plate");
        let well = own("well");
        let numbers = file.columns.iter().enumerate().filter(|(column, _)| ![plate, well].contains(&Some(*column)));
        let numbers = numbers.filter_map(|(column, name)| Some((column, of_cells(name)?))).collect_vec();
        let source_row = find_name(file.columns.iter().map(String::as_str), SOURCE_ROW);
        if numbers.is_empty() && source_row.is_none() {
            let known = catalog
                .cell_keys()
                .0
                .into_iter()
                .map(|column| catalog.columns[column].name.as_str())
                .chain([SOURCE_ROW]);
            return Err(Error::cannot_read(&file.path, "none of its columns says which cell is meant")
                .detail(format!("give it plate, well and the cells' numbers: {}", first_few(known))));
        }
        Ok(Self { plate, well, source_row, numbers })
    }

    fn source_row(&self, row: &LabelRow) -> Option<usize> {
        row.values[self.source_row?].parse().ok()
    }

    fn is_in_well(&self, row: &LabelRow, screen: &Screen, well: usize) -> bool {
        let (well, plate) = (screen.wells[well].well, &screen.plates[screen.wells[well].plate]);
        self.plate.is_none_or(|column| {
            [plate.id.as_str(), &plate.barcode].iter().any(|name| loosely(name) == loosely(&row.values[column]))
        }) && self.well.is_none_or(|column| row.values[column].parse::<Well>().ok() == well)
    }
}

impl Cells {
    /// Finds each row's cell. Refuses a label that fits several cells, and a cell that has two classes.
    pub fn find(&self, file: &LabelFile) -> Result<Labels> {
        let keys = LabelKeys::of(file, &self.screen)?;
        // A row number changes when a file is written again, so it counts only where nothing better does.
        let wanted = |row: &LabelRow| match keys.numbers.is_empty() {
            true => keys.source_row(row).map_or(u64::MAX, |row| row as u64),
            false => hash(keys.numbers.iter().map(|&(column, _)| row.values[column].as_str())),
        };
        let rows: HashMap<u64, Vec<usize>> = (0..file.rows.len()).into_group_map_by(|&row| wanted(&file.rows[row]));
        let visit = |batch: &CellBatch| {
            let texts: Vec<StringArray> = batch.columns.iter().map(|column| as_text(column)).try_collect()?;
            let found = kept(batch).flat_map(|(row, cell)| {
                let key =
                    if texts.is_empty() { cell.id.row as u64 } else { hash(texts.iter().map(|text| text.value(row))) };
                let labels = rows.get(&key).into_iter().flatten();
                labels
                    .filter(|&&label| keys.is_in_well(&file.rows[label], &self.screen, cell.well))
                    .map(|&label| (label, cell))
                    .collect_vec()
            });
            Ok(found.collect_vec())
        };
        let has_label = |plate: &usize| {
            self.screen.plates[*plate]
                .wells
                .clone()
                .any(|well| file.rows.iter().any(|row| keys.is_in_well(row, &self.screen, well)))
        };
        let columns = keys.numbers.iter().map(|&(_, column)| column).collect_vec();
        let mut found = self
            .map_batches(&self.screen.parts_of((0..self.screen.plates.len()).filter(has_label)), &columns, visit)?
            .into_iter()
            .flatten()
            .into_group_map();

        let mut cells = Vec::new();
        let mut classes: HashMap<_, &LabelRow> = HashMap::new();
        for (index, row) in file.rows.iter().enumerate() {
            let mut fitting: Vec<Cell> = found.remove(&index).unwrap_or_default();
            let count = fitting.len();
            fitting.retain(|cell| count == 1 || Some(cell.id.row) == keys.source_row(row));
            if count > 1 && fitting.len() != 1 {
                return Err(Error::cannot_read(
                    &file.path,
                    format!("line {} fits {}", row.line, counted(count, "cell")),
                )
                .detail("add the columns plate and well, or give only the cells that it was made from"));
            }
            let first =
                fitting.first().filter(|_| !row.class.is_empty()).map(|cell| *classes.entry(cell.id).or_insert(row));
            if let Some(first) = first.filter(|first| first.class != row.class) {
                let cause = format!(
                    "one cell is {} on line {} and {} on line {}",
                    first.class, first.line, row.class, row.line
                );
                return Err(Error::cannot_read(&file.path, cause).detail("remove one"));
            }
            cells.push(fitting.pop());
        }
        let lost = file
            .rows
            .iter()
            .zip(&cells)
            .filter(|(row, cell)| cell.is_none() && !row.class.is_empty())
            .map(|(row, _)| row.line)
            .collect_vec();
        let warning = Warning::new(format!(
            "left out {} of {} whose cells were not found",
            counted(lost.len(), "label"),
            file.path.display()
        ))
        .detail(format!("they are on lines {}; check the cells given, and any --where", first_few(&lost)));
        let outcome =
            "spellings that differ only in case or a last full stop count as one class, and others as several";
        let warnings = Some(warning)
            .filter(|_| !lost.is_empty())
            .into_iter()
            .chain(classes_spelled_alike(&file.near_misses, outcome));
        Ok(Labels { cells, warnings: warnings.collect() })
    }
}
