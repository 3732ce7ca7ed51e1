//! The names of plates.

use std::fmt::{self, Display};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The name of a plate at one time point. Together with a [`Well`](crate::Well), it identifies a well of a screen.
///
/// ```
/// use cytofusion_core::PlateId;
///
/// assert_eq!(PlateId::new("EP149", Some("3")).as_str(), "EP149@3");
/// assert_eq!(PlateId::new("001", None).as_str(), "001");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PlateId(Arc<str>);

impl PlateId {
    /// Names a plate. Give `time_point` only for a barcode that was imaged at several.
    pub fn new(barcode: &str, time_point: Option<&str>) -> Self {
        Self(time_point.map_or_else(|| barcode.into(), |time| format!("{barcode}@{time}").into()))
    }

    /// The name as the result tables spell it: `BARCODE` or `BARCODE@TIME`.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Display for PlateId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
