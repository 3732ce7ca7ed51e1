//! The columns that `--well-from` adds to a table, from the names in one of its columns or from its file's.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{Field, Fields};
use cytofusion_core::{Error, Result, Spool};
use itertools::Itertools;

use super::stem;
use crate::columns::{KNOWN, Kind, as_text, find_name, unused_name};
use crate::keys::find_usual;
use crate::keys::well_in_name::{WellInName, dividing_words, image_name, plates_in, shared_start, wells_in};
use crate::parquet_file::Prefetched;
use crate::source::{CellSource, Held, RowBatches, Source};

/// The value of `--well-from` that stands for each file's name, unless the table has such a column.
const FILE: &str = "file";

/// The column for the other words of a name that divide a well. A column of this name has the user asked what it means.
const DIVIDING_COLUMN: &str = "experiment";

/// What a file's name says, when it is read with those of the screen's other files.
#[derive(Clone, Debug, Hash)]
pub(crate) struct FileName {
    pub found: WellInName,
    dividing_words: Option<String>,
    /// The path that names the file's plate, which the other wells of that plate share.
    pub plate_path: PathBuf,
}

/// What the name of each of `paths` says, or why it has no well.
pub(crate) fn read_file_names(paths: &[&Path]) -> HashMap<PathBuf, Result<FileName, String>> {
    let stems = paths.iter().map(|path| stem(path)).collect_vec();
    let found = wells_in(&stems.iter().map(String::as_str).collect_vec());
    let mut all = HashMap::new();
    let mut folders = HashMap::<_, Vec<_>>::new();
    for (&path, found) in paths.iter().zip(&found) {
        match found {
            Ok(found) => folders.entry(path.parent()).or_default().push((path, found)),
            Err(cause) => _ = all.insert(path.into(), Err(cause.clone())),
        }
    }
    for files in folders.into_values() {
        let names = files.iter().map(|(_, found)| *found).collect_vec();
        let plates = plates_in(&names);
        let shared = shared_start(&names).filter(|start| !start.is_empty());
        let words = dividing_words(&names, plates.as_deref());
        for (place, (path, found)) in files.into_iter().enumerate() {
            // A file named `cells` leaves it to its folder to name the plate.
            let plate = plates.as_ref().map(|plates| plates[place]).or(shared).unwrap_or("cells");
            let dividing_words = words.as_ref().map(|words| words[place].clone());
            let name = FileName { found: found.clone(), dividing_words, plate_path: path.with_file_name(plate) };
            all.insert(path.into(), Ok(name));
        }
    }
    all
}

#[derive(Debug)]
struct NamedWells {
    base: Arc<dyn CellSource>,
    path: PathBuf,
    /// How many columns `base` has. The added columns follow them.
    stored: usize,
    /// The column of names; `None` if every row has the file's.
    column: Option<usize>,
    /// The place of each image's name in the added columns.
    places: HashMap<String, u32>,
    added: Vec<ArrayRef>,
}

/// `source` with a column `well`, and with `site`, `plate` and [`DIVIDING_COLUMN`] where the names have them and it
/// does not.
pub(crate) fn add_wells(source: Source, well_from: &str, file_name: &Result<FileName, String>) -> Result<Source> {
    let own_names = source.fields.iter().map(|field| field.name().trim());
    let column = find_name(own_names.clone(), well_from);
    let mut places = HashMap::new();
    let columns = match column {
        Some(column) => {
            let images = images_of(&source, column)?;
            let found: Result<Vec<WellInName>, String> =
                wells_in(&images.iter().map(String::as_str).collect_vec()).into_iter().collect();
            let found = found.map_err(|cause| {
                Error::cannot_read(&source.path, format!("{well_from}: {cause}"))
                    .detail("correct the name, or give --well-from another column")
            })?;
            places = images.into_iter().zip(0..).collect();
            let found = found.iter().collect_vec();
            let plates = plates_in(&found).filter(|_| find_usual(own_names.clone(), &KNOWN.keys.plate).is_none());
            let words = dividing_words(&found, plates.as_deref());
            added_columns(&found, plates, words)
        }
        None if well_from.eq_ignore_ascii_case(FILE) => {
            let name = file_name.as_ref().map_err(|cause| {
                Error::cannot_read(&source.path, cause).detail("rename the file, or move it away if it holds no cells")
            })?;
            added_columns(&[&name.found], None, name.dividing_words.clone().map(|words| vec![words]))
        }
        None => return Err(Error::unknown_column("--well-from", well_from, &source.path.to_string_lossy(), own_names)),
    };
    let has_sites = own_names.clone().any(|name| Kind::of(name) == Kind::Site);
    let columns = columns.into_iter().filter(|(name, _)| *name != "site" || !has_sites).collect_vec();

    let mut info = source.info.clone();
    for facts in &mut info.footer.without_cells {
        let image = column.and_then(|column| facts.get(source.fields[column].name()));
        let place = image.and_then(|name| places.get(image_name(name))).copied().unwrap_or(0);
        for (name, values) in &columns {
            let value = as_text(&values.slice(place as usize, 1))?;
            facts.extend(value.iter().flatten().map(|value| (name.to_string(), value.to_owned())));
        }
    }
    let fields = fields_with(&source.fields, &columns);
    let added = columns.into_iter().map(|(_, values)| values).collect();
    let base = source.cells()?;
    let path = source.path.clone();
    Ok(Source::new(
        &source.path,
        fields,
        info,
        NamedWells { base, path, stored: source.fields.len(), column, places, added },
    ))
}

/// The distinct names of the images in a column, with or without cells.
fn images_of(source: &Source, column: usize) -> Result<Vec<String>> {
    let row_groups = (0..source.info.row_group_rows.len()).collect_vec();
    let empty = source.info.footer.without_cells.iter().map(|facts| facts.get(source.fields[column].name()));
    let mut images: BTreeSet<String> = empty.map(|name| image_name(name.map_or("", String::as_str)).into()).collect();
    for rows in source.cells()?.read(&[column], &[], &row_groups)? {
        for name in as_text(&rows?.1[0])?.iter().dedup().map(|name| image_name(name.unwrap_or(""))) {
            if !images.contains(name) {
                images.insert(name.into());
            }
        }
    }
    Ok(images.into_iter().collect())
}

fn added_columns(
    found: &[&WellInName],
    plates: Option<Vec<&str>>,
    words: Option<Vec<String>>,
) -> Vec<(&'static str, ArrayRef)> {
    let wells = StringArray::from_iter_values(found.iter().map(|name| name.well.to_string()));
    let mut columns: Vec<(&str, ArrayRef)> = vec![("well", Arc::new(wells))];
    if found.iter().any(|name| name.site.is_some()) {
        columns.push(("site", Arc::new(found.iter().map(|name| name.site.map(i64::from)).collect::<Int64Array>())));
    }
    columns.extend(plates.map(|plates| ("plate", Arc::new(StringArray::from(plates)) as _)));
    columns.extend(words.map(|words| (DIVIDING_COLUMN, Arc::new(StringArray::from(words)) as _)));
    columns
}

/// The table's own fields, renamed where an added column has their name, and then the added ones.
fn fields_with(own: &Fields, added: &[(&str, ArrayRef)]) -> Fields {
    let is_added = |name: &str| added.iter().any(|(added, _)| added.eq_ignore_ascii_case(name.trim()));
    let renamed = |field: &Arc<Field>| {
        let is_taken = |name: &str| is_added(name) || (name != field.name() && own.find(name).is_some());
        Field::clone(field).with_name(unused_name(field.name(), is_taken))
    };
    let added = added.iter().map(|(name, values)| Field::new(*name, values.data_type().clone(), true));
    own.iter().map(renamed).chain(added).collect()
}

impl NamedWells {
    /// The columns of `base` that must be read to give `columns`.
    fn needed(&self, columns: &[usize]) -> Vec<usize> {
        let of_base = |&column: &usize| if column < self.stored { Some(column) } else { self.column };
        columns.iter().filter_map(of_base).sorted().dedup().collect()
    }

    /// Each row's place in the added columns.
    fn places_of(&self, names: &ArrayRef) -> Result<UInt32Array> {
        let mut places = Vec::with_capacity(names.len());
        for (rows, name) in as_text(names)?.iter().dedup_with_count() {
            let place = self.places.get(image_name(name.unwrap_or(""))).ok_or_else(|| Error::changed(&self.path))?;
            places.resize(places.len() + rows, *place);
        }
        Ok(places.into())
    }
}

impl CellSource for NamedWells {
    fn read(self: Arc<Self>, columns: &[usize], as_codes: &[usize], row_groups: &[usize]) -> Result<RowBatches> {
        let (columns, needed) = (columns.to_vec(), self.needed(columns));
        let wants_added = columns.iter().any(|&column| column >= self.stored);
        let batches = self.base.clone().read(&needed, as_codes, row_groups)?;
        Ok(Box::new(batches.map(move |rows| {
            let (rows, arrays) = rows?;
            let of_base = |column: usize| &arrays[needed.partition_point(|&other| other < column)];
            let places = match self.column.filter(|_| wants_added) {
                Some(column) => self.places_of(of_base(column))?,
                None => UInt32Array::from_value(0, rows),
            };
            let array = |&column: &usize| match column.checked_sub(self.stored) {
                Some(added) => take(&self.added[added], &places, None),
                None => Ok(of_base(column).clone()),
            };
            Ok((rows, columns.iter().map(array).try_collect()?))
        })))
    }

    fn has_fractions(&self, column: usize) -> bool {
        column < self.stored && self.base.has_fractions(column)
    }

    fn may_repeat(&self, column: usize) -> bool {
        column >= self.stored || self.base.may_repeat(column)
    }

    fn hold(&self, columns: &[usize], row_groups: &[usize], spool: &Arc<Spool>) -> Result<Held> {
        self.base.hold(&self.needed(columns), row_groups, spool)
    }

    fn prefetch(&self, columns: &[usize], row_groups: &[usize]) -> Result<Prefetched> {
        self.base.prefetch(&self.needed(columns), row_groups)
    }
}
