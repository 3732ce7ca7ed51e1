//! What a scan reads, works out and gives.

use std::fmt::{self, Display};
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use cytofusion_core::{Error, Result, first_few};
use cytofusion_io::{CellColumns, ColumnSource, Screen};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::physical_plan::ExecutionPlan;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::step::ScanStep;

/// The column of [`Recipe::wells`] that holds a well's place in the screen.
pub(super) const PLACE_OF_WELL: usize = 0;
/// The column of [`Recipe::wells`] that holds a well's number of cells.
pub(crate) const CELLS_OF_WELL: usize = 1;

/// The wells and columns that a query asks of the table `cells`, and how their reading is shared out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Selection {
    /// The [`Screen::version`] by whose files and columns the plan was made.
    pub version: u64,
    /// The wells to read, as ascending places among the screen's wells.
    pub wells: Vec<u32>,
    /// The columns to give, as places among the columns of the table.
    pub columns: Vec<usize>,
    /// Into how many shares the reading is divided.
    pub shares: usize,
    /// The session's memory limit, in bytes.
    pub memory_limit: u64,
}

/// A *recipe* describes one scan: the wells that it reads, the steps that it takes on their cells, and the columns that
/// it gives.
///
/// A *slot* is a column that a scan can give or use. Slots are numbered in the order in which they were added.
#[derive(Clone, Debug)]
pub(crate) struct Recipe {
    /// The plan that gives the wells to read. A well may have several rows, and its cells then come once for each.
    pub wells: Arc<dyn ExecutionPlan>,
    /// The name and type of each slot.
    pub fields: Vec<FieldRef>,
    /// Where the values of each slot come from.
    pub sources: Vec<SlotSource>,
    pub steps: Vec<ScanStep>,
    pub outputs: Vec<ScanOutput>,
    /// The schema of the outputs.
    pub schema: SchemaRef,
    /// The slot of the column `plate`, if the query has it.
    pub plate: Option<usize>,
    /// Whether each plate must come whole in one partition, with no other plate's cells among its own.
    pub is_by_plate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SlotSource {
    /// A column of [`Recipe::wells`].
    Well(usize),
    /// A column of the screen's catalogue.
    File(usize),
    /// The result of a [`ScanStep::Compute`].
    Computed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ScanOutput {
    Values(usize),
    /// A slot that comes from the wells, given as a dictionary so that its values are not copied for each cell.
    Coded(usize),
    /// A number that two cells share only if they have the same row of the wells.
    WellRow,
}

impl ScanOutput {
    pub fn slot(self) -> Option<usize> {
        match self {
            Self::Values(slot) | Self::Coded(slot) => Some(slot),
            Self::WellRow => None,
        }
    }
}

impl Recipe {
    /// The recipe that gives the selected columns of `table` as they are.
    pub fn plain(screen: &Screen, table: &CellColumns, selection: &Selection) -> Result<Self> {
        let places = UInt32Array::from(selection.wells.clone());
        let cells =
            Int64Array::from_iter_values(places.values().iter().map(|&well| screen.wells[well as usize].cells as i64));
        let mut of_wells: Vec<(&str, ArrayRef)> = vec![("place", Arc::new(places.clone())), ("cells", Arc::new(cells))];
        let mut sources = Vec::new();
        for &column in &selection.columns {
            sources.push(match table.source(column) {
                ColumnSource::File(place) => SlotSource::File(*place),
                ColumnSource::Well(values) => {
                    of_wells.push((table.schema.field(column).name(), take(values, &places, None)?));
                    SlotSource::Well(of_wells.len() - 1)
                }
            });
        }
        let named = |(place, (name, values))| (Self::name_in_wells(name, place), values, true);
        let wells = RecordBatch::try_from_iter_with_nullable(of_wells.into_iter().enumerate().map(named))?;
        let wells = MemorySourceConfig::try_new_exec(&[vec![wells.clone()]], wells.schema(), None);
        let schema = Arc::new(table.schema.project(&selection.columns)?);
        Ok(Self {
            wells: wells.map_err(Error::internal)?,
            fields: schema.fields().to_vec(),
            outputs: (0..sources.len()).map(ScanOutput::Values).collect(),
            plate: schema.index_of("plate").ok(),
            schema,
            sources,
            steps: Vec::new(),
            is_by_plate: false,
        })
    }

    /// A unique name for the column at `place` in the plan of the wells. Some of DataFusion's rules find a column by
    /// its name, so no two may have the same.
    pub fn name_in_wells(name: &str, place: usize) -> String {
        format!("{name}#{place}")
    }

    pub fn add_slot(&mut self, field: FieldRef, source: SlotSource) -> usize {
        self.fields.push(field);
        self.sources.push(source);
        self.sources.len() - 1
    }

    /// Makes `outputs` the columns of the scan, under the names of their slots.
    pub fn give(&mut self, outputs: Vec<ScanOutput>) {
        let field = |output: &ScanOutput| match *output {
            ScanOutput::Values(slot) => self.fields[slot].clone(),
            ScanOutput::Coded(slot) => {
                let own = &self.fields[slot];
                Field::new_dictionary(own.name(), DataType::UInt32, own.data_type().clone(), true).into()
            }
            ScanOutput::WellRow => Field::new("well_row", DataType::UInt32, false).into(),
        };
        self.schema = Arc::new(Schema::new(outputs.iter().map(field).collect_vec()));
        self.outputs = outputs;
    }

    /// The slots that are read from the files, each with its column of the catalogue.
    pub fn read(&self) -> impl Iterator<Item = (usize, usize)> {
        let in_file = |(slot, source): (usize, &SlotSource)| match *source {
            SlotSource::File(column) => Some((slot, column)),
            _ => None,
        };
        self.sources.iter().enumerate().filter_map(in_file)
    }
}

impl Display for Recipe {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "read=[{}]", first_few(self.read().map(|(slot, _)| self.fields[slot].name())))?;
        if !self.steps.is_empty() {
            write!(formatter, ", steps=[{}]", self.steps.iter().map(|step| step.describe(&self.fields)).join("; "))?;
        }
        formatter.write_str(if self.is_by_plate { ", by_plate" } else { "" })
    }
}
