//! Mock treatments: sets of control wells that are laid out as real treatments are, and go through the same test.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use itertools::Itertools;

use crate::plate_model::{Corrected, PlateModel};
use crate::subsample::evenly;

/// The mean of more wells than this is taken to have the null distribution of this many.
const MAX_WELLS: usize = 8;

/// The mock treatments of one layout have about this many wells in all. More would add little but time.
const MOCK_WELLS: usize = 1536;

/// A mock takes at most one in this many of a block's controls, or it would be compared with itself.
const CONTROLS_FOR_A_MOCK: usize = 3;

/// How a treatment's wells are laid out on the plates, as far as that changes their null distribution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct ReplicateLayout {
    pub wells: usize,
    pub positions: usize,
    /// Whether the positions are neighbours, which share more of their noise.
    is_side_by_side: bool,
}

/// For each of a treatment's wells: its block, and which of the treatment's positions it has.
type Template = Vec<(usize, usize)>;

impl ReplicateLayout {
    pub const SINGLE: Self = Self { wells: 1, positions: 1, is_side_by_side: true };

    pub fn of(model: &PlateModel, wells: &[usize]) -> Self {
        let positions =
            wells.iter().take(MAX_WELLS).map(|&well| model.wells[well].position()).sorted().dedup().collect_vec();
        let span = |of: fn(&(u8, u8)) -> u8| {
            positions.iter().map(of).minmax().into_option().map_or(0, |(first, last)| last - first)
        };
        let area = (usize::from(span(|position| position.0)) + 1) * (usize::from(span(|position| position.1)) + 1);
        Self {
            wells: wells.len().min(MAX_WELLS),
            positions: positions.len(),
            is_side_by_side: area <= 2 * positions.len(),
        }
    }

    /// How many separate places on the plate the wells have. Neighbours count as one.
    pub fn places(self) -> f64 {
        if self.is_side_by_side { 1.0 } else { self.positions as f64 }
    }

    /// Sets of controls, on the plates of `treatments`, that have this layout as nearly as the controls allow.
    pub fn mocks(self, corrected: &Corrected, treatments: &[&[usize]]) -> Vec<Vec<usize>> {
        let model = corrected.model;
        let controls_of =
            |block: usize| model.blocks[block].wells.iter().copied().filter(|&well| corrected.is_yardstick(well));
        let controls = (0..model.blocks.len()).map(|block| controls_of(block).collect_vec()).collect_vec();
        if self == Self::SINGLE {
            return evenly(&controls.concat(), MOCK_WELLS).into_iter().map(|well| vec![well]).collect();
        }
        let templates = treatments.iter().map(|wells| template(model, wells)).sorted().dedup().collect_vec();
        let wanted = MOCK_WELLS / self.wells;
        // Neighbours are gathered around each control in turn, and scattered wells are drawn as often as is wanted.
        let draws = |template: &Template| match template.iter().map(|&(block, _)| controls[block].len()).max() {
            Some(most) if self.is_side_by_side || most == 0 => most,
            _ => wanted.div_ceil(templates.len()),
        };
        let all = templates.iter().flat_map(|template| (0..draws(template)).map(move |draw| (template, draw)));
        let mock = |(template, draw)| self.mock(model, &controls, template, draw);
        evenly(&all.collect_vec(), wanted).into_iter().map(mock).unique().collect()
    }

    fn mock(self, model: &PlateModel, controls: &[Vec<usize>], template: &Template, draw: usize) -> Vec<usize> {
        let mut wells = Vec::new();
        for same in template.chunk_by(|a, b| a.0 == b.0) {
            let own = &controls[same[0].0];
            let Some(&centre) = own.get(draw % own.len().max(1)) else { continue };
            // The order goes by position, so that plates with one layout give the same wells.
            let order = |&well: &usize| {
                let position = model.wells[well].position();
                let centre = model.wells[centre].position();
                let mut hasher = DefaultHasher::new();
                (position, draw as u64).hash(&mut hasher);
                let distance = u64::from(position.0.abs_diff(centre.0)) + u64::from(position.1.abs_diff(centre.1));
                if self.is_side_by_side { distance } else { hasher.finish() }
            };
            let ordered = own.iter().copied().sorted_by_cached_key(order).collect_vec();
            let taken = same.iter().take((own.len() / CONTROLS_FOR_A_MOCK).max(1));
            wells.extend(taken.map(|&(_, position)| ordered[position % ordered.len()]));
        }
        wells.into_iter().sorted().dedup().collect()
    }
}

fn template(model: &PlateModel, wells: &[usize]) -> Template {
    let wells = &wells[..wells.len().min(MAX_WELLS)];
    let positions = wells.iter().map(|&well| model.wells[well].position()).unique().collect_vec();
    let place = |well: usize| positions.iter().position(|&position| position == model.wells[well].position());
    wells.iter().map(|&well| (model.block_of[well], place(well).unwrap_or(0))).sorted().collect()
}

/// The places among `mocks` of some that share no well, and so are nearly independent.
pub(super) fn disjoint(mocks: &[Vec<usize>]) -> Vec<usize> {
    let mut used = HashSet::new();
    let is_new = |wells: &Vec<usize>| {
        let is_new = wells.iter().all(|well| !used.contains(well));
        used.extend(wells.iter().copied().filter(|_| is_new));
        is_new
    };
    mocks.iter().positions(is_new).collect()
}
