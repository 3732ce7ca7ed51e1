//! A trained model as a SQL function.

use std::sync::Arc;

use arrow::array::StringArray;
use arrow::datatypes::{DataType, Schema};
use cytofusion_analysis::phenotypes::Model;
use cytofusion_core::{Error, Result as OwnResult};
use cytofusion_io::find_name;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, ident,
};
use itertools::Itertools;

use crate::error::to_datafusion;

/// Each cell's class under `model`, as an expression on the columns of the table `cells`.
pub(crate) fn class_of(model: &Model, cells: &Schema) -> OwnResult<Expr> {
    let names = || cells.fields().iter().map(|field| field.name().as_str());
    let column = |name: &String| {
        let unknown = || Error::unknown_column(&format!("a rule of {}", model.name), name, "the cells", names());
        find_name(names(), name).map(|column| ident(cells.field(column).name())).ok_or_else(unknown)
    };
    Ok(ClassOf::function(model.name.clone(), model.text()).call(model.features.iter().map(column).try_collect()?))
}

/// A model as a SQL function of its features. The model is held as text, in which form it is compared and sent to
/// executors.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct ClassOf {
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
