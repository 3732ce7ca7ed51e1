//! The settings of an evaluation.

use cytofusion_core::settings::{switch, value};

use crate::profiles::Kind;

cytofusion_core::settings! {
    /// What to evaluate profiles by.
    pub struct EvaluateOptions {
        /// The column of known classes; blank where there is none
        label: String, value("COLUMN").required();

        /// The compound's column, for the stricter test in which a compound is not its own neighbour
        compound: Option<String>, value("COLUMN");

        /// The columns whose values make replicates [default: those of the run]
        treatment: Vec<String>, value("COLUMNS").with_commas().without_flag();

        /// Evaluate only these kinds of profile [default: the paper's seven]
        kind: Vec<Kind>, value("KINDS").with_commas();

        /// Also count each class's errors when the columns are chosen without it, which repeats each L1 scan for every
        /// class
        leave_classes_out: bool, switch().without_flag();
    }
}
