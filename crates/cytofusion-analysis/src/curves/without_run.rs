//! Curves from results or from a table of wells, without a run.

use arrow::array::RecordBatch;
use cytofusion_core::{Config, Resources, Result, Warning, fingerprint};
use cytofusion_io::pick_names;
use cytofusion_stats::hits::Tester;
use cytofusion_stats::plate_model::{Corrected, PositionCorrection};
use itertools::Itertools;

use super::all_series::{CURVES, curve_tables};
use crate::assay::fitted::Assay;
use crate::assay::measured::Measured;
use crate::assay::plate_profiles::CorrectedProfiles;
use crate::assay::settings::AssaySettings;
use crate::assay::storage::{Room, from_storage};
use crate::profiles::source::ProfileSource;
use crate::readouts::tested::Tested;
use crate::readouts::values::CELLS;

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

/// Fits the series of `config` as a run would: their whole phenotype, their cells if known, and each readout. Results
/// give the curves that they have, unless `config` asks for others.
pub fn curves_of_wells(source: &ProfileSource, config: &Config, resources: &Resources) -> Result<Curves> {
    let config = source.run_config().map_or_else(|| config.clone(), |of_run| asked_of_results(of_run, config));
    let mut settings = AssaySettings::of(&config);
    if !source.has_positions {
        settings.method.position = PositionCorrection::Never;
    }
    let is_as_run =
        source.run_config().is_some_and(|run| fingerprint(AssaySettings::of(run)) == fingerprint(&settings));
    if let Some(stored) = source.stored().filter(|stored| is_as_run && !stored.files.of(CURVES[0]).is_empty()) {
        let curves = stored.files.read(CURVES[0])?.batch;
        let points = stored.files.read(CURVES[1])?.batch;
        return Ok(Curves { curves, points, warnings: source.warnings.clone() });
    }

    let wells = source.wells();
    let room = Room { scratch: std::env::temp_dir(), resources };
    let measured = match source.stored() {
        Some(stored) => Measured::of_results(stored, &settings, &room)?,
        None => Measured::of_matrix(wells, &source.means(resources)?, &source.cell_counts, &settings, &room)?,
    };
    let known = measured.profiles.features.iter().chain(measured.readouts.iter().map(|readout| &readout.name));
    if source.run_config().is_none_or(|run| run.readouts != config.readouts) {
        pick_names(
            "--readouts",
            &config.readouts,
            known.map(String::as_str).chain([CELLS]).chain(source.count_column()),
        )?;
    }

    let (assay, values) = Assay::fit(wells, &settings, measured)?;
    let corrected = Corrected::new(&assay.model, values).map_err(from_storage)?;
    let tester = Tester::new(&corrected, &assay.sound_units).map_err(from_storage)?;
    let p_values = assay.score_units(&tester)?.iter().map(|score| score.p_value.ok()).collect_vec();
    let profiles = CorrectedProfiles::new(&assay, &corrected);
    let ([curves, points, _], warnings) = curve_tables(&assay, &profiles, &p_values, &Tested::all(&assay, false)?)?;
    Ok(Curves { curves, points, warnings: [source.warnings.clone(), warnings].concat() })
}

/// The settings of a run, with those about curves that were `given` since.
fn asked_of_results(of_run: &Config, given: &Config) -> Config {
    let list = |of: fn(&Config) -> &Vec<String>| of(if of(given).is_empty() { of_run } else { given }).clone();
    Config {
        treatment: list(|config| &config.treatment),
        readouts: list(|config| &config.readouts),
        dose: given.dose.clone().or(of_run.dose.clone()),
        plateaus: given.plateaus.or(of_run.plateaus),
        ..of_run.clone()
    }
}
