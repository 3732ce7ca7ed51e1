//! Hit calls, from the fine counts of all plates.

mod advice;
mod bins;
mod calls;
mod corrections;
mod layout;
mod rows;
mod series;
mod source;

use std::path::PathBuf;

use arrow::array::RecordBatch;
use cytofusion_screen::{Error, Result};
use cytofusion_stats::hits::{self, Baselines, CellCounts, Method, PositionCorrection, PositionDoubt, SelfCheck};
use cytofusion_stats::median;
use serde::Deserialize;

use self::calls::Call;
use self::layout::Layout;
use self::source::StoredCounts;
use crate::ReferenceWells;
use crate::stored::Stored;

/// Those of a manifest's settings that concern hits.
#[derive(Default, Deserialize, Hash)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct Settings {
    pub treatment: Vec<String>,
    reference: Option<ReferenceWells>,
    correct_position: bool,
    no_corrections: bool,
    bins: usize,
}

impl Settings {
    /// A setting that insists on something wins over the one that turns everything off.
    fn method(&self) -> Method {
        let baselines = match self.reference {
            Some(ReferenceWells::Samples) => Baselines::Samples,
            None if !self.no_corrections => Baselines::Both,
            _ => Baselines::Controls,
        };
        let position = match (self.correct_position, self.no_corrections) {
            (true, _) => PositionCorrection::Always,
            (false, true) => PositionCorrection::Never,
            (false, false) => PositionCorrection::WhereShown,
        };
        Method { baselines, position, keeps_failed_wells: self.no_corrections }
    }
}

#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct HitSummary {
    /// Positive controls are no part of these counts, nor of the list.
    pub treatments: usize,
    /// The strongest first.
    pub hits: Vec<String>,
    pub toxic: usize,
    pub possible_position_effects: usize,
    /// Treatments with no p-value.
    pub untested: usize,
    pub positive_controls: usize,
    /// Those that would be hits if they were not controls.
    pub responding_positive_controls: usize,
    pub wells_set_aside: usize,
    pub fields_set_aside: usize,
    pub plates_corrected_for_position: usize,
    /// Treatments from which a change was removed that may have been their own.
    pub treatments_corrected_unconfirmed: usize,
    pub self_check: Option<SelfCheck>,
}

pub(crate) struct Hits {
    pub tables: Vec<(&'static str, RecordBatch)>,
    /// For each plate, how alike the wells of hits are to their replicates.
    pub replicate_agreement: Vec<Option<f64>>,
    pub summary: HitSummary,
    pub warnings: Vec<Error>,
}

/// All that the test found, from which the tables and messages are made.
struct Outcome<'a> {
    layout: &'a Layout<'a>,
    counts: CellCounts,
    found: hits::HitTest,
    /// The strongest first.
    calls: Vec<Call<'a>>,
    self_check: SelfCheck,
}

/// It may use `room` bytes, and the folder `scratch`.
pub(crate) fn call(stored: &Stored, settings: &Settings, room: u64, scratch: PathBuf) -> Result<Hits> {
    let (layout, method) = (Layout::new(stored, settings)?, settings.method());
    let found = StoredCounts::new(&layout, room, scratch).test(method)?;
    let counts = CellCounts::fit(&layout.wells, method.baselines);
    let calls = calls::all(&layout, &found, &counts)?;
    let tested = calls.iter().filter(|call| !call.is_positive_control && call.q_value.is_some());
    let called = tested.clone().filter(|call| call.has_changed()).count();
    let self_check = SelfCheck::of(&found.mock_p_values, tested.count(), called);
    let outcome = Outcome { layout: &layout, counts, found, calls, self_check };
    Ok(Hits {
        tables: outcome.tables()?,
        replicate_agreement: outcome.replicate_agreement(),
        summary: outcome.summary(),
        warnings: outcome.warnings(),
    })
}

impl Outcome<'_> {
    fn replicate_agreement(&self) -> Vec<Option<f64>> {
        let mut has_changed = vec![false; self.calls.len()];
        self.calls.iter().for_each(|call| has_changed[call.treatment] = call.has_changed());
        let mut plates = vec![Vec::new(); self.layout.stored.wells.plates.len()];
        for (well, found) in self.layout.wells.iter().zip(&self.found.wells) {
            let is_of_hit = well.treatment.is_some_and(|treatment| has_changed[treatment]);
            plates[well.plate].extend(found.replicate_similarity.filter(|_| is_of_hit));
        }
        plates.into_iter().map(median).collect()
    }

    fn summary(&self) -> HitSummary {
        let (positives, others): (Vec<&Call>, Vec<&Call>) =
            self.calls.iter().partition(|call| call.is_positive_control);
        let count = |is: fn(&Call) -> bool| others.iter().filter(|call| is(call)).count();
        let hits = others.iter().filter(|call| call.is_hit());
        let mut corrected: Vec<usize> = self.found.patterns.iter().map(|&(plate, _)| plate).collect();
        corrected.dedup();
        HitSummary {
            treatments: others.len(),
            hits: hits.map(|call| self.layout.treatments.names[call.treatment].clone()).collect(),
            toxic: count(|call| call.is_toxic),
            possible_position_effects: count(|call| call.is_hit() && call.is_possible_position_effect()),
            untested: count(|call| call.q_value.is_none()),
            positive_controls: positives.len(),
            responding_positive_controls: positives.iter().filter(|call| call.has_responded()).count(),
            wells_set_aside: self.found.wells.iter().filter(|well| well.failure.is_some()).count(),
            fields_set_aside: self.layout.bad_fields.len(),
            plates_corrected_for_position: corrected.len(),
            treatments_corrected_unconfirmed: count(|call| {
                matches!(call.position_doubt, Some(PositionDoubt::Removed(_)))
            }),
            self_check: Some(self.self_check),
        }
    }
}
