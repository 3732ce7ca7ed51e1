//! Whether each plate can be trusted: measures of its quality, the flags that they raise, and the stability of
//! features.

pub(crate) mod control_flags;
pub mod flags;
pub(crate) mod measures;
pub(crate) mod plate_patterns;
pub mod plate_qc;
pub(crate) mod replicate_flags;
pub(crate) mod signal_flags;
pub mod stability;
