//! Which wells and treatments differ from the controls, over all features at once.
//!
//! 1. Each well becomes a *profile*: the shift and the spread of each feature, and its share of unusual cells.
//! 2. Patterns of position that a plate's inactive wells show are subtracted.
//! 3. The library's inactive wells give a second baseline beside the controls, and failed wells are set aside.
//! 4. A treatment is tested by how well its replicates agree in differing from both baselines.
//! 5. Control wells go through the same test as mock treatments.
//!
//! `docs/methods.md` has the details.

mod baseline;
mod block;
mod cell_count;
mod failed_wells;
mod layout;
mod library;
mod movement;
mod noise;
mod null;
mod position;
mod profile;
mod rare_cells;
mod replicates;
mod self_check;
mod sketch;
mod spectrum;
mod tail;
mod testing;

use rayon::prelude::*;

use self::block::Blocks;
pub use self::cell_count::{CellCount, CellCounts, Imaging, MIN_CELLS_IN_FIELD};
pub use self::failed_wells::Failure;
pub use self::layout::PositionDoubt;
use self::library::Library;
pub use self::library::LibraryShift;
pub use self::movement::{Change, Movement};
use self::noise::Noise;
pub use self::null::MIN_SPARE_WELLS;
use self::null::Null;
pub use self::position::{Pattern, Sides};
pub use self::profile::FeatureCounts;
pub use self::self_check::{SelfCheck, Verdict};
use self::testing::Tester;
pub use self::testing::{Score, TreatmentScore, Untested};

/// The false discovery rate at which hits are called.
pub const FALSE_DISCOVERY_RATE: f64 = 0.05;

/// Samples of this many families are a library, of which some members are inactive. Fewer may well all respond.
pub const MIN_LIBRARY_FAMILIES: usize = 16;

/// Whatever went wrong in a [`Source`], which is passed on unchanged.
pub type SourceError = Box<dyn std::error::Error + Send + Sync>;

/// The counts of a screen, and room for its profiles, which need not fit in memory.
pub trait Source: Sync {
    fn features(&self) -> usize;

    /// Calls `visit` once with each feature that the plate has, in any order and from any thread.
    fn visit_counts(&self, plate: usize, visit: &(dyn Fn(usize, &FeatureCounts) + Sync)) -> Result<(), SourceError>;

    /// Keeps `values`, and returns the place of the first, counted in values.
    fn keep(&self, values: &[f32]) -> Result<u64, SourceError>;

    fn recall(&self, place: u64, values: &mut [f32]) -> Result<(), SourceError>;

    /// How many plates' profiles may be in memory together.
    fn plates_at_once(&self) -> usize;
}

#[derive(Clone, Debug)]
pub struct Well {
    pub plate: usize,
    pub row: u8,
    pub column: u8,
    /// The wells of a control group have the same bins.
    pub group: usize,
    pub role: Role,
    /// `None` for a control.
    pub treatment: Option<usize>,
    /// Wells of one family, such as a compound's doses, may be alike for other reasons than position.
    pub family: usize,
    /// Its place in its family's series of doses, from 0.
    pub dose: usize,
    /// The cells that were counted into bins.
    pub cells: u64,
    /// Those cells by their [outlier score](crate::outliers); empty if that is unknown.
    pub outlier_counts: Vec<u32>,
    pub imaging: Imaging,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A negative control that the others are compared with.
    Control,
    /// A member of the library, which may or may not be active.
    Sample,
    /// A well that is tested but shapes no baseline, such as a positive control.
    Bystander,
}

impl Well {
    fn position(&self) -> (u8, u8) {
        (self.row, self.column)
    }
}

/// What a hit must differ from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Baselines {
    /// The controls, and the library's inactive wells where there are enough.
    #[default]
    Both,
    Controls,
    /// The library's inactive wells. No well has the role of a control.
    Samples,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PositionCorrection {
    #[default]
    WhereShown,
    /// Every ring, row and column is levelled, whatever the controls in it say.
    Always,
    Never,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Method {
    pub baselines: Baselines,
    pub position: PositionCorrection,
    pub keeps_failed_wells: bool,
}

#[derive(Debug)]
pub struct Findings {
    pub wells: Vec<WellFindings>,
    pub treatments: Vec<TreatmentScore>,
    /// For each treatment.
    pub position_doubts: Vec<Option<PositionDoubt>>,
    /// Each plate with each pattern that was subtracted from it.
    pub patterns: Vec<(usize, Pattern)>,
    pub library_shifts: Vec<LibraryShift>,
    /// The p-values of the mock treatments.
    pub mock_p_values: Vec<f64>,
}

#[derive(Clone, Copy, Debug)]
pub struct WellFindings {
    pub score: Score,
    /// Why the well was set aside.
    pub failure: Option<Failure>,
    /// The cosine between its change and that of its treatment's other wells.
    pub replicate_similarity: Option<f64>,
    /// The share of its cells that are more unusual than 99.5% of the controls'.
    pub unusual_share: Option<f64>,
}

/// Tests every well and treatment. `wells` are in order of plate, and treatments are numbered from 0.
pub fn test(wells: &[Well], method: Method, source: &dyn Source) -> Result<Findings, SourceError> {
    let treatments = wells_of_treatments(wells);
    let blocks = Blocks::read(wells, method, source)?;
    let library = Library::find(&blocks, method);
    let mocks = self_check::mock_treatments(&blocks, &treatments);
    let (failures, mocks) = failed_wells::find(&blocks, &library, &treatments, mocks, method);
    let noise = Noise::fit(&blocks, &library, &failures)?;
    let null = Null::fit(&noise, &library)?;
    let tester = Tester { noise: &noise, null: null.as_ref() };

    let scores: Vec<Score> =
        (0..wells.len()).into_par_iter().map(|well| tester.well(well)).collect::<Result<_, _>>()?;
    let sound = |members: &[usize]| members.iter().copied().filter(|&well| failures[well].is_none()).collect();
    let treatments: Vec<Vec<usize>> = treatments.iter().map(|members| sound(members)).collect();
    let treatment_scores: Vec<TreatmentScore> =
        treatments.par_iter().map(|members| tester.treatment(members, &scores)).collect::<Result<_, _>>()?;
    let mocks: Vec<TreatmentScore> =
        mocks.par_iter().map(|members| tester.treatment(members, &scores)).collect::<Result<_, _>>()?;

    let of_well = |well: usize| WellFindings {
        score: scores[well],
        failure: failures[well],
        replicate_similarity: None,
        unusual_share: blocks.unusual_shares[well],
    };
    let mut well_findings: Vec<WellFindings> = (0..wells.len()).map(of_well).collect();
    for &(well, similarity) in treatment_scores.iter().flat_map(|treatment| &treatment.similarities) {
        well_findings[well].replicate_similarity = Some(similarity);
    }
    let patterns = blocks.all.iter().flat_map(|block| block.patterns.iter().map(|&pattern| (block.plate, pattern)));
    Ok(Findings {
        wells: well_findings,
        position_doubts: layout::doubts(&blocks, &library, &treatments, &treatment_scores),
        treatments: treatment_scores,
        patterns: patterns.collect(),
        library_shifts: noise.library_shifts(),
        mock_p_values: mocks.iter().filter_map(|mock| mock.score.p_value.ok()).collect(),
    })
}

fn wells_of_treatments(wells: &[Well]) -> Vec<Vec<usize>> {
    let count = wells.iter().filter_map(|well| well.treatment).max().map_or(0, |last| last + 1);
    let mut treatments = vec![Vec::new(); count];
    for (index, well) in wells.iter().enumerate() {
        if let Some(treatment) = well.treatment {
            treatments[treatment].push(index);
        }
    }
    treatments
}
