//! From a source's values to profiles that can be compared, with an account of every column that goes on the way.

use std::collections::HashMap;

use arrow::array::RecordBatch;
use cytofusion_core::settings::Settings;
use cytofusion_core::{Error, Resources, Result, Warning, counted, first_few};
use cytofusion_store::tables::TableBuilder;
use itertools::Itertools;

use super::classes::{KnownClasses, l1_columns};
use super::fit::{ColumnFit, SavedFit};
use super::kind::{Kind, KindOptions};
use super::loaded::LoadedProfiles;
use super::matrix::Matrix;
use super::options::Preparation;
use super::retrieval::ReplicateCheck;
use super::scaling::{ColumnSummary, Scaler};
use super::source::ProfileSource;
use super::{selection, sphering, swamping};

/// What was done to the wells and columns of some profiles.
#[derive(Debug)]
pub struct Account {
    /// A row for each `step`: the `columns` that it left, how many it `dropped`, and where replicates are known, the
    /// `mean_average_precision` with which they then retrieve each other.
    pub steps: RecordBatch,
    /// A row for each `column` that was dropped, with its `step` and the `reason`.
    pub dropped: RecordBatch,
    /// What was done to the wells and the columns, in a few lines of words.
    pub notes: Vec<String>,
    /// What is odd about the wells or the columns.
    pub warnings: Vec<Warning>,
}

struct PreparationStep {
    name: &'static str,
    columns: usize,
    /// Each column's name, and why it went.
    dropped: Vec<(String, String)>,
    precision: Option<f64>,
}

/// What profiles are prepared for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Comparing,
    /// Gaps stay as they are, and cost no column.
    ExportWithGaps,
    /// Wells are ranked among controls. The sphere must not be fitted to those controls, as it is not to the wells.
    Ranking,
}

pub(crate) struct PreparedProfiles<'a> {
    pub matrix: Matrix,
    /// The ascending places of the controls that are kept from a ranking, since a sphere was fitted to them.
    pub spent_controls: Vec<usize>,
    pub(super) fit: SavedFit,
    source: &'a ProfileSource,
    /// A summary of each column of the matrix.
    summaries: Vec<ColumnSummary>,
    steps: Vec<PreparationStep>,
    check: Option<ReplicateCheck>,
    keeps_missing: bool,
    warnings: Vec<Warning>,
}

impl<'a> PreparedProfiles<'a> {
    /// Reads, scales, selects and spheres. With `replicates`, selection and sphering are judged by them.
    pub fn new(
        source: &'a ProfileSource,
        options: &Preparation,
        kind: &KindOptions,
        replicates: &[String],
        purpose: Purpose,
        resources: &Resources,
    ) -> Result<Self> {
        let keeps_missing = purpose == Purpose::ExportWithGaps;
        options.check().and(kind.check())?;
        let saved = options.fit.as_deref().map(SavedFit::read).transpose()?;
        let (options, kind) = match &saved {
            Some(fit) => (&Preparation::from_json(&fit.preparation)?, &KindOptions::from_json(&fit.kind)?),
            None => (options, kind),
        };
        let has_steps = !options.selection().is_empty() || options.spheres();
        if keeps_missing && has_steps {
            return Err(
                Error::usage("selection and sphering need a value in every well").detail("leave out --keep-missing")
            );
        }
        let matrix = source.read(kind.kind.base(), options.min_cells, resources)?;
        let fit = SavedFit::new(kind.to_json(), options.to_json());
        let check = has_steps
            .then(|| ReplicateCheck::new(source.wells(), &matrix, replicates, options.batch.as_deref()))
            .transpose()?;
        let warnings = source.warnings.clone();
        let mut prepared = Self {
            matrix,
            spent_controls: Vec::new(),
            fit,
            source,
            summaries: Vec::new(),
            steps: Vec::new(),
            check: check.flatten(),
            keeps_missing,
            warnings,
        };
        match saved {
            Some(saved) => prepared.follow(saved, options, kind.kind.base())?,
            None => prepared.choose_columns(options, kind, resources)?,
        }
        if options.spheres() {
            let holds_out = purpose == Purpose::Ranking;
            prepared.spent_controls = sphering::sphere(
                &prepared.matrix,
                source.wells(),
                options,
                holds_out,
                &mut prepared.fit.spheres,
                resources,
            )?;
            prepared.note("sphering", Vec::new(), true)?;
        }
        prepared.fit.columns = prepared.summaries.iter().map(|column| column.fit.clone()).collect();
        Ok(prepared)
    }

    fn choose_columns(&mut self, options: &Preparation, kind: &KindOptions, resources: &Resources) -> Result<()> {
        let by_role = |(name, role): (&str, &str)| {
            (name.into(), format!("its name marks it as {role}; name it in --features to keep it"))
        };
        self.note("names", self.source.passed_over().into_iter().map(by_role).collect(), false)?;
        self.matrix.columns.retain(|column| column.is_of(kind.kind, kind.min_stable));
        self.scale(options, kind.kind.base(), &HashMap::new())?;

        let wells = self.matrix.rows.len();
        let max_missing =
            if self.keeps_missing { wells } else { ((options.max_missing() * wells as f64) as usize).min(wells - 1) };
        let lacks = |column: &ColumnSummary| {
            let cause = if 2 * column.unscaled > column.missing {
                "its controls do not vary for"
            } else {
                "it has no value in"
            };
            // Gaps that no plate is free of are the column's own fault, and not that of a sparse plate.
            let is_gappy = !column.has_whole_plate
                && options.max_missing.is_none()
                && options.selection().is_empty()
                && !self.keeps_missing;
            (column.missing > max_missing || is_gappy)
                .then(|| format!("{cause} {} of {}", column.missing, counted(wells, "well")))
        };
        let reasons = self.summaries.iter().map(lacks).collect();
        let dropped = self.drop_columns(
            reasons,
            "a z-score needs two control wells that differ; exclude the plates that lack them, or raise --min-cells",
        )?;

        let is_z = kind.kind.base() == Kind::Binned || options.normalize.of_wells().is_some();
        if is_z && !options.unbounded && self.summaries.iter().any(|column| column.max_size > swamping::MIN_Z) {
            self.summaries
                .iter_mut()
                .zip(swamping::find(&self.matrix)?)
                .for_each(|(column, swamps)| column.fit.is_bounded = swamps);
            self.bound()?;
        }
        self.note("missing values", dropped, true)?;

        if kind.kind.is_l1() {
            self.keep_separating(kind, resources)?;
        }
        for &step in options.selection() {
            let reasons = selection::reasons(step, &self.matrix, &self.summaries, options, resources)?;
            let dropped = self.drop_columns(reasons, "leave out that step of --select-by")?;
            let has_changed = !dropped.is_empty();
            self.note(step.name(), dropped, has_changed)?;
        }
        Ok(())
    }

    /// Takes the columns, and all that was fitted to them, from `saved`.
    fn follow(&mut self, saved: SavedFit, options: &Preparation, base: Kind) -> Result<()> {
        let known: HashMap<&str, &ColumnFit> =
            saved.columns.iter().map(|column| (column.name.as_str(), column)).collect();
        self.matrix.columns.retain(|column| known.contains_key(column.name.as_str()));
        let own: HashMap<&str, usize> =
            self.matrix.columns.iter().map(|column| column.name.as_str()).zip(0..).collect();
        let order: Vec<usize> = saved
            .columns
            .iter()
            .map(|column| own.get(column.name.as_str()).copied())
            .collect::<Option<_>>()
            .ok_or_else(|| {
                let lacking =
                    saved.columns.iter().map(|column| &column.name).filter(|name| !own.contains_key(name.as_str()));
                Error::usage(format!("these wells lack columns of the --fit: {}", first_few(lacking)))
                    .detail("measure them with the same pipeline, or fit all plates together")
            })?;
        self.matrix.reorder(&order)?;
        self.scale(options, base, &known)?;
        if self.summaries.iter().all(|column| column.missing == self.matrix.rows.len()) {
            return Err(Error::usage("the --fit scales each plate by its controls, and there are none")
                .detail("name them with --controls"));
        }
        self.summaries.iter_mut().zip(&saved.columns).for_each(|(column, saved)| column.fit = saved.clone());
        self.bound()?;
        self.fit.spheres = saved.spheres;
        self.note("saved fit", Vec::new(), true)
    }

    fn scale(&mut self, options: &Preparation, base: Kind, saved: &HashMap<&str, &ColumnFit>) -> Result<()> {
        let scaler = Scaler::new(self.source, &self.matrix, base, options)?;
        self.summaries = self.matrix.update_columns(|column, values| {
            let name = self.matrix.columns[column].name.as_str();
            scaler.scale(name, values, saved.get(name).copied(), !self.keeps_missing)
        })?;
        Ok(())
    }

    fn bound(&mut self) -> Result<()> {
        let columns = self.summaries.iter().positions(|column| column.fit.is_bounded).collect_vec();
        let names = first_few(columns.iter().map(|&column| {
            format!("{} (up to {:.0})", self.summaries[column].fit.name, self.summaries[column].max_size)
        }));
        let warning =
            Warning::new(format!("bounded {} that would swamp the others: {names}", counted(columns.len(), "column")));
        self.warnings.extend(
            (!columns.is_empty()).then(|| {
                warning.detail("the controls barely vary there; --unbounded leaves such z-scores as they are")
            }),
        );
        swamping::bound(&self.matrix, &columns)
    }

    /// Keeps the columns that an L1 fit to the known classes uses.
    fn keep_separating(&mut self, kind: &KindOptions, resources: &Resources) -> Result<()> {
        let needed = || {
            Error::usage(format!("--kind {} needs the known classes", kind.kind.name()))
                .detail("name their column with --label")
        };
        let labels = KnownClasses::read(self.source.wells(), kind.label.as_ref().ok_or_else(needed)?)?;
        // The values are held once more while the fit scales them.
        LoadedProfiles::require_room(self.matrix.rows.len(), self.matrix.width(), 17, resources)?;
        let profiles = LoadedProfiles::load(&self.matrix)?;
        let examples =
            profiles.wells.iter().enumerate().filter_map(|(place, &well)| Some((place, labels.of_wells[well]?)));
        let all = (0..self.matrix.width()).collect_vec();
        let used = l1_columns(&profiles.values(&all), &examples.collect_vec(), &[kind.penalty_c]).concat();
        let reasons =
            all.iter().map(|column| used.binary_search(column).is_err().then(|| "no class needs it".into())).collect();
        let dropped = self.drop_columns(reasons, "raise --penalty-c")?;
        self.note("L1 fit", dropped, true)
    }

    /// Drops the columns that have a reason. If none would be left, the error gives `remedy`.
    fn drop_columns(&mut self, reasons: Vec<Option<String>>, remedy: &str) -> Result<Vec<(String, String)>> {
        if reasons.iter().all(Option::is_some) {
            let first = self.matrix.columns.first().zip(reasons.iter().flatten().next());
            let cause = first.map_or("no feature is stable enough; lower --min-stable".into(), |(column, reason)| {
                format!("{}: {reason}; {remedy}", column.name)
            });
            return Err(Error::usage("no column of the profile is left").detail(cause));
        }
        let all = std::mem::take(&mut self.matrix.columns).into_iter().zip(std::mem::take(&mut self.summaries));
        let mut dropped = Vec::new();
        for ((column, summary), reason) in all.zip(reasons) {
            match reason {
                Some(reason) => dropped.push((column.name, reason)),
                None => {
                    self.matrix.columns.push(column);
                    self.summaries.push(summary);
                }
            }
        }
        Ok(dropped)
    }

    fn note(&mut self, name: &'static str, dropped: Vec<(String, String)>, has_changed: bool) -> Result<()> {
        let precision = match &self.check {
            Some(check) if has_changed => check.precision(&self.matrix)?,
            _ => self.steps.last().and_then(|last| last.precision),
        };
        self.steps.push(PreparationStep { name, columns: self.matrix.width(), dropped, precision });
        Ok(())
    }

    pub fn account(&self) -> Result<Account> {
        let steps = self.steps.iter().filter(|step| step.name != "names" || !step.dropped.is_empty()).collect_vec();
        let dropped = steps
            .iter()
            .flat_map(|step| step.dropped.iter().map(|(column, reason)| (column, step.name, reason)))
            .collect_vec();
        let of_steps = TableBuilder::of(&steps)
            .text("step", |step| Some(step.name))
            .count("columns", |step| Some(step.columns))
            .count("dropped", |step| Some(step.dropped.len()))
            .number("mean_average_precision", |step| step.precision);
        let of_columns = TableBuilder::of(&dropped)
            .text("column", |row| Some(row.0))
            .text("step", |row| Some(row.1))
            .text("reason", |row| Some(row.2));
        Ok(Account {
            steps: of_steps.finish()?,
            dropped: of_columns.finish()?,
            notes: self.notes(),
            warnings: self.warnings.clone(),
        })
    }

    fn notes(&self) -> Vec<String> {
        let set_aside = self.source.wells().facts.len() - self.matrix.rows.len();
        let mut notes = Vec::new();
        notes.extend((set_aside > 0).then(|| {
            format!("Set aside {}: excluded, or with too few cells (see --min-cells)", counted(set_aside, "well"))
        }));
        for step in &self.steps {
            let Some((first, reason)) = step.dropped.first() else { continue };
            notes.push(format!(
                "Dropped {} for {}, such as {first}: {reason}",
                counted(step.dropped.len(), "column"),
                step.name
            ));
        }
        let gappy = self.summaries.iter().filter(|column| column.missing > 0 && !self.keeps_missing).collect_vec();
        if !gappy.is_empty() {
            let values = gappy.iter().map(|column| column.missing).sum::<usize>();
            let names = first_few(gappy.iter().map(|column| &column.fit.name));
            notes.push(format!(
                "Filled {} with the controls' median (see --max-missing), in {names}",
                counted(values, "missing value")
            ));
        }
        if let Some(shrinkage) =
            self.fit.spheres.values().map(|sphere| sphere.shrinkage).reduce(f64::max).filter(|&most| most > 0.0)
        {
            notes.push(format!(
                "The controls are few beside the columns, so sphering was held back by up to {:.0}%",
                100.0 * shrinkage
            ));
        }
        notes.extend((!self.spent_controls.is_empty()).then(|| {
            "The sphere was fitted to half of the controls, and wells are ranked among the other half".into()
        }));
        let judged = self.steps.iter().filter_map(|step| Some((step.name, step.precision?))).collect_vec();
        if let (Some(check), [(_, before), later @ .., (_, after)]) = (&self.check, judged.as_slice()) {
            let verdict = match after - before {
                change if change > 0.005 => "easier",
                change if change < -0.005 => "harder",
                _ => "no easier",
            };
            let between = later.iter().dedup_by(|a, b| a.1 == b.1).filter(|(_, own)| own != before && own != after);
            let between = between.map(|(name, precision)| format!("{precision:.3} after {name}, ")).join("");
            notes.push(format!(
                "Replicates {} are {verdict} to retrieve: mAP {before:.3} before, {between}{after:.3} in the end",
                check.scope()
            ));
        }
        notes
    }
}
