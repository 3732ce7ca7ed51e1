//! An evaluation as tables.

use arrow::array::{Float64Array, Int64Array, RecordBatch, StringArray};
use cytofusion_core::Result;
use cytofusion_store::tables::{Column, batch, optional, required};
use itertools::Itertools;

use super::items::{Items, LEVELS};
use super::search::Neighbours;
use super::study::{KindOutcome, Scan, best_of};
use crate::confusion::confusion_table;

type Step<'a> = (&'a KindOutcome, &'a Scan, &'a (Option<f64>, usize, usize));

fn counts(values: impl Iterator<Item = usize>) -> Int64Array {
    Int64Array::from_iter_values(values.map(|count| count as i64))
}

/// Level by level and rule by rule, so that the kinds stand together as they do in the paper.
fn scans(outcomes: &[KindOutcome]) -> impl Iterator<Item = (&KindOutcome, &Scan)> {
    let all = outcomes.iter().flat_map(|outcome| outcome.scans.iter().map(move |scan| (outcome, scan)));
    all.sorted_by_key(|(_, scan)| (scan.level, scan.rule as usize))
}

fn step_columns(steps: &[Step]) -> Vec<Column> {
    vec![
        required("profile", StringArray::from_iter_values(steps.iter().map(|step| step.0.kind.name()))),
        required("level", StringArray::from_iter_values(steps.iter().map(|step| LEVELS[step.1.level]))),
        required("neighbours", StringArray::from_iter_values(steps.iter().map(|step| step.1.rule.name()))),
        optional("parameter", steps.iter().map(|step| step.2.0).collect::<Float64Array>()),
        required("columns", counts(steps.iter().map(|step| step.2.1))),
        required("correct", counts(steps.iter().map(|step| step.2.2))),
        required("total", counts(steps.iter().map(|step| step.1.total))),
    ]
}

pub(super) fn table(outcomes: &[KindOutcome]) -> Result<RecordBatch> {
    let steps =
        scans(outcomes).map(|(outcome, scan)| (outcome, scan, best_of(&scan.steps, |step| step.2))).collect_vec();
    let cross_validated = required("cross_validated", counts(steps.iter().map(|step| step.1.cross_validated)));
    batch(step_columns(&steps).into_iter().chain([cross_validated]))
}

pub(super) fn scan(outcomes: &[KindOutcome]) -> Result<RecordBatch> {
    batch(step_columns(
        &scans(outcomes)
            .flat_map(|(outcome, scan)| scan.steps.iter().map(move |step| (outcome, scan, step)))
            .collect_vec(),
    ))
}

/// A row for each class, and a column of errors for each kind.
pub(super) fn left_out(outcomes: &[KindOutcome], classes: &[String]) -> Result<RecordBatch> {
    let wells = outcomes.first().map_or(&[][..], |outcome| &outcome.left_out);
    let keys = [
        required("class", StringArray::from_iter_values(&classes[..wells.len()])),
        required("wells", counts(wells.iter().map(|class| class.1))),
    ];
    batch(
        keys.into_iter().chain(
            outcomes
                .iter()
                .map(|outcome| required(outcome.kind.name(), counts(outcome.left_out.iter().map(|class| class.0)))),
        ),
    )
}

/// Of wells, under the strictest rule: a row for each true class, and a column for each predicted one.
pub(super) fn confusion(items: &Items, neighbours: &Neighbours) -> Result<RecordBatch> {
    let (wells, classes, rule) = (&items.levels[0], &items.labels.classes, items.rules[items.rules.len() - 1]);
    let pairs = (0..wells.len())
        .map(|well| (wells.classes[well], neighbours.predicted_class(wells, well, rule, None)))
        .counts();
    let unranked = pairs.keys().any(|(_, predicted)| predicted.is_none()).then_some((None, "no neighbour"));
    let predicted = classes.iter().enumerate().map(|(class, name)| (Some(class), name.as_str())).chain(unranked);
    let column =
        |predicted| (0..classes.len()).map(|class| pairs.get(&(class, predicted)).copied().unwrap_or(0)).collect();
    confusion_table(classes, predicted.map(|(predicted, name)| (name, column(predicted))))
}
