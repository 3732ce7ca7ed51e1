//! The loop that every value of a screen passes through.
//!
//! It is written on fixed-size lanes so that the compiler vectorises it, once for each instruction
//! set; the best one that the processor has is chosen at run time.

use multiversion::multiversion;

const LANES: usize = 16;

/// Thresholds counted in one sweep: as many as leave their counters in registers.
const SWEEP: usize = 4;

/// Values swept at a time. They stay in the first-level cache, and no counter can overflow.
const TILE: usize = 2048;

pub(crate) trait Float: Copy + PartialOrd + Into<f64> {
    const NAN: Self;
    fn is_present(self) -> bool;
}

impl Float for f32 {
    const NAN: Self = f32::NAN;
    fn is_present(self) -> bool {
        self.abs() < f32::INFINITY
    }
}

impl Float for f64 {
    const NAN: Self = f64::NAN;
    fn is_present(self) -> bool {
        self.abs() < f64::INFINITY
    }
}

/// Returns the number and the sum of the finite values, and adds to `at_least[i]` the number of
/// them that reach `thresholds[i]`.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512dq+popcnt", "x86_64+avx2+popcnt"))]
pub(crate) fn tally<T: Float>(values: &[T], thresholds: &[T], at_least: &mut [u64]) -> (u64, f64) {
    let (mut present, mut sum) = (0, 0.0);
    for tile in values.chunks(TILE) {
        let (whole, rest) = tile.as_chunks::<LANES>();
        let mut last = [T::NAN; LANES];
        last[..rest.len()].copy_from_slice(rest);

        let (tile_present, tile_sum) = count_and_sum(whole, &last);
        present += tile_present;
        sum += tile_sum;
        for (thresholds, at_least) in thresholds.chunks(SWEEP).zip(at_least.chunks_mut(SWEEP)) {
            let padded = std::array::from_fn(|i| thresholds.get(i).copied().unwrap_or(T::NAN));
            for (total, count) in at_least.iter_mut().zip(sweep(whole, &last, padded)) {
                *total += count;
            }
        }
    }
    (present, sum)
}

#[inline(always)]
fn count_and_sum<T: Float>(whole: &[[T; LANES]], last: &[T; LANES]) -> (u64, f64) {
    let mut counts = [0u32; LANES];
    let mut sums = [0.0; LANES];
    let mut add = |lanes: &[T; LANES]| {
        for lane in 0..LANES {
            let present = lanes[lane].is_present();
            counts[lane] += u32::from(present);
            sums[lane] += if present { lanes[lane].into() } else { 0.0 };
        }
    };
    whole.iter().for_each(&mut add);
    add(last);
    (counts.iter().sum::<u32>().into(), sums.iter().sum())
}

#[inline(always)]
fn sweep<T: Float>(whole: &[[T; LANES]], last: &[T; LANES], thresholds: [T; SWEEP]) -> [u64; SWEEP] {
    let mut counts = [[0u32; LANES]; SWEEP];
    let mut add = |lanes: &[T; LANES]| {
        for (counts, threshold) in counts.iter_mut().zip(thresholds) {
            for lane in 0..LANES {
                counts[lane] += u32::from(lanes[lane].is_present() & (lanes[lane] >= threshold));
            }
        }
    };
    whole.iter().for_each(&mut add);
    add(last);
    counts.map(|lanes| lanes.iter().sum::<u32>().into())
}
