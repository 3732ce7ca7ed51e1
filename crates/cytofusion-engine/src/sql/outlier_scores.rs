//! `outlier_scores([controls])`: the table `cells`, with each cell's `outlier_score`.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Float64Array, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use async_trait::async_trait;
use cytofusion_core::{Config, Error, Result as OwnResult, fingerprint};
use cytofusion_io::{CellColumns, as_text, unused_name};
use cytofusion_store::tables::{batch, required};
use datafusion::catalog::{Session, TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlanBuilder, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    TableProviderFilterPushDown, TableType, Volatility, ident,
};
use datafusion::physical_plan::ExecutionPlan;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::cells::FunctionInputs;
use super::pruning;
use crate::error::to_datafusion;
use crate::operator::{Job, TaskScope};
use crate::outliers::{GroupScales, OutlierModel};
use crate::remote::wire::{from_bytes, to_bytes};

const SCORE: &str = "outlier_score";

#[derive(Debug)]
pub(super) struct OutlierScoresFunction(pub FunctionInputs);

impl OutlierScoresFunction {
    fn table(&self, arguments: &[Expr]) -> OwnResult<ScoredCells> {
        let text = |argument: &Expr| argument.as_literal()?.try_as_str()?.map(String::from);
        let controls = match arguments.iter().map(text).collect_vec().as_slice() {
            [] => self.0.config.controls.clone(),
            [Some(condition)] => Some(condition.clone()),
            _ => {
                return Err(Error::usage("outlier_scores takes nothing, or a condition that picks the controls")
                    .detail("call it as outlier_scores(), or as outlier_scores('compound = ''DMSO''')"));
            }
        };
        let cells = self.0.cells("outlier_scores")?;
        let job =
            OutlierModel::job(cells.open.clone(), &Config { controls, ..self.0.config.clone() }, &self.0.resources)?;

        let own = cells.schema();
        let renamed = |field: &Arc<Field>| match field.name() == SCORE {
            true => Field::clone(field).with_name(unused_name(SCORE, |name| own.index_of(name).is_ok())),
            false => Field::clone(field),
        };
        let fields = own.fields().iter().map(renamed).chain([Field::new(SCORE, DataType::Float64, true)]);
        Ok(ScoredCells { schema: Arc::new(Schema::new(fields.collect_vec())), job, cells })
    }
}

impl TableFunctionImpl for OutlierScoresFunction {
    fn call_with_args(&self, call: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        Ok(Arc::new(self.table(call.exprs()).map_err(to_datafusion)?))
    }
}

#[derive(Debug)]
struct ScoredCells {
    job: Arc<Job>,
    cells: Arc<dyn TableProvider>,
    schema: SchemaRef,
}

#[async_trait]
impl TableProvider for ScoredCells {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(pruning::wanted(filters, &self.schema.project(&[0])?))
    }

    /// The controls are fitted here, and only on the plates that the query asks for.
    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let screen = &self.job.design.screen;
        let mut plates = self.job.design.sound_plates(&Default::default());
        let names = StringArray::from_iter_values(screen.plates.iter().map(|plate| plate.id.as_str()));
        if let Some(passing) = pruning::passing(session, filters, || batch([required("plate", names)]).ok()) {
            plates.retain(|plate| passing.contains(plate));
        }
        let model = OutlierModel::fit(self.job.clone(), &plates, &TaskScope::unmetered(&session.task_ctx()))
            .await
            .map_err(to_datafusion)?;
        let function = ScoreOf::of_model(model).map_err(to_datafusion)?;

        let own = self.cells.schema();
        let columns = CellColumns::of(screen);
        let probes = self.job.features.iter().filter_map(|&column| columns.name_of(column));
        let score = function.call(["plate", "well"].into_iter().chain(probes).map(ident).collect()).alias(SCORE);
        let named = own.fields().iter().zip(self.schema.fields()).map(|(own, new)| ident(own.name()).alias(new.name()));
        let plan = LogicalPlanBuilder::scan("cells", provider_as_source(self.cells.clone()), None)?;
        let view = ViewTable::new(plan.project(named.chain([score]))?.build()?, None);
        let filters = filters.iter().cloned().map(datafusion::logical_expr::expr_rewriter::unnormalize_col);
        view.scan(session, projection, &filters.collect_vec(), limit).await
    }
}

/// The outlier score as a SQL function of a cell's plate, its well and its probes (the features that the score uses).
#[derive(Debug)]
pub(super) struct ScoreOf {
    model: NamedScales,
    /// The model as it is sent to executors.
    pub bytes: Vec<u8>,
    /// A hash of `bytes`, so that DataFusion compares functions cheaply.
    fingerprint: u64,
    signature: Signature,
}

#[derive(Debug, Serialize, Deserialize)]
struct NamedScales {
    /// The control group of each well of each plate.
    groups: HashMap<String, HashMap<String, usize>>,
    scales: GroupScales,
}

impl ScoreOf {
    fn of_model(OutlierModel { job, scales, .. }: OutlierModel) -> OwnResult<ScalarUDF> {
        let design = &job.design;
        let screen = &job.design.screen;
        let named = |well: usize| Some((screen.wells[well].well?.to_string(), design.wells[well].group?));
        let groups =
            screen.plates.iter().map(|plate| (plate.id.to_string(), plate.wells.clone().filter_map(named).collect()));
        Self::decode(to_bytes(&NamedScales { groups: groups.collect(), scales })?)
    }

    pub fn decode(bytes: Vec<u8>) -> OwnResult<ScalarUDF> {
        let signature = Signature::variadic_any(Volatility::Immutable);
        Ok(Self { model: from_bytes(&bytes)?, fingerprint: fingerprint(&bytes), bytes, signature }.into())
    }
}

impl PartialEq for ScoreOf {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint
    }
}

impl Eq for ScoreOf {}

impl Hash for ScoreOf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.fingerprint.hash(state);
    }
}

impl ScalarUDFImpl for ScoreOf {
    fn name(&self) -> &str {
        SCORE
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Float64)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let columns = ColumnarValue::values_to_arrays(&call.args)?;
        let plates = as_text(&columns[0])?;
        let wells = as_text(&columns[1])?;
        let mut groups = Vec::with_capacity(call.number_rows);
        for (rows, (plate, well)) in plates.iter().zip(&wells).dedup_with_count() {
            let group = plate.zip(well).and_then(|(plate, well)| self.model.groups.get(plate)?.get(well).copied());
            groups.resize(groups.len() + rows, group);
        }
        let scores = self.model.scales.score(&groups, &columns[2..]).map_err(to_datafusion)?;
        Ok(ColumnarValue::Array(Arc::new(Float64Array::from(scores))))
    }
}
