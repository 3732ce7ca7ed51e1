//! `bonferroni(p) OVER (…)` and `benjamini_hochberg(p) OVER (…)`: p-values adjusted for the tests in
//! their partition. NULL and NaN are not tests.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use arrow::datatypes::{DataType, Field, FieldRef};
use cytofusion_stats::multiple_testing::{benjamini_hochberg, bonferroni};
use datafusion::error::Result;
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{PartitionEvaluator, Signature, WindowUDFImpl};

use super::arguments::{self, Argument, SIGNATURE, bad_argument, numbers};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum AdjustedP {
    Bonferroni,
    BenjaminiHochberg,
}

impl WindowUDFImpl for AdjustedP {
    documented!("bonferroni(p), benjamini_hochberg(p)", "The p-value, adjusted for its partition");

    fn name(&self) -> &str {
        match self {
            Self::Bonferroni => "bonferroni",
            Self::BenjaminiHochberg => "benjamini_hochberg",
        }
    }

    fn signature(&self) -> &Signature {
        &SIGNATURE
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        arguments::coerce(given, &[Argument::Number], &format!("{}(p_value) OVER (…), with a number", self.name()))
    }

    fn field(&self, call: WindowUDFFieldArgs) -> Result<FieldRef> {
        Ok(Arc::new(Field::new(call.name(), DataType::Float64, true)))
    }

    fn partition_evaluator(&self, _: PartitionEvaluatorArgs) -> Result<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(*self))
    }
}

impl PartitionEvaluator for AdjustedP {
    fn evaluate_all(&mut self, arguments: &[ArrayRef], _: usize) -> Result<ArrayRef> {
        let rows = || numbers(&arguments[0]).iter().map(|p_value| p_value.filter(|p_value| !p_value.is_nan()));
        let p_values: Vec<f64> = rows().flatten().collect();
        if let Some(p_value) = p_values.iter().find(|p_value| !(0.0..=1.0).contains(*p_value)) {
            return Err(bad_argument(self.name(), format!("a p-value is from 0 to 1, and {p_value} is not")));
        }
        let mut adjusted = match self {
            Self::Bonferroni => p_values.iter().map(|&p_value| bonferroni(p_value, p_values.len())).collect(),
            Self::BenjaminiHochberg => benjamini_hochberg(&p_values),
        }
        .into_iter();
        Ok(Arc::new(rows().map(|p_value| p_value.and_then(|_| adjusted.next())).collect::<Float64Array>()))
    }
}
