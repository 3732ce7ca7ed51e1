//! Which wells are replicates of each other.

use std::collections::HashMap;
use std::ops::Range;

use arrow::array::AsArray;
use arrow::array::{Array, ArrayRef, StringArray, UInt32Array};
use arrow::compute::take;
use cytofusion_core::{Result, Well};
use cytofusion_io::as_text;
use cytofusion_store::tables::Wells;
use itertools::{Itertools, izip};

use super::doses::Doses;

/// Names the wells that have no value in a column by which wells are divided.
pub(crate) const BLANK: &str = "(blank)";

/// Ends the name of a kind of control whose treatment is blank.
pub(crate) const CONTROL_SUFFIX: &str = " (control)";

fn text_at(texts: &StringArray, well: usize) -> &str {
    if texts.is_valid(well) { texts.value(well) } else { "" }
}

/// A well's text, unless it is blank or only names a well.
fn word_at(texts: &StringArray, well: usize) -> Option<&str> {
    Some(text_at(texts, well)).filter(|word| !word.is_empty() && word.parse::<Well>().is_err())
}

/// The user's columns of text that tell some wells from others.
fn descriptions(wells: &Wells) -> impl Iterator<Item = &StringArray> {
    let texts = wells.annotations().filter_map(|(_, values)| values.as_string_opt::<i32>());
    texts.filter(|texts| !texts.iter().all_equal())
}

/// The kind of each of some `controls` whose treatment is blank, by the column that tells most kinds apart. A column
/// that describes whole plates, or each well differently, names no kinds.
fn kinds_of_controls<'a>(wells: &'a Wells, controls: &[usize]) -> HashMap<usize, &'a str> {
    let varies_on_plates = |texts: &&StringArray| {
        wells.plates.iter().any(|(_, own)| !own.clone().map(|well| text_at(texts, well)).all_equal())
    };
    let kinds = |texts: &StringArray| controls.iter().filter_map(|&well| word_at(texts, well)).unique().count();
    let is_repeated = |texts: &&StringArray| 2 * kinds(texts) <= controls.len().max(2);
    let columns = descriptions(wells).filter(is_repeated).filter(varies_on_plates);
    let column = columns.min_by_key(|texts| std::cmp::Reverse(kinds(texts)));
    let kind = |well: usize| match column.and_then(|texts| word_at(texts, well)) {
        None if wells[well].is_positive_control => Some("positive"),
        None if wells[well].is_control => Some("negative"),
        word => word,
    };
    controls.iter().filter_map(|&well| Some((well, kind(well)?))).collect()
}

/// One of the columns whose values make treatments.
pub(crate) struct NamingColumn<'a> {
    pub name: &'a str,
    values: &'a ArrayRef,
    /// Each well's value, with one spelling for each dose.
    pub texts: StringArray,
    pub doses: Option<Doses<'a>>,
}

impl<'a> NamingColumn<'a> {
    pub fn new(wells: &'a Wells, (name, values): (&'a str, &'a ArrayRef)) -> Result<Self> {
        let doses = Doses::if_quantities(wells, name, values)?;
        let texts = doses.as_ref().map_or_else(|| as_text(values), |doses| Ok(doses.texts()))?;
        Ok(Self { name, values, texts, doses })
    }

    /// The columns of these `names`. A column that holds the units of another counts as part of that other column.
    pub fn all(wells: &'a Wells, names: &[String]) -> Result<Vec<Self>> {
        let find = |name: &String| Self::new(wells, wells.find("--treatment", name)?);
        let mut columns: Vec<Self> = names.iter().map(find).try_collect()?;
        let of_units = columns.iter().filter_map(Self::unit_column).collect_vec();
        columns.retain(|column| !of_units.contains(&column.name));
        Ok(columns)
    }

    pub fn unit_column(&self) -> Option<&'a str> {
        Some(self.doses.as_ref()?.unit_column?.0)
    }

    /// The column as tables show it beside each treatment.
    fn shown(&self) -> Result<Vec<(String, ArrayRef)>> {
        self.doses.as_ref().map_or_else(|| Ok(vec![(self.name.into(), self.values.clone())]), Doses::columns)
    }
}

/// Sets of replicate wells.
pub struct Treatments {
    /// The treatments' names, in the order in which they turn up; but the doses of a compound rise.
    pub names: Vec<String>,
    /// Each treatment's wells, as rows of the table `wells`.
    pub wells: Vec<Vec<usize>>,
    /// For each treatment, whether all its wells are controls.
    pub is_control: Vec<bool>,
    /// The columns of the table `wells` whose values make the treatments.
    pub columns: Vec<(String, ArrayRef)>,
}

impl Treatments {
    /// Groups the `chosen` wells. A well that the plate map leaves out, or whose `columns` are all blank, stands alone.
    pub fn of(wells: &Wells, chosen: impl Iterator<Item = usize>, columns: &[String]) -> Result<Self> {
        Self::grouped(wells, &chosen.collect_vec(), columns, &HashMap::new())
    }

    /// One treatment that has all of `wells`.
    pub(crate) fn one(name: &str, wells: Vec<usize>) -> Self {
        Self { names: vec![name.into()], wells: vec![wells], is_control: vec![false], columns: Vec::new() }
    }

    /// Like [`Self::of`], but controls of one kind are one treatment even where `columns` are blank. In a library of
    /// `reagents`, a well that has neither a gene nor a reagent is a control too.
    pub(crate) fn with_kinds_of_control(
        wells: &Wells,
        chosen: &[usize],
        columns: &[String],
        reagents: Option<&ArrayRef>,
    ) -> Result<Self> {
        let text = |name: &String| Ok(as_text(wells.find("--treatment", name)?.1)?);
        let texts: Vec<StringArray> = columns.iter().map(text).collect::<Result<_>>()?;
        let reagents = reagents.map(|values| as_text(values)).transpose()?;
        let is_unnamed_control = |&well: &usize| {
            let lacks_reagent = reagents.as_ref().is_some_and(|texts| text_at(texts, well).is_empty());
            let is_control = wells[well].is_control || wells[well].is_positive_control || lacks_reagent;
            is_control && wells[well].is_listed && texts.iter().all(|texts| text_at(texts, well).is_empty())
        };
        let unnamed = chosen.iter().copied().filter(is_unnamed_control).collect_vec();
        Self::grouped(wells, chosen, columns, &kinds_of_controls(wells, &unnamed))
    }

    /// Groups the `chosen` wells by `columns`. `kinds` has the kind of each control that is to be named after its kind.
    fn grouped(wells: &Wells, chosen: &[usize], columns: &[String], kinds: &HashMap<usize, &str>) -> Result<Self> {
        let naming = NamingColumn::all(wells, columns)?;
        let texts = naming.iter().map(|column| &column.texts).collect_vec();
        let times = as_text(wells.rows.column("time_point")?)?;
        let has_times = !times.iter().all_equal();

        let shown = naming.iter().unique_by(|column| column.name).map(NamingColumn::shown);
        let columns = shown.flatten_ok().try_collect()?;

        // The plate map's other columns may say what a well with a blank treatment holds.
        let described = descriptions(wells).collect_vec();
        let contents = |well: usize| {
            let word = described.iter().find_map(|texts| word_at(texts, well));
            if wells[well].is_listed { word.unwrap_or("blank") } else { "not in the plate map" }
        };
        let mut treatments = Self { names: Vec::new(), wells: Vec::new(), is_control: Vec::new(), columns };
        let mut numbers = HashMap::new();
        for &well in chosen {
            let time = (has_times && times.is_valid(well)).then(|| times.value(well));
            let place = || joined_name(&[wells.plate_name(well), wells.names.value(well)], None);
            let is_unnamed = !wells[well].is_listed || texts.iter().all(|texts| text_at(texts, well).is_empty());
            let name = match kinds.get(&well) {
                Some(kind) => joined_name(&[&format!("{kind}{CONTROL_SUFFIX}")], time),
                None if texts.is_empty() => place(),
                None if is_unnamed => format!("{} ({})", place(), contents(well)),
                None => joined_name(&texts.iter().map(|texts| text_at(texts, well)).collect_vec(), time),
            };
            let number = *numbers.entry((name, is_unnamed)).or_insert_with_key(|(name, _)| {
                treatments.names.push(name.clone());
                treatments.wells.push(Vec::new());
                treatments.is_control.push(true);
                treatments.names.len() - 1
            });
            treatments.wells[number].push(well);
            treatments.is_control[number] &=
                wells[well].is_control || wells[well].is_positive_control || kinds.contains_key(&well);
        }
        Ok(treatments.in_order_of_dose(&naming, &times))
    }

    /// Puts treatments that differ only in their doses together, at the place of the first of them, in order of dose.
    fn in_order_of_dose(self, naming: &[NamingColumn], times: &StringArray) -> Self {
        let doses = naming.iter().filter_map(|column| column.doses.as_ref()).collect_vec();
        if doses.is_empty() {
            return self;
        }
        let others = naming.iter().filter(|column| column.doses.is_none()).map(|column| &column.texts).chain([times]);
        let mut firsts = HashMap::new();
        let mut key = |treatment: usize, well: usize| {
            let first =
                *firsts.entry(others.clone().map(|texts| text_at(texts, well)).collect_vec()).or_insert(treatment);
            // The bits of numbers that are not negative sort as the numbers do.
            (first, doses.iter().map(|doses| Some(doses.of_well(well)?.amount.abs().to_bits())).collect_vec())
        };
        let keys = self.wells.iter().enumerate().map(|(treatment, wells)| key(treatment, wells[0])).collect_vec();
        let sorted = izip!(keys, self.names, self.wells, self.is_control).sorted_by(|a, b| a.0.cmp(&b.0));
        let (names, wells, is_control) =
            sorted.map(|(_, name, wells, is_control)| (name, wells, is_control)).multiunzip();
        Self { names, wells, is_control, columns: self.columns }
    }

    /// Divides each treatment's wells by their values in `column`. Also returns each treatment's range of the parts.
    pub fn split(&self, column: &ArrayRef) -> Result<(Self, Vec<Range<usize>>)> {
        let texts = as_text(column)?;
        let value = |well: usize| if texts.is_valid(well) { texts.value(well) } else { BLANK };
        let columns = self.columns.clone();
        let mut parts = Self { names: Vec::new(), wells: Vec::new(), is_control: Vec::new(), columns };
        let mut ranges = Vec::new();
        for (name, wells, &is_control) in izip!(&self.names, &self.wells, &self.is_control) {
            let first = parts.names.len();
            // A kind of control stays whole.
            let part = |&well: &usize| if is_control { name.as_str() } else { value(well) };
            for (name, wells) in &wells.iter().copied().sorted_by_key(part).chunk_by(part) {
                parts.names.push(name.into());
                parts.wells.push(wells.collect());
                parts.is_control.push(is_control);
            }
            ranges.push(first..parts.names.len());
        }
        Ok((parts, ranges))
    }

    /// For each of so many rows of the table `wells`, its treatment.
    pub fn of_wells(&self, rows: usize) -> Vec<Option<usize>> {
        let mut treatments = vec![None; rows];
        for (treatment, wells) in self.wells.iter().enumerate() {
            wells.iter().for_each(|&well| treatments[well] = Some(treatment));
        }
        treatments
    }

    /// The user's columns, to stand beside a column `treatment`, which a lone column of that name would only repeat.
    pub fn own_columns(&self) -> &[(String, ArrayRef)] {
        match self.columns.as_slice() {
            [(only, _)] if only.eq_ignore_ascii_case("treatment") => &[],
            columns => columns,
        }
    }

    /// A column of the wells, at each treatment's first well.
    pub fn firsts(&self, values: &ArrayRef) -> Result<ArrayRef> {
        Ok(take(values, &UInt32Array::from_iter_values(self.wells.iter().map(|wells| wells[0] as u32)), None)?)
    }

    /// For each treatment, whether its wells differ in a column.
    pub fn differ_in(&self, values: &ArrayRef) -> Result<Vec<bool>> {
        let texts = as_text(values)?;
        let value = |&well: &usize| texts.is_valid(well).then(|| texts.value(well));
        Ok(self.wells.iter().map(|wells| !wells.iter().map(value).all_equal()).collect())
    }
}

/// The name of a control group or a treatment. Different values never make the same one.
pub fn joined_name(values: &[&str], time_point: Option<&str>) -> String {
    let name = match values {
        [only] => (*only).to_owned(),
        [first, rest @ ..] => {
            // The name can be split from its end, so a compound such as (+/-)-verapamil stays as it is.
            let escaped = |value: &str| value.replace('\\', "\\\\");
            [escaped(first)].into_iter().chain(rest.iter().map(|value| escaped(value).replace('/', "\\/"))).join("/")
        }
        [] => String::new(),
    };
    time_point.map_or(name.clone(), |time| format!("{name}@{time}"))
}
