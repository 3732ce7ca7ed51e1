//! `dose_response(dose, value [, at_zero [, at_infinity]])`: the four-parameter log-logistic curve through the rows.
//!
//! It holds 32 bytes for each row of a group.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray};
use arrow::datatypes::DataType;
use cytofusion_analysis::design::dose_in_micromolar;
use cytofusion_stats::dose_response::{Caveat, Curve, Plateaus, Point};
use cytofusion_store::tables::TableBuilder;
use datafusion::error::Result;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{AggregateUDFImpl, Signature};
use itertools::Itertools;

use super::arguments::{self, Argument, SIGNATURE, bad_argument, numbers};
use super::grouped_rows::{RowAggregate, holds_rows};
use crate::error::to_datafusion;

const NAME: &str = "dose_response";

/// A dose, a value, and the two plateaus, which are infinite where they are to be fitted.
type DoseRow = [f64; 4];

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct DoseResponse;

impl AggregateUDFImpl for DoseResponse {
    documented!(
        "dose_response(dose, value [, at_zero [, at_infinity]])",
        "`{ec50, ec50_low, ec50_high, slope, bottom, top, benchmark_dose, p_value, residual, wells_left_out, reason}`, from a row \
         for each well, with the controls at dose 0. A plateau that is given is not fitted. Doses with molar units become µM"
    );

    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &SIGNATURE
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        let wanted = [Argument::Dose, Argument::Number, Argument::Number, Argument::Number];
        arguments::coerce(given, &wanted[..given.len().clamp(2, 4)], "dose_response(dose, value), with two numbers")
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(fit(&[])?.data_type().clone())
    }

    holds_rows!(RowAggregate { read, finish: fit });
}

fn read(arguments: &[ArrayRef]) -> Result<Vec<Option<DoseRow>>> {
    let parse = |text: &str| {
        dose_in_micromolar(text)
            .ok_or_else(|| bad_argument(NAME, format!("'{text}' is not a dose, such as 0.5 or 10 uM")))
    };
    let doses: Vec<Option<f64>> = match arguments[0].as_string_opt::<i32>() {
        Some(texts) => {
            texts.iter().map(|text| text.filter(|text| !text.trim().is_empty()).map(parse).transpose()).try_collect()?
        }
        None => numbers(&arguments[0]).iter().collect(),
    };
    if let Some(dose) = doses.iter().flatten().find(|&&dose| dose < 0.0) {
        return Err(bad_argument(
            NAME,
            format!("a dose cannot be {dose}; turn logarithms into doses with power(10, x)"),
        ));
    }
    let number = |argument: usize, row: usize| {
        let values = numbers(arguments.get(argument)?);
        values.is_valid(row).then(|| values.value(row)).filter(|value| value.is_finite())
    };
    let plateau = |argument, row| number(argument, row).unwrap_or(f64::INFINITY);
    let row = |(row, dose): (usize, Option<f64>)| {
        Some([dose.filter(|dose| dose.is_finite())?, number(1, row)?, plateau(2, row), plateau(3, row)])
    };
    Ok(doses.into_iter().enumerate().map(row).collect())
}

fn fit(groups: &[Vec<DoseRow>]) -> Result<ArrayRef> {
    let fit = |rows: &Vec<DoseRow>| {
        let points = rows.iter().map(|&[dose, value, ..]| Point { dose, value, weight: 1.0 }).collect_vec();
        let plateau = |column: usize| rows.first().map(|row| row[column]);
        Curve::fit(&points, Plateaus { at_zero: plateau(2), at_infinity: plateau(3), ..Plateaus::default() })
    };
    let curves: Vec<Result<Curve, Caveat>> = groups.iter().map(fit).collect();
    let reason = |curve: &Result<Curve, Caveat>| {
        let caveats = curve.as_ref().map_or_else(std::slice::from_ref, |curve| &curve.caveats);
        Caveat::describe(caveats)
    };
    let number = |of: fn(&Curve) -> Option<f64>| move |curve: &Result<Curve, Caveat>| of(curve.as_ref().ok()?);
    let table = TableBuilder::of(&curves)
        .number("ec50", number(|curve| curve.ec50))
        .number("ec50_low", number(|curve| curve.ec50_low))
        .number("ec50_high", number(|curve| curve.ec50_high))
        .number("slope", number(|curve| curve.slope))
        .number("bottom", number(|curve| curve.bottom))
        .number("top", number(|curve| curve.top))
        .number("benchmark_dose", number(|curve| curve.benchmark_dose))
        .number("p_value", number(|curve| curve.p_value))
        .number("residual", number(|curve| Some(curve.residual)))
        .count("wells_left_out", |curve| Some(curve.as_ref().ok()?.left_out.len()))
        .text("reason", reason);
    Ok(Arc::new(StructArray::from(table.finish().map_err(to_datafusion)?)))
}
