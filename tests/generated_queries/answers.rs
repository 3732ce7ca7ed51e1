//! Comparing two answers to one query.

use std::cmp::Ordering;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use itertools::Itertools;

use super::generator::Query;

#[derive(Clone, Debug)]
enum Value {
    Null,
    Number(f64),
    Text(String),
}

#[derive(Clone)]
pub struct Answer(Vec<Vec<Value>>);

impl Answer {
    pub fn of(rows: &RecordBatch) -> Self {
        let mut columns = rows.columns().iter().map(|column| values(column).into_iter()).collect_vec();
        Self((0..rows.num_rows()).map(|_| columns.iter_mut().filter_map(Iterator::next).collect()).collect())
    }

    /// The rows must be the same, and come in the same order as far as the query fixes that.
    pub fn compare(mut self, mut expected: Self, query: &Query) -> Result<(), String> {
        if self.0.len() != expected.0.len() {
            return Err(format!("{} rows, where {} are right", self.0.len(), expected.0.len()));
        }
        self.compare_columns(&expected, &query.ordered_by).map_err(|fault| format!("the order is wrong: {fault}"))?;
        // The exact columns come first, and no two rows that differ in the others are equal in those.
        for answer in [&mut self, &mut expected] {
            answer.0.sort_by(|a, b| {
                a.iter().zip(b).map(|(a, b)| a.order(b)).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
            });
        }
        self.compare_columns(&expected, &(0..self.0.first().map_or(0, Vec::len)).collect_vec())
    }

    fn compare_columns(&self, expected: &Self, columns: &[usize]) -> Result<(), String> {
        let differs =
            |(a, b): &(&Vec<Value>, &Vec<Value>)| columns.iter().any(|&column| !a[column].is_close(&b[column]));
        match self.0.iter().zip(&expected.0).find_position(differs) {
            Some((row, (found, right))) => Err(format!("row {row} is {found:?}, where {right:?} is right")),
            None => Ok(()),
        }
    }
}

fn values(column: &ArrayRef) -> Vec<Value> {
    let data_type = column.data_type();
    if data_type.is_numeric() {
        let numbers = cast(column, &DataType::Float64).unwrap();
        // The sign of a zero or a NaN depends on the order of the rows.
        let unsigned = |number: f64| if number.is_nan() { f64::NAN } else { number + 0.0 };
        let numbers = numbers.as_primitive::<Float64Type>().iter();
        return numbers.map(|number| number.map_or(Value::Null, |number| Value::Number(unsigned(number)))).collect();
    }
    let texts = cast(column, &DataType::Utf8).unwrap();
    texts.as_string::<i32>().iter().map(|text| text.map_or(Value::Null, |text| Value::Text(text.into()))).collect()
}

impl Value {
    fn order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => a.total_cmp(b),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            _ => matches!(self, Self::Null).cmp(&matches!(other, Self::Null)),
        }
    }

    fn is_close(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) if (a - b).abs() <= 1e-9 * b.abs().clamp(1.0, f64::MAX) => true,
            (Self::Number(_), Self::Text(_)) | (Self::Text(_), Self::Number(_)) => false,
            _ => self.order(other).is_eq(),
        }
    }
}
