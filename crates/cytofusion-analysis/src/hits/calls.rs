//! From p-values and cell counts to a verdict on each treatment.

use std::cmp::Ordering;
use std::collections::HashSet;

use cytofusion_core::counted;
use cytofusion_stats::hits::{CellLoss, Description, FALSE_DISCOVERY_RATE, Movement};
use cytofusion_stats::multiple_testing::q_values_apart;
use cytofusion_stats::plate_model::PositionDoubt;
use itertools::{Itertools, izip};

use crate::assay::{Assay, Verdict, columns_followed, pooling_reason};
use crate::readouts::tested::Tested;

/// Wells with under this share of their controls' cells look the same whether those died or were not exported.
const NEARLY_EMPTY: f64 = 0.25;

#[derive(Clone)]
pub(crate) struct HitCall<'a> {
    pub treatment: usize,
    pub verdict: Verdict,
    pub(super) description: Description,
    pub(super) count: Option<CellLoss>,
    pub(super) is_toxic: bool,
    pub(super) is_positive_control: bool,
    /// Whether the wells are positive controls, or any controls among genes. Those are never hits.
    pub(super) is_control: bool,
    pub(super) position_doubt: Option<PositionDoubt>,
    pub(super) differs_in: Vec<&'a str>,
    /// The columns among `differs_in` that the wells' results follow.
    pub(super) follows: Vec<&'a str>,
    pub(super) wells_set_aside: usize,
    /// How many of the treatment's wells have no cells, and no image either.
    pub(super) unimaged_wells: usize,
    /// How many of the treatment's wells have few cells only because the export leaves most out.
    pub(super) thinned_wells: usize,
    /// Whether all the wells that the treatment is compared with are on other plates.
    pub(super) lacks_own_controls: bool,
    /// With `--reagent`, what the treatment's reagents show.
    pub(super) gene: Option<GeneCall>,
}

#[derive(Clone)]
pub(super) struct GeneCall {
    pub reagents: usize,
    /// The reagents that speak for the gene, and the significant ones that agree with them.
    pub leading: Vec<usize>,
    pub agreeing: Vec<usize>,
    /// How many reagents are toxic, and how many are hits by themselves.
    pub toxic_reagents: usize,
    pub responding_reagents: usize,
    pub second_best_effect: Option<f64>,
}

/// A call for each set of true replicates, by its number.
pub(super) fn of_units<'a>(
    assay: &'a Assay<'a>,
    verdicts: &[Verdict],
    descriptions: Vec<Description>,
    counts: Vec<Option<CellLoss>>,
    readouts: &[Tested<'a>],
) -> Vec<HitCall<'a>> {
    let facts = &assay.wells.facts;
    let units = assay.layout.units();
    let is_positive = units.wells.iter().map(|wells| assay.layout.is_positive_control(wells)).collect_vec();
    let of_counts = q_values_apart(&counts.iter().map(|&count| count?.p_value).collect_vec(), &is_positive);
    let with_reference: HashSet<_> =
        facts.iter().filter(|well| well.is_reference && well.cells > 0).map(|well| (well.plate, well.group)).collect();
    let has_reference = |&well: &usize| with_reference.contains(&(facts[well].plate, facts[well].group));

    let of_profile = assay.followed_by_profiles();
    let followed = readouts.iter().map(|tested| &tested.followed).chain([&of_profile]).collect_vec();

    let mut calls = Vec::new();
    for (unit, &verdict, description, count, differs_in) in
        izip!(0.., verdicts, descriptions, counts, assay.divisions.mixtures(units.wells.len(), &followed))
    {
        let wells = &units.wells[unit];
        let sound = &assay.sound_units[unit];
        let has_fewer_cells = of_counts[unit].is_some_and(|q_value| q_value < FALSE_DISCOVERY_RATE);
        calls.push(HitCall {
            treatment: unit,
            verdict,
            description,
            count,
            is_toxic: has_fewer_cells && count.is_some_and(|count| count.is_mostly_depleted),
            is_positive_control: is_positive[unit],
            is_control: is_positive[unit] || units.is_control[unit] && assay.layout.reagents.is_some(),
            position_doubt: assay.model.position_doubt(sound, verdict.is_significant()),
            differs_in,
            follows: followed.iter().flat_map(|all| columns_followed(all, unit..unit + 1)).unique().collect(),
            wells_set_aside: wells.len() - sound.len(),
            unimaged_wells: wells.iter().filter(|&&well| assay.counts.imaging[well].fields == 0).count(),
            thinned_wells: wells.iter().filter(|&&well| facts[well].is_thinned).count(),
            lacks_own_controls: !wells.iter().any(has_reference),
            gene: None,
        });
    }
    calls
}

impl HitCall<'_> {
    /// Puts the strongest first. The p-values of strong hits level off, so their scores order them.
    pub(super) fn by_strength(&self, other: &Self) -> Ordering {
        let strength = |call: &HitCall| call.verdict.score.score.unwrap_or(f64::NEG_INFINITY);
        let rank = |call: &HitCall| (!call.is_hit(), !call.has_changed(), !call.is_confirmed());
        rank(self).cmp(&rank(other)).then(strength(other).total_cmp(&strength(self)))
    }

    pub(super) fn has_changed(&self) -> bool {
        self.verdict.is_significant()
    }

    pub fn has_responded(&self) -> bool {
        self.has_changed() || self.is_toxic
    }

    pub(super) fn is_hit(&self) -> bool {
        self.has_responded() && !self.is_control
    }

    pub(super) fn agreeing_reagents(&self) -> Option<usize> {
        self.gene.as_ref().map(|gene| gene.agreeing.len().max(gene.toxic_reagents))
    }

    /// Whether at least two of a gene's reagents are significant, and agree.
    pub(super) fn is_confirmed(&self) -> bool {
        self.agreeing_reagents() >= Some(2)
    }

    /// The size of the effect; `None` if the wells' results follow a column, since unlike wells have no one size.
    pub(super) fn effect_size(&self) -> Option<f64> {
        self.description.effect_size().filter(|_| self.follows.is_empty())
    }

    /// The features that moved most. There are none for a treatment that has not changed, since they would be noise.
    pub(super) fn movements(&self) -> &[Movement] {
        let is_real = self.has_changed() || self.gene.as_ref().is_some_and(|gene| gene.agreeing.len() >= 2);
        if is_real { &self.description.movements } else { &[] }
    }

    /// Whether the plate layout leaves the treatment's verdict, either way, in doubt.
    pub(super) fn is_possible_position_effect(&self) -> bool {
        self.has_responded() && self.lacks_own_controls
            || self.position_doubt.is_some_and(|doubt| self.has_changed() || matches!(doubt, PositionDoubt::Removed(_)))
    }

    /// What a biologist should know before acting on the verdict.
    pub(super) fn remarks(&self) -> Vec<String> {
        let position = self.position_doubt.filter(|_| self.is_possible_position_effect());
        let mut remarks = Vec::from_iter(position.map(PositionDoubt::describe));
        let mut remark = |applies: bool, text: &dyn Fn() -> String| remarks.extend(applies.then(text));
        if let Some(gene) = &self.gene {
            let is_called = self.has_responded();
            let responding = gene.responding_reagents;
            remark(is_called && gene.reagents == 1, &|| "rests on one reagent".into());
            remark(!is_called && self.is_confirmed(), &|| "reagents of different genes often agree as well".into());
            remark(!is_called && !self.is_confirmed() && responding > 0, &|| {
                format!("{} responded, and no other confirms it", counted(responding, "reagent"))
            });
        }
        remark(self.wells_set_aside > 0, &|| format!("{} set aside", counted(self.wells_set_aside, "well")));
        remark(self.unimaged_wells > 0, &|| {
            format!("{} without cells or images: dead, or never imaged", counted(self.unimaged_wells, "well"))
        });
        remark(self.thinned_wells > 0, &|| {
            format!("the export leaves out most cells of {}", counted(self.thinned_wells, "well"))
        });
        remark(self.is_toxic && self.count.is_some_and(|count| count.relative < NEARLY_EMPTY), &|| {
            "nearly empty: the cells died, unless the export holds only some kind, such as the infected".into()
        });
        remark(self.has_responded() && self.lacks_own_controls, &|| {
            "its plates have no controls, so the change may be theirs".into()
        });
        if self.has_changed() {
            remark(self.description.tested_wells == 1, &|| "rests on one well".into());
            remark(self.is_toxic, &|| "few cells survive, so the change may be that of dying cells".into());
            remark(!self.differs_in.is_empty() && self.follows.is_empty(), &|| {
                format!("pools wells that differ in {}", self.differs_in.join(", "))
            });
        }
        remarks.into_iter().chain(pooling_reason(&self.follows)).collect()
    }
}
