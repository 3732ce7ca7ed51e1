use std::cell::Cell;
use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What is wrong, where, and what to do about it: a headline, and details on indented lines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Error {
    pub kind: ErrorKind,
    pub headline: String,
    pub details: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// A flag, a setting or a query must change.
    Usage,
    /// A file or the machine is at fault.
    Failed,
    /// Nothing is wrong, but a file has not arrived whole yet.
    Waiting,
}

impl Error {
    pub fn usage(headline: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Usage, headline: headline.into(), details: Vec::new() }
    }

    pub fn failed(headline: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Failed, ..Self::usage(headline) }
    }

    pub fn waiting(headline: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Waiting, ..Self::usage(headline) }
    }

    /// `what` needs about `bytes`, which is more than `--memory-limit` allows.
    pub fn needs_memory(what: impl Display, bytes: u64) -> Self {
        Self::failed(format!("not enough memory for {what}"))
            .detail(format!("it takes a --memory-limit of at least {}MB", bytes.div_ceil(1_000_000)))
    }

    pub fn cannot_read(path: &Path, cause: impl Display) -> Self {
        Self::failed(format!("cannot read {}", path.display())).detail(cause)
    }

    /// A file that the operating system would not open.
    pub fn cannot_open(path: &Path, cause: impl Display) -> Self {
        Self::cannot_read(path, cause).detail("check the path, that its drive is mounted and that you may read it")
    }

    pub fn cannot_write(path: &Path, cause: impl Display) -> Self {
        Self::failed(format!("cannot write {}", path.display()))
            .detail(cause)
            .detail("check that its folder exists, that you may write there and that the disk has room")
    }

    pub(crate) fn changed(path: &Path) -> Self {
        Self::cannot_read(path, "it changed while it was being read").detail("try again when it is completely written")
    }

    /// For a failure that no input should be able to cause.
    pub fn internal(cause: impl Display) -> Self {
        Self::failed("internal error").detail(cause).detail("this is a fault in cytofusion; please report it")
    }

    /// `name`, given with `flag`, is none of the `known` columns of `place`.
    pub fn unknown_column<'a>(flag: &str, name: &str, place: &str, known: impl Iterator<Item = &'a str>) -> Self {
        let measures = [strsim::jaro_winkler, strsim::normalized_damerau_levenshtein, strsim::sorensen_dice];
        let likeness = |other: &str| {
            measures.iter().map(|measure| measure(&name.to_lowercase(), &other.to_lowercase())).sum::<f64>()
        };
        let nearest = known.unique().map(|other| (likeness(other), other)).sorted_by(|a, b| b.0.total_cmp(&a.0));
        Self::usage(format!("{flag} names a column, {name}, that is not in {place}"))
            .detail(format!("use one of these, nearest first: {}", first_few(nearest.map(|(_, other)| other))))
    }

    #[must_use]
    pub fn detail(mut self, detail: impl Display) -> Self {
        self.details.extend(detail.to_string().lines().map(String::from));
        self
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.headline)?;
        self.details.iter().try_for_each(|detail| write!(formatter, "\n  {detail}"))
    }
}

impl std::error::Error for Error {}

/// Arrow's kernels are given only arrays that they take.
impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::internal(error)
    }
}

thread_local! {
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread will be reported as a damaged file, so that a hook need not print it.
pub fn is_decoding() -> bool {
    IS_DECODING.get()
}

/// `None` if `decode` panics, as other crates' decoders do on some damaged files.
pub(crate) fn without_panic<T>(decode: impl FnOnce() -> T) -> Option<T> {
    let was_decoding = IS_DECODING.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(decode));
    IS_DECODING.set(was_decoding);
    outcome.ok()
}

/// A list short enough for a message: `a, b, c, … 350 more`.
pub fn first_few(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(6).join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown}, … {more} more"),
    }
}

/// `1 well`, `1,536 wells`.
pub fn counted(count: impl Display, noun: &str) -> String {
    let digits = count.to_string();
    let grouped = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",");
    format!("{grouped} {noun}{}", if digits == "1" { "" } else { "s" })
}
