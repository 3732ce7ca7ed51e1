//! What is made of a screen's cells and of its stored tables. This crate knows nothing of SQL, and so builds without
//! DataFusion.
//!
//! | Module | Its subject |
//! |---|---|
//! | [`design`] | What is in each well: controls, control groups, replicates and doses |
//! | [`inspection`] | What a run would see, and what would spoil it |
//! | [`cells`] | Leaving out mis-segmented cells, and exporting single cells |
//! | [`stages`] | The steps of a run that follow the pass over the cells, and their order |
//! | `assay` | Each well's values, and the plate model that is fitted to them. The next four modules start from it |
//! | [`hits`] | Which treatments changed the whole profile, or killed the cells |
//! | [`readouts`] | Single measures in their own units, by well, treatment and time |
//! | [`curves`] | Dose–response curves |
//! | `rescue` | How far each well has gone from the negative controls to the positive ones |
//! | [`quality`] | Whether each plate can be trusted |
//! | [`profiles`] | Profiles for other programs, activity and similar treatments |
//! | [`evaluation`] | How well each kind of profile finds known mechanisms |
//! | [`phenotypes`] | Labels, rules and enrichment |

mod assay;
pub mod cells;
pub mod curves;
pub mod design;
pub mod evaluation;
pub mod hits;
pub mod inspection;
pub mod phenotypes;
pub mod profiles;
pub mod quality;
pub mod readouts;
mod rescue;
pub mod stages;
