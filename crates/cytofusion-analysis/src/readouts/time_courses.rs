//! Readouts through time: the order of the wells, and the tables `well_time_courses` and `time_courses`.

use arrow::array::{Array, RecordBatch, StringArray};
use cytofusion_core::Result;
use cytofusion_stats::median;
use cytofusion_stats::slope_and_area;
use cytofusion_store::tables::TableBuilder;
use itertools::Itertools;

use crate::assay::Assay;
use crate::design::quantity::times;
use crate::design::treatments::{NamingColumn, joined_name};

/// When each row of the table `wells` was imaged.
pub(super) struct Times {
    pub barcodes: StringArray,
    names: StringArray,
    pub numbers: Vec<Option<f64>>,
    /// The assay's wells by barcode, then time, then position.
    pub order: Vec<usize>,
}

/// One readout of one well, through time.
struct Course<'a> {
    readout: &'a str,
    /// The well's first row of the table `wells`.
    well: usize,
    treatment: String,
    points: Vec<(f64, f64)>,
    fit: Option<(f64, f64)>,
}

impl Times {
    pub fn of(assay: &Assay) -> Result<Self> {
        let barcodes = assay.wells.rows.texts("barcode")?;
        let names = assay.wells.rows.texts("time_point")?;
        let numbers = times(&names.iter().collect_vec());
        let time = |well: usize| numbers[well].unwrap_or(f64::INFINITY);
        let order = assay
            .layout
            .rows
            .iter()
            .copied()
            .sorted_by(|&a, &b| barcodes.value(a).cmp(barcodes.value(b)).then(time(a).total_cmp(&time(b))));
        Ok(Self { order: order.collect(), barcodes, names, numbers })
    }

    pub fn name(&self, well: usize) -> Option<&str> {
        self.names.is_valid(well).then(|| self.names.value(well))
    }

    /// The slope and the area of each well, and their medians by treatment. `None` unless there are several times.
    pub fn tables(&self, assay: &Assay) -> Result<Option<[RecordBatch; 2]>> {
        if self.numbers.iter().flatten().all_equal() {
            return Ok(None);
        }
        let wells = assay.wells;
        let readouts = &assay.readouts;
        let treatment = &assay.settings.treatment;
        let columns = NamingColumn::all(wells, treatment)?.into_iter().map(|column| column.texts).collect_vec();
        let name = |well: usize| match columns.iter().any(|texts| texts.is_valid(well)) {
            true => joined_name(&columns.iter().map(|texts| texts.value(well)).collect_vec(), None),
            false => joined_name(&[self.barcodes.value(well), wells.names.value(well)], None),
        };
        let place = |&well: &usize| (self.barcodes.value(well), wells[well].row, wells[well].column);
        let in_time = self.order.iter().copied().sorted_by_key(place).collect_vec();

        let mut courses = Vec::new();
        for (readout, rows) in
            readouts.iter().cartesian_product(in_time.chunk_by(|a, b| place(a) == place(b)).collect_vec())
        {
            let points = rows.iter().filter_map(|&row| Some((self.numbers[row]?, readout.values[row])));
            let points = points.filter(|(_, value)| value.is_finite()).collect_vec();
            courses.push(Course {
                readout: &readout.name,
                well: rows[0],
                treatment: name(rows[0]),
                fit: slope_and_area(&points),
                points,
            });
        }
        let of_wells = TableBuilder::of(&courses)
            .text("barcode", |course| Some(self.barcodes.value(course.well)))
            .text("well", |course| Some(wells.names.value(course.well)))
            .text("readout", |course| Some(course.readout))
            .text("treatment", |course| Some(&course.treatment))
            .count("time_points", |course| Some(course.points.len()))
            .number("first_time", |course| Some(course.points.first()?.0))
            .number("last_time", |course| Some(course.points.last()?.0))
            .number("slope", |course| Some(course.fit?.0))
            .number("area", |course| Some(course.fit?.1));

        let sets = courses.iter().into_group_map_by(|course| (course.readout, &course.treatment));
        let sets = sets.into_iter().sorted_by_key(|(key, _)| *key).map(|(_, set)| set).collect_vec();
        let of_treatments = TableBuilder::of(&sets)
            .text("treatment", |set| Some(&set[0].treatment))
            .text("readout", |set| Some(set[0].readout))
            .count("wells", |set| Some(set.len()))
            .number("slope", |set| Some(fit_of_treatment(set)?.0))
            .number("area", |set| Some(fit_of_treatment(set)?.1));
        Ok(Some([of_wells.finish()?, of_treatments.finish()?]))
    }
}

/// The median slope and area of a treatment's wells. Where each time has wells of its own, the slope and area are taken
/// from the times' medians.
fn fit_of_treatment(courses: &[&Course]) -> Option<(f64, f64)> {
    let fits = courses.iter().filter_map(|course| course.fit);
    median(fits.clone().map(|fit| fit.0)).zip(median(fits.map(|fit| fit.1))).or_else(|| {
        let points =
            courses.iter().flat_map(|course| &course.points).sorted_by(|a, b| a.0.total_cmp(&b.0)).collect_vec();
        let of_time = |same: &[&(f64, f64)]| Some((same[0].0, median(same.iter().map(|point| point.1))?));
        slope_and_area(&points.chunk_by(|a, b| a.0 == b.0).filter_map(of_time).collect_vec())
    })
}
