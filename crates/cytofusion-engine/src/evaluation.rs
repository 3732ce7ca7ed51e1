//! How well each kind of profile finds the known mechanisms: Table 1 of Janosch et al. 2019.

mod items;
mod predictions;
mod rows;
mod search;

use arrow::array::RecordBatch;
use cytofusion_screen::{Error, Result, counted};
use itertools::Itertools;

use self::items::Items;
use self::search::{FOLDS, Neighbours, Rule};
use crate::profiles::{Kind, Profiles, Scaling, Source, l1_columns};

/// The values of scikit-learn's C that the paper scans.
const INVERSE_PENALTIES: [f64; 10] = [0.01, 0.05, 0.1, 0.5, 1.0, 2.0, 4.0, 6.0, 8.0, 10.0];

/// The scans take hundreds of fits and searches. Above this many wells they are run only when asked for.
const MOST_WELLS_TO_SCAN: usize = 5000;

#[derive(Clone, Debug)]
pub struct Options {
    /// The column of known classes.
    pub label: String,
    /// The column whose wells are not each other's neighbours in the stricter test.
    pub compound: Option<String>,
    pub treatment: Vec<String>,
    /// Empty for all that the source allows.
    pub kinds: Vec<Kind>,
    pub scaling: Scaling,
    pub min_cells: Option<u64>,
    /// The left-out-class test repeats each L1 scan once for every class.
    pub leave_classes_out: bool,
}

#[derive(Debug)]
pub struct Evaluation {
    /// A row for each kind, level and rule of neighbours.
    pub table: RecordBatch,
    /// The same for each threshold and penalty.
    pub scan: RecordBatch,
    pub left_out: RecordBatch,
    /// The profile that did best when cross-validated, which the next two use.
    pub best: String,
    pub confusion: RecordBatch,
    pub predictions: RecordBatch,
    pub warnings: Vec<Error>,
}

/// One value of a kind's threshold or penalty, and what comes of it.
struct Candidate {
    parameter: Option<f64>,
    columns: Vec<usize>,
    /// For the wells, then the treatments.
    neighbours: Vec<Neighbours>,
}

/// What is reported of one kind.
struct Outcome {
    kind: Kind,
    /// For each level and rule: each candidate's parameter, columns and correct items.
    scans: Vec<Scan>,
    /// Each class's errors and wells when the columns are chosen without it.
    left_out: Vec<(usize, usize)>,
}

struct Scan {
    level: usize,
    rule: Rule,
    total: usize,
    steps: Vec<(Option<f64>, usize, usize)>,
    cross_validated: usize,
}

/// The best kind so far, with what was made of it.
struct Best {
    correct: usize,
    name: String,
    confusion: RecordBatch,
    predictions: RecordBatch,
}

/// Blocks. It holds one base kind's profiles at twelve bytes a value.
pub fn evaluate(source: &Source, options: &Options) -> Result<Evaluation> {
    let mut kinds = options.kinds.iter().copied().unique_by(|kind| kind.name()).collect_vec();
    if kinds.is_empty() {
        kinds = Kind::ALL
            .into_iter()
            .filter(|kind| kind.base() == Kind::Mean || (kind.base() == Kind::Binned && source.has_cells()))
            .collect();
    }
    let (mut outcomes, mut best, mut warnings, mut classes) =
        (Vec::new(), None::<Best>, source.warnings.clone(), Vec::new());
    for base in kinds.iter().map(|kind| kind.base()).unique_by(|kind| kind.name()) {
        let profiles = source.profiles(base, options.scaling, options.min_cells, false)?;
        let items = Items::new(source, &profiles, options)?;
        if profiles.incomplete > 0 {
            warnings.push(Error::failed(format!(
                "dropped {} with a missing value in some well",
                counted(profiles.incomplete, &format!("{} column", base.name()))
            )));
        }
        for &kind in kinds.iter().filter(|kind| kind.base() == base) {
            if (kind.is_l1() || kind.is_stable())
                && options.kinds.is_empty()
                && items.levels[0].len() > MOST_WELLS_TO_SCAN
            {
                let headline = format!(
                    "left out {}, whose scan is slow above {}",
                    kind.name(),
                    counted(MOST_WELLS_TO_SCAN, "annotated well")
                );
                warnings.push(Error::failed(headline).detail(format!("ask for it with --kind {}", kind.name())));
                continue;
            }
            let study = Study { kind, profiles: &profiles, items: &items };
            let (outcome, candidate) = study.run(options.leave_classes_out);
            let correct = outcome.scans[items.rules.len() - 1].cross_validated;
            if best.as_ref().is_none_or(|best| correct > best.correct) {
                best = Some(Best {
                    correct,
                    name: candidate
                        .parameter
                        .map_or(kind.name().into(), |parameter| format!("{} at {parameter}", kind.name())),
                    confusion: rows::confusion(&items, &candidate.neighbours[0])?,
                    predictions: predictions::table(&profiles, &items, &candidate.columns)?,
                });
            }
            outcomes.push(outcome);
        }
        classes = items.labels.classes;
    }
    outcomes.sort_by_key(|outcome| kinds.iter().position(|kind| *kind == outcome.kind));
    let best = best.ok_or_else(|| Error::internal("no kind of profile was evaluated"))?;
    Ok(Evaluation {
        table: rows::table(&outcomes)?,
        scan: rows::scan(&outcomes)?,
        left_out: rows::left_out(&outcomes, &classes)?,
        best: best.name,
        confusion: best.confusion,
        predictions: best.predictions,
        warnings,
    })
}

/// The first of those that score highest.
fn best_of<T>(candidates: impl IntoIterator<Item = T>, score: impl Fn(&T) -> usize) -> T {
    candidates
        .into_iter()
        .min_by_key(|candidate| std::cmp::Reverse(score(candidate)))
        .expect("every kind has a candidate")
}

struct Study<'a> {
    kind: Kind,
    profiles: &'a Profiles,
    items: &'a Items,
}

impl Study<'_> {
    /// Only an L1 fit looks at classes; it sees those of the wells that `is_seen`.
    fn candidates(&self, levels: usize, is_seen: &dyn Fn(usize) -> bool) -> Vec<Candidate> {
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
        let mut candidates: Vec<Candidate> = Vec::new();
        for (parameter, columns) in choices {
            let neighbours = match candidates.last().filter(|last| last.columns == columns) {
                Some(same) => same.neighbours.clone(),
                None => self.items.levels[..levels]
                    .iter()
                    .map(|level| Neighbours::search(level, &level.values(self.profiles, &columns)))
                    .collect(),
            };
            candidates.push(Candidate { parameter, columns, neighbours });
        }
        candidates
    }

    /// Also returns the candidate that does best on wells, under the strictest rule.
    fn run(&self, leave_classes_out: bool) -> (Outcome, Candidate) {
        let (levels, wells) = (&self.items.levels, &self.items.levels[0]);
        let candidates = self.candidates(levels.len(), &|_| true);
        let refit =
            |levels, is_seen: &dyn Fn(usize) -> bool| self.kind.is_l1().then(|| self.candidates(levels, is_seen));
        let folds = (0..FOLDS).map(|fold| refit(levels.len(), &|well| wells.folds[well] != fold)).collect_vec();

        let scan = |((index, level), &rule): ((usize, &items::Level), &Rule)| {
            let correct = |candidate: &Candidate, without: Option<usize>, is_counted: &dyn Fn(usize) -> bool| {
                (0..level.len())
                    .filter(|&item| {
                        is_counted(item) && candidate.neighbours[index].is_right(level, item, rule, without)
                    })
                    .count()
            };
            let of_fold = |(fold, refitted): (usize, &Option<Vec<Candidate>>)| {
                let on_the_rest =
                    |candidate: &&Candidate| correct(candidate, Some(fold), &|item| level.folds[item] != fold);
                correct(best_of(refitted.as_ref().unwrap_or(&candidates), on_the_rest), None, &|item| {
                    level.folds[item] == fold
                })
            };
            Scan {
                level: index,
                rule,
                total: level.len(),
                steps: candidates
                    .iter()
                    .map(|candidate| {
                        (candidate.parameter, candidate.columns.len(), correct(candidate, None, &|_| true))
                    })
                    .collect(),
                cross_validated: folds.iter().enumerate().map(of_fold).sum(),
            }
        };
        let scans = levels.iter().enumerate().cartesian_product(&self.items.rules).map(scan).collect();

        let strictest = self.items.rules[self.items.rules.len() - 1];
        let right = |candidate: &Candidate, is_counted: &dyn Fn(usize) -> bool| {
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
            (total - right(chosen, &|other| other == class), total)
        };
        let left_out = (0..self.items.labels.classes.len()).filter(|_| leave_classes_out).map(without_class).collect();
        (Outcome { kind: self.kind, scans, left_out }, best_of(candidates, |candidate| right(candidate, &|_| true)))
    }
}
