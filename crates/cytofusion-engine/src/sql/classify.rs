//! `classify(phenotype)`: the table `cells`, with each cell's `class` under the model of that name.

use std::sync::Arc;

use arrow::array::StringArray;
use arrow::datatypes::DataType;
use cytofusion_analysis::phenotypes::Model;
use cytofusion_core::{Error, Result as OwnResult, first_few};
use cytofusion_io::{find_name, unused_name};
use datafusion::catalog::{TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlanBuilder, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, ident,
};
use itertools::Itertools;

use super::cells::FunctionInputs;
use crate::error::to_datafusion;

const CLASS: &str = "class";

#[derive(Debug)]
pub(super) struct Classify {
    /// Of two models with one name, the first counts.
    pub models: Vec<Model>,
    pub inputs: FunctionInputs,
}

impl Classify {
    fn model(&self, arguments: &[Expr]) -> OwnResult<Model> {
        let name = arguments.iter().exactly_one().ok().and_then(|name| name.as_literal()?.try_as_str()?);
        self.models.iter().find(|model| Some(model.name.as_str()) == name).cloned().ok_or_else(|| {
            let known = first_few(self.models.iter().map(|model| format!("'{}'", model.name)).unique());
            Error::usage("classify takes the name of a model in the --results, or of a file given with --rules")
                .detail(if known.is_empty() { "there are none".into() } else { format!("use one of {known}") })
        })
    }
}

impl TableFunctionImpl for Classify {
    fn call_with_args(&self, call: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        let model = self.model(call.exprs()).map_err(to_datafusion)?;
        let cells = self.inputs.cells("classify").map_err(to_datafusion)?;
        let schema = cells.schema();
        let names = || schema.fields().iter().map(|field| field.name().as_str());
        let field = |name: &String| {
            let unknown = || Error::unknown_column(&format!("a rule of {}", model.name), name, "the cells", names());
            find_name(names(), name).map(|column| schema.field(column)).ok_or_else(|| to_datafusion(unknown()))
        };
        let fields: Vec<_> = model.features.iter().map(field).try_collect()?;

        let class = ClassOf::function(model.name.clone(), model.text());
        let class = class.call(fields.iter().map(|field| ident(field.name())).collect()).alias(CLASS);
        let own = names().map(|name| {
            if name == CLASS {
                ident(name).alias(unused_name(name, |name| schema.index_of(name).is_ok()))
            } else {
                ident(name)
            }
        });
        // The table is a view, so that a query reads only the rules' columns and its own.
        let plan = LogicalPlanBuilder::scan("cells", provider_as_source(cells.clone()), None)?
            .project(own.chain([class]))?
            .build()?;
        Ok(Arc::new(ViewTable::new(plan, None)))
    }
}

/// A model as a function of its features. It is kept as text, in which form it is compared and sent to executors.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct ClassOf {
    name: String,
    /// The model's name and rules.
    pub model: (String, String),
    signature: Signature,
}

impl ClassOf {
    pub fn function(name: String, text: String) -> ScalarUDF {
        let signature = Signature::variadic_any(Volatility::Immutable);
        Self { name: format!("class_of_{name}"), model: (name, text), signature }.into()
    }
}

impl ScalarUDFImpl for ClassOf {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Utf8)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let model =
            Model::parse(&self.model.0, &self.model.1).map_err(|cause| to_datafusion(Error::internal(cause)))?;
        let columns = ColumnarValue::values_to_arrays(&call.args)?;
        let votes = model.votes(&columns).map_err(to_datafusion)?;
        let classes: StringArray = (0..columns[0].len()).map(|row| Some(&model.classes[votes.class(row)?])).collect();
        Ok(ColumnarValue::Array(Arc::new(classes)))
    }
}
