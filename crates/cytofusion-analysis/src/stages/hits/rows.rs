//! The tables `well_scores`, `hits` and `hit_features`.

use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray};
use cytofusion_stats::multiple_testing::q_values_apart;

use cytofusion_core::Result;
use cytofusion_io::unused_name;
use cytofusion_stats::hits::{Movement, Score, Untested};
use cytofusion_store::tables::{Column, Table, batch, optional, required};
use itertools::Itertools;

use super::calls::Call;
use super::outcome::Outcome;

fn reason(score: &Score) -> Option<&'static str> {
    score.p_value.err().map(|reason| match reason {
        Untested::TooFewCells => "too few cells",
        Untested::NothingToCompare => "too few control cells or varying features to compare with",
        Untested::TooFewReferenceWells => "too few control wells",
    })
}

fn score_columns(scores: impl Iterator<Item = Score> + Clone) -> [Column; 2] {
    [
        optional("score", scores.clone().map(|score| score.score).collect::<Float64Array>()),
        optional("p_value", scores.map(|score| score.p_value.ok()).collect::<Float64Array>()),
    ]
}

impl Outcome<'_> {
    pub(super) fn well_scores(&self) -> Result<RecordBatch> {
        let layout = self.layout;
        let wells = || layout.wells.iter();
        let found = || self.found.wells.iter();
        let p_values = wells().zip(found()).map(|(well, found)| well.treatment.and(found.score.p_value.ok()));
        let is_positive = layout.rows.iter().map(|&row| layout.stored.wells.facts[row].is_positive_control);
        let keys = [
            required("plate", StringArray::from_iter_values(wells().map(|well| layout.plate_name(well.plate)))),
            required("well", StringArray::from_iter_values((0..layout.wells.len()).map(|well| layout.well_name(well)))),
            optional(
                "treatment",
                (0..layout.wells.len()).map(|well| layout.treatment_name(well)).collect::<StringArray>(),
            ),
        ];
        let artefact =
            |when: usize| found().map(|well| Some(f64::from(well.artefact?[when]))).collect::<Float64Array>();
        let others = [
            optional(
                "q_value",
                Float64Array::from(q_values_apart(&p_values.collect_vec(), &is_positive.collect_vec())),
            ),
            optional("relative_cells", wells().map(|well| self.counts.relative(well)).collect::<Float64Array>()),
            optional("reason", found().map(|well| reason(&well.score)).collect::<StringArray>()),
            optional("unusual_share", found().map(|well| well.unusual_share).collect::<Float64Array>()),
            required("is_set_aside", BooleanArray::from(found().map(|well| well.failure.is_some()).collect_vec())),
            optional("artefact_before", artefact(0)),
            optional("artefact_after", artefact(1)),
        ];
        batch(keys.into_iter().chain(score_columns(found().map(|well| well.score))).chain(others))
    }

    /// Of a treatment that has not changed, the features that moved most are noise.
    pub(super) fn movements<'a>(&self, call: &'a Call) -> &'a [Movement] {
        if call.has_changed() { &call.score.movements } else { &[] }
    }

    /// The features that a call moved, in words; empty if it has not changed.
    pub(super) fn moved(&self, call: &Call) -> String {
        let describe =
            |moved: &Movement| format!("{} {}", self.layout.stored.features[moved.feature], moved.change.name());
        self.movements(call).iter().map(describe).join("; ")
    }

    pub(super) fn hits(&self) -> Result<RecordBatch> {
        let calls = || self.calls.iter();
        let wells = |call: &Call| &self.layout.treatments.wells[call.treatment];
        let count = |of: &dyn Fn(&Call) -> u64| Int64Array::from_iter_values(calls().map(|call| of(call) as i64));
        let flag = |of: fn(&Call) -> bool| BooleanArray::from(calls().map(of).collect_vec());
        let text = |of: &dyn Fn(&Call) -> String| {
            calls().map(|call| Some(of(call)).filter(|text| !text.is_empty())).collect::<StringArray>()
        };
        let [score, p_value] = score_columns(calls().map(|call| call.score.score));
        let ours = [
            required(
                "treatment",
                StringArray::from_iter_values(calls().map(|call| &self.layout.treatments.names[call.treatment])),
            ),
            required("wells", count(&|call| wells(call).len() as u64)),
            required("agreeing_wells", count(&|call| call.score.agreeing_wells as u64)),
            required(
                "cells",
                count(&|call| wells(call).iter().map(|&well| self.layout.stored.wells.facts[well].cells).sum()),
            ),
            optional("relative_cells", calls().map(|call| Some(call.count?.relative)).collect::<Float64Array>()),
            score,
            p_value,
            optional("q_value", calls().map(|call| call.q_value).collect::<Float64Array>()),
            required("is_hit", flag(|call| call.is_hit())),
            required("is_toxic", flag(|call| call.is_toxic)),
            optional("cell_count_p", calls().map(|call| call.count?.p_value).collect::<Float64Array>()),
            required("possible_position_effect", flag(|call| call.is_possible_position_effect())),
            optional("moved", text(&|call| self.moved(call))),
            optional("differs_in", text(&|call| call.differs_in.join(", "))),
            optional("reason", calls().map(|call| reason(&call.score.score)).collect::<StringArray>()),
            optional("effect_size", calls().map(|call| call.score.effect_size).collect::<Float64Array>()),
            required("is_positive_control", flag(|call| call.is_positive_control)),
            optional("remark", text(&|call| call.remarks().join("; "))),
        ];

        let mut columns: Vec<(String, ArrayRef, bool)> =
            ours.into_iter().map(|(name, values, may_be_null)| (name.into(), values, may_be_null)).collect();
        let mut more = Table::of(&self.calls);
        if self.layout.reagents.is_some() {
            more = more
                .count("reagents", |call| Some(call.gene.as_ref()?.reagents))
                .count("agreeing_reagents", |call| Some(call.gene.as_ref()?.agreeing_reagents))
                .flag("is_confirmed", Call::is_confirmed)
                .text("direction", |call| self.movements(call).first().map(|moved| moved.change.name()))
                .number("second_best_effect", |call| call.gene.as_ref()?.second_best_effect);
        }
        for (name, values, _) in more.taken(self.layout.treatments.own_columns(), |call| wells(call)[0])?.into_columns()
        {
            let name = unused_name(&name, |name| columns.iter().any(|(taken, ..)| taken.eq_ignore_ascii_case(name)));
            columns.push((name, values, true));
        }
        Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
    }

    pub(super) fn hit_features(&self) -> Result<RecordBatch> {
        let rows = self.calls.iter().flat_map(|call| {
            self.movements(call).iter().zip(1..).map(move |(moved, rank)| (call.treatment, rank, moved))
        });
        let rows = rows.collect_vec();
        batch([
            required(
                "treatment",
                StringArray::from_iter_values(rows.iter().map(|row| &self.layout.treatments.names[row.0])),
            ),
            required("rank", Int32Array::from_iter_values(rows.iter().map(|row| row.1))),
            required(
                "feature",
                StringArray::from_iter_values(rows.iter().map(|row| &self.layout.stored.features[row.2.feature])),
            ),
            required("change", StringArray::from_iter_values(rows.iter().map(|row| row.2.change.name()))),
            required("shift", Float64Array::from_iter_values(rows.iter().map(|row| row.2.shift))),
            required("z", Float64Array::from_iter_values(rows.iter().map(|row| row.2.z))),
        ])
    }
}
