//! The hit test, on simulated screens whose truth is known.

mod calibration;
mod genes;
mod plates;
mod sensitivity;
mod simulation;
mod well_tables;
