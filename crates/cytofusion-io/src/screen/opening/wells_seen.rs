//! The wells of a file's rows, as far as they have been read.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::source::runs::{Run, WellReader};

/// The runs of a file are kept up to this many for each well, as when it comes field by field.
const MAX_RUNS_PER_WELL: usize = 32;

pub(super) struct WellsSeen<'a> {
    /// The number of cells seen in each well.
    pub cells: Vec<u64>,
    /// The runs of wells in each row group; `None` once there are too many.
    pub runs: Option<Vec<Vec<Run>>>,
    run_count: usize,
    /// For each row group, the well of each row. This replaces `runs`, if there is room for all the file's rows.
    pub row_wells: Option<Vec<Vec<u16>>>,
    file_rows: usize,
    room: &'a AtomicUsize,
    /// The wells of the current row group.
    pub present: Vec<u32>,
    /// For each well, the number of the last row group that had it, from 1.
    last_row_groups: Vec<usize>,
    row_groups: usize,
}

impl<'a> WellsSeen<'a> {
    pub fn new(file_rows: usize, room: &'a AtomicUsize) -> Self {
        Self {
            cells: Vec::new(),
            runs: Some(Vec::new()),
            run_count: 0,
            row_wells: None,
            file_rows,
            room,
            present: Vec::new(),
            last_row_groups: Vec::new(),
            row_groups: 0,
        }
    }

    pub fn start_row_group(&mut self) {
        self.row_groups += 1;
        self.present.clear();
        self.runs.iter_mut().for_each(|runs| runs.push(Vec::new()));
        self.row_wells.iter_mut().for_each(|rows| rows.push(Vec::new()));
    }

    pub fn add(&mut self, wells: &WellReader, known_wells: usize) {
        self.cells.resize(known_wells, 0);
        self.last_row_groups.resize(known_wells, 0);
        let runs = match wells {
            WellReader::Runs(runs) => runs.iter().copied().collect(),
            WellReader::Each(wells, _) if self.runs.is_none() => {
                wells.iter().for_each(|&well| self.count(well, 1));
                return self.keep_rows(wells);
            }
            WellReader::Each(wells, _) => Run::all_in(wells),
        };
        runs.iter().for_each(|run| self.count(run.value, run.length));
        let Some(own) = self.runs.as_mut().and_then(|all| all.last_mut()) else {
            return self.keep_rows(&Run::values(&runs));
        };
        self.run_count -= own.len();
        runs.iter().for_each(|run| run.add_to(own));
        self.run_count += own.len();
        if self.run_count > MAX_RUNS_PER_WELL * known_wells + self.row_groups {
            self.give_up_runs();
        }
    }

    fn count(&mut self, well: u32, cells: u32) {
        self.cells[well as usize] += u64::from(cells);
        if std::mem::replace(&mut self.last_row_groups[well as usize], self.row_groups) != self.row_groups {
            self.present.push(well);
        }
    }

    fn give_up_runs(&mut self) {
        let runs = self.runs.take().unwrap_or_default();
        let take_room = |left: usize| left.checked_sub(self.file_rows);
        if self.room.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take_room).is_ok() {
            self.row_wells = Some(Vec::new());
            for runs in runs {
                self.row_wells.iter_mut().for_each(|rows| rows.push(Vec::new()));
                self.keep_rows(&Run::values(&runs));
            }
        }
    }

    fn keep_rows(&mut self, wells: &[u32]) {
        self.row_wells.take_if(|_| u16::try_from(self.cells.len()).is_err());
        if let Some(kept) = self.row_wells.as_mut().and_then(|all| all.last_mut()) {
            kept.extend(wells.iter().map(|&well| well as u16));
        }
    }
}
