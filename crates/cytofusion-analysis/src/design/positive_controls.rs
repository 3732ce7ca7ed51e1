//! The kinds of positive control, and which of them gives a plate its assay window.

use std::collections::HashMap;

use cytofusion_core::Result;
use cytofusion_stats::median;
use cytofusion_stats::quality::Separation;
use cytofusion_store::tables::Wells;
use itertools::Itertools;

use super::treatments::Treatments;

/// The separation of one kind of positive control from the negative ones, on one plate.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub plate: usize,
    pub kind: usize,
    pub separation: Separation,
}

/// The kinds of positive control. Each treatment of the positive controls is a kind, but if every one is a lone well,
/// they are taken together.
pub(crate) fn kinds(wells: &Wells, columns: &[String]) -> Result<Treatments> {
    let positives = wells.facts.iter().positions(|well| well.is_positive_control && !well.is_excluded).collect_vec();
    let kinds = Treatments::with_kinds_of_control(wells, &positives, columns, None)?;
    let are_lone = kinds.wells.len() > 1 && kinds.wells.iter().all(|own| own.len() == 1);
    Ok(if are_lone { Treatments::one("positive", positives) } else { kinds })
}

/// Picks, from each plate's `windows` in one feature, the window of the kind that separates best in the whole screen. A
/// plate's own best would flatter it.
pub(crate) fn best_windows(windows: impl Iterator<Item = Window> + Clone) -> Vec<Window> {
    let by_kind = windows.clone().map(|window| (window.kind, window.separation.z_prime)).into_group_map();
    let medians: HashMap<usize, f64> =
        by_kind.into_iter().map(|(kind, z_primes)| (kind, median(z_primes).unwrap_or(f64::NAN))).collect();
    let best = windows
        .into_grouping_map_by(|window| window.plate)
        .max_by(|_, a, b| medians[&a.kind].total_cmp(&medians[&b.kind]));
    best.into_values().sorted_by_key(|window| window.plate).collect()
}
