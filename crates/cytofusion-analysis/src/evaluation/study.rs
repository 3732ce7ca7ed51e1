//! One kind of profile at each of its thresholds or penalties, cross-validated.

use cytofusion_core::Cancellation;
use itertools::Itertools;

use super::items::{FOLDS, Items, NeighbourRule};
use super::search::NearestByFold;
use crate::profiles::{Kind, LoadedProfiles, l1_columns};

/// The values of scikit-learn's C that the paper scans.
const INVERSE_PENALTIES: [f64; 10] = [0.01, 0.05, 0.1, 0.5, 1.0, 2.0, 4.0, 6.0, 8.0, 10.0];

/// One value of a kind's threshold or penalty, and what comes of it.
pub(super) struct ParameterTrial {
    pub parameter: Option<f64>,
    pub columns: Vec<usize>,
    /// The neighbours of the wells, then those of the treatments.
    pub neighbours: Vec<NearestByFold>,
}

/// What is reported of one kind.
pub(super) struct KindOutcome {
    pub kind: Kind,
    /// A scan for each level and rule.
    pub scans: Vec<Scan>,
    /// For each class, how its wells fare when the columns are chosen without it.
    pub left_out: Vec<LeftOut>,
}

pub(super) struct LeftOut {
    pub errors: usize,
    pub wells: usize,
}

pub(super) struct Scan {
    pub level: usize,
    pub rule: NeighbourRule,
    pub total: usize,
    pub steps: Vec<TrialScore>,
    pub cross_validated: usize,
    /// How many items a neighbour drawn at random would classify correctly.
    pub chance: f64,
}

/// How many columns one trial has, and how many items it classifies correctly.
pub(super) struct TrialScore {
    pub parameter: Option<f64>,
    pub columns: usize,
    pub correct: usize,
}

/// The first of the candidates that score highest.
pub(super) fn best_of<T>(candidates: impl IntoIterator<Item = T>, score: impl Fn(&T) -> usize) -> T {
    candidates
        .into_iter()
        .min_by_key(|candidate| std::cmp::Reverse(score(candidate)))
        .expect("every kind has a candidate")
}

pub(super) struct Study<'a> {
    pub kind: Kind,
    pub profiles: &'a LoadedProfiles,
    pub cancellation: &'a Cancellation,
    pub items: &'a Items,
}

impl Study<'_> {
    /// A trial for each threshold or penalty. Only an L1 fit looks at classes, and only in the wells that `is_seen`.
    fn trials(&self, levels: usize, is_seen: &dyn Fn(usize) -> bool) -> Vec<ParameterTrial> {
        let all = self.profiles.columns_of(self.kind, 0.0);
        let choices = if self.kind.is_l1() {
            let wells = &self.items.levels[0];
            let examples = (0..wells.len())
                .filter(|&well| is_seen(well))
                .map(|well| (wells.rows[well], wells.classes[well]))
                .collect_vec();
            INVERSE_PENALTIES
                .map(Some)
                .into_iter()
                .zip(l1_columns(&self.profiles.values(&all), &examples, &INVERSE_PENALTIES))
                .collect()
        } else if self.kind.is_stable() {
            let thresholds = (1..100).step_by(5).map(|percent| f64::from(percent) / 100.0);
            thresholds.map(|threshold| (Some(threshold), self.profiles.columns_of(self.kind, threshold))).collect()
        } else {
            vec![(None, all)]
        };
        let mut candidates: Vec<ParameterTrial> = Vec::new();
        for (parameter, columns) in choices {
            // The caller discards a study that was cancelled.
            if !candidates.is_empty() && self.cancellation.check().is_err() {
                break;
            }
            let neighbours = match candidates.last().filter(|last| last.columns == columns) {
                Some(same) => same.neighbours.clone(),
                None => self.items.levels[..levels]
                    .iter()
                    .map(|level| NearestByFold::search(level, &level.values(self.profiles, &columns)))
                    .collect(),
            };
            candidates.push(ParameterTrial { parameter, columns, neighbours });
        }
        candidates
    }

    /// Scans the kind. Also returns the trial that does best on wells, under the strictest rule.
    pub fn run(&self, leave_classes_out: bool) -> (KindOutcome, ParameterTrial) {
        let levels = &self.items.levels;
        let trials = self.trials(levels.len(), &|_| true);
        let refits =
            (0..FOLDS).map(|fold| self.refit(levels.len(), &|well| levels[0].folds[well] != fold)).collect_vec();
        let cases = (0..levels.len()).cartesian_product(&self.items.rules);
        let scans = cases.map(|(level, &rule)| self.scan(level, rule, &trials, &refits)).collect();
        let classes = if leave_classes_out { self.items.labels.classes.len() } else { 0 };
        let left_out = (0..classes).map(|class| self.without_class(class, &trials)).collect();
        let best = best_of(trials, |trial| self.right_wells(trial, &|_| true));
        (KindOutcome { kind: self.kind, scans, left_out }, best)
    }

    /// The trials again, from the wells that `is_seen`. `None` for a kind whose columns do not depend on the classes.
    fn refit(&self, levels: usize, is_seen: &dyn Fn(usize) -> bool) -> Option<Vec<ParameterTrial>> {
        (self.kind.is_l1() && self.cancellation.check().is_ok()).then(|| self.trials(levels, is_seen))
    }

    /// Scores every trial on one level of the items by one rule. `refits` has the trials without each fold.
    fn scan(
        &self,
        index: usize,
        rule: NeighbourRule,
        trials: &[ParameterTrial],
        refits: &[Option<Vec<ParameterTrial>>],
    ) -> Scan {
        let level = &self.items.levels[index];
        let correct = |trial: &ParameterTrial, without: Option<usize>, is_counted: &dyn Fn(usize) -> bool| {
            let counted = (0..level.len()).filter(|&item| is_counted(item));
            counted.filter(|&item| trial.neighbours[index].is_right(level, item, rule, without)).count()
        };
        let mut cross_validated = 0;
        for (fold, refitted) in refits.iter().enumerate() {
            let trials = refitted.as_deref().unwrap_or(trials);
            let chosen = best_of(trials, |trial| correct(trial, Some(fold), &|item| level.folds[item] != fold));
            cross_validated += correct(chosen, None, &|item| level.folds[item] == fold);
        }
        let steps = trials.iter().map(|trial| TrialScore {
            parameter: trial.parameter,
            columns: trial.columns.len(),
            correct: correct(trial, None, &|_| true),
        });
        Scan {
            level: index,
            rule,
            total: level.len(),
            chance: level.chance(rule),
            steps: steps.collect(),
            cross_validated,
        }
    }

    /// How many wells `trial` classifies correctly by the strictest rule, in the classes that are counted.
    fn right_wells(&self, trial: &ParameterTrial, is_counted: &dyn Fn(usize) -> bool) -> usize {
        let wells = &self.items.levels[0];
        let strictest = self.items.rules[self.items.rules.len() - 1];
        let counted = (0..wells.len()).filter(|&well| is_counted(wells.classes[well]));
        counted.filter(|&well| trial.neighbours[0].is_right(wells, well, strictest, None)).count()
    }

    /// The errors in one `class` when the columns and the parameter are chosen without it.
    fn without_class(&self, class: usize, trials: &[ParameterTrial]) -> LeftOut {
        let wells = &self.items.levels[0];
        let refitted = self.refit(1, &|well| wells.classes[well] != class);
        let trials = refitted.as_deref().unwrap_or(trials);
        let chosen = best_of(trials, |trial| self.right_wells(trial, &|other| other != class));
        let total = wells.classes.iter().filter(|&&other| other == class).count();
        LeftOut { errors: total - self.right_wells(chosen, &|other| other == class), wells: total }
    }
}
