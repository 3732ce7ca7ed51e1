//! What a correction did to each well, and whether a plate's layout can tell a treatment from its position.

use itertools::Itertools;

use super::block::WellBlock;
use super::method::Baselines;
use super::model::PlateModel;
use super::position::{Pattern, PositionPatterns};
use super::sketch::Sketch;
use super::survey::Survey;
use super::well::WellRole;
use crate::quantiles::{median, median_and_mad};

/// A row, a column or the edge of fewer wells than this is no pattern.
const MIN_LINE_WELLS: usize = 4;

/// A well shares a change if it shows at least this share of it.
const SHARED: f64 = 0.5;

/// "Nearly all" wells of a line, or of the controls, are at least this share of them.
const NEARLY_ALL: f64 = 0.85;

/// A change is common if this share of a block's wells have it, as in a library of one mechanism. Neighbours that share
/// a common change raise no doubt.
const COMMON_CHANGE: f64 = 0.25;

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
    /// The treatment lies inside the plate and the controls around its border, with no library to show the difference.
    ControlsOnBorder,
}

impl PositionDoubt {
    /// The doubt in words, as results show it.
    pub fn describe(self) -> String {
        match self {
            Self::Removed(place) => {
                format!("a change in {place} was removed as an artefact, with no control there to confirm it")
            }
            Self::NothingInactiveIn(place) => {
                format!("the layout cannot tell it from {place}, where all wells changed")
            }
            Self::SharedByNeighbours => "neighbouring wells show the same change".into(),
            Self::ControlsOnBorder => "the controls lie around the border, so position may be all that differs".into(),
        }
    }
}

impl PlateModel {
    /// Records how much of its block's main artefact each well shows, and the corrections that no control confirms.
    pub(super) fn describe_corrections(&mut self, survey: &Survey) {
        let patterns = PositionPatterns::new(&self.wells, &self.blocks);
        let blocks = itertools::izip!(&self.blocks, &self.fits, &survey.blocks);
        for (block, fit, values) in blocks.filter(|(_, fit, _)| !fit.patterns.is_empty()) {
            let before = values.outer_iter().map(|row| survey.sketch(row)).collect_vec();
            let removed = fit.position_in(values).outer_iter().map(|row| survey.sketch(row)).collect_vec();
            for (&well, artefact) in block.wells.iter().zip(along_artefact(&before, &removed).into_iter().flatten()) {
                self.artefacts[well] = survey.has_values[well].then_some(artefact);
            }

            let changes = block.wells.iter().filter_map(|&well| self.changes[well]);
            let noise = median(changes.map(Sketch::square)).unwrap_or(0.0);
            let matrix = patterns.of(&self.wells, block);
            for row in matrix.patterns.iter().positions(|pattern| block.has_library && fit.patterns.contains(pattern)) {
                let places = matrix.unconfirmed_wells(row, block).into_iter().flatten();
                for place in places.filter(|&place| removed[place].square() > noise) {
                    self.unconfirmed[block.wells[place]] = Some(matrix.patterns[row]);
                }
            }
        }
    }

    /// The first doubt about the position of a treatment's `wells` that applies. Some arise only if it `has_changed`.
    pub fn position_doubt(&self, wells: &[usize], has_changed: bool) -> Option<PositionDoubt> {
        let wells = wells.iter().copied().filter(|&well| self.changes[well].is_some()).collect_vec();
        // If most wells were not corrected, they would have shown the effect.
        let removed = wells.iter().filter_map(|&well| self.unconfirmed[well]).collect_vec();
        if 2 * removed.len() > wells.len() {
            return Some(PositionDoubt::Removed(removed[0]));
        }
        let changes = wells.iter().filter_map(|&well| Some((self.changes[well]?, 1.0)));
        let change = Sketch::mean(changes.filter(|_| has_changed))?;
        let (row, column) = self.wells[wells[0]].position();
        let lines = [
            Pattern::Columns { first: column, last: column },
            Pattern::Rows { first: row, last: row },
            Pattern::Ring(0),
        ];
        let by_block = wells.chunk_by(|&a, &b| self.block_of[a] == self.block_of[b]);
        if let Some(line) = lines.into_iter().find(|&line| by_block.clone().all(|own| self.fills(line, own, change))) {
            Some(PositionDoubt::NothingInactiveIn(line))
        } else if by_block.clone().all(|own| self.is_inside_controls(own)) {
            Some(PositionDoubt::ControlsOnBorder)
        } else {
            self.is_shared_by_neighbours(&wells, change).then_some(PositionDoubt::SharedByNeighbours)
        }
    }

    fn block(&self, well: usize) -> &WellBlock {
        &self.blocks[self.block_of[well]]
    }

    /// The well that lies so far down and across from `well`, in its block.
    fn beside(&self, well: usize, (down, across): (i8, i8)) -> Option<usize> {
        let own = &self.wells[well];
        let position = own.row.checked_add_signed(down).zip(own.column.checked_add_signed(across))?;
        let wells = &self.block(well).wells;
        wells.binary_search_by_key(&position, |&other| self.wells[other].position()).ok().map(|place| wells[place])
    }

    fn is_on_border(&self, well: usize) -> bool {
        SIDES.into_iter().any(|side| self.beside(well, side).is_none())
    }

    /// How many wells lie between `well` and the nearest side of its block.
    fn depth(&self, well: usize) -> usize {
        let toward = |side| std::iter::successors(self.beside(well, side), |&next| self.beside(next, side)).count();
        SIDES.into_iter().map(toward).min().unwrap_or(0)
    }

    fn shares(&self, change: Sketch, well: usize) -> Option<bool> {
        Some(change.share_in(self.changes[well]?) >= SHARED)
    }

    /// Whether `wells`, which are of one block, all lie in `line`, and the line has no control and hardly any well
    /// without their change.
    fn fills(&self, line: Pattern, wells: &[usize], change: Sketch) -> bool {
        let lies_in = |&&well: &&usize| match line {
            Pattern::Rows { first, .. } => self.wells[well].row == first,
            Pattern::Columns { first, .. } => self.wells[well].column == first,
            _ => self.is_on_border(well),
        };
        let block = self.block(wells[0]);
        if !wells.iter().all(|well| lies_in(&well)) || block.controls.iter().any(|well| lies_in(&well)) {
            return false;
        }
        let sharing = block.wells.iter().filter(lies_in).filter_map(|&well| self.shares(change, well)).collect_vec();
        sharing.len() >= MIN_LINE_WELLS && share_of(sharing.into_iter()) >= NEARLY_ALL
    }

    /// Whether `wells`, which are of one block, lie inside a border that has nearly all the wells that they are
    /// compared with.
    fn is_inside_controls(&self, wells: &[usize]) -> bool {
        let block = self.block(wells[0]);
        let is_enclosed = || {
            let border = block.wells.iter().filter(|&&well| self.is_on_border(well));
            let is_outside = |&control: &usize| wells.iter().all(|&well| self.depth(control) < self.depth(well));
            share_of(border.map(|&well| self.wells[well].role == WellRole::Control)) >= NEARLY_ALL
                && share_of(block.controls.iter().map(is_outside)) >= NEARLY_ALL
        };
        let has_inner_baseline = block.has_library && self.method.baselines != Baselines::Controls;
        !has_inner_baseline && wells.iter().all(|&well| !self.is_on_border(well)) && is_enclosed()
    }

    /// Whether the neighbours on at least two sides share the change of `wells`. One neighbour may merely have the same
    /// mechanism, but a stripe or a patch gives two.
    fn is_shared_by_neighbours(&self, wells: &[usize], change: Sketch) -> bool {
        let is_shared_on = |&side: &(i8, i8)| {
            let share = |&well: &usize| {
                let other =
                    self.beside(well, side).filter(|&other| self.wells[other].family != self.wells[well].family);
                Some(change.share_in(self.changes[other?]?))
            };
            median(wells.iter().filter_map(share)).is_some_and(|share| share >= SHARED)
        };
        let in_block = || self.block(wells[0]).wells.iter().filter_map(|&well| self.shares(change, well));
        SIDES.iter().filter(|side| is_shared_on(side)).count() >= 2 && share_of(in_block()) < COMMON_CHANGE
    }
}

/// The steps down and across to a well's four neighbours.
const SIDES: [(i8, i8); 4] = [(1, 0), (0, 1), (-1, 0), (0, -1)];

fn share_of(answers: impl Iterator<Item = bool>) -> f64 {
    let (yes, all) = answers.fold((0, 0), |(yes, all), answer| (yes + u32::from(answer), all + 1));
    f64::from(yes) / f64::from(all)
}

/// How far each well lies in the direction of the largest correction, before and after, in robust standard deviations.
fn along_artefact(before: &[Sketch], removed: &[Sketch]) -> Option<Vec<[f32; 2]>> {
    let direction = removed.iter().copied().max_by(|a, b| a.square().total_cmp(&b.square()))?;
    let first = before.iter().map(|well| well.dot(direction)).collect_vec();
    let then = first.iter().zip(removed).map(|(first, removed)| first - removed.dot(direction)).collect_vec();
    let (first_centre, _) = median_and_mad(&first)?;
    let (centre, sd) = median_and_mad(&then)?;
    let scaled = |(first, then): (&f64, &f64)| [first - first_centre, then - centre].map(|way| (way / sd) as f32);
    (sd > 0.0).then(|| first.iter().zip(&then).map(scaled).collect())
}
