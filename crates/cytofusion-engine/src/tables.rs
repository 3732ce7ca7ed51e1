//! The result tables: their names, columns and rows.

mod by_group;
mod by_well;
mod stability;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use cytofusion_screen::{Error, Result};

pub(crate) use self::by_group::{Fit, GroupTable};
pub(crate) use self::by_well::{WellBatches, WellRows, WellTable, test_columns};
pub(crate) use self::stability::Stabilities;

pub(crate) const WELLS: &str = "wells";
pub(crate) const PLATES: &str = "plates";
pub(crate) const STABILITY: &str = "stability";
pub(crate) const WELL_SCORES: &str = "well_scores";
pub(crate) const HITS: &str = "hits";
pub(crate) const HIT_FEATURES: &str = "hit_features";
pub(crate) const PLATE_QC: &str = "plate_qc";
pub(crate) const SEPARATION: &str = "separation";

/// The tables that each run makes anew from those of all plates.
pub(crate) const OF_THE_SCREEN: [&str; 7] = [PLATES, STABILITY, WELL_SCORES, HITS, HIT_FEATURES, PLATE_QC, SEPARATION];

/// Every table that a run writes.
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    [WELLS]
        .into_iter()
        .chain(OF_THE_SCREEN)
        .chain(GroupTable::ALL.map(GroupTable::name))
        .chain(WellTable::ALL.map(WellTable::name))
}

/// A column's name and values, and whether it may hold NULL.
pub(crate) type Column = (&'static str, ArrayRef, bool);

pub(crate) fn required(name: &'static str, values: impl arrow::array::Array + 'static) -> Column {
    (name, Arc::new(values), false)
}

pub(crate) fn optional(name: &'static str, values: impl arrow::array::Array + 'static) -> Column {
    (name, Arc::new(values), true)
}

pub(crate) fn batch(columns: impl IntoIterator<Item = Column>) -> Result<RecordBatch> {
    RecordBatch::try_from_iter_with_nullable(columns).map_err(Error::internal)
}
