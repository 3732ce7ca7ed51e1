//! The result tables, as one run left them.

use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use cytofusion_core::{Error, Result as OwnResult};
use cytofusion_store::tables::{SCREEN, WellTable, batch, is_by_plate, required};
use cytofusion_store::{TableFile, TableFiles, open_part};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::project_schema;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::{Expr, LogicalPlan, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::prelude::SessionContext;

use super::pruning;
use super::views::register_views;
use crate::error::to_datafusion;

/// A table whose files take less than this is small: it has one batch of rows, or a few.
const SMALL_BYTES: u64 = 256 << 10;

/// Adds the tables of `files` to a session, with the views of them.
pub(crate) async fn register_results(context: &SessionContext, files: &TableFiles) -> OwnResult<()> {
    for name in files.names() {
        let files = files.of(name);
        // Tables with rows for each well and feature have a known schema, so their large footers need not be read.
        let schema = match WellTable::ALL.iter().find(|table| table.name() == name) {
            Some(table) => table.schema()?,
            None => Arc::new(Schema::new(open_part(files[0].path()?)?.fields().clone())),
        };
        let has_plates = is_by_plate(name) && files[0].key != SCREEN;
        let keys = StringArray::from_iter_values(files.iter().map(|file| &file.key));
        let keys = batch([required(if has_plates { "plate" } else { "" }, keys)])?;
        let table = ResultTable { schema, keys, files: files.into() };
        context.register_table(name, Arc::new(table)).map_err(Error::internal)?;
    }
    register_views(context).await
}

/// Whether a query reads so little that sharing it out among threads would take longer than doing it.
pub(super) fn is_small(plan: &LogicalPlan) -> bool {
    use LogicalPlan::{Aggregate, Filter, Limit, Projection, Sort, SubqueryAlias, TableScan};
    let is_small_table = |table: &ResultTable| {
        table.files.iter().all(|file| file.bytes > 0)
            && table.files.iter().map(|file| file.bytes).sum::<u64>() < SMALL_BYTES
    };
    match plan {
        TableScan(scan) => {
            source_as_provider(&scan.source).is_ok_and(|table| table.downcast_ref().is_some_and(is_small_table))
        }
        Aggregate(_) | Filter(_) | Limit(_) | Projection(_) | Sort(_) | SubqueryAlias(_) => {
            let has_subquery = plan.apply_subqueries(|_| Ok(TreeNodeRecursion::Stop));
            matches!(has_subquery, Ok(TreeNodeRecursion::Continue)) && plan.inputs().into_iter().all(is_small)
        }
        _ => false,
    }
}

#[derive(Debug)]
struct ResultTable {
    schema: SchemaRef,
    /// A row for each file, with a column `plate` if each file holds one plate.
    keys: RecordBatch,
    files: Vec<TableFile>,
}

#[async_trait]
impl TableProvider for ResultTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(pruning::wanted(filters, self.keys.schema_ref()))
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let chosen = pruning::passing(session, filters, || Some(self.keys.clone()));
        let chosen = chosen.unwrap_or_else(|| (0..self.files.len()).collect());
        let located = chosen.into_iter().map(|file| locate(&self.files[file]));
        let (stores, files): (Vec<_>, Vec<_>) = located.collect::<OwnResult<_>>().map_err(to_datafusion)?;
        let Some(store) = stores.into_iter().next() else {
            return Ok(Arc::new(EmptyExec::new(project_schema(&self.schema, projection)?)));
        };
        let shares = files.chunks(files.len().div_ceil(session.config().target_partitions()));
        let scan = FileScanConfigBuilder::new(store, Arc::new(ParquetSource::new(self.schema.clone())))
            .with_file_groups(shares.map(|files| FileGroup::new(files.into())).collect())
            .with_projection_indices(projection.cloned())?
            .with_limit(limit);
        Ok(DataSourceExec::from_data_source(scan.build()))
    }
}

/// Names a file by its key and not by a URL, in which `[`, `*` and `%` would mean something.
fn locate(stored: &TableFile) -> OwnResult<(ObjectStoreUrl, PartitionedFile)> {
    let path = stored.path()?;
    let mut file = PartitionedFile::new("file", stored.size()?);
    let (root, key) = cytofusion_core::storage::of(path)?.locate(path)?;
    file.object_meta.location = key;
    Ok((ObjectStoreUrl::parse(root).map_err(Error::internal)?, file))
}
