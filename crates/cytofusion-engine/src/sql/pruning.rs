//! Using a query's filters to leave plates unread.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use datafusion::catalog::Session;
use datafusion::common::DFSchema;
use datafusion::common::cast::as_boolean_array;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown};
use itertools::Itertools;

/// Asks for the filters that need no other columns than those of `known`.
pub(super) fn wanted(filters: &[&Expr], known: &Schema) -> Vec<TableProviderFilterPushDown> {
    use TableProviderFilterPushDown::{Inexact, Unsupported};
    let is_wanted = |filter: &Expr| {
        !filter.is_volatile() && filter.column_refs().iter().all(|column| known.index_of(&column.name).is_ok())
    };
    filters.iter().map(|filter| if is_wanted(filter) { Inexact } else { Unsupported }).collect()
}

/// The places of the `rows` that pass the filters. Pruning only saves reading, so a failure just gives `None`.
pub(super) fn passing(
    session: &dyn Session,
    filters: &[Expr],
    rows: impl FnOnce() -> Option<RecordBatch>,
) -> Option<Vec<usize>> {
    let filter = conjunction(filters.iter().cloned())?;
    let rows = rows()?;
    let filter =
        session.create_physical_expr(unnormalize_col(filter), &DFSchema::try_from(rows.schema()).ok()?).ok()?;
    let passes = filter.evaluate(&rows).ok()?.into_array(rows.num_rows()).ok()?;
    Some(as_boolean_array(&passes).ok()?.iter().positions(|passes| passes == Some(true)).collect())
}
