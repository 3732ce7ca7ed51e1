//! The interactive prompt of `cytofusion sql`.

use std::sync::{Arc, Mutex, PoisonError};

use crate::{Cancellation, Error, ErrorKind, Format, Result, Session};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use signal_hook::consts::SIGINT;

use crate::cli::{messages, output, signals};

const HELP: &str = "End a statement with ; and leave with \\q or Ctrl-D. Try SHOW TABLES; or DESCRIBE wells;";

pub(super) fn converse(session: &Session, format: Format) -> Result<()> {
    let no_terminal = |cause: &dyn std::fmt::Display| {
        Error::failed("cannot use the terminal").detail(cause).detail("give the query as an argument")
    };
    let mut editor = DefaultEditor::new().map_err(|error| no_terminal(&error))?;
    // Ctrl-C stops the query that is running, and not the program.
    let running = Arc::new(Mutex::new(Cancellation::default()));
    let to_stop = running.clone();
    signals::watch(move |signal| {
        to_stop.lock().unwrap_or_else(PoisonError::into_inner).cancel();
        if signal != SIGINT {
            signals::before_exit();
        }
        false
    })?;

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
            let cancellation = Cancellation::default();
            *running.lock().unwrap_or_else(PoisonError::into_inner) = cancellation.clone();
            match output::print_script(&session.with_cancellation(cancellation), &script, format) {
                Err(error) if error.kind == ErrorKind::Cancelled => messages::note("stopped"),
                Err(error) => messages::error(&error),
                Ok(()) => {}
            }
            script.clear();
        }
    }
}
