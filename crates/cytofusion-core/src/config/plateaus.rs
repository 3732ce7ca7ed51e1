//! The value of `--plateaus`.

use std::ffi::OsStr;
use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};

use itertools::Itertools;
use serde_json::Value;

use crate::settings::Scalar;

/// The ends of dose–response curves that are known, and so are not fitted.
#[derive(Clone, Copy, Debug, Default)]
pub struct FixedPlateaus {
    /// The lower end.
    pub bottom: Option<Plateau>,
    /// The upper end.
    pub top: Option<Plateau>,
}

/// One end of a curve.
#[derive(Clone, Copy, Debug)]
pub enum Plateau {
    /// A value in the readout's own units.
    Value(f64),
    /// A percent of the negative controls' level.
    Percent(f64),
}

impl Plateau {
    /// The value in the units of a readout whose controls lie at `control`.
    pub fn given(self, control: f64) -> f64 {
        match self {
            Self::Value(value) => value,
            Self::Percent(percent) => control * percent / 100.0,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let number = |text: &str| text.trim().parse().ok().filter(|number: &f64| number.is_finite());
        text.trim()
            .strip_suffix('%')
            .map_or(number(text).map(Self::Value), |percent| number(percent).map(Self::Percent))
    }
}

impl FixedPlateaus {
    fn of_text(text: &str) -> Option<Self> {
        let percent = |plateau: Plateau| plateau.given(100.0);
        if let Some([Some(a), Some(b)]) = text.split(',').map(Plateau::parse).collect_array() {
            let [bottom, top] = if percent(a) < percent(b) { [a, b] } else { [b, a] };
            return (percent(bottom) < percent(top)).then_some(Self { bottom: Some(bottom), top: Some(top) });
        }
        let mut fixed = Self::default();
        for part in text.split(',') {
            let (name, value) = part.split_once('=')?;
            let end = match name.trim().to_lowercase().as_str() {
                "bottom" => &mut fixed.bottom,
                "top" => &mut fixed.top,
                _ => return None,
            };
            end.replace(Plateau::parse(value)?).is_none().then_some(())?;
        }
        Some(fixed)
    }
}

impl Display for FixedPlateaus {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let describe = |(name, end): (&str, Option<Plateau>)| match end? {
            Plateau::Value(value) => Some(format!("{name}={value}")),
            Plateau::Percent(percent) => Some(format!("{name}={percent}%")),
        };
        [("bottom", self.bottom), ("top", self.top)].into_iter().filter_map(describe).format(",").fmt(formatter)
    }
}

impl Hash for FixedPlateaus {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.to_string().hash(hasher);
    }
}

impl Scalar for FixedPlateaus {
    fn parse(text: &OsStr) -> Result<Self, String> {
        let remedy = "write bottom=0, top=100 or both with a comma between; 100% is the level of the controls";
        Self::of_text(&text.to_string_lossy()).ok_or_else(|| remedy.into())
    }

    fn to_json(&self) -> Value {
        self.to_string().into()
    }
}
