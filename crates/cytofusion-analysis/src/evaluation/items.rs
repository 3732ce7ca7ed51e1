//! The annotated wells and treatments, with their classes, compounds and folds.

use std::collections::HashMap;

use arrow::array::Array;
use cytofusion_core::{Error, Result};
use cytofusion_io::as_text;
use itertools::Itertools;

use super::options::EvaluateOptions;
use crate::design::treatments::Treatments;

use crate::profiles::{KnownClasses, LoadedProfiles, ProfileSource};

pub(super) const FOLDS: usize = 5;

/// Which items may be a neighbour.
#[derive(Clone, Copy)]
pub(super) enum NeighbourRule {
    Any,
    OtherCompound,
}

impl NeighbourRule {
    pub fn name(self) -> &'static str {
        match self {
            Self::Any => "any",
            Self::OtherCompound => "other compound",
        }
    }
}

pub(super) const LEVELS: [&str; 2] = ["wells", "treatments"];

pub(super) struct Items {
    pub labels: KnownClasses,
    /// The wells; then the treatments, if any are named.
    pub levels: Vec<ItemLevel>,
    /// The rules of neighbours to test, the strictest last.
    pub rules: Vec<NeighbourRule>,
    /// The treatments of all wells but the negative controls, annotated or not.
    pub treatments: Treatments,
}

#[derive(Default)]
pub(super) struct ItemLevel {
    /// Each item's row in the columns of [`Self::values`].
    pub rows: Vec<usize>,
    pub classes: Vec<usize>,
    /// See [`KnownClasses::alike`].
    alike: Vec<Vec<usize>>,
    pub compounds: Vec<usize>,
    pub folds: Vec<usize>,
    /// Each column's median for each treatment; `None` at the level of wells.
    medians: Option<Vec<Vec<f64>>>,
}

impl ItemLevel {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether an item shares a label with the class that was `predicted` for it.
    pub fn is_right(&self, item: usize, predicted: usize) -> bool {
        self.alike[self.classes[item]].binary_search(&predicted).is_ok()
    }

    /// How many items would be right on average if each got the class of any neighbour that `rule` allows.
    pub fn chance(&self, rule: NeighbourRule) -> f64 {
        let barred = |item: usize| if matches!(rule, NeighbourRule::Any) { item } else { self.compounds[item] };
        let of_classes = self.classes.iter().counts();
        let of_barred = (0..self.len()).counts_by(barred);
        let of_both = (0..self.len()).counts_by(|item| (barred(item), self.classes[item]));
        let of_item = |(item, class): (usize, &usize)| {
            let allowed = |other: &usize| {
                of_classes.get(other).unwrap_or(&0) - of_both.get(&(barred(item), *other)).unwrap_or(&0)
            };
            self.alike[*class].iter().map(allowed).sum::<usize>() as f64
                / (self.len() - of_barred[&barred(item)]).max(1) as f64
        };
        self.classes.iter().enumerate().map(of_item).sum()
    }

    pub fn values<'a>(&'a self, profiles: &'a LoadedProfiles, columns: &[usize]) -> Vec<&'a [f64]> {
        match &self.medians {
            Some(medians) => columns.iter().map(|&column| medians[column].as_slice()).collect(),
            None => profiles.values(columns),
        }
    }
}

impl Items {
    pub fn new(source: &ProfileSource, profiles: &LoadedProfiles, options: &EvaluateOptions) -> Result<Self> {
        let wells = source.wells();
        let labels = KnownClasses::read(wells, &options.label)?;
        let columns = source.treatment_or(&options.treatment);
        let treatments = Treatments::of(
            wells,
            profiles.wells.iter().copied().filter(|&well| !wells.facts[well].is_control),
            columns,
        )?;
        if let Some(mixed) =
            treatments.wells.iter().position(|wells| !wells.iter().map(|&well| labels.of_wells[well]).all_equal())
        {
            return Err(Error::usage(format!("the wells of {} differ in {}", treatments.names[mixed], options.label))
                .detail("give them one class, or add the column that tells them apart to --treatment"));
        }
        let annotated =
            treatments.wells.iter().filter(|wells| labels.of_wells[wells[0]].is_some()).cloned().collect_vec();

        // A compound is numbered by its first well. Where no compound is named, the treatment stands for it.
        let names = options
            .compound
            .as_ref()
            .map(|name| Ok::<_, Error>(as_text(wells.find("--compound", name)?.1)?))
            .transpose()?;
        let mut first_wells = HashMap::new();
        let mut compound_of = HashMap::new();
        for (first, &well) in annotated.iter().flat_map(|wells| std::iter::repeat(wells[0]).zip(wells)) {
            let name = names.as_ref().filter(|names| names.is_valid(well)).map(|names| names.value(well));
            compound_of.insert(well, name.map_or(first, |name| *first_wells.entry(name).or_insert(well)));
        }
        // Compounds are dealt out class by class, so that every fold leaves most of each class to learn from.
        let compounds = compound_of.values().copied().sorted_by_key(|&first| (labels.of_wells[first], first)).dedup();
        let fold_of: HashMap<usize, usize> = compounds.zip((0..FOLDS).cycle()).collect();

        let level = |items: Vec<(usize, usize)>, medians| ItemLevel {
            rows: items.iter().map(|&(row, _)| row).collect(),
            classes: items.iter().filter_map(|&(_, well)| labels.of_wells[well]).collect(),
            alike: labels.alike(),
            compounds: items.iter().map(|(_, well)| compound_of[well]).collect(),
            folds: items.iter().map(|(_, well)| fold_of[&compound_of[well]]).collect(),
            medians,
        };
        let mut levels =
            vec![level(annotated.iter().flatten().sorted().map(|&well| (profiles.place(well), well)).collect(), None)];
        if !columns.is_empty() {
            let medians = profiles.medians(&(0..profiles.columns.len()).collect_vec(), &annotated);
            levels.push(level(annotated.iter().map(|wells| wells[0]).enumerate().collect(), Some(medians)));
        }
        let rules =
            [NeighbourRule::Any].into_iter().chain(names.is_some().then_some(NeighbourRule::OtherCompound)).collect();
        Ok(Self { labels, levels, rules, treatments })
    }
}
