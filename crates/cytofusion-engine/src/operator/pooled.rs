//! The first pass, for controls that are pooled over plates: their cells go to disk plate by plate,
//! and come back feature by feature.

mod fitting;
mod piece;

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::ToByteSlice;
use cytofusion_core::{Error, Result, Spool};
use cytofusion_io::{Faults, FeatureBuffer};
use cytofusion_stats::Values;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use self::piece::{PooledCells, Record};
use super::assignment::{Assignment, TaskOutcome};
use super::job::{Job, PooledFits};
use super::scope::TaskScope;
use super::unit::Unit;

/// A control group, a plate, and the group's wells on that plate.
type GroupOnPlate = (usize, usize, Vec<usize>);

/// Fits the assignment's groups and features. With any fault in the outcome, the fits are incomplete.
pub(super) async fn fit_pooled(
    job: &Arc<Job>,
    plates: &[usize],
    assignment: &Assignment,
    outcome: &mut TaskOutcome,
    scope: &TaskScope,
) -> Result<()> {
    let design = &job.design;
    let features = &assignment.features;
    let spool = Spool::on_disk(job.scratch());
    let names: HashSet<&String> = assignment.groups.iter().map(|(name, _)| name).collect();
    let is_wanted = design.groups.iter().map(|group| names.contains(&group.name)).collect_vec();

    let spill = |plates: Vec<usize>| {
        let spilled = spill_unit(job.clone(), plates.clone(), (&is_wanted, features.clone()), &spool, scope);
        async move { Ok::<_, Error>((spilled.await?, plates)) }
    };
    let units = design.screen.units(plates, job.budget.shared_cells());
    let mut units = stream::iter(units).map(spill).buffered(job.budget.units);
    let mut pieces = BTreeMap::new();
    while let Some((spilled, plates)) = units.try_next().await? {
        match spilled {
            Ok(spilled) => pieces.extend(spilled),
            Err(fault) => outcome.add_faults(design, plates.into_iter().map(|plate| (plate, fault.clone()))),
        }
    }
    drop(units);
    if outcome.faults.is_empty() {
        let own = job.clone();
        let features = features.clone();
        let memory = scope.reservation();
        memory.grow(fitting::bytes_held(&pieces) * job.resources.threads());
        scope.note_memory(memory.size());
        outcome.fits = job.resources.spawn(move || fitting::fit_groups(&own, &pieces, &spool, features)).await??;
    }
    Ok(())
}

/// Fits every pooled group, for a query, in which no plate may fail.
pub(super) async fn fit_all_pooled(job: &Arc<Job>, scope: &TaskScope) -> Result<PooledFits> {
    let design = &job.design;
    let mut outcome = TaskOutcome::default();
    let mut plates = design.sound_plates(&Faults::new());
    plates.retain(|&plate| design.groups_on(plate).any(|group| design.groups[group].is_pooled()));
    if !plates.is_empty() {
        let mut assignment = Assignment::of_plates(job, &[]);
        let pooled = design.groups.iter().filter(|group| group.is_pooled());
        assignment.groups = pooled.map(|group| (group.name.clone(), 0)).collect();
        fit_pooled(job, &plates, &assignment, &mut outcome, scope).await?;
    }
    Ok(outcome.require_no_fault()?.fits.into_iter().collect())
}

/// Appends a unit's control cells to `spool`, and returns where they are, by group and plate.
/// The inner error is a fault of the plates' files.
async fn spill_unit(
    job: Arc<Job>,
    plates: Vec<usize>,
    (is_wanted, features): (&[bool], Range<usize>),
    spool: &Spool,
    scope: &TaskScope,
) -> Result<Result<BTreeMap<(usize, usize), PooledCells>>> {
    let unit = match Unit::open(job.clone(), plates, features.clone(), Vec::new(), scope).await? {
        Ok(unit) => unit,
        Err(fault) => return Ok(Err(fault)),
    };
    let design = &job.design;
    let screen = &job.design.screen;
    let pooled = unit.wells().filter(|&well| screen.wells[well].cells > 0).filter_map(|well| {
        let group = design.wells[well].group.filter(|&group| is_wanted[group])?;
        Some(((group, screen.wells[well].plate), well))
    });
    let members: Arc<[GroupOnPlate]> =
        pooled.into_group_map().into_iter().map(|((group, plate), wells)| (group, plate, wells)).collect();
    let piece = |(_, _, wells): &GroupOnPlate| {
        let controls = wells.iter().filter(|&&well| design.wells[well].is_reference);
        PooledCells { wells: controls.map(|&well| screen.wells[well].cells as usize).collect(), records: Vec::new() }
    };
    let mut pieces = members.iter().map(piece).collect_vec();

    let for_blocks = members.clone();
    let mut blocks =
        unit.map_blocks(features.collect(), move |unit, features| control_cells(unit, features, &for_blocks));
    while let Some(block) = blocks.try_next().await? {
        let (bytes, records) = match block {
            Ok(block) => block,
            Err(fault) => return Ok(Err(fault)),
        };
        let start = spool.append(&bytes)?;
        for (index, record) in records.into_iter().enumerate() {
            let in_spool = start + record.bytes.start..start + record.bytes.end;
            pieces[index % members.len()].records.push(Record { bytes: in_spool, ..record });
        }
    }
    Ok(Ok(members.iter().map(|&(group, plate, _)| (group, plate)).zip(pieces).collect()))
}

/// The control cells of some features as bytes, with a record for each feature and, within that, each of `members`.
fn control_cells(unit: &Unit, features: &[usize], members: &[GroupOnPlate]) -> Result<(Vec<u8>, Vec<Record>)> {
    let design = &unit.job.design;
    let mut bytes = Vec::new();
    let mut records = Vec::new();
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
                    _ if !design.wells[well].is_reference => &[],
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
