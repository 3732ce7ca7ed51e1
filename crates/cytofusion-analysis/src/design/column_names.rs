//! What the names of a plate map's columns say of them.

use super::quantity::concentration;

/// Parts of the names of columns that say what a well was given, how much, and what grew in it.
/// True replicates differ in none of them.
const REAGENT_WORDS: [&str; 10] =
    ["compound", "drug", "reagent", "sirna", "shrna", "oligo", "guide", "grna", "gene", "broadsample"];
const DOSE_WORDS: [&str; 4] = ["dose", "dosage", "conc", "mmoles"];
const CELL_WORDS: [&str; 2] = ["cellline", "celltype"];

/// The last words of the names of columns that only tell true replicates apart: by number, by place, or by when an
/// instrument measured them.
const REPLICATE_WORDS: [&str; 12] = [
    "replicate",
    "rep",
    "repeat",
    "plate",
    "barcode",
    "well",
    "row",
    "column",
    "col",
    "measurement",
    "measurementdate",
    "date",
];

/// A name in lower case, with only its letters and digits, and without the prefix `Metadata`.
pub(crate) fn plain_name(name: &str) -> String {
    name.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "").replace("metadata", "")
}

fn has_word(name: &str, words: &[&str]) -> bool {
    let plain = plain_name(name);
    words.iter().any(|word| plain.contains(word))
}

/// Whether a column holds compounds, genes or their reagents.
pub(crate) fn names_reagent(name: &str) -> bool {
    has_word(name, &REAGENT_WORDS) && !names_dose(name)
}

/// Whether a column holds doses.
pub fn names_dose(name: &str) -> bool {
    has_word(name, &DOSE_WORDS)
}

/// Whether true replicates would not differ in a column.
pub(crate) fn names_contents(name: &str) -> bool {
    names_reagent(name) || names_dose(name) || has_word(name, &CELL_WORDS)
}

/// Whether a plain name is only a word for a dose.
pub(crate) fn is_dose_word(plain: &str) -> bool {
    plain == "concentration" || DOSE_WORDS.contains(&plain)
}

/// The words of a name, in lower case.
fn words(name: &str) -> Vec<String> {
    name.to_lowercase()
        .split(|letter: char| !letter.is_alphabetic())
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}

pub(crate) fn names_logarithm(name: &str) -> bool {
    words(name)
        .iter()
        .any(|word| word == "ln" || word.strip_prefix("log").is_some_and(|rest| rest.is_empty() || is_dose_word(rest)))
}

pub(crate) fn names_replicates(name: &str) -> bool {
    let bare = |word: &String| {
        ["id", "name", "number", "no"].iter().fold(word.clone(), |word, end| word.trim_end_matches(end).into())
    };
    let last = words(name).iter().map(bare).rfind(|word| !word.is_empty());
    last.is_some_and(|word| REPLICATE_WORDS.contains(&word.as_str()))
}

/// The unit of concentration that ends a name, as in `dose (uM)`, `conc_nM` or `EGF_ng_per_ml`.
pub(crate) fn unit_in_name(name: &str) -> Option<&str> {
    let name = name.trim_end_matches([')', ']', ' ']);
    let mut ends = name.match_indices(['(', '[', '_', ' ', '.', '-']).map(|(place, _)| name[place + 1..].trim());
    ends.find(|unit| unit.starts_with(char::is_alphabetic) && concentration(unit).is_some())
}
