//! Finding a column by its name, and finding a name for a column.

use itertools::Itertools;

/// The position of `name`, or else of the one name that differs from it only in letter case.
pub fn find_name<'a>(names: impl Iterator<Item = &'a str> + Clone, name: &str) -> Option<usize> {
    let name = name.trim();
    let lower = name.to_lowercase();
    let in_any_case = || names.clone().positions(|other| other.to_lowercase() == lower).exactly_one().ok();
    let by_short_name = || name.split_once("::").and_then(|(short, _)| names.clone().position(|other| other == short));
    names.clone().position(|other| other == name).or_else(in_any_case).or_else(by_short_name)
}

/// The names of a table from ZEN without their descriptions and types: `Area` for `Area::Area!!R`. Others stay as they
/// are.
pub(crate) fn short_names(names: Vec<String>) -> Vec<String> {
    let is_zens = |name: &String| name.contains("::") && (name.ends_with("!!R") || name.ends_with("!!I"));
    if !names.iter().any(is_zens) {
        return names;
    }
    let short = names.iter().map(|name| name.split_once("::").map_or(&**name, |(short, _)| short).to_owned());
    Some(short.collect_vec()).filter(|short| short.iter().all_unique()).unwrap_or(names)
}

/// The words and numbers of a name, in lower case: `nuc`, `x`, `pos` and `1` for `NucXPos_1`.
pub(crate) fn words_of(name: &str) -> Vec<String> {
    let letters = name.chars().collect_vec();
    let mut words = vec![String::new()];
    for (place, &letter) in letters.iter().enumerate() {
        let before = if place > 0 { letters[place - 1] } else { ' ' };
        let is_before_lower = letters.get(place + 1).is_some_and(|next| next.is_lowercase());
        let is_capitalised = letter.is_uppercase() && (before.is_lowercase() || is_before_lower);
        if is_capitalised || !before.is_alphanumeric() || before.is_numeric() != letter.is_numeric() {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| letter.is_alphanumeric()) {
            word.extend(letter.to_lowercase());
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

/// `name`, with `source_` put before it until it is not taken.
pub fn unused_name(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = name.to_owned();
    while is_taken(&name) {
        name.insert_str(0, "source_");
    }
    name
}
