//! The loops that every value of a screen passes through.
//!
//! They are kept plain so that the compiler vectorises them, once for each instruction
//! set; the best one that the processor has is chosen at run time. There are no closures in them,
//! because one that is not inlined is compiled for the oldest processor. Their counters use wrapping
//! arithmetic, because an overflow check stops a loop from being vectorised.

use std::ops::{Add, Range};

use multiversion::multiversion;

/// As many values as the widest vectors hold in single precision.
pub(crate) const LANES: usize = 16;

/// The number of thresholds counted in one sweep: as many as leave their counters in registers.
const SWEEP: usize = 6;

/// The number of values swept at a time, few enough to stay in the first-level cache.
const TILE: usize = 2048;

pub(crate) trait Float: Copy + PartialOrd + Into<f64> + Add<Output = Self> {
    /// A counter as wide as the float, so that a comparison's lanes line up with the counters'.
    type Count: Copy + From<bool> + Into<u64>;
    const NAN: Self;
    const INFINITY: Self;
    const MIN: Self;

    /// Adds 1 to `count` if `condition` holds, without an overflow check.
    fn count_if(count: Self::Count, condition: bool) -> Self::Count;

    fn nearest(value: f64) -> Self;
}

macro_rules! float {
    ($float:ty, $count:ty) => {
        impl Float for $float {
            type Count = $count;
            const NAN: Self = <$float>::NAN;
            const INFINITY: Self = <$float>::INFINITY;
            const MIN: Self = <$float>::MIN;

            #[inline(always)]
            fn count_if(count: $count, condition: bool) -> $count {
                count.wrapping_add(condition.into())
            }

            #[inline(always)]
            fn nearest(value: f64) -> Self {
                value as Self
            }
        }
    };
}
float!(f32, u32);
float!(f64, u64);

/// Returns the number and the sum of the finite values, and adds to `at_least[i]` the number of
/// them that reach `thresholds[i]`.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512dq", "x86_64+avx2"))]
pub(crate) fn tally<T: Float>(values: &[T], thresholds: &[T], at_least: &mut [u64]) -> (u64, f64) {
    let mut present = 0_u64;
    let mut sum = 0.0;
    for tile in values.chunks(TILE) {
        // A finite sum shows that nothing is missing, which is the usual case.
        let mut tile_sum = sum_of::<T, false>(tile);
        let mut at_least_min = tile.len() as u64;
        let mut infinite = 0;
        if !tile_sum.is_finite() {
            tile_sum = sum_of::<T, true>(tile);
            [at_least_min, infinite] = sweep(tile, [T::MIN, T::INFINITY]);
        }
        // Cannot overflow, here or below: +∞ reaches every threshold, and no count exceeds the number of values.
        present = present.wrapping_add(at_least_min.wrapping_sub(infinite));
        sum += tile_sum;
        for (thresholds, at_least) in thresholds.chunks(SWEEP).zip(at_least.chunks_mut(SWEEP)) {
            let mut padded = [T::NAN; SWEEP];
            for (i, padded) in padded.iter_mut().enumerate() {
                *padded = *thresholds.get(i).unwrap_or(&T::NAN);
            }
            for (total, count) in at_least.iter_mut().zip(sweep(tile, padded)) {
                *total = total.wrapping_add(count.wrapping_sub(infinite));
            }
        }
    }
    (present, sum)
}

/// How many values reach each threshold. NaN reaches none.
#[inline(always)]
fn sweep<T: Float, const N: usize>(values: &[T], thresholds: [T; N]) -> [u64; N] {
    let mut counts = [T::Count::from(false); N];
    for &value in values {
        for i in 0..N {
            // Cannot overflow: a sweep counts at most `TILE` values.
            counts[i] = T::count_if(counts[i], value >= thresholds[i]);
        }
    }
    let mut widened = [0; N];
    for i in 0..N {
        widened[i] = counts[i].into();
    }
    widened
}

/// Sums the values in separate lanes, which are spelled out because the compiler may not reorder a sum of floats.
#[inline(always)]
fn sum_of<T: Float, const ONLY_FINITE: bool>(values: &[T]) -> f64 {
    let mut sums = [0.0; LANES];
    let (whole, rest) = values.as_chunks::<LANES>();
    for values in whole {
        for lane in 0..LANES {
            sums[lane] += term::<T, ONLY_FINITE>(values[lane]);
        }
    }
    let mut sum = 0.0;
    for &value in rest {
        sum += term::<T, ONLY_FINITE>(value);
    }
    sum + fold_lanes(sums, f64::add)
}

/// Combines the lanes by halves, since one long chain of steps is a fair part of a small well's time.
#[inline(always)]
pub(crate) fn fold_lanes<T: Float>(mut lanes: [T; LANES], combine: impl Fn(T, T) -> T) -> T {
    for half in [LANES / 2, LANES / 4, LANES / 8, LANES / 16] {
        for lane in 0..half {
            lanes[lane] = combine(lanes[lane], lanes[lane + half]);
        }
    }
    lanes[0]
}

#[inline(always)]
fn term<T: Float, const ONLY_FINITE: bool>(value: T) -> f64 {
    let value: f64 = value.into();
    if !ONLY_FINITE || value.abs() < f64::INFINITY { value } else { 0.0 }
}

/// Each value's bucket: `(value - low) * scale`, rounded and clamped from 0 to `last`, or 0 where that is NaN.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512dq", "x86_64+avx2"))]
pub(crate) fn buckets(values: &[f64], low: f64, scale: f64, last: u16) -> Vec<u16> {
    // Adding 2⁵² leaves a small number, rounded, in the lowest bits. Unlike a cast, it vectorises.
    const SHIFT: f64 = (1_u64 << 52) as f64;
    let mut buckets = vec![0; values.len()];
    for (bucket, value) in buckets.iter_mut().zip(values) {
        *bucket = (((value - low) * scale).max(0.0).min(last.into()) + SHIFT).to_bits() as u16;
    }
    buckets
}

/// For each of the `runs` of `values`, adds to a record of `thresholds.len() + 1` counts: the values below the first
/// threshold, between each pair, and from the last up. There must be under 255 thresholds.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512dq", "x86_64+avx2"))]
pub(crate) fn count_runs<T: Float>(values: &[T], thresholds: &[T], runs: &[Range<usize>], records: &mut [u16]) {
    // Runs are short, so the intervals are found for all at once. A missing value gets none that is counted.
    let mut intervals = vec![0_u32; values.len()];
    for (interval, &value) in intervals.iter_mut().zip(values) {
        *interval = if value >= T::MIN && value < T::INFINITY { 0 } else { 256 };
    }
    for thresholds in thresholds.chunks(SWEEP) {
        let mut padded = [T::NAN; SWEEP];
        padded[..thresholds.len()].copy_from_slice(thresholds);
        for (interval, &value) in intervals.iter_mut().zip(values) {
            for threshold in padded {
                // Cannot overflow: an interval is at most 256 plus the number of thresholds.
                *interval = interval.wrapping_add(u32::from(value >= threshold));
            }
        }
    }
    for (run, record) in runs.iter().zip(records.chunks_mut(thresholds.len() + 1)) {
        // Eight counters of one byte each share a word.
        for (eighth, counts) in record.chunks_mut(8).enumerate() {
            for some in intervals[run.clone()].chunks(255) {
                let mut word = 0_u64;
                for &interval in some {
                    // Cannot overflow: a chunk adds at most 255 to any byte.
                    word = word.wrapping_add(u64::from(interval / 8 == eighth as u32) << (interval % 8 * 8));
                }
                for (count, byte) in counts.iter_mut().zip(word.to_le_bytes()) {
                    // Cannot overflow: a run has at most `u16::MAX` values.
                    *count = count.wrapping_add(byte.into());
                }
            }
        }
    }
}

/// A piecewise linear function of the distance from a centre. Beyond a scaled distance of ½, each side has its own
/// slope.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Ramp {
    pub centre: f64,
    /// The factor that scales distances from the centre.
    pub scale: f64,
    pub slope: f32,
    /// What is added to the slope beyond ½, below the centre and above it.
    pub bends: [f32; 2],
    pub max_height: f32,
}

/// Adds to each sum the square of `ramp` at its value, rounded; or `missing` if there is no value.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512dq", "x86_64+avx2"))]
pub(crate) fn add_squares<T: Float>(values: &[T], ramp: Ramp, missing: f32, sums: &mut [u16]) {
    // Adding 2²³ leaves a small number, rounded, in the lowest bits.
    const SHIFT: f32 = (1_u32 << 23) as f32;
    let Ramp { centre, scale, slope, bends: [below, above], max_height } = ramp;
    for (sum, &value) in sums.iter_mut().zip(values) {
        let place = ((value.into() - centre) * scale) as f32;
        let distance = if place.abs() < 1e30 { place.abs() } else { 1e30 };
        let beyond = if distance > 0.5 { distance - 0.5 } else { 0.0 };
        let height = slope * distance + if place < 0.0 { below * beyond } else { above * beyond };
        let height = if height < max_height { height } else { max_height };
        let square = if value >= T::MIN && value < T::INFINITY { height * height } else { missing };
        *sum = sum.wrapping_add((square + SHIFT).to_bits() as u16);
    }
}
