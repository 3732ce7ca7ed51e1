//! The outlier scores of a unit's cells, and the rows of `imaging` that they make.

use arrow::array::RecordBatch;
use cytofusion_core::Result;
use cytofusion_io::{FeatureBuffer, Field};
use cytofusion_stats::median;
use cytofusion_stats::outliers::{HISTOGRAM_BINS, Histogram, OutlierScores};
use cytofusion_store::tables::{BadFieldRow, ImagingRow};
use itertools::Itertools;

use super::block::Feature;
use super::field_check::BadFields;
use super::unit::Unit;

/// The running sums behind each cell's outlier score. They take no memory until a feature is added.
#[derive(Default)]
pub(super) struct CellScores {
    sums: Option<OutlierScores>,
    features: usize,
}

impl CellScores {
    pub fn add(&mut self, unit: &Unit, feature: &Feature) {
        let sums = self.sums.get_or_insert_with(|| OutlierScores::new(unit.order.cells()));
        for well in unit.wells() {
            let scale = feature.reference_of(well).and_then(|reference| reference.scale.as_ref());
            sums.add(unit.order.cells_of(well).start, feature.of_well(well), scale);
        }
        self.features += 1;
    }

    pub fn merge(&mut self, other: Self) {
        self.features += other.features;
        match (&mut self.sums, other.sums) {
            (Some(sums), Some(more)) => sums.merge(&more),
            (sums, more) => *sums = sums.take().or(more),
        }
    }

    /// The rows of `imaging` for each of the unit's plates.
    pub fn imaging(&self, unit: &Unit, bad_fields: &BadFields) -> Result<Vec<RecordBatch>> {
        let design = &unit.job.design;
        let screen = &unit.job.design.screen;
        let histogram = Histogram::new(self.features);
        let count = |fields: &[&Field]| {
            let mut counts = vec![0; HISTOGRAM_BINS];
            for (sums, field) in self.sums.iter().cartesian_product(fields) {
                sums.count(field.cells.clone(), &histogram, &mut counts);
            }
            counts
        };
        let mut bad_fields = bad_fields.fields().into_group_map_by(|(field, _)| field.well);
        let mut row = |well: usize, usual_fields: Option<f64>| {
            let fields = unit.order.fields_of(well);
            let bad = bad_fields.remove(&well).unwrap_or_default();
            let describe = |&(field, distance): &(&Field, f64)| BadFieldRow {
                name: field.name.clone().unwrap_or_default(),
                cells: field.imaged_cells,
                distance,
            };
            // A well whose cells name no field is taken to have the plate's usual number of fields.
            let presumed = usual_fields.filter(|_| matches!(fields, [Field { name: None, .. }]));
            ImagingRow {
                well: screen.wells[well].well.map(|well| well.to_string()).unwrap_or_default(),
                fields: presumed.map_or(fields.len() as u32, |fields| fields as u32) + screen.wells[well].empty_fields,
                empty_fields: screen.wells[well].empty_fields,
                cells: fields.iter().map(|field| field.imaged_cells).sum(),
                outlier_counts: count(&fields.iter().collect_vec()),
                bad_outlier_counts: count(&bad.iter().map(|&(field, _)| field).collect_vec()),
                bad_fields: bad
                    .iter()
                    .map(describe)
                    .sorted_by(|a, b| a.name.cmp(&b.name).then(a.cells.cmp(&b.cells)))
                    .collect(),
            }
        };
        let of_plate = |&plate: &usize| {
            let plate = &screen.plates[plate];
            let of_wells = plate.wells.clone().map(|well| unit.order.fields_of(well));
            let usual_fields = median(
                of_wells
                    .filter(|fields| fields.iter().any(|field| field.name.is_some()))
                    .map(|fields| fields.len() as f64),
            );
            // A well that only the plate map knows has no row, since this file outlasts changes of the map.
            let is_imaged = |well: usize| !unit.order.fields_of(well).is_empty() || screen.wells[well].empty_fields > 0;
            let rows = plate
                .wells
                .clone()
                .filter(|&well| is_imaged(well) && !design.wells[well].is_excluded)
                .map(|well| row(well, usual_fields))
                .collect_vec();
            ImagingRow::batch(plate.id.as_str(), &rows)
        };
        unit.plates.iter().map(of_plate).collect()
    }
}

/// The rows of `imaging` for each plate of a table of wells: one for each well whose cells it counts.
pub(super) fn counted_wells(unit: &Unit, column: usize) -> Result<Vec<RecordBatch>> {
    let screen = &unit.job.design.screen;
    let mut buffer = FeatureBuffer::default();
    let _prefetched = unit.order.prefetch(screen, &[column])?;
    unit.order.read(screen, column, &mut buffer)?;
    let of_plate = |&plate: &usize| {
        let wells = screen.wells_with_cells(plate).collect_vec();
        let totals = wells.iter().map(|&well| unit.order.well(&buffer, well).total());
        let counts = screen.as_counts(plate, &totals.map(|(rows, sum)| sum / rows as f64).collect_vec())?;
        let row = |(well, cells): (usize, Option<u64>)| {
            Some(ImagingRow {
                well: screen.wells[well].well?.to_string(),
                fields: 1,
                cells: cells?,
                ..ImagingRow::default()
            })
        };
        ImagingRow::batch(
            screen.plates[plate].id.as_str(),
            &wells.into_iter().zip(counts).filter_map(row).collect_vec(),
        )
    };
    unit.plates.iter().map(of_plate).collect()
}
