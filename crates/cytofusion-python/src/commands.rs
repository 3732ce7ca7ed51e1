//! The commands, called by name.

mod cells;
mod profiles;
mod tables;

use std::collections::BTreeMap;
use std::sync::Arc;

use cytofusion::settings::Command;
use cytofusion::{
    ActivityOptions, CellExportOptions, Config, Context, EvaluateOptions, ExportOptions, KindOptions, Preparation,
    Result, SampleOptions, SimilarOptions, TrainOptions, Warning,
};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use serde_json::Value;

use crate::keywords::{Arguments, Keywords, describe};
use crate::results::PyResults;
use crate::table::PyTable;
use crate::waiting::Watch;

/// One call of a command.
struct Call<'a> {
    keywords: &'a Keywords,
    results: Option<&'a PyResults>,
    watch: Arc<Watch>,
}

impl Call<'_> {
    fn context(&self, config: Config) -> Result<Context> {
        Ok(Context::new(config)?.with_progress(self.watch.clone()).with_cancellation(self.watch.cancellation.clone()))
    }

    fn arguments(&self) -> &Arguments {
        &self.keywords.arguments
    }

    fn config(&self) -> Result<Config> {
        self.keywords.config(Config::default())
    }

    fn results(&self) -> Option<&cytofusion::Results> {
        self.results.map(|results| &*results.open)
    }
}

/// What a command returns, as a dictionary.
#[derive(Default, IntoPyObject)]
pub struct Returned {
    tables: BTreeMap<&'static str, PyTable>,
    results: Option<PyResults>,
    /// The command's other findings, as JSON.
    facts: Option<String>,
    warnings: Vec<String>,
}

impl Returned {
    fn table(mut self, name: &'static str, rows: impl Into<PyTable>) -> Self {
        self.tables.insert(name, rows.into());
        self
    }

    fn facts(self, facts: Value) -> Self {
        Self { facts: Some(facts.to_string()), ..self }
    }

    fn warn<T: Clone + Into<Warning>>(mut self, warnings: &[T]) -> Self {
        self.warnings.extend(warnings.iter().map(|warning| warning.clone().into().to_string()));
        self
    }
}

/// A function of the package.
struct Function {
    work: fn(&Call) -> Result<Returned>,
    command: Command,
    /// A description of each group of settings that the function takes besides those of [`Config`].
    options: Vec<fn(Command) -> Vec<Value>>,
}

fn function(name: &str) -> PyResult<Function> {
    use Command::{Curves, Export, Import, Inspect, Profiles, Run, Sample, Score, Sql, Train};
    let new = |work, command, options| Ok(Function { work, command, options });
    match name {
        "run" => new(cells::run, Run, vec![]),
        "score" => new(cells::score, Score, vec![]),
        "inspect" => new(cells::inspect, Inspect, vec![]),
        "import_cells" => new(cells::import, Import, vec![]),
        "sample" => new(cells::sample, Sample, vec![describe::<SampleOptions>]),
        "train" => new(cells::train, Train, vec![describe::<TrainOptions>]),
        "open" => new(tables::open, Import, vec![]),
        "sql" => new(tables::sql, Sql, vec![]),
        "export" => new(tables::export, Export, vec![describe::<CellExportOptions>]),
        "profiles" => new(
            profiles::profiles,
            Profiles,
            vec![describe::<ExportOptions>, describe::<KindOptions>, describe::<Preparation>],
        ),
        "activity" => new(
            profiles::activity,
            Profiles,
            vec![describe::<ActivityOptions>, describe::<KindOptions>, describe::<Preparation>],
        ),
        "similar" => new(
            profiles::similar,
            Profiles,
            vec![describe::<SimilarOptions>, describe::<KindOptions>, describe::<Preparation>],
        ),
        "evaluate" => new(profiles::evaluate, Profiles, vec![describe::<EvaluateOptions>, describe::<Preparation>]),
        "curves" => new(profiles::curves, Curves, vec![]),
        _ => Err(PyKeyError::new_err(name.to_owned())),
    }
}

/// The settings of a command, as JSON.
#[pyfunction]
pub fn settings_of(name: &str) -> PyResult<String> {
    let Function { command, options, .. } = function(name)?;
    let own = options.iter().flat_map(|describe| describe(command));
    Ok(Value::from_iter(own.chain(describe::<Config>(command))).to_string())
}

/// Carries out a command. `show` hears of its progress.
#[pyfunction]
pub fn call(
    py: Python,
    name: &str,
    keywords: Keywords,
    results: Option<Py<PyResults>>,
    show: Option<Py<PyAny>>,
) -> PyResult<Returned> {
    let work = function(name)?.work;
    let watch = Arc::new(Watch::default());
    let call = Call { keywords: &keywords, results: results.as_ref().map(Py::get), watch: watch.clone() };
    watch.wait(py, show.as_ref(), || work(&call))
}
