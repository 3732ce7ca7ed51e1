//! Whether a plate's layout can tell a treatment from its position.

use std::collections::HashMap;

use itertools::Itertools;
use rayon::prelude::*;

use super::block::Blocks;
use super::library::Library;
use super::sketch::Sketch;
use super::{FALSE_DISCOVERY_RATE, Pattern, Role, TreatmentScore};

/// A row, a column or the edge of fewer wells than this is no pattern.
const MIN_LINE_WELLS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PositionDoubt {
    /// This was subtracted from it as an artefact, but no control is there to confirm that it is one.
    Removed(Pattern),
    /// It has changed, and so has everything else here. No control is there to show that the place is sound.
    NothingInactiveIn(Pattern),
    /// It has changed, and its neighbours on two sides show at least half of the same change.
    SharedByNeighbours,
}

struct Layout<'a> {
    blocks: &'a Blocks<'a>,
    library: &'a Library,
    /// By plate and position.
    places: HashMap<(usize, (u8, u8)), usize>,
}

pub(super) fn doubts(
    blocks: &Blocks,
    library: &Library,
    treatments: &[Vec<usize>],
    scores: &[TreatmentScore],
) -> Vec<Option<PositionDoubt>> {
    let places = blocks.wells.iter().enumerate().map(|(index, well)| ((well.plate, well.position()), index)).collect();
    let layout = Layout { blocks, library, places };
    let doubt = |(wells, score): (&Vec<usize>, &TreatmentScore)| {
        let wells = blocks.members(wells).map(|(well, _)| well).collect_vec();
        let has_changed = score.score.p_value.is_ok_and(|p_value| p_value < FALSE_DISCOVERY_RATE);
        layout.removed(&wells).or_else(|| {
            let line = has_changed.then(|| layout.line_without_inactive(&wells))?;
            line.or_else(|| layout.is_shared(&wells).then_some(PositionDoubt::SharedByNeighbours))
        })
    };
    treatments.par_iter().zip(scores).map(doubt).collect()
}

impl Layout<'_> {
    fn change(&self, well: usize) -> Option<Sketch> {
        self.blocks.member(well).map(|member| member.sketch - self.library.centre(member.block))
    }

    /// Replicates elsewhere would have shown a real effect, so the doubt arises only if most wells are concerned.
    fn removed(&self, wells: &[usize]) -> Option<PositionDoubt> {
        let patterns = self.blocks.members(wells).filter_map(|(_, member)| member.unconfirmed).collect_vec();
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

    /// Whether `wells`, of one plate, all lie in a line in which no other well shows that the change is not the line's.
    fn lacks_inactive(&self, line: Pattern, wells: &[usize]) -> bool {
        let all = self.blocks.wells;
        let plate = all[wells[0]].plate;
        let on_plate = all.partition_point(|well| well.plate < plate)..all.partition_point(|well| well.plate <= plate);
        let lies_in = |well: usize| {
            let (row, column) = all[well].position();
            match line {
                Pattern::Rows { first, .. } => row == first,
                Pattern::Columns { first, .. } => column == first,
                // Only the first row and column are surely the plate's edge, unless it has a standard size.
                _ => row == 1 || column == 1 || self.is_last(plate, row, column),
            }
        };
        let Some(change) = Sketch::mean(wells.iter().filter_map(|&well| Some((self.change(well)?, 1.0)))) else {
            return false;
        };
        if !wells.iter().all(|&well| lies_in(well)) {
            return false;
        }
        let members =
            on_plate.filter(|&well| lies_in(well)).filter_map(|well| Some((well, self.change(well)?))).collect_vec();
        let has_control = members.iter().any(|&(well, _)| all[well].role == Role::Control);
        let unchanged = members.iter().filter(|&&(_, other)| change.share_in(other) < 0.5).count();
        members.len() >= MIN_LINE_WELLS && !has_control && 8 * unchanged <= members.len()
    }

    /// Whether a position is in the last row or column of a plate of 96, 384 or 1,536 wells.
    fn is_last(&self, plate: usize, row: u8, column: u8) -> bool {
        let is_empty = |position: (u8, u8)| !self.places.contains_key(&(plate, position));
        [8, 16, 32].contains(&row) && is_empty((row + 1, column))
            || [12, 24, 48].contains(&column) && is_empty((row, column + 1))
    }

    /// One neighbour with the same mechanism is no pattern, but a stripe or a patch has two.
    fn is_shared(&self, wells: &[usize]) -> bool {
        let all = self.blocks.wells;
        let Some(change) = Sketch::mean(wells.iter().filter_map(|&well| Some((self.change(well)?, 1.0)))) else {
            return false;
        };
        let shares = |&(down, across): &(i8, i8)| {
            let share_beside = |&well: &usize| {
                let position =
                    all[well].row.checked_add_signed(down).zip(all[well].column.checked_add_signed(across))?;
                let other = *self.places.get(&(all[well].plate, position))?;
                (all[other].family != all[well].family).then_some(change.share_in(self.change(other)?))
            };
            crate::median(wells.iter().filter_map(share_beside)).is_some_and(|share| share >= 0.5)
        };
        if [(1, 0), (0, 1), (-1, 0), (0, -1)].into_iter().filter(shares).count() < 2 {
            return false;
        }
        // In a library of one mechanism, neighbours share it as all wells do.
        let Some(block) = self.blocks.member(wells[0]).map(|member| &self.blocks.all[member.block]) else {
            return false;
        };
        let sharing =
            block.wells.iter().filter_map(|&well| self.change(well)).filter(|&other| change.share_in(other) >= 0.5);
        4 * sharing.count() < block.wells.len()
    }
}
