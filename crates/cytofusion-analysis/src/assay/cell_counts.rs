//! How many cells each well has: those behind its values, and those that grew in it.

use cytofusion_stats::median;
use cytofusion_store::tables::{ImagingRow, Wells};
use itertools::Itertools;

/// With fewer cells in a field than this, many fields are empty, and the cells cannot show how many were imaged.
const MIN_CELLS_IN_FIELD: f64 = 3.0;

/// The counts of cells, with an entry in each list for each row of the table `wells`.
pub(crate) struct CellCounts {
    /// The cells behind the well's values, after filters and without bad fields; NaN where a table does not say.
    pub kept: Vec<f64>,
    /// The cells before any filter, in as many fields as a control has; NaN for a well that was not imaged, or
    /// of which the export leaves out most cells.
    pub imaged: Vec<f64>,
    /// The factor by which `imaged` is too low if the export ends within the well's last field.
    pub margins: Vec<f64>,
    /// Each well's fields. Those that are listed as bad are set aside.
    pub imaging: Vec<ImagingRow>,
}

impl CellCounts {
    /// Works out the counts from each well's `imaging` and its `cells` after filters, which are NaN if unknown.
    pub fn new(wells: &Wells, cells: Vec<f64>, imaging: Vec<ImagingRow>) -> Self {
        let count = cells.len();
        let in_bad_fields =
            |well: usize| imaging[well].bad_outlier_counts.iter().map(|&cells| f64::from(cells)).sum::<f64>();
        let kept = (0..count).map(|well| cells[well] - in_bad_fields(well)).collect_vec();
        let mut imaged = vec![f64::NAN; count];
        let mut margins = vec![1.0; count];

        let is_counted = |&well: &usize| imaging[well].fields > 0 && !cells[well].is_nan() && !wells[well].is_thinned;
        let grouped = (0..count).filter(is_counted).filter_map(|well| Some((wells[well].group?, well)));
        for group in grouped.into_group_map().into_values() {
            let fields = |well: usize| f64::from(imaging[well].fields);
            let density = |well: usize| imaging[well].cells as f64 / fields(well);
            let usual = |of: &dyn Fn(usize) -> f64| {
                median(group.iter().filter(|&&well| wells[well].is_reference).map(|&well| of(well))).unwrap_or(f64::NAN)
            };
            let usual_fields = usual(&fields);
            let usual_density = usual(&density);
            let lists_empty_fields = group.iter().any(|&well| imaging[well].empty_fields > 0);
            for &well in &group {
                // Fields that are missing from a sparse well may have been empty.
                let is_dense = density(well) >= MIN_CELLS_IN_FIELD && usual_density >= MIN_CELLS_IN_FIELD;
                let all_fields = if is_dense || lists_empty_fields { usual_fields } else { fields(well) };
                let unsound: f64 = imaging[well].bad_fields.iter().map(|field| field.cells as f64).sum();
                let sound_fields = fields(well) - imaging[well].bad_fields.len() as f64;
                imaged[well] = (imaging[well].cells as f64 - unsound) * (all_fields / sound_fields);
                if is_dense && fields(well) < usual_fields {
                    margins[well] = (fields(well) / (fields(well) - 1.0)).min(usual_density);
                }
            }
        }
        Self { kept, imaged, margins, imaging }
    }
}
