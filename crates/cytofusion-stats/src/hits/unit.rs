//! A well or a treatment as a weighted sum of residuals, and where that sum's variance comes from.

use std::collections::BTreeMap;

use ndarray::Array1;

use super::Well;
use super::surface::Surfaces;

#[derive(Default)]
pub(super) struct Unit {
    /// Empty if it cannot be compared with anything.
    pub terms: Vec<Term>,
    /// What its well-to-well variance would gain, as a share, if wells at one position on different
    /// plates had all their noise in common.
    pub shared_position: f64,
}

pub(super) struct Term {
    pub well: usize,
    /// Of the well's residual in the sum.
    pub weight: f64,
    /// The square of what is left of that weight on the well's own shares, which may be part of the fit too.
    pub own: f64,
    /// The well's part of the other fitted wells' squared weights: each over its cells, and as they are.
    pub others: [f64; 2],
}

impl Term {
    /// Σ c² over the wells that it involves.
    pub fn squares(&self) -> f64 {
        self.own + self.others[1]
    }
}

impl Unit {
    pub fn new(members: &[usize], wells: &[Well], weights: &[f64], surfaces: &Surfaces) -> Self {
        let mut by_surface: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        members.iter().for_each(|&well| {
            surfaces.places[well]
                .surface
                .into_iter()
                .for_each(|surface| by_surface.entry(surface).or_default().push(well))
        });
        let heaviest = members.iter().map(|&well| weights[well]).fold(0.0, f64::max);

        let mut terms = Vec::new();
        // The reference is taken to lie at the same positions on every plate, and is kept under `None`.
        let mut by_position: BTreeMap<Option<(u8, u8)>, f64> = BTreeMap::new();
        for (surface, members) in by_surface {
            let (surface, place) = (&surfaces.all[surface], |well: usize| &surfaces.places[well]);
            let mut load = Array1::zeros(surface.inverse.nrows());
            members.iter().for_each(|&well| {
                place(well).parameters.iter().for_each(|&parameter| load[parameter] += weights[well] / heaviest)
            });
            let pull = surface.inverse.dot(&load);
            let through_fit = |well: usize| {
                place(well).weight * place(well).parameters.iter().map(|&parameter| pull[parameter]).sum::<f64>()
            };
            let mut others = surface.covariances.each_ref().map(|covariance| load.dot(&covariance.dot(&load)));
            for &well in &members {
                others[0] -= through_fit(well).powi(2) / wells[well].cells as f64;
                others[1] -= through_fit(well).powi(2);
            }
            // The unit is all that the surface was fitted to.
            if others[1] < 1e-6 * load[0].powi(2) / surface.wells.len() as f64 {
                continue;
            }
            *by_position.entry(None).or_default() += others[1].sqrt();
            for &well in &members {
                let weight = weights[well] / heaviest;
                let own = weight - through_fit(well);
                *by_position.entry(Some(wells[well].position())).or_default() += own;
                terms.push(Term {
                    well,
                    weight,
                    own: own * own,
                    others: others.map(|sum| sum.max(0.0) / members.len() as f64),
                });
            }
        }
        let (apart, together) =
            (terms.iter().map(Term::squares).sum::<f64>(), by_position.values().map(|sum| sum * sum).sum::<f64>());
        Self { terms, shared_position: (together / apart - 1.0).max(0.0) }
    }
}
