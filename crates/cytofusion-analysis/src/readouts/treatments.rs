//! The tables `treatment_readouts` and `reagent_readouts`.

use arrow::array::RecordBatch;
use cytofusion_core::Result;
use cytofusion_stats::hits::GeneScore;
use cytofusion_stats::median;
use cytofusion_store::tables::TableBuilder;
use itertools::Itertools;

use super::controls::{Compared, direction};
use super::time_courses::Times;
use crate::assay::{Assay, Verdict, columns_followed, pooling_reason};

/// One readout of a treatment or a reagent.
struct ReadoutRow<'a> {
    readout: &'a Compared<'a>,
    treatment: usize,
    /// The place among the treatments or the reagents.
    place: usize,
    /// The wells that were not set aside.
    wells: &'a [usize],
    verdict: &'a Verdict,
    /// Why the wells have no one value.
    reason: Option<String>,
}

impl<'a> ReadoutRow<'a> {
    fn of_reagent(assay: &'a Assay, readout: &'a Compared<'a>, treatment: usize, place: usize) -> Self {
        let wells = &assay.sound_units[place];
        let verdict = &readout.tested.verdicts.units[place];
        let reason = pooling_reason(&columns_followed(&readout.tested.followed, place..place + 1));
        Self { readout, treatment, place, wells, verdict, reason }
    }

    fn median(&self, of: impl Fn(usize) -> Option<f64>) -> Option<f64> {
        median(self.wells.iter().filter_map(|&well| of(well))).filter(|_| self.reason.is_none())
    }

    fn ssmd(&self) -> Option<f64> {
        self.readout.ssmd(self.wells).filter(|_| self.reason.is_none())
    }

    fn percent_of_control(&self) -> Option<f64> {
        self.median(|well| self.readout.percent_of_control(well))
    }

    /// The median of the wells that have controls to go by, which those of a flat plate have not; or else of all.
    fn value(&self) -> Option<f64> {
        let has_controls = |well: usize| self.readout.tested.levels[well].control.is_finite();
        let compared = self.median(|well| self.readout.value(well).filter(|_| has_controls(well)));
        compared.or_else(|| self.median(|well| self.readout.value(well)))
    }

    fn gene(&self) -> Option<&'a GeneScore> {
        self.readout.tested.verdicts.genes[self.treatment].as_ref()
    }

    /// The significant reagents of a gene that agree, the strongest first.
    fn agreeing(&self) -> Option<&'a [usize]> {
        Some(&self.gene()?.agreeing)
    }
}

pub(super) fn of_treatments(assay: &Assay, readouts: &[Compared], times: &Times) -> Result<RecordBatch> {
    let layout = &assay.layout;
    let treatments = &assay.layout.treatments;
    let sound = treatments.wells.iter().map(|wells| assay.model.sound(wells)).collect_vec();
    let time = |treatment: usize| times.numbers[treatments.wells[treatment][0]].unwrap_or(f64::INFINITY);
    let in_time = (0..sound.len()).sorted_by(|&a, &b| time(a).total_cmp(&time(b))).collect_vec();
    let rows = readouts.iter().cartesian_product(in_time).map(|(readout, treatment)| {
        let verdict = &readout.tested.verdicts.treatments[treatment];
        let reason = pooling_reason(&columns_followed(&readout.tested.followed, layout.units_of(treatment)));
        ReadoutRow { readout, treatment, place: treatment, wells: &sound[treatment], verdict, reason }
    });
    let rows = rows.collect_vec();
    let mut table = describe(TableBuilder::of(&rows).text("treatment", |row| Some(&treatments.names[row.treatment])));
    if layout.reagents.is_some() {
        table = table
            .count("reagents", |row| row.agreeing().map(|_| layout.units_of(row.treatment).len()))
            .count("agreeing_reagents", |row| Some(row.agreeing()?.len()))
            .flag("is_confirmed", |row| row.gene().is_some_and(GeneScore::is_confirmed))
            .number("second_best_percent", |row| second_best(assay, row)?.percent_of_control())
            .number("second_best_ssmd", |row| second_best(assay, row)?.ssmd());
    }
    let first_well = |row: &ReadoutRow| treatments.wells[row.treatment][0];
    table.number("time", |row| times.numbers[first_well(row)]).taken(treatments.own_columns(), first_well)?.finish()
}

/// The reagent with the second largest change, among a gene's reagents that agree.
fn second_best<'a>(assay: &'a Assay, gene: &ReadoutRow<'a>) -> Option<ReadoutRow<'a>> {
    let reagents =
        gene.agreeing()?.iter().map(|&place| ReadoutRow::of_reagent(assay, gene.readout, gene.treatment, place));
    let size = |row: &ReadoutRow| row.verdict.score.size.map_or(0.0, f64::abs);
    reagents.k_largest_by(2, |a, b| size(a).total_cmp(&size(b))).nth(1)
}

/// The table `reagent_readouts`; `None` without `--reagent`.
pub(super) fn of_reagents(assay: &Assay, readouts: &[Compared]) -> Result<Option<RecordBatch>> {
    let layout = &assay.layout;
    let Some(reagents) = &layout.reagents else { return Ok(None) };
    let genes = (0..layout.treatments.names.len()).filter(|&treatment| layout.is_gene(treatment));
    let rows = readouts.iter().cartesian_product(genes).flat_map(|(readout, gene)| {
        layout.units_of(gene).map(move |place| ReadoutRow::of_reagent(assay, readout, gene, place))
    });
    let rows = rows.collect_vec();
    let table = TableBuilder::of(&rows)
        .text("treatment", |row| Some(&layout.treatments.names[row.treatment]))
        .text("reagent", |row| Some(&reagents.all.names[row.place]));
    describe(table).finish().map(Some)
}

fn describe<'a, 'b>(table: TableBuilder<'a, ReadoutRow<'b>>) -> TableBuilder<'a, ReadoutRow<'b>> {
    table
        .text("readout", |row| Some(row.readout.name()))
        .count("wells", |row| Some(row.wells.iter().filter_map(|&well| row.readout.value(well)).count()))
        .number("value", ReadoutRow::value)
        .number("percent_of_control", ReadoutRow::percent_of_control)
        .number("percent_effect", |row| row.median(|well| row.readout.percent_effect(well)))
        .number("ssmd", ReadoutRow::ssmd)
        .text("direction", |row| direction(&row.verdict.score))
        .number("p_value", |row| row.verdict.p_value())
        .number("q_value", |row| row.verdict.q_value)
        .flag("is_significant", |row| row.verdict.is_significant())
        .number("library_z", |row| row.verdict.library_z)
        .text("reason", |row| row.reason.as_ref())
}
