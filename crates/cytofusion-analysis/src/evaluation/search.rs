//! Each item's nearest neighbour in each fold, from which follows its nearest under any rule, with or without any fold.

use cytofusion_stats::Directions;
use rayon::prelude::*;

use super::items::{FOLDS, ItemLevel, NeighbourRule};

/// The similarities of this many items to all others are in memory on each thread.
pub(super) const BLOCK: usize = 256;

/// By item, rule and fold: the greatest similarity, and the item that has it.
#[derive(Clone)]
pub(super) struct NearestByFold(Vec<[[(f32, u32); FOLDS]; 2]>);

impl NearestByFold {
    pub fn search(level: &ItemLevel, columns: &[&[f64]]) -> Self {
        let directions = Directions::new(columns, &level.rows);
        let mut nearest = vec![[[(f32::NEG_INFINITY, 0); FOLDS]; 2]; level.len()];
        nearest.par_chunks_mut(BLOCK).enumerate().for_each(|(block, nearest)| {
            let first = block * BLOCK;
            directions.compare(first..first + nearest.len(), |item, other, similarity| {
                let rules = if level.compounds[item] == level.compounds[other] { 1 } else { 2 };
                for by_fold in &mut nearest[item - first][..rules] {
                    if similarity > by_fold[level.folds[other]].0 {
                        by_fold[level.folds[other]] = (similarity, other as u32);
                    }
                }
            });
        });
        Self(nearest)
    }

    /// The class of the item's nearest neighbour; `None` for an item that has nothing to be compared with.
    pub fn predicted_class(
        &self,
        level: &ItemLevel,
        item: usize,
        rule: NeighbourRule,
        without_fold: Option<usize>,
    ) -> Option<usize> {
        let folds = self.0[item][rule as usize]
            .iter()
            .enumerate()
            .filter(|(fold, nearest)| Some(*fold) != without_fold && nearest.0.is_finite());
        let (_, nearest) = folds.max_by(|(_, a), (_, b)| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)))?;
        Some(level.classes[nearest.1 as usize])
    }

    pub fn is_right(&self, level: &ItemLevel, item: usize, rule: NeighbourRule, without_fold: Option<usize>) -> bool {
        self.predicted_class(level, item, rule, without_fold).is_some_and(|class| level.is_right(item, class))
    }
}
