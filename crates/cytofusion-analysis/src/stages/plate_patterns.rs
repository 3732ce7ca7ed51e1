//! What the well means and cell counts say of each plate: patterns of position, and how far apart the controls lie.

mod separation;

use std::ops::Range;

use arrow::array::AsArray;
use arrow::datatypes::Float64Type;
use cytofusion_core::{Config, Result};
use cytofusion_stats::median;
use cytofusion_stats::quality::{Ranks, Separation, coefficient_of_variation, standard_deviation};
use cytofusion_store::PlateFile;
use cytofusion_store::tables::{STABILITY, WellFacts, WellTable};
use itertools::Itertools;
use rayon::prelude::*;

use self::separation::{SeparationRow, assay_window, separation_table};
use super::measures::{ASSAY_WINDOW, Measure, PLATE_PATTERNS, measure_table};
use crate::stage::{Stage, StageInputs, StageOutput};

/// A feature shows a pattern below this p-value, as one in a hundred does by chance.
const ALPHA: f64 = 0.01;

const PATTERNS: [&str; 3] = ["edge_effect", "row_effect", "column_effect"];

const SEPARATION: &str = "separation";

pub(super) struct PlatePatternStage;

impl Stage for PlatePatternStage {
    const NAME: &str = PLATE_PATTERNS;
    const READS: &[&str] = &[STABILITY, WellTable::Means.name()];
    const WRITES: &[&str] = &[SEPARATION];
    const INTERMEDIATES: &[&str] = &[PLATE_PATTERNS, ASSAY_WINDOW];

    type Settings = ();

    fn settings(_: &Config) {}

    fn run((): &(), inputs: &StageInputs) -> Result<StageOutput> {
        let stored = inputs.stored()?;
        let judge = |file: Result<PlateFile>| {
            let file = inputs.run.resources.cancellation.check().and(file)?;
            let (plate, wells) = (file.plate, &stored.wells.plates[file.plate].1);
            let layout = PlateLayout::new(&stored.wells.facts[wells.clone()]);
            let features = judge_features(&file, wells, &layout)?;
            let measures = layout.counts().into_iter().chain(of_features(&features)).map(|measure| (plate, measure));
            let separated = |quality: &FeatureQuality| {
                Some(SeparationRow { plate, feature: quality.feature, separation: quality.separation? })
            };
            Ok((measures.collect_vec(), features.iter().filter_map(separated).collect_vec()))
        };
        let (measures, separations): (Vec<_>, Vec<_>) =
            stored.plate_files(WellTable::Means, &["mean"]).map(judge).collect::<Result<_>>()?;
        let (measures, separations) = (measures.into_iter().flatten().collect_vec(), separations.concat());
        let tables = vec![
            (PLATE_PATTERNS, measure_table(&stored, &measures)?),
            (ASSAY_WINDOW, measure_table(&stored, &assay_window(&stored.wells, &separations))?),
            (SEPARATION, separation_table(&stored, &separations)?),
        ];
        Ok(StageOutput { tables, ..StageOutput::default() })
    }
}

/// A plate's wells, by their part in the measures.
struct PlateLayout<'a> {
    all: &'a [WellFacts],
    negative: Vec<usize>,
    positive: Vec<usize>,
    /// The wells that are no kind of control. Controls have plate columns of their own, and would pass for a pattern.
    samples: Vec<usize>,
    /// For each of [`PATTERNS`], each sample's class.
    classes: [Vec<u8>; 3],
}

/// What one feature's well means say of a plate.
struct FeatureQuality {
    feature: usize,
    /// log₁₀ p of each of [`PATTERNS`].
    patterns: [Option<f64>; 3],
    control_spread: Option<f64>,
    separation: Option<Separation>,
}

impl<'a> PlateLayout<'a> {
    fn new(all: &'a [WellFacts]) -> Self {
        let wells =
            |is: fn(&WellFacts) -> bool| all.iter().positions(|well| is(well) && !well.is_excluded).collect_vec();
        let samples = wells(|well| !well.is_control && !well.is_positive_control);
        let ends = |of: fn(&WellFacts) -> u8| all.iter().map(of).minmax().into_option().map_or([0; 2], <[u8; 2]>::from);
        let (rows, columns) = (ends(|well| well.row), ends(|well| well.column));
        let class = |of: &dyn Fn(&WellFacts) -> u8| samples.iter().map(|&well| of(&all[well])).collect_vec();
        let classes = [
            class(&|well| (rows.contains(&well.row) || columns.contains(&well.column)).into()),
            class(&|well| well.row),
            class(&|well| well.column),
        ];
        Self {
            all,
            negative: wells(|well| well.is_control),
            positive: wells(|well| well.is_positive_control),
            samples,
            classes,
        }
    }

    fn judge(&self, feature: usize, values: &[f64]) -> FeatureQuality {
        let pick = |wells: &[usize]| wells.iter().map(|&well| values[well]).collect_vec();
        let ranks = Ranks::of(pick(&self.samples).into_iter());
        let negative = pick(&self.negative);
        let spread =
            standard_deviation(&negative).zip(standard_deviation(values)).map(|(controls, plate)| controls / plate);
        FeatureQuality {
            feature,
            patterns: self.classes.each_ref().map(|classes| Some(ranks.test(classes)?.log10_p)),
            control_spread: spread.filter(|ratio| ratio.is_finite()),
            separation: Separation::of(&pick(&self.positive), &negative),
        }
    }

    fn counts(&self) -> Vec<Measure> {
        let cells = |wells: &[usize]| wells.iter().map(|&well| self.all[well].cells as f64).collect_vec();
        let all = cells(&[&self.negative[..], &self.positive, &self.samples].concat());
        let negative = cells(&self.negative);
        let on_edge = |is_on: u8| {
            median(
                cells(&self.samples)
                    .into_iter()
                    .zip(&self.classes[0])
                    .filter(|(_, class)| **class == is_on)
                    .map(|(cells, _)| cells),
            )
        };
        let measures = [
            ("wells", Some(all.len() as f64)),
            ("empty_wells", Some(all.iter().filter(|&&cells| cells == 0.0).count() as f64)),
            ("cells", Some(all.iter().sum())),
            ("median_cells", median(all)),
            ("control_wells", Some(negative.len() as f64)),
            ("control_median_cells", median(negative.iter().copied())),
            ("control_cells_cv", coefficient_of_variation(&negative)),
            (
                "edge_cells_ratio",
                on_edge(1).zip(on_edge(0)).map(|(edge, inner)| edge / inner).filter(|ratio| ratio.is_finite()),
            ),
        ];
        measures.into_iter().map(|(name, value)| Measure::new(name, value)).collect()
    }
}

fn judge_features(file: &PlateFile, wells: &Range<usize>, layout: &PlateLayout) -> Result<Vec<FeatureQuality>> {
    let of_row_group = |row_group| {
        let rows = file.read(row_group)?;
        let means = rows.columns[0].as_primitive::<Float64Type>().values();
        let mut cells = rows.wells.iter().zip(means);
        let judge = |same: &[u32]| {
            let mut values = vec![f64::NAN; wells.len()];
            cells.by_ref().take(same.len()).for_each(|(&well, &mean)| values[well as usize - wells.start] = mean);
            layout.judge(same[0] as usize, &values)
        };
        Ok(rows.features.chunk_by(|a, b| a == b).map(judge).collect_vec())
    };
    let row_groups: Vec<_> = (0..file.row_groups()).into_par_iter().map(of_row_group).collect::<Result<_>>()?;
    Ok(row_groups.into_iter().flatten().sorted_by_key(|quality| quality.feature).collect())
}

fn of_features(features: &[FeatureQuality]) -> Vec<Measure> {
    let pattern = |(index, name): (usize, &'static str)| {
        let tests =
            features.iter().filter_map(|feature| Some((feature.patterns[index]?, feature.feature))).collect_vec();
        let showing = tests.iter().filter(|(log10_p, _)| *log10_p < ALPHA.log10());
        let worst = showing.clone().min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, feature)| *feature);
        Measure {
            name,
            value: (!tests.is_empty()).then(|| showing.count() as f64 / tests.len() as f64),
            feature: worst,
        }
    };
    let spread = Measure::new("control_spread", median(features.iter().filter_map(|feature| feature.control_spread)));
    [spread].into_iter().chain(PATTERNS.into_iter().enumerate().map(pattern)).collect()
}
