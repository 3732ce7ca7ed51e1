//! Estimates the noise from the controls and the replicates.

use itertools::{Itertools, izip};
use ndarray::{Array1, aview1};
use rayon::prelude::*;

use super::{BlockNoise, MIN_VARIANCE, Noise, WeightedSquares};
use crate::plate_model::block::WellBlock;
use crate::plate_model::corrected::Corrected;
use crate::plate_model::method::Baselines;
use crate::plate_model::values::{Measure, StorageError};
use crate::plate_model::well::WellRole;
use crate::subsample::evenly;

/// In one measure, a block is presumed to be as noisy as in all its measures, with the weight of this many wells.
const PRIOR_WELLS: f32 = 10.0;

/// Replicates are presumed to be as noisy as the controls, with the weight of this many wells.
const PRIOR_REPLICATES: f32 = 4.0;

/// A control says nothing of the noise if its baseline adds this many times a well's variance.
const MAX_ADDED_VARIANCE: f64 = 8.0;

/// At most this many wells of a block are compared, each with at most `MAX_REPLICATES` of its replicates. More would
/// add little but time.
const MAX_COMPARED_WELLS: usize = 128;
const MAX_REPLICATES: usize = 8;

impl Noise {
    pub fn fit(corrected: &Corrected) -> Result<Self, StorageError> {
        let model = corrected.model;
        let width = corrected.values.width();
        let total = |blocks: &[WeightedSquares]| blocks.iter().fold(WeightedSquares::new(width), WeightedSquares::plus);
        let between = |block: &WellBlock| replicate_squares(corrected, block);
        let of_replicates: Vec<WeightedSquares> = model.blocks.par_iter().map(between).collect::<Result<_, _>>()?;
        let replicates = total(&of_replicates);

        let has_replicates = replicates.df.iter().any(|&df| df >= PRIOR_REPLICATES);
        let is_yardstick =
            (0..model.wells.len()).map(|well| is_yardstick(corrected, well, has_replicates)).collect_vec();
        let of_controls = model.blocks.par_iter().map(|block| yardstick_squares(corrected, block, &is_yardstick));
        let of_controls: Vec<WeightedSquares> = of_controls.collect::<Result<_, _>>()?;
        let controls = total(&of_controls);

        let control_variances = controls.variances();
        let replicate_variances = replicates.variances();
        let prior = controls.df.mapv(|df| df.min(PRIOR_REPLICATES));
        let drawn = (&replicates.sums + &prior * control_variances.mapv(|variance| variance.max(0.0)))
            / (&replicates.df + &prior);
        let totals = izip!(&control_variances, &drawn).map(|(of_controls, own)| of_controls.max(*own)).collect_vec();
        let of_block = |(block, controls, replicates): (&WellBlock, &WeightedSquares, &WeightedSquares)| {
            let relative = controls.relative_to(&control_variances).plus(&replicates.relative_to(&replicate_variances));
            let sampling = sampling_variances(corrected, block);
            let variances = block_variances(corrected, &totals, &relative, sampling.as_deref());
            BlockNoise { variances, factor: relative.factor().into(), relative, sampling }
        };
        let blocks = izip!(&model.blocks, &of_controls, &of_replicates).map(of_block).collect_vec();

        let inverse_sds = (0..width).map(|measure| typical_inverse_sd(&blocks, measure)).collect_vec();
        let shares = izip!(&control_variances, &drawn).map(|(of_controls, own)| f64::from(of_controls / own));
        let shares = shares.filter(|share| share.is_finite()).collect_vec();
        Ok(Self {
            is_testable: inverse_sds.iter().map(|&inverse| inverse > 0.0).collect(),
            positional_shares: izip!(&totals, &drawn).map(|(total, own)| (1.0 - own / total).max(0.0)).collect(),
            replicate_excess: Some(shares.len() as f64 / shares.iter().sum::<f64>())
                .filter(|excess| excess.is_finite())
                .unwrap_or(1.0)
                .max(1.0),
            spare_wells: (&controls.df + &replicates.df).fold(0.0, |most, &df| f64::from(df).max(most)),
            of_replicates: drawn * replicates.df.mapv(|df| if df > 0.0 { 1.0 } else { f32::NAN }),
            inverse_sds,
            is_yardstick,
            controls,
            blocks,
        })
    }

    /// The inverse of each standard deviation of a well that lies at `distances`; 0 in a measure that has no noise.
    pub fn inverse_sds_of(&self, corrected: &Corrected, well: usize, distances: &[f32]) -> Vec<f32> {
        let block = &self.blocks[corrected.model.block_of[well]];
        let is_evidence = self.is_yardstick[well] && corrected.model.failures[well].is_none();
        let mut variances =
            if is_evidence { self.without(corrected, well, distances) } else { block.variances.clone() };
        let extra = (corrected.precision(well).recip() - 1.0) as f32;
        for (measure, variance) in variances.iter_mut().enumerate() {
            // Where it is not known how much of the noise is that of sampling, all may be.
            let sampling = block.sampling.as_ref().map_or(*variance, |sampling| sampling[measure]);
            *variance = if *variance > MIN_VARIANCE { (*variance + extra * sampling).sqrt().recip() } else { 0.0 };
        }
        variances
    }

    /// A block's variances as they would be without one of its controls, which is then judged as a sample would be.
    fn without(&self, corrected: &Corrected, well: usize, distances: &[f32]) -> Vec<f32> {
        let block = &self.blocks[corrected.model.block_of[well]];
        let mut own = WeightedSquares::new(distances.len());
        add_control(corrected, well, distances, &mut own);
        let less = WeightedSquares { sums: -own.sums, df: -own.df };
        let relative = less.relative_to(&self.controls.variances()).plus(&block.relative);
        let of_others = less.plus(&self.controls).variances();
        let totals = of_others.iter().zip(&self.of_replicates).map(|(others, own)| others.max(*own)).collect_vec();
        block_variances(corrected, &totals, &relative, block.sampling.as_deref())
    }
}

/// Whether a well is a yardstick: one whose distance from its baseline counts as noise.
fn is_yardstick(corrected: &Corrected, well: usize, has_replicates: bool) -> bool {
    let model = corrected.model;
    match model.wells[well].role {
        // Controls that are measured from a library also differ by whatever sets each plate's library apart.
        WellRole::Control => {
            let is_measured_from_library =
                corrected.borrows_controls(well) && model.blocks[model.block_of[well]].has_library;
            corrected.errors[well].variance < MAX_ADDED_VARIANCE && !(has_replicates && is_measured_from_library)
        }
        WellRole::Sample => {
            model.method.baselines == Baselines::Samples && !has_replicates && model.excesses[well] <= 1.0
        }
        WellRole::Bystander => false,
    }
}

fn yardstick_squares(
    corrected: &Corrected,
    block: &WellBlock,
    is_yardstick: &[bool],
) -> Result<WeightedSquares, StorageError> {
    let mut squares = WeightedSquares::new(corrected.values.width());
    for well in corrected.model.sound(&block.wells).into_iter().filter(|&well| is_yardstick[well]) {
        add_control(corrected, well, &corrected.distances(well)?, &mut squares);
    }
    Ok(squares)
}

/// One over the root of a measure's mean variance in the blocks where it varies; 0 if it does in none.
fn typical_inverse_sd(blocks: &[BlockNoise], measure: usize) -> f32 {
    let known = blocks.iter().map(|block| block.variances[measure]).filter(|&variance| variance > MIN_VARIANCE);
    let (sum, count) = known.fold((0.0, 0.0), |(sum, count), variance| (sum + variance, count + 1.0));
    if count > 0.0 { f32::sqrt(count / sum) } else { 0.0 }
}

fn add_control(corrected: &Corrected, well: usize, distances: &[f32], squares: &mut WeightedSquares) {
    let added = corrected.errors[well].variance;
    squares.add(distances, corrected.precision(well).recip() + added, (1.0 + added).recip());
}

/// The squared distances of a block's wells from their replicates, wherever those lie. Only the wells that
/// `PlateModel::shows_noise` marks are used.
fn replicate_squares(corrected: &Corrected, block: &WellBlock) -> Result<WeightedSquares, StorageError> {
    let model = corrected.model;
    let shows_noise =
        |&well: &usize| model.shows_noise[well] && model.failures[well].is_none() && model.changes[well].is_some();
    let from_library = |well: usize| {
        let distances = Array1::from(corrected.distances(well)?);
        Ok::<_, StorageError>(distances - aview1(corrected.to_library(well)))
    };
    let has_replicates = |&well: &usize| model.replicates_of[well].is_some_and(|set| model.replicates[set].len() > 1);
    let wells = block.wells.iter().copied().filter(shows_noise).filter(has_replicates).collect_vec();
    let mut squares = WeightedSquares::new(corrected.values.width());
    for well in evenly(&wells, MAX_COMPARED_WELLS) {
        let set = model.replicates_of[well].map_or(&[][..], |set| &model.replicates[set]);
        let others =
            evenly(set, MAX_REPLICATES).into_iter().filter(|other| *other != well && shows_noise(other)).collect_vec();
        let share = (others.len() as f64).recip();
        let mut distances = from_library(well)?;
        let mut variance = corrected.precision(well).recip();
        for &other in &others {
            distances.scaled_add(-share as f32, &from_library(other)?);
            variance += share * share / corrected.precision(other);
        }
        if !others.is_empty() {
            let kept = 1.0 - corrected.errors[well].leverage;
            squares.add(distances.as_slice().unwrap_or_default(), variance * kept, kept / (1.0 + share));
        }
    }
    Ok(squares)
}

/// The variance that sampling the cells of a usual well gives each measure, if that is known.
fn sampling_variances(corrected: &Corrected, block: &WellBlock) -> Option<Vec<f32>> {
    let of_cells = match corrected.measures() {
        // On their scales, a percent and a count each have a variance of about 1/n among n cells.
        [Measure::Percent] => &[1.0][..],
        [Measure::Count] if corrected.is_amount() => &[1.0][..],
        _ => corrected.values.cell_variances.get(&(block.plate, block.group))?,
    };
    (block.usual_cells > 0.0).then(|| of_cells.iter().map(|variance| variance / block.usual_cells as f32).collect())
}

/// A block's variances, from the screen's `totals` and its own `relative` evidence. None is below that of `sampling`.
fn block_variances(
    corrected: &Corrected,
    totals: &[f32],
    relative: &WeightedSquares,
    sampling: Option<&[f32]>,
) -> Vec<f32> {
    let factor = relative.factor();
    let of_measures = izip!(totals, &relative.sums, &relative.df);
    let mut variances =
        of_measures.map(|(total, sum, df)| total * (sum + PRIOR_WELLS * factor) / (df + PRIOR_WELLS)).collect_vec();
    for floors in [sampling.unwrap_or_default(), &corrected.scales.least_variances] {
        variances.iter_mut().zip(floors).for_each(|(variance, &least)| *variance = variance.max(least));
    }
    variances
}
