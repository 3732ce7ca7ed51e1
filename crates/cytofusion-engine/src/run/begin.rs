//! How `run` and `score` both begin.

use cytofusion_analysis::phenotypes::Model;
use cytofusion_analysis::stages::table_names;
use cytofusion_core::{Config, Resources, Result};
use cytofusion_io::{CellChecks, Inputs, Reading};
use cytofusion_store::{RunKind, Transaction};

use super::enrichment::check_prior;
use super::other_screens::refuse_a_folder_of_cells;
use crate::open_screen::OpenScreen;
use crate::open_screen::archived::archived_times;
use crate::operator::Job;

/// Locks the results folder, and opens the screen with the help of the folder's metadata cache.
pub(super) fn begin(command: RunKind, config: &Config, resources: &Resources) -> Result<(Transaction, Job)> {
    let results = config.require_out()?;
    let models = Model::read_all(&config.rules)?;
    resources.progress.start("reading the sources", None);
    resources.install(|| {
        refuse_a_folder_of_cells(results, config, resources)?;
        let transaction = Transaction::begin(results, command, &table_names())?;
        check_prior(config, &transaction)?;
        let mut inputs = Inputs::new(config, resources);
        inputs.scratch = transaction.store.scratch();
        inputs.cache = transaction.cache.clone();
        inputs.archived_times =
            transaction.previous.iter().filter(|_| !config.prune).flat_map(archived_times).collect();
        inputs.checks = CellChecks::Enforced;
        inputs.may_be_wells = command == RunKind::Run;
        if command == RunKind::Run && config.features.is_empty() && config.cluster.is_none() {
            inputs.reading = Reading::AllFeatures;
        }
        let open = OpenScreen::new(inputs, Some(results))?;
        transaction.save_cache(true)?;
        let needs_cells = [
            ("score", command == RunKind::Score),
            ("--rules", !config.rules.is_empty()),
            ("--gate", !config.gate.is_empty()),
            ("--clean-cells", config.clean_cells),
        ];
        needs_cells
            .into_iter()
            .filter(|&(_, is_asked)| is_asked)
            .try_for_each(|(need, _)| open.screen.require_cells(need))?;
        let is_table_of_wells = open.screen.is_table_of_wells()?;

        let job = Job::new(open, config, resources)?;
        models.iter().try_for_each(|model| model.columns(&job.design.screen.catalog).map(drop))?;
        let store = Some(transaction.store.clone());
        Ok((transaction, Job { models, store, is_table_of_wells, ..job }))
    })
}
