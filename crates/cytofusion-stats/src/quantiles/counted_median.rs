//! The median by counting, which a processor does many values at a time. Selection moves them one by one.
//!
//! Each sweep counts the values below a guess, and the next guess is interpolated from the counts on both sides.

use multiversion::multiversion;

use crate::kernel::{Float, LANES, fold_lanes};

/// Values that need more sweeps than this are spread so oddly that selection is quicker.
const MAX_SWEEPS: usize = 12;

/// The values on the two sides of a threshold. NaN is on neither.
struct ThresholdSides<T> {
    below: usize,
    greatest_below: T,
    least_above: T,
}

/// The two middle values, which are the same one if the count is odd. `None` if selection must find them.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512dq", "x86_64+avx2"))]
pub(super) fn middle_values<T: Float>(values: &[T]) -> Option<[T; 2]> {
    let (whole, rest) = values.as_chunks::<LANES>();
    let mut last = [T::NAN; LANES];
    last[..rest.len()].copy_from_slice(rest);

    let Range { count, mut low, mut high, mean } = range(whole, &last);
    if !mean.is_finite() {
        return None;
    }
    // Both middle values lie from `low` to `high`. `below` counts the values under `low`, and `up_to` those up to
    // `high`.
    let mut below = 0;
    let mut up_to = count;
    let mut guess = mean;
    for _ in 0..MAX_SWEEPS {
        if low == high {
            return Some([low, high]);
        }
        // A threshold above `low` and not above `high` always moves one of them.
        let threshold = T::nearest(guess);
        let threshold = if low < threshold && threshold < high { threshold } else { high };
        let split = split(whole, &last, threshold);
        match (2 * split.below) as isize - count as isize {
            0 => return Some([split.greatest_below, split.least_above]),
            -1 => return Some([split.least_above; 2]),
            1 => return Some([split.greatest_below; 2]),
            ..0 => (low, below) = (split.least_above, split.below),
            _ => (high, up_to) = (split.greatest_below, split.below),
        }
        let share = (count as f64 / 2.0 - below as f64) / (up_to - below) as f64;
        guess = low.into() + share * (high.into() - low.into());
    }
    None
}

/// The count, extremes and mean of the values that are not NaN.
struct Range<T> {
    count: usize,
    low: T,
    high: T,
    /// Only roughly right, and not finite if there are no values or some are infinite.
    mean: f64,
}

#[inline(always)]
fn range<T: Float>(whole: &[[T; LANES]], last: &[T; LANES]) -> Range<T> {
    let zero = T::nearest(0.0);
    let mut counts = [T::Count::from(false); LANES];
    let mut sums = [zero; LANES];
    let mut lows = [T::INFINITY; LANES];
    let mut highs = [T::MIN; LANES];
    for part in [whole, std::slice::from_ref(last)] {
        for values in part {
            for lane in 0..LANES {
                let value = values[lane];
                let is_number = value <= T::INFINITY;
                counts[lane] = T::count_if(counts[lane], is_number);
                sums[lane] = sums[lane] + if is_number { value } else { zero };
                lows[lane] = lesser(value, lows[lane]);
                highs[lane] = greater(value, highs[lane]);
            }
        }
    }
    let count = total::<T>(counts);
    Range {
        count,
        low: fold_lanes(lows, lesser),
        high: fold_lanes(highs, greater),
        mean: fold_lanes(sums, T::add).into() / count as f64,
    }
}

#[inline(always)]
fn split<T: Float>(whole: &[[T; LANES]], last: &[T; LANES], threshold: T) -> ThresholdSides<T> {
    let mut counts = [T::Count::from(false); LANES];
    let mut greatest = [T::MIN; LANES];
    let mut least = [T::INFINITY; LANES];
    for part in [whole, std::slice::from_ref(last)] {
        for values in part {
            for lane in 0..LANES {
                let value = values[lane];
                counts[lane] = T::count_if(counts[lane], value < threshold);
                greatest[lane] = greater(if value < threshold { value } else { T::MIN }, greatest[lane]);
                least[lane] = lesser(if value < threshold { T::INFINITY } else { value }, least[lane]);
            }
        }
    }
    ThresholdSides {
        below: total::<T>(counts),
        greatest_below: fold_lanes(greatest, greater),
        least_above: fold_lanes(least, lesser),
    }
}

/// The lesser of two values, or `kept` if `value` is NaN, as in [`greater`]. Unlike `min`, it is one instruction.
#[inline(always)]
fn lesser<T: Float>(value: T, kept: T) -> T {
    if value < kept { value } else { kept }
}

#[inline(always)]
fn greater<T: Float>(value: T, kept: T) -> T {
    if value > kept { value } else { kept }
}

#[inline(always)]
fn total<T: Float>(counts: [T::Count; LANES]) -> usize {
    let mut total = 0_u64;
    for count in counts {
        // Cannot overflow: the total is at most the number of values.
        total = total.wrapping_add(count.into());
    }
    total as usize
}
