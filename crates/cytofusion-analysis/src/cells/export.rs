//! Single cells, normalised to their own plate's controls, as one Parquet file with a row group for each plate.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, Float32Array, StringArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Schema};
use cytofusion_core::settings::{Settings, value};
use cytofusion_core::storage::replace_file;
use cytofusion_core::{Config, Error, Resources, Result, Warning, first_few, seeded};
use cytofusion_io::parquet_file::{Contents, Encoder, ParquetWriter};
use cytofusion_io::{CellId, FeatureChoice, Role, Screen, as_numbers};
use itertools::Itertools;

use crate::design::{Conditions, Design};
use crate::phenotypes::Model;
use crate::profiles::{Normalize, metadata_name};

cytofusion_core::settings! {
    /// Which cells to write, and on what scale.
    pub struct CellExportOptions {
        /// With --cells: write at most this many of each well, drawn at random [default: all]
        per_well: Option<usize>, value("N").aliases(&["cells-per-well"]).range(1.0..=1e9);
        /// With --per-well: the same seed draws the same cells from the same files
        seed: u64 = 1, value("N");
        /// With --cells: how each feature is scaled by the control cells of its plate
        normalize: Normalize = Normalize::Z, value("METHOD").aliases(&["normalise"]);
    }
}

/// What an export of cells wrote.
#[derive(Debug)]
pub struct CellExport {
    /// The number of rows.
    pub cells: u64,
    /// The number of columns that are not metadata.
    pub features: usize,
    /// What is odd about the cells, and which features could not be scaled.
    pub warnings: Vec<Warning>,
}

/// Where a column of the file comes from.
enum ExportedColumn<'a> {
    OfWells(&'a ArrayRef),
    /// A column of the catalogue, as it is.
    OfCells(usize),
    Class(&'a Model),
    Feature(usize),
}

/// The cells of one plate that are read: those to write, and the controls.
struct ExportedCells {
    ids: Vec<CellId>,
    /// Places among `ids`.
    written: UInt32Array,
    controls: Vec<usize>,
    /// The well of each cell that is written.
    wells: UInt32Array,
}

/// Writes the cells of `screen` to `path`, whole or not at all. It must be called within [`Resources::install`].
pub fn export_cells(
    screen: &Arc<Screen>,
    config: &Config,
    conditions: &dyn Conditions,
    models: &[Model],
    options: &CellExportOptions,
    path: &Path,
    resources: &Resources,
) -> Result<CellExport> {
    options.check()?;
    let design = checked_design(screen, config, conditions, options)?;
    let features = FeatureChoice::of(config).resolve(&screen.catalog)?;
    let (fields, columns): (Vec<Field>, Vec<ExportedColumn>) = columns(&design, models, &features)?.into_iter().unzip();
    let encoder = Encoder::new(Arc::new(Schema::new(fields)), Contents::Other)?;
    let plates = design.sound_plates(&Default::default());
    let largest = plates.iter().map(|&plate| screen.cells_of(plate)).max().unwrap_or(0);
    resources.require_room("a plate's cells", largest * (48 + 64 * resources.threads() as u64))?;
    resources.progress.start("writing the cells", Some(plates.iter().map(|&plate| screen.cells_of(plate)).sum()));

    let mut cells = 0;
    let unscaled = Mutex::new(BTreeSet::new());
    replace_file(path, |file| {
        let mut writer = ParquetWriter::new(std::io::BufWriter::new(file), path, &encoder)?;
        for &plate in &plates {
            let all = (0..screen.catalog.columns.len()).collect_vec();
            let _held = screen.hold(&screen.parts_of([plate]), &all)?;
            let own = ExportedCells::of(&design, plate, options)?;
            writer.append_columns(&encoder, |place| match &columns[place] {
                ExportedColumn::OfWells(values) => Ok(take(values, &own.wells, None)?),
                ExportedColumn::OfCells(column) => {
                    Ok(take(&screen.fetch(&own.ids, &[*column])?[0], &own.written, None)?)
                }
                ExportedColumn::Class(model) => {
                    let votes = model.votes(&screen.fetch(&own.ids, &model.columns(&screen.catalog)?)?)?;
                    let classes =
                        own.written.values().iter().map(|&cell| Some(&model.classes[votes.class(cell as usize)?]));
                    Ok(Arc::new(classes.collect::<StringArray>()))
                }
                ExportedColumn::Feature(column) => {
                    let scaled = own.scaled(&as_numbers(&screen.fetch(&own.ids, &[*column])?[0])?, options.normalize);
                    if scaled.is_none() {
                        unscaled
                            .lock()
                            .unwrap_or_else(PoisonError::into_inner)
                            .insert(&screen.catalog.columns[*column].name);
                    }
                    Ok(Arc::new(scaled.unwrap_or_else(|| Float32Array::new_null(own.written.len()))))
                }
            })?;
            cells += own.written.len() as u64;
            resources.progress.advance(screen.cells_of(plate));
        }
        writer.finish()
    })?;

    let unscaled = first_few(unscaled.into_inner().unwrap_or_else(PoisonError::into_inner));
    let warning = Warning::new(format!("on some plates the control cells do not vary in {unscaled}"))
        .detail("those values are NULL; --normalize none keeps them");
    let warnings = screen
        .all_warnings()
        .into_iter()
        .chain(design.condition_warnings())
        .chain((!unscaled.is_empty()).then_some(warning));
    Ok(CellExport { cells, features: features.len(), warnings: Warning::ranked(warnings) })
}

/// A file of some plates would pass for one of all, so any fault is an error.
fn checked_design(
    screen: &Arc<Screen>,
    config: &Config,
    conditions: &dyn Conditions,
    options: &CellExportOptions,
) -> Result<Design> {
    let is_scaled = options.normalize != Normalize::None;
    if options.normalize == Normalize::Percentile {
        return Err(Error::usage("--normalize percentile is for profiles of wells")
            .detail("for cells, use z, robustize or mad-robustize"));
    } else if is_scaled {
        config.require_reference()?;
    }
    let design = Design::new(screen.clone(), &Config { control_group: Vec::new(), ..config.clone() }, conditions)?;
    let faults = if is_scaled { design.faults() } else { design.unreadable_plates() };
    match screen.unreadable.iter().map(|file| file.error.clone()).chain(faults.into_values()).next() {
        Some(fault) => Err(fault),
        None => Ok(design),
    }
}

/// The keys and what is known of the wells, the cells' own metadata, their classes, and then the features.
fn columns<'a>(
    design: &'a Design,
    models: &'a [Model],
    features: &[usize],
) -> Result<Vec<(Field, ExportedColumn<'a>)>> {
    let wells = &design.wells;
    let catalog = &design.screen.catalog;
    let mut columns: Vec<(Field, ExportedColumn)> = Vec::new();
    let mut add = |name: &str, data_type: &DataType, column: ExportedColumn<'a>| {
        let name = metadata_name(name, columns.iter().map(|(field, _)| field.name().as_str()));
        columns.push((Field::new(name, data_type.clone(), true), column));
    };
    for (name, values) in wells.metadata()?.into_iter().filter(|(_, values)| values.null_count() < values.len()) {
        add(name, values.data_type(), ExportedColumn::OfWells(values));
    }
    let is_of_wells = |name: &String| design.screen.well_columns.iter().any(|column| column.name == *name);
    for (place, column) in
        catalog.columns.iter().enumerate().filter(|(place, _)| features.binary_search(place).is_err())
    {
        let is_image_measure = column.role == Role::Image && column.data_type.is_numeric();
        if ![Role::Key, Role::Feature].contains(&column.role)
            && !is_image_measure
            && !is_of_wells(&column.name)
            && !column.data_type.is_null()
        {
            add(&column.name, &column.data_type, ExportedColumn::OfCells(place));
        }
    }
    for model in models.iter().unique_by(|model| &model.name) {
        add(&format!("class_{}", model.name), &DataType::Utf8, ExportedColumn::Class(model));
    }
    columns.extend(features.iter().map(|&place| {
        (Field::new(&catalog.columns[place].name, DataType::Float32, true), ExportedColumn::Feature(place))
    }));
    Ok(columns)
}

impl ExportedCells {
    fn of(design: &Design, plate: usize, options: &CellExportOptions) -> Result<Self> {
        let screen = &design.screen;
        let mut all = Vec::new();
        let is_wanted = |well: usize| screen.wells[well].plate == plate && !design.wells[well].is_excluded;
        for piece in screen.pieces(&screen.parts_of([plate])) {
            for batch in screen.scan(&piece, &[])? {
                let batch = batch?;
                all.extend(
                    batch
                        .kept_wells()
                        .enumerate()
                        .filter_map(|(row, well)| Some((batch.id(row), well.filter(|&well| is_wanted(well))?))),
                );
            }
        }
        let mut is_written = vec![options.per_well.is_none(); all.len()];
        if let Some(count) = options.per_well {
            for (well, cells) in (0..all.len()).into_group_map_by(|&cell| all[cell].1) {
                // A cell's lot depends on its place in its own well alone, so new plates change no earlier draw.
                let start = seeded((options.seed, screen.well_name(well)));
                let drawn =
                    cells.into_iter().enumerate().k_smallest_by_key(count, |&(place, _)| seeded((start, place)));
                drawn.for_each(|(_, cell)| is_written[cell] = true);
            }
        }
        let read = all
            .into_iter()
            .zip(is_written)
            .filter(|&((_, well), is_written)| is_written || design.wells[well].is_reference)
            .collect_vec();
        Ok(Self {
            ids: read.iter().map(|&((id, _), _)| id).collect(),
            written: read.iter().positions(|&(_, is_written)| is_written).map(|cell| cell as u32).collect(),
            controls: read.iter().positions(|&((_, well), _)| design.wells[well].is_reference).collect(),
            wells: read.iter().filter(|(_, is_written)| *is_written).map(|&((_, well), _)| well as u32).collect(),
        })
    }

    /// The written cells' `values` on the controls' scale; `None` if the controls do not vary.
    fn scaled(&self, values: &[f64], method: Normalize) -> Option<Float32Array> {
        let [centre, spread] = match method.of_wells() {
            Some(method) => method.fit(&self.controls.iter().map(|&cell| values[cell]).collect_vec())?,
            None => [0.0, 1.0],
        };
        let scaled = self.written.values().iter().map(|&cell| ((values[cell as usize] - centre) / spread) as f32);
        Some(scaled.map(|value| value.is_finite().then_some(value)).collect())
    }
}
