//! The end of a run: the screen-wide tables, the manifest and the summary.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use arrow::array::{Int64Array, RecordBatch, StringArray, new_null_array};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Field, Schema};
use cytofusion_screen::{Error, PlateId, Result, Screen};
use itertools::{Itertools, iproduct};
use rayon::prelude::*;

use super::Summary;
use super::ledger::{Ledger, owns};
use crate::design::Design;
use crate::operator::Job;
use crate::phenotypes::Phenotypes;
use crate::store::{InputRecord, Manifest, PartRecord, PlateRecord, PlateState, Staging};
use crate::stored::Stored;
use crate::tables::{
    self, GroupTable, OF_THE_SCREEN, PLATES, STABILITY, Stabilities, WELLS, WellTable, optional, required,
};
use crate::{Analysis, hits, quality};

/// The key of a table that has one file.
const SCREEN: &str = "screen";

pub(super) fn publish(
    job: &Job,
    staging: &Staging,
    ledger: &Ledger,
    analysis: &Analysis,
    phenotypes: &Phenotypes,
) -> Result<Summary> {
    let (design, done) = (&job.design, ledger.sound_plates());
    let mut summary = summarise(job, ledger, &done);
    let mut manifest = match &staging.previous {
        _ if !done.is_empty() => Manifest::new(staging.run, analysis.to_json(), inputs(&design.screen)),
        // A run that finished nothing can only mark plates as stale.
        Some(previous) if !ledger.previous.is_empty() => {
            Manifest::new(staging.run, previous.settings.clone(), previous.inputs.clone())
        }
        _ => return Ok(summary),
    };

    let mut plates = if done.is_empty() { ledger.previous.clone() } else { BTreeMap::new() };
    plates.extend(ledger.failures().map(|(id, fault)| (id.clone(), failed_plate(id, ledger, fault.to_string()))));
    let previous_parts = staging.previous.iter().flat_map(|previous| &previous.parts);
    let (kept_wells, kept): (Vec<PartRecord>, Vec<PartRecord>) = previous_parts
        .filter(|part| plates.values().any(|plate| plate.state != PlateState::Failed && owns(plate, part)))
        .cloned()
        .partition(|part| part.table == WELLS);
    plates.extend(done.iter().map(|&plate| (design.screen.plates[plate].id.clone(), done_plate(design, plate))));
    summary.removed = ledger.previous.keys().filter(|id| !plates.contains_key(id)).cloned().collect();
    manifest.plates = plates.into_values().collect();

    let ids = done.iter().map(|&plate| design.screen.plates[plate].id.as_str());
    let groups =
        done.iter().flat_map(|&plate| design.groups_on(plate)).unique().map(|group| design.groups[group].name.as_str());
    let by_plate = iproduct!(ids, WellTable::ALL.map(WellTable::name));
    let by_group = iproduct!(groups, GroupTable::ALL.map(GroupTable::name));
    let written = by_plate.chain(by_group).chain(OF_THE_SCREEN.map(|table| (SCREEN, table)));
    manifest.parts = written.map(|(key, table)| staging.part(table, key)).chain(kept).collect();
    manifest.parts.extend(write_wells(design, staging, &done, &kept_wells)?);
    let (scored, mut scores) = phenotypes.stage(design, &done, analysis, staging, &*job.progress)?;
    manifest.parts.extend(scored);
    summary.failures.append(&mut scores.failures);
    summary.scores = scores;
    manifest.parts.sort_by(|a, b| (&a.table, &a.key).cmp(&(&b.table, &b.key)));

    let mut stabilities = Stabilities::starting_with(
        (0..job.features.len()).filter(|_| !done.is_empty()).map(|feature| job.feature_name(feature)),
    );
    for part in manifest.parts.iter().filter(|part| part.table == GroupTable::Features.name()) {
        staging.read(part)?.iter().try_for_each(|rows| stabilities.add(rows))?;
    }
    summary.stable_fractions =
        stabilities.features.iter().filter_map(|(_, feature)| feature.stable_fraction()).collect();
    staging.write(STABILITY, SCREEN, &stabilities.rows()?)?;
    staging.write(PLATES, SCREEN, &plates_table(&manifest.plates)?)?;

    job.progress.start("calling hits", None);
    let stored = Stored::open(staging.files(&manifest), &manifest)?;
    // Rows that are all kept from earlier runs are judged as they were then.
    let settings = serde_json::from_value(manifest.settings.clone()).map_err(Error::internal)?;
    let hits = hits::call(&stored, &stabilities, &settings)?;
    for (table, rows) in hits.tables.iter().cloned().chain(quality::tables(&stored, &hits.replicate_agreement)?) {
        staging.write(table, SCREEN, &rows)?;
    }
    summary.hits = hits.summary;
    summary.warnings.extend(hits.warnings);

    job.progress.start("publishing", None);
    staging.publish(&manifest)?;
    Ok(summary)
}

fn summarise(job: &Job, ledger: &Ledger, done: &[usize]) -> Summary {
    let (design, screen) = (&job.design, &job.design.screen);
    let wells = || done.iter().flat_map(|&plate| screen.plates[plate].wells.clone());
    let failures = screen.unreadable.iter().map(|file| &file.error).chain(ledger.failures().map(|(_, fault)| fault));
    Summary {
        plates: done.len(),
        wells: wells().count(),
        control_wells: wells().filter(|&well| design.is_control[well]).count(),
        cells: done.iter().map(|&plate| screen.cells_of(plate)).sum(),
        features: job.features.len(),
        failures: failures.unique_by(ToString::to_string).cloned().collect(),
        stale: ledger.failures().map(|(id, _)| id).filter(|id| ledger.previous.contains_key(id)).cloned().collect(),
        warnings: screen.warnings.iter().cloned().chain(design.warnings()).collect(),
        ..Summary::default()
    }
}

fn inputs(screen: &Screen) -> Vec<InputRecord> {
    let is_readable = |path| !screen.unreadable.iter().any(|file| file.path == path);
    let readable = screen.files().filter(|file| is_readable(&*file.path)).map(|file| InputRecord {
        path: file.path.to_string_lossy().into(),
        bytes: Some(file.stamp.bytes),
        modified: file
            .stamp
            .modified
            .and_then(|time| time.duration_since(UNIX_EPOCH).ok())
            .map(|age| age.as_secs_f64()),
        error: None,
    });
    let unreadable = screen.unreadable.iter().map(|file| InputRecord {
        path: file.path.to_string_lossy().into(),
        bytes: None,
        modified: None,
        error: Some(file.error.to_string()),
    });
    readable.chain(unreadable).collect()
}

fn done_plate(design: &Design, plate: usize) -> PlateRecord {
    let screen = &design.screen;
    PlateRecord {
        plate: screen.plates[plate].id.clone(),
        state: PlateState::Done,
        reason: None,
        cells: Some(screen.cells_of(plate)),
        control_groups: design.groups_on(plate).map(|group| design.groups[group].name.clone()).collect(),
        inputs: screen.plates[plate]
            .parts
            .iter()
            .map(|part| screen.file(part.file).path.to_string_lossy().into())
            .collect(),
    }
}

fn failed_plate(id: &PlateId, ledger: &Ledger, reason: String) -> PlateRecord {
    match ledger.previous.get(id) {
        Some(previous) => PlateRecord { state: PlateState::Stale, reason: Some(reason), ..previous.clone() },
        None => PlateRecord {
            plate: id.clone(),
            state: PlateState::Failed,
            reason: Some(reason),
            cells: None,
            control_groups: Vec::new(),
            inputs: Vec::new(),
        },
    }
}

fn plates_table(plates: &[PlateRecord]) -> Result<RecordBatch> {
    tables::batch([
        required("plate", StringArray::from_iter_values(plates.iter().map(|plate| plate.plate.as_str()))),
        required("state", StringArray::from_iter_values(plates.iter().map(|plate| plate.state.name()))),
        optional("cells", plates.iter().map(|plate| plate.cells.map(|cells| cells as i64)).collect::<Int64Array>()),
        optional("reason", plates.iter().map(|plate| plate.reason.as_deref()).collect::<StringArray>()),
    ])
}

/// Kept wells are written again with the others, because readers want the same columns in every
/// file of a table and the plate map may have changed.
fn write_wells(design: &Design, staging: &Staging, done: &[usize], kept: &[PartRecord]) -> Result<Vec<PartRecord>> {
    let all = design.wells_table()?;
    let plates = done.iter().map(|&plate| &design.screen.plates[plate]);
    let mut plates =
        plates.map(|plate| (plate.id.as_str(), all.slice(plate.wells.start, plate.wells.len()))).collect_vec();
    for part in kept {
        let batches = staging.read(part)?;
        if let Some(first) = batches.first() {
            plates.push((&part.key, concat_batches(first.schema_ref(), &batches).map_err(Error::internal)?));
        }
    }

    let mut fields: Vec<Field> = Vec::new();
    for field in plates.iter().map(|(_, rows)| rows.schema_ref()).dedup().flat_map(|schema| schema.fields()) {
        match fields.iter_mut().find(|known| known.name().eq_ignore_ascii_case(field.name())) {
            Some(known) if known.data_type() == field.data_type() => {}
            Some(known) if known.data_type().is_numeric() && field.data_type().is_numeric() => {
                known.set_data_type(DataType::Float64)
            }
            Some(known) => known.set_data_type(DataType::Utf8),
            None => fields.push(Field::new(field.name(), field.data_type().clone(), true)),
        }
    }
    let schema = Arc::new(Schema::new(fields));
    let write = |(key, rows): &(&str, RecordBatch)| {
        let column = |field: &Arc<Field>| match rows
            .schema_ref()
            .fields()
            .iter()
            .position(|own| own.name().eq_ignore_ascii_case(field.name()))
        {
            Some(column) => cast(rows.column(column), field.data_type()),
            None => Ok(new_null_array(field.data_type(), rows.num_rows())),
        };
        let columns = schema.fields().iter().map(column).try_collect().map_err(Error::internal)?;
        staging.write(WELLS, key, &RecordBatch::try_new(schema.clone(), columns).map_err(Error::internal)?)?;
        Ok(staging.part(WELLS, key))
    };
    plates.par_iter().map(write).collect()
}
