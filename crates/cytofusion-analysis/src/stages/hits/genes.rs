//! With `--reagent`: the calls of genes, and the table `reagent_hits`.

use arrow::array::RecordBatch;
use cytofusion_core::Result;
use cytofusion_stats::hits::{CellCount, HitTest};
use cytofusion_stats::median;
use cytofusion_stats::multiple_testing::q_values_apart;
use cytofusion_store::tables::Table;
use itertools::{Itertools, izip};

use super::calls::{Call, GeneCall};
use super::layout::{Layout, Reagents};
use super::outcome::Outcome;

/// A call for each gene, by its number, from the `calls` of the reagents.
pub(super) fn all<'a>(
    layout: &Layout<'a>,
    reagents: &Reagents,
    found: &HitTest,
    calls: &[Call],
) -> Result<Vec<Call<'a>>> {
    let of_genes = reagents.of_genes.iter().map(|places| &calls[places.clone()]).collect_vec();
    let is_positive = of_genes.iter().map(|own| own.iter().all(|call| call.is_positive_control)).collect_vec();
    let p_values = found.genes.iter().map(|gene| gene.score.score.p_value.ok()).collect_vec();
    let q_values = q_values_apart(&p_values, &is_positive);

    let mut genes = Vec::new();
    for (treatment, own, gene, mut differs_in) in
        izip!(0.., of_genes, &found.genes, layout.treatments.mixtures(&layout.stored.wells)?)
    {
        differs_in
            .retain(|&column| column != reagents.column && own.iter().any(|call| call.differs_in.contains(&column)));
        let toxic = own.iter().filter(|call| call.is_toxic).count();
        let agreeing = gene.agreeing.iter().filter(|&&agrees| agrees).count();
        let counts = own.iter().filter_map(|call| call.count);
        let by_p_value = |a: &CellCount, b: &CellCount| a.p_value.unwrap_or(1.0).total_cmp(&b.p_value.unwrap_or(1.0));
        let second_sparsest = counts.clone().k_smallest_by(2, by_p_value).next_back();
        let relative = median(counts.map(|count| count.relative));
        genes.push(Call {
            treatment,
            score: gene.score.clone(),
            q_value: q_values[treatment],
            count: second_sparsest.zip(relative).map(|(count, relative)| CellCount { relative, ..count }),
            is_toxic: toxic >= own.len().min(2),
            is_positive_control: is_positive[treatment],
            position_doubt: own.iter().filter(|call| call.has_responded()).find_map(|call| call.position_doubt),
            differs_in,
            wells_set_aside: own.iter().map(|call| call.wells_set_aside).sum(),
            unimaged_wells: own.iter().map(|call| call.unimaged_wells).sum(),
            lacks_own_controls: own.iter().all(|call| call.lacks_own_controls),
            gene: Some(GeneCall {
                reagents: own.len(),
                agreeing_reagents: agreeing.max(toxic),
                responding_reagents: own.iter().filter(|call| call.has_responded()).count(),
                second_best_effect: gene.second_best_effect,
            }),
        });
    }
    Ok(genes)
}

impl Outcome<'_> {
    /// A row for each reagent, in the order of the genes' calls. `None` without `--reagent`.
    pub(super) fn reagent_hits(&self) -> Result<Option<RecordBatch>> {
        let Some(reagents) = &self.layout.reagents else { return Ok(None) };
        let of_gene = |gene: usize| {
            let calls = &self.reagent_calls[reagents.of_genes[gene].clone()];
            calls.iter().zip(&self.found.genes[gene].agreeing).map(move |(call, &agrees)| (gene, call, agrees))
        };
        let rows = self.calls.iter().flat_map(|gene| of_gene(gene.treatment)).collect_vec();
        let table = Table::of(&rows)
            .text("treatment", |&(gene, ..)| Some(&self.layout.treatments.names[gene]))
            .text("reagent", |(_, call, _)| Some(&reagents.all.names[call.treatment]))
            .count("wells", |(_, call, _)| Some(reagents.all.wells[call.treatment].len()))
            .count("agreeing_wells", |(_, call, _)| Some(call.score.agreeing_wells))
            .number("relative_cells", |(_, call, _)| Some(call.count?.relative))
            .number("score", |(_, call, _)| call.score.score.score)
            .number("effect_size", |(_, call, _)| call.score.effect_size)
            .number("p_value", |(_, call, _)| call.score.score.p_value.ok())
            .number("q_value", |(_, call, _)| call.q_value)
            .flag("is_hit", |(_, call, _)| call.is_hit())
            .flag("is_toxic", |(_, call, _)| call.is_toxic)
            .flag("agrees", |&(.., agrees)| agrees)
            .text("moved", |(_, call, _)| Some(self.moved(call)).filter(|moved| !moved.is_empty()));
        table.finish().map(Some)
    }
}
