//! SQL over a screen's cells and results.

mod cells;
mod classify;
mod control_percentiles;
mod distribution;
mod feature_functions;
pub(crate) mod fitted_functions;
mod outlier_scores;
mod pruning;
mod results;
mod rules;
mod session;
mod stopping;
mod views;

pub(crate) use self::results::register_results;
pub use self::rules::{context_with_rules, is_switch, is_valid_switch};
pub use self::session::{SqlSession, parse, stored_models};
pub use self::stopping::physical_plan;
pub use crate::datafusion_setup::{context_with, plain_context, pool_bytes, runtime_env, session_config};
pub use crate::dialect::named_zone;
