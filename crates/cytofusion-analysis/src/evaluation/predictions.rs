//! A mechanism for each treatment that has none, from its nearest annotated neighbours.

use arrow::array::{Float64Array, RecordBatch, StringArray};
use cytofusion_core::Result;
use cytofusion_stats::Directions;
use cytofusion_store::tables::{batch, optional, required};
use itertools::Itertools;
use rayon::prelude::*;

use super::items::Items;
use super::search::BLOCK;
use crate::profiles::LoadedProfiles;

const NEIGHBOURS: usize = 3;

pub(super) fn table(profiles: &LoadedProfiles, items: &Items, columns: &[usize]) -> Result<RecordBatch> {
    let treatments = &items.treatments;
    let class = |treatment: usize| {
        items.labels.of_wells[treatments.wells[treatment][0]].map(|class| &items.labels.classes[class])
    };
    // The treatments without a class come first.
    let order = (0..treatments.names.len()).sorted_by_key(|&treatment| class(treatment).is_some()).collect_vec();
    let mut nearest: Vec<Vec<(f32, usize)>> =
        vec![Vec::new(); order.partition_point(|&treatment| class(treatment).is_none())];
    let unknown = nearest.len();
    if unknown > 0 {
        let has_replicates = treatments.wells.iter().any(|wells| wells.len() > 1);
        let medians = has_replicates.then(|| profiles.medians(columns, &treatments.wells));
        let directions = match &medians {
            Some(medians) => Directions::new(&medians.iter().map(Vec::as_slice).collect_vec(), &order),
            None => Directions::new(
                &profiles.values(columns),
                &order.iter().map(|&treatment| profiles.place(treatments.wells[treatment][0])).collect_vec(),
            ),
        };
        nearest.par_chunks_mut(BLOCK).enumerate().for_each(|(block, nearest)| {
            directions.compare(block * BLOCK..block * BLOCK + nearest.len(), |item, other, similarity| {
                let nearest = &mut nearest[item - block * BLOCK];
                if other >= unknown && nearest.get(NEIGHBOURS - 1).is_none_or(|last| similarity > last.0) {
                    nearest.insert(nearest.partition_point(|known| known.0 >= similarity), (similarity, order[other]));
                    nearest.truncate(NEIGHBOURS);
                }
            });
        });
    }

    let similarity = |nearest: &[(f32, usize)]| nearest.first().map(|first| (f64::from(first.0) * 1e4).round() / 1e4);
    let rows = order
        .iter()
        .zip(&nearest)
        .sorted_by(|a, b| similarity(b.1).unwrap_or(-2.0).total_cmp(&similarity(a.1).unwrap_or(-2.0)))
        .collect_vec();
    let describe = |&(similarity, other): &(f32, usize)| {
        format!("{} ({}, {similarity:.2})", treatments.names[other], class(other).map_or("", String::as_str))
    };
    batch([
        required("treatment", StringArray::from_iter_values(rows.iter().map(|row| &treatments.names[*row.0]))),
        optional("predicted", rows.iter().map(|row| class(row.1.first()?.1)).collect::<StringArray>()),
        optional("similarity", rows.iter().map(|row| similarity(row.1)).collect::<Float64Array>()),
        required(
            "nearest",
            StringArray::from_iter_values(rows.iter().map(|row| row.1.iter().map(describe).join("; "))),
        ),
    ])
}
