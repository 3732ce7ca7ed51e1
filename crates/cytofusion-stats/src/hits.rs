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
mod genes;
mod largest_feature;
mod layout;
mod library;
mod method;
mod mocks;
mod movement;
mod noise;
mod null;
mod position;
mod profile;
mod rare_cells;
mod replicates;
mod self_check;
mod sketch;
mod source;
mod spectrum;
mod tail;
mod testing;
mod well;

use std::ops::Range;

use rayon::prelude::*;

use self::block::Blocks;
pub use self::cell_count::{CellCount, CellCounts, MIN_CELLS_IN_FIELD};
pub use self::failed_wells::Failure;
pub use self::genes::GeneScore;
pub use self::layout::PositionDoubt;
use self::library::Library;
pub use self::library::LibraryShift;
pub use self::method::{Baselines, MIN_LIBRARY_FAMILIES, Method, PositionCorrection};
use self::mocks::mock_treatments;
pub use self::movement::{Change, Movement};
use self::noise::Noise;
pub use self::null::MIN_SPARE_WELLS;
use self::null::Null;
pub use self::position::{Pattern, Sides};
pub use self::profile::FeatureCounts;
pub use self::self_check::{SelfCheck, Verdict};
pub use self::source::{CountSource, SourceError};
use self::testing::Tester;
pub use self::testing::{Score, TreatmentScore, Untested};
use self::well::wells_of_treatments;
pub use self::well::{Imaging, TestedWell, WellRole};
pub use crate::significance::FALSE_DISCOVERY_RATE;

/// The results of [`test()`] for a whole screen.
#[derive(Debug)]
pub struct HitTest {
    /// The findings for each well, in the order in which the wells were given.
    pub wells: Vec<WellFindings>,
    /// The score of each treatment, by its number.
    pub treatments: Vec<TreatmentScore>,
    /// For each treatment, any reason to doubt that its result is independent of its position.
    pub position_doubts: Vec<Option<PositionDoubt>>,
    /// Each pattern that was subtracted, with the plate that it was subtracted from.
    pub patterns: Vec<(usize, Pattern)>,
    /// The plates whose library as a whole differs from their controls.
    pub library_shifts: Vec<LibraryShift>,
    /// The p-values of the mock treatments.
    pub mock_p_values: Vec<f64>,
    /// The score of each gene that [`test_with_genes`] was given.
    pub genes: Vec<GeneScore>,
    /// The mean change of the treatments that changed most, each with its number. Their cosines compare them.
    pub leading_changes: Vec<(usize, Vec<f32>)>,
}

/// The results of [`test()`] for one well.
#[derive(Clone, Copy, Debug)]
pub struct WellFindings {
    pub score: Score,
    /// Why the well was set aside.
    pub failure: Option<Failure>,
    /// The cosine between the well's change and that of its treatment's other wells.
    pub replicate_similarity: Option<f64>,
    /// The share of the well's cells that are more unusual than 99.5% of the control cells.
    pub unusual_share: Option<f64>,
    /// On a plate that was corrected for position: how much of its main artefact the well shows before and after, in
    /// standard deviations of wells.
    pub artefact: Option<[f32; 2]>,
}

/// Tests every well and treatment. `wells` must be in order of plate, with treatments numbered from 0.
pub fn test(wells: &[TestedWell], method: Method, source: &dyn CountSource) -> Result<HitTest, SourceError> {
    test_with_genes(wells, &[], method, source)
}

/// Like [`test()`], where the treatments are reagents. `genes` has the numbers of each gene's reagents.
pub fn test_with_genes(
    wells: &[TestedWell],
    genes: &[Range<usize>],
    method: Method,
    source: &dyn CountSource,
) -> Result<HitTest, SourceError> {
    let treatments = wells_of_treatments(wells);
    let blocks = Blocks::read(wells, method, source)?;
    let library = Library::find(&blocks, method);
    let mocks = mock_treatments(&blocks, &treatments);
    let (failures, mocks) = failed_wells::find(&blocks, &library, &treatments, mocks, method);
    let noise = Noise::fit(&blocks, &library, &failures)?;
    let null = Null::fit(&noise, &library)?;
    let tester = Tester { noise: &noise, null: null.as_ref() };

    let scores: Vec<Score> =
        (0..wells.len()).into_par_iter().map(|well| tester.well(well)).collect::<Result<_, _>>()?;
    let without_failed = |members: &[usize]| members.iter().copied().filter(|&well| failures[well].is_none()).collect();
    let treatments: Vec<Vec<usize>> = treatments.iter().map(|members| without_failed(members)).collect();
    let treatment_scores: Vec<TreatmentScore> =
        treatments.par_iter().map(|members| tester.treatment(members, &scores)).collect::<Result<_, _>>()?;
    let mocks: Vec<TreatmentScore> =
        mocks.par_iter().map(|members| tester.treatment(members, &scores)).collect::<Result<_, _>>()?;

    let score_gene =
        |reagents: &Range<usize>| tester.gene(&treatments[reagents.clone()], &treatment_scores[reagents.clone()]);
    let genes = genes.par_iter().map(score_gene).collect::<Result<_, _>>()?;
    let leading_changes = tester.leading_changes(&treatments, &treatment_scores)?;

    let of_well = |well: usize| WellFindings {
        score: scores[well],
        failure: failures[well],
        replicate_similarity: None,
        unusual_share: blocks.unusual_shares[well],
        artefact: blocks.profiled(well).and_then(|profiled| profiled.artefact),
    };
    let mut well_findings: Vec<WellFindings> = (0..wells.len()).map(of_well).collect();
    for &(well, similarity) in treatment_scores.iter().flat_map(|treatment| &treatment.similarities) {
        well_findings[well].replicate_similarity = Some(similarity);
    }
    let patterns = blocks.all.iter().flat_map(|block| block.patterns.iter().map(|&pattern| (block.plate, pattern)));
    Ok(HitTest {
        wells: well_findings,
        genes,
        leading_changes,
        position_doubts: layout::doubts(&blocks, &library, &treatments, &treatment_scores),
        treatments: treatment_scores,
        patterns: patterns.collect(),
        library_shifts: noise.library_shifts(),
        mock_p_values: mocks.iter().filter_map(|mock| mock.score.p_value.ok()).collect(),
    })
}
