//! How `run` and `score` both end: the record of the run, the report, and publishing.

use std::sync::Arc;
use std::time::SystemTime;

use cytofusion_screen::{Error, Result};
use datafusion::prelude::SessionContext;
use futures::future::BoxFuture;

use crate::remote::Cluster;
use crate::store::{Manifest, PlateState, RunRecord, Staging};
use crate::tables::{HITS, RUNS, SCREEN, provenance};
use crate::{Progress, sql, workers};

const REPORT: &str = "report.html";

/// Of the runs in the manifest and the table `runs`: three years of nights.
const MOST_RUNS: usize = 1000;

/// What a run may call on.
#[derive(Clone)]
pub struct Means {
    pub progress: Arc<dyn Progress>,
    pub cluster: Option<Arc<dyn Cluster>>,
    /// Makes the text of `report.html`.
    pub report: Option<Reporter>,
}

type Reporter = fn(Draft) -> BoxFuture<'static, Result<String>>;

/// Results that are about to be published.
pub struct Draft {
    /// It has their tables.
    pub context: SessionContext,
    /// Under the names of the flags.
    pub settings: serde_json::Value,
    pub warnings: Vec<Error>,
}

/// `done` counts the plates that are up to date, those of them that were read, their cells, and the errors.
/// Returns a warning if the report could not be made, which is no reason to lose the tables.
pub(crate) async fn conclude(
    staging: Arc<Staging>,
    mut manifest: Manifest,
    (plates, plates_read, cells_read, errors): (usize, usize, u64, usize),
    means: &Means,
) -> Result<Option<Error>> {
    let (started, version) = (RunRecord::time(staging.started), env!("CARGO_PKG_VERSION").into());
    let (run, command, seconds) = (staging.run, staging.command, RunRecord::time(SystemTime::now()) - started);
    let earlier = staging.previous.as_ref().map_or(&[][..], |previous| &previous.runs);
    manifest.runs = earlier[earlier.len().saturating_sub(MOST_RUNS - 1)..].into();
    manifest.runs.push(RunRecord { run, command, version, started, seconds, plates, plates_read, cells_read, errors });
    manifest.parts.retain(|part| part.table != RUNS && part.table != REPORT);
    manifest.parts.push(staging.shelf.write(RUNS, SCREEN, &provenance::runs(&manifest)?)?);

    let mut warning = None;
    if let Some(report) = means.report.filter(|_| manifest.parts.iter().any(|part| part.table == HITS)) {
        means.progress.start("writing the report", None);
        let context = sql::context();
        sql::register_results(&context, staging.files(&manifest))?;
        sql::register_views(&context).await?;
        match report(Draft { context, settings: manifest.settings.clone(), warnings: manifest.warnings.clone() }).await
        {
            Ok(page) => manifest.parts.push(staging.shelf.write_document(REPORT, page.as_bytes())?),
            Err(error) => warning = Some(Error::failed(format!("{REPORT} was not written")).detail(error)),
        }
    }

    means.progress.start("publishing", None);
    // What is known of a plate that is behind may be wanted when it is back.
    let keeps_unused = manifest.plates.iter().any(|plate| plate.state == PlateState::Stale);
    workers::spawn(move || staging.save_memo(keeps_unused).and_then(|()| staging.publish(manifest))).await??;
    Ok(warning)
}
