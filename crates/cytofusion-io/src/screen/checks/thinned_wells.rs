//! Wells that an export of only some cells, such as the infected ones, leaves nearly empty. Their cells keep the
//! numbers that they had among all, which a well of dead cells cannot show.

use cytofusion_core::{Severity, Warning, counted, first_few};
use cytofusion_stats::quantile;
use itertools::Itertools;

use crate::screen::Screen;
use crate::screen::opening::file_index::FileIndex;

/// A well is thinned only if its highest number is this many times its rows. Filters for quality drop far fewer.
const MIN_THINNING: f64 = 3.0;

/// What is usual on a plate is taken from its fuller wells, since many may be thinned or dead.
const USUAL_QUANTILE: f64 = 0.75;

impl Screen {
    pub(crate) fn find_thinned_wells(&mut self, file_indexes: &[(usize, FileIndex)]) {
        let mut highest = vec![0.0_f64; self.wells.len()];
        for (_, index) in file_indexes {
            for (key, &number) in index.keys.iter().zip(index.numbering.iter().flat_map(|found| &found.highest)) {
                let well = self.well_numbers[key] as usize;
                highest[well] = highest[well].max(number as f64);
            }
        }
        for plate in 0..self.plates.len() {
            for well in self.thinned_on(plate, &highest) {
                self.wells[well].is_thinned = true;
            }
        }
        let names = self.wells.iter().positions(|well| well.is_thinned).map(|well| self.well_name(well)).collect_vec();
        if !names.is_empty() {
            let wells = counted(names.len(), "well");
            let warning = Warning::new(format!("the export leaves out most cells of {wells}: {}", first_few(&names)))
                .detail("their cells' numbers show that there were more, so they are not called toxic")
                .detail("export all cells, and choose among them with --where, or count them with --gate");
            self.warnings.push(warning.with_severity(Severity::High));
        }
    }

    /// The wells that have under half the usual rows, although their numbers reach over half as far as usual.
    fn thinned_on(&self, plate: usize, highest: &[f64]) -> Vec<usize> {
        let wells = self.wells_with_cells(plate).collect_vec();
        let rows = |well: usize| self.wells[well].rows as f64;
        // Numbers that run on through the plate say nothing of a well.
        if wells.iter().any(|&well| 2.0 * highest[well] > self.cells_of(plate) as f64) {
            return Vec::new();
        }
        let usual_rows = quantile(wells.iter().map(|&well| rows(well)), USUAL_QUANTILE).unwrap_or(0.0);
        let usual_highest = quantile(wells.iter().map(|&well| highest[well]), USUAL_QUANTILE).unwrap_or(0.0);
        let is_thinned = |&well: &usize| {
            // The highest of k random numbers falls short of the last by one part in k + 1.
            let reach = highest[well] * (rows(well) + 1.0) / rows(well);
            highest[well] > MIN_THINNING * rows(well) && 2.0 * rows(well) < usual_rows && 2.0 * reach > usual_highest
        };
        wells.iter().copied().filter(is_thinned).collect()
    }
}
