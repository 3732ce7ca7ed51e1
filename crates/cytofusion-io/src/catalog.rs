//! The columns of a screen: joined by name across its files, each with one type and one role.

pub(crate) mod cell_columns;
pub(crate) mod feature_choice;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::DataType;
use cytofusion_core::{Warning, first_few};
use itertools::Itertools;

use crate::columns::{Kind, Role, common_type, find_name, plain_name};
use crate::source::cell_file::CellFile;

#[derive(Clone, Debug)]
pub struct CatalogColumn {
    pub name: String,
    /// A type that holds the column's values in every file.
    pub data_type: DataType,
    pub role: Role,
    pub(crate) kind: Kind,
    /// Whether the column would be a feature, but for some file that holds it as text.
    pub(crate) is_text_measurement: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub columns: Vec<CatalogColumn>,
    /// For each file, where it keeps each column. Files with the same columns share one list.
    places: Vec<Arc<[Option<usize>]>>,
}

/// The columns in which CellProfiler records where a channel's image is.
pub struct ChannelColumns<'a> {
    pub name: &'a str,
    pub file: usize,
    pub folder: Option<usize>,
    pub series: Option<usize>,
    pub frame: Option<usize>,
    pub sample: Option<usize>,
}

impl Catalog {
    /// The catalogue of `files`, and warnings about the features that some of them lack.
    pub(crate) fn of(files: &[CellFile]) -> (Self, Vec<Warning>) {
        let mut layouts: Vec<&CellFile> = Vec::new();
        let mut layout_of = |file| {
            layouts.iter().position(|known| known.has_columns_of(file)).unwrap_or_else(|| {
                layouts.push(file);
                layouts.len() - 1
            })
        };
        let file_layouts: Vec<usize> = files.iter().map(&mut layout_of).collect();

        let mut columns: Vec<CatalogColumn> = Vec::new();
        let mut by_name = HashMap::new();
        let mut places = Vec::new();
        for file in &layouts {
            let keys = file.keys.columns();
            let spellings = file.names().map(str::to_lowercase).counts();
            let mut place = vec![None; columns.len()];
            for (local, name) in file.names().enumerate() {
                // Letter case tells two columns apart only where one file has both.
                let lower = name.to_lowercase();
                let key = if spellings[&lower] == 1 { lower } else { name.into() };
                let index = *by_name.entry(key).or_insert_with(|| {
                    columns.push(CatalogColumn {
                        name: name.into(),
                        data_type: DataType::Null,
                        role: file.role(local),
                        kind: file.kinds()[local],
                        is_text_measurement: false,
                    });
                    place.push(None);
                    columns.len() - 1
                });
                place[index] = Some(local);
                let column = &mut columns[index];
                if keys.contains(&local) {
                    column.role = Role::Key;
                }
                column.data_type = common_type(&column.data_type, file.data_type(local), column.role);
            }
            places.push(place);
        }
        for column in &mut columns {
            if column.role == Role::Feature && column.data_type == DataType::Null {
                column.data_type = DataType::Float64;
            } else if column.role == Role::Feature && !column.data_type.is_numeric() {
                column.role = Role::Metadata;
                column.is_text_measurement = column.data_type == DataType::Utf8;
            }
        }

        places.iter_mut().for_each(|place| place.resize(columns.len(), None));
        let warnings = differences(&layouts, &places, &columns);
        let places: Vec<Arc<[Option<usize>]>> = places.into_iter().map(Arc::from).collect();
        (Self { columns, places: file_layouts.iter().map(|&layout| places[layout].clone()).collect() }, warnings)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|column| column.name.as_str())
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        find_name(self.names(), name)
    }

    /// The columns that tell a well's cells apart, and those of them that tell its images apart.
    pub fn cell_keys(&self) -> (Vec<usize>, Vec<usize>) {
        let keys = self.identifying_columns();
        let is_plain_number = |&column: &usize| plain_name(&self.columns[column].name) == "objectnumber";
        let is_of_image = |&column: &usize| self.columns[column].kind != Kind::ObjectNumber;
        // Each of a cell's objects has a number, and one is enough.
        let has_plain_number = keys.iter().any(is_plain_number);
        let needed = keys.iter().copied().filter(|key| !has_plain_number || is_of_image(key) || is_plain_number(key));
        (needed.collect(), keys.iter().copied().filter(is_of_image).collect())
    }

    /// Every column that numbers a cell, its site or its image.
    pub(crate) fn identifying_columns(&self) -> Vec<usize> {
        self.columns.iter().positions(|column| column.kind.identifies_cell() && column.role != Role::Key).collect()
    }

    pub(crate) fn has_object_numbers(&self) -> bool {
        self.columns.iter().any(|column| column.kind == Kind::ObjectNumber)
    }

    /// The columns that tell a well's fields of view apart. The first of them gives a field its name.
    pub fn field_columns(&self) -> Vec<usize> {
        let (_, of_images) = self.cell_keys();
        let ending_in = |ends: &[&str]| {
            let has_end =
                |&column: &usize| ends.iter().any(|end| plain_name(&self.columns[column].name).ends_with(end));
            of_images.iter().copied().find(has_end)
        };
        let site = of_images.iter().copied().find(|&column| self.columns[column].kind == Kind::Site);
        // Sites that were analysed one by one all number their image 1.
        let table = ending_in(&["tablenumber"]).filter(|_| site.is_none());
        [site, ending_in(&["imagenumber", "imageid", "imageindex"]), table].into_iter().flatten().collect()
    }

    /// The x and y columns of a cell's centre in its image. The nucleus's centre is preferred.
    pub fn centre(&self) -> Option<[usize; 2]> {
        let forms = [
            ("Location_Center_X", "Location_Center_Y"),
            ("Center_X", "Center_Y"),
            (" cg X", " cg Y"),
            ("centroid-1", "centroid-0"),
        ];
        let pairs = self.names().enumerate().filter_map(|(across, name)| {
            let form = forms.iter().position(|(x, _)| name.contains(x));
            let down = form
                .map(|form| name.replace(forms[form].0, forms[form].1))
                .or(name.eq_ignore_ascii_case("x").then(|| "y".into()))?;
            Some((!name.to_lowercase().starts_with("nucle"), form, [across, self.find(&down)?]))
        });
        pairs.min().map(|(.., columns)| columns)
    }

    pub fn channels(&self) -> Vec<ChannelColumns<'_>> {
        let channel = |(file, name): (usize, _)| {
            let (before, channel) = str::split_once(name, "FileName_")?;
            let [folder, series, frame, sample] =
                ["PathName", "Series", "Frame", "Channel"].map(|kind| self.find(&format!("{before}{kind}_{channel}")));
            Some(ChannelColumns { name: channel, file, folder, series, frame, sample })
        };
        self.names().enumerate().filter_map(channel).unique_by(|channel| channel.name).collect()
    }

    /// Where `file` keeps `column`, if it has it.
    pub(crate) fn place(&self, file: usize, column: usize) -> Option<usize> {
        self.places[file][column]
    }
}

/// A warning for each set of features that some files lack.
fn differences(files: &[&CellFile], places: &[Vec<Option<usize>>], columns: &[CatalogColumn]) -> Vec<Warning> {
    let absent = |place: &Vec<Option<usize>>| {
        let absent =
            columns.iter().zip(place).filter(|(column, place)| column.role == Role::Feature && place.is_none());
        first_few(absent.map(|(column, _)| &column.name))
    };
    let with_rows = files.iter().zip(places).filter(|(file, _)| !file.source.info.row_group_rows.is_empty());
    let lacking = with_rows.map(|(file, place)| (file, absent(place))).filter(|(_, names)| !names.is_empty());
    let warn = |(file, names): (&&CellFile, String)| {
        Warning::new(format!("{} lacks features that other files have: {names}", file.path().display()))
            .detail("they count as missing there, and in any file with the same columns")
    };
    lacking.unique_by(|(_, names)| names.clone()).map(warn).collect()
}
