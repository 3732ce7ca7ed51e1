//! The steps by which the model is fitted.

use itertools::Itertools;

use super::block::WellBlock;
use super::inactive::Inactive;
use super::method::ModelOptions;
use super::model::PlateModel;
use super::survey::Survey;
use super::values::{StorageError, WellValues};
use super::well::ModelWell;

impl PlateModel {
    /// Fits the model to a profile of each of `wells`. `cell_counts` has each well's cells as imaged, or NaN.
    pub fn fit(
        wells: Vec<ModelWell>,
        profiles: &WellValues,
        cell_counts: &[f64],
        method: ModelOptions,
    ) -> Result<Self, StorageError> {
        let treated = (0..wells.len()).filter(|&well| wells[well].treatment.is_some());
        let replicates = treated.into_group_map_by(|&well| (wells[well].treatment, wells[well].family));
        let replicates = replicates.into_values().sorted().collect_vec();
        let replicates_of = places_in(replicates.iter().map(Vec::as_slice), wells.len());
        let blocks = WellBlock::all(&wells, &replicates_of, method);
        let block_of = places_in(blocks.iter().map(|block| &block.wells[..]), wells.len());
        let block_of = block_of.into_iter().flatten().collect_vec();

        let survey = Survey::take(&wells, &blocks, profiles, cell_counts)?;
        let inactive = Inactive::find(&wells, &blocks, &block_of, &replicates, &survey, method.position);
        let mut model = Self {
            failures: vec![None; wells.len()],
            artefacts: vec![None; wells.len()],
            unconfirmed: vec![None; wells.len()],
            changes: inactive.changes,
            excesses: inactive.excesses,
            dimensions: inactive.dimensions,
            shows_noise: inactive.shows_noise,
            fits: inactive.fits,
            block_of,
            wells,
            method,
            blocks,
            replicates,
            replicates_of,
        };
        model.describe_corrections(&survey);
        if !method.keeps_failed_wells {
            model.find_failed_wells();
        }
        Ok(model)
    }
}

/// For each of so many wells, the place among `sets` of the one that holds it.
fn places_in<'a>(sets: impl Iterator<Item = &'a [usize]>, wells: usize) -> Vec<Option<usize>> {
    let mut places = vec![None; wells];
    for (place, set) in sets.enumerate() {
        set.iter().for_each(|&well| places[well] = Some(place));
    }
    places
}
