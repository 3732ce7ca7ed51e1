//! The result tables: their names, columns and rows.

mod by_group;
mod by_well;
mod columns;
mod imaging;
mod names;
pub mod provenance;
mod well_statistics;
mod wells;

pub use self::by_group::{ControlFit, GroupTable};
pub use self::by_well::{WellBatches, WellRows, WellTable, plain_text, test_columns};
pub use self::columns::{TableBuilder, TableColumn, batch, optional, required};
pub use self::imaging::{BadFieldRow, ImagingRow};
pub use self::names::{
    CELL_CLASSES, DERIVED, ENRICHMENT, IMAGING, INPUTS, MODELS, OF_PHENOTYPES, PLATES, RUNS, SCREEN, STABILITY,
    TREATMENT_ENRICHMENT, WELLS, is_by_plate, names,
};
pub use self::well_statistics::{WELL_STATISTICS, WellStatistic};
pub use self::wells::{IS_BLANK, IS_THINNED, WellFacts, Wells, annotated_table, is_annotation};
