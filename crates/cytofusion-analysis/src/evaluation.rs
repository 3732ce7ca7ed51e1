//! How well each kind of profile finds the known mechanisms: Table 1 of Janosch et al. 2019.

pub(crate) mod confusion;
mod items;
mod options;
mod predictions;
mod rows;
mod search;
mod study;

use arrow::array::RecordBatch;
use cytofusion_core::{Error, Resources, Result, Warning, counted};
use itertools::Itertools;

use self::items::Items;
pub use self::options::EvaluateOptions;
use self::study::Study;
use crate::profiles::{Kind, KindOptions, LoadedProfiles, Preparation, PreparedProfiles, ProfileSource, Purpose};

/// The scans take hundreds of fits and searches. Above this many wells, they are run only when asked for.
const MAX_WELLS_TO_SCAN: usize = 5000;

/// How well each kind of profile finds the known classes, when each item gets the class of its nearest neighbour.
#[derive(Debug)]
pub struct Evaluation {
    /// A row for each kind of profile, level (wells or treatments) and rule of neighbours, at its best threshold or
    /// penalty.
    pub table: RecordBatch,
    /// A row for each kind of profile: the cross-validated percent that is correct under the strictest rule, and
    /// chance.
    pub summary: RecordBatch,
    /// The rows of [`Self::table`] at every threshold and penalty, without `cross_validated`.
    pub scan: RecordBatch,
    /// Each class's misclassified wells when the columns are chosen without that class. It has rows only with
    /// [`EvaluateOptions::leave_classes_out`].
    pub left_out: RecordBatch,
    /// The name of the profile that did best when cross-validated, which [`Self::confusion`] and [`Self::predictions`]
    /// use.
    pub best: String,
    /// The count of wells by true class (rows) and predicted class (columns).
    pub confusion: RecordBatch,
    /// For each treatment without a class: the predicted class, and the three nearest annotated treatments.
    pub predictions: RecordBatch,
    /// What was done to the wells and the columns, in a few lines of words.
    pub notes: Vec<String>,
    /// What is odd about the wells, and which kinds of profile were left out.
    pub warnings: Vec<Warning>,
}

/// The best kind so far, with what was made of it.
struct Best {
    correct: usize,
    name: String,
    confusion: RecordBatch,
    predictions: RecordBatch,
}

/// Evaluates the kinds that `options` names. One base kind's profiles are in memory at a time.
pub fn evaluate(
    source: &ProfileSource,
    preparation: &Preparation,
    options: &EvaluateOptions,
    resources: &Resources,
) -> Result<Evaluation> {
    let mut kinds = options.kind.iter().copied().unique_by(|kind| kind.name()).collect_vec();
    if kinds.is_empty() {
        kinds = Kind::ALL
            .iter()
            .copied()
            .filter(|kind| {
                kind.base() == Kind::Mean || (kind.base() == Kind::Binned && source.stored_cells().is_some())
            })
            .collect();
    }
    for kind in &kinds {
        // A search holds the profiles again in single precision, and an L1 fit those of each fold that is under way.
        let copies = if kind.is_l1() { 8 * resources.threads() } else { 0 };
        LoadedProfiles::require_room(source.wells().facts.len(), source.width(kind.base()), 20 + copies, resources)?;
    }
    let cancellation = &resources.cancellation;
    let mut outcomes = Vec::new();
    let mut classes = Vec::new();
    let mut best: Option<Best> = None;
    let mut warnings = Vec::new();
    let mut notes = Vec::new();
    for base in kinds.iter().map(|kind| kind.base()).unique_by(|kind| kind.name()) {
        let prepared = PreparedProfiles::new(
            source,
            preparation,
            &KindOptions { kind: base, ..KindOptions::default() },
            &[],
            Purpose::Comparing,
            resources,
        )?;
        let profiles = LoadedProfiles::load(&prepared.matrix)?;
        let account = prepared.account()?;
        warnings.extend(account.warnings);
        notes.extend(account.notes);
        let items = Items::new(source, &profiles, options)?;
        for &kind in kinds.iter().filter(|kind| kind.base() == base) {
            if (kind.is_l1() || kind.is_stable())
                && options.kind.is_empty()
                && items.levels[0].len() > MAX_WELLS_TO_SCAN
            {
                let headline = format!(
                    "left out {}, whose scan is slow above {}",
                    kind.name(),
                    counted(MAX_WELLS_TO_SCAN, "annotated well")
                );
                warnings.push(Warning::new(headline).detail(format!("ask for it with --kind {}", kind.name())));
                continue;
            }
            let study = Study { kind, profiles: &profiles, items: &items, cancellation };
            let (outcome, candidate) = study.run(options.leave_classes_out);
            cancellation.check()?;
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
        summary: rows::summary(&outcomes)?,
        notes: notes.into_iter().unique().collect(),
        warnings: warnings.into_iter().unique_by(ToString::to_string).collect(),
    })
}
