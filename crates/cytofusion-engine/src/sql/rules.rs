//! The rules that make queries on cells quick, and one that mends DataFusion's plans. Each changes a physical plan and
//! runs nothing.
//!
//! They come before DataFusion's own, which then see to the order and the partitions of what they have made.

mod aggregate;
mod expressions;
mod join;
mod kernels;
mod padded_rows;
mod rewriting;
mod scan;

use std::sync::Arc;

use datafusion::common::config::{ConfigExtension, ConfigOptions, ExtensionOptions};
use datafusion::common::extensions_options;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::prelude::{SessionConfig, SessionContext};

use crate::datafusion_setup::{context_of, state_with};

extensions_options! {
    /// What `SET cytofusion.NAME = false` switches off.
    pub(super) struct Switches {
        /// Whether either of the rules below changes a plan.
        pub rules: bool, default = true
        /// Whether conditions, expressions and joins are moved into and below the scan of cells.
        pub well_scan: bool, default = true
        /// Whether cells are aggregated a well at a time.
        pub well_aggregate: bool, default = true
    }
}

impl ConfigExtension for Switches {
    const PREFIX: &str = "cytofusion";
}

/// A session without tables, with our functions and rules.
pub fn context_with_rules(config: SessionConfig, runtime: Arc<RuntimeEnv>) -> SessionContext {
    let mut rules: Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> =
        vec![Arc::new(scan::WellScan), Arc::new(aggregate::WellAggregate), Arc::new(padded_rows::PaddedRows)];
    rules.extend(PhysicalOptimizer::new().rules);
    context_of(
        state_with(config.with_option_extension(Switches::default()), runtime).with_physical_optimizer_rules(rules),
    )
}

/// Whether a setting's name is like `cytofusion.rules`.
pub fn is_switch(name: &str) -> bool {
    name.split_once('.').is_some_and(|(prefix, _)| prefix == Switches::PREFIX)
}

/// Whether there is such a switch, and it takes that value.
pub fn is_valid_switch(name: &str, value: &str) -> bool {
    name.split_once('.').is_some_and(|(_, own)| Switches::default().set(own, value).is_ok())
}

fn is_on(config: &ConfigOptions, switch: fn(&Switches) -> bool) -> bool {
    config.extensions.get::<Switches>().is_some_and(|switches| switches.rules && switch(switches))
}
