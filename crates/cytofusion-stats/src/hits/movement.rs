//! Which features of a treatment moved most, and how.

use super::Scorer;
use super::residuals::Residuals;
use super::unit::Unit;

const MOST_LEADERS: usize = 10;

/// A feature has moved if its chi-square is this many standard deviations above its mean.
const LEAST_Z: f64 = 3.0;

/// The share of the reference's cells that make each end of its distribution.
const END: f64 = 0.2;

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
}

#[derive(Clone, Copy, Debug)]
pub struct Movement {
    pub feature: usize,
    pub change: Change,
    /// The feature's chi-square, in standard deviations above what its noise explains.
    pub z: f64,
    /// The change of the cells' mean rank among the reference's, from −0.5 to 0.5.
    pub shift: f64,
}

/// The strongest first.
#[derive(Clone, Default)]
pub(super) struct Leaders(pub Vec<Movement>);

impl Leaders {
    #[inline]
    pub fn consider(
        &mut self,
        feature: usize,
        excess: f64,
        df: f64,
        unit: &Unit,
        scorer: &Scorer,
        residuals: &Residuals,
    ) {
        let least = self.0.get(MOST_LEADERS - 1).map_or(LEAST_Z, |last| last.z);
        let variance = 2.0 * df.max(1.0);
        if excess > 0.0 && excess * excess >= least * least * variance {
            let (change, shift) = describe(unit, scorer, residuals);
            self.merge(Self(vec![Movement { feature, change, z: excess / variance.sqrt(), shift }]));
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
        self.0.sort_by(|a, b| b.z.total_cmp(&a.z).then(a.feature.cmp(&b.feature)));
        self.0.truncate(MOST_LEADERS);
    }
}

fn describe(unit: &Unit, scorer: &Scorer, residuals: &Residuals) -> (Change, f64) {
    // What the cells gained, as shares: at each end, and in each outermost 5%.
    let (mut ends, mut tails, mut shift, mut weights) = ([0.0; 2], [0.0; 2], 0.0, 0.0);
    for term in unit.terms.iter().filter(|term| residuals.wells[term.well].is_some()) {
        let Some(surface) = scorer.surfaces.places[term.well].surface else { continue };
        let mut below = 0.0;
        for (gain, share) in residuals.unscaled(term.well, surface).zip(residuals.shares(surface)) {
            let (rank, gain) = (below + share / 2.0, term.weight * gain);
            let (side, from_end) = (usize::from(rank > 0.5), rank.min(1.0 - rank));
            ends[side] += if from_end < END { gain } else { 0.0 };
            tails[side] += if from_end < END / 8.0 { gain } else { 0.0 };
            shift += gain * (rank - 0.5);
            below += share;
        }
        weights += term.weight;
    }
    let ([low, high], shift) = (ends.map(|gain| gain / weights), shift / weights);
    // The whole of the other end is too noisy to overrule a gain in one far tail.
    let [least, most] = [tails[0].min(tails[1]), tails[0].max(tails[1])].map(|gain| gain / weights);
    if most < 0.25 && most > 0.8 * low.max(high) && most > 3.0 * least.abs() {
        return (if tails[1] > tails[0] { Change::UpperTail } else { Change::LowerTail }, shift);
    }
    let is_both_ways = low * high > 0.0 && low.abs().min(high.abs()) > low.abs().max(high.abs()) / 3.0;
    let tail = tails[usize::from(shift > 0.0)] / weights;
    let is_minority = tail < 0.25 && tail > 0.8 * low.max(high);
    let change = match (is_both_ways, shift > 0.0, is_minority) {
        (true, ..) if high > 0.0 => Change::Wider,
        (true, ..) => Change::Narrower,
        (false, true, true) => Change::UpperTail,
        (false, true, false) => Change::Up,
        (false, false, true) => Change::LowerTail,
        (false, false, false) => Change::Down,
    };
    (change, shift)
}
