//! The table `hit_clusters`: the strongest hits, grouped by how alike their changes are.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::{ListArray, RecordBatch};
use arrow::datatypes::Float64Type;
use cytofusion_core::Result;
use cytofusion_store::tables::Table;
use itertools::Itertools;

use super::calls::Call;
use super::outcome::Outcome;
use crate::clusters::{Clusters, DEFAULT_MIN_SIMILARITY, MAX_MARKERS};

impl Outcome<'_> {
    /// `None` if fewer than two hits changed the cells.
    pub(super) fn hit_clusters(&self) -> Result<Option<RecordBatch>> {
        let known: HashMap<usize, &[f32]> =
            self.found.leading_changes.iter().map(|(unit, change)| (*unit, &change[..])).collect();
        // A gene has the change of its first reagent that agrees with the others.
        let change_of = |call: &Call| match &self.layout.reagents {
            None => known.get(&call.treatment),
            Some(reagents) => {
                let own = reagents.of_genes[call.treatment].clone().zip(&self.found.genes[call.treatment].agreeing);
                own.filter(|(_, agrees)| **agrees).find_map(|(reagent, _)| known.get(&reagent))
            }
        };
        let changed = self.calls.iter().filter(|call| call.has_changed());
        let (hits, changes): (Vec<&Call>, Vec<&[f32]>) =
            changed.filter_map(|call| Some((call, *change_of(call)?))).unzip();
        if hits.len() < 2 {
            return Ok(None);
        }

        let clusters = Clusters::of(&changes.concat(), changes[0].len(), DEFAULT_MIN_SIMILARITY);
        let members = (0..hits.len()).into_group_map_by(|&hit| clusters.numbers[hit]);
        let markers = |members: Vec<usize>| self.markers(members.into_iter().map(|hit| hits[hit]));
        let markers: HashMap<usize, String> =
            members.into_iter().map(|(cluster, members)| (cluster, markers(members))).collect();
        let similarities = |&hit: &usize| {
            Some(clusters.order.iter().map(|&other| Some(clusters.similarity(hit, other))).collect_vec())
        };
        let similarities = ListArray::from_iter_primitive::<Float64Type, _, _>(clusters.order.iter().map(similarities));
        let table = Table::of(&clusters.order)
            .text("treatment", |&hit| Some(&self.layout.treatments.names[hits[hit].treatment]));
        let table = clusters.describe(table).text("markers", |&hit| markers.get(&clusters.numbers[hit]));
        table.with("similarities", Arc::new(similarities)).finish().map(Some)
    }

    /// The movements that most of some hits have, the commonest and strongest first.
    fn markers<'b>(&self, hits: impl Iterator<Item = &'b Call<'b>>) -> String {
        let mut totals = BTreeMap::<(usize, &str), (usize, f64)>::new();
        for moved in hits.flat_map(|call| &call.score.movements) {
            let (count, size) = totals.entry((moved.feature, moved.change.name())).or_default();
            (*count, *size) = (*count + 1, *size + moved.z.abs());
        }
        let ranked = totals.into_iter().sorted_by(|(_, a), (_, b)| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
        ranked
            .take(MAX_MARKERS)
            .map(|((feature, change), _)| format!("{} {change}", self.layout.stored.features[feature]))
            .join("; ")
    }
}
