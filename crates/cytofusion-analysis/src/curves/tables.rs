//! The tables `curves`, `curve_points` and `curve_wells`.

use std::collections::HashMap;

use arrow::array::RecordBatch;
use cytofusion_core::Result;
use cytofusion_stats::dose_response::Caveat;
use cytofusion_stats::median;
use cytofusion_stats::quality::mean_and_sd;
use cytofusion_store::tables::TableBuilder;
use itertools::Itertools;

use super::fit::SeriesFit;
use crate::assay::Assay;
use crate::design::treatments::Treatments;
use crate::readouts::values::CELLS;

pub(super) fn curves(fits: &[&SeriesFit], sets: &Treatments) -> Result<RecordBatch> {
    // A dose is toxic where half of the cells are lost.
    let of_cells =
        fits.iter().filter(|fit| fit.readout == CELLS).filter_map(|fit| Some((&*fit.series.name, fit.shown()?)));
    let toxic_doses: HashMap<&str, f64> =
        of_cells.filter_map(|(series, curve)| Some((series, curve.ic50.or(curve.ic50_high)?))).collect();
    let toxic_dose = |fit: &SeriesFit| toxic_doses.get(&*fit.series.name).copied();
    TableBuilder::of(fits)
        .text("series", |fit| Some(&fit.series.name))
        .text("readout", |fit| Some(fit.readout))
        .flag("is_active", |fit| fit.is_active())
        .number("ec50", |fit| fit.shown()?.ec50)
        .number("ec50_low", |fit| fit.shown()?.ec50_low)
        .number("ec50_high", |fit| fit.shown()?.ec50_high)
        .text("dose_unit", |fit| fit.series.units.iter().exactly_one().ok().filter(|unit| !unit.is_empty()))
        .number("slope", |fit| fit.shown()?.slope)
        .number("bottom", |fit| fit.shown()?.bottom)
        .number("top", |fit| fit.shown()?.top)
        .number("benchmark_dose", |fit| fit.shown()?.benchmark_dose)
        .number("p_value", |fit| fit.p_value)
        .number("q_value", |fit| fit.q_value)
        .number("toxic_dose", |fit| toxic_dose(fit))
        .number("toxicity_window", |fit| Some(toxic_dose(fit).filter(|_| fit.readout != CELLS)? / fit.shown()?.ec50?))
        .flag("is_bell_shaped", |fit| fit.shown().is_some_and(|curve| curve.caveats.contains(&Caveat::BellShaped)))
        .count("doses", |fit| Some(fit.series.by_dose().count()))
        .number("max_dose", |fit| Some(fit.series.wells.last()?.1))
        .count("wells", |fit| Some(fit.series.wells.len()))
        .count("wells_left_out", |fit| Some(fit.curve.as_ref().ok()?.left_out.len()))
        .text("reason", |fit| fit.reason())
        .number("ic50", |fit| fit.shown()?.ic50)
        .number("ic50_low", |fit| fit.ic50_low())
        .number("ic50_high", |fit| fit.shown()?.ic50_high)
        .number("max_effect", |fit| fit.max_effect())
        .number("max_effect_percent", |fit| Some(100.0 * fit.share_of_control(fit.max_effect()?)?))
        .number("auc", |fit| fit.area())
        .taken(&sets.columns, |fit| fit.series.wells[0].0)?
        .finish()
}

/// A row for each dose of each curve, with the controls as dose 0.
pub(super) fn points(fits: &[&SeriesFit]) -> Result<RecordBatch> {
    let mut doses = Vec::new();
    for fit in fits {
        for same in fit.points.chunk_by(|a, b| a.dose == b.dose) {
            doses.push((fit, same[0].dose, same.iter().map(|point| point.value).collect_vec()));
        }
    }
    TableBuilder::of(&doses)
        .text("series", |(fit, ..)| Some(&fit.series.name))
        .text("readout", |(fit, ..)| Some(fit.readout))
        .number("dose", |&(_, dose, _)| Some(dose))
        .count("wells", |(.., values)| Some(values.len()))
        .number("value", |(.., values)| median(values.iter().copied()))
        .number("sd", |(.., values)| Some(mean_and_sd(values)?.1))
        .number("fitted", |&(fit, dose, _)| Some(fit.shown()?.at(dose)))
        .finish()
}

/// One well of one curve.
struct CurveWell<'a> {
    fit: &'a SeriesFit<'a>,
    well: usize,
    dose: f64,
    value: Option<f64>,
    /// Why the curve does not follow the well.
    left_out: Option<&'static str>,
}

/// A row for each well of each curve, apart from the controls.
pub(super) fn wells(assay: &Assay, fits: &[&SeriesFit]) -> Result<RecordBatch> {
    let mut rows = Vec::new();
    for &fit in fits {
        let mut unfitted = fit.curve.iter().flat_map(|curve| &curve.left_out).collect_vec();
        for (&(well, dose), &value) in fit.series.wells.iter().zip(&fit.values) {
            let place = unfitted.iter().position(|point| point.dose == dose && Some(point.value) == value);
            let left_out = if !assay.is_sound(well) {
                Some("set aside")
            } else if let Some(place) = place {
                unfitted.swap_remove(place);
                Some("far off the curve, or beyond its peak")
            } else {
                None
            };
            rows.push(CurveWell { fit, well, dose, value, left_out });
        }
    }
    TableBuilder::of(&rows)
        .text("series", |row| Some(&row.fit.series.name))
        .text("readout", |row| Some(row.fit.readout))
        .text("plate", |row| Some(assay.wells.plate_name(row.well)))
        .text("well", |row| Some(assay.wells.names.value(row.well)))
        .text("treatment", |row| assay.layout.treatment_name(row.well))
        .number("dose", |row| Some(row.dose))
        .number("value", |row| row.value)
        .text("left_out", |row| row.left_out)
        .finish()
}
