//! From counts of classes to the tables `enrichment` and `treatment_enrichment`.

use arrow::array::{Float64Array, Int64Array, RecordBatch, StringArray};
use cytofusion_core::{PriorFrom, Result};
use cytofusion_stats::enrichment::{Prior, probability};
use cytofusion_store::tables::{TableColumn, Wells, batch, optional, required};
use itertools::{Itertools, iproduct};
use rayon::prelude::*;

use super::cells::Cells;
use super::counting::{ClassifyingPass, WellClassCounts};
use super::model::Model;
use crate::design::treatments::Treatments;

/// A well agrees with its treatment from this score on, which is odds of ten to one.
const AGREEING_SCORE: f64 = 1.0;

/// A prior from fewer treatments than this describes them and not what is usual, so the controls' is taken.
const MIN_TREATMENTS_BESIDE_CONTROLS: usize = 10;

/// Without controls, fewer treatments than this get no prior at all.
const MIN_TREATMENTS: usize = 5;

/// A well or a treatment.
#[derive(Clone)]
struct EnrichmentSample<'a> {
    /// The cells of each class, and then those of no class. Empty for a well that these rules have not counted.
    counts: Vec<u64>,
    prior: Option<&'a Prior>,
    scores: Vec<Option<f64>>,
    /// Why the prior is not the one that was asked for.
    substitution: Option<&'static str>,
}

impl<'a> EnrichmentSample<'a> {
    fn new(counts: Vec<u64>, prior: Option<&'a Prior>) -> Self {
        let scores = prior.map_or(vec![None; counts.len() - 1], |prior| prior.scores(classified(&counts)));
        Self { counts, prior, scores, substitution: None }
    }

    fn uncounted(classes: usize) -> Self {
        let reason = "not counted: the plate's cells were gone or unreadable before these rules and settings came";
        Self { counts: Vec::new(), prior: None, scores: vec![None; classes], substitution: Some(reason) }
    }

    fn note(&self, class: usize) -> Option<&'static str> {
        match self.prior {
            None => self.substitution.or(Some("no prior: it takes two samples with cells")),
            Some(prior) if prior.alpha[class] == 0.0 => Some("the class never occurs in the prior's samples"),
            Some(prior) if prior.of_class(class).is_none() => Some("no other class occurs in the prior's samples"),
            Some(prior) => self.substitution.or(prior.is_bounded.then_some("the prior's precision is at its bound")),
        }
    }
}

fn classified(counts: &[u64]) -> &[u64] {
    &counts[..counts.len() - 1]
}

fn fit<'a>(samples: impl Iterator<Item = &'a Vec<u64>>) -> Option<Prior> {
    Prior::fit(&samples.map(|counts| classified(counts).to_vec()).collect_vec())
}

/// A row for each class and sample. `keys` makes the columns that name the samples of those rows.
fn table(
    model: &Model,
    samples: &[EnrichmentSample],
    keys: impl FnOnce(&[(usize, usize)]) -> Vec<TableColumn>,
) -> Result<RecordBatch> {
    let rows = iproduct!(0..model.classes.len(), 0..samples.len()).collect_vec();
    let each = || rows.iter().map(|&(class, sample)| (class, &samples[sample]));
    let count = |of: fn(usize, &[u64]) -> u64| {
        each()
            .map(|(class, sample)| sample.counts.first().map(|_| of(class, &sample.counts) as i64))
            .collect::<Int64Array>()
    };
    let priors = || each().map(|(class, sample)| sample.prior?.of_class(class));
    let before = [
        required("phenotype", StringArray::new_repeated(&model.name, rows.len())),
        required("class", StringArray::from_iter_values(each().map(|(class, _)| &model.classes[class]))),
    ];
    let after = [
        optional("cells", count(|_, counts| classified(counts).iter().sum())),
        optional("count", count(|class, counts| counts[class])),
        optional(
            "p_enriched",
            each().map(|(class, sample)| sample.scores[class].map(probability)).collect::<Float64Array>(),
        ),
        optional("score", each().map(|(class, sample)| sample.scores[class]).collect::<Float64Array>()),
        optional("unclassified", count(|_, counts| counts[counts.len() - 1])),
        optional("alpha", priors().map(|prior| Some(prior?.alpha)).collect::<Float64Array>()),
        optional("beta", priors().map(|prior| Some(prior?.beta)).collect::<Float64Array>()),
        optional("reason", each().map(|(class, sample)| sample.note(class)).collect::<StringArray>()),
    ];
    batch(before.into_iter().chain(keys(&rows)).chain(after))
}

/// The tables `enrichment`, of the ascending `scored` wells, and `treatment_enrichment`, of their `treatments`.
/// A well that has no counts gets NULL, and is in no treatment.
pub fn enrichment_tables(
    model: &Model,
    counts: &WellClassCounts,
    wells: &Wells,
    scored: &[usize],
    treatments: &Treatments,
    from: PriorFrom,
) -> Result<[RecordBatch; 2]> {
    let counted = scored.iter().copied().filter(|&well| !counts[well].is_empty()).collect_vec();
    let set_of = |well: usize| if from == PriorFrom::Plate { wells.facts[well].plate } else { 0 };
    let mut sets = vec![Vec::new(); wells.plates.len()];
    for &well in counted.iter().filter(|&&well| from != PriorFrom::Controls || wells.facts[well].is_control) {
        sets[set_of(well)].push(&counts[well]);
    }
    let priors: Vec<Option<Prior>> = sets.into_par_iter().map(|set| fit(set.into_iter())).collect();
    let of_well = |&well: &usize| match counts[well].is_empty() {
        true => EnrichmentSample::uncounted(model.classes.len()),
        false => EnrichmentSample::new(counts[well].clone(), priors[set_of(well)].as_ref()),
    };
    let of_wells: Vec<EnrichmentSample> = scored.par_iter().map(of_well).collect();

    let pooled = treatments.wells.iter().map(|own| pooled_counts(counts, own, model.classes.len())).collect_vec();
    let are_the_wells = pooled.len() == counted.len() && from != PriorFrom::Plate;
    let (prior, substitution) = if are_the_wells || from == PriorFrom::Controls {
        (priors[0].clone(), None)
    } else {
        let controls = counted.iter().filter(|&&well| wells.facts[well].is_control);
        prior_of_treatments(&pooled, controls.map(|&well| &counts[well]).collect())
    };
    let of_treatments: Vec<EnrichmentSample> = pooled
        .into_par_iter()
        .map(|counts| EnrichmentSample { substitution, ..EnrichmentSample::new(counts, prior.as_ref()) })
        .collect();

    let agreeing = |&(class, treatment): &(usize, usize)| {
        let side = of_treatments[treatment].scores[class].map_or(0.0, f64::signum);
        let own = treatments.wells[treatment].iter().filter_map(|well| scored.binary_search(well).ok());
        let scores = own.filter_map(|place| of_wells[place].scores[class]);
        scores.filter(|score| side * score >= AGREEING_SCORE).count() as i64
    };
    let by_well =
        table(model, &of_wells, |rows| well_keys(wells, &rows.iter().map(|row| scored[row.1]).collect_vec()))?;
    let by_treatment = table(model, &of_treatments, |rows| {
        let sizes = rows.iter().map(|row| treatments.wells[row.1].len() as i64);
        vec![
            required("treatment", StringArray::from_iter_values(rows.iter().map(|row| &treatments.names[row.1]))),
            required("wells", Int64Array::from_iter_values(sizes)),
            required("agreeing_wells", Int64Array::from_iter_values(rows.iter().map(agreeing))),
        ]
    })?;
    Ok([by_well, by_treatment])
}

/// The cells of each class, and then of none, in some `wells` together.
fn pooled_counts(counts: &WellClassCounts, wells: &[usize], classes: usize) -> Vec<u64> {
    (0..=classes).map(|class| wells.iter().map(|&well| counts[well][class]).sum()).collect()
}

/// The prior for treatments with these `pooled` counts, and a note if it could not be fitted to them.
fn prior_of_treatments(pooled: &[Vec<u64>], controls: Vec<&Vec<u64>>) -> (Option<Prior>, Option<&'static str>) {
    let with_cells = pooled.iter().filter(|counts| classified(counts).iter().any(|&count| count > 0)).count();
    if with_cells < MIN_TREATMENTS_BESIDE_CONTROLS
        && let Some(prior) = fit(controls.into_iter())
    {
        return (Some(prior), Some("too few treatments for a prior, so it is the control wells'"));
    }
    if with_cells < MIN_TREATMENTS {
        return (None, Some("too few treatments for a prior; name two or more control wells with --controls"));
    }
    (fit(pooled.iter()), None)
}

fn well_keys(wells: &Wells, rows: &[usize]) -> Vec<TableColumn> {
    let names = rows.iter().map(|&well| Some(wells.names.value(well)).filter(|name| !name.is_empty()));
    vec![
        required("plate", StringArray::from_iter_values(rows.iter().map(|&well| wells.plate_name(well)))),
        optional("well", names.collect::<StringArray>()),
    ]
}

/// One well's cells of each class, and their scores.
pub struct WellEnrichment {
    pub counts: Vec<u64>,
    pub scores: Vec<Option<f64>>,
}

impl Cells {
    /// Scores each of the screen's wells against a prior from all of them. Nothing is stored.
    pub fn enrichment(&self, model: &Model) -> Result<Vec<WellEnrichment>> {
        self.resources.install(|| self.score_wells(model))
    }

    fn score_wells(&self, model: &Model) -> Result<Vec<WellEnrichment>> {
        let mut faults = Default::default();
        let pass = ClassifyingPass::new(&self.screen, std::slice::from_ref(model), false)?;
        let plates = (0..self.screen.plates.len()).collect_vec();
        let mut counts = vec![vec![0; model.classes.len() + 1]; self.screen.wells.len()];
        for (well, found) in pass.run(&plates, &|_| true, &mut faults, &(), |_, _, _| Ok(()))?.into_iter().flatten() {
            counts[well] = found;
        }
        if let Some((_, fault)) = faults.pop_first() {
            return Err(fault);
        }
        let prior = fit(counts.iter());
        let samples = counts.into_par_iter().map(|counts| EnrichmentSample::new(counts, prior.as_ref()));
        Ok(samples
            .map(|sample| WellEnrichment { counts: classified(&sample.counts).to_vec(), scores: sample.scores })
            .collect())
    }
}
