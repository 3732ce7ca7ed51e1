//! The plate map's columns in which the wells of a treatment differ, and whether their results follow them.

use std::collections::HashMap;
use std::hash::Hash;

use cytofusion_core::Result;
use cytofusion_stats::plate_model::{Measure, PlateModel, Sketch, WellRole};
use cytofusion_stats::unlike_parts::{EFFECT_NOISE, WellInPart, are_unlike, noise};
use itertools::Itertools;

use super::layout::AssayLayout;
use super::profiles::WellProfiles;
use super::settings::AssaySettings;
use super::storage::from_storage;
use crate::design::column_names::{names_contents, names_replicates};
use crate::design::treatments::{NamingColumn, Treatments};

/// The chance that noise alone makes the results of some treatment seem to follow a column, in one readout.
const LEVEL: f64 = 0.005;

/// A table of wells with up to this many measures is searched for some that are really conditions, such as a second
/// dose.
const MAX_MEASURES: usize = 64;

/// A measure is a condition if it has the same few values in this share of the sets of replicates, and in this many.
const MIN_SHARE_ALIKE: f64 = 0.75;
const MIN_SETS_ALIKE: usize = 4;

/// A part of a series is its wells that share one value of a column. It needs this many doses of its own to be compared
/// with another part.
const MIN_DOSES: usize = 3;

/// A column in which some samples differ.
struct Division {
    name: String,
    /// For each well, its part: a number that is the same for all wells with the same value in the column.
    parts: Vec<usize>,
    /// For each of [`AssayLayout::units`], whether its wells differ.
    divides: Vec<bool>,
}

pub(crate) struct Divisions(Vec<Division>);

/// For each unit (a set of true replicates), the columns that its results follow, in one readout or in the profile.
/// Results follow a column if they differ with its values, and then no one number describes the unit.
pub(crate) type Followed<'a> = HashMap<usize, Vec<&'a str>>;

impl Division {
    fn new<T: Eq + Hash>(name: &str, values: impl Iterator<Item = T>, units: &Treatments) -> Self {
        let mut numbers = HashMap::new();
        let parts = values.enumerate().map(|(well, value)| *numbers.entry(value).or_insert(well)).collect_vec();
        let divides = units.wells.iter().map(|own| !own.iter().map(|&well| parts[well]).all_equal()).collect();
        Self { name: name.into(), parts, divides }
    }

    /// Whether the column has far fewer values than there are wells. Otherwise it only numbers them.
    fn has_few_parts(&self) -> bool {
        2 * self.parts.iter().enumerate().filter(|(well, part)| well == *part).count() <= self.parts.len()
    }

    /// Whether nearly all sets of replicates have the same several values equally often, which no measurement would
    /// give them.
    fn is_crossed_with(&self, units: &Treatments) -> bool {
        let values = |own: &Vec<usize>| own.iter().map(|&well| self.parts[well]).sorted().collect_vec();
        let sets = units.wells.iter().map(values).filter(|values| !values.iter().all_equal()).counts();
        let alike = sets.into_values().max().unwrap_or(0);
        alike >= MIN_SETS_ALIKE && alike as f64 >= MIN_SHARE_ALIKE * units.wells.len() as f64
    }
}

fn in_order(members: impl IntoIterator<Item = WellInPart>) -> Vec<WellInPart> {
    members.into_iter().sorted_by_key(|member| (member.set, member.part)).collect()
}

/// The measures of a table of wells that are really conditions. They are taken out of the `profiles`.
fn take_conditions(layout: &AssayLayout, profiles: &WellProfiles) -> Result<Vec<Division>> {
    let wells = layout.wells;
    let units = layout.units();
    let measures = &profiles.values.measures;
    if !(2..=MAX_MEASURES).contains(&measures.len()) || measures[0] != Measure::Mean {
        return Ok(Vec::new());
    }
    let rows = (0..wells.facts.len()).collect_vec();
    let mut values = profiles.values.read(&rows).map_err(from_storage)?;
    let mut conditions = Vec::new();
    for (measure, name) in profiles.features.iter().enumerate() {
        let value =
            |&well: &usize| *profiles.flat.get(&(wells[well].plate, measure)).unwrap_or(&values[[well, measure]]);
        let division = Division::new(name, rows.iter().map(value).map(f32::to_bits), units);
        if division.has_few_parts() && division.is_crossed_with(units) {
            values.column_mut(measure).fill(f32::NAN);
            conditions.push(division);
        }
    }
    if !conditions.is_empty() {
        profiles.values.write(&rows, values.as_slice().unwrap_or_default()).map_err(from_storage)?;
    }
    conditions.retain(|condition| !names_replicates(&condition.name));
    Ok(conditions)
}

impl Divisions {
    pub fn of(layout: &AssayLayout, settings: &AssaySettings, profiles: &WellProfiles) -> Result<Self> {
        let wells = layout.wells;
        let units = layout.units();
        let naming = NamingColumn::all(wells, &settings.treatment)?;
        let is_naming = |name: &str| naming.iter().any(|own| own.name == name || own.unit_column() == Some(name));
        let mut divisions = Vec::new();
        for (name, values) in wells.annotations().filter(|(name, _)| !is_naming(name) && !names_replicates(name)) {
            if settings.dose.is_some() || units.differ_in(values)?.contains(&true) {
                let division = Division::new(name, NamingColumn::new(wells, (name, values))?.texts.iter(), units);
                divisions.extend((division.has_few_parts() || names_contents(name)).then_some(division));
            }
        }
        divisions.extend(take_conditions(layout, profiles)?);
        Ok(Self(divisions))
    }

    /// The columns that divide any set of replicates.
    fn of_replicates(&self) -> impl Iterator<Item = &Division> {
        self.0.iter().filter(|division| division.divides.contains(&true))
    }

    /// For each of so many `wells`, a number that is the same for wells that agree in every column which divides a set
    /// of replicates.
    pub fn descriptions(&self, wells: usize) -> Vec<usize> {
        let mut numbers = HashMap::new();
        let divisions = self.of_replicates().collect_vec();
        let parts = |well: usize| divisions.iter().map(|division| division.parts[well]).collect_vec();
        (0..wells).map(|well| *numbers.entry(parts(well)).or_insert(well)).collect()
    }

    /// Finds the columns that each unit's results follow. `change` gives a well's distance from its controls, and its
    /// precision.
    pub fn followed_by(&self, model: &PlateModel, change: impl Fn(usize) -> Option<(Sketch, f64)>) -> Followed<'_> {
        let mut followed = Followed::new();
        for division in self.of_replicates() {
            let member = |well: usize, set: usize| {
                change(well).map(|(change, weight)| WellInPart { set, part: division.parts[well], change, weight })
            };
            let controls = model.blocks_of_wells().enumerate().flat_map(|(block, wells)| {
                wells.iter().filter(|&&well| model.is_baseline(well)).map(move |&well| (well, block))
            });
            let of_controls = noise(&in_order(controls.filter_map(|(well, block)| member(well, block))));

            let samples = model.wells.iter().enumerate().filter(|(_, facts)| facts.role == WellRole::Sample);
            let divided = samples.filter_map(|(well, facts)| {
                Some((facts.family, member(well, facts.treatment.filter(|&unit| division.divides[unit])?)?))
            });
            let families = divided.into_group_map().into_values().map(in_order).collect_vec();
            let unlike =
                families.iter().filter(|family| are_unlike(family, of_controls, LEVEL / families.len() as f64));
            for unit in unlike.flatten().map(|member| member.set).dedup() {
                followed.entry(unit).or_default().push(&division.name);
            }
        }
        followed
    }

    /// The columns that a series follows although its parts have different doses: one part then shows more than
    /// another does at the next higher dose. `doses` has the wells of each dose in order, with their changes.
    pub fn followed_across(&self, doses: &[Vec<(usize, Sketch, f64)>], noise: f64) -> Vec<&str> {
        let size = |wells: &[(usize, Sketch, f64)]| {
            Sketch::mean(wells.iter().map(|well| (well.1, well.2))).map(Sketch::square)
        };
        let is_followed = move |division: &&Division| {
            let part =
                |wells: &[(usize, Sketch, f64)]| wells.iter().map(|well| division.parts[well.0]).all_equal_value().ok();
            let counts = doses.iter().filter_map(|wells| part(wells)).counts();
            let is_of_a_part = |wells: &[_]| part(wells).is_some_and(|part| counts[&part] >= MIN_DOSES);
            let reversals = doses.iter().tuple_windows().filter(|(lower, higher)| {
                is_of_a_part(lower) && is_of_a_part(higher) && part(lower) != part(higher) && size(lower) > size(higher)
            });
            let members = reversals.enumerate().flat_map(|(set, (lower, higher))| {
                lower.iter().chain(higher).map(move |&(well, change, weight)| WellInPart {
                    set,
                    part: division.parts[well],
                    change,
                    weight,
                })
            });
            let members = in_order(members);
            // The steps between small changes say nothing beside the series' whole response.
            let largest = doses.iter().filter_map(|wells| size(wells)).fold(0.0, f64::max);
            members.last().is_some_and(|last| last.set > 0)
                && are_unlike(&members, noise.max(EFFECT_NOISE.powi(2) * largest), LEVEL)
        };
        self.0.iter().filter(is_followed).map(|division| division.name.as_str()).collect()
    }

    /// For each of so many `units`, the columns in which its wells differ although replicates would not: those that
    /// any results follow, and those of dose, cell line or reagent.
    pub fn mixtures(&self, units: usize, followed: &[&Followed]) -> Vec<Vec<&str>> {
        let is_followed = |name: &str| followed.iter().flat_map(|all| all.values()).any(|names| names.contains(&name));
        let telling =
            self.of_replicates().filter(|one| names_contents(&one.name) || is_followed(&one.name)).collect_vec();
        let of_unit =
            |unit: usize| telling.iter().filter(|one| one.divides[unit]).map(|one| one.name.as_str()).collect();
        (0..units).map(of_unit).collect()
    }
}

/// The columns that any of some `units` follow.
pub(crate) fn columns_followed<'a>(followed: &Followed<'a>, units: impl Iterator<Item = usize>) -> Vec<&'a str> {
    units.filter_map(|unit| followed.get(&unit)).flatten().copied().sorted().dedup().collect()
}

/// Why some wells have no one number, if they follow any `columns`.
pub(crate) fn pooling_reason(columns: &[&str]) -> Option<String> {
    let names = columns.join(", ");
    (!columns.is_empty())
        .then(|| format!("its wells differ in {names}, and so do their results: add that to --treatment"))
}
