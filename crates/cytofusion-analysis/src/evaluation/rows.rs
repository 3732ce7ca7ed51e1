//! An evaluation as tables.

use arrow::array::{Float64Array, Int64Array, RecordBatch, StringArray};
use cytofusion_core::Result;
use cytofusion_store::tables::{TableBuilder, TableColumn, batch, optional, required};
use itertools::Itertools;

use super::confusion::confusion_table;
use super::items::{Items, LEVELS};
use super::search::NearestByFold;
use super::study::{KindOutcome, Scan, TrialScore, best_of};

struct EvaluationRow<'a> {
    outcome: &'a KindOutcome,
    scan: &'a Scan,
    step: &'a TrialScore,
}

fn counts(values: impl Iterator<Item = usize>) -> Int64Array {
    Int64Array::from_iter_values(values.map(|count| count as i64))
}

/// Every scan, level by level and rule by rule, so that the kinds stand together as they do in the paper.
fn scans(outcomes: &[KindOutcome]) -> impl Iterator<Item = (&KindOutcome, &Scan)> {
    let all = outcomes.iter().flat_map(|outcome| outcome.scans.iter().map(move |scan| (outcome, scan)));
    all.sorted_by_key(|(_, scan)| (scan.level, scan.rule as usize))
}

fn step_columns(rows: &[EvaluationRow]) -> Vec<TableColumn> {
    vec![
        required("profile", StringArray::from_iter_values(rows.iter().map(|row| row.outcome.kind.name()))),
        required("level", StringArray::from_iter_values(rows.iter().map(|row| LEVELS[row.scan.level]))),
        required("neighbours", StringArray::from_iter_values(rows.iter().map(|row| row.scan.rule.name()))),
        optional("parameter", rows.iter().map(|row| row.step.parameter).collect::<Float64Array>()),
        required("columns", counts(rows.iter().map(|row| row.step.columns))),
        required("correct", counts(rows.iter().map(|row| row.step.correct))),
        required("total", counts(rows.iter().map(|row| row.scan.total))),
    ]
}

pub(super) fn table(outcomes: &[KindOutcome]) -> Result<RecordBatch> {
    let rows = scans(outcomes)
        .map(|(outcome, scan)| EvaluationRow { outcome, scan, step: best_of(&scan.steps, |step| step.correct) })
        .collect_vec();
    let cross_validated = required("cross_validated", counts(rows.iter().map(|row| row.scan.cross_validated)));
    batch(step_columns(&rows).into_iter().chain([cross_validated, chance(&rows)]))
}

pub(super) fn scan(outcomes: &[KindOutcome]) -> Result<RecordBatch> {
    let rows = scans(outcomes)
        .flat_map(|(outcome, scan)| scan.steps.iter().map(move |step| EvaluationRow { outcome, scan, step }))
        .collect_vec();
    batch(step_columns(&rows).into_iter().chain([chance(&rows)]))
}

fn chance(rows: &[EvaluationRow]) -> TableColumn {
    required("chance", Float64Array::from_iter_values(rows.iter().map(|row| (row.scan.chance * 10.0).round() / 10.0)))
}

pub(super) fn summary(outcomes: &[KindOutcome]) -> Result<RecordBatch> {
    let mut table = TableBuilder::of(outcomes).text("profile", |outcome| Some(outcome.kind.name()));
    for (level, name) in LEVELS
        .iter()
        .enumerate()
        .filter(|&(level, _)| outcomes.iter().flat_map(|one| &one.scans).any(|scan| scan.level == level))
    {
        let percent = |outcome: &KindOutcome, of: fn(&Scan) -> f64| {
            let strictest = outcome.scans.iter().rfind(|scan| scan.level == level)?;
            Some((1000.0 * of(strictest) / strictest.total as f64).round() / 10.0)
        };
        table = table
            .number(&format!("{name}_correct_percent"), |outcome| percent(outcome, |scan| scan.cross_validated as f64))
            .number(&format!("{name}_chance_percent"), |outcome| percent(outcome, |scan| scan.chance));
    }
    table.finish()
}

/// A row for each class, and a column of errors for each kind.
pub(super) fn left_out(outcomes: &[KindOutcome], classes: &[String]) -> Result<RecordBatch> {
    let wells = outcomes.first().map_or(&[][..], |outcome| &outcome.left_out);
    let keys = [
        required("class", StringArray::from_iter_values(&classes[..wells.len()])),
        required("wells", counts(wells.iter().map(|class| class.wells))),
    ];
    let errors = |outcome: &KindOutcome| {
        required(outcome.kind.name(), counts(outcome.left_out.iter().map(|class| class.errors)))
    };
    batch(keys.into_iter().chain(outcomes.iter().map(errors)))
}

/// The confusion of wells under the strictest rule: a row for each true class, and a column for each predicted one.
pub(super) fn confusion(items: &Items, neighbours: &NearestByFold) -> Result<RecordBatch> {
    let wells = &items.levels[0];
    let classes = &items.labels.classes;
    let rule = items.rules[items.rules.len() - 1];
    // A neighbour that shares a label counts as one of the well's own class.
    let pair = |(well, &own): (usize, &usize)| {
        let predicted = neighbours.predicted_class(wells, well, rule, None);
        (own, predicted.map(|class| if wells.is_right(well, class) { own } else { class }))
    };
    let pairs = wells.classes.iter().enumerate().map(pair).counts();
    let unranked = pairs.keys().any(|(_, predicted)| predicted.is_none()).then_some((None, "no neighbour"));
    let predicted = classes.iter().enumerate().map(|(class, name)| (Some(class), name.as_str())).chain(unranked);
    let column =
        |predicted| (0..classes.len()).map(|class| pairs.get(&(class, predicted)).copied().unwrap_or(0)).collect();
    confusion_table(classes, predicted.map(|(predicted, name)| (name, column(predicted))))
}
