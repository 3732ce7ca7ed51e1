//! Tests of one number for each well, with the hit test's care about plates.
//!
//! A block is the wells that share controls on one plate. Its inactive wells show its patterns of position and its
//! noise. A treatment must then differ from the controls and from the library's inactive wells, by more than the
//! replicates of inactive treatments do together.

mod levelling;

use std::collections::BTreeMap;

use itertools::Itertools;

pub use self::levelling::{Baseline, Layout, Levelled, Site};
use crate::hits::MIN_SPARE_WELLS;
use crate::student::two_sided_p;

/// Wells' variances differ as much as estimates with this many degrees of freedom do, which gives heavy tails.
const WELL_DF: f64 = 8.0;

/// A block's variance is drawn toward that of all blocks, which counts for this many wells.
const PRIOR_WELLS: f64 = 4.0;

/// One well's value after [`Layout::level`].
#[derive(Clone, Copy, Debug)]
pub struct Residual {
    pub block: usize,
    /// The well's distance from the controls, without any pattern of position.
    pub from_controls: f64,
    /// The inverse of the well's variance, scaled so that an ordinary well has 1.
    pub precision: f64,
}

/// How some wells differ from inactive ones.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effect {
    /// The mean distance from the nearer baseline, in standard deviations of inactive wells; 0 between the two.
    pub z: f64,
    /// The strictly standardised mean difference from the controls.
    pub ssmd: f64,
    pub p_value: Option<f64>,
}

/// The noise of one readout over a screen.
pub struct ReadoutTest {
    blocks: Vec<Option<Levelled>>,
    /// For each block, the standard deviation of a well.
    sds: Vec<f64>,
    df: f64,
    /// The share of a well's variance that its replicates have in common with it.
    shared: f64,
    /// The variance of the controls, as a share of that of all inactive wells.
    control_variance: f64,
}

impl ReadoutTest {
    /// `min_sd` is the least noise that counting cells leaves. `inactive` has the wells of each inactive treatment, or of
    /// each position of the controls.
    pub fn new(blocks: Vec<Option<Levelled>>, min_sd: f64, inactive: &[Vec<Residual>]) -> Self {
        let df: f64 = blocks.iter().flatten().map(|block| block.df).sum();
        let pooled = blocks.iter().flatten().map(|block| block.squares).sum::<f64>() / df;
        let sd =
            |block: &Levelled| ((block.squares + PRIOR_WELLS * pooled) / (block.df + PRIOR_WELLS)).sqrt().max(min_sd);
        let sds = blocks.iter().map(|block| block.as_ref().map_or(f64::NAN, sd)).collect();
        let control_df: f64 = blocks.iter().flatten().map(|block| block.controls.wells - 1.0).sum();
        let of_controls = blocks.iter().flatten().map(|block| block.control_squares).sum::<f64>() / control_df;
        let ratio = of_controls.max(min_sd * min_sd) / pooled.max(min_sd * min_sd);
        let control_variance = if control_df >= 2.0 && ratio > 0.0 { ratio } else { 1.0 };
        let mut test = Self { blocks, sds, df, shared: 0.0, control_variance };

        let (mut products, mut pairs) = (0.0, 0.0);
        for wells in inactive {
            let z = wells.iter().filter_map(|well| test.standardised(well));
            let z =
                z.map(|[from_controls, from_library]| if from_library.is_nan() { from_controls } else { from_library });
            let z = z.map(|z| z.clamp(-3.5, 3.5)).collect_vec();
            products += z.iter().sum::<f64>().powi(2) - z.iter().map(|z| z * z).sum::<f64>();
            pairs += (z.len() * z.len().saturating_sub(1)) as f64;
        }
        test.shared = if pairs > 0.0 { (products / pairs).clamp(0.0, 1.0) } else { 0.0 };
        test
    }

    /// The standard deviation of a block's inactive wells.
    pub fn sd(&self, block: usize) -> Option<f64> {
        Some(self.sds[block]).filter(|sd| *sd > 0.0)
    }

    /// How far a block's inactive samples lie from its controls; 0 if it has no library.
    pub fn library_offset(&self, block: usize) -> f64 {
        self.blocks[block].as_ref().and_then(|block| block.library).map_or(0.0, |library| library.centre)
    }

    /// A well's distances from the controls and from the library, which is NaN if there is none.
    fn standardised(&self, well: &Residual) -> Option<[f64; 2]> {
        let (block, sd) = (self.blocks[well.block].as_ref()?, self.sd(well.block)?);
        let library = block.library.map_or(f64::NAN, |library| library.centre);
        well.from_controls.is_finite().then(|| [well.from_controls / sd, (well.from_controls - library) / sd])
    }

    /// Tests the replicates `wells`. `None` if none has a value and something to be compared with.
    pub fn effect(&self, wells: &[Residual]) -> Option<Effect> {
        let wells = wells.iter().filter_map(|well| Some((well, self.standardised(well)?))).collect_vec();
        let weight: f64 = wells.iter().map(|(well, _)| well.precision).sum();
        let spare = wells.len().checked_sub(1)? as f64;
        let mut block_shares = BTreeMap::new();
        wells.iter().for_each(|(well, _)| *block_shares.entry(well.block).or_insert(0.0) += well.precision / weight);

        let against = |uses_library: bool| {
            let z = |[of_controls, of_library]: [f64; 2]| {
                if uses_library && !of_library.is_nan() { of_library } else { of_controls }
            };
            let mean = wells.iter().map(|&(well, both)| well.precision * z(both)).sum::<f64>() / weight;
            let squares = wells.iter().map(|&(well, both)| well.precision * (z(both) - mean).powi(2)).sum::<f64>();
            // Replicates that disagree raise their own variance, so one well cannot carry the others.
            let variance = (WELL_DF * (1.0 - self.shared) + squares) / (WELL_DF + spare);
            let of_baseline = |(&block, share): (&usize, &f64)| {
                let block = self.blocks[block].as_ref()?;
                Some(share * share / block.library.filter(|_| uses_library).unwrap_or(block.controls).wells)
            };
            let error = self.shared + variance / weight + block_shares.iter().filter_map(of_baseline).sum::<f64>();
            (mean, mean / error.sqrt(), if spare > 0.0 { squares / spare } else { self.control_variance })
        };
        let ((mean, t, own_variance), (other_mean, other_t, _)) = (against(false), against(true));
        let nearer = |a: f64, b: f64| if a * b <= 0.0 { 0.0 } else { a.abs().min(b.abs()).copysign(a) };
        let has_enough = self.df >= MIN_SPARE_WELLS as f64;
        Some(Effect {
            z: nearer(mean, other_mean),
            ssmd: mean / (self.control_variance + own_variance).sqrt(),
            p_value: two_sided_p(nearer(t, other_t), (WELL_DF + spare).min(self.df)).filter(|_| has_enough),
        })
    }
}

/// The least-squares slope of a time course, and the area under it by trapezoids. `points` are times and values, in
/// order of time. `None` with under two times.
///
/// ```
/// assert_eq!(cytofusion_stats::readouts::slope_and_area(&[(0.0, 1.0), (1.0, 3.0), (3.0, 7.0)]), Some((2.0, 12.0)));
/// ```
pub fn slope_and_area(points: &[(f64, f64)]) -> Option<(f64, f64)> {
    let count = points.len() as f64;
    let total = points.iter().map(|point| point.0).sum::<f64>();
    // Times are centred at `count` times their size, which keeps whole numbers whole.
    let centred = || points.iter().map(|&(time, value)| (count * time - total, value));
    let spread: f64 = centred().map(|(time, _)| time * time).sum();
    let slope = count * centred().map(|(time, value)| time * value).sum::<f64>() / spread;
    let area = points.iter().tuple_windows().map(|(a, b)| (b.0 - a.0) * a.1.midpoint(b.1)).sum();
    (spread > 0.0).then_some((slope, area))
}
