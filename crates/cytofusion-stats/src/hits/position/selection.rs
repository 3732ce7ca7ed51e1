//! Chooses patterns one at a time, the clearest first, for as long as one stands out from the noise.

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis, s};

use super::basis::{Basis, MIN_NEW_SHARE, Term};
use super::pattern::{Pattern, PatternMatrix};
use super::plate::Plate;
use crate::hits::profile::Profiles;
use crate::hits::sketch::{Scatter, Sketch, WIDTH, to_sketches};
use crate::hits::tail::chi_square_z;
use crate::hits::well::WellRole;

/// A pattern must stand out by this many standard deviations, which one in 2,000 does by chance.
const MIN_Z: f64 = 3.3;

/// There are many patches and steps to choose from, so their z-score must be higher by this much.
const MULTIPLICITY_PENALTY: f64 = 0.5;

/// The best of the single coordinates is this much higher by chance than any one of them.
const BEST_COORDINATE_PENALTY: f64 = 1.2;

/// A pattern needs this many independent wells, since what fewer families show may be their biology.
pub(super) const MIN_INDEPENDENT_WELLS: f64 = 5.0;

/// Each term is fitted to at least this many wells on average.
const MIN_WELLS_PER_TERM: usize = 6;
const MAX_TERMS: usize = 48;

/// The patterns chosen for a plate, and their fit.
pub(super) struct Selection {
    pub basis: Basis,
    /// The chosen patterns, as indices into [`PatternMatrix::patterns`].
    pub patterns: Vec<usize>,
    /// Samples that form a pattern by their own biology and not by their position. Later fits exclude them.
    pub contradicted: Vec<usize>,
}

/// Whether the controls agree with a pattern that the samples show.
#[derive(PartialEq)]
enum ControlCheck {
    Confirms,
    Contradicts,
    Inconclusive,
}

/// The state of the forward selection of patterns.
struct Search<'a> {
    plate: &'a Plate<'a>,
    profiles: &'a Profiles,
    shapes: &'a PatternMatrix,
    selection: Selection,
    residuals: Array2<f32>,
    /// Each shape's weighted products with the residuals, and the weighted square of its new part.
    products: Array2<f32>,
    new_squares: Array1<f32>,
}

impl Selection {
    pub fn none(plate: &Plate) -> Self {
        Self { basis: Basis::new(Array1::zeros(plate.wells.len())), patterns: Vec::new(), contradicted: Vec::new() }
    }

    pub fn fit(
        plate: &Plate,
        profiles: &Profiles,
        shapes: &PatternMatrix,
        values: &Array2<f32>,
        is_fitted: &[bool],
        is_forced: bool,
    ) -> Self {
        let weights = is_fitted.iter().zip(&plate.weights).map(|(&is, &weight)| if is { weight } else { 0.0 });
        let mut selection = Self { basis: Basis::new(weights.collect()), ..Self::none(plate) };
        // The controls may differ from all the samples, wherever they lie.
        let everywhere = Array1::ones(is_fitted.len());
        let samples = plate.wells.iter().map(|well| f32::from(well.role == WellRole::Sample)).collect();
        let controls = plate.wells.iter().map(|well| f32::from(well.role == WellRole::Control)).collect();
        // Doses often rise along the rows, and their effects are no gradient.
        let of_dose = |dose: usize| {
            plate.wells.iter().map(|well| f32::from(well.role == WellRole::Sample && well.dose == dose)).collect()
        };
        let doses = plate
            .wells
            .iter()
            .map(|well| well.dose)
            .counts()
            .into_iter()
            .filter(|&(_, wells)| wells >= MIN_WELLS_PER_TERM);
        for level in
            [everywhere, controls, samples].into_iter().chain(doses.sorted().skip(1).map(|(dose, _)| of_dose(dose)))
        {
            selection.basis.new_part(level.view(), true).inspect(|term| selection.basis.push(term));
        }
        if shapes.patterns.is_empty() {
            return selection;
        }
        let fitted = is_fitted.iter().filter(|&&is| is).count();
        let mut selection = Search::new(plate, profiles, shapes, selection, values).run(fitted, is_forced);
        if is_forced {
            selection.take_every_line(plate, shapes);
        }
        selection
    }

    fn take_every_line(&mut self, plate: &Plate, shapes: &PatternMatrix) {
        for shape in shapes.patterns.iter().positions(|pattern| pattern.is_single_line()) {
            let weights = shapes.wells_of(shape).into_iter().map(|well| (well, f64::from(self.basis.weights[well])));
            let term = self.basis.new_part(shapes.values.row(shape), false);
            if let Some(term) = term.filter(|_| plate.independent_wells(weights) >= 3.0) {
                self.basis.push(&term.keeping_levels());
                self.patterns.push(shape);
            }
        }
    }

    /// For each well, a local pattern without controls in it that changed the well by about as much as noise does.
    pub fn unconfirmed(
        &self,
        plate: &Plate,
        shapes: &PatternMatrix,
        values: &Array2<f32>,
        scatter: Scatter,
    ) -> Vec<Option<Pattern>> {
        let corrections = to_sketches(&self.basis.patterns_in(values));
        let mut unconfirmed = vec![None; plate.wells.len()];
        for &shape in self.patterns.iter().rev().filter(|&&shape| shapes.patterns[shape].is_local()) {
            let wells = shapes.wells_of(shape);
            if wells.iter().all(|&well| plate.wells[well].role != WellRole::Control) {
                let changed = wells.into_iter().filter(|&well| corrections[well].square() > 0.5 * scatter.median);
                changed.for_each(|well| unconfirmed[well] = Some(shapes.patterns[shape]));
            }
        }
        unconfirmed
    }
}

impl<'a> Search<'a> {
    fn new(
        plate: &'a Plate<'a>,
        profiles: &'a Profiles,
        shapes: &'a PatternMatrix,
        selection: Selection,
        values: &Array2<f32>,
    ) -> Self {
        let basis = &selection.basis;
        let residuals = values - &basis.fitted(values);
        let products = shapes.values.dot(&(&residuals * &basis.weights).t());
        let new_squares = (&shapes.values - &basis.fitted(&shapes.values)).mapv(|part| part * part).dot(&basis.weights);
        Self { plate, profiles, shapes, selection, residuals, products, new_squares }
    }

    fn run(mut self, fitted: usize, is_forced: bool) -> Selection {
        let whole_squares = self.shapes.values.mapv(|value| value * value).dot(&self.selection.basis.weights);
        let mut is_open = vec![true; whole_squares.len()];
        while self.selection.basis.len() < MAX_TERMS.min(fitted / MIN_WELLS_PER_TERM) {
            let squares = self.residuals.mapv(|residual| residual * residual).dot(&self.selection.basis.weights);
            let variances = squares / (fitted - self.selection.basis.len()) as f32;
            let df = self.degrees_of_freedom();
            let has_new_part = |shape: usize| self.new_squares[shape] > MIN_NEW_SHARE * whole_squares[shape] + 1e-6;
            let open = (0..is_open.len()).filter(|&shape| is_open[shape] && has_new_part(shape));
            let clear = open.map(|shape| (self.z_score(shape, &variances, df), shape)).filter(|&(z, _)| z >= MIN_Z);
            let ranked = clear.sorted_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, shape)| shape).collect_vec();
            let is_taken = ranked.into_iter().any(|shape| {
                is_open[shape] = false;
                self.consider(shape, is_forced)
            });
            if !is_taken || !self.selection.contradicted.is_empty() {
                break;
            }
        }
        self.selection
    }

    fn degrees_of_freedom(&self) -> f64 {
        let residuals = to_sketches(&self.residuals).into_iter().zip(&self.selection.basis.weights);
        let fitted = residuals.filter(|(_, weight)| **weight > 0.0).map(|(residual, _)| residual).collect_vec();
        Sketch::degrees_of_freedom(&fitted).unwrap_or(1.0)
    }

    /// By how many standard deviations a shape stands out, in all coordinates together or in one.
    fn z_score(&self, shape: usize, variances: &Array1<f32>, df: f64) -> f64 {
        let explained = self.products.row(shape).mapv(|product| product * product / self.new_squares[shape]);
        let together = explained.slice(s![..WIDTH]).sum() / variances.slice(s![..WIDTH]).sum().max(1e-12);
        let ratios = explained.iter().zip(variances).map(|(explained, variance)| explained / variance.max(1e-12));
        let best = f64::from(ratios.fold(0.0, f32::max)).sqrt() - BEST_COORDINATE_PENALTY;
        let pattern = self.shapes.patterns[shape];
        let penalty = if pattern.is_local() && !pattern.is_line() { MULTIPLICITY_PENALTY } else { 0.0 };
        chi_square_z(together.into(), df).max(best) - penalty
    }

    /// Tries to add a pattern to the fit. Returns whether it was added, or led to some samples being excluded.
    fn consider(&mut self, shape: usize, is_forced: bool) -> bool {
        let basis = &self.selection.basis;
        let Some(term) = basis.new_part(self.shapes.values.row(shape), false) else { return false };
        let weighted = &term.values * &basis.weights;
        let (effect, overlaps) = (self.residuals.dot(&weighted), self.shapes.values.dot(&weighted));
        // Enough unrelated wells must lie in the pattern, and enough of them must show it.
        let support = [term.values.clone(), effect.dot(&self.residuals)]
            .map(|along| self.plate.independent_wells((&weighted * &along).into_iter().map(f64::from).enumerate()));
        let support = support[0].min(support[1]);
        // Controls alone may sit in one corner, from which a pattern cannot be carried across the plate.
        let extrapolates = !self.plate.has_library && term.values.iter().any(|value| value * value > 0.5);
        let control_check = if is_forced { ControlCheck::Inconclusive } else { self.control_check(&term) };
        // A fault of dispensing or staining touches every cell of a well, and a phenotype often only some.
        let is_biology = || match control_check {
            ControlCheck::Inconclusive => !is_forced && self.profiles.affects_minority(&weighted, &self.plate.scales),
            _ => control_check == ControlCheck::Contradicts,
        };
        if self.shapes.patterns[shape].is_local() && is_biology() {
            let is_fitted_sample =
                |&well: &usize| self.plate.wells[well].role == WellRole::Sample && basis.weights[well] > 0.0;
            self.selection.contradicted = self.shapes.wells_of(shape).into_iter().filter(is_fitted_sample).collect();
            return !self.selection.contradicted.is_empty();
        }
        let needed = if control_check == ControlCheck::Confirms { 2.0 } else { MIN_INDEPENDENT_WELLS };
        if control_check == ControlCheck::Contradicts || support < needed || extrapolates {
            return false;
        }
        let outer = |a: &Array1<f32>, b: &Array1<f32>| &a.view().insert_axis(Axis(1)) * b;
        self.residuals -= &outer(&effect, &term.values);
        self.products -= &outer(&overlaps, &effect);
        self.new_squares -= &(&overlaps * &overlaps);
        self.selection.basis.push(&term);
        self.selection.patterns.push(shape);
        true
    }

    /// Compares the controls' slope on the term with the samples', along the direction in which the samples change.
    fn control_check(&self, term: &Term) -> ControlCheck {
        let weights = &self.selection.basis.weights;
        let slope_in = |role: WellRole| {
            let in_role = |(well, weight): (usize, &f32)| weight * f32::from(self.plate.wells[well].role == role);
            let weighted = weights.iter().enumerate().map(in_role).collect::<Array1<f32>>() * &term.values;
            let information = weighted.dot(&term.values);
            (information > 1e-4).then(|| (self.residuals.dot(&weighted) / information, information))
        };
        let (Some((of_samples, sample_information)), Some((of_controls, information))) =
            (slope_in(WellRole::Sample), slope_in(WellRole::Control))
        else {
            return ControlCheck::Inconclusive;
        };
        let square = of_samples.dot(&of_samples);
        let unexplained = of_samples.dot(&self.residuals) / square - &term.values;
        let fitted = weights.iter().filter(|&&weight| weight > 0.0).count() as f32;
        let variance = (&unexplained * weights).dot(&unexplained) / fitted;
        let error = (variance * (information.recip() + sample_information.recip())).sqrt();
        match of_samples.dot(&of_controls) / square {
            share if share < 0.5 && 1.0 - share > 3.0 * error => ControlCheck::Contradicts,
            share if share >= 0.5 && share > 3.0 * error => ControlCheck::Confirms,
            _ => ControlCheck::Inconclusive,
        }
    }
}
