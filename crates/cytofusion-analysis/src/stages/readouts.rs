//! The stage that gives each readout in its own units, by well, by treatment and by plate.

mod controls;
mod time_courses;
mod treatments;

use arrow::array::RecordBatch;
use cytofusion_core::{Config, Result, Warning};
use cytofusion_stats::multiple_testing::q_values_apart;
use cytofusion_stats::readouts::Effect;
use cytofusion_store::tables::{DERIVED, STABILITY, Table, WellTable};
use itertools::{Itertools, izip};
use rayon::prelude::*;

use self::controls::{Compared, direction};
use self::time_courses::Times;
use self::treatments::Replicates;
use crate::assay::{Assay, AssaySettings, Readout, Tested, WELL_STATUS};
use crate::stage::{Stage, StageInputs, StageOutput};
use crate::treatments::Treatments;

const WELL_READOUTS: &str = "well_readouts";
const TREATMENT_READOUTS: &str = "treatment_readouts";
const REAGENT_READOUTS: &str = "reagent_readouts";
const READOUT_QC: &str = "readout_qc";
const WELL_TIME_COURSES: &str = "well_time_courses";
const TIME_COURSES: &str = "time_courses";

pub(super) struct ReadoutStage;

#[derive(Hash)]
pub(super) struct ReadoutSettings {
    assay: AssaySettings,
    readouts: Vec<String>,
    reagent: Option<String>,
}

impl Stage for ReadoutStage {
    const NAME: &str = "readouts";
    const READS: &[&str] = &[WELL_STATUS, STABILITY, DERIVED, WellTable::Means.name()];
    const WRITES: &[&str] =
        &[WELL_READOUTS, TREATMENT_READOUTS, REAGENT_READOUTS, READOUT_QC, WELL_TIME_COURSES, TIME_COURSES];

    type Settings = ReadoutSettings;

    fn settings(config: &Config) -> ReadoutSettings {
        ReadoutSettings {
            assay: AssaySettings::of(config),
            readouts: config.readouts.clone(),
            reagent: config.reagent.clone(),
        }
    }

    fn is_wanted(config: &Config) -> bool {
        config.has_readouts()
    }

    fn run(settings: &ReadoutSettings, inputs: &StageInputs) -> Result<StageOutput> {
        let assay = Assay::of_results(inputs.wells, &inputs.files, &settings.assay)?;
        let readouts = Readout::all(&assay, &inputs.stored()?, &settings.readouts)?;
        // A row of these tables takes about this much while they are made.
        inputs
            .run
            .resources
            .require_room(format!("{} readouts", readouts.len()), 300 * (readouts.len() * assay.cells.len()) as u64)?;
        let times = Times::of(&assay)?;
        let treated = times
            .order
            .iter()
            .copied()
            .filter(|&well| !(assay.wells[well].is_control && assay.wells[well].is_reference));
        let treatments = Treatments::of(assay.wells, treated, &settings.assay.treatment)?;
        let replicates = Replicates::new(&assay, treatments, settings.reagent.as_deref())?;
        let compare = |readout| Compared::new(&assay, Tested::new(&assay, readout, replicates.units()));
        let compared: Vec<Compared> = readouts.par_iter().map(compare).collect();

        let (of_treatments, of_reagents) = replicates.tables(&assay, &compared, &times)?;
        let mut tables = vec![
            (WELL_READOUTS, well_table(&assay, &compared, &replicates.treatments, &times)?),
            (TREATMENT_READOUTS, of_treatments),
            (READOUT_QC, controls::quality_table(&assay, &compared)?),
        ];
        tables.extend(of_reagents.map(|rows| (REAGENT_READOUTS, rows)));
        tables.extend(
            times
                .tables(&assay, &readouts, &settings.assay.treatment)?
                .into_iter()
                .flat_map(|both| [WELL_TIME_COURSES, TIME_COURSES].into_iter().zip(both)),
        );
        let warnings = readouts.iter().filter(|readout| readout.is_gate_of_all()).map(|gate| {
            Warning::new(format!("every cell meets the gate {}", gate.name))
                .detail("check its threshold, and that the export has all the cells and not only those that meet it")
        });
        Ok(StageOutput { tables, warnings: warnings.collect(), ..StageOutput::default() })
    }
}

struct WellRow<'a> {
    readout: &'a Compared<'a>,
    well: usize,
    effect: Option<Effect>,
    q_value: Option<f64>,
}

fn well_table(assay: &Assay, readouts: &[Compared], treatments: &Treatments, times: &Times) -> Result<RecordBatch> {
    let (wells, treatment_of) = (assay.wells, treatments.of_wells(assay.cells.len()));
    let is_positive = times.order.iter().map(|&well| wells[well].is_positive_control).collect_vec();
    let mut rows = Vec::new();
    for readout in readouts {
        let effects: Vec<Option<Effect>> = times.order.par_iter().map(|&well| readout.tested.effect(&[well])).collect();
        let p_values =
            times.order.iter().zip(&effects).map(|(&well, effect)| treatment_of[well].and(effect.as_ref()?.p_value));
        let q_values = q_values_apart(&p_values.collect_vec(), &is_positive);
        rows.extend(izip!(&times.order, effects, q_values).map(|(&well, effect, q_value)| WellRow {
            readout,
            well,
            effect,
            q_value,
        }));
    }
    Table::of(&rows)
        .text("plate", |row| Some(wells.plate_name(row.well)))
        .text("well", |row| Some(wells.names.value(row.well)))
        .text("readout", |row| Some(&row.readout.tested.readout.name))
        .number("value", |row| row.readout.value(row.well))
        .number("percent_of_control", |row| row.readout.percent_of_control(row.well))
        .number("percent_effect", |row| row.readout.percent_effect(row.well))
        .number("ssmd", |row| Some(row.effect?.ssmd))
        .text("direction", |row| {
            Some(direction(row.effect?.ssmd, row.readout.percent_of_control(row.well), row.effect?.p_value))
        })
        .number("p_value", |row| row.effect?.p_value)
        .number("q_value", |row| row.q_value)
        .text("treatment", |row| Some(&treatments.names[treatment_of[row.well]?]))
        .text("barcode", |row| Some(times.barcodes.value(row.well)))
        .text("time_point", |row| times.name(row.well))
        .number("time", |row| times.numbers[row.well])
        .flag("is_set_aside", |row| !assay.is_sound(row.well))
        .finish()
}
