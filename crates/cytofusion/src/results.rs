//! The tables that a run has written.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use cytofusion_core::settings::Settings;
use cytofusion_core::{Config, Error, Result, Warning};
use cytofusion_store::{Snapshot, has_results};
use itertools::Itertools;

use crate::context::Context;
use crate::overwriting::check_output;
use crate::rows::Rows;
use crate::session::Session;

/// The results of one whole run. On a disk they stay readable while this lives, whatever later runs publish.
pub struct Results {
    pub(crate) snapshot: Arc<Snapshot>,
    /// A context with the threads of the one that opened the results, and none of its inputs.
    pub(crate) context: Context,
    session: OnceLock<Result<Session>>,
}

impl Context {
    /// Opens the results in [`Config::out`].
    pub fn results(&self) -> Result<Results> {
        self.results_in(self.config.require_out()?)
    }

    /// Opens the results in a folder or at an `s3://` URL, to be read with this context's threads.
    pub fn results_in(&self, folder: impl AsRef<Path>) -> Result<Results> {
        let folder = folder.as_ref();
        let snapshot = Arc::new(self.resources.install(|| Snapshot::open(folder))?);
        let context = Self { config: Config::default(), resources: self.resources.clone() };
        Ok(Results { snapshot, context, session: OnceLock::new() })
    }

    /// Refuses a `path`, given with `flag`, that is an input of these settings or of `results`, or a file of any
    /// results.
    pub fn check_output(&self, flag: &str, path: &Path, results: Option<&Results>) -> Result<()> {
        check_output(flag, path, &self.config, &results.map(Results::inputs).transpose()?.unwrap_or_default())
    }

    /// Starts a SQL session with the tables of `results`, and with the table `cells` if the settings name any.
    pub fn session(&self, results: Option<&Results>) -> Result<Session> {
        Session::open(self, results.map(|results| results.snapshot.clone()))
    }
}

impl Results {
    /// Opens the results in a folder or at an `s3://` URL, with a thread for each core.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Context::new(Config::default())?.results_in(folder)
    }

    /// Refuses the settings, by their names, that are about cells or wells and so come too late for results.
    pub fn refuse_settings<'a>(mut names: impl Iterator<Item = &'a str>) -> Result<()> {
        let allowed = Config::declared().into_iter().filter(|setting| setting.declaration.acts_on_results);
        let allowed = allowed.map(|setting| setting.name()).collect_vec();
        let Some(name) = names.find(|name| !allowed.iter().any(|allowed| allowed == name)) else { return Ok(()) };
        Err(Error::usage("results already have their plate map, controls and features")
            .detail(format!("leave out --{name}, or run again with it")))
    }

    /// Whether a run has published anything in `folder`.
    pub fn exist_in(folder: impl AsRef<Path>) -> bool {
        has_results(folder.as_ref())
    }

    /// The folder that holds the results.
    pub fn folder(&self) -> &Path {
        self.snapshot.folder()
    }

    /// The settings that the results were made with.
    pub fn config(&self) -> Result<Config> {
        Config::from_json(&self.snapshot.manifest.settings)
    }

    /// The files that the results were made from: the cells, the plate map and the rules.
    pub fn inputs(&self) -> Result<Vec<PathBuf>> {
        let config = self.config()?;
        let cells = self.snapshot.manifest.inputs.iter().map(|input| PathBuf::from(&input.path));
        Ok(cells.chain(config.platemap.map(|map| map.path().into())).chain(config.rules).collect())
    }

    /// The warnings of the run that made the results, and one more if some plates are not up to date.
    pub fn warnings(&self) -> Vec<Warning> {
        [self.snapshot.manifest.warnings.clone(), self.snapshot.warnings()].concat()
    }

    /// The names of the result tables, sorted.
    pub fn table_names(&self) -> Vec<String> {
        self.snapshot.files().names().map(String::from).collect()
    }

    /// All the rows of a table, or of a view such as `hit_list`.
    pub fn table(&self, name: &str) -> Result<Rows> {
        self.sql(&self.select_all(name)?)
    }

    /// The query for all the rows of a table or view that the results have.
    pub fn select_all(&self, name: &str) -> Result<String> {
        if !self.session()?.datafusion().table_exist(datafusion::common::TableReference::bare(name)).unwrap_or(false) {
            return Err(Error::usage(format!("the results in {} have no table {name}", self.folder().display()))
                .detail(format!("use one of {}", self.table_names().iter().join(", "))));
        }
        Ok(format!("SELECT * FROM \"{}\"", name.replace('"', "\"\"")))
    }

    /// Carries out one SQL statement on the result tables.
    pub fn sql(&self, statement: &str) -> Result<Rows> {
        self.session()?.sql(statement)
    }

    /// The session in which [`Self::sql`] is carried out.
    pub fn session(&self) -> Result<&Session> {
        self.session.get_or_init(|| self.context.session(Some(self))).as_ref().map_err(Error::clone)
    }
}
