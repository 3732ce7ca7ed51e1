//! The sheet of plates, each laid out as it lies on the bench: once for its treatments, and once for each measure.

use std::collections::HashMap;

use cytofusion_core::Result;
use cytofusion_store::StoredRows;
use cytofusion_store::tables::Wells;
use itertools::Itertools;
use rust_xlsxwriter::{ConditionalFormat2ColorScale, Format, Worksheet, XlsxError};

use super::cells::SheetColumn;
use super::sheets::stored;
use crate::results::Results;

pub(super) const NAME: &str = "Plates";

/// The most readouts that get grids. The wide sheet has them all.
const MAX_READOUTS: usize = 12;

/// One value for each well.
struct GridValues {
    name: String,
    cells: SheetColumn,
    /// For each row of the table `wells`, its place among `cells`.
    places: Vec<Option<usize>>,
}

pub(super) struct Grids {
    wells: Wells,
    layers: Vec<GridValues>,
}

impl Grids {
    pub fn of(results: &Results) -> Result<Self> {
        let wells = results.context.resources.install(|| results.snapshot.files().wells())?;
        let layer = |name: &str, rows: &StoredRows, column: &str, is_wanted: &dyn Fn(usize) -> bool| {
            let plates = rows.texts("plate")?;
            let names = rows.texts("well")?;
            let wanted = (0..rows.batch.num_rows()).filter(|&row| is_wanted(row));
            let known: HashMap<_, _> = wanted.map(|row| ((plates.value(row), names.value(row)), row)).collect();
            let places = (0..wells.facts.len())
                .map(|well| known.get(&(wells.plate_name(well), wells.names.value(well))).copied())
                .collect();
            SheetColumn::of(rows.column(column)?).map(|cells| GridValues { name: name.into(), cells, places })
        };
        let mut layers = Vec::new();
        if let Some(scores) = stored(results, "well_scores")? {
            layers.extend([
                layer("treatment", &scores, "treatment", &|_| true)?,
                layer("hit score", &scores, "score", &|_| true)?,
            ]);
        }
        layers.push(layer("cells", &wells.rows, "cells", &|_| true)?);
        if let Some(rows) = stored(results, "well_readouts")? {
            let readouts = rows.texts("readout")?;
            for name in readouts.iter().flatten().dedup().filter(|&name| name != "cells").take(MAX_READOUTS) {
                layers.push(layer(name, &rows, "value", &|row| readouts.value(row) == name)?);
            }
        }
        Ok(Self { wells, layers })
    }

    /// Plates follow each other down the sheet, and a plate's layers lie side by side.
    pub fn write(&self, sheet: &mut Worksheet) -> Result<(), XlsxError> {
        let bold = Format::new().set_bold();
        let mut top = 0;
        let columns = self.wells.facts.iter().map(|well| u16::from(well.column)).max().unwrap_or(1);
        let shading = ConditionalFormat2ColorScale::new().set_minimum_color("FFFFFF").set_maximum_color("56B4E9");
        sheet.set_name(NAME)?.set_freeze_panes(0, 1)?;
        for (plate, wells) in &self.wells.plates {
            let rows = wells.clone().map(|well| u32::from(self.wells[well].row)).max().unwrap_or(1);
            let layers = || self.layers.iter().zip((0..).step_by(usize::from(columns) + 2));
            for (layer, left) in layers() {
                sheet.write_string_with_format(top, left, format!("{plate}: {}", layer.name), &bold)?;
                sheet.add_conditional_format(top + 2, left + 1, top + 1 + rows, left + columns, &shading)?;
            }
            for ((_, left), column) in layers().cartesian_product(1..=columns) {
                sheet.write_number_with_format(top + 1, left + column, column, &bold)?;
            }
            for well in wells.clone().sorted_by_key(|&well| self.wells[well].row) {
                let facts = self.wells[well];
                let letters = self.wells.names.value(well).trim_end_matches(|letter: char| letter.is_ascii_digit());
                let row = top + 1 + u32::from(facts.row);
                for (layer, left) in layers() {
                    let column = left + u16::from(facts.column);
                    sheet.write_string_with_format(row, left, letters, &bold)?;
                    if facts.is_control && matches!(layer.cells, SheetColumn::Texts(_)) {
                        sheet.write_string(row, column, "(control)")?;
                    }
                    layer.places[well].iter().try_for_each(|&place| layer.cells.write(place, sheet, row, column))?;
                }
            }
            top += rows + 3;
        }
        Ok(())
    }
}
