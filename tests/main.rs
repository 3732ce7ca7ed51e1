//! The tests that drive the whole program. They are one binary because each would link DataFusion again.

mod binning;
mod cellprofiler;
mod cluster;
mod crashes;
mod errors;
mod hits;
mod importing;
mod incremental;
mod inspect;
mod invariance;
mod lab;
mod label_page;
mod limits;
mod other_programs;
mod phenotypes;
mod platemaps;
mod profiles;
mod public_data;
mod publishing;
mod queries;
mod scheduled;
mod settings;
mod simulation;
mod sql_files;
mod sql_output;
mod text_tables;
