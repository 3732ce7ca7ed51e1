//! A curve for each dose series and readout.

use arrow::array::RecordBatch;
use cytofusion_core::{Error, Result, Warning, counted, first_few};
use cytofusion_stats::multiple_testing::benjamini_hochberg_of_some;
use itertools::Itertools;
use rayon::prelude::*;

use super::fit::SeriesFit;
use super::phenotype::projections;
use super::series::DoseSeries;
use crate::assay::fitted::Assay;
use crate::assay::plate_profiles::CorrectedProfiles;
use crate::design::doses::Doses;
use crate::readouts::tested::Tested;

pub(crate) const CURVES: [&str; 3] = ["curves", "curve_points", "curve_wells"];

/// The tables [`CURVES`]. `p_values` has the p-value of the whole phenotype for each set of true replicates.
pub(crate) fn curve_tables(
    assay: &Assay,
    profiles: &CorrectedProfiles,
    p_values: &[Option<f64>],
    readouts: &[Tested],
) -> Result<([RecordBatch; 3], Vec<Warning>)> {
    let no_doses = || Error::usage("no doses were named").detail("add --dose COLUMN");
    let doses = Doses::read(assay.wells, assay.settings.dose.as_deref().ok_or_else(no_doses)?)?;
    let (all, sets) = DoseSeries::all(assay, &doses)?;
    let places = projections(assay, profiles, &all.iter().map(|series| &series.wells[..]).collect_vec())?;
    let followed = assay.followed_by_profiles();
    let of_phenotype = all
        .par_iter()
        .zip(&places)
        .map(|(series, places)| SeriesFit::of_phenotype(assay, series, places, p_values, &followed));
    let mut by_readout = vec![of_phenotype.collect::<Vec<_>>()];
    for tested in readouts {
        let limits = tested.limits();
        by_readout.push(all.par_iter().map(|series| SeriesFit::of_readout(assay, series, tested, limits)).collect());
    }
    for fits in &mut by_readout {
        let q_values = benjamini_hochberg_of_some(fits.iter().map(|fit| fit.p_value));
        fits.iter_mut().zip(q_values).for_each(|(fit, q_value)| fit.q_value = q_value);
    }
    let fits = (0..all.len()).flat_map(|series| by_readout.iter().map(move |fits| &fits[series])).collect_vec();
    let warnings = [doses.warning(assay.wells), all.is_empty().then(no_series), pooled_series(&fits)];
    Ok((
        [super::tables::curves(&fits, &sets)?, super::tables::points(&fits)?, super::tables::wells(assay, &fits)?],
        warnings.into_iter().flatten().collect(),
    ))
}

fn no_series() -> Warning {
    Warning::new("no treatment has more than one dose, so there are no curves")
        .detail("--treatment should name the compound, and no column that differs between its doses")
}

fn pooled_series(fits: &[&SeriesFit]) -> Option<Warning> {
    let pooled = fits.iter().filter(|fit| !fit.follows.is_empty());
    let columns = first_few(pooled.clone().flat_map(|fit| &fit.follows).unique());
    let curves = pooled.count();
    let headline = format!("no numbers for {}, whose wells differ in {columns}", counted(curves, "curve"));
    (curves > 0).then(|| Warning::new(headline).detail("add that to --treatment, for a curve of each"))
}
