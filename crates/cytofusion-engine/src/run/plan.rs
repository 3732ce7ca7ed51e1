//! The files that a run should end with, and which of them are not in the content store yet.

use std::collections::{BTreeMap, BTreeSet};

use cytofusion_core::fingerprint;
use cytofusion_store::tables::{DERIVED, GroupTable, IMAGING};
use cytofusion_store::{PartRecord, Transaction};
use itertools::{Itertools, iproduct};

use crate::operator::{Assignment, Derived, Job};

/// Pooled controls are fitted a slice of features at a time. A slice spills about this much to disk.
const SPILL_BYTES: u64 = 2 << 30;

/// The fewest features in a slice, since each slice reads the wells' names again.
const MIN_FEATURES: usize = 32;

#[derive(Default)]
pub(super) struct RunPlan {
    /// The version of the files of each plate that has no fault.
    plates: BTreeMap<usize, u64>,
    /// The version of the files of each control group on those plates.
    groups: BTreeMap<usize, u64>,
    /// The version of each plate's file of derived columns; empty without formulas.
    derived: BTreeMap<usize, u64>,
    /// The plates that lack some file, and so must be read; and those of them that lack only their derived columns.
    pub to_bin: Vec<usize>,
    only_derived: BTreeSet<usize>,
    /// The control groups that span plates and must be fitted before any plate is binned.
    pooled: BTreeSet<usize>,
}

impl RunPlan {
    pub fn new(job: &Job, sound: &[usize], derived: &Derived, transaction: &Transaction) -> Self {
        let design = &job.design;
        let method = method_version(job);
        let own: BTreeMap<usize, u64> = sound.iter().map(|&plate| (plate, design.version_of(plate))).collect();
        let groups: BTreeSet<usize> = sound.iter().flat_map(|&plate| job.binned_groups(plate)).collect();
        let controls: BTreeMap<usize, u64> =
            groups.iter().map(|&group| (group, controls_version(job, group, method, &own))).collect();

        let mut plan = Self::default();
        for (&plate, version) in &own {
            let controls = job.binned_groups(plate).map(|group| controls[&group]).collect_vec();
            let version = fingerprint((method, version, controls));
            plan.plates.insert(plate, version);
            plan.derived.extend(derived.version(plate, version).map(|version| (plate, version)));
        }
        for &group in &groups {
            let members = design.groups[group].plates.iter().filter_map(|plate| own.get(plate)).collect_vec();
            plan.groups.insert(group, fingerprint((controls[&group], members)));
        }
        plan.with_missing_work(job, transaction)
    }

    /// Lists the plates and the pooled groups whose files the store does not have yet.
    fn with_missing_work(mut self, job: &Job, transaction: &Transaction) -> Self {
        let is_pooled = |group: &usize| job.design.groups[*group].is_pooled();
        let incomplete = self.groups.keys().copied();
        let incomplete: BTreeSet<usize> = incomplete
            .filter(|&group| !self.group_parts(job, group).iter().all(|part| transaction.has(part)))
            .collect();
        for &plate in self.plates.keys() {
            let lacks_own_group =
                job.binned_groups(plate).any(|group| !is_pooled(&group) && incomplete.contains(&group));
            if lacks_own_group || !self.plate_parts(job, plate).iter().all(|part| transaction.has(part)) {
                self.to_bin.push(plate);
            } else if self.derived_part(job, plate).is_some_and(|part| !transaction.has(&part)) {
                self.to_bin.push(plate);
                self.only_derived.insert(plate);
            }
        }
        let needed = self.to_bin.iter().flat_map(|&plate| job.binned_groups(plate));
        self.pooled = needed.chain(incomplete).filter(is_pooled).collect();
        self
    }

    fn plate_parts(&self, job: &Job, plate: usize) -> Vec<PartRecord> {
        let id = job.design.screen.plates[plate].id.as_str();
        let tables = job.well_tables().iter().map(|table| table.name());
        let tables = tables.chain((!job.is_table_of_wells || job.count_column().is_some()).then_some(IMAGING));
        tables.map(|table| PartRecord::new(table, id, self.plates[&plate])).collect()
    }

    fn derived_part(&self, job: &Job, plate: usize) -> Option<PartRecord> {
        Some(PartRecord::new(DERIVED, job.design.screen.plates[plate].id.as_str(), *self.derived.get(&plate)?))
    }

    fn group_parts(&self, job: &Job, group: usize) -> [PartRecord; 3] {
        GroupTable::ALL.map(|table| PartRecord::new(table.name(), &job.design.groups[group].name, self.groups[&group]))
    }

    /// The files of `plates`, which are among those planned, and of their control groups.
    pub fn parts(&self, job: &Job, plates: &[usize]) -> impl Iterator<Item = PartRecord> {
        let groups = plates.iter().flat_map(|&plate| job.binned_groups(plate)).unique();
        let of_plates = plates
            .iter()
            .flat_map(|&plate| self.plate_parts(job, plate).into_iter().chain(self.derived_part(job, plate)));
        of_plates.chain(groups.flat_map(|group| self.group_parts(job, group)))
    }

    /// The names and versions of the groups to fit first.
    pub fn pooled_groups(&self, job: &Job) -> Vec<(String, u64)> {
        self.pooled.iter().map(|&group| self.named(job, group)).collect()
    }

    fn named(&self, job: &Job, group: usize) -> (String, u64) {
        (job.design.groups[group].name.clone(), self.groups[&group])
    }

    pub fn pooled_plates(&self, job: &Job) -> Vec<usize> {
        let is_pooled = |&plate: &usize| job.binned_groups(plate).any(|group| self.pooled.contains(&group));
        self.plates.keys().copied().filter(is_pooled).collect()
    }

    /// The assignments that fit the pooled groups to their controls on `plates`.
    pub fn fits(&self, job: &Job, plates: &[usize], is_on_cluster: bool) -> Vec<Assignment> {
        let design = &job.design;
        let features = job.features.len();
        let controls = self.pooled.iter().flat_map(|&group| &design.groups[group].controls);
        let bytes = controls.map(|&well| 8 * design.screen.wells[well].cells).sum::<u64>().max(1);
        let width = MIN_FEATURES.max(if is_on_cluster { 0 } else { (SPILL_BYTES / bytes) as usize });
        let whole = (!plates.is_empty()).then(|| Assignment::of_plates(job, plates));
        let slice = |(mut assignment, first): (Assignment, usize)| {
            assignment.features = first..features.min(first + width);
            assignment.groups = self.pooled_groups(job);
            assignment
        };
        iproduct!(whole, (0..features).step_by(width)).map(slice).collect()
    }

    /// The assignments that bin the plates, with the versions of the files to write.
    pub fn units(&self, job: &Job) -> Vec<Assignment> {
        let versioned = |(mut assignment, plates): (Assignment, Vec<usize>)| {
            let versions = |all: &BTreeMap<usize, u64>| {
                let version = |plate: &usize| Some((job.design.screen.plates[*plate].id.clone(), *all.get(plate)?));
                plates.iter().filter_map(version).collect()
            };
            assignment.derived_versions = versions(&self.derived);
            if !plates.iter().all(|plate| self.only_derived.contains(plate)) {
                let groups = plates.iter().flat_map(|&plate| job.binned_groups(plate));
                assignment.plate_versions = versions(&self.plates);
                assignment.groups =
                    groups.filter(|group| !self.pooled.contains(group)).map(|group| self.named(job, group)).collect();
            }
            assignment
        };
        Assignment::of_units(job, &self.to_bin).map(versioned).collect()
    }
}

/// A fingerprint of what is measured, and how.
fn method_version(job: &Job) -> u64 {
    let method = fingerprint((job.feature_names().collect_vec(), &job.pass));
    let columns = &job.design.screen.catalog.columns;
    let count = job.count_column().map(|column| (&columns[column].name, job.config.cell_count.is_some()));
    fingerprint((method, job.is_table_of_wells, count))
}

/// A fingerprint of a group's cutoffs. They depend on its control wells on the `usable` plates alone, whatever else
/// happens on those plates.
fn controls_version(job: &Job, group: usize, method: u64, usable: &BTreeMap<usize, u64>) -> u64 {
    let screen = &job.design.screen;
    let mut plates = Vec::new();
    for wells in job.design.groups[group].controls.chunk_by(|&a, &b| screen.wells[a].plate == screen.wells[b].plate) {
        let plate = screen.wells[wells[0]].plate;
        if usable.contains_key(&plate) {
            plates.push((screen.version_of(plate), wells.iter().map(|&well| screen.wells[well].well).collect_vec()));
        }
    }
    fingerprint((method, plates))
}
