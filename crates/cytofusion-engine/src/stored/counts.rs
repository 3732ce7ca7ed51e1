//! The fine counts, stored plate by plate and wanted feature by feature. They are turned round on
//! disk, so that memory holds one feature for each thread however many plates there are.

use std::ops::Range;
use std::path::PathBuf;

use arrow::array::AsArray;
use arrow::datatypes::{Int64Type, ToByteSlice};
use cytofusion_screen::{Result, Spool};
use cytofusion_stats::hits::FeatureCounts;
use rayon::prelude::*;

use super::{PlateFile, Stored};
use crate::tables::WellTable;

pub(crate) struct FineCounts<'a> {
    stored: &'a Stored,
    spool: Spool,
    /// For each feature.
    records: Vec<Vec<Record>>,
}

/// One feature of one plate: `bins` counts for each of its wells.
#[derive(Clone)]
struct Record {
    start: u64,
    plate: u32,
    bins: u16,
    /// Two bytes hold each count, and not four.
    is_narrow: bool,
}

fn count_bytes(is_narrow: bool) -> usize {
    if is_narrow { size_of::<u16>() } else { size_of::<u32>() }
}

impl Stored {
    pub fn fine_counts(&self, scratch: PathBuf) -> Result<FineCounts<'_>> {
        let mut counts = FineCounts { stored: self, spool: Spool::new(scratch), records: Vec::new() };
        let of_file = |file: Result<PlateFile>| {
            let file = file?;
            (0..file.row_groups()).into_par_iter().map(|row_group| counts.add(&file, row_group)).collect()
        };
        let files: Vec<Vec<_>> =
            self.plate_files(WellTable::FineCounts.name(), &["counts"]).map(of_file).collect::<Result<_>>()?;
        counts.records.resize(self.features.len(), Vec::new());
        files.into_iter().flatten().flatten().for_each(|(feature, record)| counts.records[feature].push(record));
        Ok(counts)
    }
}

impl FineCounts<'_> {
    fn wells_of(&self, plate: usize) -> Range<usize> {
        self.stored.wells.plates[plate].1.clone()
    }

    fn add(&self, file: &PlateFile, row_group: usize) -> Result<Vec<(usize, Record)>> {
        let (rows, wells) = (file.read(row_group)?, self.wells_of(file.plate));
        let lists = rows.columns[0].as_list::<i32>();
        let values = lists.values().as_primitive::<Int64Type>().values();
        let is_narrow = values.iter().fold(0, |bits, count| bits | count) <= u16::MAX.into();
        let (mut counts, mut records, mut first) = (Vec::<u32>::with_capacity(values.len()), Vec::new(), 0);
        for same in rows.features.chunk_by(|a, b| a == b) {
            let (offsets, start) = (&lists.offsets()[first..=first + same.len()], counts.len());
            let bins = offsets.windows(2).map(|ends| (ends[1] - ends[0]) as usize).max().unwrap_or(0);
            counts.resize(start + wells.len() * bins, 0);
            for (&well, ends) in rows.wells[first..].iter().zip(offsets.windows(2)) {
                let slots = &mut counts[start + (well as usize - wells.start) * bins..];
                slots
                    .iter_mut()
                    .zip(&values[ends[0] as usize..ends[1] as usize])
                    .for_each(|(to, &from)| *to = from as u32);
            }
            let (start, plate) = ((start * count_bytes(is_narrow)) as u64, file.plate as u32);
            records.push((same[0] as usize, Record { start, plate, bins: bins as u16, is_narrow }));
            first += same.len();
        }
        let start = match is_narrow {
            true => self.spool.append(counts.iter().map(|&count| count as u16).collect::<Vec<_>>().to_byte_slice())?,
            false => self.spool.append(counts.to_byte_slice())?,
        };
        records.iter_mut().for_each(|(_, record)| record.start += start);
        Ok(records)
    }

    /// Shares the features out among `workers`, which work at once. `places` has each well's place among the `wells` that count.
    pub fn visit<W: Send>(
        &self,
        (places, wells): (&[Option<usize>], usize),
        workers: &mut [W],
        visit: impl Fn(&mut W, usize, &FeatureCounts) + Sync,
    ) -> Result<()> {
        let count = workers.len();
        workers.par_iter_mut().enumerate().try_for_each(|(index, worker)| {
            let (mut bytes, mut counts) = (Vec::new(), Vec::new());
            for (feature, records) in self.records.iter().enumerate().skip(index).step_by(count) {
                let mut all =
                    FeatureCounts::new(wells, records.iter().map(|record| record.bins).max().unwrap_or(0) as usize);
                for record in records.iter().filter(|record| record.bins > 0) {
                    let (places, bins) = (&places[self.wells_of(record.plate as usize)], record.bins as usize);
                    bytes.resize(places.len() * bins * count_bytes(record.is_narrow), 0);
                    self.spool.read(record.start, &mut bytes)?;
                    counts.clear();
                    match record.is_narrow {
                        true => {
                            counts.extend(bytes.as_chunks().0.iter().map(|&two| u32::from(u16::from_ne_bytes(two))))
                        }
                        false => counts.extend(bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes)),
                    }
                    let placed = places.iter().zip(counts.chunks(bins));
                    placed.for_each(|(place, counts)| place.iter().for_each(|&place| all.set(place, counts)));
                }
                visit(worker, feature, &all);
            }
            Ok(())
        })
    }
}
