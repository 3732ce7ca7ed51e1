//! Choosing features by their names.

use arrow::datatypes::DataType;
use cytofusion_core::{Config, Error, Result, Severity, Warning, first_few};
use itertools::Itertools;
use wildmatch::WildMatch;

use super::Catalog;
use crate::columns::{Role, find_name};

/// Which features to analyse, by names, or by patterns in which `*` and `?` stand for any text and
/// any character. Letter case is ignored, and one entry may list several with commas.
#[derive(Clone, Debug, Default)]
pub struct FeatureChoice {
    /// If empty, all features are chosen. A pattern picks among the features; a full name makes any column a feature.
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// Whether there is something to analyse even if no feature is left.
    pub may_be_empty: bool,
}

impl FeatureChoice {
    pub fn of(config: &Config) -> Self {
        Self { include: config.features.clone(), exclude: config.exclude.clone(), may_be_empty: false }
    }

    /// A warning of the exclusions that match nothing. They are no error, so that one list can serve many pipelines.
    pub(crate) fn idle_exclusions(&self, catalog: &Catalog) -> Option<Warning> {
        let idle = entries(&self.exclude, catalog.names())
            .filter_map(|pattern| Some((pattern, matches(catalog.names(), "--exclude", pattern).err()?)));
        let (patterns, errors): (Vec<&str>, Vec<Error>) = idle.unzip();
        let nearest = errors.first()?.details.join(" ");
        let warning = Warning::new(format!("--exclude matches no column with {}", first_few(&patterns)));
        Some(warning.detail(format!("if {} is misspelt, {nearest}", patterns[0])).with_severity(Severity::Low))
    }

    /// The chosen columns, in the catalogue's order.
    pub fn resolve(&self, catalog: &Catalog) -> Result<Vec<usize>> {
        let is_feature = |column: usize| catalog.columns[column].role == Role::Feature;
        let mut chosen: Vec<bool> =
            (0..catalog.columns.len()).map(|column| self.include.is_empty() && is_feature(column)).collect();
        for pattern in entries(&self.include, catalog.names()) {
            let columns = match catalog.find(pattern) {
                Some(column) => vec![readable_as_numbers(catalog, column)?],
                None => {
                    matches(catalog.names(), "--features", pattern)?.into_iter().filter(|&c| is_feature(c)).collect()
                }
            };
            columns.into_iter().for_each(|column| chosen[column] = true);
        }
        for pattern in entries(&self.exclude, catalog.names()) {
            matches(catalog.names(), "--exclude", pattern)
                .into_iter()
                .flatten()
                .for_each(|column| chosen[column] = false);
        }

        let chosen: Vec<usize> = (0..chosen.len()).filter(|&column| chosen[column]).collect();
        if chosen.is_empty() && !self.may_be_empty {
            return Err(Error::usage("no feature is left to analyse")
                .detail("features are the numeric columns that are not identifiers, positions or metadata")
                .detail(format!("name some in full with --features; the columns are {}", first_few(catalog.names()))));
        }
        Ok(chosen)
    }
}

/// The places among `names` that `lists`, given with `flag`, pick by name or by pattern, in the order of the lists.
pub fn pick_names<'a>(
    flag: &str,
    lists: &'a [String],
    names: impl Iterator<Item = &'a str> + Clone,
) -> Result<Vec<usize>> {
    let picked: Vec<Vec<usize>> =
        entries(lists, names.clone()).map(|entry| pick(names.clone(), flag, entry)).try_collect()?;
    Ok(picked.into_iter().flatten().unique().collect())
}

/// Like [`pick_names`], but passes over the entries that pick nothing.
pub fn pick_known_names<'a>(lists: &'a [String], names: impl Iterator<Item = &'a str> + Clone) -> Vec<usize> {
    entries(lists, names.clone())
        .flat_map(|entry| pick(names.clone(), "", entry).unwrap_or_default())
        .unique()
        .collect()
}

fn pick<'a>(names: impl Iterator<Item = &'a str> + Clone, flag: &str, entry: &str) -> Result<Vec<usize>> {
    find_name(names.clone(), entry).map_or_else(|| matches(names, flag, entry), |place| Ok(vec![place]))
}

fn entries<'a>(lists: &'a [String], names: impl Iterator<Item = &'a str> + Clone) -> impl Iterator<Item = &'a str> {
    // A comma may be part of a column's name.
    let split = move |list: &'a String| {
        if find_name(names.clone(), list).is_some() { vec![list.as_str()] } else { list.split(',').collect() }
    };
    lists.iter().flat_map(split).map(str::trim).filter(|entry| !entry.is_empty())
}

fn matches<'a>(names: impl Iterator<Item = &'a str> + Clone, flag: &str, pattern: &str) -> Result<Vec<usize>> {
    let matcher = WildMatch::new_case_insensitive(pattern);
    let found: Vec<usize> = names.clone().positions(|name| matcher.matches(name)).collect();
    if found.is_empty() {
        return Err(Error::unknown_column(flag, pattern, "the cells", names));
    }
    Ok(found)
}

pub(crate) fn readable_as_numbers(catalog: &Catalog, index: usize) -> Result<usize> {
    let column = &catalog.columns[index];
    if column.data_type.is_numeric() || matches!(column.data_type, DataType::Utf8 | DataType::Boolean) {
        return Ok(index);
    }
    Err(Error::usage(format!("--features names {}, which holds {} and not numbers", column.name, column.data_type))
        .detail("leave it out"))
}
