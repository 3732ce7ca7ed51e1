//! From scores to q-values, ranks in the library and genes. Hits and readouts both go this way.

use cytofusion_stats::hits::{GeneScore, GeneTest, Reagent, Score, Untested, library_z};
use cytofusion_stats::multiple_testing::q_values_apart;
use cytofusion_stats::plate_model::Sketch;
use cytofusion_stats::{FALSE_DISCOVERY_RATE, median};
use itertools::{Itertools, izip};

use super::layout::AssayLayout;
use crate::design::treatments::Treatments;

/// What was found of a well, a reagent or a treatment.
#[derive(Clone, Copy)]
pub(crate) struct Verdict {
    pub score: Score,
    pub q_value: Option<f64>,
    pub library_z: Option<f64>,
}

pub(crate) struct Verdicts {
    /// A verdict for each of [`AssayLayout::units`].
    pub units: Vec<Verdict>,
    pub treatments: Vec<Verdict>,
    /// For each treatment that is a gene, what its reagents show.
    pub genes: Vec<Option<GeneScore>>,
    /// How many genes would be confirmed if the reagents were dealt out at random.
    pub confirmed_by_chance: f64,
}

/// The part of a screen that a verdict is about. Positive controls have q-values apart, and only the library ranks.
#[derive(Clone, Copy, PartialEq)]
enum VerdictScope {
    Library,
    PositiveControl,
    OtherTreated,
    Baseline,
}

impl Verdict {
    pub fn p_value(&self) -> Option<f64> {
        self.score.p_value.ok()
    }

    pub fn is_significant(&self) -> bool {
        self.q_value.is_some_and(|q_value| q_value < FALSE_DISCOVERY_RATE)
    }

    /// A verdict on each well, from its score.
    pub fn of_wells(layout: &AssayLayout, scores: Vec<Score>) -> Vec<Self> {
        let of_treatments = parts(layout, &layout.treatments);
        let part = |(well, treatment): (usize, &Option<usize>)| match treatment {
            None => VerdictScope::Baseline,
            Some(_) if layout.wells[well].is_positive_control => VerdictScope::PositiveControl,
            Some(treatment) => of_treatments[*treatment],
        };
        Self::all(scores, &layout.treatment_of.iter().enumerate().map(part).collect_vec())
    }

    fn all(scores: Vec<Score>, parts: &[VerdictScope]) -> Vec<Self> {
        let is = |wanted: VerdictScope| parts.iter().map(|&part| part == wanted).collect_vec();
        let p_values =
            scores.iter().zip(parts).map(|(own, &part)| own.p_value.ok().filter(|_| part != VerdictScope::Baseline));
        let q_values = q_values_apart(&p_values.collect_vec(), &is(VerdictScope::PositiveControl));
        let ranks = library_z(&scores.iter().map(|score| score.size).collect_vec(), &is(VerdictScope::Library));
        izip!(scores, q_values, ranks).map(|(score, q_value, library_z)| Self { score, q_value, library_z }).collect()
    }
}

fn parts(layout: &AssayLayout, sets: &Treatments) -> Vec<VerdictScope> {
    let part = |(wells, &is_control): (&Vec<usize>, &bool)| match is_control {
        _ if layout.is_positive_control(wells) => VerdictScope::PositiveControl,
        false if layout.wells[wells[0]].is_listed => VerdictScope::Library,
        _ => VerdictScope::OtherTreated,
    };
    sets.wells.iter().zip(&sets.is_control).map(part).collect()
}

impl Verdicts {
    /// Judges the units, treatments and genes. `scores` has a score for each of the layout's units, and `direction`
    /// says which way a unit moved.
    pub fn new(layout: &AssayLayout, scores: Vec<Score>, direction: impl Fn(usize, &Score) -> Sketch) -> Self {
        let units = Verdict::all(scores, &parts(layout, layout.units()));
        let treatments = 0..layout.treatments.names.len();
        let mut genes = vec![None; treatments.len()];
        if layout.reagents.is_none() {
            return Self { treatments: units.clone(), units, genes, confirmed_by_chance: 0.0 };
        }

        let reagent = |(unit, verdict): (usize, &Verdict)| {
            let (p_value, score) = verdict.p_value().zip(verdict.score.score)?;
            let direction = direction(unit, &verdict.score);
            Some(Reagent { p_value, score, is_significant: verdict.is_significant(), direction })
        };
        let reagents = units.iter().enumerate().map(reagent).collect_vec();
        let tested = treatments.clone().filter(|&treatment| layout.is_gene(treatment)).collect_vec();
        let test = GeneTest::new(&reagents, &tested.iter().map(|&gene| layout.units_of(gene)).collect_vec());
        tested.into_iter().zip(test.genes).for_each(|(gene, score)| genes[gene] = Some(score));

        let score = |treatment: usize| {
            let own = &units[layout.units_of(treatment)];
            let Some(gene) = &genes[treatment] else { return own[0].score };
            // The weaker of the leading pair speaks for the gene, since one strong reagent must not.
            let speaker = gene.leading.last().map_or(own[0], |&unit| units[unit]).score;
            Score {
                p_value: gene.p_value.ok_or(speaker.p_value.err().unwrap_or(Untested::NothingToCompare)),
                size: median(own.iter().filter_map(|reagent| reagent.score.size)),
                ..speaker
            }
        };
        let treatments = Verdict::all(treatments.map(score).collect(), &parts(layout, &layout.treatments));
        Self { units, treatments, genes, confirmed_by_chance: test.confirmed_by_chance }
    }
}
