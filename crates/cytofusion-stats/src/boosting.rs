//! Gentle boosting on stumps, as in Jones et al. 2009.
//!
//! ```
//! use cytofusion_stats::Values;
//! use cytofusion_stats::boosting::{Votes, train};
//!
//! let stumps = train(&[&[1.0, 2.0, 8.0, 9.0]], &[Some(0), Some(0), Some(1), Some(1)], 2, 10);
//! let mut votes = Votes::new(2, 3);
//! votes.add(&stumps[0], Values::F64(&[2.0, 2.1, f64::NAN]));
//! assert_eq!([0, 1, 2].map(|cell| votes.class(cell)), [Some(0), Some(1), None]);
//! ```

mod votes;

pub use self::votes::Votes;

/// Gains closer than this, relatively, differ by rounding alone, and the earlier split wins.
const TIE: f64 = 1e-12;

/// Thresholds are ruled out this many at a time.
const BLOCK: usize = 24;

/// One rule: what each class scores when a feature is above a threshold, and when it is not.
#[derive(Clone, Debug, PartialEq)]
pub struct Stump {
    pub feature: usize,
    pub threshold: f64,
    pub above: Vec<f64>,
    pub below: Vec<f64>,
}

/// Features whose cells have been put in order, once for any number of fits.
pub struct Trainer<'a> {
    features: &'a [&'a [f64]],
    /// The cells that have a value, ascending.
    orders: Vec<Vec<u32>>,
}

/// A feature's training cells, ascending, each with whether a threshold may follow it.
type Order = Vec<(u32, bool)>;

/// For each class, then cell: the weight, signed by whether the cell is of that class.
type Weights = Vec<Vec<f64>>;

pub fn train(features: &[&[f64]], classes: &[Option<usize>], class_count: usize, most_rules: usize) -> Vec<Stump> {
    Trainer::new(features).train(classes, class_count, most_rules)
}

impl<'a> Trainer<'a> {
    pub fn new(features: &'a [&'a [f64]]) -> Self {
        let order = |values: &&[f64]| {
            let mut cells: Vec<u32> =
                (0..values.len() as u32).filter(|&cell| values[cell as usize].is_finite()).collect();
            cells.sort_unstable_by(|&a, &b| values[a as usize].total_cmp(&values[b as usize]).then(a.cmp(&b)));
            cells
        };
        Self { features, orders: features.iter().map(order).collect() }
    }

    /// Learns from the cells that have a class. It stops early if a rule is perfect, or no feature varies.
    pub fn train(&self, classes: &[Option<usize>], class_count: usize, most_rules: usize) -> Vec<Stump> {
        let orders: Vec<Order> = (0..self.features.len()).map(|feature| self.order(feature, classes)).collect();
        let mut sizes = vec![0.0; class_count];
        classes.iter().flatten().for_each(|&class| sizes[class] += 1.0);
        // With two classes, the second's weights and scores mirror the first's.
        let fitted = if class_count == 2 { 1 } else { class_count };
        let start = |class: usize| {
            classes
                .iter()
                .map(|own| own.map_or(0.0, |own| if own == class { 1.0 } else { -1.0 } / sizes[own]))
                .collect()
        };
        let mut weights: Weights = (0..fitted).map(start).collect();

        let mut stumps = Vec::new();
        while stumps.len() < most_rules {
            for weights in &mut weights {
                let total: f64 = weights.iter().map(|weight| weight.abs()).sum();
                weights.iter_mut().for_each(|weight| *weight /= total);
            }
            let Some((feature, last_below, gain)) = best_split(&orders, &weights) else { break };
            let (below, above) = orders[feature].split_at(last_below + 1);
            let mut side = |cells: &[(u32, bool)]| {
                let scores = weights.iter_mut().map(|weights| {
                    let [sum, total] = sums(cells, weights);
                    let score = if total > 0.0 { sum / total } else { 0.0 };
                    let factors = [score.exp(), (-score).exp()];
                    cells.iter().for_each(|&(cell, _)| {
                        weights[cell as usize] *= factors[usize::from(weights[cell as usize] > 0.0)]
                    });
                    score
                });
                let mut scores: Vec<f64> = scores.collect();
                scores.extend((fitted < class_count).then(|| 0.0 - scores[0]));
                scores
            };
            let threshold = self.features[feature][below[last_below].0 as usize];
            stumps.push(Stump { feature, threshold, above: side(above), below: side(below) });
            // The weights of each class add up to 1, so this is J = 0.
            if gain >= fitted as f64 * (1.0 - TIE) {
                break;
            }
        }
        stumps
    }

    fn order(&self, feature: usize, classes: &[Option<usize>]) -> Order {
        let value = |cell: u32| self.features[feature][cell as usize];
        let mut order: Order = self.orders[feature]
            .iter()
            .filter(|&&cell| classes[cell as usize].is_some())
            .map(|&cell| (cell, false))
            .collect();
        for next in 1..order.len() {
            order[next - 1].1 = value(order[next].0) > value(order[next - 1].0);
        }
        order
    }
}

/// Σ w·y and Σ w.
#[inline]
fn sums(cells: &[(u32, bool)], weights: &[f64]) -> [f64; 2] {
    let sum = |[sum, total]: [f64; 2], &(cell, _): &(u32, bool)| {
        [sum + weights[cell as usize], total + weights[cell as usize].abs()]
    };
    // Two sums that do not wait for each other.
    let (pairs, last) = cells.as_chunks::<2>();
    let [even, odd] = pairs.iter().fold([[0.0; 2]; 2], |[even, odd], pair| [sum(even, &pair[0]), sum(odd, &pair[1])]);
    last.iter().fold([even[0] + odd[0], even[1] + odd[1]], sum)
}

/// The feature, the last cell below the threshold, and the gain: J is the total weight less that.
/// A cell without a value gains nothing.
fn best_split(orders: &[Order], weights: &Weights) -> Option<(usize, usize, f64)> {
    let everyone: Vec<f64> = weights.iter().map(|weights| weights.iter().sum()).collect();
    let cells = weights[0].iter().filter(|&&weight| weight != 0.0).count();
    let (mut best, mut to_beat) = (None, -1.0);
    // For each class, the sums of: all cells with a value, those before a block, and those up to its end.
    let mut sides = vec![[[0.0; 2]; 3]; weights.len()];
    for (feature, order) in orders.iter().enumerate() {
        for ((side, weights), &sum) in sides.iter_mut().zip(weights).zip(&everyone) {
            *side = [if order.len() == cells { [sum, 1.0] } else { sums(order, weights) }, [0.0; 2], [0.0; 2]];
        }
        for (block, first) in order.chunks(BLOCK).zip((0..).step_by(BLOCK)) {
            let mut bound = 0.0;
            for ([all, before, after], weights) in sides.iter_mut().zip(weights) {
                let [sum, total] = sums(block, weights);
                (*before, *after) = (*after, [after[0] + sum, after[1] + total]);
                // The gain is convex in the weights of the positive and of the negative cells below
                // the threshold, so nothing in the block beats taking none, either or both.
                let (positive, negative) = ((total + sum) / 2.0, (total - sum) / 2.0);
                let corners = [
                    *before,
                    [before[0] + positive, before[1] + positive],
                    [before[0] - negative, before[1] + negative],
                    *after,
                ];
                bound += corners
                    .into_iter()
                    .map(|below| gain(below, *all))
                    .fold(0.0, |most, gain| if gain > most { gain } else { most });
            }
            for (place, &(cell, may_split)) in block.iter().enumerate().take(if bound > to_beat { BLOCK } else { 0 }) {
                let mut total = 0.0;
                for ([all, below, _], weights) in sides.iter_mut().zip(weights) {
                    *below = [below[0] + weights[cell as usize], below[1] + weights[cell as usize].abs()];
                    total += gain(*below, *all);
                }
                if total > to_beat && may_split {
                    (best, to_beat) = (Some((feature, first + place, total)), total * (1.0 + TIE));
                }
            }
        }
    }
    best
}

/// (Σ w·y)² / Σ w, over both sides.
#[inline(always)]
fn gain(below: [f64; 2], all: [f64; 2]) -> f64 {
    // The difference of two sums may be rounding error alone.
    let (lower, upper) = (below[1] + 1e-15, (all[1] - below[1]).abs() + 1e-15);
    (below[0].powi(2) * upper + (all[0] - below[0]).powi(2) * lower) / (lower * upper)
}
