//! Putting well means or medians on a common scale.

use cytofusion_stats::Normalisation;
use itertools::Itertools;

use crate::stored::Wells;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Normalize {
    None,
    /// The 1st and 99th percentiles of the reference's cells become 0 and 1.
    Percentile,
    /// By the centre and the spread of the reference's wells.
    Wells(Normalisation),
}

#[derive(Clone, Copy, Debug)]
pub struct Scaling {
    pub method: Normalize,
    /// Fit to all wells, and not to the reference wells alone.
    pub against_all: bool,
    /// Fit once, and not for each control group.
    pub across_groups: bool,
}

impl Scaling {
    /// The sets of places among `rows` that are scaled together, each with the places that its scale is fitted to.
    pub(super) fn sets(&self, wells: &Wells, rows: &[usize]) -> Vec<(Vec<usize>, Vec<usize>)> {
        let sets =
            (0..rows.len()).into_group_map_by(|&place| wells.facts[rows[place]].group.filter(|_| !self.across_groups));
        let is_fitted = |place: &usize| self.against_all || wells.facts[rows[*place]].is_reference;
        sets.into_values().map(|places| (places.clone(), places.into_iter().filter(is_fitted).collect())).collect()
    }
}

pub(super) fn normalise(values: &mut [f64], method: Normalisation, sets: &[(Vec<usize>, Vec<usize>)]) {
    for (places, fitted) in sets {
        let scale = method.fit(&fitted.iter().map(|&place| values[place]).collect_vec());
        places.iter().for_each(|&place| values[place] = scale(values[place]).unwrap_or(f64::NAN));
    }
}
