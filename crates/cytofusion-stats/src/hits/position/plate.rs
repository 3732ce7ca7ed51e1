//! What the search for patterns knows of a plate before it starts.

use std::collections::HashMap;

use itertools::Itertools;
use ndarray::Array2;

use crate::hits::profile::Profiles;
use crate::hits::sketch::{Sketch, WIDTH};
use crate::hits::{MIN_LIBRARY_FAMILIES, Role, Well};
use crate::median;

/// A pattern in one feature is lost in a sketch, so the coordinates in which neighbours agree most are searched too.
const EXTRA_COORDINATES: usize = 4;

/// A normal distribution's standard deviation over its mean absolute deviation.
const SD_OF_MEAN_DEVIATION: f64 = 1.2533;

pub(in crate::hits) struct Plate<'a> {
    pub wells: &'a [&'a Well],
    /// The role of the wells that are surest to be inactive.
    pub anchor: Role,
    pub has_library: bool,
    pub typical_cells: f64,
    /// Of each well, where one with the typical number of cells has 1.
    pub precisions: Vec<f64>,
    /// Of each well in a fit: its precision, or less if its family has far more wells than others have.
    pub weights: Vec<f32>,
    /// A robust standard deviation among such wells, for each tested coordinate.
    pub scales: Vec<f32>,
    /// The pairs of adjacent wells of one role and different families.
    neighbours: Vec<[usize; 2]>,
}

impl<'a> Plate<'a> {
    pub fn new(wells: &'a [&'a Well], profiles: &Profiles) -> Self {
        let has_controls = wells.iter().any(|well| well.role == Role::Control);
        let anchor = if has_controls { Role::Control } else { Role::Sample };
        let families = wells.iter().filter(|well| well.role == Role::Sample).map(|well| well.family).unique();
        let cells = wells.iter().filter(|well| well.role == anchor).map(|well| well.cells as f64);
        let mut plate = Self {
            wells,
            anchor,
            has_library: families.count() >= MIN_LIBRARY_FAMILIES,
            typical_cells: median(cells).unwrap_or(wells[0].cells as f64),
            precisions: Vec::new(),
            weights: Vec::new(),
            scales: Vec::new(),
            neighbours: neighbours(wells),
        };
        plate.precisions = plate.precisions_at(2.0);
        plate.scales = plate.measure_scales(profiles);
        let varying = plate.scales.iter().zip(&profiles.cell_variances).filter(|(_, variance)| **variance > 0.0);
        let ratios = varying.map(|(scale, variance)| f64::from(scale * scale / variance) * plate.typical_cells);
        plate.precisions = plate.precisions_at(median(ratios).unwrap_or(1.0).max(1.0));
        plate.weights = plate.weigh_families();
        plate
    }

    pub fn in_role(&self, role: Role) -> impl Iterator<Item = usize> + Clone {
        self.wells.iter().positions(move |well| well.role == role)
    }

    pub fn pick<T: Copy>(&self, values: &[T], role: Role) -> Vec<T> {
        self.in_role(role).map(|well| values[well]).collect()
    }

    /// How many independent wells bear these `(well, weight)`s, where the samples of a family count as one.
    pub fn independent_wells(&self, weights: impl Iterator<Item = (usize, f64)>) -> f64 {
        let family = |well: usize| match self.wells[well].role {
            Role::Control => Err(well),
            _ => Ok(self.wells[well].family),
        };
        let mut by_family = weights.map(|(well, weight)| (family(well), weight)).collect_vec();
        by_family.sort_by_key(|&(family, _)| family);
        let totals = by_family.chunk_by(|a, b| a.0 == b.0).map(|same| same.iter().map(|one| one.1).sum::<f64>());
        let (sum, squares) = totals.fold((0.0, 0.0), |(sum, squares), total| (sum + total, squares + total * total));
        sum * sum / squares.max(f64::MIN_POSITIVE)
    }

    /// A column of positive controls that nobody named as such must not pass for a pattern.
    fn weigh_families(&self) -> Vec<f32> {
        let sizes = self.in_role(Role::Sample).map(|well| self.wells[well].family).counts();
        let usual = median(sizes.values().map(|&size| size as f64)).unwrap_or(1.0);
        let share =
            |well: &Well| if well.role == Role::Sample { (usual / sizes[&well.family] as f64).min(1.0) } else { 1.0 };
        self.wells.iter().zip(&self.precisions).map(|(well, precision)| (precision * share(well)) as f32).collect()
    }

    /// `overdispersion` is a typical well's variance over what sampling its cells would give.
    fn precisions_at(&self, overdispersion: f64) -> Vec<f64> {
        let sampling = |well: &Well| (self.typical_cells / well.cells as f64).max(0.5);
        self.wells.iter().map(|well| overdispersion / (overdispersion - 1.0 + sampling(well))).collect()
    }

    /// Differences between neighbours are free of position but not of actives, and with controls it is
    /// the other way round. The smaller scale is the nearer to the noise.
    fn measure_scales(&self, profiles: &Profiles) -> Vec<f32> {
        let controls = self.in_role(Role::Control).collect_vec();
        let pair_weight = |&[a, b]: &[usize; 2]| (self.precisions[a].recip() + self.precisions[b].recip()).powf(-0.5);
        let pair_weights = self.neighbours.iter().map(|pair| pair_weight(pair) as f32).collect_vec();
        let scale = |(row, &cell_variance): (usize, &f32)| {
            let values = profiles.values.row(row);
            let differences = self.neighbours.iter().zip(&pair_weights);
            let differences: f32 = differences.map(|(&[a, b], weight)| (values[a] - values[b]).abs() * weight).sum();
            let of_neighbours = f64::from(differences) / self.neighbours.len() as f64;

            let count = controls.len() as f64;
            let centre = median(controls.iter().map(|&well| values[well].into())).filter(|_| count > 2.0);
            let of_controls = centre.map_or(f64::NAN, |centre| {
                let deviation = |&well: &usize| (f64::from(values[well]) - centre).abs() * self.precisions[well].sqrt();
                controls.iter().map(deviation).sum::<f64>() / count * (1.0 + 2.0 / count.sqrt())
            });
            let of_sampling = (f64::from(cell_variance) / self.typical_cells).sqrt();
            (SD_OF_MEAN_DEVIATION * of_neighbours.min(of_controls)).max(of_sampling) as f32
        };
        profiles.cell_variances.iter().enumerate().map(scale).collect()
    }

    /// The sketches and then the extra coordinates, with a column for each well.
    pub(super) fn values_to_search(&self, sketches: &[Sketch], profiles: &Profiles) -> Array2<f32> {
        let agreement = |row: usize| {
            let values = profiles.values.row(row);
            let centre = values.mean().unwrap_or(0.0);
            let limit = 2.0 * self.scales[row];
            let tamed = values.iter().map(|value| (value - centre).clamp(-limit, limit)).collect_vec();
            let products: f32 = self.neighbours.iter().map(|&[a, b]| tamed[a] * tamed[b]).sum();
            (products / (limit * limit), row)
        };
        let varying = (0..self.scales.len()).filter(|&row| self.scales[row] > 0.0);
        let extra = varying.map(agreement).k_largest_by(EXTRA_COORDINATES, |a, b| a.0.total_cmp(&b.0)).collect_vec();
        Array2::from_shape_fn((WIDTH + extra.len(), sketches.len()), |(row, well)| match row.checked_sub(WIDTH) {
            Some(place) => profiles.values[[extra[place].1, well]] / self.scales[extra[place].1],
            None => sketches[well].0[row],
        })
    }
}

fn neighbours(wells: &[&Well]) -> Vec<[usize; 2]> {
    let places: HashMap<(u8, u8), usize> = wells.iter().map(|well| well.position()).zip(0..).collect();
    let mut pairs = Vec::new();
    for (index, well) in wells.iter().enumerate().filter(|(_, well)| well.role != Role::Bystander) {
        for next in [(well.row.wrapping_add(1), well.column), (well.row, well.column.wrapping_add(1))] {
            let Some(&other) = places.get(&next) else { continue };
            if wells[other].role == well.role && (well.role == Role::Control || wells[other].family != well.family) {
                pairs.push([index, other]);
            }
        }
    }
    pairs
}
