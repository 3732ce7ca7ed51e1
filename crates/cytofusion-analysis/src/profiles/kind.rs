//! The kinds of profile.

use cytofusion_core::settings::value;

cytofusion_core::choices! {
    /// What a profile is made of; in the order of Table 1 of Janosch et al. 2019, and then the kind that it lacks.
    pub enum Kind {
        /// Each feature's mean
        Mean = "mean",
        /// The z-score of each bin of each feature
        Binned = "binned",
        /// The first and the last bin of each feature
        Outer = "outer",
        /// The means that an L1-penalised logistic regression on the known classes uses
        L1Mean = "l1-mean",
        /// The bins that such a regression uses
        L1Binned = "l1-binned",
        /// The bins of the features that are stable enough
        Stable = "stable",
        /// The first and the last bin of those features
        StableOuter = "stable-outer",
        /// Each feature's median
        Median = "median",
    }
}

impl Kind {
    /// The kind from whose columns this kind takes some or all.
    pub(crate) fn base(self) -> Self {
        match self {
            Self::Mean | Self::L1Mean => Self::Mean,
            Self::Median => Self::Median,
            _ => Self::Binned,
        }
    }

    pub(crate) fn is_l1(self) -> bool {
        matches!(self, Self::L1Mean | Self::L1Binned)
    }

    pub(crate) fn is_stable(self) -> bool {
        matches!(self, Self::Stable | Self::StableOuter)
    }
}

cytofusion_core::settings! {
    /// Which kind of profile to make.
    pub struct KindOptions {
        in Profiles {
            /// `outer` keeps each feature's first and last bin, `stable` the stable features, `l1` the columns that
            /// separate --label
            kind: Kind = Kind::Mean, value("KIND").common();
            /// For the stable kinds: the share of control wells that must pass
            min_stable: f64 = 0.9, value("SHARE").range(0.0..=1.0);
            /// The column of known classes, such as mechanisms or targets
            label: Option<String>, value("COLUMN").common();
            /// For the L1 kinds: scikit-learn's C; more keeps more columns
            penalty_c: f64 = 1.0, value("C").range(1e-6..=1e6);
        }
    }
}
