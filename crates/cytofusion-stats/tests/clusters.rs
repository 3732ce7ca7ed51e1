//! Cutting a dendrogram.

use cytofusion_stats::clustering::Dendrogram;
use itertools::iproduct;

/// Three blocks of three items, with a similarity of 0.9 within each. The first two are `between` alike.
fn blocks(between: f32) -> Dendrogram {
    let similarity = |(a, b): (usize, usize)| match (a / 3, b / 3) {
        _ if a == b => 1.0,
        (a, b) if a == b => 0.9,
        (0, 1) | (1, 0) => between,
        _ => 0.55,
    };
    Dendrogram::of(&iproduct!(0..9, 0..9).map(similarity).collect::<Vec<_>>(), 9)
}

fn count(numbers: &[usize]) -> usize {
    numbers.iter().copied().max().unwrap()
}

#[test]
fn blocks_with_a_clear_gap_stay_apart() {
    assert_eq!(count(&blocks(0.6).cut(0.5, None)), 1);
    assert_eq!(count(&blocks(0.6).cut(0.5, Some(0.2))), 3);
    assert_eq!(blocks(0.8).cut(0.5, Some(0.2)), [1, 1, 1, 1, 1, 1, 2, 2, 2]);
}
