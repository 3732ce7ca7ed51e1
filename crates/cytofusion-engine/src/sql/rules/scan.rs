//! The rule `well_scan`, which moves filters, projections and joins into the scan of cells that is their input.

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use itertools::Itertools;

use super::expressions::{has_lambda, is_volatile};
use super::rewriting::Plan;
use super::rewriting::Rewriting;
use super::{is_on, join};
use crate::operator::ScanStep;

/// The largest `LIMIT` of a sort for which the scan drops cells early. Beyond it, tracking the first values costs about
/// what it saves.
const MAX_FIRST_ROWS: usize = 4096;

#[derive(Debug)]
pub(super) struct WellScan;

impl PhysicalOptimizerRule for WellScan {
    fn name(&self) -> &str {
        "well_scan"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        if is_on(config, |switches| switches.well_scan) { Ok(rewrite(plan, false)?.data) } else { Ok(plan) }
    }
}

/// `may_end_early` says that a `LIMIT` above may want only the plan's first rows.
fn rewrite(plan: Plan, may_end_early: bool) -> Result<Transformed<Plan>> {
    let is_limit = plan.is::<GlobalLimitExec>() || plan.is::<LocalLimitExec>();
    let takes_every_row = plan.is::<AggregateExec>() || plan.is::<SortExec>();
    let plan = plan.map_children(|input| rewrite(input, is_limit || may_end_early && !takes_every_row))?;
    plan.transform_data(|plan| {
        let rewritten = if let Some(filter) = plan.downcast_ref::<FilterExec>() {
            with_filter(filter)?
        } else if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
            with_projection(projection)?
        } else if let Some(sort) = plan.downcast_ref::<SortExec>() {
            with_first_rows(sort)?
                .map(|scan| plan.clone().map_children(|_| Ok(Transformed::yes(scan.clone()))))
                .transpose()?
                .map(|sort| sort.data)
        } else {
            join::on_wells(&plan, may_end_early)?
        };
        Ok(rewritten.map_or(Transformed::no(plan), Transformed::yes))
    })
}

fn with_filter(filter: &FilterExec) -> Result<Option<Plan>> {
    let is_plain = filter.projection().is_none() && filter.fetch().is_none() && !has_lambda(filter.predicate());
    let Some(mut scan) = Rewriting::of(filter.input()).filter(|_| is_plain) else { return Ok(None) };
    scan.filter(&scan.on_slots(filter.predicate())?)?;
    scan.into_plan().map(Some)
}

fn with_projection(projection: &ProjectionExec) -> Result<Option<Plan>> {
    let is_plain = !projection.expr().iter().any(|column| has_lambda(&column.expr));
    let Some(mut scan) = Rewriting::of(projection.input()).filter(|_| is_plain) else { return Ok(None) };
    let slots = projection.expr().iter().map(|column| scan.slot_of(&scan.on_slots(&column.expr)?, &column.alias));
    let slots = slots.try_collect()?;
    scan.giving(slots, projection.schema()).map(Some)
}

/// The input of a sort with a limit, without most of the cells that come too late. Their wells' names are never copied.
fn with_first_rows(sort: &SortExec) -> Result<Option<Plan>> {
    let key = sort.expr().first();
    let count = sort.fetch().filter(|count| (1..=MAX_FIRST_ROWS).contains(count));
    let is_number = key.expr.data_type(&sort.input().schema())?.is_numeric();
    let is_plain = is_number && !is_volatile(&key.expr) && !has_lambda(&key.expr);
    let Some((mut scan, count)) = Rewriting::of(sort.input()).filter(|_| is_plain).zip(count) else { return Ok(None) };
    let slot = scan.slot_of(&scan.on_slots(&key.expr)?, "sort_key")?;
    scan.recipe.steps.push(ScanStep::KeepFirst { slot, order: key.options, count });
    scan.into_plan().map(Some)
}
