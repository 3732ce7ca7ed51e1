//! `bin_features(pattern [, bins [, controls]])` and `test_features(…)`: the rows of `bins` and of
//! `tests` for many features, straight from the cells.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use cytofusion_screen::{Error, FeatureChoice, Result as OwnResult, Screen};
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
use crate::design::Design;
use crate::error::to_datafusion;
use crate::operator::{BinningExec, Job, Output};
use crate::tables::WellTable;

pub(super) fn register(context: &SessionContext, analysis: &Analysis, screen: Option<Arc<Screen>>) {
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
    screen: Option<Arc<Screen>>,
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
        let analysis = Analysis { controls: controls.or(analysis.controls.as_ref()).cloned(), ..analysis.clone() };
        if !analysis.has_reference() {
            return Err(usage(format!("{name} needs the controls, from --controls or as its third argument")));
        }

        let choice = FeatureChoice { include: vec![pattern.clone()], exclude: analysis.features.exclude.clone() };
        let features = choice.resolve(&screen.catalog)?;
        let design = Design::new(screen, &analysis)?;
        if let Some(fault) = design.faults().into_values().next() {
            return Err(fault);
        }
        let output = Output::Rows(self.table);
        Ok(FeatureTable {
            job: Job::new(Arc::new(design), features, bins, false, Arc::new(())),
            schema: output.schema()?,
            output,
        })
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
    output: Output,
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
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let plates = self.job.design.sound_plates(&Default::default());
        let operator = Arc::new(BinningExec::new(self.job.clone(), &plates, self.output.clone())?);
        let Some(projection) = projection else { return Ok(operator) };
        let column = |&index: &usize| {
            let name = self.schema.field(index).name();
            (Arc::new(Column::new(name, index)) as _, name.clone())
        };
        Ok(Arc::new(ProjectionExec::try_new(projection.iter().map(column), operator)?))
    }
}
