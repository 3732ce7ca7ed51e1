//! `chi_square_p(observed, expected)`: Pearson's test over rows, one for each bin.
//!
//! It holds sixteen bytes for each row of a group.

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::datatypes::{DataType, FieldRef};
use cytofusion_stats::ChiSquare;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{Accumulator, AggregateUDFImpl, Signature};

use super::arguments::{self, Argument, SIGNATURE, list, observed_and_expected};

const NAME: &str = "chi_square_p";

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct ChiSquareP;

impl AggregateUDFImpl for ChiSquareP {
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
        Ok(Box::new(Pairs(Vec::new())))
    }
}

#[derive(Debug)]
struct Pairs(Vec<(f64, f64)>);

impl Accumulator for Pairs {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        self.0.extend(observed_and_expected(NAME, &arguments[0], &arguments[1])?);
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let (observed, expected): (Vec<f64>, Vec<f64>) = std::mem::take(&mut self.0).into_iter().unzip();
        Ok(vec![list(Float64Array::from(observed)), list(Float64Array::from(expected))])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        let lists = states[0].as_list::<i32>().iter().zip(states[1].as_list::<i32>().iter());
        lists
            .filter_map(|(observed, expected)| Some([observed?, expected?]))
            .try_for_each(|pair| self.update_batch(&pair))
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        // Summed in one order, however the rows came.
        self.0.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        Ok(ChiSquare::test(self.0.iter().copied()).map(|test| test.p_value).into())
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.0.capacity() * size_of::<(f64, f64)>()
    }
}
