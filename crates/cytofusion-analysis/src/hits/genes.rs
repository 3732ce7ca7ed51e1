//! With `--reagent`: the calls of genes.

use cytofusion_core::Result;
use cytofusion_stats::hits::{CellLoss, Description};
use cytofusion_stats::median;
use itertools::Itertools;
use rayon::prelude::*;

use super::calls::{GeneCall, HitCall};
use crate::assay::{Assay, Verdicts};

/// A call for each gene, by its number, from the `calls` of the reagents. `describe` says what some wells show.
pub(super) fn all<'a>(
    assay: &Assay<'a>,
    verdicts: &Verdicts,
    calls: &[HitCall<'a>],
    describe: impl Fn(&[usize]) -> Result<Description> + Sync,
) -> Result<Vec<HitCall<'a>>> {
    let layout = &assay.layout;
    let call = |treatment: usize| {
        let own = &calls[layout.units_of(treatment)];
        let verdict = verdicts.treatments[treatment];
        let Some(gene) = &verdicts.genes[treatment] else {
            return Ok(HitCall { treatment, verdict, ..own[0].clone() });
        };

        let pooled = gene.leading.iter().flat_map(|&reagent| &assay.sound_units[reagent]).copied().sorted();
        let description = Description {
            tested_wells: own.iter().map(|call| call.description.tested_wells).sum(),
            agreeing_wells: gene.agreeing.iter().map(|&reagent| calls[reagent].description.agreeing_wells).sum(),
            ..describe(&pooled.collect_vec())?
        };
        let effects = gene.agreeing.iter().filter_map(|&reagent| calls[reagent].description.effect_size());
        let counts = own.iter().filter_map(|call| call.count);
        let by_p_value = |a: &CellLoss, b: &CellLoss| a.p_value.unwrap_or(1.0).total_cmp(&b.p_value.unwrap_or(1.0));
        let second_sparsest = counts.clone().k_smallest_by(2, by_p_value).next_back();
        let relative = median(counts.map(|count| count.relative));
        let toxic_reagents = own.iter().filter(|call| call.is_toxic).count();
        Ok(HitCall {
            treatment,
            verdict,
            description,
            count: second_sparsest.zip(relative).map(|(count, relative)| CellLoss { relative, ..count }),
            is_toxic: toxic_reagents >= own.len().min(2),
            is_positive_control: false,
            is_control: false,
            position_doubt: own.iter().filter(|call| call.has_responded()).find_map(|call| call.position_doubt),
            differs_in: own.iter().flat_map(|call| &call.differs_in).copied().unique().collect(),
            follows: own.iter().flat_map(|call| &call.follows).copied().unique().collect(),
            wells_set_aside: own.iter().map(|call| call.wells_set_aside).sum(),
            unimaged_wells: own.iter().map(|call| call.unimaged_wells).sum(),
            thinned_wells: own.iter().map(|call| call.thinned_wells).sum(),
            lacks_own_controls: own.iter().all(|call| call.lacks_own_controls),
            gene: Some(GeneCall {
                reagents: own.len(),
                leading: gene.leading.clone(),
                agreeing: gene.agreeing.clone(),
                toxic_reagents,
                responding_reagents: own.iter().filter(|call| call.has_responded()).count(),
                second_best_effect: effects.k_largest_by(2, f64::total_cmp).nth(1),
            }),
        })
    };
    (0..layout.treatments.names.len()).into_par_iter().map(call).collect()
}
