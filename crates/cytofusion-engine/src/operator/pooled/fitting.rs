//! Fitting features to the control cells on disk.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use arrow::buffer::MutableBuffer;
use cytofusion_screen::{Error, Result};
use cytofusion_stats::{Reference, Values};
use itertools::Itertools;
use rayon::prelude::*;

use super::{Job, Piece};
use crate::tables::Fit;

/// A feature with more control cells is read several times, and never held. That takes longer.
const MOST_HELD_CELLS: usize = 1 << 20;

/// `pieces` are by group, then plate.
pub(super) fn fit_groups(
    job: &Job,
    pieces: &BTreeMap<(usize, usize), Piece>,
    features: Range<usize>,
) -> Result<Vec<(String, Vec<Fit>)>> {
    let groups = pieces.iter().map(|(&(group, _), piece)| (group, piece)).into_group_map();
    let fit_group = |(group, pieces): (usize, Vec<&Piece>)| {
        let fit = |(record, feature): (usize, usize)| {
            let missing = pieces.iter().map(|piece| piece.records[record].missing).sum();
            Ok(Fit { feature: job.feature_name(feature).into(), reference: fit(job, &pieces, record)?, missing })
        };
        let fits = features.clone().into_par_iter().enumerate().map(fit).collect::<Result<_>>()?;
        Ok((job.design.groups[group].name.clone(), fits))
    };
    groups.into_iter().map(fit_group).collect()
}

fn fit(job: &Job, pieces: &[&Piece], record: usize) -> Result<Option<Reference>> {
    if pieces.iter().flat_map(|piece| &piece.wells).sum::<usize>() <= MOST_HELD_CELLS {
        let cells: Vec<MutableBuffer> = pieces.iter().map(|piece| piece.read(record)).try_collect()?;
        let wells = pieces.iter().zip(&cells).flat_map(|(piece, cells)| piece.wells(record, cells));
        return Ok(Reference::fit(&wells.collect_vec(), job.analysis.bins));
    }
    let failure = OnceCell::new();
    let replay = |visit: &mut dyn FnMut(Values)| {
        for piece in pieces {
            match piece.read(record) {
                Ok(cells) => piece.wells(record, &cells).for_each(&mut *visit),
                Err(error) => _ = failure.set(error),
            }
        }
    };
    let reference = Reference::fit_replayed(&replay, job.analysis.bins);
    failure.into_inner().map_or(Ok(reference), Err)
}

impl Piece {
    fn read(&self, record: usize) -> Result<MutableBuffer> {
        let Range { start, end } = self.records[record].bytes;
        let mut bytes = MutableBuffer::from_len_zeroed((end - start) as usize);
        File::open(&self.path)
            .and_then(|mut file| file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(&mut bytes)))
            .map_err(|error| Error::cannot_read(&self.path, error))?;
        Ok(bytes)
    }

    fn wells<'a>(&'a self, record: usize, cells: &'a MutableBuffer) -> impl Iterator<Item = Values<'a>> {
        self.wells.iter().scan(0, move |end, length| {
            let well = *end..*end + length;
            *end = well.end;
            Some(match self.records[record].is_narrow {
                true => Values::F32(&cells.typed_data()[well]),
                false => Values::F64(&cells.typed_data()[well]),
            })
        })
    }
}
