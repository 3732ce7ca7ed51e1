//! A source together with its key columns.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::DataType;
use cytofusion_core::{Cancellation, Error, Result, counted, fingerprint};
use itertools::Itertools;
use percent_encoding::percent_decode_str;

use crate::columns::find_name;
use crate::inputs::Inputs;
use crate::keys::{KeyChoice, KeyColumns, KeyReader};
use crate::parquet_file::Prefetched;
use crate::source::{RowBatches, Rows, Source};

/// Several times the widest export: more means that rows and columns are swapped.
const MAX_COLUMNS: usize = 50_000;

/// A table of cells. Its columns are those of the file, then one for each `key=value` folder above it.
#[derive(Clone, Debug)]
pub(crate) struct CellFile {
    pub source: Arc<Source>,
    pub keys: KeyColumns,
    folder_values: Vec<(String, String)>,
    cancellation: Cancellation,
}

impl CellFile {
    pub fn new(source: Source, inputs: &Inputs) -> Result<Self> {
        let choice = &inputs.keys;
        let cancellation = inputs.resources.cancellation.clone();
        let mut file =
            Self { source: Arc::new(source), keys: KeyColumns::default(), folder_values: Vec::new(), cancellation };
        if file.source.fields.len() > MAX_COLUMNS {
            return Err(Error::cannot_read(
                file.path(),
                format!("it has over {}, the limit", counted(MAX_COLUMNS, "column")),
            )
            .detail("it needs a row for each cell and a column for each measurement"));
        }
        if let Some(name) = file.names().duplicates().next() {
            return Err(Error::cannot_read(file.path(), format!("it has two columns named {name}"))
                .detail("rename or remove one"));
        }
        for (key, value) in folder_values(file.path()) {
            if find_name(file.names(), &key).is_none() {
                file.folder_values.push((key, value));
            }
        }
        let holds_values = |column: usize| *file.data_type(column) != DataType::Null;
        let names: Vec<&str> =
            file.names().enumerate().map(|(i, name)| if holds_values(i) { name } else { "" }).collect();
        let time_point = choice.time_point.clone().or_else(|| file.source.info.footer.time_point.clone());
        let choice = KeyChoice { time_point, ..choice.clone() };
        file.keys = KeyColumns::find(&names, &choice, &file.path().to_string_lossy())?;
        Ok(file)
    }

    pub fn path(&self) -> &Path {
        &self.source.path
    }

    /// A number that changes whenever the file's cells, or the wells that they are in, may have.
    pub fn version(&self) -> u64 {
        fingerprint((self.source.version, &self.keys))
    }

    pub fn prefetch(&self, columns: impl Iterator<Item = usize>, row_groups: &[usize]) -> Result<Prefetched> {
        let stored = columns.filter(|&column| column < self.source.fields.len()).collect_vec();
        self.source.cells()?.prefetch(&stored, row_groups)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        let own = self.source.fields.iter().map(|field| field.name().trim());
        own.chain(self.folder_values.iter().map(|(key, _)| key.as_str()))
    }

    pub fn data_type(&self, column: usize) -> &DataType {
        self.source.fields.get(column).map_or(&DataType::Utf8, |field| field.data_type())
    }

    pub fn has_columns_of(&self, other: &Self) -> bool {
        self.source.fields.as_ptr() == other.source.fields.as_ptr()
            && self.folder_values.iter().map(|(key, _)| key).eq(other.folder_values.iter().map(|(key, _)| key))
    }

    /// Reads `columns`, which may come in any order and more than once.
    pub fn read(
        &self,
        columns: Vec<usize>,
        row_groups: &[usize],
    ) -> Result<impl Iterator<Item = Result<Rows>> + use<>> {
        self.read_coded(columns, &[], row_groups)
    }

    fn read_coded(
        &self,
        columns: Vec<usize>,
        as_codes: &[usize],
        row_groups: &[usize],
    ) -> Result<impl Iterator<Item = Result<Rows>> + use<>> {
        let own = self.source.fields.len();
        let stored: Vec<usize> = columns.iter().copied().filter(|&column| column < own).sorted().dedup().collect();
        let (folder_values, cancellation) = (self.folder_values.clone(), self.cancellation.clone());
        Ok(self.source.cells()?.read(&stored, as_codes, row_groups)?.map(move |rows| {
            // Every scan of cells passes here, so this one check makes them all cancellable.
            let (rows, arrays) = cancellation.check().and(rows)?;
            let array = |column: &usize| match stored.binary_search(column) {
                Ok(position) => arrays[position].clone(),
                Err(_) => Arc::new(StringArray::new_repeated(&folder_values[column - own].1, rows)),
            };
            Ok((rows, columns.iter().map(array).collect()))
        }))
    }

    /// Like [`Self::read`], with the key columns first, for [`Self::take_wells`].
    pub fn read_with_keys(&self, columns: impl IntoIterator<Item = usize>, row_groups: &[usize]) -> Result<RowBatches> {
        let (keys, others) = (self.keys.columns(), columns.into_iter().collect_vec());
        let only_keys = keys.iter().copied().filter(|key| !others.contains(key)).collect_vec();
        Ok(Box::new(self.read_coded([keys, others].concat(), &only_keys, row_groups)?))
    }

    /// Like [`Self::read_with_keys`], but a row for each image or well that has no cells.
    pub fn read_without_cells(&self, columns: impl IntoIterator<Item = usize>) -> Rows {
        let (rows, own) = (&self.source.info.footer.without_cells, &self.source.fields);
        let array = |column: usize| -> ArrayRef {
            Arc::new(match own.get(column) {
                Some(field) => rows.iter().map(|facts| facts.get(field.name())).collect(),
                None => StringArray::new_repeated(&self.folder_values[column - own.len()].1, rows.len()),
            })
        };
        (rows.len(), self.keys.columns().into_iter().chain(columns).map(array).collect())
    }

    /// Replaces the key columns of some rows with `reader`'s number for each row's well.
    pub fn take_wells(&self, reader: &mut KeyReader, (rows, mut arrays): Rows) -> Result<(Vec<u32>, Vec<ArrayRef>)> {
        let others = arrays.split_off(self.keys.columns().len());
        let wells = reader.read(&arrays, rows).map_err(|cause| Error::cannot_read(self.path(), cause))?;
        Ok((wells, others))
    }
}

/// The `key=value` folders above a file, nearest first.
pub(crate) fn folder_values(path: &Path) -> Vec<(String, String)> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs = path.ancestors().skip(1).filter_map(|folder| folder.file_name()?.to_str()?.split_once('='));
    // What Hive, Spark and Arrow call the folder of rows with no value.
    pairs.map(|(key, value)| (decode(key), decode(value).replace("__HIVE_DEFAULT_PARTITION__", ""))).collect()
}
