//! Whether a plate's layout can tell a treatment from its position.

use std::collections::HashMap;

use itertools::Itertools;
use rayon::prelude::*;

use super::block::Blocks;
use super::library::Library;
use super::position::Pattern;
use super::sketch::Sketch;
use super::testing::TreatmentScore;
use super::well::{WellRole, wells_of_plate};
use crate::quantiles::median;
use crate::significance::SIGNIFICANCE_LEVEL;

/// A row, a column or the edge of fewer wells than this is no pattern.
const MIN_LINE_WELLS: usize = 4;

/// Why a treatment's result may be due to its position on the plate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PositionDoubt {
    /// The pattern was subtracted from the treatment's wells as an artefact, but it covers no control that could
    /// confirm that.
    Removed(Pattern),
    /// The treatment has changed, but so has nearly every well in this row, column or edge, and no control lies there.
    NothingInactiveIn(Pattern),
    /// The treatment has changed, and its neighbours on two sides show at least half of the same change.
    SharedByNeighbours,
}

struct Layout<'a> {
    blocks: &'a Blocks<'a>,
    library: &'a Library,
    /// The index of each well, by plate and position.
    places: HashMap<(usize, (u8, u8)), usize>,
}

/// For each treatment, the first doubt about its position that applies.
pub(super) fn doubts(
    blocks: &Blocks,
    library: &Library,
    treatments: &[Vec<usize>],
    scores: &[TreatmentScore],
) -> Vec<Option<PositionDoubt>> {
    let places = blocks.wells.iter().enumerate().map(|(index, well)| ((well.plate, well.position()), index)).collect();
    let layout = Layout { blocks, library, places };
    let doubt = |(wells, score): (&Vec<usize>, &TreatmentScore)| {
        let wells = blocks.profiled_wells(wells).map(|(well, _)| well).collect_vec();
        let has_changed = score.score.p_value.is_ok_and(|p_value| p_value < SIGNIFICANCE_LEVEL);
        layout.removed(&wells).or_else(|| {
            let line = has_changed.then(|| layout.line_without_inactive(&wells))?;
            line.or_else(|| layout.is_shared(&wells).then_some(PositionDoubt::SharedByNeighbours))
        })
    };
    treatments.par_iter().zip(scores).map(doubt).collect()
}

impl Layout<'_> {
    fn change(&self, well: usize) -> Option<Sketch> {
        self.blocks.profiled(well).map(|profiled| self.library.change(profiled))
    }

    fn mean_change(&self, wells: &[usize]) -> Option<Sketch> {
        Sketch::mean(wells.iter().filter_map(|&well| Some((self.change(well)?, 1.0))))
    }

    /// The doubt that an unconfirmed correction removed a real effect. It arises only if most of `wells` were
    /// corrected, since replicates elsewhere would have shown the effect.
    fn removed(&self, wells: &[usize]) -> Option<PositionDoubt> {
        let patterns = self.blocks.profiled_wells(wells).filter_map(|(_, profiled)| profiled.unconfirmed).collect_vec();
        (2 * patterns.len() > wells.len()).then(|| PositionDoubt::Removed(patterns[0]))
    }

    fn line_without_inactive(&self, wells: &[usize]) -> Option<PositionDoubt> {
        let all = self.blocks.wells;
        let first = &all[*wells.first()?];
        let (row, column) = first.position();
        let lines = [
            Pattern::Columns { first: column, last: column },
            Pattern::Rows { first: row, last: row },
            Pattern::Ring(0),
        ];
        let is_suspect = |line: &Pattern| {
            let on_plates = wells.iter().chunk_by(|&&well| all[well].plate);
            on_plates.into_iter().all(|(_, wells)| self.lacks_inactive(*line, &wells.copied().collect_vec()))
        };
        lines.into_iter().find(is_suspect).map(PositionDoubt::NothingInactiveIn)
    }

    /// Whether `wells`, which are of one plate, all lie in `line`, and the line has no control and hardly any well
    /// without their change.
    fn lacks_inactive(&self, line: Pattern, wells: &[usize]) -> bool {
        let all = self.blocks.wells;
        let plate = all[wells[0]].plate;
        let lies_in = |well: usize| {
            let (row, column) = all[well].position();
            match line {
                Pattern::Rows { first, .. } => row == first,
                Pattern::Columns { first, .. } => column == first,
                // Only the first row and column are surely the plate's edge, unless it has a standard size.
                _ => row == 1 || column == 1 || self.is_last(plate, row, column),
            }
        };
        let Some(change) = self.mean_change(wells) else {
            return false;
        };
        if !wells.iter().all(|&well| lies_in(well)) {
            return false;
        }
        let in_line = wells_of_plate(all, plate)
            .filter(|&well| lies_in(well))
            .filter_map(|well| Some((well, self.change(well)?)))
            .collect_vec();
        let has_control = in_line.iter().any(|&(well, _)| all[well].role == WellRole::Control);
        let unchanged = in_line.iter().filter(|&&(_, other)| change.share_in(other) < 0.5).count();
        in_line.len() >= MIN_LINE_WELLS && !has_control && 8 * unchanged <= in_line.len()
    }

    /// Whether a position is in the last row or column of a plate of 96, 384 or 1,536 wells.
    fn is_last(&self, plate: usize, row: u8, column: u8) -> bool {
        let is_empty = |position: (u8, u8)| !self.places.contains_key(&(plate, position));
        [8, 16, 32].contains(&row) && is_empty((row + 1, column))
            || [12, 24, 48].contains(&column) && is_empty((row, column + 1))
    }

    /// Whether the neighbours on at least two sides share the change of `wells`. One neighbour may merely have the same
    /// mechanism, but a stripe or a patch gives two.
    fn is_shared(&self, wells: &[usize]) -> bool {
        let all = self.blocks.wells;
        let Some(change) = self.mean_change(wells) else {
            return false;
        };
        let shares = |&(down, across): &(i8, i8)| {
            let share_beside = |&well: &usize| {
                let position =
                    all[well].row.checked_add_signed(down).zip(all[well].column.checked_add_signed(across))?;
                let other = *self.places.get(&(all[well].plate, position))?;
                (all[other].family != all[well].family).then_some(change.share_in(self.change(other)?))
            };
            median(wells.iter().filter_map(share_beside)).is_some_and(|share| share >= 0.5)
        };
        if [(1, 0), (0, 1), (-1, 0), (0, -1)].into_iter().filter(shares).count() < 2 {
            return false;
        }
        // In a library of one mechanism, neighbours share it as all wells do.
        let Some(block) = self.blocks.profiled(wells[0]).map(|profiled| &self.blocks.all[profiled.block]) else {
            return false;
        };
        let sharing =
            block.wells.iter().filter_map(|&well| self.change(well)).filter(|&other| change.share_in(other) >= 0.5);
        4 * sharing.count() < block.wells.len()
    }
}
