//! A plate that has one value in all its wells, because its reading failed or was saturated. It would contradict
//! every hit among its replicates, so it is left out of the test.

use std::ops::Range;

use cytofusion_store::tables::Wells;
use itertools::Itertools;

/// Fewer samples than this may well be equal.
const MIN_SAMPLES: usize = 8;

/// Whether those of a `plate`'s wells that have a `value` all have the same.
pub(crate) fn is_flat(wells: &Wells, plate: Range<usize>, value: impl Fn(usize) -> f64) -> bool {
    let known = plate.filter(|&well| value(well).is_finite());
    known.clone().map(&value).all_equal() && known.filter(|&well| wells[well].is_sample()).count() >= MIN_SAMPLES
}
