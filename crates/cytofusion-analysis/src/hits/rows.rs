//! The tables `well_scores`, `hits`, `reagent_hits` and `hit_features`.

use std::sync::Arc;

use arrow::array::{Int32Array, RecordBatch};
use cytofusion_core::Result;
use cytofusion_stats::hits::{Movement, Score, Untested};
use cytofusion_store::tables::TableBuilder;
use itertools::Itertools;

use super::calls::HitCall;
use super::outcome::HitTest;

fn reason(score: &Score) -> Option<&'static str> {
    score.p_value.err().map(|reason| match reason {
        Untested::TooFewCells => "too few cells",
        Untested::NothingToCompare => "too few control cells or varying features to compare with",
        Untested::TooFewReferenceWells => "too few control wells",
    })
}

fn unless_empty(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

impl HitTest<'_> {
    pub(super) fn well_scores(&self) -> Result<RecordBatch> {
        let assay = self.assay;
        let found = &self.of_wells;
        let artefact = |well: usize, when: usize| Some(f64::from(assay.model.artefacts[well]?[when]));
        TableBuilder::of(&self.layout.rows)
            .text("plate", |&well| Some(assay.wells.plate_name(well)))
            .text("well", |&well| Some(assay.wells.names.value(well)))
            .text("treatment", |&well| self.layout.treatment_name(well))
            .number("score", |&well| found[well].score.score)
            .number("p_value", |&well| found[well].p_value())
            .number("q_value", |&well| found[well].q_value)
            .number("relative_cells", |&well| self.toxicity.relative(well))
            .text("reason", |&well| reason(&found[well].score))
            .number("unusual_share", |&well| assay.unusual_shares[well])
            .flag("is_set_aside", |&well| !assay.is_sound(well))
            .number("artefact_before", |&well| artefact(well, 0))
            .number("artefact_after", |&well| artefact(well, 1))
            .finish()
    }

    pub(super) fn feature(&self, moved: &Movement) -> &str {
        &self.assay.features[moved.measure]
    }

    /// The features that a call moved, in words.
    fn moved(&self, call: &HitCall) -> Option<String> {
        let describe = |moved: &Movement| format!("{} {}", self.feature(moved), moved.change.name());
        unless_empty(call.movements().iter().map(describe).join("; "))
    }

    pub(super) fn hits(&self) -> Result<RecordBatch> {
        let calls = self.ranked().collect_vec();
        let wells = |call: &HitCall| &self.layout.treatments.wells[call.treatment];
        let cells =
            |call: &HitCall| wells(call).iter().map(|&well| self.assay.wells[well].count()).sum::<Option<f64>>();
        let mut table = TableBuilder::of(&calls)
            .text("treatment", |call| Some(self.name(call)))
            .count("wells", |call| Some(wells(call).len()))
            .count("agreeing_wells", |call| Some(call.description.agreeing_wells))
            .count("cells", |call| Some(cells(call)? as usize))
            .number("relative_cells", |call| Some(call.count?.relative))
            .number("score", |call| call.verdict.score.score)
            .number("p_value", |call| call.verdict.p_value())
            .number("q_value", |call| call.verdict.q_value)
            .flag("is_hit", |call| call.is_hit())
            .flag("is_toxic", |call| call.is_toxic)
            .number("cell_count_p", |call| call.count?.p_value)
            .flag("possible_position_effect", |call| call.is_possible_position_effect())
            .text("moved", |call| self.moved(call))
            .text("differs_in", |call| unless_empty(call.differs_in.join(", ")))
            .text("reason", |call| reason(&call.verdict.score))
            .number("effect_size", |call| call.effect_size())
            .flag("is_positive_control", |call| call.is_positive_control)
            .text("remark", |call| unless_empty(call.remarks().join("; ")))
            .number("library_z", |call| call.verdict.library_z)
            .flag("is_control", |call| call.is_control);
        if self.layout.reagents.is_some() {
            table = table
                .count("reagents", |call| Some(call.gene.as_ref()?.reagents))
                .count("agreeing_reagents", |call| call.agreeing_reagents())
                .flag("is_confirmed", |call| call.is_confirmed())
                .text("direction", |call| call.movements().first().map(|moved| moved.change.name()))
                .number("second_best_effect", |call| call.gene.as_ref()?.second_best_effect);
        }
        table.taken(self.layout.treatments.own_columns(), |call| wells(call)[0])?.finish()
    }

    /// A row for each reagent, in the order of the genes' calls. `None` without `--reagent`.
    pub(super) fn reagent_hits(&self) -> Result<Option<RecordBatch>> {
        let Some(reagents) = &self.layout.reagents else { return Ok(None) };
        let genes = self.ranked().filter(|call| call.gene.is_some());
        let rows = genes.flat_map(|gene| {
            self.reagent_calls[self.layout.units_of(gene.treatment)].iter().map(move |call| (gene, call))
        });
        let rows = rows.collect_vec();
        let agrees =
            |gene: &HitCall, call: &HitCall| gene.gene.iter().any(|gene| gene.agreeing.contains(&call.treatment));
        let table = TableBuilder::of(&rows)
            .text("treatment", |(gene, _)| Some(self.name(gene)))
            .text("reagent", |(_, call)| Some(&reagents.all.names[call.treatment]))
            .count("wells", |(_, call)| Some(reagents.all.wells[call.treatment].len()))
            .count("agreeing_wells", |(_, call)| Some(call.description.agreeing_wells))
            .number("relative_cells", |(_, call)| Some(call.count?.relative))
            .number("score", |(_, call)| call.verdict.score.score)
            .number("effect_size", |(_, call)| call.effect_size())
            .number("p_value", |(_, call)| call.verdict.p_value())
            .number("q_value", |(_, call)| call.verdict.q_value)
            .flag("is_hit", |(_, call)| call.is_hit())
            .flag("is_toxic", |(_, call)| call.is_toxic)
            .flag("agrees", |(gene, call)| agrees(gene, call))
            .text("moved", |(_, call)| self.moved(call))
            .number("library_z", |(_, call)| call.verdict.library_z);
        table.finish().map(Some)
    }

    pub(super) fn hit_features(&self) -> Result<RecordBatch> {
        let rows = self.ranked().flat_map(|call| call.movements().iter().zip(1..).map(move |moved| (call, moved)));
        let rows = rows.collect_vec();
        TableBuilder::of(&rows)
            .text("treatment", |(call, _)| Some(self.name(call)))
            .with("rank", Arc::new(Int32Array::from_iter_values(rows.iter().map(|&(_, (_, rank))| rank))))
            .text("feature", |(_, (moved, _))| Some(self.feature(moved)))
            .text("change", |(_, (moved, _))| Some(moved.change.name()))
            .number("shift", |(_, (moved, _))| moved.shift)
            .number("z", |(_, (moved, _))| Some(moved.z))
            .finish()
    }
}
