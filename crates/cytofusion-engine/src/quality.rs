//! Whether each plate can be trusted: the tables `plate_qc` and `separation`.

use std::ops::Range;

use arrow::array::{AsArray, Float64Array, RecordBatch, StringArray};
use arrow::datatypes::Float64Type;
use cytofusion_screen::Result;
use cytofusion_stats::median;
use cytofusion_stats::quality::{Ranks, Separation, coefficient_of_variation, standard_deviation};
use itertools::Itertools;
use rayon::prelude::*;

use crate::stored::{PlateFile, Stored, WellFacts};
use crate::tables::{PLATE_QC, SEPARATION, WellTable, batch, optional, required};

/// A feature shows a pattern below this p-value, as one in a hundred does by chance.
const ALPHA: f64 = 0.01;

const PATTERNS: [&str; 3] = ["edge_effect", "row_effect", "column_effect"];

/// A plate's wells, by their part in the measures.
struct Layout<'a> {
    all: &'a [WellFacts],
    negative: Vec<usize>,
    positive: Vec<usize>,
    /// Controls have columns of their own, and would pass for a pattern.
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

/// A measure's name and value, and the feature that it is about.
type Measure = (&'static str, Option<f64>, Option<usize>);

impl<'a> Layout<'a> {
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
        let (ranks, negative) = (Ranks::of(pick(&self.samples).into_iter()), pick(&self.negative));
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
        let (all, negative) =
            (cells(&[&self.negative[..], &self.positive, &self.samples].concat()), cells(&self.negative));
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
        measures.into_iter().map(|(name, value)| (name, value, None)).collect()
    }
}

fn judge_features(file: &PlateFile, wells: &Range<usize>, layout: &Layout) -> Result<Vec<FeatureQuality>> {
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
        (name, (!tests.is_empty()).then(|| showing.count() as f64 / tests.len() as f64), worst)
    };
    let spread = ("control_spread", median(features.iter().filter_map(|feature| feature.control_spread)), None);
    [spread].into_iter().chain(PATTERNS.into_iter().enumerate().map(pattern)).collect()
}

/// All that can be said of each plate without the hit calls.
pub(crate) struct Quality {
    plates: Vec<(usize, Vec<Measure>)>,
    /// By plate and feature.
    separations: Vec<(usize, usize, Separation)>,
}

pub(crate) fn judge(stored: &Stored) -> Result<Quality> {
    let judge = |file: Result<PlateFile>| {
        let file = file?;
        let wells = &stored.wells.plates[file.plate].1;
        let layout = Layout::new(&stored.wells.facts[wells.clone()]);
        let features = judge_features(&file, wells, &layout)?;
        let measures = [layout.counts(), of_features(&features)];
        let separations =
            features.iter().filter_map(|feature| Some((file.plate, feature.feature, feature.separation?)));
        Ok(((file.plate, measures.concat()), separations.collect_vec()))
    };
    let (plates, separations): (Vec<_>, Vec<_>) =
        stored.plate_files(WellTable::Means.name(), &["mean"]).map(judge).collect::<Result<_>>()?;
    Ok(Quality { plates, separations: separations.concat() })
}

pub(crate) fn tables(
    stored: &Stored,
    quality: Quality,
    replicate_agreement: &[Option<f64>],
) -> Result<[(&'static str, RecordBatch); 2]> {
    let Quality { mut plates, separations } = quality;
    for (plate, measures) in &mut plates {
        measures.push(("replicate_agreement", replicate_agreement[*plate], None));
    }

    // One feature for the whole screen: each plate's own best of a thousand would flatter it.
    let by_feature = separations.iter().map(|(_, feature, separation)| (*feature, separation.z_prime)).into_group_map();
    let medians =
        by_feature.into_iter().filter_map(|(feature, z_primes)| Some((z_primes.len(), median(z_primes)?, feature)));
    let best =
        medians.max_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)).then(b.2.cmp(&a.2))).map(|(.., feature)| feature);
    let of_best = separations.iter().filter(|(_, feature, _)| Some(*feature) == best).collect_vec();
    for (plate, measures) in
        plates.iter_mut().filter(|_| stored.wells.facts.iter().any(|well| well.is_positive_control))
    {
        let separation = of_best.iter().find(|(own, ..)| own == plate).map(|(.., separation)| separation);
        measures.extend([
            ("z_prime", separation.map(|own| own.z_prime), best),
            ("ssmd", separation.map(|own| own.ssmd), best),
        ]);
    }

    let plate_name = |plate: usize| &stored.wells.plates[plate].0;
    let rows =
        plates.iter().flat_map(|(plate, measures)| measures.iter().map(|measure| (*plate, measure))).collect_vec();
    let plate_qc = batch([
        required("plate", StringArray::from_iter_values(rows.iter().map(|(plate, _)| plate_name(*plate)))),
        required("measure", StringArray::from_iter_values(rows.iter().map(|(_, measure)| measure.0))),
        optional("value", rows.iter().map(|(_, measure)| measure.1).collect::<Float64Array>()),
        optional(
            "feature",
            rows.iter().map(|(_, measure)| Some(&stored.features[measure.2?])).collect::<StringArray>(),
        ),
    ]);
    let separation = batch([
        required("plate", StringArray::from_iter_values(separations.iter().map(|row| plate_name(row.0)))),
        required("feature", StringArray::from_iter_values(separations.iter().map(|row| &stored.features[row.1]))),
        required("z_prime", Float64Array::from_iter_values(separations.iter().map(|row| row.2.z_prime))),
        required("ssmd", Float64Array::from_iter_values(separations.iter().map(|row| row.2.ssmd))),
    ]);
    Ok([(PLATE_QC, plate_qc?), (SEPARATION, separation?)])
}
