//! Counts and lists as messages write them.

use std::fmt::{self, Display};

use itertools::Itertools;

/// A list short enough for a message: `a, b, c, … 350 more`.
pub fn first_few(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(6).join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown}, … {more} more"),
    }
}

/// A count with its noun: `1 well`, `1,536 wells`.
pub fn counted(count: impl Display, noun: &str) -> String {
    let digits = count.to_string();
    let grouped = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",");
    format!("{grouped} {noun}{}", if digits == "1" { "" } else { "s" })
}

/// A headline, and each detail on an indented line.
pub(crate) fn write_message(formatter: &mut fmt::Formatter, headline: &str, details: &[String]) -> fmt::Result {
    formatter.write_str(headline)?;
    details.iter().try_for_each(|detail| write!(formatter, "\n  {detail}"))
}
