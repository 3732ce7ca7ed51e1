//! Which plates fail, which of them keep their last rows, and which other plates they hold back.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use cytofusion_core::{Error, ErrorKind, PlateId};
use cytofusion_io::{Faults, UnreadableFile, mentions};
use cytofusion_store::tables::{GroupTable, WELLS, is_by_plate};
use cytofusion_store::{PartRecord, PlateRecord, PlateState, Transaction};

use crate::design::Design;
use crate::operator::Job;
use crate::predicate::Predicate;

pub(super) struct PlateStatus {
    pub faults: Faults,
    /// The plates of the previous results whose files are all still there.
    pub previous: BTreeMap<PlateId, PlateRecord>,
    /// Plates of the previous results that are missing from the screen because a file of theirs is unreadable.
    pub missing: BTreeMap<PlateId, Error>,
    /// Plates of the previous results that are missing from the screen because their files are gone.
    pub archived: BTreeSet<PlateId>,
    failed_before: HashSet<usize>,
    design: Arc<Design>,
}

impl PlateStatus {
    /// The `emptied` files count as unreadable. `gone` has the plates that have lost a file, and that file.
    pub fn new(
        job: &Job,
        transaction: &Transaction,
        emptied: &[UnreadableFile],
        gone: BTreeMap<PlateId, String>,
    ) -> Self {
        let design = job.design.clone();
        let parts = transaction.previous_parts();
        let lost: Vec<&PartRecord> = parts.filter(|part| !transaction.has(part)).collect();
        let plates = transaction.previous.iter().flat_map(|manifest| &manifest.plates);
        let plates = plates.filter(|plate| plate.state.has_rows() && !lost.iter().any(|part| owns(plate, part)));
        let mut previous: BTreeMap<_, _> = plates.map(|plate| (plate.plate.clone(), plate.clone())).collect();

        let (mut faults, mut missing) = (design.faults(), BTreeMap::new());
        let unreadable = || design.screen.unreadable.iter().chain(emptied);
        if unreadable().next().is_some() || !gone.is_empty() {
            previous.retain(|id, _| !is_excluded(id, job, transaction));
        }
        for file in unreadable() {
            let is_in = |plate: &&PlateRecord| {
                plate.inputs.iter().any(|input| *input == file.path.to_string_lossy())
                    || (design.screen.find_plate(&plate.plate).is_none() && mentions(&file.path, plate.plate.as_str()))
            };
            for id in previous.values().filter(is_in).map(|plate| &plate.plate) {
                match design.screen.find_plate(id) {
                    Some(plate) => _ = faults.entry(plate).or_insert_with(|| file.fault_of(id)),
                    None => _ = missing.insert(id.clone(), file.error.clone()),
                }
            }
        }
        let mut archived = BTreeSet::new();
        for (id, file) in gone.into_iter().filter(|(id, _)| previous.contains_key(id) && !missing.contains_key(id)) {
            let fault = Error::failed(format!("plate {id} has lost {file}"))
                .detail("restore it, or add --prune to analyse the plate without it");
            match design.screen.find_plate(&id) {
                Some(plate) => _ = faults.entry(plate).or_insert(fault),
                None => _ = archived.insert(id),
            }
        }
        let failed = transaction.previous.iter().flat_map(|manifest| &manifest.plates);
        let failed = failed.filter(|plate| matches!(plate.state, PlateState::Failed | PlateState::Stale));
        let failed_before = failed.filter_map(|plate| design.screen.find_plate(&plate.plate)).collect();
        let mut status = Self { faults, previous, missing, archived, failed_before, design };
        status.propagate_faults();
        status
    }

    pub fn sound_plates(&self) -> Vec<usize> {
        self.design.sound_plates(&self.faults)
    }

    pub fn failed_before(&self) -> HashSet<usize> {
        self.failed_before.clone()
    }

    /// Each plate that fails, and why.
    pub fn failures(&self) -> impl Iterator<Item = (&PlateId, &Error)> {
        self.faults.iter().map(|(&plate, fault)| (&self.design.screen.plates[plate].id, fault)).chain(&self.missing)
    }

    /// Adds faults that were found after the controls were pooled. It is too late to leave out those plates' controls,
    /// so their control groups are held back.
    pub fn add_late_faults(&mut self, faults: Faults) {
        let design = self.design.clone();
        let groups_of = |&plate: &usize| {
            let id = &design.screen.plates[plate].id;
            design.groups_on(plate).map(|group| (design.groups[group].name.clone(), id.clone())).collect::<Vec<_>>()
        };
        let groups = faults.keys().flat_map(groups_of).collect();
        self.faults.extend(faults);
        self.hold_back(&groups);
        self.propagate_faults();
    }

    /// Adds the faults that follow from the known ones. Kept rows need the cutoffs that they were counted with,
    /// so the rest of their control group cannot move on.
    pub fn propagate_faults(&mut self) {
        loop {
            let known = self.faults.len();
            let stale = self.failures().map(|(id, _)| id).chain(&self.archived).filter_map(|id| self.previous.get(id));
            let groups =
                stale.flat_map(|plate| plate.control_groups.iter().map(|group| (group.clone(), plate.plate.clone())));
            self.hold_back(&groups.collect());
            self.design.add_plates_without_controls(&mut self.faults);
            if self.faults.len() == known {
                return;
            }
        }
    }

    /// Gives a fault to every plate of `groups`, which maps a group's name to the plate that it waits for.
    fn hold_back(&mut self, groups: &HashMap<String, PlateId>) {
        for plate in self.sound_plates() {
            let mut names = self.design.groups_on(plate).map(|group| &self.design.groups[group].name);
            if let Some((group, failed)) = names.find_map(|name| groups.get_key_value(name)) {
                let is_waiting = self.failures().any(|(id, fault)| id == failed && fault.kind == ErrorKind::Waiting);
                let held = format!("control group {group} is held back, because plate {failed} in it");
                let fault = match is_waiting {
                    true => Error::waiting(format!("{held} is still arriving")),
                    false if self.archived.contains(failed) => Error::failed(format!("{held} is archived")).detail(
                        "its cells are needed to pool the controls again; restore them, or add --prune to drop it",
                    ),
                    false => {
                        Error::failed(format!("{held} failed")).detail("mend that plate, or take it out of the inputs")
                    }
                };
                self.faults.insert(plate, fault);
            }
        }
    }
}

/// Whether `--exclude-wells` matches every well that the previous results have of a plate. Those are asked because
/// the plate's files may be unreadable.
pub(super) fn is_excluded(plate: &PlateId, job: &Job, transaction: &Transaction) -> bool {
    let test = || {
        let predicate = Predicate::parse("--exclude-wells", job.config.exclude_wells.as_deref()?).ok()?;
        let part = transaction.previous_parts().find(|part| part.table == WELLS && part.key == plate.as_str())?;
        let wells = transaction.store.read(part).ok()?.batch;
        let bound = predicate.bind(wells.schema_ref(), WELLS).ok()?;
        Some(bound.evaluate(&wells.project(&bound.columns).ok()?).ok()?.false_count() == 0)
    };
    test().unwrap_or(false)
}

/// Whether `part` holds rows of `plate` or of one of its control groups.
pub(super) fn owns(plate: &PlateRecord, part: &PartRecord) -> bool {
    let is_by_group = GroupTable::ALL.iter().any(|table| table.name() == part.table);
    (is_by_plate(&part.table) && part.key == plate.plate.as_str())
        || (is_by_group && plate.control_groups.contains(&part.key))
}
