//! The tables `treatment_readouts` and `reagent_readouts`.

use std::ops::Range;

use arrow::array::RecordBatch;
use cytofusion_core::Result;
use cytofusion_stats::multiple_testing::q_values_apart;
use cytofusion_stats::readouts::Effect;
use cytofusion_stats::{FALSE_DISCOVERY_RATE, SIGNIFICANCE_LEVEL, median};
use cytofusion_store::tables::Table;
use itertools::Itertools;

use super::controls::{Compared, direction};
use super::time_courses::Times;
use crate::assay::Assay;
use crate::treatments::Treatments;

pub(super) struct Replicates {
    pub treatments: Treatments,
    /// With `--reagent`: the reagents, and each treatment's places among them.
    reagents: Option<(Treatments, Vec<Range<usize>>)>,
}

/// One readout of a treatment or a reagent.
#[derive(Clone)]
struct Row<'a> {
    readout: &'a Compared<'a>,
    treatment: usize,
    /// The wells that were not set aside.
    wells: Vec<usize>,
    effect: Option<Effect>,
    q_value: Option<f64>,
    /// The name of a reagent; or for a gene, its number of reagents and those that agree, the strongest first.
    reagent: &'a str,
    reagents: usize,
    agreeing: Vec<Row<'a>>,
}

impl Row<'_> {
    fn median(&self, of: impl Fn(usize) -> Option<f64>) -> Option<f64> {
        median(self.wells.iter().filter_map(|&well| of(well)))
    }

    fn percent_of_control(&self) -> Option<f64> {
        self.median(|well| self.readout.percent_of_control(well))
    }

    fn p_value(&self) -> Option<f64> {
        self.effect?.p_value
    }

    fn is_significant(&self) -> bool {
        self.q_value.is_some_and(|q_value| q_value < FALSE_DISCOVERY_RATE)
    }
}

impl Replicates {
    pub fn new(assay: &Assay, treatments: Treatments, reagent: Option<&str>) -> Result<Self> {
        let split = |name| treatments.split(assay.wells.find("--reagent", name)?.1);
        Ok(Self { reagents: reagent.map(split).transpose()?, treatments })
    }

    /// The sets of wells that are true replicates.
    pub fn units(&self) -> &Treatments {
        self.reagents.as_ref().map_or(&self.treatments, |(reagents, _)| reagents)
    }

    pub fn tables<'a>(
        &'a self,
        assay: &Assay,
        readouts: &'a [Compared],
        times: &Times,
    ) -> Result<(RecordBatch, Option<RecordBatch>)> {
        let (mut of_treatments, mut of_reagents) = (Vec::new(), Vec::new());
        for readout in readouts {
            let row = |treatment: usize, sets: &'a Treatments, set: usize| {
                let wells = sets.wells[set].iter().copied().filter(|&well| assay.is_sound(well)).collect();
                let effect = readout.tested.effect(&sets.wells[set]);
                Row {
                    readout,
                    treatment,
                    wells,
                    effect,
                    q_value: None,
                    reagent: &sets.names[set],
                    reagents: 0,
                    agreeing: Vec::new(),
                }
            };
            let mut rows = (0..self.treatments.names.len())
                .map(|treatment| row(treatment, &self.treatments, treatment))
                .collect_vec();
            if let Some((reagents, of_genes)) = &self.reagents {
                let all =
                    of_genes.iter().enumerate().flat_map(|(gene, own)| own.clone().map(move |reagent| (gene, reagent)));
                let mut all = all.map(|(gene, reagent)| row(gene, reagents, reagent)).collect_vec();
                add_q_values(assay, &mut all);
                rows.iter_mut().zip(of_genes).for_each(|(gene, own)| judge_by_reagents(gene, &all[own.clone()]));
                of_reagents.extend(all);
            }
            add_q_values(assay, &mut rows);
            of_treatments.extend(rows);
        }

        let first_well = |row: &Row| self.treatments.wells[row.treatment][0];
        let name = |row: &Row| Some(&self.treatments.names[row.treatment]);
        let mut table = describe(Table::of(&of_treatments).text("treatment", name));
        if self.reagents.is_some() {
            table = table
                .count("reagents", |row| Some(row.reagents))
                .count("agreeing_reagents", |row| Some(row.agreeing.len()))
                .flag("is_confirmed", |row| row.is_significant() && row.agreeing.len() >= 2)
                .number("second_best_percent", |row| row.agreeing.get(1)?.percent_of_control())
                .number("second_best_ssmd", |row| Some(row.agreeing.get(1)?.effect?.ssmd));
        }
        let table = table
            .number("time", |row| times.numbers[first_well(row)])
            .taken(self.treatments.own_columns(), first_well)?;
        let by_reagent = Table::of(&of_reagents).text("treatment", name).text("reagent", |row| Some(row.reagent));
        Ok((table.finish()?, self.reagents.is_some().then(|| describe(by_reagent).finish()).transpose()?))
    }
}

fn describe<'a, 'b>(table: Table<'a, Row<'b>>) -> Table<'a, Row<'b>> {
    table
        .text("readout", |row| Some(&row.readout.tested.readout.name))
        .count("wells", |row| Some(row.wells.iter().filter_map(|&well| row.readout.value(well)).count()))
        .number("value", |row| row.median(|well| row.readout.value(well)))
        .number("percent_of_control", Row::percent_of_control)
        .number("percent_effect", |row| row.median(|well| row.readout.percent_effect(well)))
        .number("ssmd", |row| Some(row.effect?.ssmd))
        .text("direction", |row| Some(direction(row.effect?.z, row.percent_of_control(), row.p_value())))
        .number("p_value", Row::p_value)
        .number("q_value", |row| row.q_value)
        .flag("is_significant", Row::is_significant)
}

fn add_q_values(assay: &Assay, rows: &mut [Row]) {
    let is_positive = |row: &Row| row.wells.iter().all(|&well| assay.wells[well].is_positive_control);
    let q_values =
        q_values_apart(&rows.iter().map(Row::p_value).collect_vec(), &rows.iter().map(is_positive).collect_vec());
    rows.iter_mut().zip(q_values).for_each(|(row, q_value)| row.q_value = q_value);
}

/// Gives a gene the p-value of its second-best reagent in the direction where that is lowest, times the number of
/// reagents that could have been second.
fn judge_by_reagents<'a>(gene: &mut Row<'a>, reagents: &[Row<'a>]) {
    let p_value = |row: &Row| row.p_value().unwrap_or(1.0);
    let z = |row: &Row| row.effect.map_or(0.0, |effect| effect.z);
    let tested = reagents
        .iter()
        .filter(|row| row.p_value().is_some())
        .sorted_by(|a, b| p_value(a).total_cmp(&p_value(b)))
        .collect_vec();
    let ways = [1.0, -1.0].map(|sign| tested.iter().copied().filter(|row| sign * z(row) > 0.0).collect_vec());
    let rank = |way: &Vec<&Row>| [1, 0].map(|place| way.get(place).map_or(1.0, |row| p_value(row)));
    let way = if rank(&ways[0]) <= rank(&ways[1]) { &ways[0] } else { &ways[1] };

    gene.reagents = reagents.len();
    let significant = way.iter().filter(|row| p_value(row) < SIGNIFICANCE_LEVEL);
    gene.agreeing = significant.map(|&row| row.clone()).sorted_by(|a, b| z(b).abs().total_cmp(&z(a).abs())).collect();
    if let Some(effect) = gene.effect.as_mut().filter(|_| tested.len() > 1) {
        effect.z = way.get(1).map_or(0.0, |second| z(second));
        effect.p_value = Some((rank(way)[0] * (tested.len() - 1) as f64).min(1.0));
    }
}
