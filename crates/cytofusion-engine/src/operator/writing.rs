//! A unit's results, written to its own files.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use cytofusion_core::{Error, ErrorKind, PlateId, Result};
use cytofusion_io::parquet_file::{Contents, Encoder, RowGroup};
use cytofusion_store::tables::{ControlFit, DERIVED, GroupTable, IMAGING, WellBatches, WellRows, WellTable};
use cytofusion_store::{PartRecord, PartWriter};
use futures::TryStreamExt;
use itertools::{Itertools, iproduct};

use super::assignment::{Assignment, TaskOutcome};
use super::block::FeatureBlock;
use super::derived::Derived;
use super::field_check::{BadFields, Evidence, JudgedFields};
use super::imaging::{CellScores, counted_wells};
use super::job::Job;
use super::probes::Probes;
use super::scope::TaskScope;
use super::unit::Unit;

/// The files of a unit while they are written.
struct UnitFiles {
    /// The tables that are written, each with its encoder.
    encoders: Arc<[(WellTable, Encoder)]>,
    /// A writer for each plate and, within that, each of those tables.
    writers: Vec<PartWriter>,
    /// For each control group, the fit of each feature by its place in the job's list.
    fits: BTreeMap<usize, BTreeMap<usize, ControlFit>>,
    scores: CellScores,
    /// Each plate's rows of `imaging` and of `derived`, where those are wanted.
    imaging: Vec<RecordBatch>,
    derived: Vec<RecordBatch>,
}

/// A [`FeatureBlock`] that is ready to be written.
struct Encoded {
    features: Vec<usize>,
    row_groups: Result<Vec<RowGroup>>,
    fits: BTreeMap<usize, Vec<ControlFit>>,
    scores: CellScores,
}

/// Bins a unit and writes its files. Unreadable plates join the outcome's faults; failing to write is an error.
pub(super) async fn write_unit(
    job: &Arc<Job>,
    plates: Vec<usize>,
    assignment: Assignment,
    outcome: &mut TaskOutcome,
    scope: &TaskScope,
) -> Result<()> {
    let fields = job.design.screen.catalog.field_columns().into_iter().filter(|_| !job.is_table_of_wells).collect();
    let output = match Unit::open(job.clone(), plates.clone(), 0..job.features.len(), fields, scope).await? {
        Ok(unit) => UnitFiles::of(unit, &assignment).await?,
        Err(fault) => Err(fault),
    };
    match output {
        // Finishing is mostly waiting for the disk, which should not keep a thread of the pool from the next unit.
        Ok(output) => {
            let job = job.clone();
            tokio::task::spawn_blocking(move || output.finish(&job, &plates, &assignment))
                .await
                .map_err(Error::internal)?
        }
        Err(fault) => {
            outcome.add_faults(&job.design, plates.iter().map(|&plate| (plate, fault.clone())));
            Ok(())
        }
    }
}

impl Encoded {
    /// Encoding costs more than counting, so it too is done on the thread that analysed the block.
    fn of(
        FeatureBlock { plates, fits }: FeatureBlock,
        features: &[usize],
        scores: CellScores,
        encoders: &[(WellTable, Encoder)],
    ) -> Self {
        Self { features: features.to_vec(), row_groups: encode(&plates, encoders), fits, scores }
    }
}

fn encode(plates: &[WellBatches], encoders: &[(WellTable, Encoder)]) -> Result<Vec<RowGroup>> {
    iproduct!(plates, encoders).map(|(tables, (table, encoder))| encoder.encode(&tables[*table as usize])).collect()
}

impl UnitFiles {
    /// Makes what the `assignment` asks of a unit. The inner error is a fault of the plates' files.
    async fn of(unit: Arc<Unit>, assignment: &Assignment) -> Result<Result<Self>> {
        let job = unit.job.clone();
        let has_tables = !assignment.plate_versions.is_empty();
        let empty = WellRows::empty_batches()?;
        let encoder =
            |&table: &WellTable| Ok((table, Encoder::new(empty[table as usize].schema(), Contents::Results)?));
        let encoders: Arc<[_]> = job.well_tables().iter().filter(|_| has_tables).map(encoder).collect::<Result<_>>()?;
        let writers =
            iproduct!(&unit.plates, &*encoders).map(|(_, (_, encoder))| job.store()?.create(encoder)).try_collect()?;
        let fits = BTreeMap::new();
        let scores = CellScores::default();
        let mut output = Self { encoders, writers, fits, scores, imaging: Vec::new(), derived: Vec::new() };

        let Probes { of_outliers, of_fields } = Probes::among(job.feature_names().filter(|_| !job.is_table_of_wells));
        let others = (0..job.features.len()).filter(|feature| has_tables && !of_fields.contains(feature)).collect();
        let bad_fields = match output.check_fields(unit.clone(), of_fields).await? {
            Ok(bad_fields) => Arc::new(bad_fields),
            Err(fault) => return Ok(Err(fault)),
        };
        let encoders = output.encoders.clone();
        let for_blocks = bad_fields.clone();
        let mut blocks = unit.clone().map_blocks(others, move |unit, features| {
            let mut scores = CellScores::default();
            let block = unit.analyse(features, |feature, in_block, rows| {
                for_blocks.count(unit, feature, in_block, rows);
                if of_outliers.contains(&feature.number) {
                    scores.add(unit, feature);
                }
                Ok(())
            });
            Ok(Encoded::of(block?, features, scores, &encoders))
        });
        while let Some(block) = blocks.try_next().await? {
            match block {
                Ok(block) => output.append(block)?,
                Err(fault) => return Ok(Err(fault)),
            }
        }
        let scores = std::mem::take(&mut output.scores);
        let has_derived = !assignment.derived_versions.is_empty();
        let describe_wells = move || {
            let imaging = match unit.job.count_column() {
                Some(column) => counted_wells(&unit, column)?,
                None if unit.job.is_table_of_wells => Vec::new(),
                None => scores.imaging(&unit, &bad_fields)?,
            };
            let derived = if has_derived { Derived::new(&unit.job)?.rows(&unit, &bad_fields)? } else { Vec::new() };
            Ok::<_, Error>((imaging, derived))
        };
        match job.resources.spawn(describe_wells).await? {
            Ok((imaging, derived)) => Ok(Ok(Self { imaging, derived, ..output })),
            Err(fault) if fault.kind == ErrorKind::Failed => Ok(Err(fault)),
            Err(error) => Err(error),
        }
    }

    /// Analyses the `features` by which imaging fields are judged, and returns the bad fields. The inner error is a
    /// fault of the plates' files.
    async fn check_fields(&mut self, unit: Arc<Unit>, features: Vec<usize>) -> Result<Result<BadFields>> {
        if features.is_empty() {
            return Ok(Ok(BadFields::default()));
        }
        let candidates = Arc::new(JudgedFields::of(&unit));
        let mut all = Evidence::default();
        let encoders = self.encoders.clone();
        let for_blocks = candidates.clone();
        let mut blocks = unit.clone().map_blocks(features.clone(), move |unit, features| {
            let mut evidence = Evidence::default();
            let mut scores = CellScores::default();
            let block = unit.analyse(features, |feature, _, _| {
                scores.add(unit, feature);
                evidence.add(unit, &for_blocks, feature)
            });
            Ok((Encoded::of(block?, features, scores, &encoders), evidence))
        });
        while let Some(block) = blocks.try_next().await? {
            let (block, evidence) = match block {
                Ok(both) => both,
                Err(fault) => return Ok(Err(fault)),
            };
            self.append(block)?;
            all.merge(evidence);
        }

        let encoders = self.encoders.clone();
        let resources = unit.job.resources.clone();
        let judge = move || {
            let bad_fields = all.bad_fields(&unit, &candidates);
            let plates = unit.finish_rows(all.bad_field_rows(&unit, &candidates, &bad_fields)?, &features)?;
            let block = FeatureBlock { plates, fits: BTreeMap::new() };
            Ok::<_, Error>((Encoded::of(block, &features, CellScores::default(), &encoders), bad_fields))
        };
        let (counts, bad_fields) = resources.spawn(judge).await??;
        self.append(counts).map(|()| Ok(bad_fields))
    }

    fn append(&mut self, Encoded { features, row_groups, fits, scores }: Encoded) -> Result<()> {
        self.scores.merge(scores);
        for (group, fits) in fits {
            self.fits.entry(group).or_default().extend(features.iter().copied().zip(fits));
        }
        self.writers.iter_mut().zip(row_groups?).try_for_each(|(writer, row_group)| writer.append(row_group))
    }

    fn finish(self, job: &Job, plates: &[usize], assignment: &Assignment) -> Result<()> {
        let in_order = |versions: &[(PlateId, u64)]| {
            let ids = plates.iter().map(|&plate| &job.design.screen.plates[plate].id);
            ids.filter_map(|id| versions.iter().find(|(own, _)| own == id).cloned()).collect_vec()
        };
        let versions = in_order(&assignment.plate_versions);
        let of_derived = in_order(&assignment.derived_versions);
        for (((id, version), (table, _)), writer) in iproduct!(&versions, &*self.encoders).zip(self.writers) {
            job.store()?.finish(writer, &PartRecord::new(table.name(), id.as_str(), *version))?;
        }
        for (table, versions, plates) in [(IMAGING, versions, self.imaging), (DERIVED, of_derived, self.derived)] {
            for ((id, version), rows) in versions.iter().zip(&plates) {
                job.store()?.write_as(&PartRecord::new(table, id.as_str(), *version), rows)?;
            }
        }
        self.fits.into_iter().try_for_each(|(group, fits)| {
            let named = assignment.groups.iter().find(|(name, _)| *name == job.design.groups[group].name);
            named.map_or(Ok(()), |(name, version)| write_group(job, name, *version, &fits.into_values().collect_vec()))
        })
    }
}

pub(crate) fn write_group(job: &Job, group: &str, version: u64, fits: &[ControlFit]) -> Result<()> {
    GroupTable::ALL.into_iter().try_for_each(|table| {
        let rows = table.rows(group, fits, job.pass.bins)?;
        job.store()?.write_as(&PartRecord::new(table.name(), group, version), &rows)
    })
}
