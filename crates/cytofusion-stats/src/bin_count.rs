//! The validated number of percentile bins.

use std::str::FromStr;

/// How many percentile bins to make: from 2 to 100. It is serialised as a plain number.
///
/// ```
/// use cytofusion_stats::BinCount;
///
/// assert_eq!(BinCount::default().get(), 5);
/// assert!(BinCount::try_from(1).is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "i64", into = "i64")]
pub struct BinCount(u8);

/// A number of bins that is out of range, or text that is not a whole number.
#[derive(Debug, thiserror::Error)]
#[error("the number of bins must be from 2 to 100, not {0}")]
pub struct BinCountError(String);

impl BinCount {
    pub fn get(self) -> usize {
        self.0.into()
    }
}

impl Default for BinCount {
    fn default() -> Self {
        Self(5)
    }
}

impl TryFrom<i64> for BinCount {
    type Error = BinCountError;

    fn try_from(bins: i64) -> Result<Self, Self::Error> {
        match bins {
            2..=100 => Ok(Self(bins as u8)),
            _ => Err(BinCountError(bins.to_string())),
        }
    }
}

impl From<BinCount> for i64 {
    fn from(bins: BinCount) -> Self {
        bins.0.into()
    }
}

impl FromStr for BinCount {
    type Err = BinCountError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<i64>().map_err(|_| BinCountError(format!("{text:?}")))?.try_into()
    }
}
