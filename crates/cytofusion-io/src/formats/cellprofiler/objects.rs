//! The kinds of object in an export, how they are numbered, and which of them are the cells.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, AsArray, Float64Array, StringArray};
use arrow::datatypes::{DataType, Float64Type};
use cytofusion_core::{Error, Result, first_few};
use itertools::Itertools;

use super::object_set::{
    IMAGE_NUMBER, NUMBER_OF_OBJECT, OBJECT_NUMBER, TABLE_NUMBER, object_numbered_by, strip_prefix,
};
use crate::columns::{as_text, convert};
use crate::formats::spooled::saved::SavedTable;
use crate::formats::spooled::table::ParsedTable;

/// Numbers the images of one export. The images of the image table come first, in its order.
#[derive(Default)]
pub(crate) struct ImageNumbers {
    numbers: HashMap<(String, String), u32>,
    pub has_table_numbers: bool,
}

impl ImageNumbers {
    /// The image of each row.
    pub fn of_rows(&mut self, table: &ParsedTable) -> Result<Vec<u32>> {
        let text = |column: Option<usize>| match column {
            Some(column) => Ok::<_, Error>(as_text(&table.whole_column(column)?)?),
            None => Ok(StringArray::new_null(table.rows)),
        };
        let tables = text(table.header.find(TABLE_NUMBER).filter(|_| self.has_table_numbers))?;
        let images = text(table.header.find(IMAGE_NUMBER))?;
        let mut rows = Vec::with_capacity(table.rows);
        for (count, (table, image)) in tables.iter().zip(&images).dedup_with_count() {
            let key = (table.unwrap_or("").into(), image.unwrap_or("").into());
            let next = self.numbers.len() as u32;
            rows.extend(std::iter::repeat_n(*self.numbers.entry(key).or_insert(next), count));
        }
        Ok(rows)
    }

    pub fn describe(&self, image: u32) -> &str {
        self.numbers.iter().find(|(_, number)| **number == image).map_or("", |((_, name), _)| name)
    }
}

pub(crate) struct ObjectTable {
    pub name: String,
    pub table: Arc<ParsedTable>,
    /// Whether the table has other objects' columns too.
    pub shares_table: bool,
    /// The table's column that numbers the instances.
    pub number: Option<usize>,
    /// The instances, in the table's order.
    pub instances: Vec<Instance>,
    /// Places in `instances`, by image and number.
    sorted: Vec<u32>,
}

/// One object that CellProfiler found in an image, such as a single nucleus, and its row in its table.
#[derive(Clone, Copy)]
pub(crate) struct Instance {
    pub image: u32,
    pub number: u32,
    pub row: u32,
}

/// Each row's object number in `column`. CellProfiler's numbers start at 1, and 0 means none.
fn object_numbers(table: &ParsedTable, column: Option<usize>) -> Result<Vec<u32>> {
    let Some(column) = column else { return Ok(vec![0; table.rows]) };
    let numbers = convert(&table.whole_column(column)?, &DataType::Float64)?;
    let numbers: &Float64Array = numbers.as_primitive::<Float64Type>();
    Ok((0..numbers.len()).map(|row| if numbers.is_valid(row) { numbers.value(row) as u32 } else { 0 }).collect())
}

impl ObjectTable {
    /// The objects of one table. A table is named after its object, unless its columns name several.
    pub fn all_in(saved: &SavedTable, name: &str, table: ParsedTable, images: &mut ImageNumbers) -> Result<Vec<Self>> {
        if u32::try_from(table.rows).is_err() {
            return Err(saved.cannot_read(format!("it has over {} rows", u32::MAX)).detail("export it plate by plate"));
        }
        let row_images = images.of_rows(&table)?;
        let table = Arc::new(table);
        let header = &table.header;
        let named =
            header.names().enumerate().filter_map(|(column, name)| Some((object_numbered_by(name)?, Some(column))));
        let mut objects = named.collect_vec();
        let shares_table = objects.len() > 1 || name.eq_ignore_ascii_case("Object");
        if objects.is_empty() || !shares_table {
            let number = header.find(OBJECT_NUMBER).or(header.find(&NUMBER_OF_OBJECT[1..]));
            objects = vec![(name, number.or(objects.first().and_then(|(_, column)| *column)))];
        }

        let object = |(name, number): (&str, Option<usize>)| {
            let rows = row_images.iter().zip(object_numbers(&table, number)?).zip(0..);
            let mut instances = rows.map(|((&image, number), row)| Instance { image, number, row }).collect_vec();
            // Beside a more numerous object, a table is padded with blanks.
            instances.retain(|instance| instance.number > 0 || !shares_table);
            let key = |&place: &u32| (instances[place as usize].image, instances[place as usize].number);
            let sorted = (0..instances.len() as u32).sorted_by_key(key).collect_vec();
            if let Some(((image, number), _)) = sorted.iter().map(key).tuple_windows().find(|(a, b)| a == b) {
                return Err(saved
                    .cannot_read(format!("it has {name} {number} of image {} twice", images.describe(image)))
                    .detail("remove the repeated rows; if it was joined from several exports, give those one by one"));
            }
            Ok(Self { name: name.into(), table: table.clone(), shares_table, number, instances, sorted })
        };
        objects.into_iter().map(object).collect()
    }

    pub fn find(&self, image: u32, number: u32) -> Option<u32> {
        let key = |&place: &u32| (self.instances[place as usize].image, self.instances[place as usize].number);
        self.sorted.binary_search_by_key(&(image, number), key).ok().map(|index| self.sorted[index])
    }

    fn parent_column(&self, parent: &Self) -> Option<usize> {
        let header = &self.table.header;
        let name = format!("Parent_{}", parent.name);
        header.find(&format!("{}_{name}", self.name)).or_else(|| header.find(&name))
    }

    pub fn is_child_of(&self, parent: &Self) -> bool {
        self.name != parent.name && self.parent_column(parent).is_some()
    }

    /// For each instance of this object, the instance of `parent` that it belongs to.
    pub fn parents_in(&self, parent: &Self) -> Result<Vec<Option<u32>>> {
        let numbers = object_numbers(&self.table, self.parent_column(parent))?;
        Ok(self.instances.iter().map(|child| parent.find(child.image, numbers[child.row as usize])).collect())
    }
}

/// Which of `objects` are the cells. Only their names and columns decide, so that every site agrees.
pub(crate) fn choose_cells(objects: &[ObjectTable], asked: Option<&str>, prefix: &str) -> Result<usize> {
    let names = || first_few(objects.iter().map(|object| &object.name));
    let named = |name: &str| objects.iter().position(|object| object.name.eq_ignore_ascii_case(name));
    if let Some(asked) = asked {
        let of_table = strip_prefix(asked, prefix).filter(|_| named(asked).is_none());
        if !of_table.is_some_and(|name| name.eq_ignore_ascii_case("Object")) {
            return named(of_table.unwrap_or(asked)).ok_or_else(|| {
                Error::usage(format!("--object names {asked}, which is not among the objects"))
                    .detail(format!("use one of {}", names()))
            });
        }
    }
    // A secondary object grows from a primary one, and a tertiary one is the difference of the two.
    let is_secondary = |object: &ObjectTable| {
        let mut primaries = objects.iter().filter(|primary| object.is_child_of(primary));
        primaries
            .any(|primary| objects.iter().any(|tertiary| tertiary.is_child_of(primary) && tertiary.is_child_of(object)))
    };
    let roots = (0..objects.len()).filter(|&root| !objects.iter().any(|other| objects[root].is_child_of(other)));
    let children = |&root: &usize| objects.iter().filter(|other| other.is_child_of(&objects[root])).count();
    (named("Cells").or_else(|| named("Cell")))
        .or_else(|| objects.iter().positions(is_secondary).exactly_one().ok())
        .or_else(|| roots.max_set_by_key(children).into_iter().exactly_one().ok())
        .or_else(|| named("Nuclei"))
        .ok_or_else(|| {
            Error::usage("it is not plain which objects are the cells")
                .detail(format!("choose with --object: {}", names()))
        })
}
