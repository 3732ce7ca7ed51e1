//! Columns that say where a cell lies. They show it by their words, or by coming in pairs that spread evenly.

use std::collections::HashMap;

use itertools::Itertools;

use super::sample::ScreenSample;
use crate::columns::{KNOWN, words_of};

/// Fewer cells do not show the shape of a distribution.
const MIN_ROWS: usize = 100;

/// The middle half of the values covers at least this share of the range of the middle 98%. The share is 0.51 for
/// cells in a square image, 0.43 in a round well, and 0.29 or less for a bell-shaped or skewed measurement.
const MIN_EVENNESS: f64 = 0.38;

/// An object's width and height go together, and its x and y do not.
const MAX_CORRELATION: f64 = 0.3;

/// Two scores or flags are no coordinates, however evenly they spread.
const MIN_DISTINCT_VALUES: usize = 20;

/// The `features` that are really coordinates. Cells are read only if `may_read` is set.
pub(super) fn find(sample: &ScreenSample, features: &[usize], may_read: bool) -> Vec<usize> {
    let name = |column: usize| sample.screen.catalog.columns[column].name.as_str();
    let (mut found, others): (Vec<usize>, Vec<usize>) =
        features.iter().partition(|&&column| is_named_as_coordinate(name(column)));
    if !may_read || sample.rows < MIN_ROWS {
        return found;
    }

    let by_name: HashMap<String, usize> = others.iter().map(|&column| (name(column).to_lowercase(), column)).collect();
    let partner = |column: usize, across: &str, down: &str| {
        let name = name(column).to_lowercase();
        let replaced = |(at, _): (usize, &str)| format!("{}{down}{}", &name[..at], &name[at + across.len()..]);
        name.match_indices(across).map(replaced).find_map(|other| by_name.get(&other).copied())
    };
    let pair_of = |&column: &usize| {
        KNOWN.coordinates.pairs.iter().find_map(|[across, down]| Some([column, partner(column, across, down)?]))
    };
    let paired = others.iter().filter_map(pair_of).flatten().collect_vec();
    let spread = sample.pick("coordinates", &paired, || {
        let values = sample.read(&paired)?.values;
        Ok(values.chunks(2).flat_map(|pair| [spread_over_a_plane(&pair[0], &pair[1]); 2]).collect())
    });
    let depths = spread.iter().filter_map(|&column| partner(column, "x", "z")).collect_vec();
    found.extend(spread.into_iter().chain(depths));
    found.into_iter().sorted().dedup().collect()
}

/// Whether a name has a word for a place and one for an axis, and none for something that is measured.
fn is_named_as_coordinate(name: &str) -> bool {
    let known = &KNOWN.coordinates;
    let lower = name.to_lowercase();
    if !known.places.iter().chain(&known.points).any(|word| lower.contains(word)) {
        return false;
    }
    let words = words_of(name);
    let has = |list: &[String]| words.iter().any(|word| list.contains(word));
    let is_place = |word: &str| known.places.iter().chain(&known.points).any(|place| place == word);
    let is_axis = |word: &str| ["x", "y", "z"].contains(&word);
    let is_run_on = |word: &String| {
        let first = word.split_at_checked(1);
        let last = word.split_at_checked(word.len() - 1);
        first.is_some_and(|(axis, place)| is_axis(axis) && is_place(place))
            || last.is_some_and(|(place, axis)| is_axis(axis) && is_place(place))
    };
    let has_letter = words.iter().any(|word| is_axis(word)) && words.iter().any(|word| is_place(word));
    let has_number = words.last().is_some_and(|word| matches!(word.as_bytes(), [b'0'..=b'5']));
    let is_of_a_point = has(&known.points) || (words.iter().any(|word| word == "of") && has(&known.places));
    (has_letter || words.iter().any(is_run_on) || (has_number && is_of_a_point)) && !has(&known.measures)
}

fn spread_over_a_plane(across: &[f64], down: &[f64]) -> bool {
    let (across, down): (Vec<f64>, Vec<f64>) =
        across.iter().zip(down).filter(|(x, y)| x.is_finite() && y.is_finite()).unzip();
    across.len() >= MIN_ROWS
        && is_even(&across)
        && is_even(&down)
        && correlation(&across, &down).abs() <= MAX_CORRELATION
}

fn is_even(values: &[f64]) -> bool {
    let sorted = values.iter().copied().sorted_by(f64::total_cmp).collect_vec();
    let percentile = |percent: usize| sorted[(sorted.len() - 1) * percent / 100];
    sorted.iter().dedup().count() >= MIN_DISTINCT_VALUES
        && percentile(75) - percentile(25) >= MIN_EVENNESS * (percentile(99) - percentile(1))
}

fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let product = |a: &[f64], b: &[f64]| {
        let mean_a = mean(a);
        let mean_b = mean(b);
        a.iter().zip(b).map(|(a, b)| (a - mean_a) * (b - mean_b)).sum::<f64>()
    };
    product(a, b) / (product(a, a) * product(b, b)).sqrt()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn words_tell_a_coordinate_from_a_measurement() {
        let coordinates = "x_pos_pix; C01.y_pos_weighted_pix; centroid-0_x; Center of the object_1; nucleus_xpos;
            Bounding Box Maximum_0; NucCenterX; POSITION_Z; Centroid X µm; BoundCenterXStage; YCoord_nuc; bbox_x_min";
        let measurements = "centroid_distance_x; Bounding Box Size_0; Radii of the object_0; pos_fraction; size_x;
            Cells_AreaShape_CentralMoment_0_1; CD8_pos_1; center_offset_y; Exposure_x; local_intensity_y; 位置";
        coordinates.split(';').for_each(|name| assert!(is_named_as_coordinate(name.trim()), "{name}"));
        measurements.split(';').for_each(|name| assert!(!is_named_as_coordinate(name.trim()), "{name}"));
    }

    #[test]
    fn only_places_spread_over_a_plane() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..50 {
            let mut draw = |terms: usize| {
                (0..1000).map(|_| (0..terms).map(|_| random.random_range(-1.0..1.0)).sum::<f64>()).collect_vec()
            };
            let x = draw(1);
            let y = draw(1);
            let bell = draw(6);
            let other_bell = draw(6);
            let (round_x, round_y): (Vec<f64>, Vec<f64>) = x.iter().zip(&y).filter(|(x, y)| x.hypot(**y) < 1.0).unzip();
            let like_x = x.iter().zip(&y).map(|(x, y)| x + 0.2 * y).collect_vec();
            assert!(spread_over_a_plane(&x, &y) && spread_over_a_plane(&round_x, &round_y));
            assert!(!spread_over_a_plane(&bell, &other_bell) && !spread_over_a_plane(&x, &like_x));
        }
    }
}
