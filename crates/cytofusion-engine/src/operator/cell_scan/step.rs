//! What a scan does to a batch of cells before it gives them.

use arrow::compute::SortOptions;
use arrow::datatypes::FieldRef;
use datafusion::physical_expr::PhysicalExprRef;

use super::formula::ScanExpression;

#[derive(Clone, Debug)]
pub(crate) enum ScanStep {
    /// Evaluates an expression into a slot, which is one of the scan's numbered columns (see `Recipe`).
    Compute(usize, ScanExpression),
    /// Keeps the cells that meet a condition.
    Keep(ScanExpression),
    /// Drops cells that come after `count` others, when they are sorted by `slot`.
    KeepFirst { slot: usize, order: SortOptions, count: usize },
}

impl ScanStep {
    pub fn expression(&self) -> Option<&PhysicalExprRef> {
        match self {
            Self::Compute(_, formula) | Self::Keep(formula) => Some(&formula.expr),
            Self::KeepFirst { .. } => None,
        }
    }

    pub(super) fn inputs(&self) -> &[usize] {
        match self {
            Self::Compute(_, formula) | Self::Keep(formula) => &formula.inputs,
            Self::KeepFirst { slot, .. } => std::slice::from_ref(slot),
        }
    }

    pub(super) fn describe(&self, slots: &[FieldRef]) -> String {
        match self {
            Self::Compute(slot, formula) => format!("{formula} as {}", slots[*slot].name()),
            Self::Keep(condition) => format!("keep {condition}"),
            Self::KeepFirst { slot, order, count } => format!("keep first {count} by {} {order}", slots[*slot].name()),
        }
    }
}
