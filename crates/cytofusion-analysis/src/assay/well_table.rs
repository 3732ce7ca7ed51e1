//! Curves from results or from a table of wells, without a run.

use arrow::array::RecordBatch;
use cytofusion_core::{Config, Resources, Result, Warning};
use cytofusion_io::pick_names;
use cytofusion_stats::hits::Tester;
use cytofusion_stats::plate_model::Corrected;
use itertools::Itertools;

use super::curves::curve_tables;
use super::fitted::Assay;
use super::measured::Measured;
use super::plate_profiles::Profiles;
use super::readout::CELLS;
use super::settings::AssaySettings;
use super::storage::{Room, from_storage};
use super::tested::Tested;
use crate::profiles::source::ProfileSource;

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

/// Fits the series of `config` as a run would: their whole phenotype, their cells if known, and each readout.
pub fn curves_of_wells(source: &ProfileSource, config: &Config, resources: &Resources) -> Result<Curves> {
    let treatment = source.treatment_or(&config.treatment).to_vec();
    let settings = AssaySettings::of(&Config { treatment, ..config.clone() });
    let (wells, room) = (source.wells(), Room { scratch: std::env::temp_dir(), resources });
    let measured = match source.stored() {
        Some(stored) => Measured::of_results(stored, &settings, &room)?,
        None => Measured::of_matrix(wells, &source.means(resources)?, &source.cell_counts, &settings, &room)?,
    };
    let known = measured.profiles.features.iter().chain(measured.readouts.iter().map(|readout| &readout.name));
    pick_names("--readouts", &config.readouts, known.map(String::as_str).chain([CELLS]))?;

    let (assay, values) = Assay::fit(wells, &settings, measured)?;
    let corrected = Corrected::new(&assay.model, values).map_err(from_storage)?;
    let tester = Tester::new(&corrected, &assay.sound_units).map_err(from_storage)?;
    let p_values = assay.score_units(&tester)?.iter().map(|score| score.p_value.ok()).collect_vec();
    let profiles = Profiles::new(&assay, &corrected);
    let [curves, points] = curve_tables(&assay, &profiles, &p_values, &Tested::all(&assay, false)?)?;
    Ok(Curves { curves, points, warnings: source.warnings.clone() })
}
