//! The error type that all of cytofusion's crates share.

use std::fmt::{self, Display};
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::words::{first_few, write_message};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What is wrong, where, and what to do about it: a headline, and details on indented lines.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error {
    /// Whether the settings, a file or the machine is at fault, or the work was only held up or stopped.
    pub kind: ErrorKind,
    /// What is wrong and where, in one line.
    pub headline: String,
    /// The cause and the remedy, a line each.
    pub details: Vec<String>,
    /// The source is lost when an error is sent to another process, so `details` repeats its message.
    #[serde(skip)]
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The kinds of [`Error`] that callers treat differently.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// A flag, a setting or a query must change.
    Usage,
    /// A file or the machine is at fault.
    Failed,
    /// Nothing is wrong, but a file has not arrived whole yet.
    Waiting,
    /// The caller asked for the work to stop.
    Cancelled,
}

impl Error {
    /// An error of the kind [`ErrorKind::Usage`]: a setting or a query must change.
    pub fn usage(headline: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Usage, headline: headline.into(), details: Vec::new(), source: None }
    }

    /// An error of the kind [`ErrorKind::Failed`]: a file or the machine is at fault.
    pub fn failed(headline: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Failed, ..Self::usage(headline) }
    }

    /// An error of the kind [`ErrorKind::Waiting`]: a file has not arrived whole yet.
    pub fn waiting(headline: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Waiting, ..Self::usage(headline) }
    }

    /// An error of the kind [`ErrorKind::Cancelled`]: the caller asked for the work to stop.
    pub fn cancelled() -> Self {
        Self { kind: ErrorKind::Cancelled, ..Self::usage("the work was cancelled") }
    }

    /// The error for when `what` needs about `bytes` of memory, which is more than `--memory-limit` allows.
    pub fn needs_memory(what: impl Display, bytes: u64) -> Self {
        Self::failed(format!("not enough memory for {what}"))
            .detail(format!("it takes a --memory-limit of at least {}MB", bytes.div_ceil(1_000_000)))
    }

    /// The error for a file whose content cannot be used.
    pub fn cannot_read(path: &Path, cause: impl Display) -> Self {
        Self::failed(format!("cannot read {}", path.display())).detail(cause)
    }

    /// The error for a file that the operating system would not open.
    pub fn cannot_open(path: &Path, cause: impl Into<Cause>) -> Self {
        Self::failed(format!("cannot read {}", path.display()))
            .caused_by(cause)
            .detail("check the path, that its drive is mounted and that you may read it")
    }

    /// The error for a file that the operating system would not write.
    pub fn cannot_write(path: &Path, cause: impl Into<Cause>) -> Self {
        Self::failed(format!("cannot write {}", path.display()))
            .caused_by(cause)
            .detail("check that its folder exists, that you may write there and that the disk has room")
    }

    /// The error for a file that another program wrote to while it was being read.
    pub fn changed(path: &Path) -> Self {
        Self::cannot_read(path, "it changed while it was being read").detail("try again when it is completely written")
    }

    /// A failure that no input should be able to cause, and so a bug in cytofusion.
    pub fn internal(cause: impl Display) -> Self {
        Self::failed("internal error").detail(cause).detail("this is a fault in cytofusion; please report it")
    }

    /// The error for a `name`, given with `flag`, that is none of the `known` columns of `place`. It suggests the
    /// nearest.
    pub fn unknown_column<'a>(flag: &str, name: &str, place: &str, known: impl Iterator<Item = &'a str>) -> Self {
        let measures = [strsim::jaro_winkler, strsim::normalized_damerau_levenshtein, strsim::sorensen_dice];
        let likeness = |other: &str| {
            measures.iter().map(|measure| measure(&name.to_lowercase(), &other.to_lowercase())).sum::<f64>()
        };
        let nearest = known.unique().map(|other| (likeness(other), other)).sorted_by(|a, b| b.0.total_cmp(&a.0));
        Self::usage(format!("{flag} names a column, {name}, that is not in {place}"))
            .detail(format!("use one of these, nearest first: {}", first_few(nearest.map(|(_, other)| other))))
    }

    /// Adds a cause or a remedy to [`Self::details`].
    #[must_use]
    pub fn detail(mut self, detail: impl Display) -> Self {
        self.details.extend(detail.to_string().lines().map(String::from));
        self
    }

    /// Adds another error's message as a detail, and keeps that error as the source.
    #[must_use]
    pub fn caused_by(self, cause: impl Into<Cause>) -> Self {
        let cause = cause.into();
        self.detail(&cause).with_source(cause)
    }

    /// Keeps as the source an error that the details already describe.
    #[must_use]
    pub fn with_source(self, source: impl Into<Cause>) -> Self {
        Self { source: Some(source.into().into()), ..self }
    }

    /// The same message, as another kind of error.
    #[must_use]
    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write_message(formatter, &self.headline, &self.details)
    }
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, &self.headline, &self.details) == (other.kind, &other.headline, &other.details)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}

/// Arrow's kernels are given only arrays that they accept, so an error from one is a bug in cytofusion.
impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::internal(&error).with_source(error)
    }
}
