//! One pass over the columns that some models use, which counts each well's cells of each class.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, RecordBatch, StringArray};
use arrow::compute::filter;
use cytofusion_core::{Error, ErrorKind, Progress, Result};
use cytofusion_io::{CellBatch, Faults, Part, Screen};
use cytofusion_stats::boosting::Votes;
use itertools::Itertools;
use rayon::prelude::*;

use super::cells::{kept, keys};
use super::model::Model;

/// For each of some wells: its cells of each class, and then those on which every rule abstains.
pub type WellClassCounts = Vec<Vec<u64>>;

/// The columns that some models need, and the pass over them.
pub struct ClassifyingPass<'a> {
    screen: &'a Screen,
    models: &'a [Model],
    /// The catalogue's columns to read.
    columns: Vec<usize>,
    /// For each model, the places of its features among `columns`.
    places: Vec<Vec<usize>>,
    /// How many of `columns`, at their start, hold the cells' own numbers. `None` unless each cell's class is wanted.
    numbers: Option<usize>,
}

/// What one model makes of one piece of a file.
#[derive(Clone, Default)]
struct ClassifiedPiece {
    /// The number of cells for each well and class.
    cells: Vec<((usize, usize), u64)>,
    /// Each plate's rows of `cell_classes`.
    rows: Vec<(usize, RecordBatch)>,
}

type IsScored<'a> = &'a (dyn Fn(usize) -> bool + Sync);

impl<'a> ClassifyingPass<'a> {
    pub fn new(screen: &'a Screen, models: &'a [Model], with_cell_classes: bool) -> Result<Self> {
        let used: Vec<Vec<usize>> = models.iter().map(|model| model.columns(&screen.catalog)).try_collect()?;
        let numbers = if with_cell_classes { screen.catalog.cell_keys().0 } else { Vec::new() };
        let columns = numbers.iter().chain(used.iter().flatten()).copied().unique().collect_vec();
        let places = used
            .iter()
            .map(|used| used.iter().filter_map(|column| columns.iter().position(|other| other == column)).collect())
            .collect();
        Ok(Self { screen, models, columns, places, numbers: with_cell_classes.then_some(numbers.len()) })
    }

    /// Counts, for each model, the wells of `plates` that `is_scored`. `write` gets the rows of `cell_classes`
    /// with their model and plate. A plate that cannot be read joins `faults`.
    pub fn run(
        &self,
        plates: &[usize],
        is_scored: IsScored,
        faults: &mut Faults,
        progress: &dyn Progress,
        mut write: impl FnMut(usize, usize, &RecordBatch) -> Result<()>,
    ) -> Result<Vec<BTreeMap<usize, Vec<u64>>>> {
        let screen = self.screen;
        let pieces = screen.pieces(&screen.parts_of(plates.iter().copied()));
        let mut counts = vec![BTreeMap::new(); self.models.len()];
        let at_once = rayon::current_num_threads() * if self.numbers.is_some() { 2 } else { 64 };
        for pieces in pieces.chunks(at_once) {
            let outcomes: Vec<Result<Vec<ClassifiedPiece>>> =
                pieces.par_iter().with_max_len(1).map(|piece| self.read(piece, is_scored, progress)).collect();
            for (piece, outcome) in pieces.iter().zip(outcomes) {
                match outcome {
                    Err(error) if matches!(error.kind, ErrorKind::Usage | ErrorKind::Cancelled) => return Err(error),
                    Err(error) => {
                        let is_in = |part: &Part| {
                            part.file == piece.file
                                && part.row_groups.iter().any(|group| piece.row_groups.contains(group))
                        };
                        let affected = plates.iter().filter(|&&plate| screen.plates[plate].parts.iter().any(is_in));
                        faults.extend(affected.map(|&plate| (plate, error.clone())));
                    }
                    Ok(found) => {
                        for (model, ClassifiedPiece { cells, rows }) in found.into_iter().enumerate() {
                            let slots = self.models[model].classes.len() + 1;
                            for ((well, class), cells) in cells {
                                counts[model].entry(well).or_insert_with(|| vec![0; slots])[class] += cells;
                            }
                            rows.iter().try_for_each(|(plate, rows)| write(model, *plate, rows))?;
                        }
                    }
                }
            }
        }
        Ok(counts)
    }

    fn read(&self, piece: &Part, is_scored: IsScored, progress: &dyn Progress) -> Result<Vec<ClassifiedPiece>> {
        let mut found = vec![ClassifiedPiece::default(); self.models.len()];
        let _prefetched = self.screen.prefetch([piece].into_iter(), &self.columns)?;
        for batch in self.screen.scan(piece, &self.columns)? {
            let batch = batch?;
            let (first, last) =
                batch.wells.iter().map(|&well| well as usize).minmax().into_option().unwrap_or_default();
            for ((model, places), ClassifiedPiece { cells, rows }) in
                self.models.iter().zip(&self.places).zip(&mut found)
            {
                let votes = model.votes(&places.iter().map(|&place| batch.columns[place].clone()).collect_vec())?;
                let slots = model.classes.len() + 1;
                let mut counts = vec![0; (last + 1 - first) * slots];
                kept(&batch).for_each(|(row, cell)| {
                    counts[(cell.well - first) * slots + votes.class(row).unwrap_or(slots - 1)] += 1
                });
                let counts = counts
                    .into_iter()
                    .enumerate()
                    .filter(|(_, cells)| *cells > 0)
                    .map(|(slot, cells)| ((first + slot / slots, slot % slots), cells));
                cells.extend(counts.filter(|((well, _), _)| is_scored(*well)));
                let Some(numbers) = self.numbers else { continue };
                let plate_of = |well: usize| self.screen.wells[well].plate;
                for plate in batch.kept_wells().flatten().dedup().filter(|&well| is_scored(well)).map(plate_of).unique()
                {
                    let is_its = |well: usize| plate_of(well) == plate && is_scored(well);
                    rows.push((plate, self.cell_classes(model, &votes, &batch, numbers, &is_its)?));
                }
            }
            progress.advance(batch.wells.len() as u64);
        }
        Ok(found)
    }

    fn cell_classes(
        &self,
        model: &Model,
        votes: &Votes,
        batch: &CellBatch,
        numbers: usize,
        is_scored: IsScored,
    ) -> Result<RecordBatch> {
        let (rows, cells): (Vec<usize>, Vec<_>) = kept(batch).filter(|(_, cell)| is_scored(cell.well)).unzip();
        let is_wanted = BooleanArray::from(batch.kept_wells().map(|well| well.is_some_and(is_scored)).collect_vec());
        let keys = keys(
            self.screen,
            &cells,
            batch.columns[..numbers].iter().map(|column| filter(column, &is_wanted)).try_collect()?,
        )?;
        let own: [(&str, ArrayRef); _] = [
            ("phenotype", Arc::new(StringArray::new_repeated(&model.name, rows.len()))),
            (
                "class",
                Arc::new(rows.iter().map(|&row| Some(&model.classes[votes.class(row)?])).collect::<StringArray>()),
            ),
            ("margin", Arc::new(rows.iter().map(|&row| votes.margin(row)).collect::<Float64Array>())),
        ];
        let keys = keys.schema_ref().fields().iter().map(|field| field.name().as_str()).zip(keys.columns().to_vec());
        RecordBatch::try_from_iter_with_nullable(keys.chain(own).map(|(name, values)| (name, values, true)))
            .map_err(Error::from)
    }
}
