//! A readout against each plate's negative and positive controls.

use std::collections::HashMap;

use arrow::array::RecordBatch;
use cytofusion_core::Result;
use cytofusion_stats::hits::Score;
use cytofusion_stats::median;
use cytofusion_stats::quality::{Separation, coefficient_of_variation, standard_deviation};
use cytofusion_store::tables::TableBuilder;
use itertools::Itertools;

use crate::assay::Assay;
use crate::design::positive_controls::{Window, best_windows};
use crate::design::treatments::Treatments;
use crate::readouts::tested::Tested;

/// Two medians count as different when they are this many standard errors apart.
const MIN_SPAN: f64 = 3.0;
/// A span, the distance from the negative controls to the positive ones, needs no support from other groups if it is
/// this many standard errors. Controls may act only late, or in one cell line.
const CLEAR_SPAN: f64 = 6.0;

pub(super) struct Compared<'a> {
    pub tested: &'a Tested<'a>,
    assay: &'a Assay<'a>,
    /// For each plate: its negative controls, and the kind of positive control that it is judged by.
    plates: Vec<PlateControls>,
    /// By control group, the distance from the negative controls to the positive ones, where it is no noise.
    spans: HashMap<usize, f64>,
}

struct PlateControls {
    negative: Vec<usize>,
    positive: Vec<usize>,
    kind: Option<usize>,
}

impl<'a> Compared<'a> {
    pub fn new(assay: &'a Assay<'a>, tested: &'a Tested<'a>, kinds: &Treatments) -> Self {
        let negatives = assay.wells.plates.iter().map(|(_, wells)| {
            assay.negative_controls(&wells.clone().filter(|&well| assay.wells[well].group.is_some()).collect_vec())
        });
        let plates = negatives.map(|negative| PlateControls { negative, positive: Vec::new(), kind: None }).collect();
        let mut compared = Self { tested, assay, plates, spans: HashMap::new() };

        let mut windows = Vec::new();
        let mut positives = HashMap::new();
        for (kind, wells) in kinds.wells.iter().enumerate() {
            for own in assay.model.sound(wells).chunk_by(|&a, &b| assay.wells[a].plate == assay.wells[b].plate) {
                let plate = assay.wells[own[0]].plate;
                let separation =
                    Separation::of(&compared.values(own), &compared.values(&compared.plates[plate].negative));
                windows.extend(separation.map(|separation| Window { plate, kind, separation }));
                positives.insert((plate, kind), own.to_vec());
                // A lone well gives no Z′, but still an end to the scale.
                compared.plates[plate].kind.get_or_insert(kind);
            }
        }
        best_windows(windows.into_iter())
            .into_iter()
            .for_each(|best| compared.plates[best.plate].kind = Some(best.kind));
        for (plate, controls) in compared.plates.iter_mut().enumerate() {
            controls.positive = controls.kind.and_then(|kind| positives.remove(&(plate, kind))).unwrap_or_default();
        }
        compared.spans = compared.clear_spans();
        compared
    }

    fn values(&self, wells: &[usize]) -> Vec<f64> {
        wells.iter().map(|&well| self.tested.readout.values[well]).collect()
    }

    /// A percent of a span that noise could account for would be noise too. Among many control groups a few have one by
    /// chance, so a narrow one counts only if half have one that way.
    fn clear_spans(&self) -> HashMap<usize, f64> {
        let by_group = |wells: fn(&PlateControls) -> &Vec<usize>| {
            let measured = self.plates.iter().flat_map(wells).filter(|&&well| self.value(well).is_some());
            measured
                .filter_map(|&well| Some((self.assay.wells[well].group?, self.tested.levels[well])))
                .into_group_map()
        };
        let negatives = by_group(|plate| &plate.negative);
        let spans = by_group(|plate| &plate.positive).into_iter().filter_map(|(group, levels)| {
            let span = median(levels.iter().map(|level| level.value - level.control))?;
            let wells = [levels.len(), negatives.get(&group).map_or(1, Vec::len)];
            let sd = median(levels.iter().map(|level| level.control_sd)).unwrap_or(0.0);
            Some((group, span, span.abs() / sd / wells.iter().map(|&wells| 1.0 / wells as f64).sum::<f64>().sqrt()))
        });
        let spans = spans.collect_vec();
        let is_shared = |span: f64| {
            2 * spans.iter().filter(|&&(_, other, errors)| errors > MIN_SPAN && other * span > 0.0).count()
                >= spans.len()
        };
        let clear =
            spans.iter().filter(|&&(_, span, errors)| errors > CLEAR_SPAN || errors > MIN_SPAN && is_shared(span));
        clear.map(|&(group, span, _)| (group, span)).collect()
    }

    pub fn name(&self) -> &'a str {
        &self.tested.readout.name
    }

    /// The value as it was measured.
    pub fn value(&self, well: usize) -> Option<f64> {
        Some(self.tested.readout.values[well]).filter(|value| value.is_finite())
    }

    pub fn percent_of_control(&self, well: usize) -> Option<f64> {
        Some(100.0 * self.tested.levels[well].relative()?)
    }

    pub fn percent_effect(&self, well: usize) -> Option<f64> {
        let level = &self.tested.levels[well];
        Some(100.0 * (level.value - level.control) / self.spans.get(&self.assay.wells[well].group?)?)
    }

    /// The strictly standardised mean difference of replicate `wells`. A lone well is taken to vary as the controls do.
    pub fn ssmd(&self, wells: &[usize]) -> Option<f64> {
        let levels = wells.iter().map(|&well| &self.tested.levels[well]);
        let levels = levels.filter(|level| (level.value - level.control).is_finite());
        let count = levels.clone().count() as f64;
        let differences = levels.clone().map(|level| level.value - level.control);
        let mean = differences.clone().sum::<f64>() / count;
        let of_controls = levels.map(|level| level.control_sd.powi(2)).sum::<f64>() / count;
        let own = standard_deviation(&differences.collect_vec()).map_or(of_controls, |sd| sd * sd);
        Some(mean / (of_controls + own).sqrt()).filter(|ssmd| ssmd.is_finite())
    }
}

/// Which way a readout moved: `up`, `down` or `none`. A change that lies between the controls and the library's
/// inactive wells has no direction.
pub(super) fn direction(score: &Score) -> Option<&'static str> {
    score.score.map(|_| match score.t {
        0.0 => "none",
        t if t > 0.0 => "up",
        _ => "down",
    })
}

/// The table `readout_qc`: each plate's controls as they were measured, and how far apart they lie.
pub(super) fn quality_table(assay: &Assay, readouts: &[Compared], kinds: &Treatments) -> Result<RecordBatch> {
    let rows = readouts.iter().flat_map(|readout| {
        readout.plates.iter().enumerate().map(move |(plate, controls)| {
            let negative = readout.values(&controls.negative);
            let positive = readout.values(&controls.positive);
            (plate, readout.name(), controls.kind, Separation::of(&positive, &negative), negative, positive)
        })
    });
    TableBuilder::of(&rows.collect_vec())
        .text("plate", |&(plate, ..)| Some(assay.layout.plate_name(plate)))
        .text("readout", |(_, readout, ..)| Some(readout))
        .number("negative_median", |(.., negative, _)| median(negative.iter().copied()))
        .number("negative_cv", |(.., negative, _)| coefficient_of_variation(negative))
        .number("positive_median", |(.., positive)| median(positive.iter().copied()))
        .number("z_prime", |&(.., separation, _, _)| Some(separation?.z_prime))
        .number("ssmd", |&(.., separation, _, _)| Some(separation?.ssmd))
        .text("positive_control", |&(_, _, kind, ..)| Some(&kinds.names[kind?]))
        .finish()
}
