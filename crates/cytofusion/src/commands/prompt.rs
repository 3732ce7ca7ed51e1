//! The interactive prompt of `cytofusion sql`.

use std::sync::Arc;

use cytofusion_engine::sql::Session;
use cytofusion_engine::{Error, Result};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use tokio::runtime::Runtime;
use tokio::sync::Notify;

use super::sql::run_script;
use crate::messages;
use crate::output::Format;

const HELP: &str = "End a statement with ; and leave with \\q or Ctrl-D. Try SHOW TABLES; or DESCRIBE wells;";

pub(super) fn converse(runtime: &Runtime, session: &Session, format: Format) -> Result<()> {
    let no_terminal = |cause: &dyn std::fmt::Display| {
        Error::failed("cannot use the terminal").detail(cause).detail("give the query as an argument")
    };
    let mut editor = DefaultEditor::new().map_err(|error| no_terminal(&error))?;
    let interrupted = Arc::new(Notify::new());
    let notifier = interrupted.clone();
    ctrlc::set_handler(move || notifier.notify_waiters()).map_err(|error| no_terminal(&error))?;

    messages::note(HELP);
    let mut script = String::new();
    loop {
        match editor.readline(if script.is_empty() { "cytofusion> " } else { "       ...> " }) {
            Ok(line) if script.is_empty() => match line.trim().trim_end_matches(';') {
                "\\q" | "quit" | "exit" => return Ok(()),
                "\\?" | "help" => messages::note(HELP),
                "" => {}
                _ => script = line,
            },
            Ok(line) => script = format!("{script}\n{line}"),
            Err(ReadlineError::Interrupted) => script.clear(),
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(no_terminal(&error)),
        }
        if script.trim_end().ends_with(';') {
            editor.add_history_entry(&script).map_err(|error| no_terminal(&error))?;
            runtime.block_on(async {
                tokio::select! {
                    outcome = run_script(session, &script, format) => outcome.unwrap_or_else(|error| messages::error(&error)),
                    () = interrupted.notified() => messages::note("stopped"),
                }
            });
            script.clear();
        }
    }
}
