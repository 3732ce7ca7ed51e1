//! Comparing settings and rules by what they mean, and not by how they are typed.

use cytofusion_analysis::phenotypes::Model;
use cytofusion_core::{Config, Error, Result};
use cytofusion_io::{CellColumns, FeatureChoice, Screen};
use cytofusion_store::{PartRecord, Transaction};
use datafusion::logical_expr::Expr;

use crate::conditions::predicate::Predicate;

/// The condition of `--where` on the cells of `screen`; `None` if there is none, or it does not fit them.
pub(super) fn cell_filter(config: &Config, screen: &Screen) -> Option<Expr> {
    let predicate = Predicate::parse("--where", config.cell_filter.as_deref()?).ok()?;
    Some(predicate.resolve(&CellColumns::of(screen).schema, "the cells").ok()?.1)
}

pub(super) fn have_one_filter(then: &Config, now: &Config, screen: &Screen) -> bool {
    then.cell_filter == now.cell_filter
        || cell_filter(then, screen).is_some_and(|filter| Some(filter) == cell_filter(now, screen))
}

pub(super) fn have_one_name(then: Option<&str>, now: Option<&str>) -> bool {
    then.map(str::to_lowercase) == now.map(str::to_lowercase)
}

pub(super) fn keep_the_same_cells(then: &Config, now: &Config, screen: &Screen) -> bool {
    then.clean_cells == now.clean_cells
        && have_one_name(then.object.as_deref(), now.object.as_deref())
        && have_one_filter(then, now, screen)
}

pub(super) fn choose_the_same_features(then: &Config, now: &Config, screen: &Screen) -> bool {
    let chosen = |config: &Config| FeatureChoice::of(config).resolve(&screen.catalog).ok();
    (&then.features, &then.exclude) == (&now.features, &now.exclude) || chosen(then) == chosen(now)
}

/// The rules in a file of `models`.
pub(super) fn read_model(part: &PartRecord, transaction: &Transaction) -> Result<Model> {
    let texts = transaction.store.read(part)?.texts("rules")?;
    Model::parse(&part.key, texts.iter().flatten().next().unwrap_or_default())
        .map_err(|cause| Error::cannot_read(&transaction.results().join(&part.path), cause))
}
