//! Reading the cells of an open screen: all of them in batches, chosen ones, or a feature at a time in order of well.

pub(crate) mod fetch;
pub(crate) mod fields;
mod row_wells;
pub(crate) mod scan;
mod units;
pub(crate) mod well_order;
