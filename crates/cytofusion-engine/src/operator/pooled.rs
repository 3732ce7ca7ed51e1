//! The first pass, for controls that are pooled over plates: their cells go to disk plate by plate,
//! and come back feature by feature.

mod fitting;

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::datatypes::ToByteSlice;
use cytofusion_screen::{Error, FeatureBuffer, Result};
use cytofusion_stats::Values;
use datafusion::execution::TaskContext;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use tempfile::TempDir;

use super::unit::{Unit, share_row_groups};
use super::{Assignment, Job, Outcome, PooledFits};
use crate::design::Faults;
use crate::workers;

/// One group's cells on one plate.
struct Piece {
    path: PathBuf,
    /// The cells of each control well.
    wells: Vec<usize>,
    /// For each feature of the assignment.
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

/// Fits the assignment's groups and features. With any fault in the outcome, the fits are incomplete.
pub(super) async fn fit(
    job: &Arc<Job>,
    plates: &[usize],
    assignment: &Assignment,
    outcome: &mut Outcome,
    context: &TaskContext,
) -> Result<()> {
    let (design, features, parent) = (&job.design, &assignment.features, job.scratch());
    let folder = TempDir::with_prefix_in("controls-", &parent).map_err(|error| Error::cannot_write(&parent, error))?;
    let names: HashSet<&String> = assignment.groups.iter().map(|(name, _)| name).collect();
    let is_wanted = design.groups.iter().map(|group| names.contains(&group.name)).collect_vec();

    let spill = |plates: Vec<usize>| {
        let path = folder.path().join(plates[0].to_string());
        let spilled = spill_unit(job.clone(), plates.clone(), (&is_wanted, features.clone()), path, context);
        async move { Ok::<_, Error>((spilled.await?, plates)) }
    };
    let units = share_row_groups(&design.screen, plates, job.budget.shared_cells());
    let (mut units, mut pieces) = (stream::iter(units).map(spill).buffered(job.budget.units), BTreeMap::new());
    while let Some((spilled, plates)) = units.try_next().await? {
        match spilled {
            Ok(spilled) => pieces.extend(spilled),
            Err(fault) => outcome.add_faults(design, plates.into_iter().map(|plate| (plate, fault.clone()))),
        }
    }
    if outcome.faults.is_empty() {
        let (job, features) = (job.clone(), features.clone());
        outcome.fits = workers::spawn(move || fitting::fit_groups(&job, &pieces, features)).await??;
    }
    Ok(())
}

/// For a query, in which no plate may fail.
pub(super) async fn fit_all(job: &Arc<Job>, context: &TaskContext) -> Result<PooledFits> {
    let (design, mut outcome) = (&job.design, Outcome::default());
    let mut plates = design.sound_plates(&Faults::new());
    plates.retain(|&plate| design.groups_on(plate).any(|group| design.groups[group].is_pooled()));
    if !plates.is_empty() {
        let mut assignment = Assignment::of_plates(job, &[]);
        assignment
            .groups
            .extend(design.groups.iter().filter(|group| group.is_pooled()).map(|group| (group.name.clone(), 0)));
        fit(job, &plates, &assignment, &mut outcome, context).await?;
    }
    Ok(outcome.require_no_fault()?.fits.into_iter().collect())
}

/// The inner error is a fault of the plates' files.
async fn spill_unit(
    job: Arc<Job>,
    plates: Vec<usize>,
    (is_wanted, features): (&[bool], Range<usize>),
    path: PathBuf,
    context: &TaskContext,
) -> Result<Result<BTreeMap<(usize, usize), Piece>>> {
    let unit = match Unit::open(job.clone(), plates, Vec::new(), context).await? {
        Ok(unit) => unit,
        Err(fault) => return Ok(Err(fault)),
    };
    let (design, screen) = (&job.design, &job.design.screen);
    let pooled = unit.wells().filter(|&well| screen.wells[well].cells > 0).filter_map(|well| {
        let group = design.group_of[well].filter(|&group| is_wanted[group])?;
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
    let mut blocks =
        unit.map_blocks(features.collect(), move |unit, features| control_cells(unit, features, &for_blocks));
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
fn control_cells(unit: &Unit, features: &[usize], members: &[Member]) -> Result<(Vec<u8>, Vec<Record>)> {
    let design = &unit.job.design;
    let (mut bytes, mut records) = (Vec::new(), Vec::new());
    let mut buffer = FeatureBuffer::default();
    for &feature in features {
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
