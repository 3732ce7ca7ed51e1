//! Finds a unit's bad imaging fields from a few features, which are read first. Every feature is then counted in those
//! fields too, so that the analysis can leave them out.

use std::collections::BTreeMap;
use std::ops::Range;

use cytofusion_core::{Result, Spool};
use cytofusion_io::Field;
use cytofusion_stats::fields::{self, BadField, FieldCounter};
use cytofusion_store::tables::WellRows;
use itertools::Itertools;

use super::block::Feature;
use super::unit::Unit;

/// The *candidates*, which are the imaging fields of a unit that can be judged. A spool (a temporary store) keeps their
/// counts until the bad ones are known.
pub(super) struct JudgedFields {
    /// The candidates, as places among the unit's fields, in order of well.
    fields: Vec<usize>,
    /// Each well that has candidates, with the range of each candidate's cells within the well.
    wells: Vec<(usize, Vec<Range<usize>>)>,
    counts: Spool,
}

/// What some features show of the candidates, which are the fields that can be judged.
#[derive(Default)]
pub(super) struct Evidence {
    features: Vec<FeatureEvidence>,
}

struct FeatureEvidence {
    /// For each candidate, how its cells rank among the controls.
    ranks: Vec<f32>,
    /// Where the spool has the counts of all candidates, one after another.
    start: u64,
    /// The number of counts that a field has, by control group.
    bins: BTreeMap<usize, usize>,
    /// The number and the sum of the values in each of the unit's fields. It is empty if there are no candidates.
    totals: Vec<(u64, f64)>,
}

/// The fields of a unit that are set aside, in order of well.
#[derive(Default)]
pub(super) struct BadFields(Vec<FoundField>);

struct FoundField {
    /// The field's place among the candidates.
    candidate: usize,
    /// The place of its plate among the unit's.
    plate: usize,
    field: Field,
    distance: f64,
}

impl JudgedFields {
    pub fn of(unit: &Unit) -> Self {
        let all = unit.order.fields();
        let is_usable = |field: &Field| {
            fields::CELLS.contains(&field.cells.len()) && unit.job.design.wells[field.well].group.is_some()
        };
        let usable = all.iter().positions(is_usable).collect_vec();
        let by_well = usable.chunk_by(|&a, &b| all[a].well == all[b].well);
        let judged = by_well.filter(|fields| fields.len() >= fields::MIN_FIELDS);
        let in_well = |fields: &[usize]| {
            let well = all[fields[0]].well;
            let start = unit.order.cells_of(all[fields[0]].well).start;
            (well, fields.iter().map(|&field| all[field].cells.start - start..all[field].cells.end - start).collect())
        };
        let wells = judged.clone().map(in_well).collect();
        Self { fields: judged.flatten().copied().collect(), wells, counts: Spool::new(unit.job.scratch()) }
    }

    fn all<'a>(&'a self, unit: &'a Unit) -> impl Iterator<Item = &'a Field> {
        self.fields.iter().map(|&field| &unit.order.fields()[field])
    }
}

impl Evidence {
    pub fn add(&mut self, unit: &Unit, candidates: &JudgedFields, feature: &Feature) -> Result<()> {
        let counters: BTreeMap<usize, FieldCounter> =
            feature.references.iter().map(|(&group, reference)| (group, FieldCounter::new(reference))).collect();
        let mut counts = Vec::new();
        let mut ranks = Vec::with_capacity(candidates.fields.len());
        for (well, fields) in &candidates.wells {
            match unit.job.design.wells[*well].group.and_then(|group| counters.get(&group)) {
                Some(counter) => counter.count(feature.of_well(*well), fields, &mut counts, &mut ranks),
                None => ranks.resize(ranks.len() + fields.len(), f32::NAN),
            }
        }
        let bins = counters.iter().map(|(&group, counter)| (group, counter.bins())).collect();
        let fields = unit.order.fields().iter().filter(|_| !candidates.fields.is_empty());
        let totals = fields.map(|field| feature.values().slice(field.cells.clone()).total()).collect();
        self.features.push(FeatureEvidence { ranks, start: candidates.counts.append(&counts)?, bins, totals });
        Ok(())
    }

    /// Appends the evidence of the next block's features.
    pub fn merge(&mut self, next: Self) {
        self.features.extend(next.features);
    }

    pub fn bad_fields(&self, unit: &Unit, candidates: &JudgedFields) -> BadFields {
        let all = candidates.all(unit).collect_vec();
        let mut found = Vec::new();
        for (plate, &number) in unit.plates.iter().enumerate().sorted_by_key(|&(_, number)| number) {
            let wells = &unit.job.design.screen.plates[number].wells;
            let [first, end] = [wells.start, wells.end].map(|well| all.partition_point(|field| field.well < well));
            let ranks = self.features.iter().map(|feature| &feature.ranks[first..end]).collect_vec();
            let cells = all[first..end].iter().map(|field| field.cells.len()).collect_vec();
            let lengths = all[first..end].chunk_by(|a, b| a.well == b.well).map(<[_]>::len);
            let of_wells = lengths.scan(0, |start, length| Some(std::mem::replace(start, *start + length)..*start));
            for BadField { field, distance } in fields::find_bad(&ranks, &cells, &of_wells.collect_vec()) {
                found.push(FoundField { candidate: first + field, plate, field: all[first + field].clone(), distance });
            }
        }
        BadFields(found)
    }

    /// The counts of the evidence's features in the bad fields, for each plate of the unit.
    pub fn bad_field_rows(&self, unit: &Unit, candidates: &JudgedFields, bad: &BadFields) -> Result<Vec<WellRows>> {
        let mut rows = unit.plates.iter().map(|_| WellRows::default()).collect_vec();
        for (feature, in_block) in self.features.iter().zip(0..).filter(|_| !bad.0.is_empty()) {
            let bins =
                |field: &Field| unit.job.design.wells[field.well].group.and_then(|group| feature.bins.get(&group));
            let mut starts = vec![0];
            candidates.all(unit).for_each(|field| starts.push(starts[starts.len() - 1] + bins(field).unwrap_or(&0)));
            let mut spilled = vec![0_u16; starts[starts.len() - 1]];
            candidates.counts.read(feature.start, &mut spilled)?;
            bad.add_rows(
                unit,
                in_block,
                &mut rows,
                |field| feature.totals[field],
                |found, counts| {
                    let record = &spilled[starts[found.candidate]..starts[found.candidate + 1]];
                    counts.extend(record.iter().map(|&count| u64::from(count)));
                },
            );
        }
        Ok(rows)
    }
}

impl BadFields {
    /// The bad fields, each with its distance from the rest of its well.
    pub fn fields(&self) -> impl Iterator<Item = (&Field, f64)> + Clone {
        self.0.iter().map(|bad| (&bad.field, bad.distance))
    }

    /// Adds a feature's counts in the bad fields to the `rows` of each plate.
    pub fn count(&self, unit: &Unit, feature: &Feature, in_block: u16, rows: &mut [WellRows]) {
        let total = |field: usize| feature.values().slice(unit.order.fields()[field].cells.clone()).total();
        self.add_rows(unit, in_block, rows, total, |FoundField { field, .. }, counts| {
            if let Some(reference) = feature.reference_of(field.well) {
                reference.count_finely(feature.values().slice(field.cells.clone()), counts);
            }
        });
    }

    /// Adds one feature's row for each well that has bad fields. `total` gives the cells and the sum of one of the
    /// unit's fields, and `count` gives a bad field's fine counts.
    fn add_rows(
        &self,
        unit: &Unit,
        in_block: u16,
        rows: &mut [WellRows],
        total: impl Fn(usize) -> (u64, f64),
        count: impl Fn(&FoundField, &mut Vec<u64>),
    ) {
        let mut counts = Vec::new();
        let mut totals = Vec::new();
        for of_well in self.0.chunk_by(|a, b| a.field.well == b.field.well) {
            totals.clear();
            for bad in of_well {
                counts.clear();
                count(bad, &mut counts);
                totals.resize(counts.len(), 0);
                totals.iter_mut().zip(&counts).for_each(|(total, count)| *total += count);
            }
            let FoundField { plate, field, .. } = &of_well[0];
            let in_plate = field.well - unit.job.design.screen.plates[unit.plates[*plate]].wells.start;
            let first = unit.order.fields().partition_point(|other| other.well < field.well);
            let is_sound = |(_, field): &(usize, &Field)| of_well.iter().all(|bad| bad.field.cells != field.cells);
            let sound = (first..).zip(unit.order.fields_of(field.well)).filter(is_sound).map(|(place, _)| total(place));
            let (cells, sum) = sound.fold((0, 0.0), |(cells, sum), more| (cells + more.0, sum + more.1));
            rows[*plate].push_bad_fields(in_plate as u16, in_block, &totals, sum / cells as f64);
        }
    }
}
