//! Quicker forms of some expressions that gates and histograms are made of.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float32Array, Float64Array};
use arrow::compute::and_kleene;
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use cytofusion_stats::rounding::{floor_f32, floor_f64};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{BinaryExpr, ColumnarValue, Expr, ExprSchemable, Operator, Volatility, create_udf};

pub(super) fn quickened(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let replace = |part: Expr| {
        let (data_type, kernel, arguments): (_, Kernel, _) = match &part {
            Expr::ScalarFunction(call) if call.name() == "floor" => match call.args[0].get_type(schema)? {
                DataType::Float32 => (DataType::Float32, floor, call.args.clone()),
                DataType::Float64 => (DataType::Float64, floor, call.args.clone()),
                _ => return Ok(Transformed::no(part)),
            },
            // DataFusion works out the right side only for the rows that need it, which costs more than a comparison.
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right })
                if is_plain_comparison(right) && left.get_type(schema)? == DataType::Boolean =>
            {
                (DataType::Boolean, and, vec![*left.clone(), *right.clone()])
            }
            _ => return Ok(Transformed::no(part)),
        };
        let apply = move |values: &[ColumnarValue]| Ok(kernel(&ColumnarValue::values_to_arrays(values)?)?.into());
        let function = create_udf(
            "kernel",
            vec![data_type.clone(); arguments.len()],
            data_type,
            Volatility::Immutable,
            Arc::new(apply),
        );
        Ok(Transformed::yes(function.call(arguments)))
    };
    Ok(expr.transform_up(replace)?.data)
}

type Kernel = fn(&[ArrayRef]) -> Result<ArrayRef>;

/// Such a comparison cannot fail, and so needs no guard.
fn is_plain_comparison(expr: &Expr) -> bool {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = expr else { return false };
    matches!(op, Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq)
        && left.try_as_col().is_some()
        && (right.as_literal().is_some() || right.try_as_col().is_some())
}

fn and(sides: &[ArrayRef]) -> Result<ArrayRef> {
    Ok(Arc::new(and_kleene(sides[0].as_boolean(), sides[1].as_boolean())?))
}

fn floor(values: &[ArrayRef]) -> Result<ArrayRef> {
    let nulls = values[0].nulls().cloned();
    Ok(match values[0].as_primitive_opt::<Float32Type>() {
        Some(floats) => Arc::new(Float32Array::new(floor_f32(floats.values()).into(), nulls)),
        None => Arc::new(Float64Array::new(floor_f64(values[0].as_primitive::<Float64Type>().values()).into(), nulls)),
    })
}
