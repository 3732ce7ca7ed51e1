//! `enrichment_score(count, cells, alpha, beta)`, and `fitted_enrichment_score(count, cells) OVER (…)`,
//! which fits the prior to its partition.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use arrow::datatypes::{DataType, Field, FieldRef};
use cytofusion_stats::enrichment::ClassPrior;
use datafusion::error::Result;
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{
    ColumnarValue, PartitionEvaluator, ScalarFunctionArgs, ScalarUDFImpl, Signature, WindowUDFImpl,
};
use itertools::{Itertools, izip};

use super::arguments::{self, Argument, SIGNATURE, bad_argument, numbers};
use super::enrichment_prior::{Pair, fit, samples};

const NAME: &str = "enrichment_score";
const FITTED: &str = "fitted_enrichment_score";

fn score(prior: Option<ClassPrior>, sample: Option<Pair>) -> Option<f64> {
    prior.zip(sample).map(|(prior, [count, cells])| prior.score(count as u64, cells as u64))
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct EnrichmentScore;

impl ScalarUDFImpl for EnrichmentScore {
    documented!("enrichment_score(count, cells, alpha, beta)", "The log₁₀ odds of enrichment");

    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &SIGNATURE
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        arguments::coerce(
            given,
            &[Argument::Number; 4],
            "enrichment_score(count, cells, alpha, beta), or fitted_enrichment_score(count, cells) OVER (…)",
        )
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Float64)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let columns = ColumnarValue::values_to_arrays(&call.args)?;
        let row = |(sample, alpha, beta): (Option<Pair>, Option<f64>, Option<f64>)| {
            let checked = |(alpha, beta)| {
                ClassPrior::new(alpha, beta)
                    .ok_or_else(|| bad_argument(NAME, "alpha and beta must be above 0 and at most 1e9"))
            };
            Ok(score(alpha.zip(beta).map(checked).transpose()?, sample))
        };
        let scores: Result<Float64Array> =
            izip!(samples(NAME, &columns[0], &columns[1])?, numbers(&columns[2]), numbers(&columns[3]))
                .map(row)
                .collect();
        Ok(ColumnarValue::Array(Arc::new(scores?)))
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct FittedEnrichmentScore;

impl WindowUDFImpl for FittedEnrichmentScore {
    documented!("fitted_enrichment_score(count, cells)", "The same, with a prior fitted to its partition");

    fn name(&self) -> &str {
        FITTED
    }

    fn signature(&self) -> &Signature {
        &SIGNATURE
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        arguments::coerce(
            given,
            &[Argument::Number; 2],
            "fitted_enrichment_score(count, cells) OVER (…), with two numbers",
        )
    }

    fn field(&self, call: WindowUDFFieldArgs) -> Result<FieldRef> {
        Ok(Arc::new(Field::new(call.name(), DataType::Float64, true)))
    }

    fn partition_evaluator(&self, _: PartitionEvaluatorArgs) -> Result<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(Self))
    }
}

impl PartitionEvaluator for FittedEnrichmentScore {
    fn evaluate_all(&mut self, arguments: &[ArrayRef], _: usize) -> Result<ArrayRef> {
        let samples = samples(FITTED, &arguments[0], &arguments[1])?;
        let prior = fit(&samples.iter().flatten().copied().collect_vec());
        Ok(Arc::new(samples.into_iter().map(|sample| score(prior, sample)).collect::<Float64Array>()))
    }
}
