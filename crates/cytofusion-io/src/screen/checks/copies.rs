//! Plates that are copies of each other, and tables that hold different measurements of the same cells.
//!
//! Both have the same numbers of cells in the same wells, which is known already. Only then are any values read.

use std::collections::{BTreeSet, HashMap, HashSet};

use cytofusion_core::{Error, Result, Well, fingerprint, first_few};
use itertools::{Itertools, izip};
use rayon::prelude::*;

use crate::columns::{Role, as_numbers};
use crate::keys::reader::KeyReader;
use crate::screen::Screen;
use crate::screen::opening::file_index::FileIndex;

/// Plates are suspected of being copies if so many wells in a row have the same counts of cells.
const WELLS_IN_A_ROW: usize = 4;

/// Cells are compared by this many of their features.
const PROBES: usize = 4;

/// Fewer cells with different values than this could be alike by chance, or be an example typed by hand.
const MIN_CELLS: u64 = 50;

/// The cells that one file has of one plate.
struct PlateInFile<'a> {
    file: usize,
    plate: usize,
    index: &'a FileIndex,
    /// The wells that have cells, by their number in the file, in the order of their positions.
    wells: Vec<usize>,
}

/// For each of a file's wells: a sum of hashes of its cells, and how many of them differ from the row before.
type Sums = Vec<(u64, u64)>;

impl PlateInFile<'_> {
    fn counts(&self) -> Vec<(Option<Well>, u64)> {
        self.wells.iter().map(|&well| (self.index.keys[well].well, self.index.cells[well])).collect()
    }
}

impl Screen {
    /// An error for each plate that copies another, and for each table whose cells are another's.
    pub(super) fn find_copies(&self, file_indexes: &[(usize, FileIndex)]) -> Vec<Error> {
        let pieces = file_indexes.iter().flat_map(|(file, index)| self.pieces_of(*file, index)).collect_vec();
        let mut errors = self.split_tables(&pieces);
        let suspects = self.plates_with_like_counts();
        let pieces = pieces.iter().filter(|piece| suspects.contains(&piece.plate)).collect_vec();
        let probes = self.some_features().take(PROBES).collect_vec();
        let files = pieces.iter().map(|piece| piece.file).dedup().collect_vec();
        // A file that cannot be read fails its own plate later.
        let sums: HashMap<usize, Sums> =
            files.into_par_iter().filter_map(|file| Some((file, self.well_sums(file, &probes).ok()?))).collect();

        let mut wells: HashMap<usize, (u64, u64)> = HashMap::new();
        for piece in &pieces {
            for (&own, &(sum, varied)) in
                piece.wells.iter().filter_map(|own| Some((own, sums.get(&piece.file)?.get(*own)?)))
            {
                let total = wells.entry(self.well_numbers[&piece.index.keys[own]] as usize).or_default();
                *total = (total.0.wrapping_add(sum), total.1 + varied);
            }
        }
        let alike = wells
            .iter()
            .sorted()
            .into_group_map_by(|&(&well, &(sum, _))| (self.wells[well].well, self.wells[well].cells, sum));
        let mut pairs: HashMap<(usize, usize), Sums> = HashMap::new();
        for ((&a, _), (&b, &sums)) in alike.into_values().flat_map(|wells| wells.into_iter().tuple_windows()) {
            pairs.entry((self.wells[a].plate, self.wells[b].plate)).or_default().push(sums);
        }
        let copies = pairs.into_iter().filter(|((a, b), shared)| self.is_copy(*a, *b, shared)).map(|(pair, _)| pair);
        errors.extend(copies.sorted().map(|(a, b)| self.copied_plate(a, b)));
        errors
    }

    /// Whether the wells that are equal on the plates `a` and `b`, which have the sums `shared`, are too many for
    /// chance.
    fn is_copy(&self, a: usize, b: usize, shared: &Sums) -> bool {
        let wells = self.wells_with_cells(a).count().min(self.wells_with_cells(b).count());
        // In a table of small counts most wells are equal by chance, so a value counts once unless all are.
        let mut seen = HashSet::new();
        let telling = shared.iter().filter(|(sum, _)| seen.insert(sum) || shared.len() == wells);
        2 * shared.len() >= wells && telling.map(|(_, varied)| varied).sum::<u64>() >= MIN_CELLS
    }

    fn pieces_of<'a>(&self, file: usize, index: &'a FileIndex) -> impl Iterator<Item = PlateInFile<'a>> {
        let number = |&well: &usize| self.well_numbers[&index.keys[well]] as usize;
        let wells = index.cells.iter().positions(|&cells| cells > 0).sorted_by_key(number);
        let plates = wells.into_group_map_by(|well| self.wells[number(well)].plate).into_iter().sorted();
        plates.filter(|(plate, _)| !self.is_arriving(*plate)).map(move |(plate, wells)| PlateInFile {
            file,
            plate,
            index,
            wells,
        })
    }

    fn plates_with_like_counts(&self) -> BTreeSet<usize> {
        let mut first_plates = HashMap::new();
        let mut suspects = BTreeSet::new();
        for plate in 0..self.plates.len() {
            let counts =
                self.wells_with_cells(plate).map(|well| (self.wells[well].well, self.wells[well].cells)).collect_vec();
            for run in counts.windows(WELLS_IN_A_ROW.min(counts.len()).max(1)) {
                let first = *first_plates.entry(fingerprint(run)).or_insert(plate);
                suspects.extend([first, plate].into_iter().filter(|_| first != plate));
            }
        }
        suspects
    }

    /// Sums the hashes of each well's cells in the features `probes`. Values count at single precision, so that a copy
    /// in another format has the same sums.
    fn well_sums(&self, file: usize, probes: &[usize]) -> Result<Sums> {
        let columns = probes.iter().filter_map(|&probe| self.catalog.place(file, probe)).collect_vec();
        let file = &self.files[file];
        self.cache.recall(("well sums", file.version(), &columns), || {
            let mut reader = KeyReader::new(file.keys.clone());
            let mut sums = Sums::new();
            let mut last = 0;
            for rows in file.read_with_keys(columns.iter().copied(), &file.row_groups())? {
                let (wells, arrays) = file.take_wells(&mut reader, rows?)?;
                let mut hashes = vec![0_u64; wells.len()];
                for values in &arrays {
                    for (hash, value) in hashes.iter_mut().zip(as_numbers(values)?) {
                        let bits = if value.is_finite() { (value as f32).to_bits() } else { 0 };
                        *hash = (*hash ^ u64::from(bits)).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29);
                    }
                }
                sums.resize(reader.keys.len(), (0, 0));

                for (well, hash) in izip!(wells, hashes) {
                    let (sum, varied) = &mut sums[well as usize];
                    *sum = sum.wrapping_add(hash.wrapping_mul(hash | 1));
                    *varied += u64::from(std::mem::replace(&mut last, hash) != hash);
                }
            }
            Ok(sums)
        })
    }

    fn copied_plate(&self, first: usize, second: usize) -> Error {
        let files =
            |plate: usize| first_few(self.plates[plate].parts.iter().map(|part| self.file(part.file).path.display()));
        let (a, b) = (&self.plates[first].id, &self.plates[second].id);
        Error::usage(format!("plates {a} and {b} hold the same values, well for well"))
            .detail(format!("{a} is in {}", files(first)))
            .detail(format!("{b} is in {}", files(second)))
            .detail("a copy would count as a replicate; leave one out, or add --allow-repeated-ids if it is meant")
    }

    /// Tables that have the same cells in each well and mostly other features, unless their columns name other plates.
    fn split_tables(&self, pieces: &[PlateInFile]) -> Vec<Error> {
        let alike = pieces.iter().into_group_map_by(|piece| fingerprint(piece.counts())).into_values();
        let pairs = alike.flat_map(|pieces| pieces.into_iter().tuple_windows()).filter(|(a, b)| self.is_split(a, b));
        let refuse = |(a, b): (usize, usize)| {
            Error::usage("two tables hold different measurements of the same cells")
            .detail(self.file(a).path.display())
            .detail(self.file(b).path.display())
            .detail("they have the same number of cells in every well, so each cell would count twice;")
            .detail("join them into one table, or name only one; or add --allow-repeated-ids if they are different cells")
        };
        pairs.map(|(a, b)| (a.file, b.file)).sorted().dedup().map(refuse).collect()
    }

    /// Whether `a` and `b`, which have the same counts of cells, look like one table that was split by its columns.
    fn is_split(&self, a: &PlateInFile, b: &PlateInFile) -> bool {
        let is_named_by_path = [a, b].iter().any(|piece| self.files[piece.file].keys.plate_from_path.is_some());
        let may_be_one_plate = a.plate == b.plate || is_named_by_path;
        may_be_one_plate
            && !self.files[a.file].has_columns_of(&self.files[b.file])
            && a.index.cells.iter().sum::<u64>() >= MIN_CELLS
            && 2 * self.features_in(&[a, b]) < self.features_in(&[a]).min(self.features_in(&[b]))
    }

    /// The number of features that the files of all these `pieces` have.
    fn features_in(&self, pieces: &[&PlateInFile]) -> usize {
        let features = self.catalog.columns.iter().positions(|column| column.role == Role::Feature);
        features.filter(|&feature| pieces.iter().all(|piece| self.catalog.place(piece.file, feature).is_some())).count()
    }
}
