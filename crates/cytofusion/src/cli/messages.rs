//! What goes to standard error. A closed stream must not stop the work, so failures to write are ignored.

use std::fmt::Display;
use std::io::{Write, stderr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use crate::{Error, LogFormat, Warning};
use cytofusion_core::counted;
use serde_json::{Value, json};

/// The most messages of one kind that are shown in full. More would scroll the first out of sight.
const MAX_SHOWN: usize = 10;

static IS_JSON: AtomicBool = AtomicBool::new(false);

pub fn use_format(format: LogFormat) {
    IS_JSON.store(format == LogFormat::Json, Ordering::Relaxed);
}

pub fn is_json() -> bool {
    IS_JSON.load(Ordering::Relaxed)
}

/// Writes an event to the log if the log is JSON, and otherwise does nothing. `more` is an object of further fields.
pub fn event(level: &str, message: impl Display, mut more: Value) {
    more["time"] = humantime::format_rfc3339_millis(SystemTime::now()).to_string().into();
    (more["level"], more["message"]) = (level.into(), message.to_string().into());
    if is_json() {
        let _ = writeln!(stderr(), "{more}");
    }
}

pub fn note(text: impl Display) {
    if is_json() {
        return event("info", text, json!({}));
    }
    let _ = writeln!(stderr(), "{text}");
}

pub fn error(error: &Error) {
    errors(std::slice::from_ref(error));
}

pub fn errors(errors: &[Error]) {
    several("error", &errors.iter().cloned().map(Warning::from).collect::<Vec<_>>());
}

pub fn warning(warning: &Warning) {
    warnings(std::slice::from_ref(warning));
}

pub fn warnings(warnings: &[Warning]) {
    several("warning", warnings);
}

pub fn waiting(reasons: &[Error]) {
    several("note", &reasons.iter().cloned().map(Warning::from).collect::<Vec<_>>());
}

/// Errors and warnings are written alike, each as its headline and details under its `kind`.
fn several(kind: &str, messages: &[Warning]) {
    if is_json() {
        let level = if kind == "note" { "info" } else { kind };
        return messages
            .iter()
            .for_each(|message| event(level, &message.headline, json!({"details": message.details})));
    }
    messages.iter().take(MAX_SHOWN).for_each(|message| note(format_args!("{kind}: {message}")));
    if let Some(rest @ [_, ..]) = messages.get(MAX_SHOWN..) {
        note(format_args!("and {}:", counted(rest.len(), &format!("more {kind}"))));
        rest.iter().for_each(|message| note(format_args!("  {}", message.headline)));
    }
}
