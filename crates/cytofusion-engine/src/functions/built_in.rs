//! Some of DataFusion's aggregates, with other accumulators for floats.
//!
//! DataFusion's `corr` of groups sums raw squares, which loses the digits of a feature with a large mean, and its
//! variances give equal values a spread when they merge. Its `min` and `max` of groups depend on where a NaN comes.

mod extremes;
mod moments;

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Float32Type, Float64Type};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::functions_aggregate::{correlation, covariance, min_max, stddev, variance};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Documentation, GroupsAccumulator, ReversedUDAF, SetMonotonicity,
    Signature, StatisticsArgs,
};

use self::extremes::Extremes;
use self::moments::{GroupMoments, Statistic};
use super::groups::OneGroup;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct BuiltIn {
    original: Arc<AggregateUDF>,
    /// The statistic to work out from the moments, or `None` for `min` and `max`.
    statistic: Option<Statistic>,
}

/// Our versions of DataFusion's aggregates. Each has the names of the original, and so replaces it when registered.
pub(super) fn all() -> impl Iterator<Item = AggregateUDF> {
    let functions = [
        (variance::var_samp_udaf(), Some(Statistic::Variance { is_of_sample: true })),
        (variance::var_pop_udaf(), Some(Statistic::Variance { is_of_sample: false })),
        (stddev::stddev_udaf(), Some(Statistic::Deviation { is_of_sample: true })),
        (stddev::stddev_pop_udaf(), Some(Statistic::Deviation { is_of_sample: false })),
        (covariance::covar_samp_udaf(), Some(Statistic::Covariance { is_of_sample: true })),
        (covariance::covar_pop_udaf(), Some(Statistic::Covariance { is_of_sample: false })),
        (correlation::corr_udaf(), Some(Statistic::Correlation)),
        (min_max::min_udaf(), None),
        (min_max::max_udaf(), None),
    ];
    functions.into_iter().map(|(original, statistic)| BuiltIn { original, statistic }.into())
}

impl BuiltIn {
    pub fn is_of_moments(&self) -> bool {
        self.statistic.is_some()
    }

    fn moments(&self, is_distinct: bool) -> Option<GroupMoments> {
        self.statistic.filter(|_| !is_distinct).map(GroupMoments::new)
    }
}

impl AggregateUDFImpl for BuiltIn {
    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        match self.moments(call.is_distinct) {
            Some(_) => Ok(GroupMoments::state_fields(call.name)),
            None => self.original.state_fields(call),
        }
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        match self.moments(call.is_distinct) {
            Some(moments) => Ok(OneGroup::boxed(moments)),
            None => self.original.accumulator(call),
        }
    }

    fn groups_accumulator_supported(&self, call: AccumulatorArgs) -> bool {
        match self.statistic {
            Some(_) => !call.is_distinct,
            None => self.original.groups_accumulator_supported(call),
        }
    }

    fn create_groups_accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        let is_max = self.is_descending() == Some(true);
        Ok(match (self.moments(call.is_distinct), call.return_type()) {
            (Some(moments), _) => Box::new(moments),
            (None, DataType::Float32) => Box::new(Extremes::<Float32Type>::new(is_max)),
            (None, DataType::Float64) => Box::new(Extremes::<Float64Type>::new(is_max)),
            (None, _) => self.original.create_groups_accumulator(call)?,
        })
    }

    // The remaining methods defer to DataFusion's function.

    fn name(&self) -> &str {
        self.original.name()
    }

    fn aliases(&self) -> &[String] {
        self.original.aliases()
    }

    fn signature(&self) -> &Signature {
        self.original.signature()
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        self.original.coerce_types(given)
    }

    fn return_type(&self, given: &[DataType]) -> Result<DataType> {
        self.original.return_type(given)
    }

    fn create_sliding_accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.original.create_sliding_accumulator(call)
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        self.original.order_sensitivity()
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        self.original.reverse_udf()
    }

    fn is_descending(&self) -> Option<bool> {
        self.original.is_descending()
    }

    fn value_from_stats(&self, statistics: &StatisticsArgs) -> Option<ScalarValue> {
        self.original.value_from_stats(statistics)
    }

    fn set_monotonicity(&self, data_type: &DataType) -> SetMonotonicity {
        self.original.inner().set_monotonicity(data_type)
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.original.documentation()
    }
}
