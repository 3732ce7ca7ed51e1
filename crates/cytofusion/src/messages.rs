//! What goes to standard error. A closed stream must not stop the work, so failures to write are ignored.

use std::fmt::Display;
use std::io::{Write, stderr};

use cytofusion_engine::Error;
use cytofusion_screen::counted;

/// More of one kind would scroll the first out of sight.
const MOST_SHOWN: usize = 10;

pub fn note(text: impl Display) {
    let _ = writeln!(stderr(), "{text}");
}

pub fn error(error: &Error) {
    note(format_args!("error: {error}"));
}

pub fn errors(errors: &[Error]) {
    several("error", errors);
}

pub fn warnings(warnings: &[Error]) {
    several("warning", warnings);
}

fn several(kind: &str, messages: &[Error]) {
    messages.iter().take(MOST_SHOWN).for_each(|message| note(format_args!("{kind}: {message}")));
    if let Some(rest @ [_, ..]) = messages.get(MOST_SHOWN..) {
        note(format_args!("and {}:", counted(rest.len(), &format!("more {kind}"))));
        rest.iter().for_each(|message| note(format_args!("  {}", message.headline)));
    }
}
