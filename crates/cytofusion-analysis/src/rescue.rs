//! Places each well on the way from the negative controls to the positive ones.

mod axis;

use arrow::array::RecordBatch;
use cytofusion_core::Result;
use cytofusion_stats::multiple_testing::benjamini_hochberg_of_some;
use cytofusion_stats::quality::Separation;
use cytofusion_stats::{FALSE_DISCOVERY_RATE, median, welch_p};
use cytofusion_store::tables::TableBuilder;
use itertools::{Itertools, izip};
use rayon::prelude::*;

use self::axis::{Axis, AxisPosition};
use crate::assay::{Assay, CorrectedProfiles};

pub(super) const TABLES: [&str; 3] = ["well_rescue", "treatment_rescue", "separating_features"];

/// The [`TABLES`]; `None` without enough controls of both kinds.
pub(super) fn tables(assay: &Assay, profiles: &CorrectedProfiles) -> Result<Option<[RecordBatch; 3]>> {
    let Some(axis) = Axis::fit(assay, profiles)? else { return Ok(None) };
    let places = axis.places(assay, profiles)?;

    let treatments = &assay.layout.treatments;
    let of_wells = TableBuilder::of(&assay.layout.rows)
        .text("plate", |&well| Some(assay.wells.plate_name(well)))
        .text("well", |&well| Some(assay.wells.names.value(well)))
        .text("treatment", |&well| assay.layout.treatment_name(well))
        .number("rescue", |&well| Some(places[well]?.along))
        .number("off_axis", |&well| Some(places[well]?.off));

    let sound = |wells: &Vec<usize>| {
        wells.iter().filter(|&&well| assay.is_sound(well)).filter_map(|&well| places[well]).collect_vec()
    };
    let sets: Vec<(usize, Vec<AxisPosition>)> = treatments.wells.iter().map(sound).enumerate().collect();
    let of_treatments = TableBuilder::of(&sets)
        .text("treatment", |&(treatment, _)| Some(&treatments.names[treatment]))
        .count("wells", |(_, places)| Some(places.len()))
        .number("rescue", |(_, places)| median(places.iter().map(|place| place.along)))
        .number("off_axis", |(_, places)| median(places.iter().map(|place| place.off)))
        .taken(treatments.own_columns(), |&(treatment, _)| treatments.wells[treatment][0])?;
    let separating = separating_features(&axis, &assay.features[..profiles.width])?;
    Ok(Some([of_wells.finish()?, of_treatments.finish()?, separating]))
}

/// Every feature, with how its shift and its spread differ between the two kinds of control; the clearest first.
/// `features` names the feature of each coordinate.
fn separating_features(axis: &Axis, features: &[String]) -> Result<RecordBatch> {
    let compare = |coordinate: usize| {
        let [negative, positive] = axis.controls(coordinate);
        Separation::of(&positive, &negative).map(|separation| separation.ssmd).zip(welch_p(&positive, &negative))
    };
    let coordinates = (0..features.len()).collect_vec();
    let of_features = coordinates.chunk_by(|&a, &b| features[a] == features[b]).collect_vec();
    let tests: Vec<Vec<Option<(f64, f64)>>> =
        of_features.par_iter().map(|own| own.iter().map(|&coordinate| compare(coordinate)).collect()).collect();
    let p_values = tests.iter().map(|own| {
        let smallest = own.iter().flatten().map(|&(_, p_value)| p_value).reduce(f64::min)?;
        Some((smallest * own.len() as f64).min(1.0))
    });
    let features = of_features.iter().map(|own| &features[own[0]]);
    let rows = izip!(features, &tests, p_values.clone(), benjamini_hochberg_of_some(p_values));
    let rows =
        rows.sorted_by(|a, b| a.2.unwrap_or(2.0).total_cmp(&b.2.unwrap_or(2.0)).then(a.0.cmp(b.0))).collect_vec();
    TableBuilder::of(&rows)
        .text("feature", |(feature, ..)| Some(feature))
        .number("shift_ssmd", |(_, own, ..)| Some(own[0]?.0))
        .number("spread_ssmd", |(_, own, ..)| Some(own.get(1)?.as_ref()?.0))
        .number("p_value", |&(.., p_value, _)| p_value)
        .number("q_value", |&(.., q_value)| q_value)
        .flag("is_separating", |(.., q_value)| q_value.is_some_and(|q_value| q_value < FALSE_DISCOVERY_RATE))
        .finish()
}
