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

use self::separation::{assay_window, best_kinds, separation_table};
use super::measures::{ASSAY_WINDOW, PLATE_PATTERNS, PlateMeasure, measure_table};
use crate::design::positive_controls::{Window, kinds};
use crate::stages::stage::{Stage, StageInputs, StageOutput};

/// A feature shows a pattern below this p-value, as one in a hundred does by chance.
const ALPHA: f64 = 0.01;

const PATTERNS: [&str; 3] = ["edge_effect", "row_effect", "column_effect"];

const SEPARATION: &str = "separation";

pub(crate) struct PlatePatternStage;

impl Stage for PlatePatternStage {
    const NAME: &str = PLATE_PATTERNS;
    const READS: &[&str] = &[STABILITY, WellTable::Means.name()];
    const WRITES: &[&str] = &[SEPARATION];
    const INTERMEDIATES: &[&str] = &[PLATE_PATTERNS, ASSAY_WINDOW];

    /// The columns that make treatments, and so kinds of positive control.
    type Settings = Vec<String>;

    fn settings(config: &Config) -> Vec<String> {
        config.replicate_columns()
    }

    fn run(treatment: &Vec<String>, inputs: &StageInputs) -> Result<StageOutput> {
        let stored = inputs.stored()?;
        let kinds = kinds(&stored.wells, treatment)?;
        let kind_of = kinds.of_wells(stored.wells.facts.len());
        let judge = |plate: usize| {
            inputs.run.resources.cancellation.check()?;
            let wells = &stored.wells.plates[plate].1;
            let layout = PlateWellSets::new(&stored.wells.facts[wells.clone()], &kind_of[wells.clone()]);
            let file = stored.plate_file(WellTable::Means, &["mean"], plate)?;
            let features = file.map(|file| judge_features(&file, wells, &layout)).transpose()?.unwrap_or_default();
            let measures = layout.counts().into_iter().chain(of_features(&features)).map(|measure| (plate, measure));
            let windows = features.iter().flat_map(|own| {
                own.separations.iter().map(|&(kind, separation)| (own.feature, Window { plate, kind, separation }))
            });
            Ok((measures.collect_vec(), windows.collect_vec()))
        };
        let (measures, windows): (Vec<_>, Vec<_>) =
            (0..stored.wells.plates.len()).into_par_iter().map(judge).collect::<Result<_>>()?;
        let measures = measures.into_iter().flatten().collect_vec();
        let separations = best_kinds(windows.concat());
        let tables = vec![
            (PLATE_PATTERNS, measure_table(&stored, &measures)?),
            (ASSAY_WINDOW, measure_table(&stored, &assay_window(&stored.wells, &separations))?),
            (SEPARATION, separation_table(&stored, &separations, &kinds)?),
        ];
        Ok(StageOutput { tables, ..StageOutput::default() })
    }
}

/// A plate's wells, by their part in the measures.
struct PlateWellSets<'a> {
    all: &'a [WellFacts],
    negative: Vec<usize>,
    /// The wells of each kind of positive control.
    positive: Vec<(usize, Vec<usize>)>,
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
    /// The separation of each kind of positive control from the negative ones.
    separations: Vec<(usize, Separation)>,
}

impl<'a> PlateWellSets<'a> {
    fn new(all: &'a [WellFacts], kinds: &[Option<usize>]) -> Self {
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
        let positive = kinds.iter().enumerate().filter_map(|(well, &kind)| Some((kind?, well)));
        Self {
            all,
            negative: wells(|well| well.is_control),
            positive: positive.into_group_map().into_iter().sorted().collect(),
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
        let separate = |(kind, wells): &(usize, Vec<usize>)| Some((*kind, Separation::of(&pick(wells), &negative)?));
        FeatureQuality {
            feature,
            patterns: self.classes.each_ref().map(|classes| Some(ranks.test(classes)?.log10_p)),
            control_spread: spread.filter(|ratio| ratio.is_finite()),
            separations: self.positive.iter().filter_map(separate).collect(),
        }
    }

    fn counts(&self) -> Vec<PlateMeasure> {
        let cells =
            |wells: &[usize]| wells.iter().map(|&well| self.all[well].count().unwrap_or(f64::NAN)).collect_vec();
        let all = cells(&self.all.iter().positions(|well| !well.is_excluded && !well.is_blank).collect_vec());
        let negative = cells(&self.negative);
        let is_counted = self.all.iter().all(|well| well.count().is_some());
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
            ("cells", Some(all.iter().sum::<f64>()).filter(|cells| cells.is_finite())),
            ("median_cells", median(all).filter(|_| is_counted)),
            ("control_wells", Some(negative.len() as f64)),
            ("control_median_cells", median(negative.iter().copied()).filter(|_| is_counted)),
            ("control_cells_cv", coefficient_of_variation(&negative)),
            (
                "edge_cells_ratio",
                on_edge(1).zip(on_edge(0)).map(|(edge, inner)| edge / inner).filter(|ratio| ratio.is_finite()),
            ),
        ];
        measures.into_iter().map(|(name, value)| PlateMeasure::new(name, value)).collect()
    }
}

fn judge_features(file: &PlateFile, wells: &Range<usize>, layout: &PlateWellSets) -> Result<Vec<FeatureQuality>> {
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

fn of_features(features: &[FeatureQuality]) -> Vec<PlateMeasure> {
    let pattern = |(index, name): (usize, &'static str)| {
        let tests =
            features.iter().filter_map(|feature| Some((feature.patterns[index]?, feature.feature))).collect_vec();
        let showing = tests.iter().filter(|(log10_p, _)| *log10_p < ALPHA.log10());
        let worst = showing.clone().min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, feature)| *feature);
        PlateMeasure {
            name,
            value: (!tests.is_empty()).then(|| showing.count() as f64 / tests.len() as f64),
            feature: worst,
        }
    };
    let spread =
        PlateMeasure::new("control_spread", median(features.iter().filter_map(|feature| feature.control_spread)));
    [spread].into_iter().chain(PATTERNS.into_iter().enumerate().map(pattern)).collect()
}
