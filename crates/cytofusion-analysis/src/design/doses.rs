//! A column of doses, read as quantities: `1 uM`, `1000nM` and `1,0 µM` are one dose.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, StringArray, UInt32Array};
use arrow::compute::take;
use cytofusion_core::{Error, Result, Warning, counted, first_few};
use cytofusion_io::as_text;
use cytofusion_store::tables::Wells;
use itertools::Itertools;

use super::column_names::{is_dose_word, names_dose, names_logarithm, plain_name, unit_in_name};
use super::quantity::{Quantity, concentration, decimal_mark, plain_unit};

/// What stands in a column of doses where there is none.
const NO_DOSE: [&str; 7] = ["", "-", "na", "n/a", "nan", "none", "null"];

/// Doses are the same if so many digits are, since they are often rounded. Other fractions must agree further.
const DIGITS_OF_DOSES: usize = 3;
const DIGITS_OF_OTHERS: usize = 5;

/// A number is raised by this share before it is rounded, so that 3.125 and 3.1249999 both become 3.13.
const NUDGE: f64 = 1e-6;

/// One dose, however its wells spell it.
pub struct Dose {
    pub amount: f64,
    /// The unit of `amount`; empty if the dose has none.
    pub unit: String,
    /// The dose's commonest spelling. `well` is a well that spells it so.
    text: String,
    well: usize,
}

/// The doses in one column of the table `wells`. If all have one unit they stay in it, and otherwise become µM or
/// µg/mL.
pub struct Doses<'a> {
    pub(crate) name: &'a str,
    values: &'a ArrayRef,
    texts: StringArray,
    /// The column that holds the doses' units, if they differ between wells.
    pub(crate) unit_column: Option<(&'a str, &'a ArrayRef)>,
    doses: Vec<Dose>,
    /// For each well, its place among `doses`.
    of_wells: Vec<Option<usize>>,
    /// Whether the column's name or its units show that it holds doses.
    is_of_doses: bool,
}

/// A value, the unit beside it, and the decimal mark of its plate.
type Spelling<'a> = (&'a str, &'a str, Option<char>);

fn text_at(texts: &StringArray, well: usize) -> &str {
    if texts.is_valid(well) { texts.value(well).trim() } else { "" }
}

fn is_missing(text: &str) -> bool {
    NO_DOSE.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// The column with the units of the column `name`: one that is named after it. Unless the name has a unit itself, it
/// may also be one of concentrations whose name fits, such as `unit`, or that follows it.
fn unit_column<'a>(wells: &'a Wells, name: &str) -> Option<(&'a str, &'a ArrayRef)> {
    let mut texts =
        wells.annotations().filter(|(other, values)| *other != name && values.as_string_opt::<i32>().is_some());
    let named = texts.clone().find(|(other, _)| says_unit(other) && without_unit_word(other) == plain_name(name));
    if named.is_some() || unit_in_name(name).is_some() {
        return named;
    }
    texts.find(|(other, values)| may_hold_units_of(wells, name, other) && has_concentrations(wells, values))
}

/// A column's plain name without the word `unit`: `dose` for `Dose units`.
fn without_unit_word(name: &str) -> String {
    plain_name(name).replace("units", "").replace("unit", "")
}

fn says_unit(name: &str) -> bool {
    without_unit_word(name) != plain_name(name)
}

/// Whether the column `other` may hold the units of the column `doses`, by its name or by standing right after it.
fn may_hold_units_of(wells: &Wells, doses: &str, other: &str) -> bool {
    let next = wells.annotations().map(|(name, _)| name).skip_while(|name| *name != doses).nth(1);
    let is_next = next == Some(other);
    if !says_unit(other) {
        return is_next;
    }
    let subject = without_unit_word(other);
    let is_unclaimed = wells.annotations().all(|(owner, _)| plain_name(owner) != subject);
    let is_general = plain_name(doses).starts_with(&subject) || (is_dose_word(&subject) && is_unclaimed);
    is_general && (names_dose(doses) || is_next)
}

/// Whether the samples have `units`, and all are units of concentration.
fn has_concentrations(wells: &Wells, units: &ArrayRef) -> bool {
    let units = units.as_string::<i32>().iter().enumerate().filter(|&(well, _)| wells[well].is_sample());
    let mut units = units.filter_map(|(_, unit)| unit).filter(|unit| !is_missing(unit)).dedup().peekable();
    units.peek().is_some() && units.all(|unit| concentration(unit).is_some())
}

impl<'a> Doses<'a> {
    /// The doses of `--dose`. It fails if those of a sample cannot be read.
    pub fn read(wells: &'a Wells, column: &str) -> Result<Self> {
        let (name, values) = wells.find("--dose", column)?;
        if names_logarithm(name) {
            return Err(Error::usage(format!("--dose {column} holds logarithms, going by its name"))
                .detail("name a column of the doses themselves; or rename this one, if it has them"));
        }
        let doses = Self::of(wells, name, values)?;
        let samples = || wells.facts.iter().positions(|well| well.is_sample() && !well.is_excluded);
        if let Some(well) = samples().find(|&well| doses.is_unreadable(well)) {
            let text = text_at(&doses.texts, well);
            let place = wells.full_name(well);
            return Err(Error::usage(format!("--dose {column} is '{text}' in {place}, which is not a dose"))
                .detail("write a number that is not negative, with no separator of thousands, and perhaps a unit: 0.5, 1000 nM")
                .detail("logarithms of doses must be turned into doses, and a well without a dose left blank"));
        }
        let given = samples().filter_map(|well| doses.of_well(well)).filter(|dose| dose.amount > 0.0);
        let units = given.map(|dose| dose.unit.as_str()).unique().collect_vec();
        if units.len() > 1 && units.contains(&"") {
            let named = first_few(units.iter().filter(|unit| !unit.is_empty()));
            return Err(Error::usage(format!("--dose {column} has doses in {named}, and some without a unit"))
                .detail("give every dose above 0 its unit"));
        }
        Ok(doses)
    }

    /// Any column of the wells, if it holds quantities. Whole numbers without units may be names, and do not count.
    pub(crate) fn if_quantities(wells: &'a Wells, name: &'a str, values: &'a ArrayRef) -> Result<Option<Self>> {
        let doses = Self::of(wells, name, values)?;
        let is_readable = !(0..wells.facts.len()).any(|well| wells[well].is_sample() && doses.is_unreadable(well));
        let is_measured = doses.doses.iter().any(|dose| !dose.unit.is_empty() || dose.amount.fract() != 0.0);
        Ok((doses.is_of_doses || is_readable && is_measured).then_some(doses))
    }

    fn of(wells: &'a Wells, name: &'a str, values: &'a ArrayRef) -> Result<Self> {
        let texts = as_text(values)?;
        let unit_column = unit_column(wells, name);
        let units = unit_column.map(|(_, values)| values.as_string::<i32>());
        let mark_of = |wells: std::ops::Range<usize>| decimal_mark(wells.map(|well| text_at(&texts, well)).unique());
        let usual_mark = if values.data_type().is_numeric() { Some('.') } else { mark_of(0..texts.len()) };
        let mut spellings: HashMap<Spelling, Vec<usize>> = HashMap::new();
        for (_, plate) in &wells.plates {
            let mark = usual_mark.or_else(|| mark_of(plate.clone()));
            for well in plate.clone() {
                let unit = units.map(|units| text_at(units, well)).filter(|unit| !is_missing(unit));
                let unit = unit.or(unit_in_name(name)).unwrap_or("");
                spellings.entry((text_at(&texts, well), unit, mark)).or_default().push(well);
            }
        }
        let read = |((text, unit, mark), wells): (Spelling<'_>, Vec<usize>)| {
            let own = Quantity::parse(text, mark).filter(|quantity| quantity.amount >= 0.0)?;
            let unit = if own.unit.is_empty() { unit } else { own.unit };
            Some((Dose { amount: own.amount, unit: unit.into(), text: text.into(), well: wells[0] }, wells))
        };
        let mut typed = spellings.into_iter().filter_map(read).sorted_by_key(|(dose, _)| dose.well).collect_vec();

        // A control's solvent has no say in the unit.
        let given =
            typed.iter().filter(|(dose, own)| dose.amount > 0.0 && own.iter().any(|&well| !wells[well].is_control));
        let given_units = given.map(|(dose, _)| dose.unit.as_str()).sorted().dedup().collect_vec();
        let is_mixed = !given_units.iter().map(|unit| plain_unit(unit)).all_equal();
        let is_of_doses = names_dose(name) || given_units.iter().any(|unit| concentration(unit).is_some());
        let only_unit = given_units.first().filter(|_| !is_mixed).map(ToString::to_string);
        let unit_column = unit_column.filter(|_| is_mixed);
        let are_whole = typed.iter().all(|(dose, _)| dose.amount.fract() == 0.0);
        for (dose, _) in &mut typed {
            if unit_column.is_some() && !dose.text.ends_with(&dose.unit) {
                dose.text = format!("{} {}", dose.text, dose.unit);
            }
            match &only_unit {
                Some(unit) if plain_unit(unit) == plain_unit(&dose.unit) => dose.unit.clone_from(unit),
                _ => (dose.amount, dose.unit) = Quantity { amount: dose.amount, unit: &dose.unit }.converted(),
            }
        }

        let digits = if is_of_doses { DIGITS_OF_DOSES } else { DIGITS_OF_OTHERS };
        let key = |(dose, _): &(Dose, Vec<usize>)| match dose.amount {
            0.0 => String::new(),
            amount if are_whole => format!("{amount} {}", dose.unit),
            amount => format!("{:.*e} {}", digits - 1, amount * (1.0 + NUDGE), dose.unit),
        };
        let mut doses = Vec::new();
        let mut of_wells = vec![None; texts.len()];
        for same in typed.into_iter().into_group_map_by(key).into_values() {
            same.iter().flat_map(|(_, wells)| wells).for_each(|&well| of_wells[well] = Some(doses.len()));
            doses.extend(merged(same));
        }
        Ok(Self { name, values, texts, unit_column, doses, of_wells, is_of_doses })
    }

    pub fn of_well(&self, well: usize) -> Option<&Dose> {
        Some(&self.doses[self.of_wells[well]?])
    }

    /// Whether the column `name` has the doses or their units.
    pub(crate) fn is_in(&self, name: &str) -> bool {
        name == self.name || self.unit_column.is_some_and(|(of_units, _)| name == of_units)
    }

    fn is_unreadable(&self, well: usize) -> bool {
        self.of_wells[well].is_none() && !is_missing(text_at(&self.texts, well))
    }

    /// Each well's value, with one spelling for each dose.
    pub(crate) fn texts(&self) -> StringArray {
        let text = |(well, own)| self.of_well(well).map(|dose| dose.text.as_str()).or(own);
        self.texts.iter().enumerate().map(text).collect()
    }

    /// The user's columns with one spelling for each dose; and, if they cannot be sorted as they are, the amounts.
    pub(crate) fn columns(&self) -> Result<Vec<(String, ArrayRef)>> {
        let wells = 0..self.of_wells.len();
        let spelled = wells.clone().map(|well| self.of_well(well).map_or(well, |dose| dose.well) as u32);
        let spelled = UInt32Array::from_iter_values(spelled);
        let mut columns = Vec::new();
        for (name, values) in [(self.name, self.values)].into_iter().chain(self.unit_column) {
            columns.push((name.into(), take(values, &spelled, None)?));
        }
        if self.is_of_doses && (self.unit_column.is_some() || !self.values.data_type().is_numeric()) {
            let amounts: Float64Array = wells.map(|well| Some(self.of_well(well)?.amount)).collect();
            columns.push((format!("{}_amount", self.name), Arc::new(amounts)));
        }
        Ok(columns)
    }

    /// Names the samples that have cells and no dose.
    pub(crate) fn warning(&self, wells: &Wells) -> Option<Warning> {
        let is_treated = |&well: &usize| wells[well].is_sample() && wells[well].cells > 0 && !wells[well].is_excluded;
        let undosed = (0..wells.facts.len()).filter(is_treated).filter(|&well| self.of_wells[well].is_none());
        let names = undosed.map(|well| wells.full_name(well)).collect_vec();
        let headline =
            format!("no dose in {} for {}: {}", self.name, counted(names.len(), "treated well"), first_few(&names));
        let remedy = "they are in no curve; give them a dose, or name them in --controls, --blanks or --exclude-wells";
        (!names.is_empty()).then(|| Warning::new(headline).detail(remedy))
    }
}

/// One dose from all its `spellings`, each with its wells: the commonest spelling, and the most precise amount.
fn merged(spellings: Vec<(Dose, Vec<usize>)>) -> Option<Dose> {
    let digits = |amount: &f64| format!("{amount:e}").len();
    let amounts = spellings.iter().map(|(dose, _)| dose.amount);
    let amount = amounts.max_by(|a, b| digits(a).cmp(&digits(b)).then(a.total_cmp(b)))?;
    let (commonest, _) = spellings.into_iter().min_by_key(|(dose, wells)| (Reverse(wells.len()), dose.text.clone()))?;
    Some(Dose { amount, ..commonest })
}
