//! Numbers with units, as people type them.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

/// The prefixes of units, each with its power of ten.
const PREFIXES: [(&str, i32); 14] = [
    ("", 0),
    ("d", -1),
    ("m", -3),
    ("milli", -3),
    ("u", -6),
    ("mc", -6),
    ("micro", -6),
    ("n", -9),
    ("nano", -9),
    ("p", -12),
    ("pico", -12),
    ("f", -15),
    ("femto", -15),
    ("k", 3),
];

/// The power of ten of a unit that is one of `bases` with a prefix.
fn power_of(unit: &str, bases: &[&str]) -> Option<i32> {
    let prefixes = bases.iter().filter_map(|base| unit.strip_suffix(base));
    prefixes.filter_map(|prefix| PREFIXES.iter().find(|(known, _)| *known == prefix)).map(|(_, power)| *power).next()
}

/// A unit in lower case, with `u` for micro, and without spaces.
pub(crate) fn plain_unit(unit: &str) -> String {
    let plain = unit.to_lowercase().replace(['µ', 'μ'], "u").replace("per", "/");
    plain.replace(|letter: char| letter.is_whitespace() || letter == '_', "")
}

/// For a unit of concentration: µM or µg/mL, and the power of ten that converts to it.
pub(crate) fn concentration(unit: &str) -> Option<(&'static str, i32)> {
    let plain = plain_unit(unit);
    let Some((amount, volume)) = plain.split_once('/') else {
        return Some(("µM", power_of(&plain, &["molar", "mol", "m"])? + 6));
    };
    let volume = power_of(volume, &["l", "liter", "litre"])?;
    let molar = power_of(amount, &["mol"]).map(|power| ("µM", power - volume + 6));
    molar.or_else(|| Some(("µg/mL", power_of(amount, &["g", "gram", "grams"])? - volume + 3)))
}

/// A number and what follows it.
#[derive(Clone, Copy)]
pub(crate) struct Quantity<'a> {
    pub amount: f64,
    pub unit: &'a str,
}

/// Splits a text into its number and its unit.
fn split(text: &str) -> Option<[&str; 2]> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        let number = r"[+-]?(?:[0-9]+(?:[.,'\s][0-9]{3})*(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?";
        Regex::new(&format!(r"^({number})\s*((?:[\p{{L}}%][^0-9.,]*)?)$")).expect("a valid pattern")
    });
    Some(FORM.captures(text.trim())?.extract().1)
}

/// The decimal mark of a number, if nothing else could stand there: `0,5` and `1,000.25` show theirs, and `3,125` not.
fn own_mark(number: &str) -> Option<char> {
    let digits = number.trim_start_matches(['+', '-']).split(['e', 'E']).next()?;
    let last = digits.rfind(['.', ','])?;
    let whole = &digits[..last];
    let mark = char::from(digits.as_bytes()[last]);
    let rest = &digits[last + 1..];
    if whole.contains(mark) {
        return Some(if mark == '.' { ',' } else { '.' });
    }
    let may_part_thousands = rest.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
    (!may_part_thousands).then_some(mark)
}

/// The decimal mark of some numbers, if those that show one all have the same.
pub(crate) fn decimal_mark<'a>(texts: impl Iterator<Item = &'a str>) -> Option<char> {
    texts.filter_map(|text| own_mark(split(text)?[0])).all_equal_value().ok()
}

impl<'a> Quantity<'a> {
    /// Reads a number and its unit. `usual` is the decimal mark of the numbers around this one. Without one, `1.250` is
    /// a fraction, and `1,250` is too doubtful to read. Among decimal commas, `1.250` is too doubtful as well.
    pub fn parse(text: &'a str, usual: Option<char>) -> Option<Self> {
        let [number, unit] = split(text)?;
        let mark = match (own_mark(number), usual) {
            (Some(mark), _) => mark,
            (None, Some(',')) if number.contains('.') => return None,
            // Among decimal points, the comma of a round number parts thousands.
            (None, Some('.')) if number.contains(',') && !number.ends_with("00") => return None,
            (None, None) if number.contains(',') => return None,
            (None, usual) => usual.unwrap_or('.'),
        };
        let is_kept = |letter: &char| *letter == mark || letter.is_ascii_alphanumeric() || "+-".contains(*letter);
        let amount: f64 = number.chars().filter(is_kept).collect::<String>().replace(',', ".").parse().ok()?;
        amount.is_finite().then_some(Self { amount, unit })
    }

    /// The amount in µM or µg/mL, and that unit. Another unit stays as it is.
    pub fn converted(&self) -> (f64, String) {
        let Some((unit, power)) = concentration(self.unit) else { return (self.amount, plain_unit(self.unit)) };
        // Moving the decimal point in the text makes 300 nM exactly the 0.3 that 0.3 µM is.
        (format!("{}e{power}", self.amount).parse().unwrap_or(f64::NAN), unit.into())
    }
}

/// A dose as a number: in µM if it has a molar unit, in µg/mL if it has one of mass, and otherwise as it is typed.
///
/// ```
/// assert_eq!(cytofusion_analysis::design::dose_in_micromolar("300 nM"), Some(0.3));
/// ```
pub fn dose_in_micromolar(text: &str) -> Option<f64> {
    Some(Quantity::parse(text, None)?.converted().0)
}

/// Time points as numbers: `12`, `T12` or `12 h`. With mixed units, or as dates, they are hours.
pub(crate) fn times(texts: &[Option<&str>]) -> Vec<Option<f64>> {
    let parse = |text: &&str| {
        Quantity::parse(text.trim_start_matches(|letter: char| letter.is_alphabetic() || letter == '_'), None)
            .map(|time| (time.amount, plain_unit(time.unit)))
    };
    let quantities = texts.iter().map(|text| text.as_ref().and_then(parse)).collect_vec();
    let has_one_unit =
        quantities.iter().flatten().filter(|(amount, _)| *amount != 0.0).map(|(_, unit)| unit).all_equal();
    let in_hours = |(amount, unit): (f64, String)| match unit.chars().next() {
        _ if has_one_unit || amount == 0.0 => Some(amount),
        Some('s') => Some(amount / 3600.0),
        Some('m') => Some(amount / 60.0),
        Some('h') => Some(amount),
        Some('d') => Some(amount * 24.0),
        _ => None,
    };
    let nanoseconds =
        |text: &Option<&str>| arrow::compute::kernels::cast_utils::string_to_timestamp_nanos((*text)?).ok();
    let first_date = texts.iter().filter_map(nanoseconds).min();
    let since_first = |text| Some((nanoseconds(text)? - first_date?) as f64 / 3.6e12);
    quantities
        .into_iter()
        .zip(texts)
        .map(|(quantity, text)| quantity.map_or_else(|| since_first(text), in_hours))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doses_are_read_as_they_are_typed() {
        for (text, dose) in
            [("10 uM", 10.0), ("10µM", 10.0), ("100 nM", 0.1), ("0,5 μmol/L", 0.5), ("1e-6 M", 1.0), (" 2 ", 2.0)]
        {
            assert_eq!(dose_in_micromolar(text), Some(dose), "{text}");
        }
        for text in ["1,000 nM", "high", "1:10", "1.2.3", ""] {
            assert_eq!(dose_in_micromolar(text), None, "{text}");
        }
    }

    #[test]
    fn units_may_be_spelled_out() {
        let doses =
            [("1 micromolar", 1.0), ("2 nanoM", 0.002), ("3 mcg/mL", 3.0), ("4 ng per ml", 0.004), ("1 g/L", 1000.0)];
        for (text, dose) in
            doses.into_iter().chain([("10 000 nM", 10.0), ("1,000.5 nM", 1.0005), ("1.000,5 nM", 1.0005)])
        {
            assert_eq!(dose_in_micromolar(text), Some(dose), "{text}");
        }
    }

    #[test]
    fn other_numbers_settle_what_a_comma_is() {
        let among = |others: [&str; 2], text| Some(Quantity::parse(text, decimal_mark(others.into_iter()))?.amount);
        assert_eq!(among(["12,5 µM", "100 µM"], "3,125 µM"), Some(3.125));
        assert_eq!(among(["0.5 nM", "100 nM"], "1,000 nM"), Some(1000.0));
        assert_eq!(among(["10 nM", "100 nM"], "1,000 nM"), None);
        assert_eq!(among(["0,5 nM", "100 nM"], "1.000 nM"), None);
    }

    #[test]
    fn times_are_numbers_in_one_unit() {
        assert_eq!(times(&[Some("T2"), Some("T10"), None]), [Some(2.0), Some(10.0), None]);
        assert_eq!(times(&[Some("0"), Some("30 min"), Some("2h")]), [Some(0.0), Some(0.5), Some(2.0)]);
        assert_eq!(times(&[Some("2020-01-02 06:00:00"), Some("2020-01-01")]), [Some(30.0), Some(0.0)]);
    }
}
