//! What `run` and `score` share: the record of their outcome that they give a scheduler.

use std::path::PathBuf;
use std::time::{Instant, SystemTime};

use crate::{Config, Context, Error, ErrorKind, Result, check_output};
use cytofusion_core::storage::replace_file;
use serde::Serialize;
use serde_json::{Value, json};

use crate::cli::config_flags::ConfigFlags;
use crate::cli::progress::with_bar;
use crate::cli::status::Status;
use crate::cli::{messages, signals};

/// Does `work` on the results folder; `tell` prints its outcome and judges it.
pub(super) fn carry_out<T: Serialize>(
    flags: &ConfigFlags,
    cells: &[PathBuf],
    out: Option<PathBuf>,
    work: impl FnOnce(&Context) -> Result<T>,
    tell: impl FnOnce(&T, &Config) -> Result<Status>,
) -> Result<Status> {
    let started = Instant::now();
    let mut record = json!({});
    let started_at = now();
    let (mut config, is_sound) = flags.sound_part(cells);
    config.out = out.or(config.out);
    if let Some(file) = &config.summary {
        check_output("--summary", file, &config, flags.file.as_slice())?;
    }
    let write = |record: &Value| {
        let Some(path) = &config.summary else { return Ok(()) };
        replace_file(path, |file| {
            serde_json::to_writer_pretty(file, record).map_err(|error| Error::cannot_write(path, error))
        })
    };
    // A program that is killed writes nothing more, and must not leave the last run's success standing.
    let unfinished = Error::failed("the command has not finished").detail("it is still running, or was killed");
    let _ = write(&json!({"started": started_at, "finished": null, "exit_status": null, "error": unfinished}));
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

    let status = outcome.as_ref().map_or_else(Status::of, |&status| status);
    record["exit_status"] = json!(signals::received().map_or(status as i32, |signal| 128 + signal));
    (record["started"], record["finished"]) = (json!(started_at), json!(now()));
    (record["error"], record["seconds"]) = (json!(outcome.as_ref().err()), json!(started.elapsed().as_secs_f64()));
    messages::event("info", "finished", json!({"summary": record}));
    let written = write(&record);
    outcome.and_then(|status| written.map(|()| status))
}

fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}
