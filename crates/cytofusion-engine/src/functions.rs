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
mod built_in;
mod chi_square;
mod chi_square_p;
pub(crate) mod control_percentile;
mod dose_response;
mod enrichment_prior;
mod enrichment_score;
mod grouped_rows;
mod groups;
mod percentile_cutoffs;

use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::prelude::SessionContext;

pub(crate) use self::groups::{counted_rows, floats};

/// Whether the accumulators of a `call` take floats where its signature asks for doubles.
pub(crate) fn takes_single_floats(call: &AggregateFunctionExpr) -> bool {
    let function = call.fun().inner();
    let is_of_moments = function.downcast_ref().is_some_and(built_in::BuiltIn::is_of_moments);
    let is_of_bins = function.is::<bin_counts::BinCounts>() || function.is::<percentile_cutoffs::PercentileCutoffs>();
    (is_of_moments || is_of_bins) && !call.is_distinct()
}

/// Whether the accumulators of a `call` take one of its arguments as a dictionary.
pub(crate) fn takes_coded(call: &AggregateFunctionExpr, argument: usize) -> bool {
    call.fun().inner().is::<bin_counts::BinCounts>() && argument == 1
}

/// Adds our scalar, aggregate and window functions to a session.
pub fn register(context: &SessionContext) {
    built_in::all().for_each(|function| context.register_udaf(function));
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
