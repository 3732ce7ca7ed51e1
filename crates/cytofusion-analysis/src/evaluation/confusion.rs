//! Confusion matrices as tables.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use cytofusion_core::Result;
use cytofusion_io::unused_name;

/// A row for each true class, and a column of counts for each predicted one.
pub(crate) fn confusion_table<'a>(
    classes: &[String],
    predicted: impl Iterator<Item = (&'a str, Vec<usize>)>,
) -> Result<RecordBatch> {
    let mut columns = vec![("class".to_owned(), Arc::new(StringArray::from_iter_values(classes)) as ArrayRef)];
    for (name, counts) in predicted {
        let name = unused_name(name, |name| columns.iter().any(|(taken, _)| taken == name));
        columns.push((name, Arc::new(Int64Array::from_iter_values(counts.into_iter().map(|count| count as i64)))));
    }
    Ok(RecordBatch::try_from_iter(columns)?)
}
