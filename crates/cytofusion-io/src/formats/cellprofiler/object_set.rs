//! The tables that make one export, known by their names.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::columns::Kind;
use crate::files::paths::stem_without;
use crate::formats::spooled::saved::SavedTable;
use crate::text::TEXT_EXTENSIONS;

pub(super) const IMAGE_NUMBER: &str = "ImageNumber";
pub(super) const OBJECT_NUMBER: &str = "ObjectNumber";
pub(super) const TABLE_NUMBER: &str = "TableNumber";

/// What follows an object's name in the column that numbers it, in a table that may hold several objects.
pub(super) const NUMBER_OF_OBJECT: &str = "_Number_Object_Number";

/// The tables of one export, in a folder or a database. Their names start alike.
pub(crate) struct ObjectSet {
    pub prefix: String,
    pub image: Option<SavedTable>,
    pub objects: Vec<SavedTable>,
}

pub(super) fn strip_prefix<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    name.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix)).map(|(_, rest)| rest)
}

pub(super) fn strip_suffix<'a>(name: &'a str, suffix: &str) -> Option<&'a str> {
    let (rest, end) = name.split_at_checked(name.len().checked_sub(suffix.len())?)?;
    end.eq_ignore_ascii_case(suffix).then_some(rest)
}

pub(crate) fn has_image_number(table: &SavedTable) -> bool {
    table.header.find(IMAGE_NUMBER).is_some()
}

/// The object whose instances a column of this name numbers. A mean of children's numbers is of no object.
pub(super) fn object_numbered_by(name: &str) -> Option<&str> {
    strip_suffix(name, NUMBER_OF_OBJECT).filter(|_| Kind::of(name) == Kind::ObjectNumber)
}

fn holds_objects(table: &SavedTable) -> bool {
    let numbers_objects = |name: &str| {
        [OBJECT_NUMBER, &NUMBER_OF_OBJECT[1..]].iter().any(|own| name.eq_ignore_ascii_case(own))
            || object_numbered_by(name).is_some()
    };
    has_image_number(table) && table.header.names().any(numbers_objects)
}

/// The sets among the tables of one folder or database, and the other tables.
pub(crate) fn group_tables(tables: Vec<SavedTable>) -> (Vec<ObjectSet>, Vec<SavedTable>) {
    let image_prefix = |table: &SavedTable| {
        let holds_images = (has_image_number(table) && !holds_objects(table)) || table.is_blank();
        strip_suffix(&table.name, "Image").filter(|_| holds_images).map(String::from)
    };
    // Without an image table, only a Parent column shows that files are objects of one export and not plates.
    let parents = tables.iter().flat_map(|table| table.header.names().filter_map(|name| strip_prefix(name, "Parent_")));
    let parents = parents.unique().collect_vec();
    let parent_prefixes = tables.iter().filter(|table| holds_objects(table)).flat_map(|table| {
        parents.iter().filter_map(|parent| strip_suffix(&table.name, parent)).min_by_key(|prefix| prefix.len())
    });
    let mut prefixes = tables.iter().filter_map(image_prefix).collect_vec();
    if prefixes.is_empty() {
        prefixes = parent_prefixes.unique().map(String::from).collect();
    }

    let mut sets =
        prefixes.into_iter().map(|prefix| ObjectSet { prefix, image: None, objects: Vec::new() }).collect_vec();
    let mut alone = Vec::new();
    let mut others = Vec::new();
    for table in tables {
        let fitting = sets.iter_mut().filter(|set| strip_prefix(&table.name, &set.prefix).is_some());
        match fitting.max_by_key(|set| set.prefix.len()) {
            Some(set) if set.image.is_none() && image_prefix(&table).is_some_and(|prefix| prefix == set.prefix) => {
                set.image = Some(table)
            }
            Some(set) if holds_objects(&table) || table.is_blank() => set.objects.push(table),
            _ if table.combines_objects && table.header.names().filter_map(object_numbered_by).count() > 1 => {
                alone.push(ObjectSet { prefix: table.name.clone(), image: None, objects: vec![table] });
            }
            _ => others.push(table),
        }
    }
    sets.retain(|set| set.tables().next().is_some());
    sets.extend(alone);
    (sets, others)
}

impl ObjectSet {
    pub fn tables(&self) -> impl Iterator<Item = &SavedTable> {
        self.image.iter().chain(&self.objects)
    }

    /// Whether a file that cannot be read is named like a table of this set.
    pub fn could_include(&self, path: &Path) -> bool {
        let extension = self.tables().next().and_then(|table| table.path.extension());
        path.extension() == extension
            && strip_prefix(&stem_without(path, TEXT_EXTENSIONS), &self.prefix).is_some()
            && !self.has_note(path)
    }

    /// Whether a file is one that CellProfiler writes beside the measurements.
    pub fn has_note(&self, path: &Path) -> bool {
        let is_note =
            |name: &str| ["Experiment", "Object relationships"].iter().any(|note| name.eq_ignore_ascii_case(note));
        strip_prefix(&stem_without(path, TEXT_EXTENSIONS), &self.prefix).is_some_and(is_note)
    }

    /// The path that stands for the set in messages, and that may name its plate.
    pub fn path_in(&self, folder: &Path) -> PathBuf {
        if let (None, [only]) = (&self.image, self.objects.as_slice())
            && only.name == self.prefix
        {
            return only.path.clone();
        }
        let prefix = self.prefix.trim_end_matches(['_', '-', ' ', '.']);
        // The default prefix says less than the folder does.
        if prefix.is_empty() || prefix == "MyExpt" { folder.into() } else { folder.join(prefix) }
    }
}
