//! The well of each row that a scan reads, by the cheapest way that the file allows.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::ArrayRef;
use cytofusion_core::{Error, Result};

use crate::keys::reader::{KeyReader, WellNumbers};
use crate::screen::{KeptWells, Part, Screen};
use crate::source::cell_file::CellFile;
use crate::source::runs::WellReader;
use crate::source::{RowBatches, SourceRows};

/// The keys of about this many rows are decoded together.
const ROWS_AT_ONCE: usize = 1 << 16;

pub(super) struct RowWells {
    file: CellFile,
    reader: KeyReader,
    numbers: Arc<WellNumbers>,
    /// The screen's number for each well that `reader` has numbered.
    known: Vec<u32>,
    /// The wells of the rows to come, unless the keys are read with the other columns.
    ahead: Option<VecDeque<WellReader>>,
    /// The row groups whose wells are not yet in `ahead`.
    row_groups: VecDeque<usize>,
    kept: Option<KeptWells>,
}

impl RowWells {
    /// Prepares to give the wells of `part`, and starts reading the file's `columns`, whose batches are for
    /// [`Self::take`].
    pub fn open(screen: &Screen, part: &Part, columns: Vec<usize>) -> Result<(Self, RowBatches)> {
        let file = screen.files[part.file].clone();
        let reader = KeyReader::new(file.keys.clone());
        let numbers = screen.well_numbers.clone();
        let kept = screen.kept_wells[part.file].clone();
        let mut wells =
            Self { file, reader, numbers, known: Vec::new(), ahead: None, row_groups: VecDeque::new(), kept };
        // With no other column, only the keys can count the rows.
        if columns.iter().any(|&column| column < wells.file.source.fields.len()) {
            if let Some(runs) = &screen.runs[part.file] {
                let own = part.row_groups.iter().flat_map(|&row_group| &runs[row_group]);
                wells.ahead = Some([WellReader::Runs(own.copied().collect())].into());
            } else if wells.kept.is_some() || screen.coded_files[part.file] && !wells.file.source.info.is_remote {
                (wells.ahead, wells.row_groups) = (Some(VecDeque::new()), part.row_groups.clone().into());
            }
        }
        let batches = match wells.ahead {
            Some(_) => Box::new(wells.file.read(columns, &part.row_groups)?),
            None => wells.file.read_with_keys(columns, &part.row_groups)?,
        };
        Ok((wells, batches))
    }

    /// Each row's place among the screen's wells, and the columns that were asked for.
    pub fn take(&mut self, (rows, columns): SourceRows) -> Result<(Vec<u32>, Vec<ArrayRef>)> {
        let Some(mut ahead) = self.ahead.take() else { return self.of_keys((rows, columns)) };
        let mut wells = Vec::with_capacity(rows);
        while wells.len() < rows {
            match ahead.front_mut() {
                Some(next) => next.fill(&mut wells, rows),
                None if self.row_groups.is_empty() => return Err(Error::changed(self.file.path())),
                None => {
                    ahead = self.read_ahead()?;
                    continue;
                }
            }
            ahead.pop_front_if(|_| wells.len() < rows);
        }
        self.ahead = Some(ahead);
        Ok((wells, columns))
    }

    fn read_ahead(&mut self) -> Result<VecDeque<WellReader>> {
        let mut row_groups = Vec::new();
        let mut rows = 0;
        while let Some(row_group) = self.row_groups.pop_front_if(|_| rows < ROWS_AT_ONCE) {
            rows += self.file.source.info.row_group_rows[row_group];
            row_groups.push(row_group);
        }
        if let Some(KeptWells { of_rows, numbers }) = &self.kept {
            let of_row_group = |&row_group: &usize| {
                WellReader::new(of_rows[row_group].iter().map(|&well| numbers[usize::from(well)]).collect(), None)
            };
            return Ok(row_groups.iter().map(of_row_group).collect());
        }
        let mut ahead = VecDeque::new();
        for (&row_group, coded) in row_groups.iter().zip(self.file.read_coded(&[], &row_groups)?) {
            match coded {
                Some(coded) => {
                    ahead.push_back(WellReader::new(self.of_keys((coded.rows, coded.columns))?.0, coded.lengths))
                }
                None => {
                    for keys in self.file.read_with_keys([], &[row_group])? {
                        ahead.push_back(WellReader::new(self.of_keys(keys?)?.0, None));
                    }
                }
            }
        }
        Ok(ahead)
    }

    fn of_keys(&mut self, rows: SourceRows) -> Result<(Vec<u32>, Vec<ArrayRef>)> {
        let (mut wells, columns) = self.file.take_wells(&mut self.reader, rows)?;
        for key in &self.reader.keys[self.known.len()..] {
            self.known.push(*self.numbers.get(key).ok_or_else(|| Error::changed(self.file.path()))?);
        }
        wells.iter_mut().for_each(|well| *well = self.known[*well as usize]);
        Ok((wells, columns))
    }
}
