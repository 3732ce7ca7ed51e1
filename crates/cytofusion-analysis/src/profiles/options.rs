//! The settings by which profiles are made comparable.

use std::path::PathBuf;

use cytofusion_core::settings::{switch, value};
use cytofusion_stats::Normalisation;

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

cytofusion_core::choices! {
    /// A step of feature selection, as in pycytominer's `feature_select`.
    pub enum SelectBy {
        /// Drops a column whose variance is at most --min-variance
        Variance = "variance",
        /// Drops a column that one value nearly fills, or that has very few
        Frequency = "frequency",
        /// Drops a column with a value beyond ±500
        Outliers = "outliers",
        /// Drops one of two columns whose correlation is above --max-correlation
        Correlation = "correlation",
        /// Drops the columns of --blocklist
        Blocklist = "blocklist",
    }
}

cytofusion_core::settings! {
    /// How the wells of a profile are chosen and scaled, and its columns selected and sphered.
    pub struct Preparation {
        in Profiles {
            /// How well means and medians are scaled. Bins are always z-scores
            normalize: Normalize = Normalize::Z, value("METHOD").aliases(&["normalise"]).common();
            /// The wells to which that scale is fitted
            against: Against = Against::Controls, value("WELLS");
            /// Whether it is fitted for each control group (by default, each plate) or once
            per: Per = Per::Group, value("SCOPE");
            /// Set aside wells with fewer cells [default: 10 for results]
            min_cells: Option<u64>, value("N");
            /// Drop a column that lacks a value in a larger share of wells, and fill the gaps of the others with the
            /// controls' median [default: 0.7 if some plate has no gap, and otherwise 0; with --select, 0.05]
            max_missing: Option<f64>, value("SHARE").range(0.0..=1.0);
            /// Leave as it is a column that swamps the others because its controls barely vary
            unbounded: bool, switch();
            /// Drop the columns that barely vary, that repeat another, or that are on the blocklist
            select: bool, switch().common();
            /// Select by these steps, in this order [default: variance,correlation,blocklist]
            select_by: Vec<SelectBy>, value("STEPS").with_commas();
            /// For selection: the variance that a column must exceed
            min_variance: f64 = 1e-6, value("VARIANCE").range(0.0..=1e6);
            /// For selection: the correlation above which one of two columns goes
            max_correlation: f64 = 0.9, value("R").range(0.0..=1.0);
            /// For selection: names or patterns to drop [default: CellProfiler's unreliable nuclear features (Way
            /// 2019)]
            blocklist: Vec<String>, value("PATTERNS").with_commas();
            /// Rescale and rotate the columns so that the controls vary alike in every direction (ZCA-cor)
            sphere: bool, switch().common();
            /// Sphere as pycytominer does, with this epsilon and no shrinkage [default: shrink where controls are few]
            sphere_epsilon: Option<f64>, value("E").range(0.0..=1e6);
            /// Sphere each batch or site of this column by its own controls
            batch: Option<String>, value("COLUMN");
            /// Put the wells in the space that `profiles --save-fit` kept. Its kind and these settings are the file's
            fit: Option<PathBuf>, value("FILE");
        }
    }
}

/// Where there must be controls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ControlNeeds {
    None,
    InTheScreen,
    InEachGroup,
}

impl Normalize {
    /// The statistic that this method fits to wells; `None` if it does not go by their centre and spread.
    pub fn of_wells(self) -> Option<Normalisation> {
        match self {
            Self::None | Self::Percentile => None,
            Self::Z => Some(Normalisation::Z),
            Self::Standardize => Some(Normalisation::Standardize),
            Self::Robustize => Some(Normalisation::Robustize),
            Self::MadRobustize => Some(Normalisation::MadRobustize),
        }
    }
}

impl Preparation {
    /// Where these settings need controls. A saved fit says for itself, once it is read.
    pub fn control_needs(&self) -> ControlNeeds {
        match self.normalize != Normalize::None && self.against == Against::Controls {
            _ if self.fit.is_some() => ControlNeeds::None,
            true if self.per == Per::Group => ControlNeeds::InEachGroup,
            false if !self.spheres() => ControlNeeds::None,
            _ => ControlNeeds::InTheScreen,
        }
    }

    /// The steps of selection, in order; none if no selection is asked for.
    pub(super) fn selection(&self) -> &[SelectBy] {
        match self.select_by.as_slice() {
            [] if self.select => &[SelectBy::Variance, SelectBy::Correlation, SelectBy::Blocklist],
            steps => steps,
        }
    }

    pub(super) fn spheres(&self) -> bool {
        self.sphere || self.batch.is_some() || self.sphere_epsilon.is_some()
    }

    /// The largest share of wells in which a column may lack a value. Without selection the default is high, so that
    /// one sparse plate of two does not cost a column.
    pub(super) fn max_missing(&self) -> f64 {
        self.max_missing.unwrap_or(if self.selection().is_empty() { 0.7 } else { 0.05 })
    }
}
