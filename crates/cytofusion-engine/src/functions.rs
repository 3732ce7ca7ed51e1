//! The SQL functions, which share their kernels with the binning operator.

/// A function's entry in `SHOW FUNCTIONS`, from which the manual's reference is made too.
macro_rules! documented {
    ($syntax:literal, $gives:literal) => {
        fn documentation(&self) -> Option<&datafusion::logical_expr::Documentation> {
            use datafusion::logical_expr::{DocSection, Documentation};
            const SECTION: DocSection = DocSection { include: true, label: "Screens", description: None };
            static ENTRY: std::sync::LazyLock<Documentation> =
                std::sync::LazyLock::new(|| Documentation::builder(SECTION, $gives, $syntax).build());
            Some(&ENTRY)
        }
    };
}

mod adjusted_p;
mod arguments;
mod bin_counts;
mod chi_square;
mod chi_square_p;
pub(crate) mod control_percentile;
mod dose_response;
mod enrichment_prior;
mod enrichment_score;
mod grouped_rows;
mod percentile_cutoffs;

use datafusion::prelude::SessionContext;

pub(crate) use self::percentile_cutoffs::Collector;

/// Adds our scalar, aggregate and window functions to a session.
pub fn register(context: &SessionContext) {
    context.register_udaf(percentile_cutoffs::PercentileCutoffs.into());
    context.register_udaf(bin_counts::BinCounts.into());
    context.register_udaf(chi_square_p::ChiSquareP.into());
    context.register_udaf(dose_response::DoseResponse.into());
    context.register_udaf(enrichment_prior::EnrichmentPrior.into());
    context.register_udf(enrichment_score::EnrichmentScore.into());
    context.register_udwf(enrichment_score::FittedEnrichmentScore.into());
    context.register_udf(chi_square::ChiSquareOfLists.into());
    context.register_udf(control_percentile::ControlPercentile::default().into());
    context.register_udwf(adjusted_p::AdjustedP::Bonferroni.into());
    context.register_udwf(adjusted_p::AdjustedP::BenjaminiHochberg.into());
}
