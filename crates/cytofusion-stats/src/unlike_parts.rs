//! Whether wells that are pooled as replicates fall into unlike parts, such as two cell lines.

use itertools::Itertools;
use statrs::distribution::{ContinuousCDF, FisherSnedecor};

use crate::plate_model::Sketch;

/// True replicates differ by about this share of the largest effect in their family (a compound's doses or a gene's
/// reagents), however little the controls vary.
pub const EFFECT_NOISE: f64 = 0.075;

/// The degrees of freedom that are granted to `EFFECT_NOISE` and to the controls' noise.
const PRIOR_DF: f64 = 20.0;

/// Parts must lie this share of the largest effect apart. A fourfold shift of a curve comes to that, and batches seldom
/// do.
const MIN_GAP: f64 = 1.0 / 3.0;

/// One well. Lists of them are in order of set, and then of part.
#[derive(Clone, Copy)]
pub struct WellInPart {
    /// The set of replicates that the well is in, and the part that a column puts it in.
    pub set: usize,
    pub part: usize,
    /// The well's distance from its controls, and its precision.
    pub change: Sketch,
    pub weight: f64,
}

/// The sums of squares of one set, with their degrees of freedom.
struct SetSquares {
    between: f64,
    between_df: f64,
    within: f64,
    within_df: f64,
    /// The squares of the distance between the parts that lie farthest apart, and of the largest change of any.
    gap: f64,
    effect: f64,
}

fn mean(members: &[WellInPart]) -> Sketch {
    Sketch::mean(members.iter().map(|member| (member.change, member.weight))).unwrap_or_default()
}

fn squares_about(members: &[WellInPart], centre: Sketch) -> f64 {
    members.iter().map(|member| member.weight * (member.change - centre).square()).sum()
}

impl SetSquares {
    fn of_sets(members: &[WellInPart]) -> Vec<Self> {
        members.chunk_by(|a, b| a.set == b.set).map(Self::of).collect()
    }

    fn of(set: &[WellInPart]) -> Self {
        let centre = mean(set);
        let parts = set.chunk_by(|a, b| a.part == b.part);
        let means = parts.clone().map(mean).collect_vec();
        let within: f64 = parts.zip(&means).map(|(part, &own)| squares_about(part, own)).sum();
        let farthest_from = |place: Sketch| {
            let distance = |own: &Sketch| (*own - place).square();
            means.iter().copied().max_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(place)
        };
        let outermost = farthest_from(centre);
        Self {
            between: (squares_about(set, centre) - within).max(0.0),
            between_df: (means.len() - 1) as f64,
            within,
            within_df: (set.len() - means.len()) as f64,
            gap: (outermost - farthest_from(outermost)).square(),
            effect: farthest_from(Sketch::default()).square(),
        }
    }
}

/// The variance among wells of one set and one part; 0 if there are none to compare.
pub fn noise(members: &[WellInPart]) -> f64 {
    let sets = SetSquares::of_sets(members);
    sets.iter().map(|set| set.within).sum::<f64>() / sets.iter().map(|set| set.within_df).sum::<f64>().max(1.0)
}

/// The sum of squares of what each part has in all sets alike, as when one curve lies beside another; and its degrees
/// of freedom.
fn of_whole_parts(members: &[WellInPart]) -> (f64, f64) {
    let about_sets = members.chunk_by(|a, b| a.set == b.set).flat_map(|set| {
        let centre = mean(set);
        set.iter().map(move |&member| WellInPart { set: 0, change: member.change - centre, ..member })
    });
    let squares = SetSquares::of(&about_sets.sorted_by_key(|member| member.part).collect_vec());
    (squares.between, squares.between_df)
}

/// Whether the parts of a `family`, such as a compound's doses, differ. It takes evidence at the significance
/// `level`, without the one well that shows it best, since that may have failed.
pub fn are_unlike(family: &[WellInPart], noise_of_controls: f64, level: f64) -> bool {
    // A column that gives most wells a part of their own only numbers the wells.
    if family.is_empty() || 2 * family.iter().map(|member| member.part).unique().count() > family.len() {
        return false;
    }
    let deviations = family.chunk_by(|a, b| a.set == b.set).flat_map(|set| {
        let centre = mean(set);
        set.iter().map(move |member| member.weight * (member.change - centre).square())
    });
    let mut others = family.to_vec();
    deviations.position_max_by(f64::total_cmp).map(|farthest| others.remove(farthest));

    let sets = SetSquares::of_sets(&others);
    let total = |of: fn(&SetSquares) -> f64| sets.iter().map(of).sum::<f64>();
    let effect = sets.iter().map(|set| set.effect).fold(0.0, f64::max);
    let variance = noise(&others).max(noise_of_controls).max(EFFECT_NOISE.powi(2) * effect);
    let noise_df = PRIOR_DF + total(|set| set.within_df);
    let p_value = |between: f64, df: f64| {
        let ratio = Some(between / df / variance).filter(|ratio| ratio.is_finite() && *ratio > 1.0);
        ratio.and_then(|ratio| Some(FisherSnedecor::new(df, noise_df).ok()?.sf(ratio))).unwrap_or(1.0)
    };
    let of_set = |set: &SetSquares| p_value(set.between, set.between_df);
    let apart = sets.iter().filter(|set| set.gap > MIN_GAP.powi(2) * effect);
    let Some(best) = apart.map(of_set).reduce(f64::min) else { return false };
    let of_family = p_value(total(|set| set.between), total(|set| set.between_df));
    let (of_parts, df) = of_whole_parts(&others);
    let tests = [of_family, best * sets.len() as f64, p_value(of_parts, df)];
    tests.iter().any(|p_value| p_value * (tests.len() as f64) < level)
}
