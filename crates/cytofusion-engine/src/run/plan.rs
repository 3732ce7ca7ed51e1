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
        let screen = &job.design.screen;
        let method = fingerprint((job.feature_names().collect_vec(), &job.pass));
        let count =
            job.count_column().map(|column| (&screen.catalog.columns[column].name, job.config.cell_count.is_some()));
        let method = fingerprint((method, job.is_table_of_wells, count));
        let own: BTreeMap<usize, u64> = sound.iter().map(|&plate| (plate, design.version_of(plate))).collect();
        let groups: BTreeSet<usize> = sound.iter().flat_map(|&plate| job.binned_groups(plate)).collect();

        // Cutoffs depend on the control wells alone, whatever else happens on their plates.
        let of_controls = |&group: &usize| {
            let plates =
                design.groups[group].controls.chunk_by(|&a, &b| screen.wells[a].plate == screen.wells[b].plate);
            let plates = plates.filter(|wells| own.contains_key(&screen.wells[wells[0]].plate)).map(|wells| {
                let names = wells.iter().map(|&well| screen.wells[well].well).collect_vec();
                (screen.version_of(screen.wells[wells[0]].plate), names)
            });
            (group, fingerprint((method, plates.collect_vec())))
        };
        let controls: BTreeMap<usize, u64> = groups.iter().map(of_controls).collect();
        let of_plate = |(&plate, version): (&usize, &u64)| {
            let controls = job.binned_groups(plate).map(|group| controls[&group]).collect_vec();
            (plate, fingerprint((method, version, controls)))
        };
        let of_group = |&group: &usize| {
            let members = design.groups[group].plates.iter().filter_map(|plate| own.get(plate)).collect_vec();
            (group, fingerprint((controls[&group], members)))
        };
        let mut plan = Self {
            plates: own.iter().map(of_plate).collect(),
            groups: groups.iter().map(of_group).collect(),
            derived: BTreeMap::new(),
            to_bin: Vec::new(),
            only_derived: BTreeSet::new(),
            pooled: BTreeSet::new(),
        };
        let of_derived = |(&plate, &version): (&usize, &u64)| Some((plate, derived.version(plate, version)?));
        plan.derived = plan.plates.iter().filter_map(of_derived).collect();

        let is_pooled = |group: &usize| design.groups[*group].is_pooled();
        let lacks_group = |group: &usize| !plan.group_parts(job, *group).iter().all(|part| transaction.has(part));
        let lacks_plate = |&plate: &usize| {
            !plan.plate_parts(job, plate).iter().all(|part| transaction.has(part))
                || job.binned_groups(plate).any(|group| !is_pooled(&group) && lacks_group(&group))
        };
        let lacks_derived = |&plate: &usize| plan.derived_part(job, plate).is_some_and(|part| !transaction.has(&part));
        let (mut to_bin, whole): (Vec<usize>, Vec<usize>) = sound.iter().copied().partition(lacks_plate);
        let only_derived: BTreeSet<usize> = whole.into_iter().filter(lacks_derived).collect();
        to_bin.extend(&only_derived);
        to_bin.sort_unstable();
        let needed = to_bin.iter().flat_map(|&plate| job.binned_groups(plate));
        plan.pooled = needed.chain(groups.iter().copied().filter(lacks_group)).filter(is_pooled).collect();
        Self { to_bin, only_derived, ..plan }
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
