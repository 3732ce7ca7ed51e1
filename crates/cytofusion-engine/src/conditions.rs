//! The SQL that users write in settings: conditions on wells and on cells, formulas, and the functions that those call.

pub(crate) mod class_of;
pub(crate) mod control_percentiles;
pub(crate) mod examples;
pub(crate) mod formulas;
pub(crate) mod on_wells;
pub(crate) mod predicate;
pub(crate) mod where_predicate;
