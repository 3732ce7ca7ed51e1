//! Finding a column by its name, and finding a name for a column.

use itertools::Itertools;

/// The position of `name`, or else of the one name that differs from it only in letter case.
pub fn find_name<'a>(names: impl Iterator<Item = &'a str> + Clone, name: &str) -> Option<usize> {
    let name = name.trim();
    let lower = name.to_lowercase();
    let in_any_case = || names.clone().positions(|other| other.to_lowercase() == lower).exactly_one().ok();
    names.clone().position(|other| other == name).or_else(in_any_case)
}

/// `name`, with `source_` put before it until it is not taken.
pub fn unused_name(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = name.to_owned();
    while is_taken(&name) {
        name.insert_str(0, "source_");
    }
    name
}
