//! A screen's cells one by one: where each is, and what names it.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use cytofusion_core::{Config, Resources, Result};
use cytofusion_io::{
    CellBatch, CellColumns, CellId, ChannelColumns, FeatureChoice, Part, Screen, as_numbers, as_text, unused_name,
};
use itertools::{Itertools, izip};
use rayon::prelude::*;

/// The column that tells cells apart where their own numbers do not.
pub(super) const SOURCE_ROW: &str = "source_row";

/// A screen whose cells are drawn, labelled and learned from. The methods run on the threads of its [`Resources`].
pub struct Cells {
    pub screen: Arc<Screen>,
    pub(super) features: FeatureChoice,
    pub(super) resources: Resources,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell {
    pub id: CellId,
    /// The cell's well, as a place in [`Screen::wells`].
    pub well: usize,
}

/// Where a cell can be seen.
#[derive(Clone, Debug)]
pub struct CellLocation {
    /// The cell's centre in pixels, across and down.
    pub centre: Option<[f64; 2]>,
    /// The image of each channel.
    pub planes: Vec<ImagePlane>,
}

/// One channel of one field, as it was recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ImagePlane {
    pub folder: String,
    pub file: String,
    /// Which of the file's fields it is, from 0.
    pub series: usize,
    /// Which of that field's channels, depths and times it is, from 0.
    pub frame: usize,
    /// Which of a pixel's values it is, if they are different channels.
    pub sample: Option<usize>,
}

impl Cells {
    /// The cells of `screen`. A file that cannot be read is an error, since a draw from the rest would pass for one
    /// from all.
    pub fn new(screen: Arc<Screen>, config: &Config, resources: &Resources) -> Result<Self> {
        match screen.unreadable.first() {
            Some(file) => Err(file.error.clone()),
            None => Ok(Self::of_readable_files(screen, config, resources)),
        }
    }

    /// The cells of `screen`, even if some files cannot be read. It is for work on wells that are known to be whole.
    pub fn of_readable_files(screen: Arc<Screen>, config: &Config, resources: &Resources) -> Self {
        Self { screen, features: FeatureChoice::of(config), resources: resources.clone() }
    }

    /// What `visit` makes of each batch of `parts`, in order.
    pub(super) fn map_batches<T: Send>(
        &self,
        parts: &[Part],
        columns: &[usize],
        visit: impl Fn(&CellBatch) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let pieces = self.screen.pieces(parts);
        let of_piece =
            |piece| self.screen.scan(piece, columns)?.map(|batch| visit(&batch?)).collect::<Result<Vec<T>>>();
        let of_pieces: Vec<Vec<T>> = self.resources.install(|| pieces.par_iter().map(of_piece).collect())?;
        Ok(of_pieces.into_iter().flatten().collect())
    }

    pub(super) fn all_parts(&self) -> Vec<Part> {
        self.screen.parts_of(0..self.screen.plates.len())
    }

    /// The keys of the ascending `cells`: the plate, the well, the cells' numbers and the row in the file.
    pub fn keys(&self, cells: &[Cell]) -> Result<RecordBatch> {
        let (numbers, _) = self.screen.catalog.cell_keys();
        keys(&self.screen, cells, self.fetch(cells, &numbers)?)
    }

    /// The cells' keys, the columns `more`, and then the cells' positions, their images and what the plate map says.
    pub fn describe(&self, cells: &[Cell], more: Vec<(&str, ArrayRef)>) -> Result<RecordBatch> {
        let catalog = &self.screen.catalog;
        let keys = self.keys(cells)?;
        let files = catalog.channels().into_iter().flat_map(|channel| channel.folder.into_iter().chain([channel.file]));
        let shown = catalog.centre().into_iter().flatten().chain(files).collect_vec();
        let of_wells = CellColumns::of(&self.screen)
            .of_wells()
            .rows(&cells.iter().map(|cell| cell.well as u32).collect_vec(), &[])?;
        let named = |rows: &RecordBatch| {
            rows.schema_ref()
                .fields()
                .iter()
                .map(|field| field.name().clone())
                .zip(rows.columns().to_vec())
                .collect_vec()
        };

        let mut columns = named(&keys);
        columns.extend(more.into_iter().map(|(name, values)| (name.into(), values)));
        let own = shown.iter().map(|&column| catalog.columns[column].name.clone()).zip(self.fetch(cells, &shown)?);
        for (name, values) in own.chain(named(&of_wells).into_iter().skip(2)) {
            // `class` is left for the user to add.
            let is_taken = |name: &str| {
                name.eq_ignore_ascii_case("class") || columns.iter().any(|(taken, _)| taken.eq_ignore_ascii_case(name))
            };
            columns.push((unused_name(&name, is_taken), values));
        }
        Ok(RecordBatch::try_from_iter(columns)?)
    }

    pub fn locations(&self, cells: &[Cell]) -> Result<Vec<CellLocation>> {
        let catalog = &self.screen.catalog;
        let centres: Vec<Vec<f64>> =
            self.fetch(cells, &catalog.centre().map_or(Vec::new(), Vec::from))?.iter().map(as_numbers).try_collect()?;
        let channels: Vec<_> = catalog.channels().iter().map(|channel| self.planes(cells, channel)).try_collect()?;
        let location = |cell: usize| CellLocation {
            centre: centres.iter().map(|axis| axis[cell]).filter(|value| value.is_finite()).collect_array(),
            planes: channels.iter().map(|planes| planes[cell].clone()).collect(),
        };
        Ok((0..cells.len()).map(location).collect())
    }

    /// Each cell's image in one channel.
    fn planes(&self, cells: &[Cell], channel: &ChannelColumns) -> Result<Vec<ImagePlane>> {
        let texts = |column: Option<usize>| -> Result<Vec<String>> {
            let Some(column) = column else { return Ok(vec![String::new(); cells.len()]) };
            Ok(as_text(&self.fetch(cells, &[column])?[0])?.iter().map(|text| text.unwrap_or("").to_owned()).collect())
        };
        // CellProfiler writes -1 for none.
        let index =
            |text: String| text.parse::<f64>().ok().filter(|&number| number >= 0.0).map(|number| number as usize);
        let recorded = izip!(
            texts(channel.folder)?,
            texts(Some(channel.file))?,
            texts(channel.series)?,
            texts(channel.frame)?,
            texts(channel.sample)?
        );
        let planes = recorded.map(|(folder, file, series, frame, sample)| ImagePlane {
            folder,
            file,
            series: index(series).unwrap_or(0),
            frame: index(frame).unwrap_or(0),
            sample: index(sample),
        });
        Ok(planes.collect())
    }

    pub(super) fn fetch(&self, cells: &[Cell], columns: &[usize]) -> Result<Vec<ArrayRef>> {
        self.resources.install(|| self.screen.fetch(&cells.iter().map(|cell| cell.id).collect_vec(), columns))
    }
}

/// The table of keys that names `cells`. `numbers` are the cells' values of the catalogue's cell keys.
pub(super) fn keys(screen: &Screen, cells: &[Cell], numbers: Vec<ArrayRef>) -> Result<RecordBatch> {
    let wells = || cells.iter().map(|cell| &screen.wells[cell.well]);
    let mut columns: Vec<(&str, ArrayRef, bool)> = vec![
        (
            "plate",
            Arc::new(StringArray::from_iter_values(wells().map(|well| screen.plates[well.plate].id.as_str()))),
            false,
        ),
        ("well", Arc::new(wells().map(|well| Some(well.well?.to_string())).collect::<StringArray>()), true),
    ];
    let names = screen.catalog.cell_keys().0.into_iter().map(|column| screen.catalog.columns[column].name.as_str());
    columns.extend(names.zip(numbers).map(|(name, values)| (name, values, true)));
    columns.push((
        SOURCE_ROW,
        Arc::new(Int64Array::from_iter_values(cells.iter().map(|cell| cell.id.row as i64))),
        false,
    ));
    Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
}

/// The rows of a batch that pass the screen's filter.
pub(super) fn kept(batch: &CellBatch) -> impl Iterator<Item = (usize, Cell)> {
    batch.kept_wells().enumerate().filter_map(|(row, well)| Some((row, Cell { id: batch.id(row), well: well? })))
}
