//! Deterministic subsampling.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

/// At most `count` of some items, evenly spaced.
///
/// ```
/// assert_eq!(cytofusion_stats::evenly(&[1, 2, 3, 4, 5, 6], 3), [1, 3, 5]);
/// ```
pub fn evenly<T: Copy>(all: &[T], count: usize) -> Vec<T> {
    let count = all.len().min(count);
    (0..count).map(|place| all[place * all.len() / count]).collect()
}

/// At most `count` ascending places among so many `items`. Unlike evenly spaced wells, they cannot all lie in one
/// column.
pub fn places_at_random(items: usize, count: usize, seed: u64) -> Vec<usize> {
    if items <= count {
        return (0..items).collect();
    }
    let mut places = rand::seq::index::sample(&mut ChaCha8Rng::seed_from_u64(seed), items, count).into_vec();
    places.sort_unstable();
    places
}
