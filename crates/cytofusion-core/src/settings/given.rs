//! A value as a user gives it, before it has a setting's type.

use std::ffi::OsString;
use std::fmt::{self, Display};

use serde_json::{Number, Value};

/// One value of a setting. A flag gives text; a file and a Python keyword also give numbers and truth values.
#[derive(Clone, Debug, PartialEq)]
pub enum Given {
    Text(OsString),
    Number(Number),
    Bool(bool),
}

/// What a setting's value may be given as, in a language that has types.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ValueType {
    Bool,
    Integer,
    Float,
    Text,
    Path,
    /// A path, or rows that are in memory.
    Table,
}

impl Given {
    /// The items of a list, or one value alone. NULL has none. The error says what to write instead.
    pub fn all_in(value: &Value) -> Result<Vec<Self>, String> {
        match value {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => items.iter().map(Self::of_json).collect(),
            value => Ok(vec![Self::of_json(value)?]),
        }
    }

    fn of_json(value: &Value) -> Result<Self, String> {
        match value {
            Value::String(text) => Ok(Self::Text(text.into())),
            Value::Number(number) => Ok(Self::Number(number.clone())),
            Value::Bool(is_on) => Ok(Self::Bool(*is_on)),
            _ => Err("expected text, a number, true or false, or a list of those".into()),
        }
    }
}

impl From<&str> for Given {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl Display for Given {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => text.display().fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
            Self::Bool(is_on) => is_on.fmt(formatter),
        }
    }
}
