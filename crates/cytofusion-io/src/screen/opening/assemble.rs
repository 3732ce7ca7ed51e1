//! Joining the files' indexes and the plate map into one list of plates and wells.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::DataType;
use cytofusion_core::{Error, PlateId, Result, Severity, Warning, Well, counted, first_few};
use itertools::Itertools;

use super::file_index::{FileIndex, Metadata};
use crate::catalog::Catalog;
use crate::columns::convert;
use crate::formats::context::FormatContext;
use crate::keys::reader::{MAX_WELLS, WellKey, WellNumbers};
use crate::platemap::PlateMap;
use crate::screen::{KeptWells, Part, Plate, PlateWell, Screen, WellColumn};
use crate::source::cell_file::CellFile;
use crate::source::runs::Run;

/// What the files hold of one plate.
#[derive(Default)]
struct PlateContents {
    cells: BTreeMap<Option<Well>, u64>,
    parts: Vec<Part>,
}

/// A barcode and a time point.
type PlateKey = (Arc<str>, Option<Arc<str>>);

/// Builds the screen. `described` are the catalogue's columns that may have one value in each well.
pub(super) fn screen(
    files: Vec<CellFile>,
    catalog: Catalog,
    file_indexes: &[(usize, FileIndex)],
    described: &[usize],
    platemap: Option<&PlateMap>,
    context: &FormatContext,
) -> Result<Screen> {
    let archived = &context.inputs.archived_times;
    let mut screen = Screen {
        catalog,
        platemap: platemap.map(|map| map.path.clone()),
        expects_wells: context.inputs.expects_wells,
        stray_words: context.stray_words.clone(),
        other_times: archived.iter().map(|(_, time_point)| Some(time_point.as_str().into())).collect(),
        scratch: context.inputs.scratch.clone(),
        runs: vec![None; files.len()],
        kept_wells: vec![None; files.len()],
        coded_files: vec![false; files.len()],
        files,
        cache: context.inputs.cache.clone(),
        ..Screen::default()
    };
    let platemap_rows = screen.add_plates(found_plates(file_indexes), platemap, archived)?;
    for (name, values) in platemap.iter().flat_map(|map| &map.columns) {
        let values = take(values, &platemap_rows, None).map_err(|error| Error::failed(error.to_string()))?;
        screen.well_columns.push(WellColumn { name: name.clone(), values, is_from_platemap: true });
    }

    for &column in described {
        screen.add_metadata(column, file_indexes)?;
    }
    for (file, index) in file_indexes {
        let numbers = index.keys.iter().map(|key| screen.well_numbers[key]).collect_vec();
        numbers
            .iter()
            .zip(&index.empty_fields)
            .for_each(|(&well, fields)| screen.wells[well as usize].empty_fields += fields);
        let renumber =
            |runs: &Vec<Run>| runs.iter().map(|&run| Run { value: numbers[run.value as usize], ..run }).collect();
        screen.coded_files[*file] = index.is_coded;
        screen.runs[*file] = index.runs.as_ref().map(|row_groups| row_groups.iter().map(renumber).collect());
        screen.kept_wells[*file] = index.row_wells.clone().map(|of_rows| KeptWells { of_rows, numbers });
    }
    screen.overlapping_plates = screen.find_overlapping_plates(file_indexes);
    screen.find_thinned_wells(file_indexes);
    screen.warn_of_unlisted_wells();
    screen.warn_of_dates_among_names();
    for (file, _) in file_indexes.iter().filter(|(_, file_index)| file_index.keys.is_empty()) {
        screen.warnings.push(Warning::new(format!("{} has no cells", screen.files[*file].path().display())));
    }
    Ok(screen)
}

fn found_plates(file_indexes: &[(usize, FileIndex)]) -> Vec<(PlateKey, PlateContents)> {
    let mut plates: HashMap<PlateKey, PlateContents> = HashMap::new();
    let plate_of = |key: &WellKey| (key.barcode.clone(), key.time_point.clone());
    for (file, file_index) in file_indexes {
        let mut cells = file_index.cells.iter();
        for keys in file_index.keys.chunk_by(|a, b| (&a.barcode, &a.time_point) == (&b.barcode, &b.time_point)) {
            let plate = plates.entry(plate_of(&keys[0])).or_default();
            keys.iter().zip(&mut cells).for_each(|(key, cells)| *plate.cells.entry(key.well).or_default() += cells);
        }
        for (row_group, wells) in file_index.row_group_plates.iter().enumerate() {
            for &well in wells {
                let parts = &mut plates.entry(plate_of(&file_index.keys[well as usize])).or_default().parts;
                match parts.last_mut().filter(|part| part.file == *file) {
                    Some(part) => part.row_groups.push(row_group),
                    None => parts.push(Part { file: *file, row_groups: vec![row_group] }),
                }
            }
        }
    }
    let number = |time: &Option<Arc<str>>| time.as_deref().and_then(time_as_number).unwrap_or(f64::INFINITY);
    let order = |((a, at), _): &(PlateKey, PlateContents), ((b, bt), _): &(PlateKey, PlateContents)| {
        a.cmp(b).then(number(at).total_cmp(&number(bt))).then(at.cmp(bt))
    };
    plates.into_iter().sorted_by(order).collect()
}

/// What orders time points: `3`, or `90min`.
fn time_as_number(time: &str) -> Option<f64> {
    time.parse().ok().or_else(|| Some(humantime::parse_duration(time).ok()?.as_secs_f64()))
}

impl Screen {
    /// Adds the plates and their wells, and returns the plate map's row for each well.
    fn add_plates(
        &mut self,
        found: Vec<(PlateKey, PlateContents)>,
        platemap: Option<&PlateMap>,
        archived: &[(String, String)],
    ) -> Result<UInt32Array> {
        let keys = found.iter().map(|(key, _)| key.clone()).collect_vec();
        let barcodes = keys.iter().map(|(barcode, _)| &**barcode).dedup().collect_vec();
        let archived = archived.iter().map(|(barcode, time)| (barcode.as_str().into(), Some(time.as_str().into())));
        let time_points = keys.iter().cloned().chain(archived).unique().counts_by(|(barcode, _)| barcode);
        let layouts = platemap.map_or(Ok(Vec::new()), |map| map.layouts(&barcodes))?;
        self.plates_only_in_map = platemap.map_or(Vec::new(), |map| map.plates_besides(&barcodes));
        let layouts: HashMap<&str, _> = barcodes.into_iter().zip(layouts).collect();

        let mut numbers = WellNumbers::with_capacity_and_hasher(
            found.iter().map(|(_, plate)| plate.cells.len()).sum(),
            Default::default(),
        );
        let mut platemap_rows = Vec::new();
        for ((barcode, time_point), PlateContents { mut cells, parts }) in found {
            let layout = layouts.get(&*barcode).copied().flatten();
            for &well in layout.iter().flat_map(|layout| layout.keys()) {
                cells.entry(Some(well)).or_default();
            }
            let first = self.wells.len();
            if first + cells.len() > MAX_WELLS {
                return Err(Error::usage(format!("the screen has over {}", counted(MAX_WELLS, "well")))
                    .detail("check that --plate and --time-point name the right columns"));
            }
            for (well, cells) in cells {
                let row = well.and_then(|well| layout?.get(&well).copied());
                let key = WellKey { barcode: barcode.clone(), time_point: time_point.clone(), well };
                numbers.insert(key, self.wells.len() as u32);
                self.wells.push(PlateWell {
                    plate: self.plates.len(),
                    well,
                    cells,
                    rows: cells,
                    is_listed: platemap.is_none() || row.is_some(),
                    ..PlateWell::default()
                });
                platemap_rows.push(row);
            }
            let id = PlateId::new(&barcode, time_point.as_deref().filter(|_| time_points[&barcode] > 1));
            self.plates.push(Plate { id, barcode, time_point, wells: first..self.wells.len(), parts, fault: None });
        }
        if let Some(id) = self.plates.iter().map(|plate| &plate.id).duplicates().next() {
            return Err(
                Error::failed(format!("{id} is both a barcode and a time point of another")).detail("rename one")
            );
        }
        self.well_numbers = Arc::new(numbers);
        Ok(platemap_rows.into())
    }

    /// Files that share a well are sites of it, and cannot hold the same cells, if they share none of its fields.
    fn find_overlapping_plates(&self, file_indexes: &[(usize, FileIndex)]) -> Vec<usize> {
        if self.plates.iter().all(|plate| plate.parts.len() < 2) {
            return Vec::new();
        }
        let mut wells: HashMap<usize, Vec<(&FileIndex, u32)>> = HashMap::new();
        for (_, index) in file_indexes {
            for (key, own) in index.keys.iter().zip(0..) {
                wells.entry(self.well_numbers[key] as usize).or_default().push((index, own));
            }
        }
        let may_overlap = |files: &[(&FileIndex, u32)]| {
            let fields: Option<Vec<_>> =
                files.iter().map(|(index, well)| index.numbering.as_ref()?.fields_of(*well)).collect();
            fields.is_none_or(|fields| !fields.into_iter().flatten().all_unique())
        };
        let shared = wells.into_iter().filter(|(_, files)| files.len() > 1 && may_overlap(files));
        shared.map(|(well, _)| self.wells[well].plate).sorted().dedup().collect()
    }

    /// Adds a column of the cells to the wells, if every well has one value of it.
    fn add_metadata(&mut self, column: usize, file_indexes: &[(usize, FileIndex)]) -> Result<()> {
        match self.values_of_wells(column, file_indexes) {
            None => self.dividing_columns.push(column),
            Some(texts) if texts.iter().all(Option::is_none) => {}
            Some(texts) => {
                let name = self.catalog.columns[column].name.clone();
                let values = self.as_well_values(column, texts)?;
                self.well_columns.push(WellColumn { name, values, is_from_platemap: false });
            }
        }
        Ok(())
    }

    /// Each well's value of an indexed column; `None` if it differs within some well.
    pub(crate) fn values_of_wells<'a>(
        &self,
        column: usize,
        file_indexes: &'a [(usize, FileIndex)],
    ) -> Option<Vec<Option<&'a str>>> {
        let mut of_wells: Vec<Option<Option<&str>>> = vec![None; self.wells.len()];
        for (file, index) in file_indexes {
            match index.metadata_of(self.catalog.place(*file, column)) {
                Metadata::Absent => {}
                Metadata::PerCell => return None,
                Metadata::PerWell { values, .. } => {
                    for (key, value) in index.keys.iter().zip(values) {
                        let first = of_wells[self.well_numbers[key] as usize].get_or_insert(value.as_deref());
                        (*first == value.as_deref()).then_some(())?;
                    }
                }
            }
        }
        Some(of_wells.into_iter().map(Option::flatten).collect())
    }

    /// The wells' `texts` in the column's own type, if that is a number or a truth value.
    pub(crate) fn as_well_values(&self, column: usize, texts: Vec<Option<&str>>) -> Result<ArrayRef> {
        let (column, texts): (_, ArrayRef) = (&self.catalog.columns[column], Arc::new(StringArray::from(texts)));
        let is_plain = column.data_type.is_numeric() || column.data_type == DataType::Boolean;
        let values = if is_plain { convert(&texts, &column.data_type) } else { Ok(texts) };
        values.map_err(|error| Error::failed(format!("cannot read {}", column.name)).detail(error))
    }

    fn warn_of_unlisted_wells(&mut self) {
        let unlisted = self.wells.iter().positions(|well| !well.is_listed && well.well.is_some());
        let (Some(path), count @ 1..) = (&self.platemap, unlisted.clone().count()) else { return };
        let names = first_few(unlisted.map(|well| self.well_name(well)));
        let warning =
            Warning::new(format!("{} leaves out {} with cells: {names}", path.display(), counted(count, "well")));
        self.warnings.push(warning.detail("they are kept, but never as controls").with_severity(Severity::High));
    }
}
