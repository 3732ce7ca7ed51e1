//! How much is done at once, so that a process stays within its memory limit.
//!
//! A *unit* is a set of plates that are read together, and a *block* is a few of its features that one thread reads.

use cytofusion_core::{Error, PROGRAM_BYTES, Resources, Result};
use cytofusion_stats::BinCount;

use cytofusion_analysis::design::Design;

/// The memory that each well takes while hits are called.
const WELL_BYTES: u64 = 2_000;

/// The most features in a block, and so in a row group of the results.
const BLOCK_FEATURES: u64 = 32;

/// The most memory that the features of a block take, however much room there is. A single feature may take more.
const BLOCK_BYTES: u64 = 128 << 20;

/// The most memory that the features of a block take in a unit of several plates. It is lower than `BLOCK_BYTES`, which
/// their many wells would otherwise fill.
const SHARED_BLOCK_BYTES: u64 = 16 << 20;

/// The number of blocks under way, beyond one for each thread, when the files are in a bucket. They keep the threads
/// from waiting for requests.
const REMOTE_BLOCKS_AHEAD: usize = 2;

/// A unit from a bucket is fetched whole, in few requests, if that takes no more memory than this.
const WHOLE_UNIT_BYTES: u64 = 64 << 20;

/// Plates that share row groups are read together, up to this many cells.
const MAX_SHARED_CELLS: u64 = 16 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    /// The bytes that the memory limit leaves for the work.
    pub room: u64,
    /// The number of units that are in memory together.
    pub units: usize,
    threads: usize,
    bins: u64,
    is_remote: bool,
}

/// The *pace* at which a unit is read: how many features a block has, and how many blocks are under way at once.
pub(super) struct Pace {
    /// The number of features in a block.
    pub width: usize,
    pub blocks_at_once: usize,
}

/// The memory that reading a unit takes, in bytes.
pub(super) struct Cost {
    /// Once for the unit: the order of the rows, and the cells' outlier scores.
    unit: u64,
    /// For each block: one feature's values, a copy of the controls' values, outlier scores, and pages being decoded.
    block: u64,
    /// For each feature of a block: its rows in the tables, and its bytes if they come from a bucket.
    feature: u64,
    /// The most that the features of a block may take.
    features: u64,
}

impl Cost {
    /// The cost when the features are read one at a time.
    pub fn least(&self) -> u64 {
        self.at(&Pace { width: 1, blocks_at_once: 1 })
    }

    pub fn at(&self, pace: &Pace) -> u64 {
        self.unit + pace.blocks_at_once as u64 * (self.block + pace.width as u64 * self.feature)
    }
}

impl Budget {
    /// A budget for as many units at once as fit, from one up to `units`.
    pub(super) fn new(design: &Design, bins: BinCount, resources: &Resources, units: usize) -> Self {
        let screen = &design.screen;
        let room = resources.memory_limit.saturating_sub(fixed_bytes(design));
        let is_remote = screen.files().any(|file| file.info.is_remote);
        let budget = Self { room, units, threads: resources.threads(), bins: bins.get() as u64, is_remote };
        let fitting = room / budget.largest(design).map_or(1, |(_, bytes)| bytes);
        Self { units: fitting.clamp(1, units as u64) as usize, ..budget }
    }

    /// The number of blocks that must be under way to keep every thread at work.
    fn busy_blocks(&self) -> usize {
        self.threads + if self.is_remote { REMOTE_BLOCKS_AHEAD } else { 0 }
    }

    /// How many units give every thread a block, with one more that keeps them busy while another starts or ends.
    pub(super) fn units_for(&self, features: usize) -> usize {
        let blocks = self.busy_blocks();
        (blocks * BLOCK_FEATURES as usize).div_ceil(features.max(1)).min(blocks) + 1
    }

    /// Whether to fetch all a unit's `features` from a bucket as the unit is opened, rather than block by block.
    pub(super) fn fetches_whole(&self, cost: &Cost, features: usize) -> bool {
        self.is_remote && features as u64 * cost.feature <= WHOLE_UNIT_BYTES.min(self.room / self.units as u64 / 4)
    }

    /// Refuses a limit under which some plate cannot be read even one feature at a time.
    pub fn require_room(&self, design: &Design) -> Result<()> {
        let Some((plate, bytes)) = self.largest(design).filter(|&(_, bytes)| bytes > self.room) else { return Ok(()) };
        Err(Error::needs_memory(format!("plate {}", design.screen.plates[plate].id), fixed_bytes(design) + bytes))
    }

    fn largest(&self, design: &Design) -> Option<(usize, u64)> {
        let plates = 0..design.screen.plates.len();
        plates.map(|plate| (plate, self.cost(design, &[plate]).least())).max_by_key(|&(_, bytes)| bytes)
    }

    /// The most cells in a unit of several plates.
    pub(super) fn shared_cells(&self) -> u64 {
        (self.room / self.units as u64 / (16 + 16 * self.threads as u64)).min(MAX_SHARED_CELLS)
    }

    pub(super) fn cost(&self, design: &Design, plates: &[usize]) -> Cost {
        let screen = &design.screen;
        let wells = || plates.iter().flat_map(|&plate| screen.wells_with_cells(plate));
        let cells: u64 = wells().map(|well| screen.wells[well].cells).sum();
        let controls: u64 =
            wells().filter(|&well| design.wells[well].is_reference).map(|well| screen.wells[well].cells).sum();
        let read = screen.rows_of(&screen.parts_of(plates.iter().copied())) as u64;
        Cost {
            unit: 4 * read + 2 * cells,
            block: 10 * cells + 10 * controls + (8 * read).min(12 << 20) + (1 << 20),
            feature: wells().count() as u64 * (90 * self.bins + 250) + if self.is_remote { 8 * read } else { 1 },
            // Each block of a file in a bucket is a request.
            features: if plates.len() > 1 && !self.is_remote { SHARED_BLOCK_BYTES } else { BLOCK_BYTES },
        }
    }

    /// The pace at which one unit stays within its share of `room`.
    pub(super) fn pace(&self, cost: &Cost, features: usize, room: u64) -> Pace {
        let threads = self.threads;
        // At least one more block than there are threads is allowed, so that no thread waits while a block's rows are
        // written.
        let most_blocks = self.busy_blocks().max(threads + 1);
        let room = (room / self.units as u64).saturating_sub(cost.unit);
        let blocks = (room / (cost.block + 4 * cost.feature)).clamp(1, most_blocks as u64);
        let width =
            (room / blocks).saturating_sub(cost.block).min(cost.features.max(4 * cost.feature).min(BLOCK_BYTES))
                / cost.feature.max(1);
        Pace {
            width: (width.min(BLOCK_FEATURES) as usize).min(features.div_ceil(threads)).max(1),
            blocks_at_once: blocks as usize,
        }
    }
}

fn fixed_bytes(design: &Design) -> u64 {
    PROGRAM_BYTES + WELL_BYTES * design.screen.wells.len() as u64
}
