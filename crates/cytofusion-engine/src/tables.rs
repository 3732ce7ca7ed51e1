//! The result tables: their names, columns and rows.

mod by_group;
mod by_well;
mod imaging;
pub(crate) mod provenance;
mod stability;

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use cytofusion_screen::{Error, Result, unused_name};

pub(crate) use self::by_group::{Fit, GroupTable};
pub(crate) use self::by_well::{WellBatches, WellRows, WellTable, plain_text, test_columns};
pub(crate) use self::imaging::{BadFieldRow, ImagingRow};
pub(crate) use self::stability::Stabilities;

pub(crate) const WELLS: &str = "wells";
pub(crate) const PLATES: &str = "plates";
pub(crate) const INPUTS: &str = "inputs";
pub(crate) const RUNS: &str = "runs";
pub(crate) const STABILITY: &str = "stability";
pub(crate) const WELL_SCORES: &str = "well_scores";
pub(crate) const HITS: &str = "hits";
pub(crate) const HIT_FEATURES: &str = "hit_features";
pub(crate) const HIT_BINS: &str = "hit_bins";
pub(crate) const IMAGING: &str = "imaging";
pub(crate) const SET_ASIDE: &str = "set_aside";
pub(crate) const CORRECTIONS: &str = "corrections";
pub(crate) const SELF_CHECK: &str = "self_check";
pub(crate) const PLATE_QC: &str = "plate_qc";
pub(crate) const SEPARATION: &str = "separation";

pub(crate) const MODELS: &str = "models";
pub(crate) const ENRICHMENT: &str = "enrichment";
pub(crate) const TREATMENT_ENRICHMENT: &str = "treatment_enrichment";
pub(crate) const CELL_CLASSES: &str = "cell_classes";

/// The tables that have a file for each phenotype, which stays until that phenotype is scored again.
pub(crate) const OF_PHENOTYPES: [&str; 4] = [MODELS, ENRICHMENT, TREATMENT_ENRICHMENT, CELL_CLASSES];

/// The key of a table that has one file.
pub(crate) const SCREEN: &str = "screen";

/// Whether a table has a file for each plate.
pub(crate) fn is_by_plate(table: &str) -> bool {
    [WELLS, IMAGING].contains(&table) || WellTable::ALL.iter().any(|known| known.name() == table)
}

/// Every table that a run writes.
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    [WELLS, PLATES, INPUTS, RUNS, STABILITY, WELL_SCORES, HITS, HIT_FEATURES, HIT_BINS, PLATE_QC, SEPARATION]
        .into_iter()
        .chain([IMAGING, SET_ASIDE, CORRECTIONS, SELF_CHECK])
        .chain(OF_PHENOTYPES)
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

/// A row for each true class, and a column of counts for each predicted one.
pub(crate) fn confusion<'a>(
    classes: &[String],
    predicted: impl Iterator<Item = (&'a str, Vec<usize>)>,
) -> Result<RecordBatch> {
    let mut columns = vec![("class".to_owned(), Arc::new(StringArray::from_iter_values(classes)) as ArrayRef)];
    for (name, counts) in predicted {
        let name = unused_name(name, |name| columns.iter().any(|(taken, _)| taken == name));
        columns.push((name, Arc::new(Int64Array::from_iter_values(counts.into_iter().map(|count| count as i64)))));
    }
    Ok(RecordBatch::try_from_iter(columns)?)
}
