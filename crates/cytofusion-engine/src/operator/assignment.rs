//! A piece of work, and what came of it. Plates go by their names, which mean the same in every process.

use std::fmt;
use std::ops::Range;

use cytofusion_analysis::phenotypes::WellClassCounts;
use cytofusion_core::{Error, PlateId, Result, first_few};
use cytofusion_io::Faults;
use cytofusion_store::tables::ControlFit;
use itertools::{Either, Itertools};
use serde::{Deserialize, Serialize};

use super::job::Job;
use crate::remote::wire::sees_other_input;
use cytofusion_analysis::design::Design;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Assignment {
    /// The plates to read, each with its [`Design::version_of`].
    plates: Vec<(PlateId, u64)>,
    /// The features to read, as places in the job's list.
    pub features: Range<usize>,
    /// The version of the files to write for each plate. If the list is empty, only the derived columns are written.
    pub plate_versions: Vec<(PlateId, u64)>,
    /// The version of each plate's file of derived columns.
    pub derived_versions: Vec<(PlateId, u64)>,
    /// The control groups to fit, and the versions of their files.
    pub groups: Vec<(String, u64)>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct TaskOutcome {
    /// The plates that could not be read.
    pub faults: Vec<(PlateId, Error)>,
    /// Each pooled control group's name, with a fit for each of the assignment's features.
    pub fits: Vec<(String, Vec<ControlFit>)>,
    /// Each plate's counts of classes, under each of the job's models.
    pub counts: Vec<(PlateId, Vec<WellClassCounts>)>,
}

impl Assignment {
    pub fn of_plates(job: &Job, plates: &[usize]) -> Self {
        let named = |&plate: &usize| (job.design.screen.plates[plate].id.clone(), job.design.version_of(plate));
        Self { plates: plates.iter().map(named).collect(), features: 0..job.features.len(), ..Self::default() }
    }

    /// An assignment for each unit that `plates` make, with the plates of that unit.
    pub fn of_units(job: &Job, plates: &[usize]) -> impl Iterator<Item = (Self, Vec<usize>)> {
        let units = job.design.screen.units(plates, job.budget.shared_cells());
        units.into_iter().map(|plates| (Self::of_plates(job, &plates), plates))
    }

    /// The assigned plates that this process sees as the client did, and an outcome with a fault for each other plate.
    pub(super) fn find_plates(&self, design: &Design) -> (Vec<usize>, TaskOutcome) {
        let find = |(id, version): &(PlateId, u64)| match design.screen.find_plate(id) {
            Some(plate) if design.version_of(plate) == *version => Either::Left(plate),
            _ => {
                let fault = sees_other_input(&format!("plate {id}"));
                let causes = design.screen.unreadable.iter().take(1);
                Either::Right((id.clone(), causes.fold(fault, |fault, file| fault.detail(&file.error))))
            }
        };
        let (plates, faults) = self.plates.iter().partition_map(find);
        (plates, TaskOutcome { faults, ..TaskOutcome::default() })
    }

    /// The number of values to read, for showing progress.
    pub(super) fn values(&self, job: &Job) -> u64 {
        let screen = &job.design.screen;
        let cells = self.plates.iter().filter_map(|(id, _)| Some(screen.cells_of(screen.find_plate(id)?)));
        cells.sum::<u64>() * self.features.len() as u64
    }
}

impl fmt::Display for Assignment {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&first_few(self.plates.iter().map(|(id, _)| id)))
    }
}

impl TaskOutcome {
    pub(super) fn add_faults(&mut self, design: &Design, faults: impl IntoIterator<Item = (usize, Error)>) {
        self.faults.extend(faults.into_iter().map(|(plate, fault)| (design.screen.plates[plate].id.clone(), fault)));
    }

    pub fn faults_in(&self, design: &Design) -> Faults {
        self.faults.iter().filter_map(|(id, fault)| Some((design.screen.find_plate(id)?, fault.clone()))).collect()
    }

    pub(super) fn require_no_fault(self) -> Result<Self> {
        match self.faults.first() {
            Some((_, fault)) => Err(fault.clone()),
            None => Ok(self),
        }
    }
}
