//! All that the hit test found.

use cytofusion_stats::hits::{self, CellCounts, SelfCheck};

use super::calls::Call;
use super::layout::Layout;

/// All that the test found, from which the tables and messages are made.
pub(super) struct Outcome<'a> {
    pub layout: &'a Layout<'a>,
    pub counts: CellCounts,
    pub found: hits::HitTest,
    /// A call for each treatment, the strongest first.
    pub calls: Vec<Call<'a>>,
    /// With `--reagent`, a call for each reagent, by its number.
    pub reagent_calls: Vec<Call<'a>>,
    pub self_check: SelfCheck,
}
