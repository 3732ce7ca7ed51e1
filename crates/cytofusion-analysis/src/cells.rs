//! Work on single cells that needs the design of their screen.

mod export;
mod segmentation;

pub use self::export::{CellExport, CellExportOptions, export_cells};
pub use self::segmentation::without_mis_segmented;
