//! What `run` and `score` share: their helpers, and the account that they give a scheduler.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use cytofusion_engine::{Analysis, Error, ErrorKind, Means, Result};
use cytofusion_screen::replace_file;
use serde::Serialize;
use serde_json::json;

use crate::progress::Bar;
use crate::settings::Settings;
use crate::{Status, messages};

/// Does `work` on the results folder; `tell` prints its outcome and judges it.
pub(super) fn carry_out<T: Send + Serialize>(
    settings: Settings,
    work: impl AsyncFnOnce(&Analysis, &Path, &Means) -> Result<T> + Send,
    tell: impl FnOnce(&T, &Path) -> Result<Status>,
) -> Result<Status> {
    let (started, file, mut account) = (Instant::now(), settings.summary.clone(), json!({}));
    if let Some(file) = &file {
        super::refuse_to_replace(file, settings.files()).map_err(|_| {
            Error::usage(format!("--summary {} would replace an input", file.display())).detail("name a new file")
        })?;
    }
    let attempt = || {
        let (out, threads, url) = (settings.results()?, settings.threads(), settings.cluster.clone());
        let (analysis, bar) = (settings.analysis()?, Arc::new(Bar::new()));
        let outcome = super::on_threads(threads, |runtime| {
            runtime.block_on(async {
                let cluster = connect(url.as_deref()).await?;
                work(&analysis, &out, &Means { progress: bar.clone(), cluster, report: Some(cytofusion_report::page) })
                    .await
            })
        });
        bar.clear();
        let summary = outcome?;
        account = json!(summary);
        tell(&summary, &out)
    };
    let outcome = match attempt() {
        Err(error) if error.kind == ErrorKind::Waiting => {
            messages::waiting(std::slice::from_ref(&error));
            account["waiting"] = json!([error]);
            Ok(Status::Done)
        }
        outcome => outcome,
    };

    account["exit_status"] = json!(outcome.as_ref().map_or_else(Status::of, |&status| status) as u8);
    (account["error"], account["seconds"]) = (json!(outcome.as_ref().err()), json!(started.elapsed().as_secs_f64()));
    messages::event("info", "finished", json!({"summary": account}));
    let written = file.map_or(Ok(()), |path| {
        replace_file(&path, |file| {
            serde_json::to_writer_pretty(file, &account).map_err(|error| Error::cannot_write(&path, error))
        })
    });
    outcome.and_then(|status| written.map(|()| status))
}

pub(super) async fn connect(url: Option<&str>) -> Result<Option<Arc<dyn cytofusion_engine::remote::Cluster>>> {
    let Some(url) = url else { return Ok(None) };
    cytofusion_cluster::connect(url).await.map(Some)
}
