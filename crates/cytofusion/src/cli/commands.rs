//! One command to a file.

pub mod activity;
pub mod cluster;
pub mod curves;
pub mod evaluate;
pub mod export;
pub mod import;
pub mod inspect;
pub mod label;
mod profile_flags;
pub mod profiles;
mod prompt;
pub mod run;
pub mod sample;
mod scheduled;
pub mod score;
pub mod serve;
pub mod similar;
pub mod sql;
pub mod train;
