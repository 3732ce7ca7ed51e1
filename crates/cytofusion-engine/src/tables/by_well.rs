//! The tables that have rows for each well and feature.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, DictionaryArray, Float64Array, Int32Array, Int64Array, ListArray, RecordBatch, StringArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field};
use cytofusion_screen::Result;
use cytofusion_stats::{ChiSquare, Comparison};

use super::{Column, batch, optional, required};
use crate::error::internal;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum WellTable {
    Bins,
    Tests,
    Means,
    FineCounts,
}

/// Some features of one plate.
#[derive(Default)]
pub(crate) struct WellRows {
    pub plate: String,
    pub wells: Vec<String>,
    pub features: Vec<String>,
    pub rows: Vec<WellRow>,
}

pub(crate) struct WellRow {
    /// Of [`WellRows::wells`].
    pub well: i32,
    /// Of [`WellRows::features`].
    pub feature: i32,
    pub comparison: Comparison,
}

impl WellTable {
    pub const ALL: [Self; 4] = [Self::Bins, Self::Tests, Self::Means, Self::FineCounts];

    pub fn name(self) -> &'static str {
        match self {
            Self::Bins => "bins",
            Self::Tests => "tests",
            Self::Means => "means",
            Self::FineCounts => "fine_counts",
        }
    }

    /// The keys come as dictionaries, which Parquet stores as plain text columns.
    pub fn rows(self, rows: &WellRows) -> Result<RecordBatch> {
        let wells = || rows.rows.iter().map(|row| &row.comparison);
        let (keys, values) = match self {
            Self::Bins => (rows.keys(|well| well.bins.len())?, bins(rows)),
            Self::Tests => {
                let mut columns =
                    vec![required("cells", Int64Array::from_iter_values(wells().map(|well| well.cells as i64)))];
                columns.extend(test_columns(wells().map(|well| well.test)));
                (rows.keys(|_| 1)?, columns)
            }
            Self::Means => {
                let columns = vec![
                    required("mean", Float64Array::from_iter_values(wells().map(|well| well.mean))),
                    optional("z", wells().map(|well| well.mean_z).collect::<Float64Array>()),
                ];
                (rows.keys(|_| 1)?, columns)
            }
            Self::FineCounts => {
                let counted = || wells().map(|well| &well.fine_counts).filter(|counts| !counts.is_empty());
                let mut counts = Vec::with_capacity(counted().map(Vec::len).sum());
                counted().for_each(|well| counts.extend(well.iter().map(|&count| count as i64)));
                let lists = ListArray::try_new(
                    Arc::new(Field::new_list_field(DataType::Int64, false)),
                    OffsetBuffer::from_lengths(counted().map(Vec::len)),
                    Arc::new(Int64Array::from(counts)),
                    None,
                );
                let keys = rows.keys(|well| usize::from(!well.fine_counts.is_empty()))?;
                (keys, vec![required("counts", lists.map_err(internal)?)])
            }
        };
        batch(keys.into_iter().chain(values))
    }
}

pub(crate) fn test_columns(tests: impl Iterator<Item = Option<ChiSquare>> + Clone) -> [Column; 4] {
    let number = |of: fn(ChiSquare) -> f64| tests.clone().map(|test| test.map(of)).collect::<Float64Array>();
    [
        optional("chi2", number(|test| test.statistic)),
        optional("df", tests.clone().map(|test| test.map(|test| test.df as i32)).collect::<Int32Array>()),
        optional("p_value", number(|test| test.p_value)),
        optional("log10_p", number(|test| test.log10_p)),
    ]
}

fn bins(rows: &WellRows) -> Vec<Column> {
    let length = rows.rows.iter().map(|row| row.comparison.bins.len()).sum();
    let (mut number, mut count) = (Int32Array::builder(length), Int64Array::builder(length));
    let (mut percent, mut z) = (Float64Array::builder(length), Float64Array::builder(length));
    for bin in rows.rows.iter().flat_map(|row| &row.comparison.bins) {
        number.append_value(bin.number.into());
        count.append_value(bin.count as i64);
        percent.append_value(bin.percent);
        z.append_option(bin.z);
    }
    vec![
        required("bin", number.finish()),
        required("count", count.finish()),
        required("percent", percent.finish()),
        optional("z", z.finish()),
    ]
}

impl WellRows {
    /// `plate`, `well` and `feature`, each row's repeated `times`.
    fn keys(&self, times: impl Fn(&Comparison) -> usize) -> Result<[Column; 3]> {
        let length = self.rows.iter().map(|row| times(&row.comparison)).sum();
        let (mut wells, mut features) = (Vec::with_capacity(length), Vec::with_capacity(length));
        for row in &self.rows {
            wells.extend(repeat_n(row.well, times(&row.comparison)));
            features.extend(repeat_n(row.feature, times(&row.comparison)));
        }
        let column = |name, codes: Vec<i32>, texts: &[String]| {
            let texts: ArrayRef = Arc::new(StringArray::from_iter_values(texts));
            Ok(required(name, DictionaryArray::try_new(Int32Array::from(codes), texts).map_err(internal)?))
        };
        Ok([
            column("plate", vec![0; length], std::slice::from_ref(&self.plate))?,
            column("well", wells, &self.wells)?,
            column("feature", features, &self.features)?,
        ])
    }
}
