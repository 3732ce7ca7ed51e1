//! Which plates fail, which of them keep their last rows, and which other plates they hold back.
//!
//! A *sound* plate has no fault, and has cells to analyse. A *kept* plate cannot be read, and its rows are made from
//! its *originals*, the result files that were last made from its cells. A *shelved* plate has originals, but no rows
//! in the tables.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use cytofusion_core::{Error, ErrorKind, PlateId, Result, Severity, Warning, first_few};
use cytofusion_io::{Faults, PartialPlates, UnreadableFile, mentions};
use cytofusion_store::{Manifest, PlateRecord, PlateState, Transaction};
use itertools::Itertools;

use super::earlier_files::EarlierInputs;
use super::missing_inputs::emptied_files;
use super::shrinking::lost_cells;
use crate::operator::Job;
use cytofusion_analysis::design::Design;

pub(super) struct PlateStatus {
    pub faults: Faults,
    /// The plates of the previous results whose stored files are whole, but for the shelved ones.
    pub previous: BTreeMap<PlateId, PlateRecord>,
    /// Plates of the previous results that are missing from the screen because a file of theirs is unreadable.
    pub missing: BTreeMap<PlateId, Error>,
    /// Plates of the previous results that are missing from the screen because their files are gone.
    pub archived: BTreeSet<PlateId>,
    /// Plates whose files are whole, but whose wells stop part of the way through the plate map. They are analysed.
    partial: Faults,
    /// Plates that cannot be read and have no place in the tables, with their originals.
    pub shelved: Vec<PlateRecord>,
    design: Arc<Design>,
}

impl PlateStatus {
    /// The status that the files themselves show. [`Self::propagate_faults`] then adds the faults that follow from it.
    pub fn new(job: &Job, transaction: &Transaction) -> Result<Self> {
        let design = job.design.clone();
        let screen = &job.design.screen;
        let mut status = Self {
            faults: design.unreadable_plates(),
            previous: BTreeMap::new(),
            missing: BTreeMap::new(),
            archived: BTreeSet::new(),
            partial: Faults::new(),
            shelved: Vec::new(),
            design,
        };
        let is_lenient = job.config.prune || job.config.accept_partial;
        if let Some(previous) = &transaction.previous {
            let is_whole = previous.stored_parts().all(|part| transaction.has(part));
            let plates = previous.stored_plates().filter(|plate| is_whole || transaction.with_originals(plate).is_ok());
            status.previous = plates.map(|plate| (plate.plate.clone(), plate.clone())).collect();
            screen.unreadable.iter().chain(&emptied_files(transaction, job)?).for_each(|file| status.lose(file));
            let files = EarlierInputs::new(previous, screen);
            if !job.config.prune {
                status.find_archived(previous, &files, transaction)?;
            }
            if !is_lenient {
                status.find_shrunken(&files, transaction);
            }
        }
        if !is_lenient {
            status.find_partial();
        }
        Ok(status)
    }

    /// Fails the earlier plates that a `file` held, or that it is named after.
    fn lose(&mut self, file: &UnreadableFile) {
        for (id, earlier) in &self.previous {
            let was_in_it = earlier.inputs.iter().any(|input| *input == file.path.to_string_lossy());
            match self.design.screen.find_plate(id) {
                Some(plate) if was_in_it => _ = self.faults.entry(plate).or_insert_with(|| file.fault_of(id)),
                None if was_in_it || mentions(&file.path, id.as_str()) => {
                    self.missing.insert(id.clone(), file.error.clone());
                }
                _ => {}
            }
        }
    }

    fn find_archived(&mut self, previous: &Manifest, files: &EarlierInputs, transaction: &Transaction) -> Result<()> {
        for plate in previous.stored_plates().filter(|plate| !self.missing.contains_key(&plate.plate)) {
            if self.design.screen.find_plate(&plate.plate).is_none() && files.is_archived(plate, previous) {
                if !self.previous.contains_key(&plate.plate) {
                    transaction.with_originals(plate)?;
                }
                self.archived.insert(plate.plate.clone());
            }
        }
        Ok(())
    }

    fn find_shrunken(&mut self, files: &EarlierInputs, transaction: &Transaction) {
        let screen = &self.design.screen;
        for (plate, own) in screen.plates.iter().enumerate() {
            let earlier = self.previous.get(&own.id).filter(|_| !self.faults.contains_key(&plate));
            let fault = earlier.and_then(|earlier| lost_cells(earlier, screen, plate, files, transaction));
            self.faults.extend(fault.map(|fault| (plate, fault)));
        }
    }

    /// Finds the plates that are cut short or only partly imaged. A plate with earlier rows that were not partial is
    /// skipped, since `find_shrunken` has compared it with them.
    fn find_partial(&mut self) {
        let design = &self.design;
        let screen = &self.design.screen;
        let mut plates = self.sound_plates();
        plates.retain(|&plate| {
            self.previous.get(&screen.plates[plate].id).is_none_or(|last| last.state == PlateState::Partial)
        });
        let is_placed = |file: &UnreadableFile| {
            screen.files().any(|read| read.path == file.path)
                || self
                    .previous
                    .values()
                    .any(|plate| plate.inputs.iter().any(|input| *input == file.path.to_string_lossy()))
                || screen.plates_only_in_map.iter().any(|barcode| mentions(&file.path, barcode))
        };
        let unplaced = screen.unreadable.iter().filter(|file| !is_placed(file)).collect_vec();
        let is_expected = |well: usize| !design.wells[well].is_excluded && !design.wells[well].is_blank;
        let PartialPlates { cut_short, part_imaged } = screen.partial_plates(&plates, &unplaced, is_expected);
        self.faults.extend(cut_short);
        self.partial = part_imaged;
    }

    /// The plates that cannot be read, and so are made from what is stored of them.
    pub fn kept(&self) -> Vec<&PlateRecord> {
        let ids = self.failures().map(|(id, _)| id).chain(&self.archived).sorted();
        ids.filter_map(|id| self.previous.get(id)).collect()
    }

    /// Shelves a kept `plate`: it leaves the tables, but its originals stay. With `is_pruned`, they are dropped too.
    pub fn shelve(&mut self, plate: &PlateRecord, is_pruned: bool) {
        self.previous.remove(&plate.plate);
        self.missing.remove(&plate.plate);
        self.archived.remove(&plate.plate);
        self.shelved.extend((!is_pruned).then(|| PlateRecord { state: PlateState::Archived, ..plate.clone() }));
    }

    pub fn sound_plates(&self) -> Vec<usize> {
        self.design.sound_plates(&self.faults)
    }

    pub fn partial_plates(&self) -> impl Iterator<Item = (&PlateId, &Error)> {
        self.partial.iter().map(|(&plate, doubt)| (&self.design.screen.plates[plate].id, doubt))
    }

    pub fn warning(&self) -> Option<Warning> {
        let plates = first_few(self.partial_plates().map(|(id, _)| id));
        let warning = Warning::new(format!("analysed as far as their wells go, and marked partial: {plates}"));
        Some(warning.detail(self.partial.values().next()?).with_severity(Severity::High))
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
            let groups = self
                .kept()
                .into_iter()
                .flat_map(|plate| plate.control_groups.iter().map(|group| (group.clone(), plate.plate.clone())));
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
