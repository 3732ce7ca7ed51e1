//! Each treatment's nearest others, and the hits in clusters.

use std::collections::{HashMap, HashSet};

use arrow::array::RecordBatch;
use cytofusion_core::settings::{Settings, value};
use cytofusion_core::{Resources, Result, Warning, counted};
use cytofusion_stats::quantile;
use cytofusion_store::tables::TableBuilder;
use itertools::Itertools;
use rayon::prelude::*;

use super::activity::{ActivityOptions, Ranking, treatments_of};
use super::directions::SpooledDirections;
use super::kind::KindOptions;
use super::matrix::Matrix;

use super::clusters::{Clusters, DEFAULT_MIN_SIMILARITY, MAX_MARKERS, rounded};
use super::options::Preparation;
use super::prepared::{Account, PreparedProfiles, Purpose};
use super::retrieval::Retrieval;
use super::source::ProfileSource;
use crate::design::treatments::Treatments;

/// This many treatments are compared with as many others at once.
const BLOCK: usize = 1024;

/// The memory that a well takes, with its treatment and its row of the results.
const WELL_BYTES: usize = 700;

/// The most hits that are clustered, since that holds all their similarities.
const MAX_CLUSTERED: usize = 4000;

cytofusion_core::settings! {
    /// How many neighbours to find, and how close a cluster is.
    pub struct SimilarOptions {
        /// How many nearest others to list for each treatment
        neighbours: usize = 5, value("N").aliases(&["neighbors"]).range(1.0..=1000.0);
        /// Join clusters while their members are at least this similar on average
        min_similarity: f64 = DEFAULT_MIN_SIMILARITY, value("COSINE").range(-1.0..=1.0);
    }
}

/// Which treatments are alike.
#[derive(Debug)]
pub struct Similar {
    /// A row for each `treatment` and `rank`: its `neighbour`, and their cosine `similarity`.
    pub neighbours: RecordBatch,
    /// A row for each hit: its `cluster`, its place on a map, and the `markers` of its cluster.
    pub clusters: RecordBatch,
    /// What was done to the wells and the columns.
    pub account: Account,
}

/// Compares the median profiles of the treatments that `columns` make, or else of those of the source.
pub fn similar(
    source: &ProfileSource,
    preparation: &Preparation,
    kind: &KindOptions,
    columns: &[String],
    options: &SimilarOptions,
    resources: &Resources,
) -> Result<Similar> {
    options.check()?;
    let prepared =
        PreparedProfiles::new(source, preparation, kind, source.treatment_or(columns), Purpose::Ranking, resources)?;
    let treatments = treatments_of(source, &prepared.matrix, columns)?;
    let mut account = prepared.account()?;
    let medians = prepared.matrix.medians(&treatments.wells)?;
    let directions = SpooledDirections::of(&medians, &resources.cancellation)?;

    let mut hits = hits(source, &prepared, &treatments, &directions, resources)?;
    hits.retain(|&hit| directions.has_direction(hit));
    let is_hit: HashSet<usize> = hits.iter().copied().collect();
    if hits.len() > MAX_CLUSTERED {
        account.warnings.push(Warning::new(format!(
            "of {}, the strongest {MAX_CLUSTERED} are clustered",
            counted(hits.len(), "hit")
        )));
        hits = hits
            .into_iter()
            .k_largest_by(MAX_CLUSTERED, |&a, &b| directions.lengths[a].total_cmp(&directions.lengths[b]))
            .sorted()
            .collect();
    }
    // The hits' similarities and half as many distances, and two copies of their profiles.
    let clustering = hits.len() * (6 * hits.len() + 8 * medians.width());
    let searching = 4 * resources.threads() * BLOCK * (BLOCK + 2 * medians.width());
    let bytes = clustering + searching + WELL_BYTES * source.wells().facts.len();
    resources.require_room(
        format!("clustering {}", counted(hits.len(), "hit")),
        (bytes + 64 * options.neighbours * treatments.names.len()) as u64,
    )?;
    let (clusters, cluster_of) = clusters(&hits, &medians, &directions, &treatments, options.min_similarity)?;

    let nearest = nearest(&directions, options.neighbours)?;
    let rows = nearest
        .iter()
        .flat_map(|(own, others)| others.iter().zip(1..).map(|(&(cosine, other), rank)| (*own, rank, other, cosine)))
        .collect_vec();
    let neighbours = TableBuilder::of(&rows)
        .text("treatment", |row| Some(&treatments.names[row.0]))
        .count("rank", |row| Some(row.1))
        .text("neighbour", |row| Some(&treatments.names[row.2]))
        .number("similarity", |row| Some(rounded(row.3.into())))
        .flag("is_hit", |row| is_hit.contains(&row.0))
        .count("cluster", |row| cluster_of.get(&row.0).copied());
    Ok(Similar { neighbours: neighbours.finish()?, clusters, account })
}

/// Cosines with the places of their treatments, the nearest first.
type NearestTreatments = Vec<(f32, usize)>;

/// For each treatment that has a direction, its `count` nearest.
fn nearest(directions: &SpooledDirections, count: usize) -> Result<Vec<(usize, NearestTreatments)>> {
    let usable = (0..directions.lengths.len()).filter(|&place| directions.has_direction(place)).collect_vec();
    let of_block = |queries: &[usize]| {
        let own = directions.read(queries)?;
        let mut nearest = queries.iter().map(|&query| (query, Vec::<(f32, usize)>::new())).collect_vec();
        for others in usable.chunks(BLOCK) {
            for ((query, best), cosines) in
                nearest.iter_mut().zip(directions.cosines(&own, &directions.read(others)?).chunks(others.len()))
            {
                let mut least = best.get(count - 1).map_or(f32::MIN, |last| last.0);
                for (&other, &cosine) in others.iter().zip(cosines) {
                    if cosine > least && other != *query {
                        best.insert(best.partition_point(|known| known.0 >= cosine), (cosine, other));
                        best.truncate(count);
                        least = best.get(count - 1).map_or(f32::MIN, |last| last.0);
                    }
                }
            }
        }
        Ok(nearest)
    };
    let blocks: Vec<Vec<_>> = usable.par_chunks(BLOCK).map(of_block).collect::<Result<_>>()?;
    Ok(blocks.into_iter().flatten().collect())
}

/// The treatments to cluster: a run's hits, if they are of these treatments. Otherwise those that are active, or that
/// have no replicates and lie farther out than nearly all controls. Without controls, all.
fn hits(
    source: &ProfileSource,
    prepared: &PreparedProfiles,
    treatments: &Treatments,
    medians: &SpooledDirections,
    resources: &Resources,
) -> Result<Vec<usize>> {
    let all = 0..treatments.names.len();
    if let Some(stored) = source.stored() {
        let calls = stored.files.read("hits")?;
        let names = calls.texts("treatment")?;
        let q_values = calls.numbers::<arrow::datatypes::Float64Type>("q_value")?;
        let q_values: HashMap<&str, Option<f64>> = names.iter().flatten().zip(&q_values).collect();
        if let Some(q_values) =
            treatments.names.iter().map(|name| q_values.get(name.as_str())).collect::<Option<Vec<_>>>()
        {
            return Ok(all
                .filter(|&one| q_values[one].is_some_and(|q_value| q_value < cytofusion_stats::FALSE_DISCOVERY_RATE))
                .collect());
        }
    }
    if !prepared.matrix.rows.iter().any(|&well| source.wells()[well].is_reference) {
        return Ok(all.collect());
    }
    let options = ActivityOptions::default();
    let ranking = Ranking::new(source.wells(), prepared, &options, resources)?;
    let retrievals =
        Retrieval::all(&ranking.rank(treatments)?.iter().map(|found| &found.queries[..]).collect_vec(), options.seed);
    // The controls set their own centre and scale, so other inactive wells lie a little farther out.
    let reach = 1.25 * quantile(ranking.control_lengths(), 0.95).unwrap_or(0.0);
    Ok(all
        .filter(|&one| {
            retrievals[one].is_significant() || (retrievals[one].mean.is_none() && medians.lengths[one] > reach)
        })
        .collect())
}

/// The table of clusters, and each hit's cluster.
fn clusters(
    hits: &[usize],
    medians: &Matrix,
    directions: &SpooledDirections,
    treatments: &Treatments,
    min_similarity: f64,
) -> Result<(RecordBatch, HashMap<usize, usize>)> {
    let width = medians.width();
    let rows = directions.read(hits)?;
    let clusters = Clusters::of(&rows, width, min_similarity, None);
    let members = (0..hits.len()).into_group_map_by(|&hit| clusters.numbers[hit]);
    let markers = |members: &Vec<usize>| {
        let mut sums = vec![0.0; width];
        members.iter().for_each(|hit| sums.iter_mut().zip(&rows[hit * width..]).for_each(|(sum, value)| *sum += value));
        let largest =
            (0..width).k_largest_by(MAX_MARKERS, |&a, &b| f32::abs(sums[a]).total_cmp(&sums[b].abs())).collect_vec();
        let clear = largest.iter().filter(|&&column| sums[column].abs() >= sums[largest[0]].abs() / 4.0);
        clear
            .map(|&column| {
                format!("{} {}", medians.columns[column].name, if sums[column] > 0.0 { "up" } else { "down" })
            })
            .join("; ")
    };
    let markers: HashMap<usize, String> =
        members.iter().map(|(&cluster, members)| (cluster, markers(members))).collect();
    let table = TableBuilder::of(&clusters.order).text("treatment", |&hit| Some(&treatments.names[hits[hit]]));
    let table = clusters.describe(table).text("markers", |&hit| markers.get(&clusters.numbers[hit]));
    let table = table.taken(treatments.own_columns(), |&hit| treatments.wells[hits[hit]][0])?;
    Ok((table.finish()?, hits.iter().copied().zip(clusters.numbers.iter().copied()).collect()))
}
