//! The first pass, for controls that are pooled over plates: their cells go to disk plate by plate,
//! and come back feature by feature.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::buffer::{MutableBuffer, ScalarBuffer};
use arrow::datatypes::ToByteSlice;
use cytofusion_screen::{Error, FeatureBuffer, Result};
use cytofusion_stats::{Reference, Values};
use datafusion::execution::TaskContext;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use rayon::prelude::*;
use tempfile::TempDir;

use super::job::{Job, PooledFits};
use super::unit::{Unit, share_row_groups};
use crate::design::Faults;
use crate::tables::Fit;
use crate::workers;

/// The folder is removed when this is dropped.
pub(crate) struct Spill {
    _folder: TempDir,
    /// By group, then plate.
    pieces: BTreeMap<(usize, usize), Piece>,
}

/// One group's cells on one plate.
struct Piece {
    path: PathBuf,
    /// The cells of each control well.
    wells: Vec<usize>,
    /// For each feature.
    records: Vec<Record>,
}

/// One feature of a piece: where its control cells are in the file, and how many of all its cells lack a value.
struct Record {
    bytes: Range<u64>,
    is_narrow: bool,
    missing: u64,
}

/// A group, a plate, and the group's wells on the plate.
type Member = (usize, usize, Vec<usize>);

impl Job {
    /// Spills into a new folder under `parent`. Plates that cannot be read join `faults`.
    pub async fn spill_controls(
        self: &Arc<Self>,
        parent: &Path,
        faults: &mut Faults,
        context: &TaskContext,
    ) -> Result<Spill> {
        let design = &self.design;
        let mut plates = design.sound_plates(faults);
        plates.retain(|&plate| design.groups_on(plate).any(|group| design.groups[group].is_pooled()));
        let folder =
            TempDir::with_prefix_in("controls-", parent).map_err(|error| Error::cannot_write(parent, error))?;
        if !plates.is_empty() {
            self.start_stage("reading the pooled controls", &plates);
        }

        let mut pieces = BTreeMap::new();
        let spill = |plates: Vec<usize>| {
            let path = folder.path().join(plates[0].to_string());
            async move { Ok::<_, Error>((spill_unit(self.clone(), plates.clone(), path, context).await?, plates)) }
        };
        let mut units =
            stream::iter(share_row_groups(&design.screen, &plates)).map(spill).buffered(self.units_at_once());
        while let Some((outcome, plates)) = units.try_next().await? {
            match outcome {
                Ok(spilled) => pieces.extend(spilled),
                Err(fault) => faults.extend(plates.into_iter().map(|plate| (plate, fault.clone()))),
            }
        }
        drop(units);
        Ok(Spill { _folder: folder, pieces })
    }
}

/// The inner error is a fault of the plates' files.
async fn spill_unit(
    job: Arc<Job>,
    plates: Vec<usize>,
    path: PathBuf,
    context: &TaskContext,
) -> Result<Result<BTreeMap<(usize, usize), Piece>>> {
    let unit = match Unit::open(job.clone(), plates, context).await? {
        Ok(unit) => unit,
        Err(fault) => return Ok(Err(fault)),
    };
    let (design, screen) = (&job.design, &job.design.screen);
    let pooled = unit.wells().filter(|&well| screen.wells[well].cells > 0).filter_map(|well| {
        let group = design.group_of[well].filter(|&group| design.groups[group].is_pooled())?;
        Some(((group, screen.wells[well].plate), well))
    });
    let members: Arc<[Member]> =
        pooled.into_group_map().into_iter().map(|((group, plate), wells)| (group, plate, wells)).collect();
    let piece = |(_, _, wells): &Member| {
        let controls = wells.iter().filter(|&&well| design.is_reference[well]);
        Piece {
            path: path.clone(),
            wells: controls.map(|&well| screen.wells[well].cells as usize).collect(),
            records: Vec::new(),
        }
    };
    let mut pieces = members.iter().map(piece).collect_vec();

    let mut file = File::create(&path).map_err(|error| Error::cannot_write(&path, error))?;
    let mut written = 0;
    let for_blocks = members.clone();
    let mut blocks = unit.map_blocks(move |unit, features| control_cells(unit, features, &for_blocks));
    while let Some(block) = blocks.try_next().await? {
        let (bytes, records) = match block {
            Ok(block) => block,
            Err(fault) => return Ok(Err(fault)),
        };
        file.write_all(&bytes).map_err(|error| Error::cannot_write(&path, error))?;
        for (index, record) in records.into_iter().enumerate() {
            let in_file = written + record.bytes.start..written + record.bytes.end;
            pieces[index % members.len()].records.push(Record { bytes: in_file, ..record });
        }
        written += bytes.len() as u64;
    }
    Ok(Ok(members.iter().map(|&(group, plate, _)| (group, plate)).zip(pieces).collect()))
}

/// The control cells of some features, with a record for each feature, then member.
fn control_cells(unit: &Unit, features: Range<usize>, members: &[Member]) -> Result<(Vec<u8>, Vec<Record>)> {
    let design = &unit.job.design;
    let (mut bytes, mut records) = (Vec::new(), Vec::new());
    let mut buffer = FeatureBuffer::default();
    for feature in features {
        unit.order.read(&design.screen, unit.job.features[feature], &mut buffer)?;
        for (_, _, wells) in members {
            let mut record = Record { bytes: bytes.len() as u64..0, is_narrow: false, missing: 0 };
            for &well in wells {
                let values = unit.order.well(&buffer, well);
                record.is_narrow = matches!(values, Values::F32(_));
                record.missing += values.missing();
                bytes.extend_from_slice(match values {
                    _ if !design.is_reference[well] => &[],
                    Values::F32(values) => values.to_byte_slice(),
                    Values::F64(values) => values.to_byte_slice(),
                });
            }
            record.bytes.end = bytes.len() as u64;
            records.push(record);
        }
    }
    Ok((bytes, records))
}

impl Spill {
    /// Fits every pooled group to the controls of its plates that have no fault.
    pub async fn fit(mut self, job: &Arc<Job>, faults: &Faults) -> Result<PooledFits> {
        self.pieces.retain(|(_, plate), _| !faults.contains_key(plate));
        let job = job.clone();
        workers::spawn(move || {
            // Moves the whole of `self` in, so that its folder lives until the work is done.
            let spill = self;
            let groups = spill.pieces.iter().map(|(&(group, _), piece)| (group, piece)).into_group_map();
            let fit_group = |(group, pieces): (usize, Vec<&Piece>)| {
                let fits = (0..job.features.len()).into_par_iter().map(|feature| fit_feature(&job, &pieces, feature));
                Ok((group, fits.collect::<Result<_>>()?))
            };
            groups.into_iter().map(fit_group).collect()
        })
        .await?
    }
}

fn fit_feature(job: &Job, pieces: &[&Piece], feature: usize) -> Result<Fit> {
    enum Cells {
        Narrow(ScalarBuffer<f32>),
        Wide(ScalarBuffer<f64>),
    }
    let read = |piece: &&Piece| {
        let record = &piece.records[feature];
        let mut bytes = MutableBuffer::from_len_zeroed((record.bytes.end - record.bytes.start) as usize);
        File::open(&piece.path)
            .and_then(|mut file| {
                file.seek(SeekFrom::Start(record.bytes.start)).and_then(|_| file.read_exact(&mut bytes))
            })
            .map_err(|error| Error::cannot_read(&piece.path, error))?;
        Ok(if record.is_narrow { Cells::Narrow(bytes.into()) } else { Cells::Wide(bytes.into()) })
    };
    let cells: Vec<Cells> = pieces.iter().map(read).collect::<Result<_>>()?;

    let mut controls = Vec::new();
    for (piece, cells) in pieces.iter().zip(&cells) {
        let mut end = 0;
        for length in &piece.wells {
            end += length;
            controls.push(match cells {
                Cells::Narrow(values) => Values::F32(&values[end - length..end]),
                Cells::Wide(values) => Values::F64(&values[end - length..end]),
            });
        }
    }
    Ok(Fit {
        feature: job.feature_name(feature).into(),
        reference: Reference::fit(&controls, job.bins),
        missing: pieces.iter().map(|piece| piece.records[feature].missing).sum(),
    })
}
