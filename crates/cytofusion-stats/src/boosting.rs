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

mod split;
mod stump;
mod votes;

use self::split::{Order, Split, TIE, Weights, best_split, sums};
pub use self::stump::Stump;
pub use self::votes::Votes;

/// Trains on features whose cells are sorted once, for any number of fits.
pub struct Trainer<'a> {
    features: &'a [&'a [f64]],
    /// For each feature, the cells that have a value, in ascending order of it.
    orders: Vec<Vec<u32>>,
}

/// Sorts `features` and runs [`Trainer::train`] once.
pub fn train(features: &[&[f64]], classes: &[Option<usize>], class_count: usize, max_rules: usize) -> Vec<Stump> {
    Trainer::new(features).train(classes, class_count, max_rules)
}

impl<'a> Trainer<'a> {
    /// Each of `features` has one value for every cell.
    pub fn new(features: &'a [&'a [f64]]) -> Self {
        let order = |values: &&[f64]| {
            let mut cells: Vec<u32> =
                (0..values.len() as u32).filter(|&cell| values[cell as usize].is_finite()).collect();
            cells.sort_unstable_by(|&a, &b| values[a as usize].total_cmp(&values[b as usize]).then(a.cmp(&b)));
            cells
        };
        Self { features, orders: features.iter().map(order).collect() }
    }

    /// Learns up to `max_rules` stumps from the cells that have a class. Training stops early if a rule is perfect or
    /// no feature varies.
    pub fn train(&self, classes: &[Option<usize>], class_count: usize, max_rules: usize) -> Vec<Stump> {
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
        while stumps.len() < max_rules {
            for weights in &mut weights {
                let total: f64 = weights.iter().map(|weight| weight.abs()).sum();
                weights.iter_mut().for_each(|weight| *weight /= total);
            }
            let Some(Split { feature, last_below, gain }) = best_split(&orders, &weights) else { break };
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
            // Each class's weights add up to 1, so a gain this large leaves no error.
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
