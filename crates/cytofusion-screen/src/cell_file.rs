use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::DataType;
use itertools::Itertools;
use percent_encoding::percent_decode_str;

use crate::keys::{KeyChoice, KeyColumns, KeyReader};
use crate::{Error, ParquetFile, Result, find_name};

/// A table of cells. Its columns are those of the file, then one for each `key=value` folder above it.
#[derive(Clone, Debug)]
pub(crate) struct CellFile {
    pub parquet: Arc<ParquetFile>,
    pub keys: KeyColumns,
    folder_values: Vec<(String, String)>,
}

/// Some rows of a file: how many, and the columns asked for.
pub(crate) type Rows = (usize, Vec<ArrayRef>);

impl CellFile {
    pub fn new(parquet: ParquetFile, choice: &KeyChoice) -> Result<Self> {
        let mut file = Self { parquet: Arc::new(parquet), keys: KeyColumns::default(), folder_values: Vec::new() };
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
        file.keys = KeyColumns::find(&names, choice, &file.path().to_string_lossy())?;
        Ok(file)
    }

    pub fn path(&self) -> &Path {
        &self.parquet.path
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        let own = self.parquet.schema.fields.iter().map(|field| field.name().trim());
        own.chain(self.folder_values.iter().map(|(key, _)| key.as_str()))
    }

    pub fn data_type(&self, column: usize) -> &DataType {
        self.parquet.schema.fields.get(column).map_or(&DataType::Utf8, |field| field.data_type())
    }

    pub fn has_columns_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.parquet.schema, &other.parquet.schema)
            && self.folder_values.iter().map(|(key, _)| key).eq(other.folder_values.iter().map(|(key, _)| key))
    }

    /// `columns` may come in any order, and more than once.
    pub fn read(
        &self,
        columns: Vec<usize>,
        row_groups: &[usize],
    ) -> Result<impl Iterator<Item = Result<Rows>> + use<>> {
        let own = self.parquet.schema.fields.len();
        let stored: Vec<usize> = columns.iter().copied().filter(|&column| column < own).sorted().dedup().collect();
        let folder_values = self.folder_values.clone();
        Ok(self.parquet.read(&stored, row_groups)?.map_ok(move |batch| {
            let array = |column: &usize| match stored.binary_search(column) {
                Ok(position) => batch.column(position).clone(),
                Err(_) => Arc::new(StringArray::new_repeated(&folder_values[column - own].1, batch.num_rows())),
            };
            (batch.num_rows(), columns.iter().map(array).collect())
        }))
    }

    /// Like [`Self::read`], with the key columns first, for [`Self::take_wells`].
    pub fn read_with_keys(
        &self,
        columns: impl IntoIterator<Item = usize>,
        row_groups: &[usize],
    ) -> Result<Box<dyn Iterator<Item = Result<Rows>> + Send>> {
        Ok(Box::new(self.read(self.keys.columns().into_iter().chain(columns).collect(), row_groups)?))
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
