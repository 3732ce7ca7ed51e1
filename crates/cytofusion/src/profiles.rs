//! Profiles, and how well they find known mechanisms.

use cytofusion_analysis::evaluation::{EvaluateOptions, Evaluation, evaluate};
use cytofusion_analysis::profiles::{ExportOptions, ProfileSource, ProfileTable, Scaling, export};
use cytofusion_core::Result;
use cytofusion_engine::open_well_table;
use cytofusion_io::is_key;

use crate::context::Context;
use crate::results::Results;

impl Context {
    /// Makes a wide table of profiles from `results`. With none, the context's cells are taken for tables with a
    /// row for each well.
    pub fn profiles(
        &self,
        results: Option<&Results>,
        scaling: &Scaling,
        options: &ExportOptions,
    ) -> Result<ProfileTable> {
        self.resources.install(|| {
            let source = self.profile_source(results, scaling, options.label.iter().chain(&options.treatment))?;
            export(&source, scaling, options, &self.resources)
        })
    }

    /// Tests how well each kind of profile finds the known classes. It takes its wells as [`Self::profiles`] does.
    pub fn evaluate(
        &self,
        results: Option<&Results>,
        scaling: &Scaling,
        options: &EvaluateOptions,
    ) -> Result<Evaluation> {
        self.resources.progress.start("evaluating", None);
        self.resources.install(|| {
            let annotations = options.compound.iter().chain([&options.label]).chain(&options.treatment);
            let source = self.profile_source(results, scaling, annotations)?;
            evaluate(&source, scaling, options, &self.resources)
        })
    }

    /// `annotations` are the columns that a table of wells must not take for features.
    fn profile_source<'a>(
        &self,
        results: Option<&Results>,
        scaling: &Scaling,
        annotations: impl Iterator<Item = &'a String>,
    ) -> Result<ProfileSource> {
        if let Some(results) = results {
            return ProfileSource::results(results.snapshot.clone());
        }
        self.require_cells()?;
        let mut inputs = self.inputs();
        inputs.well_columns.extend(annotations.filter(|name| !is_key(name)).cloned());
        open_well_table(inputs, scaling)
    }
}

impl Results {
    /// Makes a wide table of profiles, with a row for each well or treatment.
    pub fn profiles(&self, scaling: &Scaling, options: &ExportOptions) -> Result<ProfileTable> {
        self.context.profiles(Some(self), scaling, options)
    }

    /// Tests how well each kind of profile finds the known classes.
    pub fn evaluate(&self, scaling: &Scaling, options: &EvaluateOptions) -> Result<Evaluation> {
        self.context.evaluate(Some(self), scaling, options)
    }
}
