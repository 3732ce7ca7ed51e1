//! Adding work to a scan of cells: to its wells where that gives the same rows, and otherwise to its steps.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::physical_expr::expressions::{CaseExpr, Column};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExprRef, conjunction, split_conjunction};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;

use super::expressions::{is_volatile, may_fail};
use super::kernels::quickened;
use crate::error::to_datafusion;
use crate::open_screen::OpenScreen;
use crate::operator::{
    CellScan, CellScanExec, Opened, Recipe, ScanExpression, ScanOutput, ScanStep, SlotSource, replace_columns,
};

pub(super) type Plan = Arc<dyn ExecutionPlan>;

/// A scan while a rule changes its recipe. The columns of every expression here are the recipe's *slots*: the numbered
/// columns that the scan can give or use.
pub(super) struct Rewriting<'a> {
    pub scan: &'a CellScan,
    pub open: &'a OpenScreen,
    pub recipe: Recipe,
}

impl<'a> Rewriting<'a> {
    /// `None` unless `plan` is a scan of cells in this process.
    pub fn of(plan: &'a Plan) -> Option<Self> {
        let scan = &plan.downcast_ref::<CellScanExec>()?.work;
        let Opened::Here(open) = &scan.screen else { return None };
        Some(Self { scan, open, recipe: Recipe::clone(scan.recipe.as_ref()?) })
    }

    pub fn into_plan(self) -> Result<Plan> {
        let schema = self.recipe.schema.clone();
        self.scan.with_recipe(self.recipe).plan(schema).map_err(to_datafusion)
    }

    /// A scan that gives `slots` as the columns of `schema`.
    pub fn giving(mut self, slots: Vec<usize>, schema: SchemaRef) -> Result<Plan> {
        self.recipe.outputs = slots.into_iter().map(ScanOutput::Values).collect();
        self.recipe.schema = schema;
        self.into_plan()
    }

    /// How many cells the scan's wells have.
    pub fn cells(&self) -> u64 {
        self.scan.selection.wells.iter().map(|&well| self.open.screen.wells[well as usize].cells).sum()
    }

    /// The slots of the scan's columns.
    pub fn columns(&self) -> Vec<usize> {
        self.recipe.outputs.iter().filter_map(|output| output.slot()).collect()
    }

    pub fn column(&self, slot: usize) -> PhysicalExprRef {
        Arc::new(Column::new(self.recipe.fields[slot].name(), slot))
    }

    /// An expression on the scan's columns, as one on its slots.
    pub fn on_slots(&self, expr: &PhysicalExprRef) -> Result<PhysicalExprRef> {
        replace_columns(expr, |column| self.column(self.recipe.outputs[column].slot().unwrap_or_default()))
    }

    pub fn column_of_wells(&self, slot: usize) -> Option<usize> {
        if let SlotSource::Well(column) = self.recipe.sources[slot] { Some(column) } else { None }
    }

    /// Whether `expr` is the same for all the cells of a well.
    pub fn is_of_wells(&self, expr: &PhysicalExprRef) -> bool {
        !is_volatile(expr) && collect_columns(expr).iter().all(|column| self.column_of_wells(column.index()).is_some())
    }

    /// Whether some row could make `expr` fail. It looks only at the slots that `expr` names, which is enough for their
    /// types and is quick on a wide table.
    pub fn may_fail(&self, expr: &PhysicalExprRef) -> bool {
        ScanExpression::new(expr, &self.recipe.fields).map_or(true, |formula| may_fail(&formula.expr, &formula.schema))
    }

    /// Whether `expr` may be worked out on the wells. A condition on the cells may leave none of some well, and must
    /// then spare that well an expression that would fail.
    pub fn can_move_to_wells(&self, expr: &PhysicalExprRef) -> bool {
        self.is_of_wells(expr) && !(self.drops_cells() && self.may_fail(expr))
    }

    pub fn drops_cells(&self) -> bool {
        self.recipe.steps.iter().any(|step| !matches!(step, ScanStep::Compute(..)))
    }

    /// An expression that [is of the wells](Self::is_of_wells), as one on their plan.
    pub fn on_wells(&self, expr: &PhysicalExprRef) -> Result<PhysicalExprRef> {
        let schema = self.recipe.wells.schema();
        replace_columns(expr, |slot| column_of(&schema, self.column_of_wells(slot).unwrap_or_default()))
    }

    /// The slot that holds the values of `expr`. Unless `expr` is a plain column, a slot is added, which is worked out
    /// on the wells where it can be, and otherwise by a step.
    pub fn slot_of(&mut self, expr: &PhysicalExprRef, name: &str) -> Result<usize> {
        if let Some(column) = expr.downcast_ref::<Column>() {
            return Ok(column.index());
        }
        if self.can_move_to_wells(expr) {
            return self.add_to_wells(expr, name);
        }
        let formula = self.formula(expr)?;
        let slot = self.recipe.add_slot(Field::clone(&*formula.field()?).with_name(name).into(), SlotSource::Computed);
        self.recipe.steps.push(ScanStep::Compute(slot, formula));
        Ok(slot)
    }

    fn add_to_wells(&mut self, expr: &PhysicalExprRef, name: &str) -> Result<usize> {
        let schema = self.recipe.wells.schema();
        let place = schema.fields().len();
        let own = (0..place).map(|column| (column_of(&schema, column), schema.field(column).name().clone()));
        let columns = own.chain([(self.on_wells(expr)?, Recipe::name_in_wells(name, place))]);
        self.recipe.wells = Arc::new(ProjectionExec::try_new(columns, self.recipe.wells.clone())?);
        let field = self.recipe.wells.schema().field(place).clone().with_name(name);
        Ok(self.recipe.add_slot(field.into(), SlotSource::Well(place)))
    }

    fn formula(&mut self, expr: &PhysicalExprRef) -> Result<ScanExpression> {
        ScanExpression::new(&self.for_cells(expr)?, &self.recipe.fields)
    }

    /// `expr`, made quick to work out for each cell. Its parts that are the same throughout a well move to the wells,
    /// unless they may fail, since a `CASE` may be their guard.
    pub fn for_cells(&mut self, expr: &PhysicalExprRef) -> Result<PhysicalExprRef> {
        let move_part = |part: PhysicalExprRef| {
            let has_work = !part.is::<Column>() && !collect_columns(&part).is_empty();
            if !has_work || !self.is_of_wells(&part) || self.may_fail(&part) {
                return Ok(Transformed::no(part));
            }
            let slot = self.add_to_wells(&part, "of_well")?;
            Ok(Transformed::new(self.column(slot), true, TreeNodeRecursion::Jump))
        };
        let expr = expr.clone().transform_down(move_part)?.data;
        let formula = ScanExpression::new(&expr, &self.recipe.fields)?;
        replace_columns(&quickened(formula.expr, &formula.schema)?, |input| self.column(formula.inputs[input]))
    }

    /// Keeps the cells that meet `predicate`. A term that may fail sees only the rows that passed those before it.
    pub fn filter(&mut self, predicate: &PhysicalExprRef) -> Result<()> {
        let mut of_wells = None::<PhysicalExprRef>;
        let mut of_cells = Vec::<Vec<PhysicalExprRef>>::new();
        for term in split_conjunction(predicate) {
            let may_fail = self.may_fail(term);
            if self.can_move_to_wells(term) && (of_cells.is_empty() || !may_fail) {
                let term = self.on_wells(term)?;
                of_wells = Some(match of_wells {
                    Some(before) if may_fail => Arc::new(CaseExpr::try_new(None, vec![(before, term)], None)?),
                    before => conjunction(before.into_iter().chain([term])),
                });
            } else if let Some(together) = of_cells.last_mut().filter(|_| !may_fail) {
                together.push(term.clone());
            } else {
                of_cells.push(vec![term.clone()]);
            }
        }
        if let Some(condition) = of_wells {
            self.recipe.wells = Arc::new(FilterExec::try_new(condition, self.recipe.wells.clone())?);
        }
        for terms in of_cells {
            let condition = self.formula(&conjunction(terms))?;
            self.recipe.steps.push(ScanStep::Keep(condition));
        }
        Ok(())
    }
}

pub(super) fn column_of(schema: &Schema, place: usize) -> PhysicalExprRef {
    Arc::new(Column::new(schema.field(place).name(), place))
}
