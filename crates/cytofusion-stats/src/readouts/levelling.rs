//! Taking the controls' level, and any pattern of position, out of one block's values.

use itertools::Itertools;

use crate::quantiles::median;

/// An inactive well counts as at most this many robust standard deviations from the fit.
const MAX_RESIDUAL: f64 = 3.5;

/// Patterns are sought only among at least this many inactive samples.
const MIN_SAMPLES_FOR_POSITION: usize = 40;

/// A pattern is removed if its F-ratio is this many of its standard deviations above 1, as about 1 in 200 is by chance.
const MIN_PATTERN_Z: f64 = 3.5;
const MAX_ROUNDS: usize = 6;

/// What a well shows of the level of inactive wells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Site {
    Control,
    /// A sample that is taken to be inactive.
    Library,
    /// A well that shapes no baseline: an active one, a positive control, or one that has failed.
    Other,
}

/// The level of one kind of inactive well.
#[derive(Clone, Copy, Debug)]
pub struct Baseline {
    pub centre: f64,
    pub wells: f64,
}

/// What levelling found out about a block.
#[derive(Clone, Copy, Debug)]
pub struct Levelled {
    pub controls: Baseline,
    /// The inactive samples, with their centre measured from the controls', if they are a baseline.
    pub library: Option<Baseline>,
    /// The inactive wells' sum of squares, and its degrees of freedom.
    pub squares: f64,
    pub df: f64,
    /// The sum of squares of the controls alone.
    pub control_squares: f64,
}

/// The wells of one block.
pub struct Layout {
    sites: Vec<Site>,
    /// For each kind of pattern, each well's class: its ring, row, column or patch.
    patterns: Vec<Vec<usize>>,
    has_library: bool,
}

/// An inactive well while a block is levelled.
struct Inactive {
    well: usize,
    /// 0 for a control, and 1 for a sample.
    kind: usize,
    residual: f64,
}

impl Layout {
    /// `positions` has each well's row and column; without them no pattern is removed. With `has_library`, the inactive
    /// samples are a second baseline.
    pub fn new(sites: Vec<Site>, positions: Option<&[(u8, u8)]>, has_library: bool) -> Self {
        let inactive = sites.iter().filter(|&&site| site != Site::Other).count();
        let Some(positions) = positions.filter(|_| inactive >= MIN_SAMPLES_FOR_POSITION) else {
            return Self { sites, patterns: Vec::new(), has_library };
        };
        let ends = |of: fn(&(u8, u8)) -> u8| positions.iter().map(of).minmax().into_option().unwrap_or_default();
        let (rows, columns) = (ends(|position| position.0), ends(|position| position.1));
        let classes = |of: &dyn Fn(u8, u8) -> usize| positions.iter().map(|&(row, column)| of(row, column)).collect();
        let ring = |row: u8, column: u8| {
            usize::from((row - rows.0).min(rows.1 - row).min(column - columns.0).min(columns.1 - column).min(3))
        };
        let patch = |row: u8, column: u8| {
            usize::from((row - rows.0) / 4) + usize::from((column - columns.0) / 4) * usize::from(rows.1 / 4 + 1)
        };
        let patterns =
            vec![classes(&ring), classes(&|row, _| row.into()), classes(&|_, column| column.into()), classes(&patch)];
        Self { sites, patterns, has_library }
    }

    /// Turns `values` into distances from the controls, without the patterns that the inactive wells show. Where no
    /// control has a value, they all become missing.
    pub fn level(&self, values: &mut [f64]) -> Option<Levelled> {
        let inactive = (0..values.len()).filter(|&well| self.sites[well] != Site::Other && values[well].is_finite());
        let new = |well: usize| Inactive { well, kind: usize::from(self.sites[well] == Site::Library), residual: 0.0 };
        let mut inactive = inactive.map(new).collect_vec();
        let counts = [0, 1].map(|kind| inactive.iter().filter(|one| one.kind == kind).count() as f64);
        if counts[0] == 0.0 {
            values.fill(f64::NAN);
            return None;
        }

        let of_kind = |kind: usize| inactive.iter().filter(move |one| one.kind == kind).map(|one| values[one.well]);
        let mut centres = [0, 1].map(|kind| median(of_kind(kind)).unwrap_or(0.0));
        let mut parameters = vec![0.0; self.patterns.len()];
        for _ in 0..MAX_ROUNDS {
            recentre(&mut inactive, values, &mut centres, counts);
            let mut has_changed = false;
            for (classes, parameters) in self.patterns.iter().zip(&mut parameters) {
                if let Some(fitted) = remove_pattern(classes, &mut inactive, values) {
                    (*parameters, has_changed) = (fitted.max(*parameters), true);
                }
            }
            if !has_changed {
                break;
            }
        }
        values.iter_mut().for_each(|value| *value -= centres[0]);

        // Samples show the noise only where they are a baseline, since otherwise all may be active.
        let has_library = self.has_library && counts[1] > 0.0;
        let noisy = inactive.iter().filter(|one| has_library || one.kind == 0).collect_vec();
        let fitted = parameters.iter().sum::<f64>() / inactive.len() as f64;
        // The fit has drawn the inactive wells toward itself, and adds its own error to any other well.
        let squares =
            noisy.iter().map(|one| one.residual.powi(2)).sum::<f64>() * (1.0 + fitted) / (1.0 - fitted).max(0.25);
        Some(Levelled {
            controls: Baseline { centre: centres[0], wells: counts[0] },
            library: has_library.then(|| Baseline { centre: centres[1] - centres[0], wells: counts[1] }),
            squares,
            control_squares: inactive.iter().filter(|one| one.kind == 0).map(|one| one.residual.powi(2)).sum(),
            df: (noisy.len() - 1 - usize::from(has_library)) as f64,
        })
    }
}

/// Sets the clipped residuals, and moves each kind's centre to their mean.
fn recentre(inactive: &mut [Inactive], values: &[f64], centres: &mut [f64; 2], counts: [f64; 2]) {
    inactive.iter_mut().for_each(|one| one.residual = values[one.well] - centres[one.kind]);
    let sizes = || inactive.iter().map(|one| one.residual.abs());
    // Most wells may be exactly alike, as with a rare gate, and a few wells' median is a poor guide.
    let robust_sd =
        median(sizes()).map_or(0.0, |size| 1.4826 * size).max(sizes().sum::<f64>() / inactive.len() as f64 / 2.0);
    let limit = robust_sd * MAX_RESIDUAL * (1.0 + 4.0 / inactive.len() as f64);
    let mut shifts = [0.0; 2];
    for one in &mut *inactive {
        one.residual = one.residual.max(-limit).min(limit);
        shifts[one.kind] += one.residual / counts[one.kind];
    }
    inactive.iter_mut().for_each(|one| one.residual -= shifts[one.kind]);
    *centres = [centres[0] + shifts[0], centres[1] + shifts[1]];
}

/// Subtracts each class's mean, shrunk by its noise, if the classes differ by more than chance. Returns the effective
/// number of parameters.
fn remove_pattern(classes: &[usize], inactive: &mut [Inactive], values: &mut [f64]) -> Option<f64> {
    let mut totals = vec![(0.0, 0.0); classes.iter().max()? + 1];
    for one in &*inactive {
        let (count, sum) = &mut totals[classes[one.well]];
        (*count, *sum) = (*count + 1.0, *sum + one.residual);
    }
    let used = || totals.iter().filter(|(count, _)| *count > 0.0);
    let (wells, df) = (inactive.len() as f64, used().count() as f64 - 1.0);
    let between: f64 = used().map(|(count, sum)| sum * sum / count).sum();
    let noise = (inactive.iter().map(|one| one.residual.powi(2)).sum::<f64>() - between) / (wells - df - 1.0);
    let is_shown = df > 0.0 && noise > 0.0 && between / df > noise * (1.0 + MIN_PATTERN_Z * (2.0 / df).sqrt());
    if !is_shown {
        return None;
    }

    // The ratio of the noise to the variance among classes, as so many wells of each class that show nothing.
    let prior = noise / ((between / df - noise) * (df + 1.0) / wells);
    let effect = |well: usize| totals[classes[well]].1 / (totals[classes[well]].0 + prior);
    values.iter_mut().enumerate().for_each(|(well, value)| *value -= effect(well));
    inactive.iter_mut().for_each(|one| one.residual -= effect(one.well));
    Some(used().map(|(count, _)| count / (count + prior)).sum())
}
