//! Tables that people lay out by hand, in a workbook or as text: plate maps, and plate readers' grids.

pub(crate) mod drawn;
pub(crate) mod entries;
pub(crate) mod grid;
pub(crate) mod plate_titles;
pub(crate) mod sheet;
pub(crate) mod units;
pub(crate) mod wells;
pub(crate) mod workbook;
