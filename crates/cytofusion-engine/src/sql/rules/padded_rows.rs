//! The rule `padded_rows`, which mends answers and so cannot be switched off.
//!
//! Outer joins and grouping sets put NULL in columns of their input. DataFusion still takes those for constant or
//! sorted if they were, and then leaves out a sort, or ends a group too soon.

use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::union::UnionExec;

use super::rewriting::Plan;

#[derive(Debug)]
pub(super) struct PaddedRows;

impl PhysicalOptimizerRule for PaddedRows {
    fn name(&self) -> &str {
        "padded_rows"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        Ok(plan.transform_up(rewrite)?.data)
    }
}

fn rewrite(plan: Plan) -> Result<Transformed<Plan>> {
    let has_sets = plan.downcast_ref::<AggregateExec>().is_some_and(|groups| !groups.group_expr().is_single());
    let by_hash = plan.downcast_ref::<HashJoinExec>().map(|join| *join.join_type());
    let mut padded_sides = match by_hash.or(plan.downcast_ref::<NestedLoopJoinExec>().map(|join| *join.join_type())) {
        Some(JoinType::Left) => [false, true].into_iter(),
        Some(JoinType::Right) => [true, false].into_iter(),
        Some(JoinType::Full) => [true, true].into_iter(),
        _ => [false, false].into_iter(),
    };
    plan.map_children(|input| {
        let is_padded = padded_sides.next() == Some(true);
        if has_sets || is_padded && !input.equivalence_properties().constants().is_empty() {
            return with_nothing_known(input).map(Transformed::yes);
        }
        Ok(Transformed::no(input))
    })
}

/// The rows of `input`, with nothing known of their order or constants. It is a union with no rows, since DataFusion
/// knows of a union only what holds for both sides.
fn with_nothing_known(input: Plan) -> Result<Plan> {
    let no_rows = Arc::new(EmptyExec::new(input.schema()));
    UnionExec::try_new(vec![input, no_rows])
}
