//! The tables `curves` and `curve_points`.

use std::collections::HashMap;

use arrow::array::RecordBatch;
use cytofusion_core::{Error, Result};
use cytofusion_stats::dose_response::{Caveat, Curve, Plateaus, Point};
use cytofusion_stats::multiple_testing::{benjamini_hochberg_of_some, simes};
use cytofusion_stats::quality::mean_and_sd;
use cytofusion_stats::{FALSE_DISCOVERY_RATE, median};
use cytofusion_store::tables::Table;
use itertools::Itertools;
use rayon::prelude::*;

use super::fitted::Assay;
use super::phenotype::projections;
use super::plate_profiles::Profiles;
use super::readout::CELLS;
use super::tested::{Level, Tested};
use crate::quantity::Doses;
use crate::treatments::Treatments;

pub(super) const PHENOTYPE: &str = "phenotype";

/// A dose is toxic where the curve of cells has lost this percent of the controls'.
const TOXIC_LOSS: f64 = 50.0;

/// The wells of one compound, or of whatever the other treatment columns name.
struct Series {
    name: String,
    /// Each well with its dose, in order of dose.
    wells: Vec<(usize, f64)>,
    /// The controls that those wells are compared with.
    controls: Vec<usize>,
    /// The sets of replicates that the wells make, as the plate model numbers them.
    replicates: Vec<usize>,
    /// The units of its doses, of which there should be one.
    units: Vec<String>,
}

struct Row<'a> {
    series: &'a Series,
    readout: &'a str,
    points: Vec<Point>,
    curve: Result<Curve, Caveat>,
    p_value: Option<f64>,
    q_value: Option<f64>,
}

impl Series {
    fn all(assay: &Assay) -> Result<(Vec<Self>, Treatments)> {
        let settings = assay.settings;
        let column =
            settings.dose.as_deref().ok_or_else(|| Error::usage("no doses were named").detail("add --dose COLUMN"))?;
        let Doses(doses) = Doses::read(assay.wells, column)?;
        let others = settings.treatment.iter().filter(|name| !name.eq_ignore_ascii_case(column)).cloned().collect_vec();
        let dosed = assay.layout.rows.iter().copied();
        let dosed = dosed.filter(|&well| assay.layout.treatment_of[well].is_some() && doses[well].is_some());
        let sets = match others.is_empty() {
            true => Treatments::one(column, dosed.collect()),
            false => Treatments::of(assay.wells, dosed, &others)?,
        };
        let series = |(name, wells): (&String, &Vec<usize>)| {
            let dosed = || wells.iter().filter_map(|&well| Some((well, doses[well].as_ref()?)));
            let blocks = wells.iter().map(|&well| assay.model.block_wells(well)).unique_by(|block| block[0]);
            let controls = blocks.flatten().filter(|&&well| assay.model.is_baseline(well));
            Self {
                name: name.clone(),
                wells: dosed().map(|(well, dose)| (well, dose.0)).sorted_by(|a, b| a.1.total_cmp(&b.1)).collect(),
                controls: controls.copied().filter(|well| !wells.contains(well)).unique().collect(),
                replicates: wells.iter().filter_map(|&well| assay.model.wells[well].treatment).unique().collect(),
                units: dosed().filter(|(_, dose)| dose.0 > 0.0).map(|(_, dose)| dose.1.clone()).unique().collect(),
            }
        };
        // A control that was given at one dose is no series.
        let has_doses = |series: &Self| series.by_dose().filter(|wells| wells[0].1 > 0.0).count() > 1;
        Ok((sets.names.iter().zip(&sets.wells).map(series).filter(has_doses).collect(), sets))
    }

    fn by_dose(&self) -> impl Iterator<Item = &[(usize, f64)]> {
        self.wells.chunk_by(|a, b| a.1 == b.1)
    }

    /// Fits one readout, from each well's value and weight, and the p-value of each set of replicates.
    fn fit<'a>(
        &'a self,
        readout: &'a str,
        point: impl Fn(usize) -> Option<(f64, f64)>,
        p_value: impl Fn(usize) -> Option<f64>,
    ) -> Row<'a> {
        let wells = self.controls.iter().map(|&well| (well, 0.0)).chain(self.wells.iter().copied());
        let points = wells.filter_map(|(well, dose)| point(well).map(|(value, weight)| Point { dose, value, weight }));
        let points =
            points.filter(|point| point.value.is_finite() && point.weight > 0.0 && self.units.len() == 1).collect_vec();
        let p_values = self.replicates.iter().filter_map(|&set| p_value(set));
        let curve = Curve::fit(&points, Plateaus::default());
        Row { series: self, readout, curve, points, p_value: simes(&p_values.collect_vec()), q_value: None }
    }
}

/// A curve for each series and readout. `p_values` has for each of the layout's units that of its whole phenotype.
pub(crate) fn curve_tables(
    assay: &Assay,
    profiles: &Profiles,
    p_values: &[Option<f64>],
    readouts: &[Tested],
) -> Result<[RecordBatch; 2]> {
    let (all, sets) = Series::all(assay)?;
    let places = projections(assay, profiles, &all.iter().map(|series| &series.wells[..]).collect_vec())?;
    let of_phenotype = all.par_iter().zip(&places).map(|(series, places)| {
        series.fit(PHENOTYPE, |well| Some((*places.get(&well)?, assay.model.precision(well))), |unit| p_values[unit])
    });
    let mut by_readout = vec![of_phenotype.collect::<Vec<_>>()];

    for tested in readouts {
        let values = on_one_scale(assay, tested);
        let point = |well: usize| assay.is_sound(well).then(|| (values[well], tested.levels[well].precision));
        let p_value = |unit: usize| {
            let score = tested.verdicts.units[unit].score;
            // More cells than the controls have is no loss.
            score.p_value.ok().map(|p_value| if tested.is_cell_count() && score.t > 0.0 { 1.0 } else { p_value })
        };
        by_readout.push(all.par_iter().map(|series| series.fit(&tested.readout.name, point, p_value)).collect());
    }
    for rows in &mut by_readout {
        let q_values = benjamini_hochberg_of_some(rows.iter().map(|row| row.p_value));
        rows.iter_mut().zip(q_values).for_each(|(row, q_value)| row.q_value = q_value);
    }
    let rows = (0..all.len()).flat_map(|series| by_readout.iter().map(move |rows| &rows[series])).collect_vec();
    Ok([curves(&rows, &sets)?, points(&rows)?])
}

/// Each well's corrected value as it would be on the median plate; for cells, as a percent of the controls'.
fn on_one_scale(assay: &Assay, tested: &Tested) -> Vec<f64> {
    let blocks = assay.model.blocks_of_wells().map(|wells| tested.levels[wells[0]]);
    let blocks = blocks.filter(|level| level.control.is_finite()).collect_vec();
    let is_ratio = tested.is_cell_count() || tested.is_amount;
    let usual = match tested.is_cell_count() {
        true => 100.0,
        false => median(blocks.iter().map(|level| level.control)).unwrap_or(0.0),
    };
    let value = |level: &Level| match is_ratio {
        true => usual * level.value / (level.control + level.library_offset),
        false => usual + (level.value - level.control - level.library_offset),
    };
    tested.levels.iter().map(value).collect()
}

impl Row<'_> {
    fn is_active(&self) -> bool {
        self.q_value.is_some_and(|q_value| q_value < FALSE_DISCOVERY_RATE)
            && self.curve.as_ref().map_or(true, Curve::responds)
    }

    /// The curve, unless its numbers would describe noise. Too few controls to test it leave it to the fit alone.
    fn shown(&self) -> Option<&Curve> {
        self.curve.as_ref().ok().filter(|curve| self.is_active() || (self.q_value.is_none() && curve.responds()))
    }

    fn reason(&self) -> Option<String> {
        let caveats = match (&self.curve, self.shown()) {
            _ if self.series.units.len() > 1 => {
                return Some(format!("its doses are in {}, which do not convert", self.series.units.join(" and ")));
            }
            (Err(caveat), _) => std::slice::from_ref(caveat),
            (_, None) => &[Caveat::NoResponse],
            (_, Some(curve)) => &curve.caveats[..],
        };
        Caveat::describe(caveats)
    }
}

fn curves(rows: &[&Row], sets: &Treatments) -> Result<RecordBatch> {
    let of_cells = rows.iter().filter(|row| row.readout == CELLS);
    let toxic_doses: HashMap<&str, f64> =
        of_cells.filter_map(|row| Some((&*row.series.name, row.shown()?.dose_for(-TOXIC_LOSS)?))).collect();
    let toxic_dose = |row: &Row| toxic_doses.get(&*row.series.name).copied();
    Table::of(rows)
        .text("series", |row| Some(&row.series.name))
        .text("readout", |row| Some(row.readout))
        .flag("is_active", |row| row.is_active())
        .number("ec50", |row| row.shown()?.ec50)
        .number("ec50_low", |row| row.shown()?.ec50_low)
        .number("ec50_high", |row| row.shown()?.ec50_high)
        .text("dose_unit", |row| row.series.units.iter().exactly_one().ok().filter(|unit| !unit.is_empty()))
        .number("slope", |row| row.shown()?.slope)
        .number("bottom", |row| row.shown()?.bottom)
        .number("top", |row| row.shown()?.top)
        .number("benchmark_dose", |row| row.shown()?.benchmark_dose)
        .number("p_value", |row| row.p_value)
        .number("q_value", |row| row.q_value)
        .number("toxic_dose", |row| toxic_dose(row))
        .number("toxicity_window", |row| Some(toxic_dose(row).filter(|_| row.readout != CELLS)? / row.shown()?.ec50?))
        .flag("is_bell_shaped", |row| row.shown().is_some_and(|curve| curve.caveats.contains(&Caveat::BellShaped)))
        .count("doses", |row| Some(row.series.by_dose().count()))
        .number("max_dose", |row| Some(row.series.wells.last()?.1))
        .count("wells", |row| Some(row.series.wells.len()))
        .count("wells_left_out", |row| Some(row.curve.as_ref().ok()?.wells_left_out))
        .text("reason", |row| row.reason())
        .taken(&sets.columns, |row| row.series.wells[0].0)?
        .finish()
}

/// A row for each dose of each curve, with the controls as dose 0.
fn points(rows: &[&Row]) -> Result<RecordBatch> {
    let mut doses = Vec::new();
    for row in rows {
        for same in row.points.chunk_by(|a, b| a.dose == b.dose) {
            doses.push((row, same[0].dose, same.iter().map(|point| point.value).collect_vec()));
        }
    }
    Table::of(&doses)
        .text("series", |(row, ..)| Some(&row.series.name))
        .text("readout", |(row, ..)| Some(row.readout))
        .number("dose", |&(_, dose, _)| Some(dose))
        .count("wells", |(.., values)| Some(values.len()))
        .number("value", |(.., values)| median(values.iter().copied()))
        .number("sd", |(.., values)| Some(mean_and_sd(values)?.1))
        .number("fitted", |&(row, dose, _)| Some(row.shown()?.at(dose)))
        .finish()
}
