//! The result tables, as one run left them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatchReader;
use cytofusion_screen::{Error, Result, first_few};
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::{ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl};
use datafusion::prelude::SessionContext;
use itertools::Itertools;
use url::Url;

use crate::store::{PlateState, Snapshot, open_part};

/// Returns a warning if some plates are not up to date.
pub(super) fn register(context: &SessionContext, results: &Path) -> Result<Vec<Error>> {
    let snapshot = Arc::new(Snapshot::open(results)?);
    for (name, files) in snapshot.tables() {
        context.register_table(name, Arc::new(table(&files)?)).map_err(Error::internal)?;
    }
    let behind = snapshot.manifest.plates.iter().filter(|plate| plate.state != PlateState::Done);
    let behind = first_few(behind.map(|plate| format!("{} ({})", plate.plate, plate.state.name())));
    // The session keeps the snapshot, and so its files, for as long as it lives.
    context.state_ref().write().config_mut().set_extension(snapshot);
    let warning =
        Error::failed(format!("some plates are not up to date: {behind}")).detail("the table plates says why");
    Ok(if behind.is_empty() { Vec::new() } else { vec![warning] })
}

fn table(files: &[PathBuf]) -> Result<ListingTable> {
    let url = |path: &PathBuf| {
        // DataFusion would take a file that is gone for an empty folder.
        path.metadata()
            .map_err(|error| Error::cannot_read(path, error).detail("run the analysis again to replace it"))?;
        // As a URL, so that `[`, `*` and `?` in a path are not a glob.
        let url = Url::from_file_path(path).map_err(|()| Error::internal("a result's path is not absolute"))?;
        ListingTableUrl::try_new(url, None).map_err(|error| Error::cannot_read(path, error))
    };
    let config = ListingTableConfig::new_with_multi_paths(files.iter().map(url).try_collect()?)
        .with_listing_options(ListingOptions::new(Arc::new(ParquetFormat::default())))
        .with_schema(open_part(&files[0])?.schema());
    ListingTable::try_new(config).map_err(Error::internal)
}
