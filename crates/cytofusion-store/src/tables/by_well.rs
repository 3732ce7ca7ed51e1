//! The tables that have rows for each well and feature.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, DictionaryArray, Float64Array, Int32Array, Int64Array, ListArray, RecordBatch, StringArray, UInt16Array,
};
use arrow::buffer::{BooleanBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use cytofusion_core::Result;
use cytofusion_stats::{ChiSquare, Comparison};
use itertools::Itertools;

use super::columns::{TableColumn, batch, optional, required};
use super::well_statistics::WELL_STATISTICS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum WellTable {
    Bins,
    Tests,
    Means,
    FineCounts,
    /// The part of the fine counts that is in bad fields.
    BadFieldCounts,
    /// For the wells that have bad fields, the means of their sound fields: those that are not bad.
    SoundFieldMeans,
}

impl WellTable {
    pub const ALL: [Self; 6] =
        [Self::Bins, Self::Tests, Self::Means, Self::FineCounts, Self::BadFieldCounts, Self::SoundFieldMeans];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Bins => "bins",
            Self::Tests => "tests",
            Self::Means => "means",
            Self::FineCounts => "fine_counts",
            Self::BadFieldCounts => "bad_field_counts",
            Self::SoundFieldMeans => "sound_field_means",
        }
    }

    /// The table's columns as they are read from its files.
    pub fn schema(self) -> Result<SchemaRef> {
        Ok(plain_text(&WellRows::empty_batches()?[self as usize])?.schema())
    }
}

/// Rows of each of [`WellTable::ALL`]. The keys are dictionaries, which Parquet stores as plain text columns.
pub type WellBatches = [RecordBatch; WellTable::ALL.len()];

/// Gathers some features of one plate, column by column. NaN stands for NULL until the end.
#[derive(Default)]
pub struct WellRows {
    /// The keys of the tables `tests` and `means`.
    keys: Keys,
    cells: Vec<i64>,
    tests: Vec<Option<ChiSquare>>,
    means: Vec<f64>,
    mean_zs: Vec<f64>,
    /// A column for each of [`WELL_STATISTICS`].
    statistics: [Vec<f64>; WELL_STATISTICS.len()],

    bin_keys: Keys,
    bins: Vec<i32>,
    counts: Vec<i64>,
    percents: Vec<f64>,
    bin_zs: Vec<f64>,

    fine_counts: CountLists,
    bad_field_counts: CountLists,
    sound_field_keys: Keys,
    sound_field_means: Vec<f64>,
}

#[derive(Default)]
struct CountLists {
    keys: Keys,
    lengths: Vec<usize>,
    counts: Vec<i64>,
}

#[derive(Default)]
struct Keys {
    wells: Vec<u16>,
    features: Vec<u16>,
}

impl WellRows {
    /// Reserves room for `comparisons` that have `bins` bins each.
    pub fn with_capacity(comparisons: usize, bins: usize) -> Self {
        let mut rows = Self::default();
        rows.bins.reserve(comparisons * bins);
        rows.counts.reserve(comparisons * bins);
        rows.percents.reserve(comparisons * bins);
        rows.bin_zs.reserve(comparisons * bins);
        rows.fine_counts.counts.reserve(comparisons * (bins + 4));
        rows.tests.reserve(comparisons);
        rows
    }

    /// Adds the rows of one well and one feature. `well` and `feature` are places in the lists that [`Self::finish`] is
    /// given. `statistics` has a value for each of [`WELL_STATISTICS`].
    pub fn push(
        &mut self,
        well: u16,
        feature: u16,
        comparison: &Comparison,
        statistics: impl Iterator<Item = Option<f64>>,
    ) {
        self.keys.push(well, feature, 1);
        self.cells.push(comparison.cells as i64);
        self.tests.push(comparison.test);
        self.means.push(comparison.mean);
        self.statistics.iter_mut().zip(statistics).for_each(|(column, value)| column.push(value.unwrap_or(f64::NAN)));
        self.mean_zs.push(comparison.mean_z.unwrap_or(f64::NAN));

        self.bin_keys.push(well, feature, comparison.bins.len());
        for bin in &comparison.bins {
            self.bins.push(bin.number.into());
            self.counts.push(bin.count as i64);
            self.percents.push(bin.percent);
            self.bin_zs.push(bin.z.unwrap_or(f64::NAN));
        }

        self.fine_counts.push(well, feature, &comparison.fine_counts);
    }

    /// Adds the `fine_counts` of a well's bad fields, and the mean of its other fields.
    pub fn push_bad_fields(&mut self, well: u16, feature: u16, fine_counts: &[u64], sound_mean: f64) {
        self.sound_field_keys.push(well, feature, 1);
        self.sound_field_means.push(sound_mean);
        self.bad_field_counts.push(well, feature, fine_counts);
    }

    pub fn finish(self, plate: &str, wells: StringArray, features: StringArray) -> Result<WellBatches> {
        let texts = [StringArray::from(vec![plate]), wells, features].map(|texts| Arc::new(texts) as ArrayRef);
        let table = |keys: &[TableColumn; 3], values: Vec<TableColumn>| batch(keys.iter().cloned().chain(values));
        let keys = self.keys.columns(&texts)?;
        let bins = vec![
            required("bin", Int32Array::from(self.bins)),
            required("count", Int64Array::from(self.counts)),
            required("percent", Float64Array::from(self.percents)),
            optional("z", null_for_nan(self.bin_zs)),
        ];
        let tests = [required("cells", Int64Array::from(self.cells))].into_iter().chain(test_columns(&self.tests));
        let mut means =
            vec![required("mean", Float64Array::from(self.means)), optional("z", null_for_nan(self.mean_zs))];
        let statistics = WELL_STATISTICS.iter().zip(self.statistics);
        means.extend(statistics.map(|(statistic, values)| optional(statistic.name, null_for_nan(values))));
        Ok([
            table(&self.bin_keys.columns(&texts)?, bins)?,
            table(&keys, tests.collect())?,
            table(&keys, means)?,
            self.fine_counts.finish(&texts)?,
            self.bad_field_counts.finish(&texts)?,
            table(
                &self.sound_field_keys.columns(&texts)?,
                vec![optional("mean", null_for_nan(self.sound_field_means))],
            )?,
        ])
    }

    /// Batches without rows, which give the tables' schemas.
    pub fn empty_batches() -> Result<WellBatches> {
        Self::default().finish("", StringArray::new_null(0), StringArray::new_null(0))
    }
}

impl CountLists {
    fn push(&mut self, well: u16, feature: u16, counts: &[u64]) {
        if !counts.is_empty() {
            self.keys.push(well, feature, 1);
            self.lengths.push(counts.len());
            self.counts.extend(counts.iter().map(|&count| count as i64));
        }
    }

    fn finish(self, texts: &[ArrayRef; 3]) -> Result<RecordBatch> {
        let item = Arc::new(Field::new_list_field(DataType::Int64, false));
        let counts = Arc::new(Int64Array::from(self.counts));
        let lists = ListArray::try_new(item, OffsetBuffer::from_lengths(self.lengths), counts, None)?;
        batch(self.keys.columns(texts)?.into_iter().chain([required("counts", lists)]))
    }
}

impl Keys {
    fn push(&mut self, well: u16, feature: u16, rows: usize) {
        self.wells.extend(repeat_n(well, rows));
        self.features.extend(repeat_n(feature, rows));
    }

    fn columns(self, [plate, wells, features]: &[ArrayRef; 3]) -> Result<[TableColumn; 3]> {
        let column = |name, codes: Vec<u16>, texts: &ArrayRef| {
            DictionaryArray::try_new(UInt16Array::from(codes), texts.clone()).map(|values| required(name, values))
        };
        Ok([
            column("plate", vec![0; self.wells.len()], plate)?,
            column("well", self.wells, wells)?,
            column("feature", self.features, features)?,
        ])
    }
}

pub fn test_columns(tests: &[Option<ChiSquare>]) -> [TableColumn; 4] {
    let number = |of: fn(ChiSquare) -> f64| null_for_nan(tests.iter().map(|test| test.map_or(f64::NAN, of)).collect());
    [
        optional("chi2", number(|test| test.statistic)),
        optional("df", tests.iter().map(|test| test.map(|test| test.df as i32)).collect::<Int32Array>()),
        optional("p_value", number(|test| test.p_value)),
        optional("log10_p", number(|test| test.log10_p)),
    ]
}

fn null_for_nan(values: Vec<f64>) -> Float64Array {
    // A column without a bitmap is quicker to write.
    let has_nan = values.iter().fold(false, |found, value| found | value.is_nan());
    let is_valid = has_nan.then(|| BooleanBuffer::collect_bool(values.len(), |row| !values[row].is_nan()).into());
    Float64Array::new(values.into(), is_valid)
}

/// Turns dictionary columns into plain text, as they are when the table is read from its files.
pub fn plain_text(rows: &RecordBatch) -> Result<RecordBatch> {
    let plain = |field: &Arc<Field>| match field.data_type() {
        DataType::Dictionary(..) => Field::new(field.name(), DataType::Utf8, field.is_nullable()),
        _ => Field::clone(field),
    };
    let schema = Schema::new(rows.schema_ref().fields().iter().map(plain).collect_vec());
    let columns = rows.columns().iter().zip(schema.fields()).map(|(values, field)| cast(values, field.data_type()));
    let columns = columns.try_collect()?;
    Ok(RecordBatch::try_new(Arc::new(schema), columns)?)
}
