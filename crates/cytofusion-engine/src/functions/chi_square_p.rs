//! `chi_square_p(observed, expected)`: Pearson's test over rows, one for each bin.
//!
//! It holds sixteen bytes for each row of a group.

use std::sync::Arc;

use arrow::array::Float64Array;
use arrow::datatypes::DataType;
use cytofusion_stats::ChiSquare;
use datafusion::error::Result;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{AggregateUDFImpl, Signature};

use super::arguments::{self, Argument, SIGNATURE, observed_and_expected};
use super::grouped_rows::{RowAggregate, holds_rows};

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

    holds_rows!(RowAggregate {
        read: |arguments| Ok(observed_and_expected(NAME, &arguments[0], &arguments[1])?
            .into_iter()
            .map(|pair| pair.map(Into::into))
            .collect()),
        finish: |groups| {
            let p_value = |rows: &Vec<[f64; 2]>| Some(ChiSquare::test(rows.iter().map(|&row| row.into()))?.p_value);
            Ok(Arc::new(groups.iter().map(p_value).collect::<Float64Array>()))
        },
    });
}
