//! The types that a setting can have.

use std::ffi::OsStr;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use cytofusion_stats::BinCount;
use itertools::Itertools;
use serde_json::Value;

use super::given::{Given, ValueType};
use crate::error::Result;

/// How many values a setting takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// On or off.
    Switch,
    /// At most one.
    One,
    /// A list.
    Many,
}

/// One of the words that a setting takes.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    /// The word.
    pub name: &'static str,
    /// Other spellings of the word.
    pub aliases: &'static [&'static str],
    /// What the word means, for the help.
    pub help: &'static str,
}

/// A single value, as it is typed and as it is recorded.
pub trait Scalar: Sized {
    /// The words that the value can be; empty if it is not a choice among a few.
    const CHOICES: &[Choice] = &[];
    /// [`Shape::Switch`] for a value that is on or off, and otherwise [`Shape::One`].
    const SHAPE: Shape = Shape::One;
    /// What the value may be given as.
    const TYPES: &[ValueType] = &[ValueType::Text];

    /// Parses the value as it is typed. The error says what to write instead.
    fn parse(text: &OsStr) -> Result<Self, String>;

    /// Takes the value however it is given. Where text is expected, a number stands for its digits.
    fn from_given(given: &Given) -> Result<Self, String> {
        match given {
            Given::Text(text) => Self::parse(text),
            other => Self::parse(other.to_string().as_ref()),
        }
    }

    /// The value as a number, a truth value or a text that [`Self::parse`] accepts.
    fn to_json(&self) -> Value;

    /// The value as a path, if it is one.
    fn path_mut(&mut self) -> Option<&mut PathBuf> {
        None
    }
}

/// The type of a setting: a [`Scalar`], an optional one, or a list of them.
pub trait SettingValue: Sized {
    /// The type of each item.
    type Item: Scalar;
    /// How many items the setting holds.
    const SHAPE: Shape;

    /// Makes the value from its items. `None` if the type cannot hold that many.
    fn from_items(items: Vec<Self::Item>) -> Option<Self>;

    /// The items that the setting holds.
    fn items_mut(&mut self) -> &mut [Self::Item];

    /// The value as the manifest records it.
    fn as_json(&self) -> Value;

    /// Makes an item of each of `values`. The error says what to write instead.
    fn from_all(values: &[Given]) -> Result<Self, String> {
        let items = values.iter().map(Self::Item::from_given).try_collect()?;
        Self::from_items(items).ok_or_else(|| "give it one value".into())
    }
}

impl<T: Scalar> SettingValue for T {
    type Item = T;
    const SHAPE: Shape = <T as Scalar>::SHAPE;

    fn from_items(items: Vec<T>) -> Option<Self> {
        items.into_iter().exactly_one().ok()
    }

    fn items_mut(&mut self) -> &mut [T] {
        std::slice::from_mut(self)
    }

    fn as_json(&self) -> Value {
        self.to_json()
    }
}

impl<T: Scalar> SettingValue for Option<T> {
    type Item = T;
    const SHAPE: Shape = Shape::One;

    fn from_items(items: Vec<T>) -> Option<Self> {
        items.into_iter().at_most_one().ok()
    }

    fn items_mut(&mut self) -> &mut [T] {
        self.as_mut_slice()
    }

    fn as_json(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::to_json)
    }
}

impl<T: Scalar> SettingValue for Vec<T> {
    type Item = T;
    const SHAPE: Shape = Shape::Many;

    fn from_items(items: Vec<T>) -> Option<Self> {
        Some(items)
    }

    fn items_mut(&mut self) -> &mut [T] {
        self
    }

    fn as_json(&self) -> Value {
        self.iter().map(T::to_json).collect()
    }
}

macro_rules! numbers {
    ($($type:ty: $given_as:ident, $remedy:literal;)+) => {$(
        impl Scalar for $type {
            const TYPES: &[ValueType] = &[ValueType::$given_as];

            fn parse(text: &OsStr) -> Result<Self, String> {
                text.to_str().and_then(|text| text.parse().ok()).ok_or_else(|| $remedy.into())
            }

            fn from_given(given: &Given) -> Result<Self, String> {
                match given {
                    Given::Text(text) => Self::parse(text),
                    Given::Number(number) => serde::Deserialize::deserialize(number).map_err(|_| $remedy.into()),
                    Given::Bool(_) => Err($remedy.into()),
                }
            }

            fn to_json(&self) -> Value {
                serde_json::json!(self)
            }
        }
    )+};
}

numbers! {
    u64: Integer, "write a whole number";
    usize: Integer, "write a whole number";
    f64: Float, "write a number";
    NonZero<u16>: Integer, "write a whole number from 1 to 65535";
}

impl Scalar for String {
    fn parse(text: &OsStr) -> Result<Self, String> {
        text.to_str().map(Self::from).ok_or_else(|| "write it in UTF-8".into())
    }

    fn to_json(&self) -> Value {
        self.as_str().into()
    }
}

impl Scalar for bool {
    const SHAPE: Shape = Shape::Switch;
    const TYPES: &[ValueType] = &[ValueType::Bool];

    fn parse(text: &OsStr) -> Result<Self, String> {
        text.to_string_lossy().to_lowercase().parse().map_err(|_| "write true or false".into())
    }

    fn to_json(&self) -> Value {
        (*self).into()
    }
}

impl Scalar for BinCount {
    const TYPES: &[ValueType] = &[ValueType::Integer];

    fn parse(text: &OsStr) -> Result<Self, String> {
        text.to_string_lossy().parse::<Self>().map_err(|error| error.to_string())
    }

    fn to_json(&self) -> Value {
        self.get().into()
    }
}

impl Scalar for PathBuf {
    const TYPES: &[ValueType] = &[ValueType::Path];

    fn parse(text: &OsStr) -> Result<Self, String> {
        if text.is_empty() { Err("name a path".into()) } else { Ok(text.into()) }
    }

    fn to_json(&self) -> Value {
        self.to_string_lossy().into()
    }

    fn path_mut(&mut self) -> Option<&mut PathBuf> {
        Some(self)
    }
}

/// A bare number is seconds.
impl Scalar for Duration {
    const TYPES: &[ValueType] = &[ValueType::Text, ValueType::Integer];

    fn parse(text: &OsStr) -> Result<Self, String> {
        let text = text.to_string_lossy();
        let time = text.trim().parse().map(Self::from_secs).or_else(|_| humantime::parse_duration(&text));
        time.map_err(|_| "write a time with its unit, as in 30s, 10m or 2h".into())
    }

    fn to_json(&self) -> Value {
        humantime::format_duration(*self).to_string().into()
    }
}

impl Scalar for ByteSize {
    const TYPES: &[ValueType] = &[ValueType::Text, ValueType::Integer];

    fn parse(text: &OsStr) -> Result<Self, String> {
        // Less than a megabyte is surely a slip, such as a number of megabytes without its unit.
        let size = text.to_string_lossy().trim().parse().ok().filter(|&size| size >= Self::mb(1));
        size.ok_or_else(|| "write a size with its unit, as in 500MB or 4GB".into())
    }

    fn to_json(&self) -> Value {
        self.as_u64().into()
    }
}
