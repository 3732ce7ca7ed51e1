//! Running stages, each only if what it reads has changed.

use std::collections::HashMap;
use std::sync::Arc;

use cytofusion_core::settings::Settings;
use cytofusion_core::{Config, Error, Result, Warning, fingerprint};
use cytofusion_store::tables::{SCREEN, WELLS};
use cytofusion_store::{ContentStore, Manifest, PartRecord, Transaction};
use itertools::Itertools;
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::stage::{AnyStage, RunScope, StageInputs, StageOutput};

/// What the stages of a run found.
#[derive(Default)]
pub struct StageResults {
    pub warnings: Vec<Warning>,
    summaries: HashMap<&'static str, Value>,
}

/// What the metadata cache keeps of one stage, under its key.
#[derive(Serialize, Deserialize)]
struct StageRecord {
    parts: Vec<PartRecord>,
    warnings: Vec<Warning>,
    summary: Value,
}

impl StageResults {
    pub fn summary<T: DeserializeOwned>(&self, stage: &str) -> Result<T> {
        T::deserialize(self.summaries.get(stage).unwrap_or(&Value::Null)).map_err(Error::internal)
    }
}

/// Adds the tables of `stages` to a `manifest` that has those of the plates and control groups.
///
/// The settings are the manifest's, so rows that are all kept from earlier runs are judged as they were then.
pub fn run_stages(
    stages: &[AnyStage],
    transaction: &Transaction,
    manifest: &mut Manifest,
    run: &RunScope,
) -> Result<StageResults> {
    let config = Config::from_json(&manifest.settings)?;
    let mut pending = stages.iter().filter(|stage| (stage.is_wanted)(&config)).collect_vec();
    let mut results = StageResults::default();
    // The wells are read only if some stage must run.
    let mut wells = None;
    while !pending.is_empty() {
        let is_ready =
            |stage: &&AnyStage| !stage.reads.iter().any(|table| pending.iter().any(|other| other.makes(table)));
        let (ready, waiting): (Vec<&AnyStage>, _) = pending.iter().copied().partition(is_ready);
        if ready.is_empty() {
            return Err(Error::internal("some stages read each other's tables"));
        }
        pending = waiting;

        let keys = ready.iter().map(|stage| cache_key(stage, &config, manifest, run)).collect_vec();
        let is_whole = |record: &StageRecord| record.parts.iter().all(|part| transaction.has(part));
        let known = keys.iter().map(|&key| transaction.cache.get(key).filter(is_whole)).collect_vec();
        if wells.is_none() && known.iter().any(Option::is_none) {
            run.resources.progress.start("calling hits", None);
            wells = Some(Arc::new(transaction.store.files(parts_of(manifest, &[WELLS]), manifest).wells()?));
        }
        let recall_or_run = |(stage, key, known): (&&AnyStage, u64, Option<StageRecord>)| match (known, &wells) {
            (None, Some(wells)) => {
                let inputs = StageInputs {
                    files: transaction.store.files(parts_of(manifest, stage.reads), manifest),
                    wells,
                    run,
                };
                let record = write_output(stage, (stage.run)(&config, &inputs)?, &transaction.store)?;
                transaction.cache.set(key, &record);
                Ok(record)
            }
            (known, _) => known.ok_or_else(|| Error::internal("the wells were not read")),
        };
        let records: Vec<StageRecord> =
            (&ready, keys, known).into_par_iter().map(recall_or_run).collect::<Result<_>>()?;

        for (stage, StageRecord { parts, warnings, summary }) in ready.into_iter().zip(records) {
            let (published, intermediates): (Vec<_>, Vec<_>) =
                parts.into_iter().partition(|part| stage.writes.contains(&&*part.table));
            manifest.parts.extend(published);
            manifest.intermediates.extend(intermediates);
            results.warnings.extend(warnings);
            results.summaries.insert(stage.name, summary);
        }
    }
    Ok(results)
}

fn parts_of<'a>(manifest: &'a Manifest, tables: &'a [&str]) -> impl Iterator<Item = &'a PartRecord> {
    manifest.parts.iter().chain(&manifest.intermediates).filter(|part| tables.contains(&part.table.as_str()))
}

/// The key under which a stage's result is cached. A stored file is named after what it was made from, so the files'
/// names stand for all that the stage reads.
fn cache_key(stage: &AnyStage, config: &Config, manifest: &Manifest, run: &RunScope) -> u64 {
    let files = parts_of(manifest, stage.reads).chain(parts_of(manifest, &[WELLS])).map(|part| &part.stored);
    fingerprint((
        stage.name,
        (stage.settings_version)(config),
        files.collect_vec(),
        &manifest.renamed_columns,
        run.features,
    ))
}

fn write_output(stage: &AnyStage, output: StageOutput, store: &ContentStore) -> Result<StageRecord> {
    if !output.tables.iter().all(|(table, _)| stage.makes(table)) {
        return Err(Error::internal(format!("the stage {} made other tables than it declares", stage.name)));
    }
    let parts =
        output.tables.par_iter().map(|(table, rows)| store.write(table, SCREEN, rows)).collect::<Result<_>>()?;
    Ok(StageRecord { parts, warnings: output.warnings, summary: output.summary })
}
