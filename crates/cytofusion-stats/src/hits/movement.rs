//! Which features of a treatment moved most, and how.

use itertools::Itertools;

use super::contrast::Contrast;
use crate::bin_scores::widening;
use crate::dot;
use crate::plate_model::{Deviation, Measure, Sketch, StorageError};
use crate::ranks::RANK_SCALE;

const MAX_MOVEMENTS: usize = 10;

/// A feature has moved if the mean of the wells is this many standard errors from the baseline.
const MIN_SIGNIFICANCE: f32 = 3.0;

/// A well contradicts a movement if it is this many standard deviations the other way.
const CONTRADICTION: f32 = 2.0;

/// Cells that go into one tail add a quarter as much to the skew as to the spread, and those that go into both add
/// nothing. This share lies between the two.
const ONE_TAIL: f32 = 0.12;

/// A shift beyond this takes over a third of the cells, which are then no tail.
const MAX_TAIL_SHIFT: f32 = 0.6;

/// The way in which a feature's distribution changed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Up,
    Down,
    /// A minority of the cells went far up, and the others stayed.
    UpperTail,
    LowerTail,
    /// Cells went both ways.
    Wider,
    Narrower,
}

impl Change {
    /// The change in words, as results show it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Up => "up",
            Self::Down => "down",
            Self::UpperTail => "up (upper tail)",
            Self::LowerTail => "down (lower tail)",
            Self::Wider => "wider (both tails)",
            Self::Narrower => "narrower",
        }
    }

    /// Classifies a change by its shift, the part of its spread that the shift does not explain, and its skew.
    fn of(shift: f32, widening: f32, skew: f32) -> Self {
        if widening > shift.abs() && widening * ONE_TAIL > skew.abs() {
            Self::Wider
        } else if widening > shift.abs() && shift.abs() < MAX_TAIL_SHIFT {
            if skew > 0.0 { Self::UpperTail } else { Self::LowerTail }
        } else if widening < -shift.abs() {
            Self::Narrower
        } else if shift > 0.0 {
            Self::Up
        } else {
            Self::Down
        }
    }
}

/// How one feature changed under a treatment.
#[derive(Clone, Copy, Debug)]
pub struct Movement {
    /// The place of the feature's first measure.
    pub measure: usize,
    pub change: Change,
    /// How far the mean well moved, in standard deviations of inactive wells. It is below 0 for down or narrower.
    pub z: f64,
    /// The change of the cells' mean rank among the reference's, from −0.5 to 0.5; `None` without cells.
    pub shift: Option<f64>,
    /// The size of the change, less what noise adds: in standard deviations of reference cells, or else of wells.
    size: f64,
    /// The place of the feature's measure that shows the change best.
    shown_in: usize,
}

/// What a treatment's wells show, beyond that they changed.
#[derive(Clone, Debug, Default)]
pub struct Description {
    /// The features that moved most, the strongest first. The first is given however little it moved.
    pub movements: Vec<Movement>,
    /// The way in which the profile moved, for comparing one treatment with another.
    pub direction: Sketch,
    pub tested_wells: usize,
    /// The number of tested wells that are significant alone, changed as the others did, and bear out `movements`.
    pub agreeing_wells: usize,
    /// The tested wells, each with the cosine between its change and that of the others.
    pub similarities: Vec<(usize, f64)>,
}

impl Description {
    pub(super) fn of(
        contrast: &Contrast,
        direction: Sketch,
        is_significant: impl Fn(usize) -> bool,
    ) -> Result<Self, StorageError> {
        let change = contrast.change();
        let movements = movements(contrast, &change)?;
        let own_change = |well: &Deviation| Contrast::new(contrast.corrected, std::slice::from_ref(well)).change();
        let total: f64 = contrast.wells.iter().map(|well| well.weight.powi(2)).sum();
        let mut description = Self { direction, tested_wells: contrast.wells.len(), ..Self::default() };
        for well in contrast.wells {
            let own = own_change(well);
            let share = (well.weight.powi(2) / total) as f32;
            let others = change.iter().zip(&own).map(|(all, own)| all - share * own).collect_vec();
            let cosine = dot(&own, &others) / (dot(&own, &own) * dot(&others, &others)).sqrt();
            description
                .similarities
                .extend(Some((well.well, cosine)).filter(|_| contrast.wells.len() > 1 && cosine.is_finite()));

            let along = |moved: &Movement| own[moved.shown_in] * well.weight as f32 * change[moved.shown_in].signum();
            let bears_out = movements.first().is_none_or(|first| along(first) > 0.0)
                && movements.iter().all(|moved| along(moved) > -CONTRADICTION);
            if is_significant(well.well) && (contrast.wells.len() == 1 || cosine > 0.0 && bears_out) {
                description.agreeing_wells += 1;
            }
        }
        Ok(Self { movements, ..description })
    }

    /// The largest change among the movements.
    pub fn effect_size(&self) -> Option<f64> {
        self.movements.iter().map(|movement| movement.size).reduce(f64::max)
    }
}

fn movements(contrast: &Contrast, change: &[f32]) -> Result<Vec<Movement>, StorageError> {
    let measures = contrast.corrected.measures();
    let squares =
        change.iter().zip(contrast.variances()).map(|(change, variance)| change * change / variance).collect_vec();
    let of_feature = |first: usize| match measures[first] {
        Measure::Shift => Some((squares[first] + squares[first + 1] - 1.0, first)),
        Measure::Spread | Measure::Unusual => None,
        _ => Some((squares[first], first)),
    };
    let varying = (0..measures.len()).filter(|&first| squares[first] > 0.0).filter_map(of_feature);
    let leading = varying.k_largest_by(MAX_MOVEMENTS, |a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1))).enumerate();
    let leading = leading.filter(|&(rank, (square, _))| rank == 0 || square > MIN_SIGNIFICANCE.powi(2));
    let leading = leading.map(|(_, (_, first))| first).collect_vec();

    let scores = cell_scores(contrast, &leading)?;
    let beyond_noise = |measure: usize| (1.0 - squares[measure].recip()).max(0.0);
    let z = |measure: usize| f64::from(change[measure] * contrast.per_well());
    let movement = |(&first, [shift, spread, skew]): (&usize, [f32; 3])| {
        if measures[first] != Measure::Shift {
            let size = z(first).abs() * f64::from(beyond_noise(first)).sqrt();
            let change = Change::of(change[first], 0.0, 0.0);
            return Movement { measure: first, change, z: z(first), shift: None, size, shown_in: first };
        }
        let wider = widening(shift, spread);
        let change = Change::of(shift, wider, skew);
        let is_of_spread = !matches!(change, Change::Up | Change::Down) && squares[first + 1] > squares[first];
        let shown_in = first + usize::from(is_of_spread);
        let sign = if matches!(change, Change::Down | Change::LowerTail | Change::Narrower) { -1.0 } else { 1.0 };
        Movement {
            measure: first,
            change,
            z: sign * z(shown_in).abs(),
            shift: Some((f64::from(shift) / RANK_SCALE).clamp(-0.5, 0.5)),
            size: f64::from(shift * shift * beyond_noise(first) + wider * wider * beyond_noise(first + 1)).sqrt(),
            shown_in,
        }
    };
    Ok(leading.iter().zip(scores).map(movement).collect())
}

/// The mean well's shift, spread and skew in the features that begin at the `leading` measures; 0 without cells.
fn cell_scores(contrast: &Contrast, leading: &[usize]) -> Result<Vec<[f32; 3]>, StorageError> {
    let mut means = vec![[0.0; 3]; leading.len()];
    let total: f64 = contrast.wells.iter().map(|well| well.weight.powi(2)).sum();
    for well in contrast.wells {
        let Some(skews) = contrast.corrected.skews(well.well)? else { break };
        let changes = contrast.corrected.changes(well.well)?;
        let share = (well.weight.powi(2) / total) as f32;
        for (mean, &first) in means.iter_mut().zip(leading) {
            let own = [changes[first], changes[first + 1], skews[first / 2]];
            mean.iter_mut().zip(own).filter(|(_, own)| own.is_finite()).for_each(|(mean, own)| *mean += share * own);
        }
    }
    Ok(means)
}
