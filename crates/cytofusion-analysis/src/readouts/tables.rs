//! Each readout in its own units, by well, by treatment and by plate.

use arrow::array::RecordBatch;
use cytofusion_core::{Result, Warning};
use cytofusion_store::tables::TableBuilder;
use itertools::Itertools;
use rayon::prelude::*;

use super::controls::{Compared, direction};
use super::time_courses::Times;
use crate::assay::Assay;
use crate::design::treatments::Treatments;
use crate::hits::ReadoutSummary;
use crate::readouts::tested::Tested;

pub(crate) const WELL_READOUTS: &str = "well_readouts";
pub(crate) const TREATMENT_READOUTS: &str = "treatment_readouts";
pub(crate) const REAGENT_READOUTS: &str = "reagent_readouts";
pub(crate) const READOUT_QC: &str = "readout_qc";
pub(crate) const WELL_TIME_COURSES: &str = "well_time_courses";
pub(crate) const TIME_COURSES: &str = "time_courses";

pub(crate) fn tables(
    assay: &Assay,
    readouts: &[Tested],
    kinds: &Treatments,
) -> Result<Vec<(&'static str, RecordBatch)>> {
    let times = Times::of(assay)?;
    let compared: Vec<Compared> = readouts.par_iter().map(|tested| Compared::new(assay, tested, kinds)).collect();
    let (of_wells, of_treatments) = rayon::join(
        || well_table(assay, &compared, &times),
        || super::treatments::of_treatments(assay, &compared, &times),
    );
    let mut tables = vec![
        (WELL_READOUTS, of_wells?),
        (TREATMENT_READOUTS, of_treatments?),
        (READOUT_QC, super::controls::quality_table(assay, &compared, kinds)?),
    ];
    tables.extend(super::treatments::of_reagents(assay, &compared)?.map(|rows| (REAGENT_READOUTS, rows)));
    tables.extend([WELL_TIME_COURSES, TIME_COURSES].into_iter().zip(times.tables(assay)?.into_iter().flatten()));
    Ok(tables)
}

pub(crate) fn warnings(assay: &Assay) -> impl Iterator<Item = Warning> {
    assay.readouts.iter().filter(|readout| readout.is_gate_of_all()).map(|gate| {
        Warning::new(format!("every cell meets the gate {}", gate.name))
            .detail("check its threshold, and that the export has all the cells and not only those that meet it")
    })
}

pub(crate) fn summary(assay: &Assay, tested: &Tested) -> ReadoutSummary {
    let verdicts = tested.verdicts.treatments.iter().zip(&assay.layout.treatments.is_control);
    let changed = verdicts.filter(|(verdict, is_control)| verdict.is_significant() && !**is_control);
    let (up, down): (Vec<_>, Vec<_>) = changed.partition(|(verdict, _)| verdict.score.t > 0.0);
    let confirmed = tested.verdicts.genes.iter().flatten().filter(|gene| gene.is_confirmed()).count();
    let has_genes = assay.layout.reagents.is_some();
    ReadoutSummary {
        name: tested.readout.name.clone(),
        is_tested: tested.verdicts.units.iter().any(|verdict| verdict.p_value().is_some()),
        up: up.len(),
        down: down.len(),
        confirmed: has_genes.then_some(confirmed),
        confirmed_by_chance: has_genes.then_some(tested.verdicts.confirmed_by_chance),
    }
}

fn well_table(assay: &Assay, readouts: &[Compared], times: &Times) -> Result<RecordBatch> {
    let rows = readouts.iter().cartesian_product(times.order.iter().copied()).collect_vec();
    let verdict = |&(readout, well): &(&Compared, usize)| readout.tested.of_wells[well];
    TableBuilder::of(&rows)
        .text("plate", |&(_, well)| Some(assay.wells.plate_name(well)))
        .text("well", |&(_, well)| Some(assay.wells.names.value(well)))
        .text("readout", |(readout, _)| Some(readout.name()))
        .number("value", |&(readout, well)| readout.value(well))
        .number("percent_of_control", |&(readout, well)| readout.percent_of_control(well))
        .number("percent_effect", |&(readout, well)| readout.percent_effect(well))
        .number("ssmd", |&(readout, well)| readout.ssmd(&[well]))
        .text("direction", |row| direction(&verdict(row).score))
        .number("p_value", |row| verdict(row).p_value())
        .number("q_value", |row| verdict(row).q_value)
        .text("treatment", |&(_, well)| assay.layout.treatment_name(well))
        .text("barcode", |&(_, well)| Some(times.barcodes.value(well)))
        .text("time_point", |&(_, well)| times.name(well))
        .number("time", |&(_, well)| times.numbers[well])
        .flag("is_set_aside", |&(_, well)| !assay.is_sound(well))
        .number("library_z", |row| verdict(row).library_z)
        .finish()
}
