//! Finds the patterns of position that a plate shows, and subtracts them.
//!
//! Active wells would distort the fit, so two steps alternate: patterns are fitted to the quiet wells, and the wells
//! that the fit explains become the quiet ones. The search works on sketches, and only the last fit on profiles.

mod basis;
mod pattern;
mod plate;
mod regions;
mod round;
mod selection;

use ndarray::Axis;

use self::basis::Basis;
use self::pattern::PatternMatrix;
pub use self::pattern::{Pattern, Sides};
pub(super) use self::plate::Plate;
use self::round::Round;
use self::selection::Selection;
use super::method::PositionCorrection;
use super::profile::Profiles;
use super::sketch::{Scatter, Sketch, to_sketches};

const MAX_ROUNDS: usize = 10;

/// In the last fit, a value counts as at most this many standard deviations from the fit before.
const MAX_RESIDUAL: f32 = 3.0;

/// A block's sketches after the correction, and what the correction found.
pub(super) struct Corrected {
    pub sketches: Vec<Sketch>,
    /// The mean sketch of the quiet controls, or of the quiet samples if there are no controls.
    pub centre: Sketch,
    /// The scatter of the inactive wells, and of the controls alone.
    pub scatter: Scatter,
    pub control_scatter: Scatter,
    pub patterns: Vec<Pattern>,
    /// For each well, a local pattern that covers it and that no control confirms.
    pub unconfirmed: Vec<Option<Pattern>>,
}

/// Subtracts the plate's patterns from `profiles`, in place.
pub(super) fn correct(plate: &Plate, profiles: &mut Profiles, correction: PositionCorrection) -> Corrected {
    let mut sketches = Sketch::of_columns(&profiles.values, &plate.scales);
    let searched = plate.values_to_search(&sketches, profiles);
    let shapes = PatternMatrix::new(if correction == PositionCorrection::Never { &[] } else { plate.wells });
    let is_forced = correction == PositionCorrection::Always;

    let start = Sketch::median(&plate.pick(&sketches, plate.reference_role)).unwrap_or_default();
    let mut round = Round::new(plate, sketches.iter().map(|&sketch| sketch - start).collect(), None);
    let (mut is_excluded, mut last_fitted) = (vec![false; sketches.len()], Vec::new());
    let mut selection = Selection::none(plate);
    for _ in 0..MAX_ROUNDS {
        let mut is_fitted = round.is_quiet.clone();
        if plate.has_library {
            regions::add_agreeing_wells(plate, &shapes, &round, is_forced, &mut is_fitted);
        }
        is_fitted.iter_mut().zip(&is_excluded).for_each(|(is_fitted, is_excluded)| *is_fitted &= !is_excluded);
        let changes = is_fitted.iter().zip(&last_fitted).filter(|(now, before)| now != before).count();
        if !last_fitted.is_empty() && changes <= sketches.len() / 100 && selection.contradicted.is_empty() {
            break;
        }
        selection = Selection::fit(plate, profiles, &shapes, &searched, &is_fitted, is_forced);
        selection.contradicted.iter().for_each(|&well| is_excluded[well] = true);
        let residuals = &searched - &selection.basis.fitted(&searched);
        round = Round::new(plate, to_sketches(&residuals), Some(&is_fitted));
        last_fitted = is_fitted;
    }

    if !selection.patterns.is_empty() {
        subtract(&selection.basis, plate, profiles);
        sketches = Sketch::of_columns(&profiles.values, &plate.scales);
    }
    let quiet_references = plate.in_role(plate.reference_role).filter(|&well| round.is_quiet[well]);
    Corrected {
        centre: Sketch::mean(quiet_references.map(|well| (sketches[well], plate.precisions[well]))).unwrap_or(start),
        unconfirmed: selection.unconfirmed(plate, &shapes, &searched, round.control_scatter),
        patterns: selection.patterns.iter().map(|&shape| shapes.patterns[shape]).collect(),
        scatter: round.scatter,
        control_scatter: round.control_scatter,
        sketches,
    }
}

fn subtract(basis: &Basis, plate: &Plate, profiles: &mut Profiles) {
    const ROWS_AT_ONCE: usize = 128;
    for (chunk, mut values) in profiles.values.axis_chunks_iter_mut(Axis(0), ROWS_AT_ONCE).enumerate() {
        // A well that is active in one feature looks quiet, and must not pull that feature's fit.
        let mut clipped = basis.fitted(&values.to_owned());
        for (row, (mut fit, values)) in clipped.rows_mut().into_iter().zip(values.rows()).enumerate() {
            let limit = plate.scales.get(chunk * ROWS_AT_ONCE + row).map_or(f32::MAX, |scale| MAX_RESIDUAL * scale);
            fit.zip_mut_with(&values, |fit, value| *fit += (value - *fit).clamp(-limit, limit));
        }
        values -= &basis.patterns_in(&clipped);
    }
    profiles.clear_unmeasured();
}
