//! `bin_features(pattern [, bins [, controls]])` and `test_features(…)`: the rows of `bins` and of
//! `tests` for many features, straight from the cells.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use cytofusion_screen::{Error, FeatureChoice, Result as OwnResult};
use cytofusion_stats::BinCount;
use datafusion::catalog::{Session, TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::prelude::SessionContext;

use crate::Analysis;
use crate::error::to_datafusion;
use crate::operator::{Assignment, Job, OpenScreen, ScreenExec, Work};
use crate::tables::{WellRows, WellTable, plain_text};

pub(super) fn register(context: &SessionContext, analysis: &Analysis, screen: Option<Arc<OpenScreen>>) {
    for (name, table) in [("bin_features", WellTable::Bins), ("test_features", WellTable::Tests)] {
        context.register_udtf(
            name,
            Arc::new(FeatureFunction { name, table, analysis: analysis.clone(), screen: screen.clone() }),
        );
    }
}

#[derive(Debug)]
struct FeatureFunction {
    name: &'static str,
    table: WellTable,
    /// Gives the arguments that are left out.
    analysis: Analysis,
    screen: Option<Arc<OpenScreen>>,
}

impl FeatureFunction {
    fn table(&self, arguments: &[Expr]) -> OwnResult<FeatureTable> {
        use ScalarValue::{Int64, Utf8};
        let Self { name, analysis, .. } = self;
        let usage = |headline: String| {
            Error::usage(headline).detail(format!(
                "call it as {name}('Nuclei_*'), or in full as {name}('Nuclei_*', 5, 'compound = ''DMSO''')"
            ))
        };
        let constants: Option<Vec<&ScalarValue>> = arguments.iter().map(Expr::as_literal).collect();
        let (pattern, bins, controls) = match constants.as_deref() {
            Some([Utf8(Some(pattern))]) => (pattern, None, None),
            Some([Utf8(Some(pattern)), Int64(Some(bins))]) => (pattern, Some(bins), None),
            Some([Utf8(Some(pattern)), Int64(Some(bins)), Utf8(Some(controls))]) => {
                (pattern, Some(bins), Some(controls))
            }
            _ => return Err(usage(format!("{name} takes a pattern, then perhaps a number of bins and a condition"))),
        };
        let bins = bins
            .map_or(Ok(analysis.bins), |&bins| BinCount::try_from(bins))
            .map_err(|error| usage(format!("{name}: {error}")))?;
        let screen = self
            .screen
            .clone()
            .ok_or_else(|| Error::usage(format!("{name} reads the cells")).detail("name them with --cells"))?;
        let mut analysis =
            Analysis { bins, controls: controls.or(analysis.controls.as_ref()).cloned(), ..analysis.clone() };
        if !analysis.has_reference() {
            return Err(usage(format!("{name} needs the controls, from --controls or as its third argument")));
        }

        let choice = FeatureChoice { include: vec![pattern.clone()], exclude: analysis.features.exclude.clone() };
        let features = choice.resolve(&screen.screen.catalog)?;
        // The rest of the query has the other half.
        analysis.inputs.memory_limit =
            analysis.inputs.memory_limit.map(|limit| (limit / 2).max(limit.min(100_000_000)));
        let job = Job::new(screen, &analysis)?.with_features(features)?;
        if let Some(fault) = job.design.faults().into_values().next() {
            return Err(fault);
        }
        let schema = plain_text(&WellRows::empty_batches()?[self.table as usize])?.schema();
        Ok(FeatureTable { job: Arc::new(job), table: self.table, schema })
    }
}

impl TableFunctionImpl for FeatureFunction {
    fn call_with_args(&self, call: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        Ok(Arc::new(self.table(call.exprs()).map_err(to_datafusion)?))
    }
}

#[derive(Debug)]
struct FeatureTable {
    job: Arc<Job>,
    table: WellTable,
    schema: SchemaRef,
}

#[async_trait]
impl TableProvider for FeatureTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let plates = self.job.design.sound_plates(&Default::default());
        let units: Vec<_> = Assignment::of_units(&self.job, &plates).map(|(assignment, _)| assignment).collect();
        let is_local = session.config().target_partitions() <= rayon::current_num_threads();
        let partitions = if is_local { self.job.budget.units } else { session.config().target_partitions() };
        let operator = Arc::new(ScreenExec::new(self.job.clone(), Work::Rows(self.table), &units, partitions)?);
        let Some(projection) = projection else { return Ok(operator) };
        let column = |&index: &usize| {
            let name = self.schema.field(index).name();
            (Arc::new(Column::new(name, index)) as _, name.clone())
        };
        Ok(Arc::new(ProjectionExec::try_new(projection.iter().map(column), operator)?))
    }
}
