//! The fine counts of all plates, a few features at a time, so that memory does not grow with their number.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use cytofusion_screen::Result;
use cytofusion_stats::hits::FeatureCounts;
use rayon::prelude::*;

use super::{PlateFile, Stored};
use crate::tables::WellTable;

const WINDOW_FEATURES: usize = 32;

/// One feature of one plate.
#[derive(Default)]
struct PlateCounts {
    /// Each well, and where its counts end.
    wells: Vec<(u32, u32)>,
    counts: Vec<u32>,
    most_bins: usize,
}

struct Cursor<'a> {
    file: PlateFile<'a>,
    unread: Range<usize>,
    /// A plate kept from an earlier run may have its features in another order, and is read whole.
    is_in_order: bool,
    features: BTreeMap<usize, PlateCounts>,
}

impl Cursor<'_> {
    fn advance(&mut self, features: &Range<usize>) -> Result<()> {
        self.features = self.features.split_off(&features.start);
        while !(self.is_in_order && self.features.last_key_value().is_some_and(|(&last, _)| last + 1 >= features.end))
            && let Some(row_group) = self.unread.next()
        {
            let rows = self.file.read(row_group)?;
            let lists = rows.columns[0].as_list::<i32>();
            let (values, mut first) = (lists.values().as_primitive::<Int64Type>().values(), 0);
            for same in rows.features.chunk_by(|a, b| a == b) {
                let offsets = &lists.offsets()[first..=first + same.len()];
                let ends = offsets[1..].iter().map(|end| (end - offsets[0]) as u32);
                let counts = PlateCounts {
                    wells: rows.wells[first..].iter().copied().zip(ends).collect(),
                    counts: values[offsets[0] as usize..offsets[same.len()] as usize]
                        .iter()
                        .map(|&count| count as u32)
                        .collect(),
                    most_bins: offsets.windows(2).map(|ends| (ends[1] - ends[0]) as usize).max().unwrap_or(0),
                };
                self.features.insert(same[0] as usize, counts);
                first += same.len();
            }
        }
        Ok(())
    }
}

impl Stored {
    /// Shares the features out among `workers`, which work at once. `places` has each well's place among the `wells` that count.
    pub fn visit_fine_counts<W: Send>(
        &self,
        (places, wells): (&[Option<usize>], usize),
        workers: &mut [W],
        visit: impl Fn(&mut W, usize, &FeatureCounts) + Sync,
    ) -> Result<()> {
        let files = self.plate_files(WellTable::FineCounts.name(), &["counts"]);
        let cursors = files.map(|file| {
            let file = file?;
            let is_in_order = !self.stale_plates.contains(&self.wells.plates[file.plate].0);
            Ok(Cursor { unread: 0..file.row_groups(), is_in_order, file, features: BTreeMap::new() })
        });
        let mut cursors: Vec<Cursor> = cursors.collect::<Result<_>>()?;
        let count = workers.len();
        for first in (0..self.features.len()).step_by(WINDOW_FEATURES) {
            let window = first..self.features.len().min(first + WINDOW_FEATURES);
            cursors.par_iter_mut().try_for_each(|cursor| cursor.advance(&window))?;
            workers.par_iter_mut().enumerate().for_each(|(index, worker)| {
                for feature in window.clone().skip(index).step_by(count) {
                    let plates = cursors.iter().filter_map(|cursor| cursor.features.get(&feature));
                    let mut all =
                        FeatureCounts::new(wells, plates.clone().map(|plate| plate.most_bins).max().unwrap_or(0));
                    for plate in plates {
                        let mut start = 0;
                        for &(well, end) in &plate.wells {
                            places[well as usize]
                                .into_iter()
                                .for_each(|place| all.set(place, &plate.counts[start..end as usize]));
                            start = end as usize;
                        }
                    }
                    visit(worker, feature, &all);
                }
            });
        }
        Ok(())
    }
}
