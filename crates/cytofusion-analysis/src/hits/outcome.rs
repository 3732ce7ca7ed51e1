//! The hit test, and all that it found.

use cytofusion_core::Result;
use cytofusion_stats::SIGNIFICANCE_LEVEL;
use cytofusion_stats::hits::{Description, Score, SelfCheck, Tester, Toxicity};
use cytofusion_stats::plate_model::Corrected;
use itertools::Itertools;
use rayon::prelude::*;

use super::calls;
use super::calls::HitCall;
use super::genes;
use crate::assay::{Assay, AssayLayout, Verdict, Verdicts, from_storage};
use crate::readouts::tested::Tested;

/// All that the test found, from which the tables and messages are made.
pub(crate) struct HitTest<'a> {
    pub(super) assay: &'a Assay<'a>,
    pub(super) layout: &'a AssayLayout<'a>,
    pub(super) corrected: &'a Corrected<'a>,
    pub(super) toxicity: Toxicity,
    /// A verdict on each well alone.
    pub of_wells: Vec<Verdict>,
    /// A call for each treatment, by its number.
    pub calls: Vec<HitCall<'a>>,
    /// The treatments, the strongest first.
    pub(super) order: Vec<usize>,
    /// With `--reagent`, a call for each reagent, by its number.
    pub(super) reagent_calls: Vec<HitCall<'a>>,
    pub(super) confirmed_by_chance: f64,
    pub(super) self_check: SelfCheck,
}

impl<'a> HitTest<'a> {
    /// Tests the profiles that are `corrected`. The `readouts` include the cell count, if that is known.
    pub fn new(assay: &'a Assay<'a>, corrected: &'a Corrected<'a>, readouts: &[Tested<'a>]) -> Result<Self> {
        let layout = &assay.layout;
        let cells = readouts.iter().find(|tested| tested.is_cell_count());
        let tester = Tester::new(corrected, &assay.sound_units).map_err(from_storage)?;
        let of_wells = Verdict::of_wells(layout, assay.score_wells(&tester)?);
        let is_significant = |well: usize| of_wells[well].p_value().is_some_and(|p_value| p_value < SIGNIFICANCE_LEVEL);
        let describe = |wells: &[usize]| tester.describe(wells, is_significant).map_err(from_storage);
        let (scores, descriptions): (Vec<Score>, Vec<Description>) =
            assay.sound_units.par_iter().map(|wells| describe(wells)).collect::<Result<_>>()?;
        let verdicts = Verdicts::new(layout, scores, |unit, _| descriptions[unit].direction);

        let relative =
            |well: usize| cells.map_or(f64::NAN, |cells| cells.levels[well].value / cells.levels[well].control);
        let relative = (0..of_wells.len()).map(relative).collect();
        let toxicity = Toxicity::new(&assay.model, relative, &assay.counts.margins, &layout.units().wells);
        let losses = layout.units().wells.iter().enumerate().map(|(unit, wells)| {
            // A well that lost its cells may have been set aside for it, and still counts.
            toxicity.test(wells, &cells?.verdicts.units[unit].score)
        });
        let mut calls = calls::of_units(assay, &verdicts.units, descriptions, losses.collect(), readouts);
        let mut reagent_calls = Vec::new();
        if layout.reagents.is_some() {
            reagent_calls = calls;
            calls = genes::all(assay, &verdicts, &reagent_calls, |wells| Ok(describe(wells)?.1))?;
        }

        let tested = calls.iter().filter(|call| !call.is_control && call.verdict.q_value.is_some());
        let called = tested.clone().filter(|call| call.has_changed()).count();
        let self_check = SelfCheck::of(&tester.mock_p_values(), tested.count(), called);
        let order = (0..calls.len()).sorted_by(|&a, &b| calls[a].by_strength(&calls[b])).collect();
        let confirmed_by_chance = verdicts.confirmed_by_chance;
        Ok(Self {
            assay,
            layout,
            corrected,
            toxicity,
            of_wells,
            calls,
            order,
            reagent_calls,
            confirmed_by_chance,
            self_check,
        })
    }

    /// A call for each set of true replicates, by its number.
    pub fn units(&self) -> &[HitCall<'a>] {
        if self.layout.reagents.is_some() { &self.reagent_calls } else { &self.calls }
    }

    /// The treatments' calls, the strongest first.
    pub(super) fn ranked(&self) -> impl Iterator<Item = &HitCall<'a>> + Clone {
        self.order.iter().map(|&treatment| &self.calls[treatment])
    }

    pub(super) fn name(&self, call: &HitCall) -> &'a str {
        &self.layout.treatments.names[call.treatment]
    }
}
