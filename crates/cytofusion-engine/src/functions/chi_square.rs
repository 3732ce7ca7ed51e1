//! `chi_square(observed, expected)`: Pearson's test on two lists, as `{chi2, df, p_value, log10_p}`.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StructArray};
use arrow::datatypes::DataType;
use cytofusion_stats::ChiSquare;
use cytofusion_store::tables::{batch, test_columns};
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature};
use itertools::Itertools;

use super::arguments::{self, Argument, SIGNATURE, bad_argument, observed_and_expected};
use crate::error::to_datafusion;

const NAME: &str = "chi_square";

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct ChiSquareOfLists;

impl ScalarUDFImpl for ChiSquareOfLists {
    documented!(
        "chi_square(observed, expected)",
        "`{chi2, df, p_value, log10_p}`, from two lists. A bin that expects nothing is left out, with its cells"
    );

    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &SIGNATURE
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        arguments::coerce(given, &[Argument::Numbers; 2], "chi_square(observed, expected), with two lists of numbers")
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Struct(rows(&[])?.schema().fields.clone()))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let lists = ColumnarValue::values_to_arrays(&call.args)?;
        let test = |pair: (Option<ArrayRef>, Option<ArrayRef>)| match pair {
            (Some(observed), Some(expected)) if observed.len() == expected.len() => {
                Ok(ChiSquare::test(observed_and_expected(NAME, &observed, &expected)?.into_iter().flatten()))
            }
            (Some(_), Some(_)) => Err(bad_argument(NAME, "the two lists must be equally long")),
            _ => Ok(None),
        };
        let tests: Vec<_> =
            lists[0].as_list::<i32>().iter().zip(lists[1].as_list::<i32>().iter()).map(test).try_collect()?;
        Ok(ColumnarValue::Array(Arc::new(StructArray::from(rows(&tests)?))))
    }
}

fn rows(tests: &[Option<ChiSquare>]) -> Result<RecordBatch> {
    batch(test_columns(tests)).map_err(to_datafusion)
}
