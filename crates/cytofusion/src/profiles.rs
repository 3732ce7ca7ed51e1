//! Profiles, and what is learned by comparing them. Each operation takes `results`; with none, the context's cells are
//! taken for tables with a row for each well.

use cytofusion_analysis::curves::{Curves, curves_of_wells};
use cytofusion_analysis::evaluation::{EvaluateOptions, Evaluation, evaluate};
use cytofusion_analysis::profiles::{
    Activity, ActivityOptions, ControlNeeds, ExportOptions, KindOptions, Preparation, ProfileSource, ProfileTable,
    Similar, SimilarOptions, activity, export, similar,
};
use cytofusion_core::Result;
use cytofusion_engine::{open_dose_table, open_well_table};
use cytofusion_io::{Inputs, is_key};

use crate::context::Context;
use crate::results::Results;

impl Context {
    /// Makes a wide table of profiles, with a row for each well or treatment.
    pub fn profiles(
        &self,
        results: Option<&Results>,
        preparation: &Preparation,
        kind: &KindOptions,
        options: &ExportOptions,
    ) -> Result<ProfileTable> {
        options.save_fit.iter().try_for_each(|path| self.check_output("--save-fit", path, results))?;
        let named = kind.label.iter().chain(&options.treatment).chain(&options.replicates).chain(&preparation.batch);
        self.with_wells(results, preparation.control_needs(), named, |source| {
            export(source, preparation, kind, options, &self.resources)
        })
    }

    /// Tests how well each treatment's wells retrieve each other from among the controls. The treatments are those of
    /// the settings, or else of the results.
    pub fn activity(
        &self,
        results: Option<&Results>,
        preparation: &Preparation,
        kind: &KindOptions,
        options: &ActivityOptions,
    ) -> Result<Activity> {
        let named = kind.label.iter().chain(&options.replicates_differ_in).chain(&preparation.batch);
        self.with_wells(results, preparation.control_needs().max(ControlNeeds::InTheScreen), named, |source| {
            activity(source, preparation, kind, &self.config.replicate_columns(), options, &self.resources)
        })
    }

    /// Finds each treatment's nearest others, and puts the hits in clusters.
    pub fn similar(
        &self,
        results: Option<&Results>,
        preparation: &Preparation,
        kind: &KindOptions,
        options: &SimilarOptions,
    ) -> Result<Similar> {
        self.with_wells(results, preparation.control_needs(), kind.label.iter().chain(&preparation.batch), |source| {
            similar(source, preparation, kind, &self.config.replicate_columns(), options, &self.resources)
        })
    }

    /// Tests how well each kind of profile finds the known classes.
    pub fn evaluate(
        &self,
        results: Option<&Results>,
        preparation: &Preparation,
        options: &EvaluateOptions,
    ) -> Result<Evaluation> {
        let named = options.compound.iter().chain([&options.label]).chain(&options.treatment).chain(&preparation.batch);
        self.with_wells(results, preparation.control_needs(), named, |source| {
            evaluate(source, preparation, options, &self.resources)
        })
    }

    /// Fits dose–response curves to a table of wells, or gives those of `results`.
    pub fn curves(&self, results: Option<&Results>) -> Result<Curves> {
        self.with_source(results, open_dose_table, |source| curves_of_wells(source, &self.config, &self.resources))
    }

    /// Does `work` on the `results`, or else on the context's cells as a table of wells. `named` are the columns that
    /// such a table must not take for features.
    fn with_wells<'a, T: Send>(
        &self,
        results: Option<&Results>,
        needs: ControlNeeds,
        named: impl Iterator<Item = &'a String>,
        work: impl FnOnce(&ProfileSource) -> Result<T> + Send,
    ) -> Result<T> {
        let named: Vec<String> = named.filter(|name| !is_key(name)).cloned().collect();
        let open = |mut inputs: Inputs| {
            inputs.well_columns.extend(named);
            open_well_table(inputs, needs)
        };
        self.with_source(results, open, work)
    }

    /// Does `work` on the `results`, or else on the table that `open` makes of the context's cells.
    fn with_source<T: Send>(
        &self,
        results: Option<&Results>,
        open: impl FnOnce(Inputs) -> Result<ProfileSource> + Send,
        work: impl FnOnce(&ProfileSource) -> Result<T> + Send,
    ) -> Result<T> {
        self.resources.progress.start("making the profiles", None);
        if let Some(results) = results {
            return self.resources.install(|| work(&ProfileSource::results(results.snapshot.clone())?));
        }
        self.require_cells()?;
        let inputs = self.inputs();
        self.resources.install(|| work(&open(inputs)?))
    }
}
