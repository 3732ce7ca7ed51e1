mod assemble;
mod fetch;
mod open;
mod repeats;
mod scan;
mod survey;
mod text_measurements;

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::ArrayRef;

pub use self::fetch::CellId;
pub use self::scan::{CellBatch, CellFilter};
use crate::bucket::anchored;
use crate::cell_file::CellFile;
use crate::keys::WellKey;
use crate::{Account, Arrival, Catalog, Error, ErrorKind, KeyChoice, Memo, PlateFrom, PlateId, Source, Well};

/// Where a screen is, and how to read it.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Inputs {
    /// Files, folders or globs.
    pub cells: Vec<PathBuf>,
    pub platemap: Option<PathBuf>,
    pub keys: KeyChoice,
    pub plate_from: Option<PlateFrom>,
    /// The CellProfiler object, Harmony population or database table whose rows are the cells.
    pub object: Option<String>,
    /// Files that number their cells alike hold different cells all the same.
    pub allow_repeated_ids: bool,
    /// Columns of the cells to use as facts about wells, whatever their names suggest. Names that
    /// the cells do not have are passed over, as they may be the plate map's.
    pub well_columns: Vec<String>,
    /// Where formats other than Parquet are kept while the screen is open; the system's temporary folder if `None`.
    #[serde(skip)]
    pub scratch: Option<PathBuf>,
    /// Files and folders that hold no cells, besides the plate map.
    pub skipped: Vec<PathBuf>,
    #[serde(skip)]
    pub arrival: Arrival,
    /// In bytes, for the whole process.
    #[serde(skip)]
    pub memory_limit: Option<u64>,
    #[serde(skip)]
    pub memo: Memo,
}

/// The plates and wells of a screen, and where their cells are.
#[derive(Debug)]
pub struct Screen {
    pub catalog: Catalog,
    /// In order of barcode, then time point.
    pub plates: Vec<Plate>,
    /// Plate by plate: every well that has cells, or that the plate map lists.
    pub wells: Vec<PlateWell>,
    /// The plate map's columns, then the cells' metadata that is the same throughout each well.
    pub well_columns: Vec<WellColumn>,
    pub platemap: Option<PathBuf>,
    /// The plates that the plate map names and of which there are no cells.
    pub plates_only_in_map: Vec<String>,
    /// Those that are broken, or have not arrived whole.
    pub unreadable: Vec<UnreadableFile>,
    pub warnings: Vec<Error>,
    files: Vec<CellFile>,
    /// Those that have a well in more than one file.
    overlapping_plates: Vec<usize>,
    well_numbers: Arc<HashMap<WellKey, u32>>,
    filter: Option<Arc<dyn CellFilter>>,
    memo: Memo,
}

#[derive(Clone, Debug)]
pub struct Plate {
    pub id: PlateId,
    pub barcode: Arc<str>,
    pub time_point: Option<Arc<str>>,
    /// Of [`Screen::wells`].
    pub wells: Range<usize>,
    /// The row groups that hold its cells, perhaps among those of other plates.
    pub parts: Vec<Part>,
    /// Why some of its cells may be missing.
    pub fault: Option<Error>,
}

/// Some ascending row groups of one of [`Screen::files`].
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Part {
    pub file: usize,
    pub row_groups: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct PlateWell {
    /// Of [`Screen::plates`].
    pub plate: usize,
    /// `None` for the cells of a table that has no wells.
    pub well: Option<Well>,
    pub cells: u64,
    /// The fields that an image table lists, and in which no cell was found.
    pub empty_fields: u32,
    /// False only for a well that a given plate map leaves out.
    pub is_listed: bool,
}

#[derive(Clone, Debug)]
pub struct WellColumn {
    pub name: String,
    /// One for each of [`Screen::wells`].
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

impl Inputs {
    /// Takes the paths to be relative to `folder`.
    pub fn anchor(&mut self, folder: &Path) {
        self.platemap.iter_mut().chain(&mut self.skipped).for_each(|path| *path = anchored(folder, path));
        for cells in &mut self.cells {
            // In a glob, brackets in the folder's own name must not be a pattern.
            let is_glob = !folder.join(&cells).exists() && cells.to_string_lossy().contains(['*', '?', '[']);
            let escaped = PathBuf::from(glob::Pattern::escape(&folder.to_string_lossy()));
            *cells = anchored(if is_glob { &escaped } else { folder }, cells);
        }
    }

    /// Keeps temporary data on the disk of `folder`, which need not exist yet.
    pub fn use_disk_of(&mut self, folder: &Path) {
        let folder = std::path::absolute(folder).unwrap_or_default();
        self.scratch = folder.ancestors().find(|folder| folder.is_dir()).map(PathBuf::from);
    }
}

impl Screen {
    pub fn account(&self) -> Account {
        let mut account = Account::default();
        self.files().for_each(|file| account.add(&file.account));
        account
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

    /// For messages: `P017 A01`.
    pub fn well_name(&self, well: usize) -> String {
        let PlateWell { plate, well, .. } = &self.wells[well];
        let plate = &self.plates[*plate].id;
        well.map_or(plate.to_string(), |well| format!("{plate} {well}"))
    }

    pub fn wells_with_cells(&self, plate: usize) -> impl Iterator<Item = usize> + Clone {
        self.plates[plate].wells.clone().filter(|&well| self.wells[well].cells > 0)
    }

    pub fn find_plate(&self, id: &PlateId) -> Option<usize> {
        self.plates.iter().position(|plate| plate.id == *id)
    }

    pub fn cells_of(&self, plate: usize) -> u64 {
        self.wells[self.plates[plate].wells.clone()].iter().map(|well| well.cells).sum()
    }

    /// Changes whenever the plate's cells may have, or the choice among them.
    pub fn version_of(&self, plate: usize) -> u64 {
        let Plate { id, wells, parts, .. } = &self.plates[plate];
        let files: Vec<u64> = parts.iter().map(|part| self.files[part.file].version()).collect();
        crate::fingerprint((id, files, self.filter.as_ref().map(|filter| filter.version_in(wells.clone()))))
    }

    /// Changes whenever any file or plate may have.
    pub fn version(&self) -> u64 {
        let files: Vec<u64> = self.files.iter().map(CellFile::version).collect();
        let plates: Vec<u64> = (0..self.plates.len()).map(|plate| self.version_of(plate)).collect();
        let columns: Vec<&String> = self.well_columns.iter().map(|column| &column.name).collect();
        crate::fingerprint((files, plates, columns))
    }

    /// Refuses a screen in which a table has no wells.
    pub fn require_wells(&self) -> crate::Result<()> {
        let Some(file) = self.files.iter().find(|file| file.keys.well.is_none()) else { return Ok(()) };
        Err(Error::usage(format!("{} has no well column", file.path().display()))
            .detail(format!("name it with --well; its columns are {}", crate::first_few(file.names()))))
    }
}
