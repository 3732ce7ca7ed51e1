//! Doses and times, as people type them.

use std::sync::LazyLock;

use arrow::array::Array;
use cytofusion_core::{Error, Result, first_few};
use cytofusion_io::as_text;
use cytofusion_store::tables::Wells;
use itertools::Itertools;
use regex::Regex;

/// Units that convert into each other. Each has its spellings in lower case, with `u` for micro, and the power of ten
/// that takes it to the family's own unit.
const FAMILIES: [(&str, &[(&str, i32)]); 2] = [
    (
        "µM",
        &[
            ("m", 6),
            ("mm", 3),
            ("um", 0),
            ("nm", -3),
            ("pm", -6),
            ("fm", -9),
            ("mol/l", 6),
            ("mmol/l", 3),
            ("umol/l", 0),
            ("nmol/l", -3),
        ],
    ),
    (
        "µg/mL",
        &[
            ("mg/ml", 3),
            ("g/l", 3),
            ("ug/ul", 3),
            ("ug/ml", 0),
            ("mg/l", 0),
            ("ng/ul", 0),
            ("ng/ml", -3),
            ("ug/l", -3),
            ("pg/ml", -6),
        ],
    ),
];

/// What stands in a column of doses where there is none.
const NO_DOSE: [&str; 7] = ["", "-", "na", "n/a", "nan", "none", "null"];

/// A number and what follows it.
struct Quantity<'a> {
    amount: f64,
    unit: &'a str,
}

impl<'a> Quantity<'a> {
    /// A comma is a decimal point, unless it could part thousands.
    fn parse(text: &'a str) -> Option<Self> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^([+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?)([^0-9.,]*)$")
                .expect("a valid pattern")
        });
        let (_, [number, unit]) = FORM.captures(text.trim())?.extract();
        let may_be_thousands =
            number.split_once(',').is_some_and(|(whole, rest)| rest.len() == 3 && !["", "0"].contains(&whole));
        let amount =
            number.replace(',', ".").parse().ok().filter(|amount: &f64| amount.is_finite() && !may_be_thousands)?;
        Some(Self { amount, unit: unit.trim() })
    }

    fn plain_unit(&self) -> String {
        self.unit.to_lowercase().replace(['µ', 'μ'], "u").replace(' ', "")
    }

    /// The amount in the unit of its family, and that unit. An unknown unit is a family of its own.
    fn converted(&self) -> (f64, String) {
        let plain = self.plain_unit();
        let find = |(unit, spellings): &(&str, &[(&str, i32)])| {
            let (_, power) = spellings.iter().find(|(spelling, _)| *spelling == plain)?;
            // Moving the decimal point in the text makes 300 nM exactly the 0.3 that 0.3 µM is.
            Some((format!("{}e{power}", self.amount).parse().ok()?, (*unit).to_owned()))
        };
        FAMILIES.iter().find_map(find).unwrap_or((self.amount, plain))
    }
}

/// A dose as a number: in µM if it has a molar unit, in µg/mL if it has one of mass, and otherwise as it is typed.
///
/// ```
/// assert_eq!(cytofusion_analysis::dose_in_micromolar("300 nM"), Some(0.3));
/// ```
pub fn dose_in_micromolar(text: &str) -> Option<f64> {
    Some(Quantity::parse(text)?.converted().0)
}

/// Each well's dose and its unit. The doses of a column that uses one unit throughout stay in that unit.
pub struct Doses(pub Vec<Option<(f64, String)>>);

impl Doses {
    /// Reads the samples' doses. Controls have none, whatever the plate map says of their solvent.
    pub fn read(wells: &Wells, column: &str) -> Result<Self> {
        let texts = as_text(wells.find("--dose", column)?.1)?;
        let mut quantities = Vec::new();
        for (well, facts) in wells.facts.iter().enumerate() {
            let text = if texts.is_valid(well) { texts.value(well).trim() } else { "" };
            let has_dose = !facts.is_control && !facts.is_excluded && !NO_DOSE.contains(&text.to_lowercase().as_str());
            let quantity = Quantity::parse(text).filter(|quantity| has_dose && quantity.amount >= 0.0);
            if has_dose && quantity.is_none() && !facts.is_positive_control {
                let place = format!("{} {}", wells.plate_name(well), wells.names.value(well));
                return Err(Error::usage(format!("--dose {column} is '{text}' in {place}, which is not a dose"))
                    .detail("write a number that is not negative, with no separator of thousands, and perhaps a unit: 0.5, 1000 nM")
                    .detail("logarithms of doses must be turned into doses, and a well without a dose left blank"));
            }
            quantities.push(quantity);
        }

        let units = quantities
            .iter()
            .flatten()
            .filter(|quantity| quantity.amount > 0.0)
            .unique_by(|quantity| quantity.plain_unit());
        let units = units.map(|quantity| quantity.unit).collect_vec();
        if units.len() > 1 && units.contains(&"") {
            let named = first_few(units.iter().filter(|unit| !unit.is_empty()));
            return Err(Error::usage(format!("--dose {column} has doses in {named}, and some without a unit"))
                .detail("give every dose above 0 its unit"));
        }
        let dose = |quantity: Quantity| match units.as_slice() {
            [only] => (quantity.amount, (*only).to_owned()),
            _ => quantity.converted(),
        };
        Ok(Self(quantities.into_iter().map(|quantity| quantity.map(dose)).collect()))
    }
}

/// Time points as numbers: `12`, `T12` or `12 h`. With mixed units, or as dates, they are hours.
pub(crate) fn times(texts: &[Option<&str>]) -> Vec<Option<f64>> {
    let parse = |text: &&str| {
        Quantity::parse(text.trim_start_matches(|letter: char| letter.is_alphabetic() || letter == '_'))
            .map(|time| (time.amount, time.plain_unit()))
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
    fn times_are_numbers_in_one_unit() {
        assert_eq!(times(&[Some("T2"), Some("T10"), None]), [Some(2.0), Some(10.0), None]);
        assert_eq!(times(&[Some("0"), Some("30 min"), Some("2h")]), [Some(0.0), Some(0.5), Some(2.0)]);
        assert_eq!(times(&[Some("2020-01-02 06:00:00"), Some("2020-01-01")]), [Some(30.0), Some(0.0)]);
    }
}
