//! A source together with its key columns.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::array::{ArrayRef, StringArray};
use arrow::compute::take;

use arrow::datatypes::DataType;
use cytofusion_core::{Error, Result, Spool, counted, fingerprint};
use itertools::Itertools;
use percent_encoding::percent_decode_str;

use super::runs::{CodedRows, Run};
use super::{Held, RowBatches, Source, SourceRows};
use crate::columns::{KNOWN, Kind, Naming, Role, as_text, find_name, short_names};
use crate::formats::context::FormatContext;
use crate::formats::header::Header;
use crate::inputs::Inputs;
use crate::keys::reader::{KeyFault, KeyReader};
use crate::keys::{KeyChoice, KeyColumns, WellColumns};
use crate::parquet_file::{BATCH_ROWS, Prefetched};
use crate::text::{Spellings, TextType};

/// The most columns that a table may have. It is several times the widest export, so more means that rows and columns
/// are swapped.
const MAX_COLUMNS: usize = 50_000;

/// A table of cells. Its columns are those of the file, then one for each `key=value` folder above it.
#[derive(Clone, Debug)]
pub(crate) struct CellFile {
    pub source: Arc<Source>,
    pub keys: KeyColumns,
    header: Arc<Header>,
    inputs: Arc<Inputs>,
    /// Each folder's key, and its one value.
    folder_values: Vec<(String, ArrayRef)>,
}

impl CellFile {
    pub fn new(source: Source, context: &FormatContext) -> Result<Self> {
        if source.fields.len() > MAX_COLUMNS {
            let cause = format!("it has over {}, the limit", counted(MAX_COLUMNS, "column"));
            return Err(Error::cannot_read(&source.path, cause)
                .detail("it needs a row for each cell and a column for each measurement"));
        }
        let mut names = short_names(source.fields.iter().map(|field| field.name().trim().to_owned()).collect());
        let mut folders = Vec::new();
        for (key, value) in folder_values(&source.path) {
            if find_name(names.iter().map(String::as_str), &key).is_none() {
                names.push(key.clone());
                folders.push((key, value));
            }
        }

        let holds_values =
            |column: usize| source.fields.get(column).is_none_or(|field| *field.data_type() != DataType::Null);
        let filled = names
            .iter()
            .enumerate()
            .map(|(column, name)| if holds_values(column) { name.as_str() } else { "" })
            .collect_vec();
        let choice = &context.inputs.keys;
        let time_point = choice.time_point.clone().or_else(|| source.info.footer.time_point.clone());
        let keys =
            KeyColumns::find(&filled, &KeyChoice { time_point, ..choice.clone() }, &source.path.to_string_lossy())?;
        let is_guessed = choice.well.is_none() && matches!(keys.well, Some(WellColumns::Name(_, None)));
        let pair = WellColumns::usual_pair(filled.into_iter(), &KNOWN.keys).filter(|_| is_guessed);

        let typed = |((key, value), column): ((String, String), usize)| {
            let mut spellings = Spellings::default();
            spellings.add(&value);
            let is_number = spellings.whole + spellings.with_point.count > 0 && !keys.columns().contains(&column);
            let text_type = if is_number { spellings.text_type(None) } else { TextType::Words };
            (key, text_type.read([value.as_str()].into_iter()))
        };
        let folder_values = folders.into_iter().zip(source.fields.len()..).map(typed).collect();
        let header = context.headers.intern(Header::new(names));
        let mut file = Self { source: Arc::new(source), keys, header, inputs: context.inputs.clone(), folder_values };
        if let Some((name, pair)) = file.keys.well.zip(pair)
            && context
                .inputs
                .cache
                .recall(("wells by row and column", file.version()), || file.spells_out(name, pair))?
        {
            file.keys.well = Some(pair);
        }
        Ok(file)
    }

    /// Whether the first row has a number for its well's `name`, and the same well in the columns of `pair`.
    fn spells_out(&self, name: WellColumns, pair: WellColumns) -> Result<bool> {
        let columns = [name.columns(), pair.columns()].concat();
        let (rows, arrays) = match self.read(columns.clone(), &self.row_groups())?.next() {
            Some(rows) => rows?,
            None => self.without_cells(columns.clone()),
        };
        let firsts: Vec<_> = arrays.iter().map(|values| as_text(&values.slice(0, rows.min(1)))).try_collect()?;
        let value =
            |column| columns.iter().position(|&own| own == column).and_then(|place| firsts[place].iter().next()?);
        Ok(name.is_spelled_out_by(pair, |column| value(column).unwrap_or("")))
    }

    pub fn row_groups(&self) -> Vec<usize> {
        (0..self.source.info.row_group_rows.len()).collect()
    }

    /// What each column's name says that it holds.
    pub fn kinds(&self) -> &[Kind] {
        &self.header.meanings(&self.inputs.keys).kinds
    }

    /// The role that a column has by its name and its place, if it is numeric.
    pub fn role(&self, column: usize) -> Role {
        match self.header.meanings(&self.inputs.keys).roles[column] {
            // The header does not know which columns are empty, and so may have taken another for a key.
            Role::Key => Naming::Other.role(self.name(column), self.kinds()[column]),
            Role::Feature if self.is_from_folder(column) => Role::Metadata,
            role => role,
        }
    }

    /// Whether a column is a `key=value` folder above the file, or was one before it was imported.
    pub fn is_from_folder(&self, column: usize) -> bool {
        column >= self.source.fields.len()
            || self.source.info.footer.folder_columns.contains(&self.header.names[column])
    }

    /// The numeric columns that are features by their names.
    pub fn features(&self) -> impl Iterator<Item = usize> {
        let keys = self.keys.columns();
        (0..self.source.fields.len()).filter(move |column| {
            self.role(*column) == Role::Feature && self.data_type(*column).is_numeric() && !keys.contains(column)
        })
    }

    pub fn name(&self, column: usize) -> &str {
        &self.header.names[column]
    }

    /// Keeps some `columns` and `row_groups` at hand, so that they can be read one at a time without parsing them
    /// again.
    pub fn hold(&self, columns: impl Iterator<Item = usize>, row_groups: &[usize], spool: &Arc<Spool>) -> Result<Held> {
        let stored = columns.filter(|&column| column < self.source.fields.len()).sorted().dedup().collect_vec();
        self.source.hold(&stored, row_groups, spool)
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
        self.header.names()
    }

    pub fn data_type(&self, column: usize) -> &DataType {
        let own = &self.source.fields;
        own.get(column).map_or_else(|| self.folder_values[column - own.len()].1.data_type(), |field| field.data_type())
    }

    pub fn has_columns_of(&self, other: &Self) -> bool {
        self.source.fields.as_ptr() == other.source.fields.as_ptr()
            && self
                .folder_values
                .iter()
                .map(|(key, value)| (key, value.data_type()))
                .eq(other.folder_values.iter().map(|(key, value)| (key, value.data_type())))
    }

    /// Reads `columns`, which may come in any order and more than once.
    pub fn read(
        &self,
        columns: Vec<usize>,
        row_groups: &[usize],
    ) -> Result<impl Iterator<Item = Result<SourceRows>> + use<>> {
        self.read_as_codes(columns, &[], row_groups)
    }

    fn read_as_codes(
        &self,
        columns: Vec<usize>,
        as_codes: &[usize],
        row_groups: &[usize],
    ) -> Result<impl Iterator<Item = Result<SourceRows>> + use<>> {
        let choice = self.choose(columns);
        let cancellation = self.inputs.resources.cancellation.clone();
        let batches = self.source.cells()?.read(&choice.stored, as_codes, row_groups)?;
        // Every scan of cells passes here, so this one check makes them all cancellable.
        Ok(batches.map(move |rows| choice.arrange(cancellation.check().and(rows)?)))
    }

    /// Like [`Self::read_with_keys`], but as they are coded, for each row group that the file has so. Only keys stay
    /// dictionaries.
    pub fn read_coded(&self, columns: &[usize], row_groups: &[usize]) -> Result<Vec<Option<CodedRows>>> {
        self.inputs.resources.cancellation.check()?;
        let choice = self.choose([&self.keys.columns(), columns].concat());
        let keys = self.keys.columns().len();
        let plain = |(place, column): (usize, ArrayRef)| match column.as_any_dictionary_opt().filter(|_| place >= keys)
        {
            Some(coded) => take(coded.values(), coded.keys(), None),
            None => Ok(column),
        };
        let arrange = |coded: CodedRows| {
            let (_, columns) = choice.arrange((coded.rows, coded.columns))?;
            Ok(CodedRows { columns: columns.into_iter().enumerate().map(plain).try_collect()?, ..coded })
        };
        self.source
            .cells()?
            .coded(&choice.stored, row_groups)?
            .into_iter()
            .map(|runs| runs.map(arrange).transpose())
            .collect()
    }

    /// Like [`Self::read`], for a few ascending `rows` of one row group. `None` if the others would be read too.
    pub fn read_rows(
        &self,
        columns: Vec<usize>,
        row_group: usize,
        rows: &[Range<usize>],
    ) -> Result<Option<SourceRows>> {
        self.inputs.resources.cancellation.check()?;
        let choice = self.choose(columns);
        if choice.stored.is_empty() {
            return Ok(None);
        }
        self.source.cells()?.read_rows(&choice.stored, row_group, rows)?.map(|rows| choice.arrange(rows)).transpose()
    }

    /// The first batch that [`Self::read`] gives.
    pub fn first_batch(&self, column: usize, row_groups: &[usize]) -> Result<Option<SourceRows>> {
        if let Some(&first) = row_groups.first().filter(|&&first| self.source.info.row_group_rows[first] > BATCH_ROWS)
            && let Some(rows) = self.read_rows(vec![column], first, std::slice::from_ref(&(0..BATCH_ROWS)))?
        {
            return Ok(Some(rows));
        }
        self.read(vec![column], row_groups)?.next().transpose()
    }

    /// Whether the file says, without its cells being read, that a column has a value that is not whole.
    pub fn has_fractions(&self, column: usize) -> Result<bool> {
        let is_parsed = self.source.info.whole_columns.is_some();
        Ok(!is_parsed && self.source.cells()?.has_fractions(column))
    }

    fn choose(&self, columns: Vec<usize>) -> ColumnChoice {
        let own = self.source.fields.len();
        let stored = columns.iter().copied().filter(|&column| column < own).sorted().dedup().collect();
        ColumnChoice { columns, stored, own, folder_values: self.folder_values.clone() }
    }

    /// Like [`Self::read`], with the key columns first, for [`Self::take_wells`].
    pub fn read_with_keys(&self, columns: impl IntoIterator<Item = usize>, row_groups: &[usize]) -> Result<RowBatches> {
        let keys = self.keys.columns();
        let others = columns.into_iter().collect_vec();
        let only_keys = keys.iter().copied().filter(|key| !others.contains(key)).collect_vec();
        Ok(Box::new(self.read_as_codes([keys, others].concat(), &only_keys, row_groups)?))
    }

    /// Like [`Self::read_with_keys`], but a row for each image or well that has no cells.
    pub fn read_without_cells(&self, columns: impl IntoIterator<Item = usize>) -> SourceRows {
        self.without_cells(self.keys.columns().into_iter().chain(columns).collect())
    }

    fn without_cells(&self, columns: Vec<usize>) -> SourceRows {
        let rows = &self.source.info.footer.without_cells;
        let own = &self.source.fields;
        let array = |column: usize| -> ArrayRef {
            Arc::new(match own.get(column) {
                Some(field) => rows.iter().map(|facts| facts.get(field.name())).collect(),
                None => {
                    let value = as_text(&self.folder_values[column - own.len()].1).ok();
                    rows.iter().map(|_| value.as_ref()?.iter().next()?).collect::<StringArray>()
                }
            })
        };
        (rows.len(), columns.into_iter().map(array).collect())
    }

    /// Replaces the key columns of some rows with `reader`'s number for each row's well.
    pub fn take_wells(
        &self,
        reader: &mut KeyReader,
        (rows, mut arrays): SourceRows,
    ) -> Result<(Vec<u32>, Vec<ArrayRef>)> {
        let others = arrays.split_off(self.keys.columns().len());
        let wells = reader.read(&arrays, rows).map_err(|KeyFault { cause, place }| {
            let place = place.map(|(columns, row)| {
                format!("row {row}, {}: ", columns.iter().map(|&column| self.name(column)).join(" and "))
            });
            Error::cannot_read(self.path(), place.unwrap_or_default() + &cause)
        })?;
        Ok((wells, others))
    }
}

/// Some columns of a [`CellFile`], in any order.
struct ColumnChoice {
    columns: Vec<usize>,
    /// The chosen columns that the source itself has, ascending. The source has `own` columns in all.
    stored: Vec<usize>,
    own: usize,
    folder_values: Vec<(String, ArrayRef)>,
}

impl ColumnChoice {
    /// The chosen columns, from the stored ones.
    fn arrange(&self, (rows, arrays): SourceRows) -> Result<SourceRows> {
        let array = |column: &usize| match self.stored.binary_search(column) {
            Ok(position) => Ok(arrays[position].clone()),
            Err(_) => Run::repeat(&self.folder_values[column - self.own].1, &[Run { value: 0, length: rows as u32 }]),
        };
        Ok((rows, self.columns.iter().map(array).try_collect()?))
    }
}

/// The `key=value` folders above a file, nearest first.
pub(crate) fn folder_values(path: &Path) -> Vec<(String, String)> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs = path.ancestors().skip(1).filter_map(|folder| folder.file_name()?.to_str()?.split_once('='));
    // What Hive, Spark and Arrow call the folder of rows with no value.
    pairs.map(|(key, value)| (decode(key), decode(value).replace("__HIVE_DEFAULT_PARTITION__", ""))).collect()
}
