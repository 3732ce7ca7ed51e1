//! The stage that fits dose–response curves.

use cytofusion_core::{Config, Result, Warning};
use cytofusion_store::tables::{DERIVED, STABILITY, WellTable};
use itertools::Itertools;

use crate::assay::{Assay, AssaySettings, Readout, Shifts, WELL_STATUS, curve_tables};
use crate::stage::{Stage, StageInputs, StageOutput};

pub(super) struct CurveStage;

impl Stage for CurveStage {
    const NAME: &str = "curves";
    const READS: &[&str] = &[
        WELL_STATUS,
        STABILITY,
        DERIVED,
        WellTable::Means.name(),
        WellTable::FineCounts.name(),
        WellTable::BadFieldCounts.name(),
    ];
    const WRITES: &[&str] = &["curves", "curve_points"];

    /// With the patterns of `--readouts`.
    type Settings = (AssaySettings, Vec<String>);

    fn settings(config: &Config) -> Self::Settings {
        (AssaySettings::of(config), config.readouts.clone())
    }

    fn is_wanted(config: &Config) -> bool {
        config.dose.is_some()
    }

    fn run((settings, patterns): &Self::Settings, inputs: &StageInputs) -> Result<StageOutput> {
        let (stored, assay) = (inputs.stored()?, Assay::of_results(inputs.wells, &inputs.files, settings)?);
        let shifts =
            Shifts::of_results(&assay, &stored, inputs.run.scratch.clone(), &inputs.run.resources.cancellation)?;
        let p_values = assay.status.iter().map(|well| well.p_value).collect_vec();
        let tables = curve_tables(&assay, &shifts, &p_values, &Readout::all(&assay, &stored, patterns)?, settings)?;
        let no_series = (tables[0].num_rows() == 0).then(|| {
            Warning::new("no treatment has more than one dose, so there are no curves")
                .detail("--treatment should name the compound, and no column that differs between its doses")
        });
        Ok(StageOutput {
            tables: Self::WRITES.iter().copied().zip(tables).collect(),
            warnings: Vec::from_iter(no_series),
            ..StageOutput::default()
        })
    }
}
