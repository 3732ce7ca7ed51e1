//! The result tables, as one run left them.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::RecordBatchReader;
use cytofusion_screen::{Error, Result};
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::{ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl};
use datafusion::prelude::SessionContext;
use itertools::Itertools;
use url::Url;

use crate::store::{Snapshot, damaged_part, open_part};

pub(super) fn register(context: &SessionContext, snapshot: Snapshot) -> Result<()> {
    for (name, files) in snapshot.files() {
        context.register_table(name, Arc::new(table(&files)?)).map_err(Error::internal)?;
    }

    // The session keeps the snapshot, and so its files, for as long as it lives.
    context.state_ref().write().config_mut().set_extension(Arc::new(snapshot));
    Ok(())
}

fn table(files: &[(String, PathBuf)]) -> Result<ListingTable> {
    let url = |(_, path): &(String, PathBuf)| {
        // DataFusion would take a file that is gone for an empty folder.
        path.metadata().map_err(|error| damaged_part(path, error))?;
        // As a URL, so that `[`, `*` and `?` in a path are not a glob.
        let url = Url::from_file_path(path).map_err(|()| Error::internal("a result's path is not absolute"))?;
        ListingTableUrl::try_new(url, None).map_err(|error| Error::cannot_read(path, error))
    };
    let config = ListingTableConfig::new_with_multi_paths(files.iter().map(url).try_collect()?)
        .with_listing_options(ListingOptions::new(Arc::new(ParquetFormat::default())))
        .with_schema(open_part(&files[0].1)?.schema());
    ListingTable::try_new(config).map_err(Error::internal)
}
