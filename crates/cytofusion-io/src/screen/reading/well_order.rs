//! Reading a feature with the cells of each well and field side by side, whatever the order of the rows.

use std::ops::Range;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Float32Type, Float64Type};
use cytofusion_core::{Error, Result, counted};
use cytofusion_stats::Values;

use super::fields::{Field, FieldScan, NO_FIELD};
use super::scan::CellBatch;
use crate::columns::{convert, filled};
use crate::parquet_file::{BATCH_ROWS, Prefetched};
use crate::screen::{Part, Screen};
use crate::source::Held;

/// Rows that stay together for this long on average are moved as slices.
const MIN_RUN_LENGTH: usize = 16;

/// Where each row of some plates goes. It is worked out once, and then serves every feature.
///
/// It takes about four bytes for each row of a shuffled plate.
pub struct WellOrder {
    /// Where each of the screen's wells starts, then the end. Wells of other plates are empty.
    starts: Vec<u32>,
    /// The fields of view, in order of well.
    fields: Vec<Field>,
    parts: Vec<(Part, Vec<Moves>)>,
    _features: Held,
}

/// The destinations of one batch's rows. Unwanted rows have none.
enum Moves {
    /// The first row, first destination and length of each run of rows that stay together.
    Runs(Vec<(usize, usize, usize)>),
    /// The rows in the order of their destinations, and the start and length of each stretch of destinations.
    /// A batch is in the cache and a feature is not, so it is the reads that jump about.
    Rows { from: Vec<u16>, to: Vec<(u32, u32)> },
}

const _: () = assert!(BATCH_ROWS <= 1 << u16::BITS);

/// Room for one feature of the plates in a [`WellOrder`], to be used again for the next.
#[derive(Default)]
pub struct FeatureBuffer {
    narrow: Vec<f32>,
    wide: Vec<f64>,
    is_narrow: bool,
}

impl FeatureBuffer {
    /// The values that [`WellOrder::read`] found, of all cells.
    pub fn values(&self) -> Values<'_> {
        if self.is_narrow { Values::F32(&self.narrow) } else { Values::F64(&self.wide) }
    }
}

impl WellOrder {
    /// Works out the order of the cells of `plates`, and prepares to read the catalogue's columns `features`.
    /// Without `field_columns`, each well is one field.
    pub fn new(screen: &Screen, plates: &[usize], features: &[usize], field_columns: &[usize]) -> Result<Self> {
        let mut is_wanted = vec![false; screen.plates.len()];
        plates.iter().for_each(|&plate| is_wanted[plate] = true);
        let mut starts = vec![0_u32];
        for well in &screen.wells {
            let end = u64::from(starts[starts.len() - 1]) + if is_wanted[well.plate] { well.cells } else { 0 };
            starts.push(end.try_into().map_err(|_| {
                Error::failed(format!("over {} would have to be read together", counted(u32::MAX, "cell")))
                    .detail("write each plate to a file of its own")
            })?);
        }

        let parts = screen.parts_of(plates.iter().copied());
        let held = screen.hold(&parts, &[features, field_columns].concat())?;
        let FieldScan { mut fields, rows } = FieldScan::of(screen, &parts, &is_wanted, field_columns)?;
        let mut ends = starts.iter().map(|&start| start as usize).collect::<Vec<_>>();
        for field in &mut fields {
            field.cells = ends[field.well]..ends[field.well] + field.cells.len();
            ends[field.well] = field.cells.end;
        }
        if let Some(well) = (0..screen.wells.len()).find(|&well| ends[well] != starts[well + 1] as usize) {
            return Err(Error::changed(&screen.file(screen.plates[screen.wells[well].plate].parts[0].file).path));
        }

        let mut next: Vec<u32> = fields.iter().map(|field| field.cells.start as u32).collect();
        let mut moves = |mut rows: Vec<u32>| {
            for run in rows.chunk_by_mut(|a, b| a == b).filter(|run| run[0] != NO_FIELD) {
                let first = &mut next[run[0] as usize];
                run.iter_mut().zip(*first..).for_each(|(row, place)| *row = place);
                *first += run.len() as u32;
            }
            Moves::new(rows)
        };
        let parts =
            parts.into_iter().zip(rows).map(|(part, batches)| (part, batches.into_iter().map(&mut moves).collect()));
        let parts = parts.collect();
        fields.sort_by_key(|field| field.well);
        Ok(Self { starts, fields, parts, _features: held })
    }

    pub fn cells(&self) -> usize {
        self.starts[self.starts.len() - 1] as usize
    }

    /// The places of the cells of one of the screen's wells.
    pub fn cells_of(&self, well: usize) -> Range<usize> {
        self.starts[well] as usize..self.starts[well + 1] as usize
    }

    /// The fields of view, in order of well.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn fields_of(&self, well: usize) -> &[Field] {
        let [first, end] = [well, well + 1].map(|well| self.fields.partition_point(|field| field.well < well));
        &self.fields[first..end]
    }

    /// Lets [`Self::read`] have the catalogue's `columns` without a request for each.
    pub fn prefetch(&self, screen: &Screen, columns: &[usize]) -> Result<Vec<Prefetched>> {
        screen.prefetch(self.parts.iter().map(|(part, _)| part), columns)
    }

    /// Fills `buffer` with one of the catalogue's columns. NULL becomes NaN.
    pub fn read(&self, screen: &Screen, column: usize, buffer: &mut FeatureBuffer) -> Result<()> {
        buffer.is_narrow = screen.catalog.columns[column].data_type == DataType::Float32;
        if buffer.is_narrow {
            self.read_as::<Float32Type>(screen, column, &mut buffer.narrow, f32::NAN)
        } else {
            self.read_as::<Float64Type>(screen, column, &mut buffer.wide, f64::NAN)
        }
    }

    /// Calls `visit` with each batch of the catalogue's `columns`, and with each row's place in the order, if it has
    /// one.
    pub fn scan(
        &self,
        screen: &Screen,
        columns: &[usize],
        mut visit: impl FnMut(&CellBatch, &[Option<u32>]) -> Result<()>,
    ) -> Result<()> {
        for (part, batches) in &self.parts {
            for (batch, moves) in screen.scan(part, columns)?.zip(batches) {
                let batch = batch?;
                visit(&batch, &moves.destinations(batch.wells.len()))?;
            }
        }
        Ok(())
    }

    /// The values that [`Self::read`] found for one of the screen's wells.
    pub fn well<'a>(&self, buffer: &'a FeatureBuffer, well: usize) -> Values<'a> {
        buffer.values().slice(self.cells_of(well))
    }

    fn read_as<T: ArrowPrimitiveType>(
        &self,
        screen: &Screen,
        column: usize,
        out: &mut Vec<T::Native>,
        nan: T::Native,
    ) -> Result<()> {
        out.resize(self.cells(), nan);
        if self.parts.iter().any(|(part, _)| screen.catalog.place(part.file, column).is_none()) {
            out.fill(nan);
        }
        for (part, batches) in &self.parts {
            let Some(place) = screen.catalog.place(part.file, column) else { continue };
            let file = screen.cell_file(part.file);
            for (rows, moves) in file.read(vec![place], &part.row_groups)?.zip(batches) {
                let array: ArrayRef =
                    convert(&rows?.1[0], &T::DATA_TYPE).map_err(|error| Error::cannot_read(file.path(), error))?;
                moves.apply(&filled(array.as_primitive::<T>(), nan), out);
            }
        }
        Ok(())
    }
}

impl Moves {
    fn new(destinations: Vec<u32>) -> Self {
        let mut runs = Vec::new();
        let mut from = 0;
        for run in destinations.chunk_by(|&a, &b| if a == NO_FIELD || b == NO_FIELD { a == b } else { a + 1 == b }) {
            if run[0] != NO_FIELD {
                runs.push((from, run[0] as usize, run.len()));
            }
            from += run.len();
        }
        if runs.len() * MIN_RUN_LENGTH <= destinations.len() {
            return Self::Runs(runs);
        }
        let mut rows: Vec<(u32, u16)> =
            destinations.into_iter().zip(0..=u16::MAX).filter(|&(to, _)| to != NO_FIELD).collect();
        rows.sort_unstable_by_key(|&(to, _)| to);
        let to = rows.chunk_by(|a, b| a.0 + 1 == b.0).map(|stretch| (stretch[0].0, stretch.len() as u32)).collect();
        Self::Rows { from: rows.into_iter().map(|(_, from)| from).collect(), to }
    }

    fn destinations(&self, rows: usize) -> Vec<Option<u32>> {
        let mut places = vec![None; rows];
        match self {
            Self::Runs(runs) => {
                for &(from, to, rows) in runs {
                    places[from..from + rows].iter_mut().zip(to as u32..).for_each(|(place, to)| *place = Some(to));
                }
            }
            Self::Rows { from, to } => {
                let to = to.iter().flat_map(|&(start, length)| start..start + length);
                from.iter().zip(to).for_each(|(&row, to)| places[usize::from(row)] = Some(to));
            }
        }
        places
    }

    fn apply<T: Copy>(&self, values: &[T], out: &mut [T]) {
        match self {
            Self::Runs(runs) => {
                runs.iter()
                    .for_each(|&(from, to, rows)| out[to..to + rows].copy_from_slice(&values[from..from + rows]));
            }
            Self::Rows { from, to } => {
                let mut from = from.as_slice();
                for &(start, length) in to {
                    let rows = from.split_off(..length as usize).unwrap_or_default();
                    out[start as usize..].iter_mut().zip(rows).for_each(|(to, &row)| *to = values[usize::from(row)]);
                }
            }
        }
    }
}
