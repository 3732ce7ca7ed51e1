//! Whether the treatments that share a mechanism or a target are more like each other than like the rest.

use arrow::array::{Array, RecordBatch};
use cytofusion_core::{Error, Resources, Result, counted};
use cytofusion_io::as_text;
use cytofusion_stats::retrieval::Precision;
use cytofusion_store::tables::{TableBuilder, Wells};
use itertools::Itertools;
use rayon::prelude::*;

use super::classes::labels_in;
use super::directions::SpooledDirections;
use super::matrix::Matrix;
use super::retrieval::Retrieval;
use crate::design::treatments::Treatments;

const BLOCK: usize = 256;

/// A row for each value of `column`. A treatment may have several, with `|` between.
pub(super) fn consistency(
    wells: &Wells,
    matrix: &Matrix,
    treatments: &Treatments,
    column: &str,
    seed: u64,
    resources: &Resources,
) -> Result<RecordBatch> {
    let texts = as_text(wells.find("--label", column)?.1)?;
    let labels_of = |own: &Vec<usize>| {
        let all = own.iter().filter(|&&well| texts.is_valid(well)).flat_map(|&well| labels_in(texts.value(well)));
        all.sorted().dedup().collect_vec()
    };
    let labelled =
        treatments.wells.iter().map(|own| (own.clone(), labels_of(own))).filter(|(_, labels)| !labels.is_empty());
    let (sets, labels): (Vec<Vec<usize>>, Vec<Vec<&str>>) = labelled.unzip();
    let names = labels.iter().flatten().copied().sorted().dedup().collect_vec();
    if names.len() < 2 {
        return Err(Error::usage(format!("--label {column} has fewer than two values"))
            .detail("name a column with each treatment's mechanism or target"));
    }
    resources.require_room(
        format!("comparing {}", counted(sets.len(), "treatment")),
        (4 * sets.len() * (matrix.width() + resources.threads() * BLOCK)) as u64,
    )?;
    let labels = labels
        .iter()
        .map(|own| own.iter().filter_map(|label| names.binary_search(label).ok()).collect_vec())
        .collect_vec();

    let directions = SpooledDirections::of(&matrix.medians(&sets)?, &resources.cancellation)?;
    let usable = (0..sets.len()).filter(|&set| directions.has_direction(set)).collect_vec();
    let rows = directions.read(&usable)?;
    let of_block = |(queries, own): (&[usize], &[f32])| {
        let mut found = Vec::new();
        for (&query, cosines) in queries.iter().zip(directions.cosines(own, &rows).chunks(usable.len())) {
            let others = || {
                usable
                    .iter()
                    .zip(cosines)
                    .filter(|&(&other, _)| other != query)
                    .map(|(&other, &cosine)| (&labels[other], cosine))
            };
            let unrelated = others().filter(|(theirs, _)| !theirs.iter().any(|label| labels[query].contains(label)));
            let negatives = unrelated.map(|(_, cosine)| cosine).collect_vec();
            for &label in &labels[query] {
                let positives = others().filter(|(theirs, _)| theirs.contains(&label)).map(|(_, cosine)| cosine);
                found.extend(Precision::of(positives.collect(), &negatives).map(|precision| (label, precision)));
            }
        }
        found
    };
    let found: Vec<(usize, Precision)> =
        usable.par_chunks(BLOCK).zip(rows.par_chunks(BLOCK * matrix.width())).flat_map_iter(of_block).collect();

    let queries = found.into_iter().into_group_map();
    let sizes = labels.iter().flatten().counts();
    let retrievals = Retrieval::all(
        &(0..names.len()).map(|label| queries.get(&label).map_or(&[][..], Vec::as_slice)).collect_vec(),
        seed,
    );
    let strength = |&label: &usize| retrievals[label].mean.unwrap_or(-1.0);
    let order = (0..names.len()).sorted_by(|a, b| strength(b).total_cmp(&strength(a))).collect_vec();
    TableBuilder::of(&order)
        .text("label", |&label| Some(names[label]))
        .count("treatments", |label| sizes.get(label).copied())
        .number("mean_average_precision", |&label| retrievals[label].mean)
        .number("p_value", |&label| retrievals[label].p_value)
        .number("q_value", |&label| retrievals[label].q_value)
        .flag("is_consistent", |&label| retrievals[label].is_significant())
        .finish()
}
