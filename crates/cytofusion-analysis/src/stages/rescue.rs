//! The stage that places each well on the way from the negative controls to the positive ones.

mod axis;

use arrow::array::RecordBatch;
use cytofusion_core::{Config, Result};
use cytofusion_stats::multiple_testing::benjamini_hochberg_of_some;
use cytofusion_stats::quality::Separation;
use cytofusion_stats::{FALSE_DISCOVERY_RATE, median, welch_p};
use cytofusion_store::tables::{STABILITY, Table, WellTable};
use itertools::{Itertools, izip};
use rayon::prelude::*;

use self::axis::{Axis, Place};
use crate::assay::{Assay, AssaySettings, Shifts, WELL_STATUS};
use crate::stage::{Stage, StageInputs, StageOutput};
use crate::treatments::Treatments;

pub(super) struct RescueStage;

impl Stage for RescueStage {
    const NAME: &str = "rescue";
    const READS: &[&str] = &[WELL_STATUS, STABILITY, WellTable::FineCounts.name(), WellTable::BadFieldCounts.name()];
    const WRITES: &[&str] = &["well_rescue", "treatment_rescue", "separating_features"];

    type Settings = AssaySettings;

    fn settings(config: &Config) -> AssaySettings {
        AssaySettings::of(config)
    }

    fn is_wanted(config: &Config) -> bool {
        config.positive_controls.is_some()
    }

    fn run(settings: &AssaySettings, inputs: &StageInputs) -> Result<StageOutput> {
        let (stored, assay) = (inputs.stored()?, Assay::of_results(inputs.wells, &inputs.files, settings)?);
        let shifts =
            Shifts::of_results(&assay, &stored, inputs.run.scratch.clone(), &inputs.run.resources.cancellation)?;
        let Some(axis) = Axis::fit(&assay, &shifts)? else { return Ok(StageOutput::default()) };
        let places = axis.places(&assay, &shifts)?;

        let treatments = Treatments::of(assay.wells, assay.treated(), &settings.treatment)?;
        let (treatment_of, rows) = (treatments.of_wells(places.len()), assay.rows().collect_vec());
        let of_wells = Table::of(&rows)
            .text("plate", |&well| Some(assay.wells.plate_name(well)))
            .text("well", |&well| Some(assay.wells.names.value(well)))
            .text("treatment", |&well| Some(&treatments.names[treatment_of[well]?]))
            .number("rescue", |&well| Some(places[well]?.along))
            .number("off_axis", |&well| Some(places[well]?.off));

        let sound = |wells: &Vec<usize>| {
            wells.iter().filter(|&&well| assay.is_sound(well)).filter_map(|&well| places[well]).collect_vec()
        };
        let sets: Vec<(usize, Vec<Place>)> = treatments.wells.iter().map(sound).enumerate().collect();
        let of_treatments = Table::of(&sets)
            .text("treatment", |&(treatment, _)| Some(&treatments.names[treatment]))
            .count("wells", |(_, places)| Some(places.len()))
            .number("rescue", |(_, places)| median(places.iter().map(|place| place.along)))
            .number("off_axis", |(_, places)| median(places.iter().map(|place| place.off)))
            .taken(treatments.own_columns(), |&(treatment, _)| treatments.wells[treatment][0])?;
        let tables = [of_wells.finish()?, of_treatments.finish()?, separating_features(&axis, &stored.features)?];
        Ok(StageOutput { tables: Self::WRITES.iter().copied().zip(tables).collect(), ..StageOutput::default() })
    }
}

/// Every feature, with how its shift and its spread differ between the two kinds of control; the clearest first.
fn separating_features(axis: &Axis, features: &[String]) -> Result<RecordBatch> {
    let compare = |coordinate: usize| {
        let [negative, positive] = axis.controls(coordinate);
        Separation::of(&positive, &negative).map(|separation| separation.ssmd).zip(welch_p(&positive, &negative))
    };
    let tests: Vec<[Option<(f64, f64)>; 2]> =
        (0..features.len()).into_par_iter().map(|feature| [compare(2 * feature), compare(2 * feature + 1)]).collect();
    let p_values =
        tests.iter().map(|both| both.iter().flatten().map(|(_, p_value)| (2.0 * p_value).min(1.0)).reduce(f64::min));
    let rows = izip!(features, &tests, p_values.clone(), benjamini_hochberg_of_some(p_values));
    let rows =
        rows.sorted_by(|a, b| a.2.unwrap_or(2.0).total_cmp(&b.2.unwrap_or(2.0)).then(a.0.cmp(b.0))).collect_vec();
    Table::of(&rows)
        .text("feature", |(feature, ..)| Some(feature))
        .number("shift_ssmd", |(_, [shift, _], ..)| Some(shift.as_ref()?.0))
        .number("spread_ssmd", |(_, [_, spread], ..)| Some(spread.as_ref()?.0))
        .number("p_value", |&(.., p_value, _)| p_value)
        .number("q_value", |&(.., q_value)| q_value)
        .flag("is_separating", |(.., q_value)| q_value.is_some_and(|q_value| q_value < FALSE_DISCOVERY_RATE))
        .finish()
}
