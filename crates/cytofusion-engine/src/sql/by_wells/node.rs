//! The nodes of a plan while it is rewritten.

use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;

use super::flow::Flow;
use super::planner::Planner;
use super::scan;

/// A node of the plan, and the flow that gives the same rows, if there is one.
pub(super) struct Node {
    pub plan: LogicalPlan,
    pub flow: Option<Flow>,
}

impl From<LogicalPlan> for Node {
    fn from(plan: LogicalPlan) -> Self {
        Self { plan, flow: None }
    }
}

impl Node {
    pub fn into_plan(self, planner: &Planner) -> Result<LogicalPlan> {
        match self.flow.filter(|flow| !flow.is_whole_table()) {
            Some(flow) => scan::of_node(flow, &self.plan, planner),
            None => Ok(self.plan),
        }
    }
}
