//! A join of cells on the columns of their wells, as a join of the wells.

use std::sync::Arc;

use datafusion::common::{JoinSide, JoinType};
use datafusion::error::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{PhysicalExprRef, conjunction_opt, split_conjunction};
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::projection::ProjectionExec;
use itertools::Itertools;

use super::expressions::{has_lambda, is_volatile, may_fail};
use super::rewriting::Plan;
use super::rewriting::{Rewriting, column_of};
use crate::operator::{CellScanExec, Recipe, ScanStep, SlotSource, replace_columns};
use crate::sql::stopping::is_check_for_cancellation;

/// The joined wells are held in memory, which pays only if each of their rows stands for several cells.
const MIN_CELLS_PER_WELL: u64 = 8;

/// What the three operators that join have in common.
#[derive(Clone, Copy)]
struct Join<'a> {
    kind: JoinType,
    filter: Option<&'a JoinFilter>,
    hash: Option<&'a HashJoinExec>,
    /// Whether this inner join stands for a semi join, and so gives only the columns of the cells' side.
    is_for_semi: bool,
}

impl<'a> Join<'a> {
    fn of(plan: &'a Plan) -> Option<Self> {
        if let Some(join) = plan.downcast_ref::<HashJoinExec>().filter(|join| !join.contains_projection()) {
            Some(Self { kind: *join.join_type(), filter: join.filter(), hash: Some(join), is_for_semi: false })
        } else if let Some(join) = plan.downcast_ref::<NestedLoopJoinExec>().filter(|join| !join.contains_projection())
        {
            Some(Self { kind: *join.join_type(), filter: join.filter(), hash: None, is_for_semi: false })
        } else {
            plan.is::<CrossJoinExec>().then_some(Self {
                kind: JoinType::Inner,
                filter: None,
                hash: None,
                is_for_semi: false,
            })
        }
    }

    /// Whether what the join gives for a row of `side` depends on no other row of that side.
    fn goes_by_rows_of(&self, side: JoinSide) -> bool {
        use JoinType::*;
        match self.kind {
            Inner => true,
            Left | LeftSemi | LeftAnti | LeftMark => side == JoinSide::Left,
            Right | RightSemi | RightAnti | RightMark => side == JoinSide::Right,
            Full => false,
        }
    }

    /// Undoes DataFusion's making a semi join of an inner one in which a row of `side` has at most one match, since
    /// only the filter of an inner join can name columns of the cells.
    fn as_inner(self, side: JoinSide, other: &Plan) -> Self {
        let their_keys = self.hash.map_or(&[][..], HashJoinExec::on).iter().map(|(a, b)| in_order(side, a, b).1);
        let is_for_semi = matches!(self.kind, JoinType::LeftSemi | JoinType::RightSemi)
            && self.filter.is_some()
            && is_unique_by(other, &places_of(their_keys));
        if is_for_semi { Self { kind: JoinType::Inner, is_for_semi, ..self } } else { self }
    }

    fn may_repeat_rows(&self) -> bool {
        matches!(self.kind, JoinType::Inner | JoinType::Left | JoinType::Right)
    }
}

/// A scan that gives the rows of `plan`, if `plan` joins cells on the columns of their wells and the join can be moved
/// into the scan.
pub(super) fn on_wells(plan: &Plan, may_end_early: bool) -> Result<Option<Plan>> {
    let Some(join) = Join::of(plan).filter(|_| plan.fetch().is_none()) else { return Ok(None) };
    let inputs = plan.children();
    for (side, own, other) in [(JoinSide::Left, inputs[0], inputs[1]), (JoinSide::Right, inputs[1], inputs[0])] {
        let Some(scan) = Rewriting::of(own).filter(|_| join.goes_by_rows_of(side)) else { continue };
        let join = join.as_inner(side, other);
        if join.may_repeat_rows() && (may_end_early || gives_cells(other) || !can_repeat_cells(&scan)) {
            continue;
        }
        if let Some(joined) = join_wells(&join, side, scan, other, plan)? {
            return Ok(Some(joined));
        }
    }
    Ok(None)
}

/// Whether `plan` gives groups, all of whose keys are among its `columns`.
fn is_unique_by(plan: &Plan, columns: &[usize]) -> bool {
    if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        let sources = columns.iter().map(|&column| &projection.expr()[column].expr);
        return is_unique_by(projection.input(), &places_of(sources));
    }
    plan.downcast_ref::<AggregateExec>().is_some_and(|groups| {
        let keys = groups.group_expr();
        let is_last = matches!(groups.mode(), AggregateMode::Final | AggregateMode::FinalPartitioned);
        // Grouping sets have one more key, which tells them apart.
        is_last && keys.is_single() && (0..keys.expr().len()).all(|key| columns.contains(&key))
    })
}

/// The places of those `values` that are plain columns.
fn places_of<'a>(values: impl Iterator<Item = &'a PhysicalExprRef>) -> Vec<usize> {
    values.filter_map(|value| value.downcast_ref::<Column>()).map(Column::index).collect()
}

fn gives_cells(plan: &Plan) -> bool {
    plan.is::<CellScanExec>() || !plan.is::<AggregateExec>() && plan.children().into_iter().any(gives_cells)
}

/// Whether a join may give the scan's wells several rows each. The wells must have enough cells for that to pay. A cell
/// that comes twice takes the scan's steps twice, so those must give the same both times.
fn can_repeat_cells(scan: &Rewriting) -> bool {
    scan.cells() >= MIN_CELLS_PER_WELL * scan.scan.selection.wells.len() as u64
        && !scan.recipe.steps.iter().filter_map(ScanStep::expression).any(is_volatile)
}

fn join_wells(join: &Join, side: JoinSide, mut scan: Rewriting, other: &Plan, whole: &Plan) -> Result<Option<Plan>> {
    let mut keys = Vec::new();
    for (left, right) in join.hash.map_or(&[][..], HashJoinExec::on) {
        let (own, theirs) = in_order(side, left, right);
        let own = scan.on_slots(own)?;
        if has_lambda(&own) || !scan.can_move_to_wells(&own) {
            return Ok(None);
        }
        keys.push(in_order(side, scan.on_wells(&own)?, theirs.clone()));
    }
    // The filter of an inner join can wait until the rows are joined, and may then name columns of the cells.
    let filter = match join.filter {
        Some(filter) if has_lambda(filter.expression()) => return Ok(None),
        Some(filter) if join.kind != JoinType::Inner => match filter_on_wells(filter, side, &scan) {
            Some(filter) => Some(filter),
            None => return Ok(None),
        },
        _ => None,
    };

    let own_width = scan.recipe.wells.schema().fields().len();
    let (left, right) = in_order(side, scan.recipe.wells.clone(), other.clone());
    let joined: Plan = match join.hash {
        Some(hash) => {
            let mode = *hash.partition_mode();
            let nulls = hash.null_equality();
            Arc::new(HashJoinExec::try_new(left, right, keys, filter, &join.kind, None, mode, nulls, hash.null_aware)?)
        }
        None if join.kind == JoinType::Inner => Arc::new(CrossJoinExec::new(left, right)),
        None => Arc::new(NestedLoopJoinExec::try_new(left, right, filter, &join.kind, None)?),
    };

    // The extra column of a mark join comes last, whichever side the join marks.
    let schema = joined.schema();
    let added = schema.fields().len() - own_width;
    let first = if join.may_repeat_rows() { side } else { JoinSide::Left };
    let (own_start, added_start) = if first == JoinSide::Left { (0, own_width) } else { (added, 0) };
    let own =
        (own_start..own_start + own_width).map(|place| (column_of(&schema, place), schema.field(place).name().clone()));
    let mut columns = own.collect_vec();
    let mut added_slots = Vec::new();
    for place in added_start..added_start + added {
        added_slots.push(scan.recipe.add_slot(schema.fields()[place].clone(), SlotSource::Well(columns.len())));
        columns.push((column_of(&schema, place), Recipe::name_in_wells(schema.field(place).name(), columns.len())));
    }
    scan.recipe.wells = Arc::new(ProjectionExec::try_new(columns, joined)?);

    let (left_slots, right_slots) = in_order(first, scan.columns(), added_slots);
    if let Some(filter) = join.filter.filter(|_| join.kind == JoinType::Inner) {
        let slot = |column: &ColumnIndex| {
            [&left_slots, &right_slots][usize::from(column.side == JoinSide::Right)][column.index]
        };
        let terms = split_conjunction(filter.expression()).into_iter().filter(|term| !is_check_for_cancellation(term));
        if let Some(terms) = conjunction_opt(terms.cloned()) {
            let condition: PhysicalExprRef =
                replace_columns(&terms, |place| scan.column(slot(&filter.column_indices()[place])))?;
            scan.filter(&condition)?;
        }
    }
    let slots = if join.is_for_semi { scan.columns() } else { [left_slots, right_slots].concat() };
    scan.giving(slots, whole.schema()).map(Some)
}

/// The filter for a join that has the scan's wells in its place, if it needs nothing of the cells.
fn filter_on_wells(filter: &JoinFilter, side: JoinSide, scan: &Rewriting) -> Option<JoinFilter> {
    let expr = filter.expression();
    if is_volatile(expr) || scan.drops_cells() && may_fail(expr, filter.schema()) {
        return None;
    }
    let slots = scan.columns();
    let moved = |column: &ColumnIndex| match column.side == side {
        true => scan.column_of_wells(slots[column.index]).map(|index| ColumnIndex { index, side }),
        false => Some(column.clone()),
    };
    let columns = filter.column_indices().iter().map(moved).collect::<Option<_>>()?;
    Some(JoinFilter::new(expr.clone(), columns, filter.schema().clone()))
}

/// `(own, other)` as `(left, right)`, where `own` is of `side`; or the reverse.
fn in_order<T>(side: JoinSide, own: T, other: T) -> (T, T) {
    if side == JoinSide::Left { (own, other) } else { (other, own) }
}
