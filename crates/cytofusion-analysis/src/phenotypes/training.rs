//! From labelled cells to rules, and how well those do on cells that they have not seen.

use std::collections::HashMap;

use arrow::array::{Float64Array, Int64Array, RecordBatch, StringArray};
use cytofusion_core::{Error, Result, Warning, counted, first_few, near_misses};
use cytofusion_io::{CellBatch, as_numbers};
use cytofusion_stats::Values;
use cytofusion_stats::boosting::{Trainer, Votes};
use cytofusion_store::tables::{batch, required};
use itertools::Itertools;
use rayon::prelude::*;

use super::cells::{Cell, Cells, kept};
use super::labels::{LabelFile, Labels, classes_spelled_alike};
use super::model::Model;
use crate::evaluation::confusion::confusion_table;

const FOLDS: usize = 5;
const MAX_CLASSES: usize = 100;

/// The default number of rules to learn: enough for most phenotypes, and few enough to read.
pub const DEFAULT_RULES: usize = 50;
pub const MAX_RULES: usize = 10_000;

/// What a labelled cell takes besides its values: its place, class and fold, and its weights and votes in each fit.
const CELL_BYTES: usize = 400;

/// The limit on cells times features.
const MAX_VALUES: usize = 100_000_000;

/// Labelled cells.
pub struct Examples {
    pub classes: Vec<String>,
    /// The cells in ascending order, each with its class.
    cells: Vec<(Cell, usize)>,
    /// The catalogue's columns that gave the classes away.
    revealing: Vec<usize>,
}

/// A trained model, and how well it does on labelled cells that it has not seen, by five-fold cross-validation.
#[derive(Debug)]
pub struct Training {
    /// The rules that were learned from all the labelled cells.
    pub model: Model,
    /// The number of labelled cells in each of the model's classes.
    pub sizes: Vec<usize>,
    /// The features that gave the classes away, and so were not used.
    pub withheld: Vec<String>,
    /// Whether cross-validation held out whole wells, and not single cells. It does if every class is in several wells.
    pub is_by_well: bool,
    /// For the first 1, 2, … rules: the share of held-out cells that are right, and that share's mean over the classes.
    pub accuracy: Vec<[f64; 2]>,
    /// The held-out cells under all rules: for each true class, how many were given each class, and then how many none.
    pub confusion: Vec<Vec<usize>>,
}

impl Examples {
    /// Keeps those of `classes` that have cells, in that order.
    pub fn new(classes: &[String], cells: Vec<(Cell, &str)>) -> Self {
        let classes = classes.iter().filter(|class| cells.iter().any(|(_, own)| own == class)).cloned().collect_vec();
        let numbered =
            cells.iter().filter_map(|(cell, own)| Some((*cell, classes.iter().position(|class| class == own)?)));
        Self { cells: numbered.sorted().dedup().collect(), classes, revealing: Vec::new() }
    }

    /// A warning if some classes have nearly the same name.
    pub fn near_miss_warning(&self) -> Option<Warning> {
        classes_spelled_alike(
            &near_misses(self.classes.iter().map(String::as_str)),
            "each counts as a class of its own",
        )
    }

    pub fn of_labels(file: &LabelFile, labels: &Labels) -> Self {
        Self::new(
            &file.classes,
            labels
                .cells
                .iter()
                .zip(&file.rows)
                .filter_map(|(cell, row)| Some(((*cell)?, row.class.as_str())))
                .collect(),
        )
    }
}

impl Cells {
    /// Takes every cell for which `classify` gives a class. `classify` gets the catalogue's `revealing` columns, which
    /// are then never learned from.
    pub fn examples_by(
        &self,
        revealing: Vec<usize>,
        classify: impl Fn(&CellBatch) -> Result<StringArray> + Sync,
    ) -> Result<Examples> {
        let visit = |batch: &CellBatch| {
            let classes = classify(batch)?;
            let labelled =
                kept(batch).map(|(row, cell)| (classes.value(row).trim(), cell)).filter(|(class, _)| !class.is_empty());
            let by_class = labelled.into_group_map();
            if by_class.len() > MAX_CLASSES {
                return Err(too_many_classes());
            }
            Ok(by_class.into_iter().map(|(class, cells)| (class.to_owned(), cells)).collect_vec())
        };
        let all = self.screen.wells.iter().map(|well| well.cells as usize).sum();
        self.refuse_too_many(all, 1)?;
        self.require_room(format!("the classes of {}", counted(all, "cell")), all * 4 * size_of::<(Cell, usize)>())?;
        let by_class = self.map_batches(&self.all_parts(), &revealing, visit)?.into_iter().flatten().into_group_map();
        let mut classes = by_class.keys().cloned().sorted().collect_vec();
        classes.sort_by_key(|class| class != "positive");
        let cells = classes
            .iter()
            .enumerate()
            .flat_map(|(number, class)| by_class[class].iter().flatten().map(move |&cell| (cell, number)));
        Ok(Examples { cells: cells.sorted().collect(), classes, revealing })
    }

    fn refuse_too_many(&self, cells: usize, features: usize) -> Result<()> {
        let error = Error::usage(format!(
            "{} of {} are more than can be trained on",
            counted(cells, "cell"),
            counted(features, "feature")
        ))
        .detail(format!(
            "the limit is {}; use fewer cells with --where, or fewer --features",
            counted(MAX_VALUES, "value")
        ));
        (cells * features <= MAX_VALUES).then_some(()).ok_or(error)
    }

    fn require_room(&self, what: String, bytes: usize) -> Result<()> {
        let fewer = |error: Error| error.detail("or use fewer cells with --where, or fewer --features");
        self.resources.require_room(what, bytes as u64).map_err(fewer)
    }

    /// Learns up to `max_rules` rules for the phenotype `name`, and cross-validates them.
    pub fn train(&self, name: &str, examples: &Examples, max_rules: usize) -> Result<Training> {
        self.resources.install(|| self.boost(name, examples, max_rules))
    }

    fn boost(&self, name: &str, examples: &Examples, max_rules: usize) -> Result<Training> {
        let Examples { classes, cells, revealing } = examples;
        if classes.len() < 2 {
            let found = if classes.is_empty() {
                "no labelled cells".into()
            } else {
                format!("only cells of {}", first_few(classes))
            };
            return Err(
                Error::usage(format!("there are {found} to learn from")).detail("label cells of at least two classes")
            );
        } else if classes.len() > MAX_CLASSES {
            return Err(too_many_classes());
        } else if !(1..=MAX_RULES).contains(&max_rules) {
            return Err(Error::usage(format!("--max-rules is from 1 to {MAX_RULES}")));
        }
        let (withheld, features): (Vec<usize>, Vec<usize>) =
            self.features.resolve(&self.screen.catalog)?.into_iter().partition(|feature| revealing.contains(feature));
        self.refuse_too_many(cells.len(), features.len())?;
        let value_bytes = 16 + 8 * self.resources.threads().min(FOLDS + 1);
        let what = format!("training on {} of {}", counted(cells.len(), "cell"), counted(features.len(), "feature"));
        self.require_room(what, cells.len() * (CELL_BYTES + features.len() * value_bytes))?;
        let (places, truth): (Vec<Cell>, Vec<usize>) = cells.iter().copied().unzip();
        let columns: Vec<Vec<f64>> =
            self.fetch(&places, &features)?.into_iter().map(|column| as_numbers(&column)).try_collect()?;
        let columns = columns.iter().map(Vec::as_slice).collect_vec();

        let trainer = Trainer::new(&columns);
        let (folds, is_by_well) = folds(cells);
        let fit = |held_out: usize| {
            let seen =
                truth.iter().zip(&folds).map(|(&class, &fold)| (fold != held_out).then_some(class)).collect_vec();
            trainer.train(&seen, classes.len(), max_rules)
        };
        // The last fit holds nothing out.
        let mut fits: Vec<_> = (0..FOLDS + 1).into_par_iter().with_max_len(1).map(fit).collect();
        let stumps = fits.pop().filter(|stumps| !stumps.is_empty()).ok_or_else(|| {
            Error::failed("no feature varies among the labelled cells").detail("label more cells, or widen --features")
        })?;

        let sizes = (0..classes.len()).map(|class| truth.iter().filter(|&&own| own == class).count()).collect_vec();
        let mut votes = vec![Votes::new(classes.len(), cells.len()); FOLDS];
        let mut accuracy = Vec::new();
        let mut confusion = Vec::new();
        for rule in 0..stumps.len() {
            for (votes, stump) in votes.iter_mut().zip(&fits).filter_map(|(votes, fit)| Some((votes, fit.get(rule)?))) {
                votes.add(stump, Values::F64(columns[stump.feature]));
            }
            confusion = vec![vec![0; classes.len() + 1]; classes.len()];
            (0..cells.len())
                .for_each(|cell| confusion[truth[cell]][votes[folds[cell]].class(cell).unwrap_or(classes.len())] += 1);
            let right = (0..classes.len()).map(|class| confusion[class][class] as f64);
            let balanced =
                right.clone().zip(&sizes).map(|(right, &size)| right / size as f64).sum::<f64>() / classes.len() as f64;
            accuracy.push([right.sum::<f64>() / cells.len() as f64, balanced]);
        }
        let name_of = |&column: &usize| self.screen.catalog.columns[column].name.as_str();
        let names = features.iter().map(name_of).collect_vec();
        Ok(Training {
            model: Model::new(name, classes.clone(), &names, stumps),
            sizes,
            withheld: withheld.iter().map(name_of).map(String::from).collect(),
            is_by_well,
            accuracy,
            confusion,
        })
    }
}

fn too_many_classes() -> Error {
    Error::usage(format!("there are over {MAX_CLASSES} classes"))
        .detail("check that the column holds classes, and not measurements")
}

/// Each cell's fold, and whether wells are kept whole, as they are if every class is in several. Wells or cells are
/// dealt out class by class, so that each fold has some of every class.
fn folds(cells: &[(Cell, usize)]) -> (Vec<usize>, bool) {
    let wells = cells.iter().map(|&(cell, class)| (class, cell.well)).sorted().dedup().collect_vec();
    let spread = wells.iter().counts_by(|(class, _)| *class);
    let is_by_well = spread.values().all(|&wells| wells > 1);
    let unit = |index: usize| if is_by_well { cells[index].0.well } else { index };
    let rarest_first = (0..cells.len()).sorted_by_key(|&index| (spread[&cells[index].1], cells[index].1, unit(index)));
    let fold_of: HashMap<usize, usize> = rarest_first.map(unit).unique().zip((0..FOLDS).cycle()).collect();
    ((0..cells.len()).map(|index| fold_of[&unit(index)]).collect(), is_by_well)
}

impl Training {
    /// [`Self::accuracy`] as a table, at a few numbers of rules and with all of them.
    pub fn accuracy_table(&self) -> Result<RecordBatch> {
        let all = self.accuracy.len();
        let rules =
            (1..=all).filter(|&rules| rules <= 5 || rules == all || rules % (5 * all.div_ceil(50)) == 0).collect_vec();
        let share = |which: usize| {
            Float64Array::from_iter_values(
                rules.iter().map(|rules| (self.accuracy[rules - 1][which] * 1e3).round() / 1e3),
            )
        };
        batch([
            required("rules", Int64Array::from_iter_values(rules.iter().map(|&rules| rules as i64))),
            required("accuracy", share(0)),
            required("mean_over_classes", share(1)),
        ])
    }

    /// [`Self::confusion`] as a table: a row for each true class, and a column for each predicted one.
    pub fn confusion_table(&self) -> Result<RecordBatch> {
        let classes = &self.model.classes;
        let unclassified = self.confusion.iter().any(|row| row[classes.len()] > 0).then_some("unclassified");
        let predicted = classes.iter().map(String::as_str).chain(unclassified).enumerate();
        confusion_table(
            classes,
            predicted.map(|(column, name)| (name, self.confusion.iter().map(|row| row[column]).collect())),
        )
    }
}
