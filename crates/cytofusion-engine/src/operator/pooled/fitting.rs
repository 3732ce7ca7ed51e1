//! Fitting features to the control cells on disk.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;

use arrow::buffer::MutableBuffer;
use cytofusion_core::{Result, Spool};
use cytofusion_stats::{Reference, Values};
use cytofusion_store::tables::ControlFit;
use itertools::Itertools;
use rayon::prelude::*;

use super::piece::PooledCells;
use crate::operator::job::Job;

/// A feature with more control cells than this is never held in memory. It is read several times, which takes longer.
const MAX_HELD_CELLS: usize = 1 << 20;

/// About the most that fitting one feature holds: its control cells as doubles, and a copy to sort.
pub(super) fn bytes_held(pieces: &BTreeMap<(usize, usize), PooledCells>) -> usize {
    let cells: usize = pieces.values().flat_map(|piece| &piece.wells).sum();
    2 * size_of::<f64>() * cells.min(MAX_HELD_CELLS)
}

/// Fits `features` for each group. The keys of `pieces` are a group and a plate.
pub(super) fn fit_groups(
    job: &Job,
    pieces: &BTreeMap<(usize, usize), PooledCells>,
    spool: &Spool,
    features: Range<usize>,
) -> Result<Vec<(String, Vec<ControlFit>)>> {
    let groups = pieces.iter().map(|(&(group, _), piece)| (group, piece)).into_group_map();
    let fit_group = |(group, pieces): (usize, Vec<&PooledCells>)| {
        let fit = |(record, feature): (usize, usize)| {
            let missing = pieces.iter().map(|piece| piece.records[record].missing).sum();
            Ok(ControlFit {
                feature: job.feature_name(feature).into(),
                reference: fit(job, &pieces, spool, record)?,
                missing,
            })
        };
        let fits = features.clone().into_par_iter().enumerate().map(fit).collect::<Result<_>>()?;
        Ok((job.design.groups[group].name.clone(), fits))
    };
    groups.into_iter().map(fit_group).collect()
}

fn fit(job: &Job, pieces: &[&PooledCells], spool: &Spool, record: usize) -> Result<Option<Reference>> {
    job.resources.cancellation.check()?;
    if pieces.iter().flat_map(|piece| &piece.wells).sum::<usize>() <= MAX_HELD_CELLS {
        let cells: Vec<MutableBuffer> = pieces.iter().map(|piece| piece.read(record, spool)).try_collect()?;
        let wells = pieces.iter().zip(&cells).flat_map(|(piece, cells)| piece.wells(record, cells));
        return Ok(Reference::fit(&wells.collect_vec(), job.pass.bins));
    }
    let failure = OnceCell::new();
    let replay = |visit: &mut dyn FnMut(Values)| {
        for piece in pieces {
            match piece.read(record, spool) {
                Ok(cells) => piece.wells(record, &cells).for_each(&mut *visit),
                Err(error) => _ = failure.set(error),
            }
        }
    };
    let reference = Reference::fit_replayed(&replay, job.pass.bins);
    failure.into_inner().map_or(Ok(reference), Err)
}
