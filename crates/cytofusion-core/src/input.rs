//! Where cells or a plate map come from.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use serde_json::Value;

use crate::error::Result;
use crate::settings::{Scalar, ValueType};

/// Files, or a table that is in memory already.
///
/// ```
/// use cytofusion_core::Input;
///
/// assert_eq!(Input::from("plates/*.parquet").path().to_str(), Some("plates/*.parquet"));
/// ```
#[derive(Clone, Debug)]
pub enum Input {
    /// A file, a folder, a glob or an `s3://` URL.
    Path(PathBuf),
    /// Rows that are in memory.
    Table {
        /// The table's name in messages. It also names the plate, if no column does.
        name: String,
        /// The table's rows. Every batch must have the same columns.
        batches: Vec<RecordBatch>,
    },
}

impl Input {
    /// The input's path; for a table in memory, its name.
    pub fn path(&self) -> &Path {
        match self {
            Self::Path(path) => path,
            Self::Table { name, .. } => name.as_ref(),
        }
    }

    /// The input's path, or `None` for a table in memory.
    pub fn as_path(&self) -> Option<&Path> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }
}

impl<P: Into<PathBuf>> From<P> for Input {
    fn from(path: P) -> Self {
        Self::Path(path.into())
    }
}

impl Scalar for Input {
    const TYPES: &[ValueType] = &[ValueType::Table];

    fn parse(text: &OsStr) -> Result<Self, String> {
        PathBuf::parse(text).map(Self::Path)
    }

    fn to_json(&self) -> Value {
        self.path().to_string_lossy().into()
    }

    fn path_mut(&mut self) -> Option<&mut PathBuf> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }
}
