//! The calls of `control_percentile` in a query, each traced back to the table `cells`.

use cytofusion_core::{Error, Result as OwnResult};
use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan, ident};
use itertools::Itertools;

use super::cells::{FunctionInputs, table_of};
use crate::conditions::control_percentiles::{ControlPercentiles, arguments, design_for, is_called_in};
use crate::dialect::mend_expression;
use crate::error::{from_datafusion, to_datafusion};
use crate::functions::control_percentile::NAME;

pub(super) fn has_calls(plan: &LogicalPlan) -> bool {
    let stop_at_call =
        |expr: &Expr| Ok(if is_called_in(expr) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue });
    matches!(plan.apply_with_subqueries(|node| node.apply_expressions(stop_at_call)), Ok(TreeNodeRecursion::Stop))
}

/// Replaces each call by the percentiles. It reads the controls' cells, and must be called within `Resources::spawn`.
pub(super) fn fill_in(plan: LogicalPlan, inputs: &FunctionInputs) -> OwnResult<LogicalPlan> {
    let cells = inputs.cells(NAME)?;
    let design = design_for(cells.open.screen.clone(), &inputs.config)?;
    let mut percentiles = ControlPercentiles::new(&design, &cells.open.cache, false);
    let fill = |node: LogicalPlan| {
        let sources = node.inputs().into_iter().cloned().collect_vec();
        let names = NamePreserver::new(&node);
        let schema = cells.columns.schema.clone().try_into()?;
        let mut replace = |part: Expr| -> Result<Transformed<Expr>> {
            let Some((value, percent)) = arguments(&part) else { return Ok(Transformed::no(part)) };
            let (of_cells, keys) =
                on_cells(value, &sources).zip(keys_beside(value, &sources)).ok_or_else(not_of_cells)?;
            let of_cells = mend_expression(of_cells, &schema)?;
            percentiles.call(&of_cells, percent, keys).map(Transformed::yes).map_err(to_datafusion)
        };
        node.map_expressions(|expr| {
            let name = names.save(&expr);
            Ok(expr.transform_up(&mut replace)?.update_data(|expr| name.restore(expr)))
        })
    };
    Ok(plan.transform_up_with_subqueries(fill).map_err(|error| from_datafusion("cannot plan the query", error))?.data)
}

fn not_of_cells() -> datafusion::error::DataFusionError {
    let error = Error::usage(format!("{NAME} takes a value of each row of the table cells"))
        .detail("use it before the cells are grouped, and keep their plate and well in any subquery");
    to_datafusion(error)
}

/// An expression on the rows of `sources` in terms of the columns of `cells`, if it is made of nothing else.
fn on_cells(expr: &Expr, sources: &[LogicalPlan]) -> Option<Expr> {
    let trace = |part: Expr| match &part {
        Expr::Column(column) => {
            sources.iter().find_map(|source| trace(column, source)).map(Transformed::yes).ok_or_else(not_of_cells)
        }
        Expr::Alias(alias) => Ok(Transformed::yes(Expr::clone(&alias.expr))),
        _ => Ok(Transformed::no(part)),
    };
    Some(expr.clone().transform_up(trace).ok()?.data)
}

fn trace(column: &Column, plan: &LogicalPlan) -> Option<Expr> {
    use LogicalPlan::{Distinct, Filter, Join, Limit, Projection, Sort, SubqueryAlias, TableScan, Window};
    let place = plan.schema().maybe_index_of_column(column)?;
    match plan {
        TableScan(_) => table_of(plan).map(|_| ident(&column.name)),
        Projection(projection) => on_cells(&projection.expr[place], std::slice::from_ref(&projection.input)),
        SubqueryAlias(alias) => trace(&alias.input.schema().qualified_field(place).into(), &alias.input),
        Filter(_) | Sort(_) | Limit(_) | Join(_) | Window(_) | Distinct(_) => {
            plan.inputs().into_iter().find_map(|input| trace(column, input))
        }
        _ => None,
    }
}

/// The columns that hold the plate and the well of the cells that `value` is of.
fn keys_beside(value: &Expr, sources: &[LogicalPlan]) -> Option<[Expr; 2]> {
    let table = value.column_refs().into_iter().map(|column| &column.relation).all_equal_value().ok()?;
    let key = |name: &str| {
        let own =
            sources.iter().flat_map(|source| source.schema().columns()).filter(|column| column.relation == *table);
        own.map(Expr::Column).find(|column| on_cells(column, sources) == Some(ident(name)))
    };
    Some([key("plate")?, key("well")?])
}
