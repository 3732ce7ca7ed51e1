//! The table `stability`, which adds up the rows of `features` over the control groups.

use std::collections::HashMap;

use arrow::array::{Float64Array, Int64Array, StringArray};
use arrow::datatypes::{Float64Type, Int64Type};
use cytofusion_core::{Config, Result};
use cytofusion_stats::Stability;
use cytofusion_store::StoredRows;
use cytofusion_store::tables::{GroupTable, STABILITY, batch, optional, required};

use crate::stages::stage::{Stage, StageInputs, StageOutput};

const FEATURES: &str = GroupTable::Features.name();

/// The stage that writes `stability`.
pub struct StabilityStage;

impl Stage for StabilityStage {
    const NAME: &str = STABILITY;
    const READS: &[&str] = &[FEATURES];
    const WRITES: &[&str] = &[STABILITY];

    type Settings = ();

    fn settings(_: &Config) {}

    fn run((): &(), inputs: &StageInputs) -> Result<StageOutput> {
        let mut features = inputs.run.features.iter().map(|&name| (name.into(), Stability::default())).collect();
        // A table of wells has no cells to be stable, and this table only lists its features.
        if !inputs.files.of(FEATURES).is_empty() {
            add_up(&inputs.files.read(FEATURES)?, &mut features)?;
        }
        let (names, features): (Vec<String>, Vec<Stability>) = features.into_iter().unzip();
        let rows = batch([
            required("feature", StringArray::from(names)),
            required(
                "control_wells",
                Int64Array::from_iter_values(features.iter().map(|feature| feature.control_wells as i64)),
            ),
            optional("stable_fraction", features.iter().map(Stability::stable_fraction).collect::<Float64Array>()),
            optional("overdispersion", features.iter().map(Stability::overdispersion).collect::<Float64Array>()),
        ])?;
        Ok(StageOutput { tables: vec![(STABILITY, rows)], ..StageOutput::default() })
    }
}

/// Adds each feature's stability in all control groups to `features`, which others join as they turn up.
fn add_up(rows: &StoredRows, features: &mut Vec<(String, Stability)>) -> Result<()> {
    let counts = |name| rows.numbers::<Int64Type>(name);
    let wells = counts("control_wells")?;
    let stable = counts("stable_wells")?;
    let cells = counts("control_cells")?;
    let names = rows.texts("feature")?;
    let dispersions = rows.numbers::<Float64Type>("dispersion")?;

    let first: Vec<String> = features.iter().map(|(name, _)| name.clone()).collect();
    let mut places: HashMap<&str, usize> = first.iter().map(String::as_str).zip(0..).collect();
    for (row, dispersion) in dispersions.iter().enumerate() {
        let place = *places.entry(names.value(row)).or_insert_with_key(|&name| {
            features.push((name.into(), Stability::default()));
            features.len() - 1
        });
        let [wells, stable, cells] = [&wells, &stable, &cells].map(|column| column.value(row) as u64);
        features[place].1.merge(Stability::from_summary(wells, stable, cells, dispersion));
    }
    Ok(())
}
