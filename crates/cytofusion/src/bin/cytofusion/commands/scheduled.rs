//! What `run` and `score` share: the record of their outcome that they give a scheduler.

use std::path::PathBuf;
use std::time::Instant;

use cytofusion::{Config, Context, Error, ErrorKind, Result, check_output};
use cytofusion_core::storage::replace_file;
use serde::Serialize;
use serde_json::json;

use crate::config_flags::ConfigFlags;
use crate::messages;
use crate::progress::with_bar;
use crate::status::Status;

/// Does `work` on the results folder; `tell` prints its outcome and judges it.
pub(super) fn carry_out<T: Serialize>(
    flags: &ConfigFlags,
    cells: &[PathBuf],
    out: Option<PathBuf>,
    work: impl FnOnce(&Context) -> Result<T>,
    tell: impl FnOnce(&T, &Config) -> Result<Status>,
) -> Result<Status> {
    let (started, mut record) = (Instant::now(), json!({}));
    let (mut config, is_sound) = flags.sound_part(cells);
    config.out = out.or(config.out);
    if let Some(file) = &config.summary {
        check_output("--summary", file, &config, flags.file.as_slice())?;
    }
    let attempt = || {
        is_sound?;
        let summary = with_bar(config.clone(), work)?;
        record = json!(summary);
        tell(&summary, &config)
    };
    let outcome = match attempt() {
        Err(error) if error.kind == ErrorKind::Waiting => {
            messages::waiting(std::slice::from_ref(&error));
            record["waiting"] = json!([error]);
            Ok(Status::Done)
        }
        outcome => outcome,
    };

    record["exit_status"] = json!(outcome.as_ref().map_or_else(Status::of, |&status| status) as u8);
    (record["error"], record["seconds"]) = (json!(outcome.as_ref().err()), json!(started.elapsed().as_secs_f64()));
    messages::event("info", "finished", json!({"summary": record}));
    let written = config.summary.map_or(Ok(()), |path| {
        replace_file(&path, |file| {
            serde_json::to_writer_pretty(file, &record).map_err(|error| Error::cannot_write(&path, error))
        })
    });
    outcome.and_then(|status| written.map(|()| status))
}
