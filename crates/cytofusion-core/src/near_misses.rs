//! Names that were probably meant to be the same.

use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;

/// The sets of `names` that differ only in case, spacing, punctuation or Unicode form, each with the commonest first.
///
/// ```
/// let names = ["dmso", "DMSO", "DMSO", "taxol", "0.1 µM", "01 µM", "0.1 μM"];
/// assert_eq!(cytofusion_core::near_misses(names), [["0.1 µM", "0.1 μM"], ["DMSO", "dmso"]]);
/// ```
pub fn near_misses<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<Vec<&'a str>> {
    let counts = names.into_iter().counts();
    let commonest_first = counts.iter().sorted_by_key(|&(name, count)| (std::cmp::Reverse(count), name));
    let sets = commonest_first.map(|(name, _)| *name).into_group_map_by(|name| essence(name));
    sets.into_iter()
        .filter(|(essence, set)| !essence.is_empty() && set.len() > 1)
        .map(|(_, set)| set)
        .sorted()
        .collect()
}

/// The letters and digits of a name, and the marks that change a number or a sign: `0.1`, `1:10`, `GFP+`.
fn essence(name: &str) -> String {
    let letters = name.nfkc().flat_map(char::to_lowercase).collect_vec();
    let is_digit = |place: Option<usize>| place.and_then(|place| letters.get(place)).is_some_and(char::is_ascii_digit);
    let kept = letters.iter().enumerate().filter_map(|(place, &letter)| match letter {
        _ if letter.is_alphanumeric() || letter == '+' => Some(letter),
        _ if is_digit(place.checked_sub(1)) && is_digit(Some(place + 1)) => Some('.'),
        _ => None,
    });
    kept.collect()
}
