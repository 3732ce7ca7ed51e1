//! A block is the wells of one control group on one plate. They share a baseline, and are corrected together.

use itertools::Itertools;
use ndarray::ArrayView1;

use super::method::{Baselines, MIN_LIBRARY_FAMILIES, ModelOptions};
use super::well::{ModelWell, WellRole};
use crate::quantiles::median;

/// Fewer controls than this are a poor baseline, since one that failed cannot be told from the others.
pub(super) const MIN_OWN_CONTROLS: usize = 3;

/// The levels that every block has, as numbered in [`WellBlock::levels`].
pub(super) const CONTROLS: usize = 0;
pub(super) const LIBRARY: usize = 1;

pub(crate) struct WellBlock {
    pub plate: usize,
    pub group: usize,
    pub wells: Vec<usize>,
    pub controls: Vec<usize>,
    pub has_library: bool,
    /// The level of each of `wells`. The wells of a level are expected to have the same values wherever they lie, and
    /// are fitted with one mean. The controls are one level. In a library, each step of the dose series is another, of
    /// which [`LIBRARY`] is the lowest. Without a library, each treatment is.
    pub(super) levels: Vec<usize>,
    /// The places among `wells` of those that show what is usual: the controls, or the library if they are too few.
    usual: Vec<usize>,
    /// The median number of cells in the usual wells; NaN if that is not known.
    pub(super) usual_cells: f64,
}

impl WellBlock {
    /// Divides `wells` into blocks. `replicates_of` has each well's set of replicates.
    pub(super) fn all(wells: &[ModelWell], replicates_of: &[Option<usize>], method: ModelOptions) -> Vec<Self> {
        let members = (0..wells.len()).into_group_map_by(|&well| (wells[well].plate, wells[well].group));
        members.into_values().sorted().map(|members| Self::new(wells, members, replicates_of, method)).collect()
    }

    fn new(all: &[ModelWell], wells: Vec<usize>, replicates_of: &[Option<usize>], method: ModelOptions) -> Self {
        let in_role = |role: WellRole| wells.iter().copied().filter(move |&well| all[well].role == role);
        let families = in_role(WellRole::Sample).map(|well| all[well].family).unique().count();
        let has_library = families >= MIN_LIBRARY_FAMILIES || method.baselines == Baselines::Samples;
        let controls = in_role(WellRole::Control).collect_vec();

        let key = |well: usize| {
            if has_library { (Some(all[well].dose), 0) } else { (replicates_of[well], all[well].description) }
        };
        let keys = in_role(WellRole::Sample).map(key).sorted().dedup().collect_vec();
        let level = |&well: &usize| match all[well].role {
            WellRole::Control => CONTROLS,
            WellRole::Sample => LIBRARY + keys.partition_point(|&other| other < key(well)),
            WellRole::Bystander => LIBRARY + keys.len(),
        };
        let goes_by_controls = controls.len() >= MIN_OWN_CONTROLS || !has_library && !controls.is_empty();
        let usual_role = if goes_by_controls { WellRole::Control } else { WellRole::Sample };
        let usual = wells.iter().positions(|&well| all[well].role == usual_role).collect_vec();
        let usual_cells = usual.iter().map(|&place| all[wells[place]].cells).filter(|&cells| cells > 0.0);
        Self {
            plate: all[wells[0]].plate,
            group: all[wells[0]].group,
            levels: wells.iter().map(level).collect(),
            usual_cells: median(usual_cells).unwrap_or(f64::NAN),
            usual,
            controls,
            has_library,
            wells,
        }
    }

    pub(super) fn level_count(&self) -> usize {
        self.levels.iter().max().map_or(0, |last| last + 1).max(LIBRARY + 1)
    }

    /// Picks the usual wells' values out of `values`, which has one for each of the block's wells.
    pub(super) fn usual_values(&self, values: ArrayView1<f32>) -> Vec<f64> {
        self.usual.iter().map(|&place| values[place].into()).collect()
    }

    /// See [`PlateModel::precision`](super::PlateModel::precision). It is 1 where the cells are not known.
    pub(super) fn precision(&self, well: &ModelWell) -> f64 {
        if well.cells < self.usual_cells { well.cells.max(1.0) / self.usual_cells.max(1.0) } else { 1.0 }
    }
}
