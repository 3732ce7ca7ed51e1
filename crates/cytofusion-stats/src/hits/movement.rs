//! Which features of a treatment moved most, and how.

use itertools::Itertools;

use super::noise::{Deviation, Noise, dot, nearer_zero};
use crate::ranks::RANK_SCALE;

const MAX_MOVEMENTS: usize = 10;

/// A feature has moved if the mean of the wells is this many standard errors from the baseline.
const MIN_SIGNIFICANCE: f64 = 3.0;

/// A well contradicts a movement if it is this many standard deviations the other way.
const CONTRADICTION: f32 = 2.0;

/// A cell that moves into a tail adds about this much to its spread score.
const SPREAD_OF_TAIL: f64 = 3.3;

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

    /// Classifies a change. `balance` is the share of cells that the upper tail gained, less the share that the lower
    /// tail gained.
    fn of(shift: f64, spread: f64, balance: f64) -> Self {
        let in_tails = spread / SPREAD_OF_TAIL;
        if spread > 0.9 * shift.abs() && balance.abs() < 0.5 * in_tails {
            Self::Wider
        } else if spread > 0.9 * shift.abs() && balance.abs() < 0.35 {
            if balance > 0.0 { Self::UpperTail } else { Self::LowerTail }
        } else if spread < -shift.abs() {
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
    pub feature: usize,
    pub change: Change,
    /// How far the mean well moved, in standard deviations of inactive wells. It is below 0 for down or narrower.
    pub z: f64,
    /// The change of the cells' mean rank among the reference's, from −0.5 to 0.5.
    pub shift: f64,
    /// The shift and the spread together, in standard deviations of reference cells, less what noise adds.
    pub(super) size: f64,
}

/// The weighted mean of a treatment's wells. Unlike the test of replicates, it clips none of them.
pub(super) struct MeanChange<'a> {
    noise: &'a Noise<'a>,
    /// The sums of the wells' z times their weights, and of their differences times their squared weights.
    z_sums: Vec<f32>,
    sums: Vec<f32>,
    weights: f64,
    squared_weights: f64,
    /// What inactive wells would give as the variance of one of `z_sums`, and as their weighted sum of squares.
    variance: f64,
    expected_square: f64,
}

impl<'a> MeanChange<'a> {
    pub fn new(noise: &'a Noise<'a>) -> Self {
        let at = noise.blocks.coordinates;
        let (z_sums, sums) = (vec![0.0; at.tested()], vec![0.0; at.all()]);
        Self { noise, z_sums, sums, weights: 0.0, squared_weights: 0.0, variance: 0.0, expected_square: 0.0 }
    }

    pub fn add(&mut self, well: &Deviation, expected_square: f64) {
        let weight = well.weight as f32;
        self.z_sums.iter_mut().zip(&well.z).for_each(|(sum, z)| *sum += weight * z);
        self.sums.iter_mut().zip(&well.difference.values).for_each(|(sum, value)| *sum += weight * weight * value);
        self.weights += well.weight;
        self.squared_weights += well.weight.powi(2);
        self.variance += well.weight.powi(2);
        self.expected_square += well.weight.powi(2) * expected_square;
    }

    /// Widens what is expected of inactive wells, once all are added, by their correlation with each other.
    pub fn add_correlation(&mut self, correlation: f64) {
        let widening = 1.0 + correlation * (self.weights.powi(2) / self.squared_weights - 1.0);
        self.variance *= widening;
        self.expected_square *= widening;
    }

    pub fn score(&self) -> f64 {
        self.noise.weighted_square(&self.z_sums) / self.expected_square
    }

    pub fn similarity_to_others(&self, well: &Deviation) -> Option<f64> {
        let others = self.z_sums.iter().zip(&well.z).map(|(sum, z)| sum - well.weight as f32 * z).collect_vec();
        let product = dot(&others.iter().zip(&well.z).map(|(other, z)| other * z).collect_vec(), &self.noise.weights);
        Some(product / (self.noise.weighted_square(&others) * well.square).sqrt()).filter(|cosine| cosine.is_finite())
    }

    /// Whether a well moved the way of the first of `movements`, and contradicts none of the others.
    pub fn is_borne_out(&self, movements: &[Movement], well: &Deviation) -> bool {
        let at = self.noise.blocks.coordinates;
        let along = |moved: &Movement| {
            let is_of_spread = matches!(moved.change, Change::Wider | Change::Narrower);
            let (shift, spread) = (at.shift(moved.feature), at.spread(moved.feature));
            let is_of_tail = matches!(moved.change, Change::UpperTail | Change::LowerTail);
            let coordinate = if is_of_spread || is_of_tail && self.z_sums[spread].abs() > self.z_sums[shift].abs() {
                spread
            } else {
                shift
            };
            well.z[coordinate] * self.z_sums[coordinate].signum()
        };
        movements.first().is_none_or(|first| along(first) > 0.0)
            && movements.iter().all(|moved| along(moved) > -CONTRADICTION)
    }

    /// The mean z of each coordinate, scaled so that plain products weigh the features as the test does.
    pub fn weighted_z(&self) -> Vec<f32> {
        self.z_sums
            .iter()
            .zip(&self.noise.weights)
            .map(|(sum, weight)| sum * weight.sqrt() / self.weights as f32)
            .collect()
    }

    /// The cosine between two changes, as it would be without their noise.
    pub fn similarity_to(&self, other: &Self) -> f64 {
        let signal = |change: &Self| {
            let square = self.noise.weighted_square(&change.z_sums);
            (square - change.expected_square).max(square / 10.0)
        };
        let products = self.z_sums.iter().zip(&other.z_sums).map(|(own, other)| own * other).collect_vec();
        dot(&products, &self.noise.weights) / (signal(self) * signal(other)).sqrt()
    }

    /// What two changes have in common: in each coordinate the smaller, or nothing where they go opposite ways.
    pub fn shared_with(&self, other: &Self) -> Self {
        let shared = |own: &[f32], own_total: f64, theirs: &[f32], their_total: f64| {
            own.iter().zip(theirs).map(|(a, b)| nearer_zero(a / own_total as f32, b / their_total as f32)).collect()
        };
        let variance = |change: &Self| change.variance / change.weights.powi(2);
        Self {
            z_sums: shared(&self.z_sums, self.weights, &other.z_sums, other.weights),
            sums: shared(&self.sums, self.squared_weights, &other.sums, other.squared_weights),
            weights: 1.0,
            squared_weights: 1.0,
            // That both of two changes reach a size is as rare as that one with half the variance does.
            variance: variance(self).max(variance(other)) / 2.0,
            ..Self::new(self.noise)
        }
    }

    /// The features that moved most. The first is given however little it moved.
    pub fn movements(&self) -> Vec<Movement> {
        let at = self.noise.blocks.coordinates;
        let square = |feature: usize| self.z_sums[at.shift(feature)].powi(2) + self.z_sums[at.spread(feature)].powi(2);
        let squares = (0..at.features).map(|feature| (f64::from(square(feature)) / self.variance, feature));
        let leading = squares
            .filter(|(square, _)| *square > 0.0)
            .k_largest_by(MAX_MOVEMENTS, |a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)))
            .enumerate()
            .filter(|&(rank, (square, _))| rank == 0 || square - 1.0 > MIN_SIGNIFICANCE.powi(2));
        leading.map(|(_, (_, feature))| self.movement(feature)).collect()
    }

    fn movement(&self, feature: usize) -> Movement {
        let at = self.noise.blocks.coordinates;
        let mean = |coordinate: usize| f64::from(self.sums[coordinate]) / self.squared_weights;
        let z_sum = |coordinate: usize| f64::from(self.z_sums[coordinate]);
        let without_noise =
            |coordinate: usize| mean(coordinate).powi(2) * (1.0 - self.variance / z_sum(coordinate).powi(2)).max(0.0);
        let (shift, spread) = (at.shift(feature), at.spread(feature));
        let change = Change::of(mean(shift), mean(spread), mean(at.tail_balance(feature)));
        let sign = if matches!(change, Change::Down | Change::LowerTail | Change::Narrower) { -1.0 } else { 1.0 };
        Movement {
            feature,
            change,
            z: sign * z_sum(shift).abs().max(z_sum(spread).abs()) / self.weights,
            shift: (mean(shift) / RANK_SCALE).clamp(-0.5, 0.5),
            size: (without_noise(shift) + without_noise(spread)).sqrt(),
        }
    }
}
