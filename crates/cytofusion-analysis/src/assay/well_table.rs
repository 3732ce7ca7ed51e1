//! Curves from profiles, for screens that exist only as tables of wells.

use arrow::array::RecordBatch;
use cytofusion_core::{Config, Resources, Result, Warning};
use cytofusion_io::pick_names;
use cytofusion_stats::dot;
use itertools::Itertools;
use rayon::prelude::*;

use super::curves::curve_tables;
use super::readout::{Readout, Scale, Tested};
use super::shifts::Shifts;
use super::wells::{Assay, AssaySettings, WellStatus};
use crate::profiles::ProfileSource;
use crate::treatments::Treatments;

/// In a well's distance from the controls, one feature counts for at most this many standard deviations.
const MAX_Z: f32 = 10.0;

/// Dose–response curves.
#[derive(Debug)]
pub struct Curves {
    /// The table `curves`: a row for each series and readout.
    pub curves: RecordBatch,
    /// The table `curve_points`: a row for each of their doses.
    pub points: RecordBatch,
    /// What is odd about the wells.
    pub warnings: Vec<Warning>,
}

/// Fits the series of `config` to the wells' means: their whole phenotype, their cells if known, and each readout.
pub fn curves_of_wells(source: &ProfileSource, config: &Config, resources: &Resources) -> Result<Curves> {
    let (wells, means, mut settings) = (source.wells(), source.means(resources)?, AssaySettings::of(config));
    if config.treatment.is_empty() {
        settings.treatment = Config { treatment: source.treatment.clone(), ..config.clone() }.replicate_columns();
    }
    // Nothing says which samples are inactive, so the controls alone are the baseline.
    let status = wells.facts.iter().map(|well| WellStatus {
        is_active: !well.is_reference,
        fields: (well.cells > 0).into(),
        ..WellStatus::default()
    });
    let cells = source.cell_counts.iter().map(|count| count.map_or(f64::NAN, |count| count as f64));
    let assay = Assay::new(wells, status.collect(), cells.collect(), &settings);

    let in_all_wells = |column: usize| {
        let mut values = vec![f64::NAN; wells.facts.len()];
        means.rows.iter().zip(means.column(column)?).for_each(|(&well, value)| values[well] = value);
        Ok(Readout { name: means.columns[column].name.clone(), scale: Scale::Mean, values })
    };
    let named = pick_names("--readouts", &config.readouts, means.columns.iter().map(|column| column.name.as_str()))?;
    let mut readouts: Vec<Readout> = named.into_iter().map(in_all_wells).collect::<Result<_>>()?;
    readouts
        .extend(Some(Readout::cell_count(&assay)).filter(|cells| cells.values.iter().any(|count| count.is_finite())));

    let read = |plate: usize, give: &(dyn Fn(usize, Vec<f64>) + Sync)| {
        let on_plate = &wells.plates[plate].1;
        let Some(block) = means.blocks().find(|&block| on_plate.contains(&means.rows_of(block)[0])) else {
            return Ok(());
        };
        means.read(block)?.par_chunks(means.rows_of(block).len()).enumerate().for_each(|(column, own)| {
            let mut values = vec![f64::NAN; on_plate.len()];
            means.rows_of(block).iter().zip(own).for_each(|(&well, &value)| values[well - on_plate.start] = value);
            give(column, values);
        });
        Ok(())
    };
    let shifts = Shifts::new(&assay, means.columns.len(), std::env::temp_dir(), &resources.cancellation, read)?;
    let [curves, points] =
        curve_tables(&assay, &shifts, &distance_tests(&assay, &shifts, &settings)?, &readouts, &settings)?;
    Ok(Curves { curves, points, warnings: source.warnings.clone() })
}

/// For each well, the p-value that its treatment lies farther from the controls' centre than controls do.
fn distance_tests(assay: &Assay, shifts: &Shifts, settings: &AssaySettings) -> Result<Vec<Option<f64>>> {
    let mut values = vec![f64::NAN; assay.cells.len()];
    for plate in 0..assay.wells.plates.len() {
        let profiles = shifts.plate(plate)?;
        for well in shifts.wells_on(plate) {
            let clipped = profiles.of(well).iter().map(|z| z.clamp(-MAX_Z, MAX_Z)).collect_vec();
            // Controls are part of their own centre and spread, which draws them in.
            let controls = assay.block_of[well].map_or(2.0, |block| assay.controls_in(block).max(4) as f64);
            let widening = if assay.wells[well].is_reference { (controls + 1.0) / (controls - 3.0) } else { 1.0 };
            values[well] = (dot(&clipped, &clipped) * widening).ln();
        }
    }
    let distance = Readout { name: String::new(), scale: Scale::Mean, values };
    let treatments = Treatments::of(assay.wells, assay.treated(), &settings.treatment)?;
    let tested = Tested::new(assay, &distance, &treatments);
    let p_value = |wells: &Vec<usize>| {
        let effect = tested.effect(wells)?;
        effect.p_value.map(|both_ways| if effect.z > 0.0 { both_ways / 2.0 } else { 1.0 - both_ways / 2.0 })
    };
    let p_values = treatments.wells.iter().map(p_value).collect_vec();
    Ok(treatments.of_wells(assay.cells.len()).into_iter().map(|treatment| p_values[treatment?]).collect())
}
