//! `chi_square_p(observed, expected)`: Pearson's test over rows, one for each bin.
//!
//! It holds sixteen bytes for each row of a group.

use arrow::datatypes::{DataType, FieldRef};
use cytofusion_stats::ChiSquare;
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{Accumulator, AggregateUDFImpl, Signature};

use super::arguments::{self, Argument, SIGNATURE, observed_and_expected};
use super::pairs::Pairs;

const NAME: &str = "chi_square_p";

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct ChiSquareP;

impl AggregateUDFImpl for ChiSquareP {
    documented!(
        "chi_square_p(observed, expected)",
        "The p-value, from a row for each bin, with `expected` scaled to the observed total"
    );

    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &SIGNATURE
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        arguments::coerce(given, &[Argument::Number; 2], "chi_square_p(observed, expected), with two numbers")
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Float64)
    }

    fn state_fields(&self, aggregate: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        Ok(arguments::list_fields(&aggregate, &[("observed", DataType::Float64), ("expected", DataType::Float64)]))
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        arguments::refuse_distinct(NAME, call.is_distinct)?;
        Ok(Pairs::boxed(
            |observed, expected| observed_and_expected(NAME, observed, expected),
            |pairs| Ok(ChiSquare::test(pairs.iter().copied()).map(|test| test.p_value).into()),
        ))
    }
}
