//! Plates that are known only from results, laid out by the present plate map.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{Field, Schema};
use cytofusion_core::{PlateId, Result, Well};
use itertools::Itertools;

use super::{Plate, PlateWell, Screen, WellColumn};
use crate::columns::{find_name, stacked};
use crate::platemap::PlateLayout;

/// A plate as results describe it.
#[derive(Clone, Debug)]
pub struct StoredPlate {
    pub id: PlateId,
    pub barcode: Arc<str>,
    pub time_point: Option<Arc<str>>,
    pub wells: Vec<PlateWell>,
    /// The columns that describe the wells, each with a value for each of [`Self::wells`].
    pub columns: Vec<WellColumn>,
}

impl Screen {
    /// A screen of the `stored` plates, which has no files. Where this screen's plate map lists a plate, it takes the
    /// place of the map that the plate had. One that it leaves out, as is natural once the cells are gone, keeps that,
    /// and is among the screen's [`plates_not_in_map`](Self::plates_not_in_map).
    pub fn of_stored(&self, stored: &[StoredPlate]) -> Result<Self> {
        let barcodes =
            stored.iter().map(|plate| &*plate.barcode).chain(self.plates.iter().map(|plate| &*plate.barcode));
        let barcodes = barcodes.unique().collect_vec();
        let layouts = self.map.as_ref().map_or(Ok(vec![None; barcodes.len()]), |map| map.layouts(&barcodes))?;
        let mut screen = Self {
            catalog: self.catalog.clone(),
            platemap: self.platemap.clone(),
            time_column: self.time_column,
            other_times: self.time_points().iter().unique().map(|time| time.map(Arc::from)).collect(),
            ..Self::default()
        };

        // This screen's columns come first, so that they keep their places.
        let own = self.well_columns.iter().map(|column| (column.name.as_str(), column.values.slice(0, 0)));
        let mut rows = vec![table(own.collect(), 0)?];
        for plate in stored {
            let layout = barcodes.iter().position(|barcode| **barcode == *plate.barcode).and_then(|at| layouts[at]);
            let (wells, columns) = self.laid_out(plate, layout)?;
            screen.plates_not_in_map.extend(layout.is_none().then(|| plate.id.clone()));
            let first = screen.wells.len();
            screen.wells.extend(wells.into_iter().map(|well| PlateWell { plate: screen.plates.len(), ..well }));
            screen.plates.push(Plate {
                id: plate.id.clone(),
                barcode: plate.barcode.clone(),
                time_point: plate.time_point.clone(),
                wells: first..screen.wells.len(),
                parts: Vec::new(),
                fault: None,
            });
            rows.push(columns);
        }
        let rows = stacked(&rows)?;
        for (field, values) in rows.schema_ref().fields().iter().zip(rows.columns()) {
            let mut known = self.well_columns.iter().chain(stored.iter().flat_map(|plate| &plate.columns));
            let is_from_platemap =
                known.find(|column| column.name == *field.name()).is_some_and(|it| it.is_from_platemap);
            screen.well_columns.push(WellColumn {
                name: field.name().clone(),
                values: values.clone(),
                is_from_platemap,
            });
        }
        Ok(screen)
    }

    /// A plate's wells, with those that the `layout` adds, and their annotations.
    fn laid_out(&self, plate: &StoredPlate, layout: Option<&PlateLayout>) -> Result<(Vec<PlateWell>, RecordBatch)> {
        let Some((map, layout)) = self.map.as_ref().zip(layout) else {
            let columns = plate.columns.iter().map(|column| (column.name.as_str(), column.values.clone()));
            return Ok((plate.wells.clone(), table(columns.collect(), plate.wells.len())?));
        };
        let stored = plate.wells.iter().zip(0_u32..).map(|(well, row)| (well.well, row)).into_grouping_map().min();
        // A well that only an earlier plate map knew goes with that map.
        let own = plate.wells.iter().filter(|well| well.is_imaged()).map(|well| well.well);
        let names: BTreeSet<Option<Well>> = own.chain(layout.keys().copied().map(Some)).collect();
        let in_store: UInt32Array = names.iter().map(|well| stored.get(well).copied()).collect();
        let in_map: UInt32Array = names.iter().map(|&well| layout.get(&well?).copied()).collect();

        let mut columns = Vec::new();
        for (name, values) in &map.columns {
            columns.push((name.as_str(), take(values, &in_map, None)?));
        }
        for column in plate.columns.iter().filter(|column| !column.is_from_platemap) {
            if find_name(columns.iter().map(|(name, _)| *name), &column.name).is_none() {
                columns.push((&column.name, take(&column.values, &in_store, None)?));
            }
        }
        let describe = |(&well, (in_store, in_map)): (&Option<Well>, (Option<u32>, Option<u32>))| {
            let stored = in_store.map(|row| plate.wells[row as usize].clone()).unwrap_or_default();
            PlateWell { well, is_listed: in_map.is_some(), ..stored }
        };
        Ok((names.iter().zip(in_store.iter().zip(&in_map)).map(describe).collect(), table(columns, names.len())?))
    }
}

/// A batch that has its rows even if it has no columns.
fn table(columns: Vec<(&str, ArrayRef)>, rows: usize) -> Result<RecordBatch> {
    let fields = columns.iter().map(|(name, values)| Field::new(*name, values.data_type().clone(), true));
    let schema = Arc::new(Schema::new(fields.collect_vec()));
    let columns = columns.into_iter().map(|(_, values)| values).collect();
    Ok(RecordBatch::try_new_with_options(schema, columns, &RecordBatchOptions::new().with_row_count(Some(rows)))?)
}
