//! An expression that is given only the columns that it names.

use std::fmt::{self, Display};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::Column;
use itertools::Itertools;

#[derive(Clone, Debug)]
pub(crate) struct ScanExpression {
    pub expr: PhysicalExprRef,
    /// The places that the expression's columns have among the `fields` that it was made with.
    pub inputs: Vec<usize>,
    pub schema: SchemaRef,
}

impl ScanExpression {
    pub fn new(expr: &PhysicalExprRef, fields: &[FieldRef]) -> Result<Self> {
        let mut inputs = Vec::new();
        let expr = replace_columns(expr, |column| {
            let place = inputs.iter().position(|&known| known == column).unwrap_or(inputs.len());
            inputs.extend((place == inputs.len()).then_some(column));
            Arc::new(Column::new(fields[column].name(), place))
        })?;
        let schema = Schema::new(inputs.iter().map(|&column| fields[column].clone()).collect_vec());
        Ok(Self { expr, inputs, schema: Arc::new(schema) })
    }

    /// The name and type of the expression's values.
    pub fn field(&self) -> Result<FieldRef> {
        self.expr.return_field(&self.schema)
    }

    pub fn evaluate(&self, rows: usize, column: impl Fn(usize) -> Result<ArrayRef>) -> Result<ArrayRef> {
        let columns = self.inputs.iter().copied().map(column).try_collect()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?;
        self.expr.evaluate(&batch)?.into_array(rows)
    }
}

impl Display for ScanExpression {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.expr.fmt_sql(formatter)
    }
}

/// Replaces each column in `expr` by the expression that `replace` gives for the column's index.
pub(crate) fn replace_columns(
    expr: &PhysicalExprRef,
    mut replace: impl FnMut(usize) -> PhysicalExprRef,
) -> Result<PhysicalExprRef> {
    let replace_part = |part: PhysicalExprRef| match part.downcast_ref::<Column>() {
        Some(column) => Ok(Transformed::new(replace(column.index()), true, TreeNodeRecursion::Jump)),
        None => Ok(Transformed::no(part)),
    };
    Ok(expr.clone().transform_down(replace_part)?.data)
}
