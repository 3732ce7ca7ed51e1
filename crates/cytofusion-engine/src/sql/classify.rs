//! `classify(phenotype)`: the table `cells`, with each cell's `class` under the model of that name.

use std::sync::Arc;

use cytofusion_analysis::phenotypes::Model;
use cytofusion_core::{Error, Result as OwnResult, first_few};
use cytofusion_io::unused_name;
use datafusion::catalog::{TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder, ident};
use itertools::Itertools;

use super::cells::FunctionInputs;
use crate::conditions::class_of::class_of;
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
        let class = class_of(&model, &schema).map_err(to_datafusion)?.alias(CLASS);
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
