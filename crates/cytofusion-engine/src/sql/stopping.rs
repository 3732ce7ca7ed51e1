//! Plans that stop when they are told to.
//!
//! Dropping a query stops its tasks only when they next wait. A join of rows that are in memory never waits, and
//! one whose condition few pairs meet does not even return a batch.

use std::sync::Arc;

use arrow::datatypes::DataType;
use cytofusion_core::Cancellation;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{ColumnarValue, LogicalPlan, Volatility, create_udf};
use datafusion::physical_expr::{PhysicalExprRef, ScalarFunctionExpr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::unnest::UnnestExec;

use super::results::is_small;
use crate::error::to_datafusion;
use crate::operator::CellScanExec;

/// The function that each join's filter calls. No query can spell its name.
const CHECK: &str = "is wanted";

/// Whether `expr` is just the call of `CHECK`, which gives true unless the query has been cancelled.
pub(super) fn is_check_for_cancellation(expr: &PhysicalExprRef) -> bool {
    expr.downcast_ref::<ScalarFunctionExpr>().is_some_and(|call| call.name() == CHECK)
}

/// The physical plan of an optimised `plan`, whose joins fail soon after `cancellation`.
pub async fn physical_plan(
    plan: LogicalPlan,
    state: &mut SessionState,
    cancellation: Cancellation,
) -> Result<Arc<dyn ExecutionPlan>> {
    if is_small(&plan) {
        state.config_mut().options_mut().execution.target_partitions = 1;
    }
    let check = move |_: &[ColumnarValue]| {
        cancellation.check().map_err(to_datafusion)?;
        Ok(ColumnarValue::Scalar(ScalarValue::from(true)))
    };
    let is_wanted = create_udf(CHECK, vec![], DataType::Boolean, Volatility::Volatile, Arc::new(check));
    let check_in_join = |node: LogicalPlan| match node {
        LogicalPlan::Join(mut join) => {
            join.filter = join.filter.map(|filter| is_wanted.call(vec![]).and(filter));
            Ok(Transformed::yes(LogicalPlan::Join(join)))
        }
        node => Ok(Transformed::no(node)),
    };
    let plan = plan.transform_up_with_subqueries(check_in_join)?.data;
    let wait_at_times = |node: Arc<dyn ExecutionPlan>| match may_never_wait(&node) {
        true => Ok(Transformed::yes(Arc::new(CooperativeExec::new(node)) as _)),
        false => Ok(Transformed::no(node)),
    };
    Ok(state.query_planner().create_physical_plan(&plan, state).await?.transform_up(wait_at_times)?.data)
}

fn may_never_wait(node: &Arc<dyn ExecutionPlan>) -> bool {
    node.children().len() == 2 && !node.is::<CellScanExec>() || node.is::<UnnestExec>()
}
