//! The plates and wells of a screen, and where their cells are.

pub(crate) mod checks;
mod faults;
mod opening;
pub(crate) mod reading;
pub(crate) mod stored_plates;
mod well_tables;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, StringArray};
use cytofusion_core::{Error, ErrorKind, MetadataCache, PlateId, Result, Warning, Well, fingerprint};
use itertools::Itertools;

use crate::catalog::Catalog;
use crate::columns::as_text;
use crate::formats::stray_words::StrayWords;
use crate::keys::reader::WellNumbers;
use crate::platemap::PlateMap;
use crate::source::Source;
use crate::source::cell_file::CellFile;
use crate::source::runs::Run;
use crate::source::stats::ImportStats;

/// Why some plates, by their place in the screen, cannot be analysed.
pub type Faults = BTreeMap<usize, Error>;

/// The plates and wells of a screen, and where their cells are.
#[derive(Debug, Default)]
pub struct Screen {
    pub catalog: Catalog,
    /// The plates, in order of barcode and then time point.
    pub plates: Vec<Plate>,
    /// Plate by plate: every well that has cells, or that the plate map lists.
    pub wells: Vec<PlateWell>,
    /// The plate map's columns, then the cells' metadata that is the same throughout each well.
    pub well_columns: Vec<WellColumn>,
    pub platemap: Option<PathBuf>,
    /// The plates that the plate map names and of which there are no cells.
    pub plates_only_in_map: Vec<String>,
    /// In a screen [of stored plates](Self::of_stored), those that keep the plate map that they had.
    pub plates_not_in_map: Vec<PlateId>,
    /// The files that are broken, or have not arrived whole.
    pub unreadable: Vec<UnreadableFile>,
    /// What is odd about the files, as far as opening them shows. See also [`Self::all_warnings`].
    pub warnings: Vec<Warning>,
    /// What would be refused, under [`CellChecks::Reported`](crate::CellChecks::Reported).
    pub problems: Vec<Error>,
    /// The columns that may describe wells, but differ within some.
    dividing_columns: Vec<usize>,
    stray_words: StrayWords,
    /// See [`Inputs::expects_wells`](crate::Inputs::expects_wells).
    expects_wells: bool,
    /// The column that `--cell-count` names.
    named_count: Option<usize>,
    /// The place among `well_columns` of the plate map's column that `--time-point` names.
    time_column: Option<usize>,
    /// The plate map as it was read, for plates that have no files.
    map: Option<Arc<PlateMap>>,
    /// The time points of the plates that belong to the same screen but are not among `plates`.
    other_times: Vec<Option<Arc<str>>>,
    /// Where parsed cells wait.
    scratch: PathBuf,
    files: Vec<CellFile>,
    /// The plates of which more than one file may hold the same field of a well.
    overlapping_plates: Vec<usize>,
    well_numbers: Arc<WellNumbers>,
    /// For each file and row group, the wells of its rows, if they come in long runs.
    runs: Vec<Option<Vec<Vec<Run>>>>,
    /// For each file that has no `runs`, the wells of its rows, if they were kept.
    kept_wells: Vec<Option<KeptWells>>,
    /// For each file, whether its keys are quicker to read apart, as they are coded.
    coded_files: Vec<bool>,
    filter: Option<Arc<dyn CellFilter>>,
    cache: MetadataCache,
}

#[derive(Clone, Debug)]
pub struct Plate {
    pub id: PlateId,
    pub barcode: Arc<str>,
    pub time_point: Option<Arc<str>>,
    /// The plate's indexes into [`Screen::wells`].
    pub wells: Range<usize>,
    /// The row groups that hold its cells, perhaps among those of other plates.
    pub parts: Vec<Part>,
    /// Why some of its cells may be missing.
    pub fault: Option<Error>,
}

/// A part is some ascending row groups of one of [`Screen::files`].
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Part {
    pub file: usize,
    pub row_groups: Vec<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct PlateWell {
    /// An index into [`Screen::plates`].
    pub plate: usize,
    /// `None` for the cells of a table that has no wells.
    pub well: Option<Well>,
    pub cells: u64,
    /// The well's rows in the files, which are its cells before any filter.
    pub rows: u64,
    /// The fields that an image table lists, and in which no cell was found.
    pub empty_fields: u32,
    /// False only for a well that a given plate map leaves out.
    pub is_listed: bool,
    /// Whether the well has few cells only because the export leaves most of them out.
    pub is_thinned: bool,
    /// Whether the well was excluded when its plate was last read, and cannot be read again.
    pub is_unread: bool,
}

impl PlateWell {
    /// False for a well that only the plate map knows.
    pub fn is_imaged(&self) -> bool {
        self.rows > 0 || self.empty_fields > 0
    }
}

#[derive(Clone, Debug)]
pub struct WellColumn {
    pub name: String,
    /// A value for each of [`Screen::wells`].
    pub values: ArrayRef,
    pub is_from_platemap: bool,
}

#[derive(Clone, Debug)]
pub struct UnreadableFile {
    pub path: PathBuf,
    pub error: Error,
}

impl UnreadableFile {
    /// Why a plate that has cells in this file cannot be analysed.
    pub fn fault_of(&self, plate: &PlateId) -> Error {
        if self.error.kind == ErrorKind::Waiting {
            return Error::waiting(format!("plate {plate} is still arriving")).detail(&self.error);
        }
        Error::failed(format!("plate {plate} is incomplete without {}", self.path.display()))
            .detail("mend that file, or move it away")
    }
}

impl Screen {
    /// The warnings of opening the screen, and of all that has been read of it since.
    pub fn all_warnings(&self) -> Vec<Warning> {
        Warning::ranked(self.warnings.iter().cloned().chain(self.stray_words.warnings()))
    }

    pub fn stats(&self) -> ImportStats {
        let mut stats = ImportStats::default();
        self.files().for_each(|file| stats.add(&file.info.stats));
        stats
    }

    pub fn files(&self) -> impl ExactSizeIterator<Item = &Source> {
        self.files.iter().map(|file| &*file.source)
    }

    pub fn file(&self, file: usize) -> &Source {
        &self.files[file].source
    }

    pub(crate) fn cell_file(&self, file: usize) -> &CellFile {
        &self.files[file]
    }

    /// What messages call a well, such as `P017 A01`.
    pub fn well_name(&self, well: usize) -> String {
        let PlateWell { plate, well, .. } = &self.wells[well];
        let plate = &self.plates[*plate].id;
        well.map_or(plate.to_string(), |well| format!("{plate} {well}"))
    }

    /// Each well's time point: that of its cells, or else the one that the plate map gives it.
    pub fn time_points(&self) -> StringArray {
        let in_map = self.time_column.and_then(|column| as_text(&self.well_columns[column].values).ok());
        let mut in_map = in_map.iter().flatten();
        self.wells
            .iter()
            .map(|well| self.plates[well.plate].time_point.as_deref().or(in_map.next().flatten()))
            .collect()
    }

    /// Whether wells differ in their time points, here or in the plates that belong with these.
    pub fn has_several_times(&self) -> bool {
        !self.time_points().iter().chain(self.other_times.iter().map(Option::as_deref)).all_equal()
    }

    pub fn has_wells(&self) -> bool {
        self.files.iter().any(|file| file.keys.well.is_some())
    }

    pub fn wells_with_cells(&self, plate: usize) -> impl Iterator<Item = usize> + Clone {
        self.plates[plate].wells.clone().filter(|&well| self.wells[well].cells > 0)
    }

    pub fn find_plate(&self, id: &PlateId) -> Option<usize> {
        self.plates.iter().position(|plate| plate.id == *id)
    }

    /// The place of a well, by its plate's and its own name in results.
    pub fn find_well(&self, plate: &str, well: &str) -> Option<u32> {
        let plate = self.plates.iter().find(|own| own.id.as_str() == plate)?;
        let well = well.parse().ok()?;
        plate.wells.clone().find(|&place| self.wells[place].well == Some(well)).map(|place| place as u32)
    }

    pub fn cells_of(&self, plate: usize) -> u64 {
        self.wells[self.plates[plate].wells.clone()].iter().map(|well| well.cells).sum()
    }

    /// A number that changes whenever the plate's cells, or the filter's choice among them, may have.
    pub fn version_of(&self, plate: usize) -> u64 {
        let Plate { id, wells, parts, .. } = &self.plates[plate];
        let files: Vec<u64> = parts.iter().map(|part| self.files[part.file].version()).collect();
        fingerprint((id, files, self.filter.as_ref().map(|filter| filter.version_in(wells.clone()))))
    }

    /// A number that changes whenever any file or plate may have.
    pub fn version(&self) -> u64 {
        let files: Vec<u64> = self.files.iter().map(CellFile::version).collect();
        let plates: Vec<u64> = (0..self.plates.len()).map(|plate| self.version_of(plate)).collect();
        let columns: Vec<&String> = self.well_columns.iter().map(|column| &column.name).collect();
        fingerprint((files, plates, columns))
    }
}

/// Decides which cells belong to the screen.
pub trait CellFilter: Debug + Send + Sync {
    /// The catalogue's columns that the filter needs.
    fn columns(&self) -> &[usize];

    /// A number that changes whenever the filter would keep other cells of these wells.
    fn version_in(&self, wells: Range<usize>) -> u64;

    /// Whether each row is kept; never NULL.
    fn keep(&self, wells: &[u32], columns: &[ArrayRef]) -> Result<BooleanArray>;
}

/// The well of each row of a file.
#[derive(Clone, Debug)]
struct KeptWells {
    /// For each row group, each row's well, by the well's number in the file.
    of_rows: Arc<Vec<Vec<u16>>>,
    /// The screen's number for each of the file's wells.
    numbers: Vec<u32>,
}
