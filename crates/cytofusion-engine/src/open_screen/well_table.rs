//! Tables with a row for each well, as a source of profiles or of curves.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::compute::concat_batches;
use cytofusion_analysis::profiles::{ControlNeeds, ProfileSource};
use cytofusion_core::{Config, Error, Input, PlateSize, Result};
use cytofusion_io::{CellChecks, CellColumns, FeatureChoice, Inputs, Reading, Screen, as_text, is_key};
use itertools::Itertools;

use super::OpenScreen;
use crate::conditions::on_wells::SqlConditions;
use cytofusion_analysis::design::Design;

/// The rows of a table without wells are laid out on plates of this size. The column `REAL_PLATE` keeps the plate that
/// each row came from.
const LARGEST_PLATE: (PlateSize, usize) = (PlateSize::Wells3456, 3456);
const REAL_PLATE: &str = "Metadata_rows_of_plate";

/// Opens the files of `inputs` as a table of wells. It must be called within `Resources::install`.
pub fn open_well_table(inputs: Inputs, needs: ControlNeeds) -> Result<ProfileSource> {
    let open = open_rows(inputs, needs)?;
    open.screen.require_wells()?;
    let design = checked(Design::new(open.screen.clone(), &open.config, &SqlConditions)?, needs)?;
    let features = FeatureChoice::of(&open.config).resolve(&design.screen.catalog)?;
    source(design, features, &open.config)
}

/// Like [`open_well_table`], but reads the table as `run` does: the cell count is a readout, and may be the only one.
/// If the table names no wells, each row counts as a well.
pub fn open_dose_table(mut inputs: Inputs) -> Result<ProfileSource> {
    inputs.expects_wells = true;
    let needs = ControlNeeds::InEachGroup;
    let mut open = open_rows(inputs.clone(), needs)?;
    let has_positions = open.screen.has_wells() || open.config.platemap.is_some();
    if !has_positions {
        open = open_rows(with_numbered_rows(&open.screen, inputs)?, needs)?;
    }
    open.screen.require_wells()?;
    let plates = if has_positions { "plate" } else { REAL_PLATE };
    let design = checked(Design::with_plates_in(plates, open.screen.clone(), &open.config, &SqlConditions)?, needs)?;
    let count = design.screen.count_column();
    let choice = FeatureChoice { may_be_empty: count.is_some(), ..FeatureChoice::of(&open.config) };
    let mut features = choice.resolve(&design.screen.catalog)?;
    features.retain(|&feature| Some(feature) != count || !design.screen.is_table_of_wells().unwrap_or(false));
    let mut source = source(design, features, &open.config)?;
    source.has_positions = has_positions;
    Ok(source)
}

fn open_rows(mut inputs: Inputs, needs: ControlNeeds) -> Result<Arc<OpenScreen>> {
    if needs != ControlNeeds::None {
        inputs.config.require_reference()?;
    }
    inputs.checks = CellChecks::Enforced;
    inputs.reading = Reading::AllFeatures;
    inputs.may_be_wells = true;
    let open = OpenScreen::new(inputs, None)?;
    match open.screen.unreadable.first() {
        Some(file) => Err(file.error.clone()),
        None => Ok(open),
    }
}

fn checked(design: Design, needs: ControlNeeds) -> Result<Design> {
    let faults = design.unreadable_plates().into_values();
    let without_controls = (needs == ControlNeeds::InEachGroup).then(|| design.faults().into_values());
    faults.chain(without_controls.into_iter().flatten()).next().map_or(Ok(design), Err)
}

fn source(design: Design, features: Vec<usize>, config: &Config) -> Result<ProfileSource> {
    let warnings = design.condition_warnings().chain(design.ungrouped_warning()).collect();
    ProfileSource::table(design.screen, features, config.replicate_columns(), design.wells, warnings)
}

/// Inputs that hold the rows of a `screen` without wells as a table in memory, with a made-up well for each row.
fn with_numbered_rows(screen: &Screen, inputs: Inputs) -> Result<Inputs> {
    let columns = CellColumns::of(screen);
    let mut batches = Vec::new();
    for part in screen.parts_of(0..screen.plates.len()) {
        for batch in screen.scan(&part, &columns.in_files())? {
            let batch = batch?;
            batches.push(columns.rows(&batch.wells, &batch.columns)?);
        }
    }
    let rows = concat_batches(&columns.schema, &batches)?;
    let real_plates = as_text(rows.column(0))?;
    let mut plates = Vec::new();
    let mut wells = Vec::new();
    let mut counts = std::collections::HashMap::new();
    for plate in real_plates.iter().flatten() {
        let number: &mut usize = counts.entry(plate).or_default();
        let (size, places) = LARGEST_PLATE;
        plates.push(if *number < places { plate.into() } else { format!("{plate} ({})", *number / places + 1) });
        wells.push(size.well(&(*number % places + 1).to_string()).map_err(Error::internal)?.to_string());
        *number += 1;
    }
    let keys = [("plate", plates.into()), ("well", StringArray::from(wells)), (REAL_PLATE, real_plates.clone())];
    let keys = keys.map(|(name, values)| (name, Arc::new(values) as ArrayRef));
    let own = columns.schema.fields().iter().map(|field| field.name().as_str()).zip(rows.columns().iter().cloned());
    let table = RecordBatch::try_from_iter(keys.into_iter().chain(own.filter(|(name, _)| !is_key(name))))?;

    let name = screen.files().map(|file| file.path.display()).join(", ");
    let cells = vec![Input::Table { name, batches: vec![table] }];
    let config = Config { cells, plate: Some("plate".into()), plate_from: None, object: None, ..inputs.config };
    let mut numbered = Inputs::new(&config, &inputs.resources);
    numbered.well_columns = [inputs.well_columns, vec![REAL_PLATE.into()]].concat();
    numbered.expects_wells = inputs.expects_wells;
    Ok(numbered)
}
