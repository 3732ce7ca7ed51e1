//! All that was measured of a screen's wells. From here on, nothing knows whether there were cells.

use arrow::array::Int64Array;
use cytofusion_core::Result;
use cytofusion_stats::median;
use cytofusion_stats::plate_model::Measure;
use cytofusion_store::StoredTables;
use cytofusion_store::tables::{ImagingRow, Wells};
use itertools::Itertools;

use super::cell_counts::CellCounts;
use super::profiles::WellProfiles;
use super::settings::AssaySettings;
use super::storage::Room;
use crate::profiles::matrix::Matrix;
use crate::readouts::blanks::subtract_background;
use crate::readouts::values::Readout;

/// A row of the tables of readouts takes about this many bytes while they are made.
const READOUT_ROW_BYTES: u64 = 400;

/// The ranks of this many rows in a well, such as one for each field, cannot show a change as surely as their mean.
const FEW_ROWS: f64 = 9.0;

pub(crate) struct Measured {
    pub profiles: WellProfiles,
    pub counts: CellCounts,
    /// All readouts but the cell count.
    pub readouts: Vec<Readout>,
}

impl Measured {
    pub fn of_results(stored: &StoredTables, settings: &AssaySettings, room: &Room) -> Result<Self> {
        let mut imaging = stored.imaging()?;
        for well in &mut imaging {
            if settings.keeps_bad_fields {
                well.bad_fields.clear();
                well.bad_outlier_counts.clear();
            } else {
                let counts = well.outlier_counts.iter_mut().zip(&well.bad_outlier_counts);
                counts.for_each(|(count, &bad)| *count = count.saturating_sub(bad));
            }
        }
        let cells = stored.wells.facts.iter().map(|well| well.count().unwrap_or(f64::NAN)).collect();
        let counts = CellCounts::new(&stored.wells, cells, imaging);
        let profiles = if stored.has_cells() && !has_few_rows(&stored.wells) {
            WellProfiles::of_cells(stored, &counts, settings.keeps_bad_fields, room)?
        } else if stored.features.is_empty() {
            WellProfiles::of_count(&stored.wells, &counts)
        } else {
            WellProfiles::of_means(stored, room)?
        };
        Self { profiles, counts, readouts: Readout::of_results(stored, settings)? }.checked(&stored.wells, room)
    }

    /// What was measured, from a `matrix` of the wells' values. `cells` has each well's cell count, or NULL.
    pub fn of_matrix(
        wells: &Wells,
        matrix: &Matrix,
        cells: &Int64Array,
        settings: &AssaySettings,
        room: &Room,
    ) -> Result<Self> {
        let imaged = |(well, cells): (usize, Option<i64>)| ImagingRow {
            fields: (wells[well].cells > 0).into(),
            cells: cells.unwrap_or(0) as u64,
            ..ImagingRow::default()
        };
        let kept = cells.iter().map(|cells| cells.map_or(f64::NAN, |cells| cells as f64)).collect();
        let counts = CellCounts::new(wells, kept, cells.iter().enumerate().map(imaged).collect());
        let read = |column: usize| {
            let mut readout = Readout::empty(&matrix.columns[column].name, Measure::Mean, wells.facts.len());
            matrix.rows.iter().zip(matrix.column(column)?).for_each(|(&well, value)| readout.values[well] = value);
            Ok(readout)
        };
        let names = matrix.columns.iter().map(|column| column.name.as_str()).collect_vec();
        let mut readouts: Vec<Readout> =
            Readout::chosen(&names, settings).into_iter().map(read).collect::<Result<_>>()?;
        subtract_background(wells, settings, readouts.iter_mut().map(|readout| &mut readout.values))?;
        let profiles = match names.is_empty() {
            true => WellProfiles::of_count(wells, &counts),
            false => WellProfiles::of_matrix(wells, matrix, room)?,
        };
        Self { profiles, counts, readouts }.checked(wells, room)
    }

    fn checked(mut self, wells: &Wells, room: &Room) -> Result<Self> {
        let rows = (self.readouts.len() * wells.facts.len()) as u64;
        room.resources.require_room(format!("{} readouts", self.readouts.len()), READOUT_ROW_BYTES * rows)?;
        for (readout, well) in (0..self.readouts.len()).cartesian_product(0..wells.facts.len()) {
            if wells[well].group.is_none() {
                self.readouts[readout].values[well] = f64::NAN;
            }
        }
        Ok(self)
    }
}

fn has_few_rows(wells: &Wells) -> bool {
    let references = wells.facts.iter().filter(|well| well.is_reference);
    median(references.map(|well| well.cells as f64)).is_some_and(|rows| rows <= FEW_ROWS)
}
