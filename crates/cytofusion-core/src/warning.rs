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
}

impl Warning {
    /// A warning with no details yet.
    pub fn new(headline: impl Into<String>) -> Self {
        Self { headline: headline.into(), details: Vec::new() }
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
        Self { headline: error.headline, details: error.details }
    }
}

impl Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write_message(formatter, &self.headline, &self.details)
    }
}
