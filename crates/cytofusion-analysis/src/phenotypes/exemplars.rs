//! A few cells that show what a hit's statistics found, and ordinary cells to set beside them.

use cytofusion_core::Result;
use cytofusion_io::{CellBatch, as_numbers};
use cytofusion_stats::{Normalisation, evenly};
use itertools::Itertools;

use super::cells::{Cell, Cells, kept};

/// One wild value, as of debris, must not outweigh the other features.
const MAX_Z: f64 = 5.0;

/// How a hit moved one feature.
#[derive(Clone, Copy, Debug)]
pub struct Shift {
    /// The catalogue's column.
    pub column: usize,
    /// 1 for up, −1 for down, and `None` for both ways.
    pub sign: Option<f64>,
}

impl Cells {
    /// Up to `count` cells from the most changed tenth of those in `wells`, and as many from the middle half of those
    /// in
    /// `controls`. The wells and the cells ascend.
    pub fn exemplars(&self, wells: &[u32], controls: &[u32], shifts: &[Shift], count: usize) -> Result<[Vec<Cell>; 2]> {
        let columns = shifts.iter().map(|shift| shift.column).collect_vec();
        let [own, usual] = [self.values_in(wells, &columns)?, self.values_in(controls, &columns)?];
        let scale =
            |feature: usize| Normalisation::Z.fit(&usual.iter().map(|(_, values)| values[feature]).collect_vec());
        let scales = (0..shifts.len()).map(scale).collect_vec();
        let change = |values: &[f64]| -> f64 {
            let toward = |(feature, shift): (usize, &Shift)| {
                let [centre, spread] = scales[feature]?;
                let z = ((values[feature] - centre) / spread).clamp(-MAX_Z, MAX_Z);
                z.is_finite().then(|| shift.sign.map_or(z.abs(), |sign| sign * z))
            };
            shifts.iter().enumerate().filter_map(toward).sum()
        };
        let ranked = |cells: &[(Cell, Vec<f64>)]| {
            let changes = cells.iter().map(|(cell, values)| (change(values), *cell));
            changes.sorted_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, cell)| cell).collect_vec()
        };
        let own = ranked(&own);
        let usual = ranked(&usual);
        let most_changed = &own[own.len().saturating_sub(count.max(own.len() / 10))..];
        let middle = &usual[usual.len() / 4..usual.len() - usual.len() / 4];
        Ok([most_changed, middle].map(|cells| evenly(cells, count).into_iter().sorted().collect()))
    }

    fn values_in(&self, wells: &[u32], columns: &[usize]) -> Result<Vec<(Cell, Vec<f64>)>> {
        let visit = |batch: &CellBatch| {
            let values: Vec<Vec<f64>> = batch.columns.iter().map(as_numbers).try_collect()?;
            let wanted = kept(batch).filter(|(_, cell)| wells.binary_search(&(cell.well as u32)).is_ok());
            Ok(wanted.map(|(row, cell)| (cell, values.iter().map(|column| column[row]).collect())).collect_vec())
        };
        Ok(self.map_batches(&self.screen.parts_of_wells(wells), columns, visit)?.concat())
    }
}
