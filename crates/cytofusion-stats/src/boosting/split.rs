//! The search for the feature and threshold that lower the weighted squared error most.

/// Gains with a relative difference below this differ by rounding alone, and the earlier split wins.
pub(super) const TIE: f64 = 1e-12;

/// Candidate thresholds are bounded, and if possible skipped, in blocks of this many.
const BLOCK: usize = 24;

/// The training cells in ascending order of one feature, each with whether a threshold may follow it.
pub(super) type Order = Vec<(u32, bool)>;

/// The cells' weights, by class and then by cell. A weight is negative if the cell is not of that class.
pub(super) type Weights = Vec<Vec<f64>>;

/// The sums of the signed weights and of the absolute weights of `cells`: Σ w·y and Σ w.
#[inline]
pub(super) fn sums(cells: &[(u32, bool)], weights: &[f64]) -> [f64; 2] {
    let sum = |[sum, total]: [f64; 2], &(cell, _): &(u32, bool)| {
        [sum + weights[cell as usize], total + weights[cell as usize].abs()]
    };
    // Even and odd cells are summed apart, so that the additions do not wait for each other.
    let (pairs, last) = cells.as_chunks::<2>();
    let [even, odd] = pairs.iter().fold([[0.0; 2]; 2], |[even, odd], pair| [sum(even, &pair[0]), sum(odd, &pair[1])]);
    last.iter().fold([even[0] + odd[0], even[1] + odd[1]], sum)
}

/// Where a stump divides the training cells.
pub(super) struct Split {
    pub feature: usize,
    /// The place in the feature's [`Order`] of the last cell below the threshold.
    pub last_below: usize,
    /// The weighted squared error is the total weight less this gain.
    pub gain: f64,
}

/// One class's [`sums`] over three sets of a feature's cells.
#[derive(Clone, Copy, Default)]
struct ClassSums {
    /// All cells that have a value.
    all: [f64; 2],
    /// The cells before the current block of thresholds, and the cells up to that block's end.
    before: [f64; 2],
    after: [f64; 2],
}

/// The split with the largest gain, or `None` if no feature varies. A cell without a value gains nothing.
pub(super) fn best_split(orders: &[Order], weights: &Weights) -> Option<Split> {
    let signed_totals: Vec<f64> = weights.iter().map(|weights| weights.iter().sum()).collect();
    let cells = weights[0].iter().filter(|&&weight| weight != 0.0).count();
    let mut best = None;
    let mut to_beat = -1.0;
    let mut sides = vec![ClassSums::default(); weights.len()];
    for (feature, order) in orders.iter().enumerate() {
        for ((side, weights), &sum) in sides.iter_mut().zip(weights).zip(&signed_totals) {
            let all = if order.len() == cells { [sum, 1.0] } else { sums(order, weights) };
            *side = ClassSums { all, ..ClassSums::default() };
        }
        for (block, first) in order.chunks(BLOCK).zip((0..).step_by(BLOCK)) {
            let mut bound = 0.0;
            for (ClassSums { all, before, after }, weights) in sides.iter_mut().zip(weights) {
                let [sum, total] = sums(block, weights);
                (*before, *after) = (*after, [after[0] + sum, after[1] + total]);
                // The gain is convex in the weights of the positive and of the negative cells below
                // the threshold, so nothing in the block beats taking none, either or both.
                let positive = (total + sum) / 2.0;
                let negative = (total - sum) / 2.0;
                let corners = [
                    *before,
                    [before[0] + positive, before[1] + positive],
                    [before[0] - negative, before[1] + negative],
                    *after,
                ];
                bound += corners
                    .into_iter()
                    .map(|below| gain(below, *all))
                    .fold(0.0, |max, gain| if gain > max { gain } else { max });
            }
            for (place, &(cell, may_split)) in block.iter().enumerate().take(if bound > to_beat { BLOCK } else { 0 }) {
                let mut total = 0.0;
                for (ClassSums { all, before: below, .. }, weights) in sides.iter_mut().zip(weights) {
                    *below = [below[0] + weights[cell as usize], below[1] + weights[cell as usize].abs()];
                    total += gain(*below, *all);
                }
                if total > to_beat && may_split {
                    best = Some(Split { feature, last_below: first + place, gain: total });
                    to_beat = total * (1.0 + TIE);
                }
            }
        }
    }
    best
}

/// The gain of a split: (Σ w·y)² / Σ w, added over the two sides of the threshold.
#[inline(always)]
fn gain(below: [f64; 2], all: [f64; 2]) -> f64 {
    // The small constant guards against a side whose weight is zero or rounding error alone.
    let lower = below[1] + 1e-15;
    let upper = (all[1] - below[1]).abs() + 1e-15;
    (below[0].powi(2) * upper + (all[0] - below[0]).powi(2) * lower) / (lower * upper)
}
