//! One pass over the columns that some models use, which counts each well's cells of each class.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, RecordBatch, StringArray};
use arrow::compute::filter;
use cytofusion_screen::{CellBatch, Error, ErrorKind, Part, Result, Screen};
use cytofusion_stats::boosting::Votes;
use itertools::Itertools;
use rayon::prelude::*;

use super::Model;
use super::cells::{kept, keys};
use crate::Progress;
use crate::design::Faults;

/// For each of the screen's wells: its cells of each class, and then those on which every rule abstains.
pub(super) type Counts = Vec<Vec<u64>>;

pub(super) struct Pass<'a> {
    screen: &'a Screen,
    models: &'a [Model],
    /// The catalogue's columns to read, and each model's places among them.
    columns: Vec<usize>,
    places: Vec<Vec<usize>>,
    /// The cells' own numbers, which are the first of `columns` when each cell's class is wanted.
    numbers: Option<usize>,
}

/// Of one piece, for each model: the wells and classes with their cells, and the rows of `cell_classes`.
type Found = Vec<(Vec<((usize, usize), u64)>, Vec<RecordBatch>)>;

impl<'a> Pass<'a> {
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

    /// Counts the wells that `is_scored`, and passes each model's number and rows of `cell_classes` to `write`.
    /// A plate that cannot be read joins `faults`.
    pub fn run(
        &self,
        is_scored: &[bool],
        faults: &mut Faults,
        progress: &dyn Progress,
        mut write: impl FnMut(usize, &RecordBatch) -> Result<()>,
    ) -> Result<Vec<Counts>> {
        let screen = self.screen;
        let pieces =
            screen.pieces(&screen.parts_of(
                is_scored.iter().positions(|&is_scored| is_scored).map(|well| screen.wells[well].plate).dedup(),
            ));
        progress.start("classifying", Some(screen.rows_of(&pieces) as u64));
        let mut counts =
            self.models.iter().map(|model| vec![vec![0; model.classes.len() + 1]; screen.wells.len()]).collect_vec();
        let at_once = rayon::current_num_threads() * if self.numbers.is_some() { 2 } else { 64 };
        for pieces in pieces.chunks(at_once) {
            let outcomes: Vec<Result<Found>> =
                pieces.par_iter().with_max_len(1).map(|piece| self.read(piece, is_scored, progress)).collect();
            for (piece, outcome) in pieces.iter().zip(outcomes) {
                match outcome {
                    Err(error) if error.kind == ErrorKind::Usage => return Err(error),
                    Err(error) => {
                        let is_in = |part: &Part| {
                            part.file == piece.file
                                && part.row_groups.iter().any(|group| piece.row_groups.contains(group))
                        };
                        faults.extend(
                            screen
                                .plates
                                .iter()
                                .positions(|plate| plate.parts.iter().any(is_in))
                                .map(|plate| (plate, error.clone())),
                        );
                    }
                    Ok(found) => {
                        for (model, (cells, rows)) in found.into_iter().enumerate() {
                            cells.into_iter().for_each(|((well, class), cells)| counts[model][well][class] += cells);
                            rows.iter().try_for_each(|rows| write(model, rows))?;
                        }
                    }
                }
            }
        }
        Ok(counts)
    }

    fn read(&self, piece: &Part, is_scored: &[bool], progress: &dyn Progress) -> Result<Found> {
        let mut found: Found = vec![Default::default(); self.models.len()];
        for batch in self.screen.scan(piece, &self.columns)? {
            let batch = batch?;
            let (first, last) =
                batch.wells.iter().map(|&well| well as usize).minmax().into_option().unwrap_or_default();
            for ((model, places), (cells, rows)) in self.models.iter().zip(&self.places).zip(&mut found) {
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
                cells.extend(counts.filter(|((well, _), _)| is_scored[*well]));
                rows.extend(
                    self.numbers
                        .map(|numbers| self.cell_classes(model, &votes, &batch, numbers, is_scored))
                        .transpose()?,
                );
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
        is_scored: &[bool],
    ) -> Result<RecordBatch> {
        let (rows, cells): (Vec<usize>, Vec<_>) = kept(batch).filter(|(_, cell)| is_scored[cell.well]).unzip();
        let is_wanted =
            BooleanArray::from(batch.kept_wells().map(|well| well.is_some_and(|well| is_scored[well])).collect_vec());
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
