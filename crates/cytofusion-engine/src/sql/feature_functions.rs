//! `bin_features(pattern [, bins [, controls]])` and `test_features(…)`: the rows of `bins` and of
//! `tests` for many features, straight from the cells.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use cytofusion_core::{Config, Error, Result as OwnResult};
use cytofusion_io::FeatureChoice;
use cytofusion_stats::BinCount;
use cytofusion_store::tables::WellTable;
use datafusion::catalog::{Session, TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;

use super::cells::FunctionInputs;
use super::distribution::OnCluster;
use crate::error::to_datafusion;
use crate::operator::{Assignment, Job, Task, Work};

#[derive(Debug)]
pub(super) struct FeatureFunction {
    pub name: &'static str,
    pub table: WellTable,
    pub inputs: FunctionInputs,
}

impl FeatureFunction {
    fn table(&self, arguments: &[Expr]) -> OwnResult<FeatureTable> {
        use ScalarValue::{Int64, Utf8};
        let name = self.name;
        let config = &self.inputs.config;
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
            .map_or(Ok(config.bins), |&bins| BinCount::try_from(bins))
            .map_err(|error| usage(format!("{name}: {error}")))?;
        let screen = self.inputs.cells(name)?.open.clone();
        let config = Config { bins, controls: controls.or(config.controls.as_ref()).cloned(), ..config.clone() };
        if !config.has_reference() {
            return Err(usage(format!("{name} needs the controls, from --controls or as its third argument")));
        }

        let choice =
            FeatureChoice { include: vec![pattern.clone()], exclude: config.exclude.clone(), may_be_empty: false };
        let features = choice.resolve(&screen.screen.catalog)?;

        // The rest of the query needs half of the memory, unless that would leave too little for any plate.
        let mut resources = self.inputs.resources.clone();
        resources.memory_limit = (resources.memory_limit / 2).max(resources.memory_limit.min(100_000_000));
        let job = Job::new(screen, &config, &resources)?.with_features(features)?;
        if let Some(fault) = job.design.faults().into_values().next() {
            return Err(fault);
        }
        let schema = self.table.schema()?;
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
        let is_local = session.config().get_extension::<OnCluster>().is_none();
        let partitions = if is_local { self.job.budget.units } else { session.config().target_partitions() };
        let operator = Task::plan(&self.job, Work::Rows(self.table), &units, partitions).map_err(to_datafusion)?;
        let Some(projection) = projection else { return Ok(operator) };
        let column = |&index: &usize| {
            let name = self.schema.field(index).name();
            (Arc::new(Column::new(name, index)) as _, name.clone())
        };
        Ok(Arc::new(ProjectionExec::try_new(projection.iter().map(column), operator)?))
    }
}
