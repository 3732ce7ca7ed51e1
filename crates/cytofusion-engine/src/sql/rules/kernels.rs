//! Quicker forms of some expressions that gates and histograms are made of.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float32Array, Float64Array};
use arrow::compute::and_kleene;
use arrow::datatypes::{DataType, Field, Schema};
use cytofusion_stats::Values;
use cytofusion_stats::rounding::{floor_f32, floor_f64};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::functions::math::floor::FloorFunc;
use datafusion::logical_expr::{ColumnarValue, Operator, Volatility, create_udf};
use datafusion::physical_expr::expressions::BinaryExpr;
use datafusion::physical_expr::{PhysicalExprRef, ScalarFunctionExpr};

use super::expressions::may_fail;
use crate::functions::floats;

type ArrayFunction = fn(&[ArrayRef]) -> Result<ArrayRef>;

pub(super) fn quickened(expr: PhysicalExprRef, schema: &Schema) -> Result<PhysicalExprRef> {
    let replace = |part: PhysicalExprRef| {
        let Some((name, kernel)) = kernel_for(&part, schema)? else { return Ok(Transformed::no(part)) };
        let field = Field::clone(&*part.return_field(schema)?).with_name(name);
        let arguments: Vec<PhysicalExprRef> = part.children().into_iter().cloned().collect();
        let types = vec![field.data_type().clone(); arguments.len()];
        let apply = move |values: &[ColumnarValue]| Ok(kernel(&ColumnarValue::values_to_arrays(values)?)?.into());
        let function = create_udf(name, types, field.data_type().clone(), Volatility::Immutable, Arc::new(apply));
        let call = ScalarFunctionExpr::new(name, function.into(), arguments, field.into(), Arc::default());
        Ok(Transformed::yes(Arc::new(call) as PhysicalExprRef))
    };
    Ok(expr.transform_down(replace)?.data)
}

fn kernel_for(part: &PhysicalExprRef, schema: &Schema) -> Result<Option<(&'static str, ArrayFunction)>> {
    let has_columns = || !datafusion::physical_expr::utils::collect_columns(part).is_empty();
    if ScalarFunctionExpr::try_downcast_func::<FloorFunc>(&**part).is_some() && has_columns() {
        let is_float = matches!(part.children()[0].data_type(schema)?, DataType::Float32 | DataType::Float64);
        return Ok(is_float.then_some(("floor", floor)));
    }
    // DataFusion works out the right side only for the rows that need it, which costs more than a comparison.
    let Some(both) = part.downcast_ref::<BinaryExpr>().filter(|both| *both.op() == Operator::And) else {
        return Ok(None);
    };
    let is_flag = |side: &PhysicalExprRef| side.data_type(schema).is_ok_and(|own| own == DataType::Boolean);
    let needs_no_guard = !may_fail(both.right(), schema) && is_flag(both.left()) && is_flag(both.right());
    Ok((needs_no_guard && has_columns()).then_some(("and", and)))
}

fn and(sides: &[ArrayRef]) -> Result<ArrayRef> {
    Ok(Arc::new(and_kleene(sides[0].as_boolean(), sides[1].as_boolean())?))
}

fn floor(values: &[ArrayRef]) -> Result<ArrayRef> {
    let nulls = values[0].nulls().cloned();
    Ok(match floats(&values[0]) {
        Values::F32(values) => Arc::new(Float32Array::new(floor_f32(values).into(), nulls)),
        Values::F64(values) => Arc::new(Float64Array::new(floor_f64(values).into(), nulls)),
    })
}
