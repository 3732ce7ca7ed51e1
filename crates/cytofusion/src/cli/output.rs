//! What goes to standard output.

use std::io::{self, IsTerminal, Write, stdout};

use crate::settings::Scalar;
use crate::{Error, Format, Result, Rows, Session};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::cli::flags::scalar;

#[derive(clap::Args)]
pub struct FormatFlag {
    /// How the rows are written
    #[arg(long, value_parser = format_parser(), default_value = "table")]
    pub format: Format,
}

fn format_parser() -> impl TypedValueParser<Value = Format> {
    let words = Format::CHOICES.iter().map(|choice| PossibleValue::new(choice.name).help(choice.help));
    PossibleValuesParser::new(words).try_map(|word| scalar(&word))
}

pub fn print(rows: impl Into<Rows>, format: Format) -> Result<()> {
    if format == Format::Parquet && stdout().is_terminal() {
        return Err(Error::usage("Parquet is not text for a terminal").detail("add > FILE.parquet to the command"));
    }
    // A pipe leads to a program, which may not expect the byte-order mark that a spreadsheet needs.
    let target = same_file::Handle::stdout().and_then(|out| out.as_file().metadata());
    match target.is_ok_and(|target| target.is_file() && target.len() == 0) {
        true => format.start_file(rows, Stdout, "the rows".as_ref()),
        false => format.write(rows, Stdout, "the rows".as_ref()),
    }
}

/// Prints the rows of each query of `script`.
pub fn print_script(session: &Session, script: &str, format: Format) -> Result<()> {
    let mut has_written = false;
    session.run_script(script, |rows| {
        if has_written && format == Format::Parquet {
            return Err(
                Error::usage("a Parquet file holds the rows of one query").detail("run the others one at a time")
            );
        }
        has_written = true;
        print(rows, format)
    })
}

/// Prints the outcome of work that is done, which a closed pipe does not undo.
pub fn report(lines: &[String]) {
    let _ = writeln!(stdout(), "{}", lines.join("\n"));
}

/// Standard output, whose reader may leave early, as `head` does. That ends the program quietly.
pub struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        stdout().write(bytes).inspect_err(leave_if_closed)
    }

    fn flush(&mut self) -> io::Result<()> {
        stdout().flush().inspect_err(leave_if_closed)
    }
}

fn leave_if_closed(error: &io::Error) {
    if error.kind() == io::ErrorKind::BrokenPipe {
        crate::cli::signals::before_exit();
        std::process::exit(0);
    }
}
