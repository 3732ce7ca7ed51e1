//! Carrying a number in place of a well's columns, and looking them up for the rows that are left in the end.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::DFSchemaRef;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, Projection, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Sort, Volatility, ident,
};

use super::flow::{Flow, Slot};
use super::planner::Planner;
use super::scan;

/// The one of `values` whose place `number` holds.
pub(super) fn lookup(values: ArrayRef, is_nullable: bool, number: Expr) -> Expr {
    let signature = Signature::exact(vec![DataType::UInt32], Volatility::Immutable);
    ScalarUDF::from(Lookup { values, is_nullable, signature }).call(vec![number])
}

/// `columns` of `input`, under the names that they have in `schema`.
pub(super) fn named_as(schema: &DFSchemaRef, columns: Vec<Expr>, input: LogicalPlanBuilder) -> Result<LogicalPlan> {
    let named = columns
        .into_iter()
        .zip(schema.iter())
        .map(|(column, (table, field))| column.alias_qualified(table.cloned(), field.name()));
    Ok(LogicalPlan::Projection(Projection::try_new_with_schema(
        named.collect(),
        Arc::new(input.build()?),
        schema.clone(),
    )?))
}

/// Sorts the cells without the columns of their wells. A sort for the first few rows then never copies those.
pub(super) fn sort(mut flow: Flow, node: &Sort, planner: &Planner) -> Result<Option<LogicalPlan>> {
    let schema = node.input.schema();
    let places = flow.add_of_wells(Arc::new(UInt32Array::from_iter_values(0..flow.wells.len() as u32)));
    let mut slots = vec![(places, false)];
    let mut carry = |slot: Slot, is_nullable: bool| {
        let place = slots.iter().position(|&(known, _)| known == slot).unwrap_or(slots.len());
        slots.extend((place == slots.len()).then_some((slot, is_nullable)));
        ident(place.to_string())
    };
    let column = |(&slot, field): (&Slot, &FieldRef)| match slot {
        Slot::Well(column) => lookup(flow.of_wells[column].clone(), field.is_nullable(), ident("0")),
        Slot::Cell(_) => carry(slot, field.is_nullable()),
    };
    let columns = flow.columns.iter().zip(schema.fields()).map(column).collect();
    let mut keys = Vec::new();
    for key in &node.expr {
        let Ok(slot) = flow.slot_of(&key.expr, schema, planner) else { return Ok(None) };
        keys.push(key.with_expr(carry(slot, true)));
    }
    named_as(schema, columns, scan::of_slots(flow, &slots, planner)?.sort_with_limit(keys, node.fetch)?).map(Some)
}

#[derive(Debug)]
struct Lookup {
    values: ArrayRef,
    is_nullable: bool,
    signature: Signature,
}

impl PartialEq for Lookup {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.values, &other.values) && self.is_nullable == other.is_nullable
    }
}

impl Eq for Lookup {}

impl Hash for Lookup {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.values.data_type().hash(hasher);
    }
}

impl ScalarUDFImpl for Lookup {
    fn name(&self) -> &str {
        "of_well"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.values.data_type().clone())
    }

    fn return_field_from_args(&self, _: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(Field::new(self.name(), self.values.data_type().clone(), self.is_nullable).into())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(take(&self.values, &call.args[0].to_array(call.number_rows)?, None)?.into())
    }
}
