//! Seeded draws of cells.

use std::collections::HashSet;
use std::sync::Mutex;

use cytofusion_core::{Error, Result, first_few};
use cytofusion_io::{CellBatch, CellId, as_numbers};
use itertools::Itertools;
use twox_hash::XxHash64;

use super::cells::{Cell, Cells, kept};
use super::model::Model;

/// The most cells in one draw, since nobody would look at more.
const MAX_CELLS: usize = 1_000_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Wanted {
    Any,
    /// The cells that the model puts in this class.
    Predicted(String),
    /// The cells whose two best classes score most alike.
    Uncertain,
}

pub struct Draw<'a> {
    pub wanted: Wanted,
    pub count: usize,
    pub seed: u64,
    pub model: Option<&'a Model>,
    /// Cells that have a label already, and so are never drawn.
    pub labelled: HashSet<CellId>,
    /// Draw from these of the screen's wells alone, which ascend.
    pub wells: Option<Vec<u32>>,
}

/// A cell, with the model's class and that class's lead.
pub type Drawn = (Cell, Option<(usize, f64)>);

impl Cells {
    /// Draws cells at random among those that are wanted, and returns them in the order of the files.
    pub fn draw(&self, draw: &Draw) -> Result<Vec<Drawn>> {
        let class = draw.class()?;
        let columns = draw.model.map_or(Ok(Vec::new()), |model| model.columns(&self.screen.catalog))?;
        let mut drawn = self.lowest(draw, &columns, |batch| {
            let votes = draw.model.map(|model| model.votes(&batch.columns)).transpose()?;
            // A few rules give few margins, so among equals the cells nearest to the first rule's threshold come first.
            let first_rule =
                draw.model.and_then(|model| model.stumps.first()).filter(|_| draw.wanted == Wanted::Uncertain);
            let first_rule = first_rule
                .map(|rule| as_numbers(&batch.columns[rule.feature]).map(|values| (rule.threshold, values)))
                .transpose()?;
            Ok(move |row: usize| {
                let prediction = votes.as_ref().and_then(|votes| votes.class(row).zip(votes.margin(row)));
                let margin = match draw.wanted {
                    Wanted::Any => 0.0,
                    Wanted::Predicted(_) => {
                        prediction.filter(|(predicted, _)| Some(*predicted) == class).map(|_| 0.0)?
                    }
                    Wanted::Uncertain => {
                        let (threshold, values) = first_rule.as_ref()?;
                        let distance = (values[row] - threshold).abs();
                        prediction?.1 + 1e-6 * (distance / (distance + threshold.abs() + 1e-9)).min(1.0)
                    }
                };
                Some((margin, prediction))
            })
        })?;
        drawn.sort_by_key(|(cell, _)| *cell);
        Ok(drawn)
    }

    /// The cells of the lowest rank, in that order. For a batch, `ranker` gives a function from a row to its rank,
    /// which is not negative, and what to keep of the row. Ties are broken by a hash of the seed and the cell's place.
    pub fn lowest<T: Send, R: Fn(usize) -> Option<(f64, T)>>(
        &self,
        draw: &Draw,
        columns: &[usize],
        ranker: impl Fn(&CellBatch) -> Result<R> + Sync,
    ) -> Result<Vec<(Cell, T)>> {
        draw.class()?;
        // The best cells so far, and a key above which no cell can join them.
        let best = Mutex::new((Vec::new(), (u64::MAX, u64::MAX)));
        let visit = |batch: &CellBatch| {
            let rank_of = ranker(batch)?;
            let is_open = |cell: &Cell| {
                draw.wells.as_ref().is_none_or(|wells| wells.binary_search(&(cell.well as u32)).is_ok())
                    && !draw.labelled.contains(&cell.id)
            };
            let bar = best.lock().map_err(Error::internal)?.1;
            let ranked = kept(batch).filter_map(|(row, cell)| {
                let (rank, facts) = rank_of(row)?;
                // The bits of a number that is not negative sort as it does.
                let rank = Some(rank.to_bits()).filter(|&rank| rank <= bar.0)?;
                let place = (cell.id.file as u128) << 64 | cell.id.row as u128;
                let key = (rank, XxHash64::oneshot(draw.seed, &place.to_le_bytes()));
                (key <= bar && is_open(&cell)).then_some((key, (cell, facts)))
            });
            let own = ranked.k_smallest_relaxed_by_key(draw.count, |entry| entry.0).collect_vec();
            let (lowest, bar) = &mut *best.lock().map_err(Error::internal)?;
            lowest.extend(own);
            if lowest.len() > 2 * draw.count {
                *bar = lowest.select_nth_unstable_by_key(draw.count, |entry| entry.0).1.0;
                lowest.truncate(draw.count);
            }
            Ok(())
        };
        let parts = draw.wells.as_ref().map_or_else(|| self.all_parts(), |wells| self.screen.parts_of_wells(wells));
        self.map_batches(&parts, columns, visit)?;
        let ranked = best.into_inner().map_err(Error::internal)?.0.into_iter();
        Ok(ranked.k_smallest_relaxed_by_key(draw.count, |entry| entry.0).map(|(_, drawn)| drawn).collect())
    }
}

impl Draw<'_> {
    fn class(&self) -> Result<Option<usize>> {
        match (&self.wanted, self.model) {
            _ if self.count > MAX_CELLS => Err(Error::usage(format!("at most {MAX_CELLS} cells can be drawn"))
                .detail("for all cells' classes, use score --cell-classes")),
            (Wanted::Any, _) | (Wanted::Uncertain, Some(_)) => Ok(None),
            (_, None) => Err(Error::usage("only a model can say which cells those are")
                .detail("train one, and give it with --rules")),
            (Wanted::Predicted(name), Some(model)) => {
                model.classes.iter().position(|class| class == name).map(Some).ok_or_else(|| {
                    Error::usage(format!("{} has no class {name}", model.name))
                        .detail(format!("use one of {}", first_few(&model.classes)))
                })
            }
        }
    }
}
