//! The tests that drive the whole program. They are one binary because each would link DataFusion again.

mod binning;
mod cellprofiler;
mod errors;
mod hits;
mod importing;
mod inspect;
mod invariance;
mod lab;
mod label_page;
mod phenotypes;
mod platemaps;
mod profiles;
mod public_data;
mod publishing;
mod queries;
mod settings;
mod simulation;
mod sql_files;
mod sql_output;
mod text_tables;
