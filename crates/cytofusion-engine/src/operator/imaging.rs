//! The outlier scores of a unit's cells, and the rows of `imaging` that they make.

use arrow::array::RecordBatch;
use cytofusion_core::Result;
use cytofusion_io::{FeatureBuffer, Field, PlateWell};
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
        let histogram = Histogram::new(self.features);
        let mut bad_fields = bad_fields.fields().into_group_map_by(|(field, _)| field.well);
        let mut batches = Vec::new();
        for plate in unit.plates.iter().map(|&plate| &design.screen.plates[plate]) {
            let of_wells = plate.wells.clone().map(|well| unit.order.fields_of(well));
            let named = of_wells.filter(|fields| fields.iter().any(|field| field.name.is_some()));
            let usual_fields = median(named.map(|fields| fields.len() as f64));
            let mut rows = Vec::new();
            for well in plate.wells.clone().filter(|&well| !design.wells[well].is_excluded) {
                let fields = unit.order.fields_of(well);
                let PlateWell { well: name, empty_fields, .. } = design.screen.wells[well];
                // A well that only the plate map knows has no row, since this file outlasts changes of the map.
                if fields.is_empty() && empty_fields == 0 {
                    continue;
                }
                // A well whose cells name no field is taken to have the plate's usual number of fields.
                let presumed = usual_fields.filter(|_| matches!(fields, [Field { name: None, .. }]));
                let bad = bad_fields.remove(&well).unwrap_or_default();
                rows.push(ImagingRow {
                    well: name.map(|well| well.to_string()).unwrap_or_default(),
                    fields: presumed.map_or(fields.len() as u32, |fields| fields as u32) + empty_fields,
                    empty_fields,
                    cells: fields.iter().map(|field| field.imaged_cells).sum(),
                    outlier_counts: self.counts(fields, &histogram),
                    bad_outlier_counts: self.counts(bad.iter().map(|&(field, _)| field), &histogram),
                    bad_fields: bad_field_rows(&bad),
                });
            }
            batches.push(ImagingRow::batch(plate.id.as_str(), &rows)?);
        }
        Ok(batches)
    }

    /// How many cells of some `fields` have their outlier score in each bin of the `histogram`.
    fn counts<'a>(&self, fields: impl IntoIterator<Item = &'a Field>, histogram: &Histogram) -> Vec<u32> {
        let mut counts = vec![0; HISTOGRAM_BINS];
        if let Some(sums) = &self.sums {
            fields.into_iter().for_each(|field| sums.count(field.cells.clone(), histogram, &mut counts));
        }
        counts
    }
}

/// The rows that describe a well's `bad` fields, each of which comes with its distance from the well's other fields.
fn bad_field_rows(bad: &[(&Field, f64)]) -> Vec<BadFieldRow> {
    let rows = bad.iter().map(|&(field, distance)| BadFieldRow {
        name: field.name.clone().unwrap_or_default(),
        cells: field.imaged_cells,
        distance,
    });
    rows.sorted_by(|a, b| a.name.cmp(&b.name).then(a.cells.cmp(&b.cells))).collect()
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
