//! Things that a user should know, though the work went on.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::words::write_message;

/// Something odd about the inputs or the results: a headline, and details on indented lines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename = "warning")]
pub struct Warning {
    /// What is odd and where, in one line.
    pub headline: String,
    /// What follows from the oddity and what to do, a line each.
    pub details: Vec<String>,
    /// How much the warning matters. Lists of warnings have the gravest first.
    #[serde(default)]
    pub severity: Severity,
}

/// How much a [`Warning`] matters. The gravest sorts first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Cells are missing or misplaced, so that hits may be wrong.
    High,
    /// Something limits what the results can show.
    #[default]
    Medium,
    /// The results are probably as they were meant to be.
    Low,
}

impl Warning {
    /// A warning with no details yet.
    pub fn new(headline: impl Into<String>) -> Self {
        Self { headline: headline.into(), details: Vec::new(), severity: Severity::Medium }
    }

    /// The same words, at another severity.
    #[must_use]
    pub fn with_severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    /// Sorts `warnings` with the gravest first, and otherwise in the order given.
    pub fn ranked(warnings: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut warnings = Vec::from_iter(warnings);
        warnings.sort_by_key(|warning| warning.severity);
        warnings
    }

    /// Adds a consequence or a remedy to [`Self::details`].
    #[must_use]
    pub fn detail(mut self, detail: impl Display) -> Self {
        self.details.extend(detail.to_string().lines().map(String::from));
        self
    }
}

/// Reports as a warning a failure that the work can go on after.
impl From<Error> for Warning {
    fn from(error: Error) -> Self {
        Self { headline: error.headline, details: error.details, severity: Severity::High }
    }
}

impl Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write_message(formatter, &self.headline, &self.details)
    }
}
