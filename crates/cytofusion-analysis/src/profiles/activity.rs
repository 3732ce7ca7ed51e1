//! Whether each treatment's wells are more like each other than like the controls.

use std::collections::HashSet;

use arrow::array::{Array, RecordBatch, StringArray};
use cytofusion_core::settings::{Settings, switch, value};
use cytofusion_core::{Error, Resources, Result, counted};
use cytofusion_io::as_text;
use cytofusion_stats::plate_model::PositionDoubt;
use cytofusion_stats::retrieval::Precision;
use cytofusion_stats::{median, places_at_random};
use cytofusion_store::tables::{TableBuilder, Wells};
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::consistency::consistency;
use super::directions::SpooledDirections;
use super::kind::KindOptions;
use super::matrix::Matrix;
use super::options::Preparation;
use super::position::{position_doubts, position_warning};
use super::prepared::{Account, PreparedProfiles, Purpose};
use super::retrieval::Retrieval;
use super::source::ProfileSource;
use crate::design::treatments::Treatments;

/// About this many wells are compared with the controls at once.
const BLOCK: usize = 256;

/// The most wells of one treatment whose precisions are averaged. The mean of so many is good to about 0.01, and each
/// costs a comparison with all the others.
const MAX_QUERIES: usize = 1000;

cytofusion_core::settings! {
    /// Which wells count as replicates, and as their controls.
    pub struct ActivityOptions {
        /// Count two wells as replicates only if they differ in each of these columns: plate, well, or one of yours
        replicates_differ_in: Vec<String>, value("COLUMNS").with_commas();
        /// Rank replicates only among the controls of their own plates [default: all controls]
        own_plates: bool, switch();
        /// The same seed draws the same random rankings for the p-values
        seed: u64 = 1, value("N");
    }
}

/// How well treatments can be told from the controls.
#[derive(Debug)]
pub struct Activity {
    /// A row for each `treatment`, the most active first.
    pub treatments: RecordBatch,
    /// With a label: a row for each of its values, with how well the treatments that share it retrieve each other.
    pub labels: Option<RecordBatch>,
    /// What was done to the wells and the columns.
    pub account: Account,
}

/// What one treatment's wells show.
#[derive(Default)]
pub(super) struct TreatmentActivity {
    pub queries: Vec<Precision>,
    correlation: Option<f64>,
}

/// Ranks wells among their replicates and the controls.
pub(super) struct Ranking<'a> {
    wells: &'a Wells,
    matrix: &'a Matrix,
    directions: SpooledDirections,
    /// The places of the controls in the matrix, and their rows.
    controls: Vec<usize>,
    control_rows: Vec<f32>,
    differ_in: Vec<StringArray>,
    own_plates: bool,
    seed: u64,
}

/// The treatments of the wells in `matrix` that are no negative controls.
pub(super) fn treatments_of(source: &ProfileSource, matrix: &Matrix, columns: &[String]) -> Result<Treatments> {
    let wells = source.wells();
    let treated = matrix.rows.iter().copied().filter(|&well| !(wells[well].is_control && wells[well].is_reference));
    Treatments::of(wells, treated, source.treatment_or(columns))
}

/// Tests the treatments that `columns` make, or else those of the source.
pub fn activity(
    source: &ProfileSource,
    preparation: &Preparation,
    kind: &KindOptions,
    columns: &[String],
    options: &ActivityOptions,
    resources: &Resources,
) -> Result<Activity> {
    options.check()?;
    if columns.is_empty() && source.treatment.is_empty() {
        return Err(Error::usage("activity compares replicates, and none were named")
            .detail("add --treatment with the columns whose values make them"));
    }
    let prepared =
        PreparedProfiles::new(source, preparation, kind, source.treatment_or(columns), Purpose::Ranking, resources)?;
    let wells = source.wells();
    let matrix = &prepared.matrix;
    let mut account = prepared.account()?;
    let treatments = treatments_of(source, matrix, columns)?;
    let ranking = Ranking::new(wells, &prepared, options, resources)?;
    let found = ranking.rank(&treatments)?;
    let retrievals = Retrieval::all(&found.iter().map(|found| &found.queries[..]).collect_vec(), options.seed);
    let relative_cells = relative_cells(source);
    let is_active = retrievals.iter().map(Retrieval::is_significant).collect_vec();
    let doubts = position_doubts(source, matrix, &treatments, &is_active, columns, resources)?;
    account.warnings.extend(position_warning(&doubts, &is_active));
    let strength = |&treatment: &usize| retrievals[treatment].mean.unwrap_or(-1.0);
    let order = (0..found.len()).sorted_by(|a, b| strength(b).total_cmp(&strength(a))).collect_vec();
    let table = TableBuilder::of(&order)
        .text("treatment", |&one| Some(&treatments.names[one]))
        .count("wells", |&one| Some(treatments.wells[one].len()))
        .number("mean_average_precision", |&one| retrievals[one].mean)
        .number("p_value", |&one| retrievals[one].p_value)
        .number("q_value", |&one| retrievals[one].q_value)
        .flag("is_active", |&one| retrievals[one].is_significant())
        .number("replicate_correlation", |&one| found[one].correlation)
        .number("relative_cells", |&one| median(treatments.wells[one].iter().map(|&well| relative_cells[well])))
        .text("reason", |&one| {
            found[one].queries.is_empty().then_some("no replicates, or no controls to rank them among")
        })
        .flag("possible_position_effect", |&one| doubts[one].is_some())
        .text("remark", |&one| doubts[one].map(PositionDoubt::describe))
        .taken(treatments.own_columns(), |&one| treatments.wells[one][0])?;
    let labels = kind
        .label
        .as_ref()
        .map(|label| consistency(wells, matrix, &treatments, label, options.seed, resources))
        .transpose()?;
    Ok(Activity { treatments: table.finish()?, labels, account })
}

/// Each well's cells as a share of its group's median control's; NaN where they are not known.
fn relative_cells(source: &ProfileSource) -> Vec<f64> {
    let wells = &source.wells().facts;
    let counts = &source.cell_counts;
    let cells = |well: usize| if counts.is_valid(well) { counts.value(well) as f64 } else { f64::NAN };
    let controls = (0..wells.len())
        .filter(|&well| wells[well].is_reference)
        .into_grouping_map_by(|&well| wells[well].group)
        .collect::<Vec<_>>();
    let usual: std::collections::HashMap<_, _> =
        controls.into_iter().map(|(group, own)| (group, median(own.into_iter().map(cells)))).collect();
    (0..wells.len())
        .map(|well| cells(well) / usual.get(&wells[well].group).copied().flatten().unwrap_or(f64::NAN))
        .collect()
}

impl<'a> Ranking<'a> {
    pub fn new(
        wells: &'a Wells,
        prepared: &'a PreparedProfiles,
        options: &ActivityOptions,
        resources: &Resources,
    ) -> Result<Self> {
        let matrix = &prepared.matrix;
        let directions = SpooledDirections::of(matrix, &resources.cancellation)?;
        let is_control = |&place: &usize| wells[matrix.rows[place]].is_reference && directions.has_direction(place);
        let controls = (0..matrix.rows.len())
            .filter(is_control)
            .filter(|place| prepared.spent_controls.binary_search(place).is_err())
            .collect_vec();
        if controls.is_empty() {
            return Err(Error::usage("no control well has a profile").detail("check --controls and --min-cells"));
        }
        let bytes = size_of::<f32>()
            * (controls.len() * matrix.width() + 2 * resources.threads() * BLOCK * (controls.len() + matrix.width()));
        resources.require_room(
            format!("{} of {}", counted(controls.len(), "control"), counted(matrix.width(), "column")),
            bytes as u64,
        )?;
        let column = |name: &String| Ok(as_text(wells.find("--replicates-differ-in", name)?.1)?);
        let differ_in = options.replicates_differ_in.iter().map(column).collect::<Result<_>>()?;
        Ok(Self {
            wells,
            matrix,
            control_rows: directions.read(&controls)?,
            directions,
            controls,
            differ_in,
            own_plates: options.own_plates,
            seed: options.seed,
        })
    }

    /// The length of each control's profile.
    pub fn control_lengths(&self) -> impl Iterator<Item = f64> {
        self.controls.iter().map(|&place| self.directions.lengths[place])
    }

    pub fn rank(&self, treatments: &Treatments) -> Result<Vec<TreatmentActivity>> {
        let places = |wells: &Vec<usize>| {
            let places =
                wells.iter().map(|&well| self.matrix.place(well)).filter(|&place| self.directions.has_direction(place));
            Some(places.collect_vec()).filter(|places| places.len() > 1).unwrap_or_default()
        };
        let sets = treatments.wells.iter().map(places).collect_vec();
        let mut taken = 0;
        let batches = sets.chunk_by(|set, _| {
            taken = if taken + set.len() < BLOCK { taken + set.len() } else { 0 };
            taken > 0 || set.is_empty()
        });
        let found: Vec<Vec<TreatmentActivity>> =
            batches.collect_vec().into_par_iter().map(|sets| self.rank_together(sets)).collect::<Result<_>>()?;
        Ok(found.into_iter().flatten().collect())
    }

    /// Ranks a few treatments, whose wells are compared with the controls in one product.
    fn rank_together(&self, sets: &[Vec<usize>]) -> Result<Vec<TreatmentActivity>> {
        let width = self.directions.width;
        let rows = self.directions.read(&sets.concat())?;
        let mut rest = rows.as_slice();
        let mut own_rows = Vec::new();
        own_rows.extend(sets.iter().map(|set| rest.split_off(..set.len() * width).unwrap_or_default()));
        let queries = sets.iter().map(|set| places_at_random(set.len(), MAX_QUERIES, self.seed)).collect_vec();
        let query_rows = own_rows
            .iter()
            .zip(&queries)
            .flat_map(|(own, queries)| queries.iter().map(|query| &own[query * width..][..width]));
        let query_rows = query_rows.collect_vec().concat();
        let of_blocks =
            query_rows.chunks(2 * BLOCK * width).map(|queries| self.directions.cosines(queries, &self.control_rows));
        let mut with_controls =
            of_blocks.flat_map(|cosines| cosines.chunks(self.controls.len()).map(<[f32]>::to_vec).collect_vec());
        Ok(izip!(sets, own_rows, &queries)
            .map(|(set, own, queries)| self.rank_set(set, own, queries, &mut with_controls))
            .collect())
    }

    /// Ranks the wells at the places `queries` of a `set` whose `rows` are given. `with_controls` has each one's
    /// cosines.
    fn rank_set(
        &self,
        set: &[usize],
        rows: &[f32],
        queries: &[usize],
        with_controls: impl Iterator<Item = Vec<f32>>,
    ) -> TreatmentActivity {
        let row = |member: usize| &rows[member * self.directions.width..][..self.directions.width];
        let well = |place: usize| &self.wells[self.matrix.rows[place]];
        let members: HashSet<usize> = set.iter().copied().collect();
        let plates: HashSet<usize> = set.iter().map(|&place| well(place).plate).collect();
        let is_negative = |control: &usize| {
            !members.contains(control) && (!self.own_plates || plates.contains(&well(*control).plate))
        };

        let mut found = TreatmentActivity::default();
        let mut correlations = Vec::new();
        for (&query, mut negatives) in queries.iter().zip(with_controls) {
            let place = set[query];
            if self.own_plates || well(place).is_reference {
                let mut controls = self.controls.iter();
                negatives.retain(|_| controls.next().is_some_and(is_negative));
            }
            let mut positives = Vec::with_capacity(set.len());
            for (member, &other) in set.iter().enumerate().filter(|&(_, &other)| self.are_replicates(place, other)) {
                let cosine = cytofusion_stats::dot(row(query), row(member)) as f32;
                positives.push(cosine);
                if other > place && queries.binary_search(&member).is_ok() {
                    correlations.push(self.directions.correlation(place, other, cosine));
                }
            }
            found.queries.extend(Precision::of(positives, &negatives));
        }
        TreatmentActivity { correlation: median(correlations), ..found }
    }

    fn are_replicates(&self, a: usize, b: usize) -> bool {
        a != b
            && self.differ_in.iter().all(|texts| texts.value(self.matrix.rows[a]) != texts.value(self.matrix.rows[b]))
    }
}
