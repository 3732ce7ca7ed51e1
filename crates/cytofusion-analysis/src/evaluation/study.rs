//! One kind of profile at each of its thresholds or penalties, cross-validated.

use cytofusion_core::Cancellation;
use itertools::Itertools;

use super::items::{FOLDS, ItemLevel, Items, NeighbourRule};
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

/// How many columns one candidate has, and how many items it classifies correctly.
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
    /// A candidate for each threshold or penalty. Only an L1 fit looks at classes: those of the wells that `is_seen`.
    fn candidates(&self, levels: usize, is_seen: &dyn Fn(usize) -> bool) -> Vec<ParameterTrial> {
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

    /// Scans the kind. Also returns the candidate that does best on wells, under the strictest rule.
    pub fn run(&self, leave_classes_out: bool) -> (KindOutcome, ParameterTrial) {
        let levels = &self.items.levels;
        let wells = &self.items.levels[0];
        let candidates = self.candidates(levels.len(), &|_| true);
        let refit = |levels, is_seen: &dyn Fn(usize) -> bool| {
            (self.kind.is_l1() && self.cancellation.check().is_ok()).then(|| self.candidates(levels, is_seen))
        };
        let folds = (0..FOLDS).map(|fold| refit(levels.len(), &|well| wells.folds[well] != fold)).collect_vec();

        let scan = |((index, level), &rule): ((usize, &ItemLevel), &NeighbourRule)| {
            let correct = |candidate: &ParameterTrial, without: Option<usize>, is_counted: &dyn Fn(usize) -> bool| {
                (0..level.len())
                    .filter(|&item| {
                        is_counted(item) && candidate.neighbours[index].is_right(level, item, rule, without)
                    })
                    .count()
            };
            let of_fold = |(fold, refitted): (usize, &Option<Vec<ParameterTrial>>)| {
                let on_the_rest =
                    |candidate: &&ParameterTrial| correct(candidate, Some(fold), &|item| level.folds[item] != fold);
                correct(best_of(refitted.as_ref().unwrap_or(&candidates), on_the_rest), None, &|item| {
                    level.folds[item] == fold
                })
            };
            let step = |candidate: &ParameterTrial| TrialScore {
                parameter: candidate.parameter,
                columns: candidate.columns.len(),
                correct: correct(candidate, None, &|_| true),
            };
            Scan {
                level: index,
                rule,
                total: level.len(),
                chance: level.chance(rule),
                steps: candidates.iter().map(step).collect(),
                cross_validated: folds.iter().enumerate().map(of_fold).sum(),
            }
        };
        let scans = levels.iter().enumerate().cartesian_product(&self.items.rules).map(scan).collect();

        let strictest = self.items.rules[self.items.rules.len() - 1];
        let right = |candidate: &ParameterTrial, is_counted: &dyn Fn(usize) -> bool| {
            (0..wells.len())
                .filter(|&well| {
                    is_counted(wells.classes[well]) && candidate.neighbours[0].is_right(wells, well, strictest, None)
                })
                .count()
        };
        let without_class = |class: usize| {
            let refitted = refit(1, &|well| wells.classes[well] != class);
            let chosen = best_of(refitted.as_ref().unwrap_or(&candidates), |candidate| {
                right(candidate, &|other| other != class)
            });
            let total = wells.classes.iter().filter(|&&other| other == class).count();
            LeftOut { errors: total - right(chosen, &|other| other == class), wells: total }
        };
        let left_out = (0..self.items.labels.classes.len()).filter(|_| leave_classes_out).map(without_class).collect();
        (KindOutcome { kind: self.kind, scans, left_out }, best_of(candidates, |candidate| right(candidate, &|_| true)))
    }
}
