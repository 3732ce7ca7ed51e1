//! `enrichment_prior(count, cells)`: the beta-binomial fit to the rows, as `{alpha, beta}`.
//!
//! It holds sixteen bytes for each row of a group.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, StructArray};
use arrow::datatypes::{DataType, FieldRef};
use cytofusion_stats::enrichment::{ClassPrior, Prior};
use cytofusion_store::tables::{batch, optional};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{Accumulator, AggregateUDFImpl, Signature};

use super::arguments::{self, Argument, SIGNATURE, bad_argument, numbers};
use super::pairs::{Pair, Pairs};
use crate::error::to_datafusion;

const NAME: &str = "enrichment_prior";

/// The most cells in a sample: more than any screen has, and few enough for a score's series to converge quickly.
const MAX_CELLS: f64 = 1e10;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct EnrichmentPrior;

impl AggregateUDFImpl for EnrichmentPrior {
    documented!("enrichment_prior(count, cells)", "`{alpha, beta}`");

    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &SIGNATURE
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        arguments::coerce(given, &[Argument::Number; 2], "enrichment_prior(count, cells), with two numbers")
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(as_struct(None)?.data_type())
    }

    fn state_fields(&self, aggregate: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        Ok(arguments::list_fields(&aggregate, &[("counts", DataType::Float64), ("cells", DataType::Float64)]))
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        arguments::refuse_distinct(NAME, call.is_distinct)?;
        Ok(Pairs::boxed(
            |counts, cells| Ok(samples(NAME, counts, cells)?.into_iter().flatten().collect()),
            |samples| as_struct(fit(samples)),
        ))
    }
}

/// Each row's count and cells, unless one is NULL.
pub(super) fn samples(function: &str, counts: &ArrayRef, cells: &ArrayRef) -> Result<Vec<Option<Pair>>> {
    let samples: Vec<Option<Pair>> =
        numbers(counts).iter().zip(numbers(cells)).map(|(count, cells)| count.zip(cells)).collect();
    let is_sound = |&(count, cells): &Pair| {
        count.fract() == 0.0 && cells.fract() == 0.0 && (0.0..=cells).contains(&count) && cells <= MAX_CELLS
    };
    match samples.iter().flatten().find(|sample| !is_sound(sample)) {
        Some((count, cells)) => {
            Err(bad_argument(function, format!("{count} of {cells} is not a whole number of a sample's cells")))
        }
        None => Ok(samples),
    }
}

pub(super) fn fit(samples: &[Pair]) -> Option<ClassPrior> {
    Prior::fit(&samples.iter().map(|&(count, cells)| vec![count as u64, (cells - count) as u64]).collect::<Vec<_>>())?
        .of_class(0)
}

fn as_struct(prior: Option<ClassPrior>) -> Result<ScalarValue> {
    let field = |name, of: fn(ClassPrior) -> f64| optional(name, Float64Array::from(vec![prior.map(of)]));
    let row = batch([field("alpha", |prior| prior.alpha), field("beta", |prior| prior.beta)]).map_err(to_datafusion)?;
    Ok(ScalarValue::Struct(Arc::new(StructArray::from(row))))
}
