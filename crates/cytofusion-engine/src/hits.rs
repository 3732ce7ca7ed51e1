//! Hit calls, from the fine counts of all plates.

mod advice;
mod bins;
mod rows;

use std::path::PathBuf;

use arrow::array::RecordBatch;
use cytofusion_screen::{Error, Result, as_text};
use cytofusion_stats::hits::{CellCount, CellCounts, Method, Scorer, Scores, Tally, TreatmentScore, Well};
use cytofusion_stats::median;
use cytofusion_stats::multiple_testing::benjamini_hochberg_of_some;
use itertools::{Itertools, izip};
use serde::Deserialize;

use crate::ReferenceWells;
use crate::stored::Stored;
use crate::tables::Stabilities;
use crate::treatments::Treatments;

/// The false discovery rate of `is_hit`.
const RATE: f64 = 0.05;

/// Each thread keeps a tally, of about this many bytes for each well.
const TALLY_BYTES: u64 = 600;
const MOST_TALLIES: usize = 16;

/// Those of a manifest's settings that concern hits.
#[derive(Default, Deserialize, Hash)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct Settings {
    pub treatment: Vec<String>,
    reference: ReferenceWells,
    correct_position: bool,
}

#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct HitSummary {
    pub treatments: usize,
    /// The strongest first.
    pub hits: Vec<String>,
    pub toxic: usize,
    pub possible_position_effects: usize,
    /// Treatments with no p-value.
    pub untested: usize,
}

pub(crate) struct Hits {
    pub tables: [(&'static str, RecordBatch); 4],
    /// For each plate, how alike the wells of hits are to their replicates.
    pub replicate_agreement: Vec<Option<f64>>,
    pub summary: HitSummary,
    pub warnings: Vec<Error>,
}

/// What is known of the wells that have a control group, and of their treatments.
struct Findings<'a> {
    stored: &'a Stored,
    settings: &'a Settings,
    /// Each one's row of the table `wells`.
    rows: Vec<usize>,
    wells: Vec<Well>,
    counts: CellCounts,
    scores: Scores,
    treatments: Treatments,
    /// The strongest first.
    calls: Vec<Call<'a>>,
}

struct Call<'a> {
    treatment: usize,
    score: TreatmentScore,
    q_value: Option<f64>,
    count: Option<CellCount>,
    is_toxic: bool,
    differs_in: Vec<&'a str>,
}

impl Call<'_> {
    fn has_changed(&self) -> bool {
        self.q_value.is_some_and(|q_value| q_value < RATE)
    }

    fn is_hit(&self) -> bool {
        self.has_changed() || self.is_toxic
    }

    fn is_possible_position_effect(&self) -> bool {
        self.has_changed() && self.score.is_shared_by_neighbours
    }
}

/// It may use `room` bytes, and the folder `scratch`.
pub(crate) fn call(
    stored: &Stored,
    stabilities: &Stabilities,
    settings: &Settings,
    (room, scratch): (u64, PathBuf),
) -> Result<Hits> {
    let facts = &stored.wells.facts;
    let rows = facts.iter().positions(|well| well.group.is_some()).collect_vec();
    let mut places = vec![None; facts.len()];
    rows.iter().enumerate().for_each(|(place, &row)| places[row] = Some(place));
    let tested = rows.iter().copied().filter(|&row| !(facts[row].is_control && facts[row].is_reference));
    let treatments = Treatments::of(&stored.wells, tested, &settings.treatment)?;
    let wells = describe_wells(stored, &rows, &treatments)?;

    let method = Method {
        correct_position: settings.correct_position,
        reference_has_hits: settings.reference == ReferenceWells::Samples,
    };
    let typical_rho = median(stabilities.features.iter().filter_map(|(_, feature)| feature.overdispersion()));
    let mut scorer = Scorer::new(wells.clone(), typical_rho.unwrap_or(0.0), method);
    let fine_counts = stored.fine_counts(scratch)?;
    let threads =
        (room / TALLY_BYTES / (wells.len() as u64 + 1)).clamp(1, rayon::current_num_threads().min(MOST_TALLIES) as u64);
    let mut scores = loop {
        let mut tallies = (0..threads).map(|_| Tally::new(&scorer)).collect_vec();
        fine_counts.visit((&places, wells.len()), &mut tallies, |tally, feature, counts| {
            tally.add(&scorer, feature, counts)
        })?;
        let tally = tallies.into_iter().reduce(Tally::merge).unwrap_or_else(|| Tally::new(&scorer));
        match scorer.refined(&tally) {
            Some(refined) => scorer = refined,
            None => break scorer.scores(&tally),
        }
    };

    drop(fine_counts);

    let counts = CellCounts::fit(&wells, method);
    let count = |rows: &Vec<usize>| counts.test(rows.iter().filter_map(|&row| Some(&wells[places[row]?])));
    let cell_counts = treatments.wells.iter().map(count).collect_vec();
    let calls = calls(std::mem::take(&mut scores.treatments), cell_counts, treatments.mixtures(&stored.wells)?);
    let findings = Findings { stored, settings, rows, wells, counts, scores, treatments, calls };
    Ok(Hits {
        tables: findings.tables()?,
        replicate_agreement: findings.replicate_agreement(),
        summary: findings.summary(),
        warnings: findings.warnings(),
    })
}

fn describe_wells(stored: &Stored, rows: &[usize], treatments: &Treatments) -> Result<Vec<Well>> {
    let facts = &stored.wells.facts;
    let mut treatment_of = vec![None; facts.len()];
    treatments
        .wells
        .iter()
        .enumerate()
        .for_each(|(treatment, rows)| rows.iter().for_each(|&row| treatment_of[row] = Some(treatment)));
    // The first column names the compound or the gene, whose doses or reagents often lie side by side.
    let mut families = (0..facts.len()).collect_vec();
    if let Some((_, values)) = treatments.columns.first() {
        let names = as_text(values)?;
        let named = names.iter().enumerate().filter_map(|(row, name)| Some((name?, row)));
        named.into_group_map().into_values().for_each(|rows| rows.iter().for_each(|&row| families[row] = rows[0]));
    }
    let describe = |&row: &usize| {
        let well = facts[row];
        Well {
            plate: well.plate,
            row: well.row,
            column: well.column,
            group: well.group.unwrap_or_default(),
            cells: well.cells,
            is_reference: well.is_reference,
            treatment: treatment_of[row],
            family: families[row],
        }
    };
    Ok(rows.iter().map(describe).collect())
}

fn calls(scores: Vec<TreatmentScore>, counts: Vec<Option<CellCount>>, mixtures: Vec<Vec<&str>>) -> Vec<Call<'_>> {
    let q_values = benjamini_hochberg_of_some(scores.iter().map(|treatment| treatment.score.p_value.ok()));
    let count_q_values = benjamini_hochberg_of_some(counts.iter().map(|count| count.and_then(|count| count.p_value)));
    let calls = izip!(0.., scores, q_values, counts, count_q_values, mixtures).map(
        |(treatment, score, q_value, count, count_q_value, differs_in)| {
            let is_toxic = count.is_some_and(|count| count.is_mostly_depleted)
                && count_q_value.is_some_and(|q_value| q_value < RATE);
            Call { treatment, score, q_value, count, is_toxic, differs_in }
        },
    );
    // The p-values of strong hits level off, so their scores order them.
    let strength = |call: &Call| call.score.score.score.unwrap_or(f64::NEG_INFINITY);
    let rank = |call: &Call| (!call.has_changed(), !call.is_hit());
    calls.sorted_by(|a, b| rank(a).cmp(&rank(b)).then(strength(b).total_cmp(&strength(a)))).collect()
}

impl Findings<'_> {
    fn replicate_agreement(&self) -> Vec<Option<f64>> {
        let mut has_changed = vec![false; self.calls.len()];
        self.calls.iter().for_each(|call| has_changed[call.treatment] = call.has_changed());
        let mut plates = vec![Vec::new(); self.stored.wells.plates.len()];
        for (well, similarity) in self.wells.iter().zip(&self.scores.replicate_similarities) {
            plates[well.plate]
                .extend(similarity.filter(|_| well.treatment.is_some_and(|treatment| has_changed[treatment])));
        }
        plates.into_iter().map(median).collect()
    }

    fn summary(&self) -> HitSummary {
        let count = |is: fn(&Call) -> bool| self.calls.iter().filter(|call| is(call)).count();
        HitSummary {
            treatments: self.calls.len(),
            hits: self
                .calls
                .iter()
                .filter(|call| call.is_hit())
                .map(|call| self.treatments.names[call.treatment].clone())
                .collect(),
            toxic: count(|call| call.is_toxic),
            possible_position_effects: count(|call| call.is_possible_position_effect()),
            untested: count(|call| call.q_value.is_none()),
        }
    }
}
