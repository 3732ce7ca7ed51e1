//! Telling numbers from text.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray};
use arrow::datatypes::DataType;
use regex::Regex;
use unicode_normalization::UnicodeNormalization;

/// A double holds every integer of this many digits.
const EXACT_DIGITS: usize = 15;

/// The words by which programs write a missing number.
pub(crate) fn is_missing(text: &str) -> bool {
    const WORDS: [&str; 11] = ["", "na", "nan", "-nan", "n/a", "#n/a", "null", "none", "<na>", "\\n", "-"];
    WORDS.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// Whether `text` is a number with either decimal mark.
pub(crate) fn is_number(text: &str) -> bool {
    Mark::Comma.parse(text).or_else(|| Mark::Point.parse(text)).is_some()
}

/// Whether reading `text` as a number would lose some of it: `007`, or more digits than a double holds.
#[inline]
pub(crate) fn is_code(text: &[u8]) -> bool {
    (text.len() > EXACT_DIGITS || matches!(text, [b'0', _, ..])) && text.iter().all(u8::is_ascii_digit)
}

/// What stands between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Mark {
    Point,
    Comma,
}

impl Mark {
    /// Reads a number that has this decimal mark. The other mark may group its thousands.
    pub fn parse(self, text: &str) -> Option<f64> {
        static FORMS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            [r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$", r"^[-+]?([1-9]\d{0,2}(\.\d{3})+|\d+),\d+([eE][-+]?\d+)?$"]
                .map(|form| Regex::new(form).expect("a valid pattern"))
        });
        let text = &*without_typography(text);
        text.parse().ok().or_else(|| match self {
            _ if !text.contains(',') || !FORMS[self as usize].is_match(text) => None,
            Self::Point => text.replace(',', "").parse().ok(),
            Self::Comma => text.replace('.', "").replace(',', ".").parse().ok(),
        })
    }
}

/// A number without its full-width digits, its typeset minus sign, and the spaces or apostrophes between its thousands.
fn without_typography(text: &str) -> Cow<'_, str> {
    const GAPS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];
    static TYPESET: LazyLock<Regex> = LazyLock::new(|| {
        let gaps = String::from_iter(GAPS);
        Regex::new(&format!(r"^(−\d|[-+−]?[1-9]\d{{0,2}}([{gaps}]\d{{3}})+([.,]\d+)?$)")).expect("a valid pattern")
    });
    if text.chars().any(|letter| ('０'..='９').contains(&letter)) {
        return text.nfkc().collect();
    }
    let may_be = !text.is_ascii() || text.contains([' ', '\'']);
    if may_be && TYPESET.is_match(text) { text.replace('−', "-").replace(GAPS, "").into() } else { text.into() }
}

/// How the values of a column are spelled. Missing ones are not counted.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Spellings {
    pub whole: u64,
    /// Numbers with a decimal point, such as `0.5` or `1,250.5`.
    pub with_point: Seen,
    /// Numbers with a decimal comma, such as `0,5` or `1.250,5`.
    pub with_comma: Seen,
    /// Numbers that could have either decimal mark, such as `1,250`.
    pub with_either: Seen,
    pub truths: u64,
    /// All else, and codes such as `007`.
    pub words: Seen,
}

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Seen {
    pub count: u64,
    pub example: Option<String>,
}

impl Seen {
    fn add(&mut self, count: u64, example: Option<&str>) {
        self.count += count;
        if self.example.is_none() {
            self.example = example.map(|text| text.chars().take(60).collect());
        }
    }
}

impl Spellings {
    pub fn add(&mut self, text: &str) {
        if is_missing(text) {
            return;
        }
        let seen = match (Mark::Point.parse(text), Mark::Comma.parse(text)) {
            _ if is_code(text.as_bytes()) => &mut self.words,
            _ if without_typography(text).parse::<i64>().is_ok() => return self.whole += 1,
            (Some(a), Some(b)) if a != b => &mut self.with_either,
            (Some(_), _) => &mut self.with_point,
            (None, Some(_)) => &mut self.with_comma,
            (None, None) if truth(text).is_some() => return self.truths += 1,
            (None, None) => &mut self.words,
        };
        seen.add(1, Some(text));
    }

    pub fn merge(&mut self, other: &Self) {
        self.whole += other.whole;
        self.truths += other.truths;
        for (own, other) in [
            (&mut self.with_point, &other.with_point),
            (&mut self.with_comma, &other.with_comma),
            (&mut self.with_either, &other.with_either),
            (&mut self.words, &other.words),
        ] {
            own.add(other.count, other.example.as_deref());
        }
    }

    pub fn numbers(&self) -> u64 {
        self.whole + self.with_point.count + self.with_comma.count + self.with_either.count
    }

    pub fn is_mostly_numbers(&self) -> bool {
        self.numbers() >= (self.words.count + self.truths).max(1)
    }

    /// The mark that these values show, or else `usual`. `None` if they show both.
    pub fn mark(&self, usual: Option<Mark>) -> Option<Mark> {
        match (self.with_point.count, self.with_comma.count, self.with_either.count) {
            (0, 0, 1..) => usual,
            (_, 0, _) => Some(Mark::Point),
            (0, ..) => Some(Mark::Comma),
            _ => None,
        }
    }

    pub fn text_type(&self, usual: Option<Mark>) -> TextType {
        match (self.numbers(), self.truths, self.words.count, self.mark(usual)) {
            (0, 1.., 0, _) => TextType::Truths,
            (numbers @ 1.., 0, 0, _) if numbers == self.whole => TextType::Integers,
            (1.., 0, 0, Some(mark)) => TextType::Decimals(mark),
            (.., Some(mark)) if self.is_mostly_numbers() => TextType::Mixed(mark),
            _ => TextType::Words,
        }
    }
}

fn truth(text: &str) -> Option<bool> {
    [false, true].into_iter().find(|truth| text.eq_ignore_ascii_case(if *truth { "true" } else { "false" }))
}

/// How to read a column of text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TextType {
    Integers,
    Decimals(Mark),
    Truths,
    /// Numbers among words. The column stays text, and numbers with a comma are respelled.
    Mixed(Mark),
    Words,
}

impl TextType {
    pub fn data_type(self) -> DataType {
        match self {
            Self::Integers => DataType::Int64,
            Self::Decimals(_) => DataType::Float64,
            Self::Truths => DataType::Boolean,
            Self::Mixed(_) | Self::Words => DataType::Utf8,
        }
    }

    /// The values as a column of this type, in which blanks are NULL.
    pub fn read<'a>(self, values: impl Iterator<Item = &'a str>) -> ArrayRef {
        let word = |text: &'a str| Some(text).filter(|text| !text.is_empty());
        match self {
            Self::Integers => {
                Arc::new(values.map(|text| without_typography(text).parse().ok()).collect::<Int64Array>())
            }
            Self::Decimals(mark) => Arc::new(
                values.map(|text| mark.parse(text).filter(|number| !number.is_nan())).collect::<Float64Array>(),
            ),
            Self::Truths => Arc::new(values.map(truth).collect::<BooleanArray>()),
            Self::Mixed(mark) => {
                let respell = |text: &str| match mark.parse(text).filter(|_| text.parse::<f64>().is_err()) {
                    Some(number) => number.to_string(),
                    None => text.to_owned(),
                };
                Arc::new(values.map(|text| word(text).map(respell)).collect::<StringArray>())
            }
            Self::Words => Arc::new(values.map(word).collect::<StringArray>()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_with_either_mark() {
        for (text, with_point, with_comma) in [
            ("-1.5e3", Some(-1500.0), Some(-1500.0)),
            ("0,125", None, Some(0.125)),
            ("1,250", Some(1250.0), Some(1.25)),
            ("1,250,000.5", Some(1_250_000.5), None),
            ("1.250,5", None, Some(1250.5)),
            ("−2,5E-1", None, Some(-0.25)),
            ("1\u{a0}250,5", None, Some(1250.5)),
            ("－１２．５", Some(-12.5), Some(-12.5)),
            ("1,2,3", None, None),
            ("5 µM", None, None),
        ] {
            assert_eq!((Mark::Point.parse(text), Mark::Comma.parse(text)), (with_point, with_comma), "{text}");
        }
    }

    #[test]
    fn a_column_is_typed_by_all_its_values() {
        for (values, expected) in [
            ("1|NA|-3", TextType::Integers),
            ("1|2|0.5", TextType::Decimals(Mark::Point)),
            ("1,250|0,5", TextType::Decimals(Mark::Comma)),
            ("1,250|7", TextType::Words),
            ("0.5|0,5", TextType::Words),
            ("TRUE|false|", TextType::Truths),
            ("1|007", TextType::Mixed(Mark::Point)),
            ("none|none", TextType::Words),
            ("12345678901234567890", TextType::Words),
        ] {
            let mut spellings = Spellings::default();
            values.split('|').for_each(|value| spellings.add(value));
            assert_eq!(spellings.text_type(None), expected, "{values}");
        }
    }
}
