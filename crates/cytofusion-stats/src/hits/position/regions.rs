//! Finds the wells that would be quiet but for a strong stripe or edge, which otherwise leaves no quiet well to fit it
//! to.

use itertools::Itertools;
use statrs::distribution::{Binomial, DiscreteCDF};

use super::pattern::PatternMatrix;
use super::plate::Plate;
use super::round::Round;
use super::selection::MIN_INDEPENDENT_WELLS;
use crate::hits::sketch::Sketch;
use crate::hits::well::WellRole;
use crate::quantiles::median;

/// A line is suspect if chance leaves so few of its wells quiet less often than this.
const SUSPECT_P: f64 = 3e-4;

/// The wells of a line that agree with each other must number at least this share of the quiet wells expected in it.
const MIN_FAIR_SHARE: f64 = 0.7;

/// Adds to `is_fitted` the wells of each suspect line that agree with each other.
pub(super) fn add_agreeing_wells(
    plate: &Plate,
    shapes: &PatternMatrix,
    round: &Round,
    is_forced: bool,
    is_fitted: &mut [bool],
) {
    let samples = plate.in_role(WellRole::Sample);
    let quiet_share = samples.clone().filter(|&well| round.is_quiet[well]).count() as f64 / samples.count() as f64;
    for shape in shapes.patterns.iter().positions(|pattern| pattern.is_line()) {
        let mut wells = shapes.wells_of(shape);
        wells.retain(|&well| plate.wells[well].role != WellRole::Bystander);
        let quiet = wells.iter().filter(|&&well| round.is_quiet[well]).count();
        let chance = Binomial::new(quiet_share.min(0.95), wells.len() as u64);
        if !chance.is_ok_and(|chance| chance.cdf(quiet as u64) < SUSPECT_P) {
            continue;
        }
        let needed = MIN_FAIR_SHARE * quiet_share * wells.len() as f64;
        let Some((centre, agreeing)) = nearest_cluster(plate, round, &wells, needed) else { continue };
        let controls = wells.iter().filter(|&&well| plate.wells[well].role == WellRole::Control);
        let control_share = median(controls.map(|&well| centre.share_in(round.residuals[well])));
        let is_confirmed = match control_share {
            _ if is_forced => true,
            Some(share) => share >= 0.5,
            None => plate.independent_wells(agreeing.iter().map(|&well| (well, 1.0))) >= MIN_INDEPENDENT_WELLS,
        };
        if is_confirmed {
            agreeing.into_iter().for_each(|well| is_fitted[well] = true);
        }
    }
}

/// The centre and the members of the cluster of at least `needed` wells that is nearest to the fit.
fn nearest_cluster(plate: &Plate, round: &Round, wells: &[usize], needed: f64) -> Option<(Sketch, Vec<usize>)> {
    let around = |centre: Sketch, limit: f64| {
        let is_near = |&well: &usize| (round.residuals[well] - centre).square() * plate.precisions[well] < limit;
        wells.iter().copied().filter(is_near).collect_vec()
    };
    let cluster_of = |seed: usize| {
        // The distance between two wells has the noise of both.
        let mut centre = round.residuals[seed];
        let mut members = around(centre, 2.0 * round.scatter.limit());
        for _ in 0..2 {
            centre = Sketch::mean(members.iter().map(|&well| (round.residuals[well], plate.precisions[well])))?;
            members = around(centre, round.scatter.limit());
        }
        (members.len() as f64 >= needed).then_some((centre, members))
    };
    let by_distance = |&a: &usize, &b: &usize| round.residuals[a].square().total_cmp(&round.residuals[b].square());
    wells.iter().copied().sorted_by(by_distance).find_map(cluster_of)
}
