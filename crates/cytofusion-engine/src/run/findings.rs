//! The tables that are made from those of all plates.

use cytofusion_screen::{Error, Result, fingerprint};
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::operator::Job;
use crate::store::{Manifest, PartRecord, Staging};
use crate::stored::Stored;
use crate::tables::{GroupTable, SCREEN, STABILITY, Stabilities};
use crate::{HitSummary, hits, quality};

#[derive(Serialize, Deserialize)]
pub(super) struct Findings {
    pub parts: Vec<PartRecord>,
    pub stable_fractions: Vec<f64>,
    pub hits: HitSummary,
    pub warnings: Vec<Error>,
}

/// `manifest` has the files of the plates and control groups. `features` are listed first.
pub(super) fn recall_or_find(job: &Job, staging: &Staging, manifest: &Manifest, features: &[&str]) -> Result<Findings> {
    // Rows that are all kept from earlier runs are judged as they were then.
    let settings: hits::Settings = serde_json::from_value(manifest.settings.clone()).map_err(Error::internal)?;
    let question = fingerprint((manifest.parts.iter().map(|part| &part.stored).collect_vec(), features, &settings));
    let known = staging.memo.get::<Findings>(question);
    if let Some(known) = known.filter(|known| known.parts.iter().all(|part| staging.has(part))) {
        return Ok(known);
    }

    job.progress.start("calling hits", None);
    let (shelf, mut stabilities) = (&staging.shelf, Stabilities::starting_with(features.iter().copied()));
    for part in manifest.parts.iter().filter(|part| part.table == GroupTable::Features.name()) {
        shelf.read(part)?.iter().try_for_each(|rows| stabilities.add(rows))?;
    }
    let mut parts = vec![shelf.write(STABILITY, SCREEN, &stabilities.rows()?)?];
    let mut files = staging.files(manifest);
    files.insert(STABILITY.into(), vec![(SCREEN.into(), shelf.path(&parts[0]))]);
    let stored = Stored::open(files)?;
    let (hits, quality) =
        rayon::join(|| hits::call(&stored, &settings, job.budget.room, shelf.scratch()), || quality::judge(&stored));
    let mut hits = hits?;
    hits.tables.extend(quality::tables(&stored, quality?, &hits.replicate_agreement)?);
    parts.extend(
        hits.tables.par_iter().map(|(table, rows)| shelf.write(table, SCREEN, rows)).collect::<Result<Vec<_>>>()?,
    );
    let stable_fractions = stabilities.features.iter().filter_map(|(_, feature)| feature.stable_fraction()).collect();
    let findings = Findings { parts, stable_fractions, hits: hits.summary, warnings: hits.warnings };
    staging.memo.set(question, &findings);
    Ok(findings)
}
