//! Deterministic subsampling.

/// At most `count` of some items, evenly spaced.
///
/// ```
/// assert_eq!(cytofusion_stats::evenly(&[1, 2, 3, 4, 5, 6], 3), [1, 3, 5]);
/// ```
pub fn evenly<T: Copy>(all: &[T], count: usize) -> Vec<T> {
    let count = all.len().min(count);
    (0..count).map(|place| all[place * all.len() / count]).collect()
}
