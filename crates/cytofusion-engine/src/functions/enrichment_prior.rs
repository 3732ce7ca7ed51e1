//! `enrichment_prior(count, cells)`: the beta-binomial fit to the rows, as `{alpha, beta}`.
//!
//! It holds sixteen bytes for each row of a group.

use std::sync::Arc;

use arrow::array::{ArrayRef, StructArray};
use arrow::datatypes::DataType;
use cytofusion_stats::enrichment::{ClassPrior, Prior};
use cytofusion_store::tables::TableBuilder;

use datafusion::error::Result;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{AggregateUDFImpl, Signature};

use super::arguments::{self, Argument, SIGNATURE, bad_argument, numbers};
use super::grouped_rows::{RowAggregate, holds_rows};
use crate::error::to_datafusion;

/// One sample: the number of its cells that are of a class, and the number of all its cells.
pub(super) type Pair = [f64; 2];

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
        Ok(as_struct(&[])?.data_type().clone())
    }

    holds_rows!(RowAggregate {
        read: |arguments| samples(NAME, &arguments[0], &arguments[1]),
        finish: |groups| as_struct(&groups.iter().map(|samples| fit(samples)).collect::<Vec<_>>()),
    });
}

/// Each row's count and cells, unless one is NULL.
pub(super) fn samples(function: &str, counts: &ArrayRef, cells: &ArrayRef) -> Result<Vec<Option<Pair>>> {
    let samples: Vec<Option<Pair>> =
        numbers(counts).iter().zip(numbers(cells)).map(|(count, cells)| Some([count?, cells?])).collect();
    let is_sound = |&[count, cells]: &Pair| {
        count.fract() == 0.0 && cells.fract() == 0.0 && (0.0..=cells).contains(&count) && cells <= MAX_CELLS
    };
    match samples.iter().flatten().find(|sample| !is_sound(sample)) {
        Some([count, cells]) => {
            Err(bad_argument(function, format!("{count} of {cells} is not a whole number of a sample's cells")))
        }
        None => Ok(samples),
    }
}

pub(super) fn fit(samples: &[Pair]) -> Option<ClassPrior> {
    Prior::fit(&samples.iter().map(|&[count, cells]| vec![count as u64, (cells - count) as u64]).collect::<Vec<_>>())?
        .of_class(0)
}

fn as_struct(priors: &[Option<ClassPrior>]) -> Result<ArrayRef> {
    let table = TableBuilder::of(priors)
        .number("alpha", |&prior| Some(prior?.alpha))
        .number("beta", |&prior| Some(prior?.beta));
    Ok(Arc::new(StructArray::from(table.finish().map_err(to_datafusion)?)))
}
