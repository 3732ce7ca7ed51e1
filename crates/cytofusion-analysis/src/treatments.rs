//! Which wells are replicates of each other.

use std::collections::HashMap;
use std::ops::Range;

use arrow::array::AsArray;
use arrow::array::{Array, ArrayRef, StringArray, UInt32Array};
use arrow::compute::take;
use cytofusion_core::{Result, Well};
use cytofusion_io::as_text;
use cytofusion_store::tables::Wells;
use itertools::Itertools;

/// Parts of the names of columns that say what a well was given, how much, and what grew in it.
/// True replicates differ in none of them.
const REAGENT_WORDS: [&str; 10] =
    ["compound", "drug", "reagent", "sirna", "shrna", "oligo", "guide", "grna", "gene", "broadsample"];
const DOSE_WORDS: [&str; 4] = ["dose", "dosage", "conc", "mmoles"];
const CELL_WORDS: [&str; 2] = ["cellline", "celltype"];

/// Names the wells that have no value in a column by which wells are divided.
pub(crate) const BLANK: &str = "(blank)";

fn has_word(name: &str, words: &[&str]) -> bool {
    let plain = name.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "");
    words.iter().any(|word| plain.contains(word))
}

/// Whether a column, by its name, holds compounds, genes or their reagents.
pub(crate) fn names_reagent(name: &str) -> bool {
    has_word(name, &REAGENT_WORDS) && !names_dose(name)
}

pub(crate) fn names_dose(name: &str) -> bool {
    has_word(name, &DOSE_WORDS)
}

/// Sets of replicate wells.
pub struct Treatments {
    /// The treatments' names, in the order in which they turn up.
    pub names: Vec<String>,
    /// Each treatment's wells, as rows of the table `wells`.
    pub wells: Vec<Vec<usize>>,
    /// The columns of the table `wells` whose values make the treatments.
    pub columns: Vec<(String, ArrayRef)>,
}

impl Treatments {
    /// Groups the `chosen` wells. A well that the plate map leaves out, or whose `columns` are all blank, stands alone.
    pub fn of(wells: &Wells, chosen: impl Iterator<Item = usize>, columns: &[String]) -> Result<Self> {
        let columns: Vec<_> = columns.iter().map(|name| wells.find("--treatment", name)).try_collect()?;
        let texts: Vec<StringArray> = columns.iter().map(|(_, values)| as_text(values)).try_collect()?;
        let times = as_text(wells.rows.column("time_point")?)?;
        let has_times = !times.iter().all_equal();

        let columns = columns
            .into_iter()
            .unique_by(|(name, _)| *name)
            .map(|(name, values)| (name.into(), values.clone()))
            .collect();
        let mut treatments = Self { names: Vec::new(), wells: Vec::new(), columns };
        let mut numbers = HashMap::new();
        // The plate map's other columns may say what a well with a blank treatment holds, such as a control.
        let described = wells.annotations().filter_map(|(_, values)| values.as_string_opt::<i32>());
        let described = described.filter(|texts| !texts.iter().all_equal()).collect_vec();
        let contents = |well: usize| {
            let mut words = described.iter().filter(|texts| texts.is_valid(well)).map(|texts| texts.value(well));
            let word = words.find(|word| !word.is_empty() && word.parse::<Well>().is_err());
            if wells.facts[well].is_listed { word.unwrap_or("blank") } else { "not in the plate map" }
        };
        for well in chosen {
            let values = texts.iter().map(|text| if text.is_valid(well) { text.value(well) } else { "" }).collect_vec();
            let is_alone = !wells.facts[well].is_listed || values.iter().all(|value| value.is_empty());
            let name = match is_alone {
                true if texts.is_empty() => joined_name(&[wells.plate_name(well), wells.names.value(well)], None),
                true => format!(
                    "{} ({})",
                    joined_name(&[wells.plate_name(well), wells.names.value(well)], None),
                    contents(well)
                ),
                false => joined_name(&values, (has_times && times.is_valid(well)).then(|| times.value(well))),
            };
            let number = *numbers.entry((name, is_alone)).or_insert_with_key(|(name, _)| {
                treatments.names.push(name.clone());
                treatments.wells.push(Vec::new());
                treatments.names.len() - 1
            });
            treatments.wells[number].push(well);
        }
        Ok(treatments)
    }

    /// Divides each treatment's wells by their values in `column`. Also returns each treatment's range of the parts.
    pub fn split(&self, column: &ArrayRef) -> Result<(Self, Vec<Range<usize>>)> {
        let texts = as_text(column)?;
        let value = |well: usize| if texts.is_valid(well) { texts.value(well) } else { BLANK };
        let (mut parts, mut ranges) =
            (Self { names: Vec::new(), wells: Vec::new(), columns: self.columns.clone() }, Vec::new());
        for wells in &self.wells {
            let first = parts.names.len();
            for (name, wells) in &wells.iter().copied().sorted_by_key(|&well| value(well)).chunk_by(|&well| value(well))
            {
                parts.names.push(name.into());
                parts.wells.push(wells.collect());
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

    /// For each treatment, the columns of dose, cell line or reagent in which its wells differ.
    pub fn mixtures<'a>(&self, wells: &'a Wells) -> Result<Vec<Vec<&'a str>>> {
        let mut mixtures = vec![Vec::new(); self.wells.len()];
        for (name, values) in wells.annotations() {
            if names_reagent(name) || names_dose(name) || has_word(name, &CELL_WORDS) {
                self.differ_in(values)?
                    .into_iter()
                    .positions(|differs| differs)
                    .for_each(|treatment| mixtures[treatment].push(name));
            }
        }
        Ok(mixtures)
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
