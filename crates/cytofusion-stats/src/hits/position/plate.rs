//! What the search for patterns knows of a plate before it starts.

use std::collections::HashMap;

use itertools::Itertools;
use ndarray::Array2;

use crate::hits::method::MIN_LIBRARY_FAMILIES;
use crate::hits::profile::Profiles;
use crate::hits::sketch::{Sketch, WIDTH};
use crate::hits::well::{TestedWell, WellRole};
use crate::quantiles::median;

/// A pattern in one feature is lost in a sketch, so the coordinates in which neighbours agree most are searched too.
const EXTRA_COORDINATES: usize = 4;

/// A normal distribution's standard deviation over its mean absolute deviation.
const SD_OF_MEAN_DEVIATION: f64 = 1.2533;

pub(crate) struct Plate<'a> {
    pub wells: &'a [&'a TestedWell],
    /// The role of the wells that are surest to be inactive.
    pub reference_role: WellRole,
    pub has_library: bool,
    pub typical_cells: f64,
    /// The inverse of each well's variance, scaled so that a well with the typical number of cells has 1.
    pub precisions: Vec<f64>,
    /// Each well's weight in a fit: its precision, or less if its family has far more wells than others have.
    pub weights: Vec<f32>,
    /// For each tested coordinate, a robust standard deviation among wells of typical size.
    pub scales: Vec<f32>,
    /// The pairs of adjacent wells of one role and different families.
    neighbours: Vec<[usize; 2]>,
}

/// What counts as one independent observation: a whole family of samples, or a single control well.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unit {
    Family(usize),
    Control(usize),
}

impl<'a> Plate<'a> {
    pub fn new(wells: &'a [&'a TestedWell], profiles: &Profiles) -> Self {
        let has_controls = wells.iter().any(|well| well.role == WellRole::Control);
        let reference_role = if has_controls { WellRole::Control } else { WellRole::Sample };
        let families = wells.iter().filter(|well| well.role == WellRole::Sample).map(|well| well.family).unique();
        let cells = wells.iter().filter(|well| well.role == reference_role).map(|well| well.cells as f64);
        let mut plate = Self {
            wells,
            reference_role,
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

    pub fn in_role(&self, role: WellRole) -> impl Iterator<Item = usize> + Clone {
        self.wells.iter().positions(move |well| well.role == role)
    }

    pub fn pick<T: Copy>(&self, values: &[T], role: WellRole) -> Vec<T> {
        self.in_role(role).map(|well| values[well]).collect()
    }

    /// The effective number of independent wells among these `(well, weight)` pairs, where the samples of a family
    /// count as one.
    pub fn independent_wells(&self, weights: impl Iterator<Item = (usize, f64)>) -> f64 {
        let family = |well: usize| match self.wells[well].role {
            WellRole::Control => Unit::Control(well),
            _ => Unit::Family(self.wells[well].family),
        };
        let mut by_family = weights.map(|(well, weight)| (family(well), weight)).collect_vec();
        by_family.sort_by_key(|&(family, _)| family);
        let totals = by_family.chunk_by(|a, b| a.0 == b.0).map(|same| same.iter().map(|one| one.1).sum::<f64>());
        let (sum, squares) = totals.fold((0.0, 0.0), |(sum, squares), total| (sum + total, squares + total * total));
        sum * sum / squares.max(f64::MIN_POSITIVE)
    }

    /// Lowers the weights of unusually large families, so that a column of unlabelled positive controls does not pass
    /// for a pattern.
    fn weigh_families(&self) -> Vec<f32> {
        let sizes = self.in_role(WellRole::Sample).map(|well| self.wells[well].family).counts();
        let typical_size = median(sizes.values().map(|&size| size as f64)).unwrap_or(1.0);
        let share = |well: &TestedWell| {
            if well.role == WellRole::Sample { (typical_size / sizes[&well.family] as f64).min(1.0) } else { 1.0 }
        };
        self.wells.iter().zip(&self.precisions).map(|(well, precision)| (precision * share(well)) as f32).collect()
    }

    /// Each well's precision, given that a typical well's variance is `overdispersion` times what sampling its cells
    /// would give.
    fn precisions_at(&self, overdispersion: f64) -> Vec<f64> {
        let sampling = |well: &TestedWell| (self.typical_cells / well.cells as f64).max(0.5);
        self.wells.iter().map(|well| overdispersion / (overdispersion - 1.0 + sampling(well))).collect()
    }

    /// Estimates each coordinate's noise in two ways and takes the smaller. Differences between neighbours are inflated
    /// by active wells, and differences between controls by position.
    fn measure_scales(&self, profiles: &Profiles) -> Vec<f32> {
        let controls = self.in_role(WellRole::Control).collect_vec();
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

    /// The values that are searched for patterns: the sketches and then the extra coordinates, with a column for each
    /// well.
    pub(super) fn values_to_search(&self, sketches: &[Sketch], profiles: &Profiles) -> Array2<f32> {
        let agreement = |row: usize| {
            let values = profiles.values.row(row);
            let centre = values.mean().unwrap_or(0.0);
            let limit = 2.0 * self.scales[row];
            let clipped = values.iter().map(|value| (value - centre).clamp(-limit, limit)).collect_vec();
            let products: f32 = self.neighbours.iter().map(|&[a, b]| clipped[a] * clipped[b]).sum();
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

fn neighbours(wells: &[&TestedWell]) -> Vec<[usize; 2]> {
    let places: HashMap<(u8, u8), usize> = wells.iter().map(|well| well.position()).zip(0..).collect();
    let mut pairs = Vec::new();
    for (index, well) in wells.iter().enumerate().filter(|(_, well)| well.role != WellRole::Bystander) {
        for next in [(well.row.wrapping_add(1), well.column), (well.row, well.column.wrapping_add(1))] {
            let Some(&other) = places.get(&next) else { continue };
            if wells[other].role == well.role && (well.role == WellRole::Control || wells[other].family != well.family)
            {
                pairs.push([index, other]);
            }
        }
    }
    pairs
}
