//! Measurements that a stray word, or the program that saved them, has turned into text.

use arrow::datatypes::DataType;
use cytofusion_core::{Warning, counted, first_few};
use itertools::Itertools;
use rayon::prelude::*;

use crate::columns::Role;
use crate::screen::Screen;
use crate::screen::opening::file_index::{FileIndex, spellings};
use crate::source::cell_file::CellFile;
use crate::text::Spellings;

impl Screen {
    /// Makes a feature of each column of text that is mostly numbers and does not describe wells, as
    /// one of doses with `vehicle` among them does.
    pub(crate) fn find_measurements_in_text(&mut self, file_indexes: &[(usize, FileIndex)]) {
        let has_a_row_for_each_well = self.wells.iter().all(|well| well.cells <= 1);
        for index in self.catalog.columns.iter().positions(|column| column.is_text_measurement).collect_vec() {
            let name = self.catalog.columns[index].name.clone();
            let of_wells = self.well_columns.iter().position(|column| column.name == name);
            let in_file = |(file, file_index): &(usize, FileIndex)| {
                let cells = &self.files[*file];
                let column = self.catalog.place(*file, index)?;
                let read =
                    || self.cache.recall(("spellings", cells.source.version, column), || spellings(cells, column));
                let found = file_index.spellings.get(&column).cloned().map_or_else(read, Ok);
                // A file that cannot be read fails its own plate later.
                Some((cells, found.ok()?))
            };
            let files: Vec<(&CellFile, Spellings)> = match of_wells {
                Some(_) if !has_a_row_for_each_well => continue,
                _ => file_indexes.par_iter().filter_map(in_file).collect(),
            };
            let mut all = Spellings::default();
            files.iter().for_each(|(_, spellings)| all.merge(spellings));
            if all.numbers() == 0 || (of_wells.is_some() && all.with_point.count == 0) {
                continue;
            }

            let commas = [&all.with_comma, &all.with_either].into_iter().find_map(|seen| seen.example.as_ref());
            let is_feature = commas.is_none() && all.is_mostly_numbers();
            let words = all.words.count + all.truths;
            let example = commas.or(all.words.example.as_ref()).map_or("true", String::as_str);
            let places = files.iter().filter(|(_, file)| commas.is_some() || file.words.count + file.truths > 0);
            let places = first_few(places.map(|(file, _)| file.path().display()));
            if !is_feature {
                let warning =
                    Warning::new(format!("{name} is not a feature, because it holds text such as {example:?}"));
                let remedy = format!("to analyse the plain numbers in it, add --features '*' --features '{name}'");
                self.warnings.push(warning.detail(format!("in {places}")).detail(remedy));
                continue;
            } else if words > 0 {
                let warning = Warning::new(format!(
                    "{name} has {} among its numbers, such as {example:?}",
                    counted(words, "word")
                ));
                self.warnings.push(warning.detail(format!("in {places}")).detail("each counts as a missing value"));
            }
            let column = &mut self.catalog.columns[index];
            column.role = Role::Feature;
            column.data_type = DataType::Float64;
            if let Some(position) = of_wells {
                self.well_columns.remove(position);
            }
        }
    }
}
