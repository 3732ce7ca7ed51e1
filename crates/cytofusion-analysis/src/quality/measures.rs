//! Measures of plate quality, which several stages take and the table `plate_qc` gathers.

use arrow::array::{Float64Array, RecordBatch, StringArray};
use cytofusion_core::Result;
use cytofusion_store::StoredTables;
use cytofusion_store::tables::{batch, optional, required};

/// Intermediate tables with the columns of `plate_qc`.
pub(super) const PLATE_PATTERNS: &str = "plate_patterns";
pub(crate) const REPLICATE_AGREEMENT: &str = "replicate_agreement";
pub(super) const ASSAY_WINDOW: &str = "assay_window";

/// One measure of one plate.
pub(crate) struct PlateMeasure {
    pub name: &'static str,
    pub value: Option<f64>,
    /// The stored feature that the measure is about.
    pub feature: Option<usize>,
}

impl PlateMeasure {
    /// A measure that is about no one feature.
    pub fn new(name: &'static str, value: Option<f64>) -> Self {
        Self { name, value, feature: None }
    }
}

/// A table with the columns of `plate_qc`. `rows` has each measure with its plate.
pub(crate) fn measure_table(stored: &StoredTables, rows: &[(usize, PlateMeasure)]) -> Result<RecordBatch> {
    let measures = || rows.iter().map(|(_, measure)| measure);
    batch([
        required("plate", StringArray::from_iter_values(rows.iter().map(|&(plate, _)| &stored.wells.plates[plate].0))),
        required("measure", StringArray::from_iter_values(measures().map(|measure| measure.name))),
        optional("value", measures().map(|measure| measure.value).collect::<Float64Array>()),
        optional(
            "feature",
            measures().map(|measure| Some(&stored.features[measure.feature?])).collect::<StringArray>(),
        ),
    ])
}
