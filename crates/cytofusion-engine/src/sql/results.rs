//! The result tables, as one run left them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchReader, StringArray};
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use cytofusion_screen::bucket::Object;
use cytofusion_screen::{Error, Result as OwnResult, Stamp};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::project_schema;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::prelude::SessionContext;
use itertools::Itertools;

use super::pruning;
use crate::error::to_datafusion;
use crate::store::{Files, damaged_part, open_part};
use crate::tables::{self, SCREEN, WellRows, WellTable, batch, required};

pub(crate) fn register(context: &SessionContext, files: Files) -> OwnResult<()> {
    for (name, files) in files {
        // These may be large, and in a bucket.
        let schema = match WellTable::ALL.iter().position(|table| table.name() == name) {
            Some(table) => tables::plain_text(&WellRows::empty_batches()?[table])?.schema(),
            None => open_part(&files[0].1)?.schema(),
        };
        let is_by_plate = tables::is_by_plate(&name) && files[0].0 != SCREEN;
        let keys = StringArray::from_iter_values(files.iter().map(|(key, _)| key));
        let keys = batch([required(if is_by_plate { "plate" } else { "" }, keys)])?;
        let table = ResultTable { schema, keys, paths: files.into_iter().map(|(_, path)| path).collect() };
        context.register_table(name, Arc::new(table)).map_err(Error::internal)?;
    }
    Ok(())
}

#[derive(Debug)]
struct ResultTable {
    schema: SchemaRef,
    /// A row for each file, with a column `plate` if each has one plate.
    keys: RecordBatch,
    paths: Vec<PathBuf>,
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
        let paths = chosen.unwrap_or_else(|| (0..self.paths.len()).collect()).into_iter().map(|file| &self.paths[file]);
        let (stores, files): (Vec<_>, Vec<_>) =
            paths.map(|path| locate(path)).try_collect::<_, Vec<_>, _>()?.into_iter().unzip();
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

/// Not by a URL, in which `[`, `*` and `%` would mean something.
fn locate(path: &Path) -> Result<(ObjectStoreUrl, PartitionedFile)> {
    let bytes = Stamp::of(path).map_err(|error| to_datafusion(damaged_part(path, error.details.join("; "))))?.bytes;
    let mut file = PartitionedFile::new("file", bytes);
    let store = match Object::at(path).map_err(to_datafusion)? {
        Some(object) => {
            file.object_meta.location = object.key;
            ObjectStoreUrl::parse(format!("s3://{}", object.bucket))?
        }
        None => {
            file.object_meta.location = object_store::path::Path::from_filesystem_path(path)?;
            ObjectStoreUrl::local_filesystem()
        }
    };
    Ok((store, file))
}
