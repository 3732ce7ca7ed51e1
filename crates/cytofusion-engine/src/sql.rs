//! SQL over a screen's cells and results.

mod cells;
mod classify;
mod feature_functions;
pub(crate) mod fitted_functions;
mod outlier_scores;
mod pruning;
mod results;
mod session;
mod views;

pub(crate) use self::results::register_results;
pub use self::session::{Session, parse};
pub use crate::datafusion_setup::{context_with, plain_context, pool_bytes, runtime_env, session_config};
