//! What a well is compared with: a weighted least-squares fit to some wells. It is their mean, unless
//! position is corrected for.

use std::collections::BTreeMap;

use ndarray::Array2;

use super::Well;

/// Rings further in than this are the plate's interior.
const RINGS: u8 = 3;

/// A pattern is fitted only with this many wells for each of its parameters.
const WELLS_PER_PARAMETER: usize = 3;

/// The weight, in wells, that holds an effect at zero where no well shows it.
const RIDGE: f64 = 0.05;

pub(super) struct Surface {
    pub wells: Vec<usize>,
    pub inverse: Array2<f64>,
    /// The covariance of the parameters: the part from sampling cells, and the part from whole wells.
    pub covariances: [Array2<f64>; 2],
}

pub(super) struct Surfaces {
    pub all: Vec<Surface>,
    pub places: Vec<Place>,
}

/// One well on its surface.
#[derive(Clone, Default)]
pub(super) struct Place {
    /// `None` if it has too few cells, or nothing to be compared with.
    pub surface: Option<usize>,
    /// The parameters that add up to its fitted value.
    pub parameters: Vec<usize>,
    /// In the fit; zero if it is left out.
    pub weight: f64,
}

impl Surfaces {
    pub fn fit(wells: &[Well], weights: &[f64], is_fitted: &dyn Fn(usize) -> bool, by_position: bool) -> Self {
        let mut members: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (index, well) in wells.iter().enumerate().filter(|(_, well)| well.cells > 1) {
            members.entry((well.group, by_position.then_some(well.plate))).or_default().push(index);
        }
        let mut surfaces = Self { all: Vec::new(), places: vec![Place::default(); wells.len()] };
        for members in members.into_values().filter(|members| members.iter().any(|&well| is_fitted(well))) {
            let positions: Vec<(u8, u8)> = members.iter().map(|&well| wells[well].position()).collect();
            let (count, parameters) =
                if by_position { patterns(&positions) } else { (1, vec![vec![0]; members.len()]) };
            for (&well, parameters) in members.iter().zip(parameters) {
                let weight = if is_fitted(well) { weights[well] } else { 0.0 };
                surfaces.places[well] = Place { surface: Some(surfaces.all.len()), parameters, weight };
            }
            let moments = |of: &dyn Fn(usize, f64) -> f64| {
                let mut sums = Array2::zeros((count, count));
                for &well in &members {
                    let Place { parameters, weight, .. } = &surfaces.places[well];
                    parameters.iter().for_each(|&a| parameters.iter().for_each(|&b| sums[[a, b]] += of(well, *weight)));
                }
                sums
            };
            let mut normal = moments(&|_, weight| weight);
            let ridge = RIDGE * normal[[0, 0]] / members.len() as f64;
            normal.diag_mut().iter_mut().skip(1).for_each(|effect| *effect += ridge);
            let inverse = inverse(normal);
            let noises = [
                moments(&|well, weight| weight * weight / wells[well].cells as f64),
                moments(&|_, weight| weight * weight),
            ];
            let covariances = noises.map(|noise| inverse.dot(&noise).dot(&inverse));
            surfaces.all.push(Surface { wells: members, inverse, covariances });
        }
        surfaces
    }
}

/// The number of parameters, and each well's: the mean, then as many of ring, column and row as the wells can bear.
fn patterns(positions: &[(u8, u8)]) -> (usize, Vec<Vec<usize>>) {
    let range = |of: fn(&(u8, u8)) -> u8| {
        (positions.iter().map(of).min().unwrap_or(0), positions.iter().map(of).max().unwrap_or(0))
    };
    let ((top, bottom), (left, right)) = (range(|position| position.0), range(|position| position.1));
    let ring =
        |(row, column): (u8, u8)| (row - top).min(bottom - row).min(column - left).min(right - column).min(RINGS);
    let patterns: [&dyn Fn((u8, u8)) -> u8; 3] = [&ring, &|(_, column)| column, &|(row, _)| row];

    let (mut count, mut parameters) = (1, vec![vec![0]; positions.len()]);
    for pattern in patterns {
        let mut levels: Vec<u8> = positions.iter().map(|&position| pattern(position)).collect();
        levels.sort_unstable();
        levels.dedup();
        if (count + levels.len()) * WELLS_PER_PARAMETER <= positions.len() {
            for (parameters, &position) in parameters.iter_mut().zip(positions) {
                parameters.push(count + levels.partition_point(|&level| level < pattern(position)));
            }
            count += levels.len();
        }
    }
    (count, parameters)
}

/// By Gauss and Jordan. The matrix is positive definite, so no pivot need be searched for.
fn inverse(mut matrix: Array2<f64>) -> Array2<f64> {
    for pivot in 0..matrix.nrows() {
        let scale = 1.0 / std::mem::replace(&mut matrix[[pivot, pivot]], 1.0);
        let row = &matrix.row(pivot) * scale;
        for (index, mut other) in matrix.rows_mut().into_iter().enumerate() {
            if index == pivot {
                other.assign(&row);
            } else {
                let factor = std::mem::take(&mut other[pivot]);
                other.scaled_add(-factor, &row);
            }
        }
    }
    matrix
}
