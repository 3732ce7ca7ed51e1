//! Putting well means or medians on a common scale.

use cytofusion_core::settings::value;
use cytofusion_core::{Error, Result};
use cytofusion_stats::Normalisation;
use cytofusion_store::tables::Wells;
use itertools::Itertools;

cytofusion_core::choices! {
    /// How well means and medians are scaled.
    pub enum Normalize {
        /// As they are
        None = "none",
        /// Mean and sample standard deviation
        Z = "z",
        /// The control cells' 1st and 99th percentiles become 0 and 1
        Percentile = "percentile",
        /// Mean and population standard deviation
        Standardize = "standardize",
        /// Median and interquartile range
        Robustize = "robustize",
        /// Median and 1.4826 times the median absolute deviation
        MadRobustize = "mad-robustize" | "mad_robustize",
    }
}

cytofusion_core::choices! {
    /// The wells to which a scale is fitted.
    pub enum Against {
        /// The reference wells
        Controls = "controls",
        /// All wells
        All = "all",
    }
}

cytofusion_core::choices! {
    /// The wells that share a scale.
    pub enum Per {
        /// Those of a control group, which by default is a plate
        Group = "group" | "plate",
        /// All wells
        Screen = "screen",
    }
}

cytofusion_core::settings! {
    /// How the wells of a profile are chosen and scaled.
    pub struct Scaling {
        /// How well means and medians are scaled. Bins are always z-scores
        normalize: Normalize = Normalize::Z, value("METHOD").aliases(&["normalise"]);

        /// The wells to which that scale is fitted
        against: Against = Against::Controls, value("WELLS");

        /// Whether it is fitted for each control group (by default, each plate) or once
        per: Per = Per::Group, value("SCOPE");

        /// Set aside wells with fewer cells [default: 10 for results]
        min_cells: Option<u64>, value("N");
    }
}

impl Normalize {
    /// The statistic that this method fits to wells; `None` if it does not go by their centre and spread.
    pub(super) fn of_wells(self) -> Option<Normalisation> {
        match self {
            Self::None | Self::Percentile => None,
            Self::Z => Some(Normalisation::Z),
            Self::Standardize => Some(Normalisation::Standardize),
            Self::Robustize => Some(Normalisation::Robustize),
            Self::MadRobustize => Some(Normalisation::MadRobustize),
        }
    }
}

impl Scaling {
    /// Whether a scale is fitted to the controls, which must then be named.
    pub fn needs_controls(&self) -> bool {
        self.normalize != Normalize::None && self.against == Against::Controls
    }

    pub(super) fn require_consistent(&self) -> Result<()> {
        if self.normalize == Normalize::Percentile && (self.against, self.per) != (Against::Controls, Per::Group) {
            return Err(Error::usage("--normalize percentile uses the cells of each group's controls")
                .detail("leave out --against and --per"));
        }
        Ok(())
    }

    /// The sets of places among `rows` that are scaled together, each with the places that its scale is fitted to.
    pub(super) fn sets(&self, wells: &Wells, rows: &[usize]) -> Vec<(Vec<usize>, Vec<usize>)> {
        let sets = (0..rows.len())
            .into_group_map_by(|&place| wells.facts[rows[place]].group.filter(|_| self.per == Per::Group));
        let is_fitted = |place: &usize| self.against == Against::All || wells.facts[rows[*place]].is_reference;
        sets.into_values().map(|places| (places.clone(), places.into_iter().filter(is_fitted).collect())).collect()
    }
}

pub(super) fn normalise(values: &mut [f64], method: Normalisation, sets: &[(Vec<usize>, Vec<usize>)]) {
    for (places, fitted) in sets {
        let scale = method.fit(&fitted.iter().map(|&place| values[place]).collect_vec());
        places.iter().for_each(|&place| values[place] = scale(values[place]).unwrap_or(f64::NAN));
    }
}
