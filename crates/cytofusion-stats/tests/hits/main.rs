//! The hit test, on simulated screens whose truth is known.

mod calibration;
mod cell_counts;
mod plates;
mod sensitivity;
mod simulation;
