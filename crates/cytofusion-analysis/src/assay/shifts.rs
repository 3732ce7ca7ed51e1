//! Each well's change over all features, in a form that is linear in the share of cells that respond.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use cytofusion_core::{Cancellation, Result, Spool};
use cytofusion_stats::hits::FeatureCounts;
use cytofusion_stats::normal_scores;
use cytofusion_stats::readouts::Site;
use cytofusion_store::{CountsQuery, StoredTables};
use itertools::Itertools;
use rayon::prelude::*;

use super::wells::Assay;

/// A well with fewer cells has no profile.
const MIN_CELLS: f64 = 5.0;

/// Wells' distances from their controls in each of some coordinates, kept on disk a plate at a time.
pub(crate) struct Shifts<'a> {
    assay: &'a Assay<'a>,
    pub width: usize,
    spool: Spool,
    /// Where the spool has each plate.
    starts: Vec<u64>,
    /// For each coordinate, the inverse of its standard deviation among controls; 0 if it does not vary.
    scales: Vec<f32>,
    has_profile: Vec<bool>,
    cancellation: Cancellation,
}

/// The profiles of one plate's wells, in standard deviations of control wells.
pub(crate) struct PlateShifts {
    values: Vec<f32>,
    first_well: usize,
    width: usize,
}

impl PlateShifts {
    /// The profile of a row of the table `wells`.
    pub fn of(&self, well: usize) -> &[f32] {
        &self.values[(well - self.first_well) * self.width..][..self.width]
    }
}

/// One coordinate of a plate's wells, and its controls' sum of squares with their degrees of freedom.
#[derive(Clone, Default)]
struct Coordinate {
    values: Vec<f32>,
    squares: f64,
    df: f64,
}

impl<'a> Shifts<'a> {
    /// Two coordinates for each feature of some results: the mean of its cells' normal scores, and of their squares.
    pub fn of_results(
        assay: &'a Assay<'a>,
        stored: &StoredTables,
        scratch: PathBuf,
        cancellation: &Cancellation,
    ) -> Result<Self> {
        let places = assay.wells.plates.iter().flat_map(|(_, wells)| (0..wells.len()).map(Some)).collect_vec();
        let read = |plate: usize, give: &(dyn Fn(usize, Vec<f64>) + Sync)| {
            let wells = assay.wells.plates[plate].1.len();
            let query = CountsQuery { plate, places: &places, wells, features: None, keeps_bad_fields: false };
            stored.visit_fine_counts(&query, &|feature, counts| {
                let [means, squares] = mean_scores(assay, plate, counts);
                give(2 * feature as usize, means);
                give(2 * feature as usize + 1, squares);
            })
        };
        Self::new(assay, 2 * stored.features.len(), scratch, cancellation, read)
    }

    /// `read` is called with each plate, and gives each coordinate's values in the plate's wells, from any thread.
    pub fn new(
        assay: &'a Assay<'a>,
        width: usize,
        scratch: PathBuf,
        cancellation: &Cancellation,
        read: impl Fn(usize, &(dyn Fn(usize, Vec<f64>) + Sync)) -> Result<()>,
    ) -> Result<Self> {
        let has_cells =
            |well: usize| assay.wells[well].cells > 0 && (assay.cells[well].is_nan() || assay.cells[well] >= MIN_CELLS);
        let has_profile =
            (0..assay.cells.len()).map(|well| has_cells(well) && assay.block_of[well].is_some()).collect_vec();
        let (spool, mut starts, mut noise) = (Spool::new(scratch), Vec::new(), vec![(0.0, 0.0); width]);
        for (plate, (_, wells)) in assay.wells.plates.iter().enumerate() {
            cancellation.check()?;
            let coordinates = Mutex::new(vec![Coordinate::default(); width]);
            read(plate, &|place, values| {
                let levelled = level(assay, plate, &values, &has_profile[wells.clone()]);
                coordinates.lock().unwrap_or_else(PoisonError::into_inner)[place] = levelled;
            })?;
            let coordinates = coordinates.into_inner().unwrap_or_else(PoisonError::into_inner);
            let mut rows = vec![0.0; wells.len() * width];
            rows.par_chunks_mut(width).enumerate().for_each(|(well, row)| {
                row.iter_mut()
                    .zip(&coordinates)
                    .for_each(|(slot, own)| *slot = own.values.get(well).copied().unwrap_or(0.0));
            });
            noise
                .iter_mut()
                .zip(&coordinates)
                .for_each(|(total, own)| *total = (total.0 + own.squares, total.1 + own.df));
            starts.push(spool.append(&rows)?);
        }
        let scale =
            |&(squares, df): &(f64, f64)| if squares > 1e-20 && df > 0.0 { (df / squares).sqrt() as f32 } else { 0.0 };
        let scales = noise.iter().map(scale).collect();
        Ok(Self { assay, width, spool, starts, scales, has_profile, cancellation: cancellation.clone() })
    }

    pub fn plate(&self, plate: usize) -> Result<PlateShifts> {
        self.cancellation.check()?;
        let wells = &self.assay.wells.plates[plate].1;
        let mut values = vec![0.0_f32; wells.len() * self.width];
        self.spool.read(self.starts[plate], &mut values)?;
        for row in values.chunks_mut(self.width) {
            row.iter_mut().zip(&self.scales).for_each(|(value, scale)| *value *= scale);
        }
        Ok(PlateShifts { values, first_well: wells.start, width: self.width })
    }

    pub fn has_profile(&self, well: usize) -> bool {
        self.has_profile[well]
    }

    /// A plate's wells that have a profile, and were not set aside.
    pub fn wells_on(&self, plate: usize) -> impl Iterator<Item = usize> + Clone {
        self.assay.wells.plates[plate].1.clone().filter(|&well| self.has_profile[well] && self.assay.is_sound(well))
    }
}

/// For each of a plate's wells, the mean of its cells' normal scores among the controls, and that of their squares.
fn mean_scores(assay: &Assay, plate: usize, counts: &FeatureCounts) -> [Vec<f64>; 2] {
    let wells = &assay.wells.plates[plate].1;
    let mut means = [(); 2].map(|()| vec![f64::NAN; wells.len()]);
    for block in assay.blocks.iter().filter(|block| block.plate == plate) {
        let own = || block.wells[..block.own].iter().copied();
        let has_controls = own().any(|well| assay.sites[well] == Site::Control);
        let mut pooled = Vec::new();
        let reference = own().filter(|&well| !has_controls || assay.sites[well] == Site::Control);
        counts.add_up(reference.map(|well| well - wells.start), &mut pooled);
        let scores = normal_scores(&pooled);
        for place in own().map(|well| well - wells.start) {
            let (mut cells, mut sum, mut squares) = (0.0, 0.0, 0.0);
            for (&count, score) in counts.of(place).iter().zip(&scores) {
                let count = f64::from(count);
                (cells, sum, squares) = (cells + count, sum + count * score, squares + count * score * score);
            }
            (means[0][place], means[1][place]) = (sum / cells, squares / cells);
        }
    }
    means
}

/// Levels one coordinate of a plate's wells. A missing value becomes that of the controls.
fn level(assay: &Assay, plate: usize, values: &[f64], has_profile: &[bool]) -> Coordinate {
    let wells = &assay.wells.plates[plate].1;
    let mut levelled = Coordinate { values: vec![0.0; wells.len()], ..Coordinate::default() };
    for block in assay.blocks.iter().filter(|block| block.plate == plate) {
        let value =
            |&well: &usize| Some(well.checked_sub(wells.start)?).filter(|&place| has_profile.get(place) == Some(&true));
        let mut own = block.wells.iter().map(|well| value(well).map_or(f64::NAN, |place| values[place])).collect_vec();
        let Some(found) = block.layout.level(&mut own) else { continue };
        let offset = found.library.map_or(0.0, |library| library.centre);
        for (&well, value) in block.wells[..block.own].iter().zip(own).filter(|(_, value)| value.is_finite()) {
            // Whatever sets a whole library apart from its controls is no effect of a sample.
            levelled.values[well - wells.start] =
                (value - if assay.wells[well].is_sample() { offset } else { 0.0 }) as f32;
        }
        (levelled.squares, levelled.df) = (levelled.squares + found.squares, levelled.df + found.df);
    }
    levelled
}

/// Adds `weight` times `profile` to `sum`.
pub(crate) fn add(sum: &mut [f32], profile: &[f32], weight: f64) {
    sum.iter_mut().zip(profile).for_each(|(sum, value)| *sum += weight as f32 * value);
}
