//! From p-values and cell counts to a verdict on each treatment.

use std::collections::HashSet;

use cytofusion_core::{Result, counted};
use cytofusion_stats::hits::{CellCount, CellCounts, FALSE_DISCOVERY_RATE, HitTest, PositionDoubt, TreatmentScore};
use cytofusion_stats::multiple_testing::q_values_apart;
use itertools::{Itertools, izip};

use super::layout::Layout;
use crate::treatments::Treatments;

pub(super) struct Call<'a> {
    pub treatment: usize,
    pub score: TreatmentScore,
    pub q_value: Option<f64>,
    pub count: Option<CellCount>,
    pub is_toxic: bool,
    pub is_positive_control: bool,
    pub position_doubt: Option<PositionDoubt>,
    pub differs_in: Vec<&'a str>,
    pub wells_set_aside: usize,
    /// How many of the treatment's wells have no cells, and no image either.
    pub unimaged_wells: usize,
    /// Whether all the wells that the treatment is compared with are on other plates.
    pub lacks_own_controls: bool,
    /// With `--reagent`, what the treatment's reagents show.
    pub gene: Option<GeneCall>,
}

pub(super) struct GeneCall {
    pub reagents: usize,
    pub agreeing_reagents: usize,
    /// How many reagents are hits by themselves.
    pub responding_reagents: usize,
    pub second_best_effect: Option<f64>,
}

/// A call for each of the `treatments` that were tested, by its number.
pub(super) fn all<'a>(
    layout: &Layout<'a>,
    treatments: &Treatments,
    found: &HitTest,
    counts: &CellCounts,
) -> Result<Vec<Call<'a>>> {
    let facts = &layout.stored.wells.facts;
    let wells_of = |treatment: usize| layout.places_of(&treatments.wells[treatment]);
    let is_positive =
        treatments.wells.iter().map(|rows| rows.iter().all(|&row| facts[row].is_positive_control)).collect_vec();
    let count = |treatment: usize| counts.test(wells_of(treatment).map(|well| &layout.wells[well]));
    let counts = (0..treatments.names.len()).map(count).collect_vec();
    let of_features =
        q_values_apart(&found.treatments.iter().map(|one| one.score.p_value.ok()).collect_vec(), &is_positive);
    let of_counts = q_values_apart(&counts.iter().map(|&count| count?.p_value).collect_vec(), &is_positive);

    let with_reference: HashSet<_> =
        facts.iter().filter(|well| well.is_reference && well.cells > 0).map(|well| (well.plate, well.group)).collect();
    let has_reference = |&row: &usize| with_reference.contains(&(facts[row].plate, facts[row].group));
    let mut calls = Vec::new();
    for (treatment, score, count, differs_in) in
        izip!(0.., &found.treatments, counts, treatments.mixtures(&layout.stored.wells)?)
    {
        let has_fewer_cells = of_counts[treatment].is_some_and(|q_value| q_value < FALSE_DISCOVERY_RATE);
        calls.push(Call {
            treatment,
            score: score.clone(),
            q_value: of_features[treatment],
            count,
            is_toxic: has_fewer_cells && count.is_some_and(|count| count.is_mostly_depleted),
            is_positive_control: is_positive[treatment],
            gene: None,
            position_doubt: found.position_doubts[treatment],
            differs_in,
            lacks_own_controls: !treatments.wells[treatment].iter().any(has_reference),
            wells_set_aside: wells_of(treatment).filter(|&well| found.wells[well].failure.is_some()).count(),
            unimaged_wells: wells_of(treatment).filter(|&well| layout.wells[well].imaging.fields == 0).count(),
        });
    }
    Ok(calls)
}

/// Puts the strongest first. The p-values of strong hits level off, so their scores order them.
pub(super) fn sort(calls: &mut [Call]) {
    let strength = |call: &Call| call.score.score.score.unwrap_or(f64::NEG_INFINITY);
    let rank = |call: &Call| (!call.is_hit(), !call.has_changed());
    calls.sort_by(|a, b| rank(a).cmp(&rank(b)).then(strength(b).total_cmp(&strength(a))));
}

impl Call<'_> {
    pub fn has_changed(&self) -> bool {
        self.q_value.is_some_and(|q_value| q_value < FALSE_DISCOVERY_RATE)
    }

    pub fn has_responded(&self) -> bool {
        self.has_changed() || self.is_toxic
    }

    pub fn is_hit(&self) -> bool {
        self.has_responded() && !self.is_positive_control
    }

    /// Whether the treatment is a hit in which two reagents agree.
    pub fn is_confirmed(&self) -> bool {
        self.is_hit() && self.gene.as_ref().is_some_and(|gene| gene.agreeing_reagents >= 2)
    }

    /// Whether the plate layout leaves the treatment's verdict, either way, in doubt.
    pub fn is_possible_position_effect(&self) -> bool {
        self.has_responded() && self.lacks_own_controls
            || self.position_doubt.is_some_and(|doubt| self.has_changed() || matches!(doubt, PositionDoubt::Removed(_)))
    }

    /// What a biologist should know before acting on the verdict.
    pub fn remarks(&self) -> Vec<String> {
        let position = self.position_doubt.filter(|_| self.is_possible_position_effect()).map(|doubt| match doubt {
            PositionDoubt::Removed(place) => {
                format!("a change in {place} was removed as an artefact, with no control there to confirm it")
            }
            PositionDoubt::NothingInactiveIn(place) => {
                format!("the layout cannot tell it from {place}, where all wells changed")
            }
            PositionDoubt::SharedByNeighbours => "neighbouring wells show the same change".into(),
        });
        let responding = self.gene.as_ref().map_or(0, |gene| gene.responding_reagents);
        let remarks = [
            (
                self.has_responded() && self.gene.as_ref().is_some_and(|gene| gene.reagents == 1),
                "rests on one reagent".into(),
            ),
            (
                !self.has_responded() && responding > 0,
                format!("{} responded, and no other confirms it", counted(responding, "reagent")),
            ),
            (self.wells_set_aside > 0, format!("{} set aside", counted(self.wells_set_aside, "well"))),
            (
                self.unimaged_wells > 0,
                format!("{} without cells or images: dead, or never imaged", counted(self.unimaged_wells, "well")),
            ),
            (
                self.has_responded() && self.lacks_own_controls,
                "its plates have no controls, so the change may be theirs".into(),
            ),
            (self.has_changed() && self.score.tested_wells == 1, "rests on one well".into()),
            (self.has_changed() && self.is_toxic, "few cells survive, so the change may be that of dying cells".into()),
            (
                self.has_changed() && !self.differs_in.is_empty(),
                format!("pools wells that differ in {}", self.differs_in.join(", ")),
            ),
        ];
        position
            .into_iter()
            .chain(remarks.into_iter().filter_map(|(applies, remark)| applies.then_some(remark)))
            .collect()
    }
}
