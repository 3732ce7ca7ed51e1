//! Turns each plate's counts into blocks of corrected profiles.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use itertools::Itertools;
use rayon::prelude::*;

use super::{Block, Blocks, ProfiledWell};
use crate::hits::method::Method;
use crate::hits::position::{self, Plate};
use crate::hits::profile::{BinScores, Coordinates, Profiles};
use crate::hits::rare_cells::RareCells;
use crate::hits::sketch::Sketch;
use crate::hits::source::{CountSource, SourceError};
use crate::hits::well::{TestedWell, WellRole, wells_of_plate};
use crate::quantiles::median_and_mad;

/// A plate in a pooled group is compared with its own controls if it has this many.
const MIN_OWN_CONTROLS: usize = 4;

/// Profiles are transposed and stored for this many wells at a time.
const WELLS_AT_ONCE: usize = 16;

/// The reference cells that all blocks of a control group share.
struct GroupReference {
    rare: Option<RareCells>,
    /// Each feature's counts of reference cells, if the group is on several plates.
    pooled: Option<Vec<Vec<u64>>>,
}

/// A block whose profiles are still being filled in, one feature at a time and from any thread.
struct PendingBlock<'a> {
    group: &'a GroupReference,
    profiles: Mutex<Profiles>,
    wells: Vec<usize>,
}

struct Reader<'a> {
    wells: &'a [TestedWell],
    method: Method,
    source: &'a dyn CountSource,
    reference: WellRole,
}

impl<'a> Blocks<'a> {
    /// Profiles every well, corrects the profiles for position, and stores them in `source`.
    pub fn read(wells: &'a [TestedWell], method: Method, source: &'a dyn CountSource) -> Result<Self, SourceError> {
        let reference = method.baselines.reference_role();
        let reader = Reader { wells, method, source, reference };
        let groups = reader.groups()?;
        let unusual_share = |well: &TestedWell| groups[&well.group].rare.as_ref()?.share(&well.outlier_counts);
        let mut blocks = Self {
            wells,
            coordinates: Coordinates { features: source.features() },
            all: Vec::new(),
            profiled_wells: vec![None; wells.len()],
            unusual_shares: wells.iter().map(unusual_share).collect(),
            source,
        };
        let plates = wells.iter().map(|well| well.plate).dedup().collect_vec();
        for plates in plates.chunks(source.plates_at_once().max(1)) {
            let read: Vec<_> =
                plates.par_iter().map(|&plate| reader.plate(plate, &groups)).collect::<Result<_, _>>()?;
            for (block, profiled_wells) in read.into_iter().flatten() {
                for (&well, profiled) in block.wells.iter().zip(profiled_wells) {
                    blocks.profiled_wells[well] = Some(ProfiledWell { block: blocks.all.len(), ..profiled });
                }
                blocks.all.push(block);
            }
        }
        Ok(blocks)
    }
}

impl Reader<'_> {
    fn groups(&self) -> Result<BTreeMap<usize, GroupReference>, SourceError> {
        let group = |(number, mut wells): (usize, Vec<usize>)| {
            let is_pooled = !wells.iter().map(|&well| self.wells[well].plate).all_equal();
            wells.retain(|&well| self.wells[well].role == self.reference);
            let rare = RareCells::fit(wells.iter().map(|&well| &*self.wells[well].outlier_counts).collect());
            Ok((number, GroupReference { rare, pooled: is_pooled.then(|| self.pooled_counts(&wells)).transpose()? }))
        };
        (0..self.wells.len()).into_group_map_by(|&well| self.wells[well].group).into_iter().map(group).collect()
    }

    fn pooled_counts(&self, wells: &[usize]) -> Result<Vec<Vec<u64>>, SourceError> {
        let totals = Mutex::new(vec![Vec::new(); self.source.features()]);
        for on_plate in wells.chunk_by(|&a, &b| self.wells[a].plate == self.wells[b].plate) {
            let plate = self.wells[on_plate[0]].plate;
            let first = wells_of_plate(self.wells, plate).start;
            self.source.visit_counts(plate, &|feature, counts| {
                let mut totals = totals.lock().unwrap_or_else(PoisonError::into_inner);
                counts.add_up(on_plate.iter().map(|well| well - first), &mut totals[feature]);
            })?;
        }
        Ok(totals.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    fn plate(
        &self,
        plate: usize,
        groups: &BTreeMap<usize, GroupReference>,
    ) -> Result<Vec<(Block, Vec<ProfiledWell>)>, SourceError> {
        let on_plate = wells_of_plate(self.wells, plate);
        let (first, coordinates) = (on_plate.start, Coordinates { features: self.source.features() });
        let with_cells = on_plate.filter(|&well| self.wells[well].cells > 1);
        let by_group = with_cells.into_group_map_by(|&well| self.wells[well].group).into_iter().sorted();
        let blocks = by_group
            .map(|(group, wells)| PendingBlock {
                group: &groups[&group],
                profiles: Mutex::new(Profiles::new(coordinates, wells.len())),
                wells,
            })
            .collect_vec();
        self.source.visit_counts(plate, &|feature, counts| {
            for PendingBlock { group, profiles, wells } in &blocks {
                let mut reference = group.pooled.as_ref().map_or(Vec::new(), |pooled| pooled[feature].clone());
                let is_wanted = |well: &&usize| group.pooled.is_none() && self.wells[**well].role == self.reference;
                counts.add_up(wells.iter().filter(is_wanted).map(|well| well - first), &mut reference);
                let Some(scores) = BinScores::new(&reference) else { continue };
                let profile = scores.measure(counts, wells.iter().map(|&well| (well - first, self.wells[well].cells)));
                profiles.lock().unwrap_or_else(PoisonError::into_inner).set(feature, &profile);
            }
        })?;
        let finish = |PendingBlock { group, profiles, wells }| {
            self.block(group, profiles.into_inner().unwrap_or_else(PoisonError::into_inner), wells)
        };
        blocks.into_iter().map(finish).collect()
    }

    fn block(
        &self,
        group: &GroupReference,
        mut profiles: Profiles,
        wells: Vec<usize>,
    ) -> Result<(Block, Vec<ProfiledWell>), SourceError> {
        let tested = wells.iter().map(|&well| &self.wells[well]).collect_vec();
        if let Some(rare) =
            group.rare.as_ref().filter(|_| profiles.cell_variances.iter().any(|&variance| variance > 0.0))
        {
            let row = profiles.coordinates.rare();
            profiles.cell_variances[row] = 1.0;
            for (value, well) in profiles.values.row_mut(row).iter_mut().zip(&tested) {
                *value = rare.excess(&well.outlier_counts) as f32;
            }
        }
        let plate = Plate::new(&tested, &profiles);
        let uncorrected = Sketch::of_columns(&profiles.values, &plate.scales);
        let corrected = position::correct(&plate, &mut profiles, self.method.position);
        let artefacts =
            (!corrected.patterns.is_empty()).then(|| along_artefact(&uncorrected, &corrected.sketches)).flatten();
        let controls = tested.iter().filter(|well| well.role == WellRole::Control).count();
        let borrows_controls = group.pooled.is_some() && controls < MIN_OWN_CONTROLS;
        // A block that borrows controls needs no centre, since profiles are already measured from the whole group's
        // reference cells.
        let centre = if borrows_controls { Sketch::default() } else { corrected.centre };

        let mut profiled = Vec::with_capacity(wells.len());
        for some in profiles.values.axis_chunks_iter(ndarray::Axis(1), WELLS_AT_ONCE) {
            let rows = some.t().as_standard_layout().into_owned().into_raw_vec_and_offset().0;
            let start = self.source.keep(&rows)?;
            for row in 0..some.ncols() {
                let well = profiled.len();
                profiled.push(ProfiledWell {
                    block: 0,
                    sketch: corrected.sketches[well] - centre,
                    precision: plate.precisions[well],
                    heterogeneity: profiles.heterogeneity(well),
                    unconfirmed: corrected.unconfirmed[well],
                    artefact: artefacts.as_ref().map(|artefacts| artefacts[well]),
                    place: start + (row * some.nrows()) as u64,
                });
            }
        }
        let block = Block {
            plate: tested[0].plate,
            group: tested[0].group,
            wells,
            borrows_controls,
            has_library: plate.has_library,
            typical_cells: plate.typical_cells,
            cell_variances: profiles.cell_variances,
            scales: plate.scales,
            scatter: corrected.scatter,
            control_scatter: corrected.control_scatter,
            patterns: corrected.patterns,
        };
        Ok((block, profiled))
    }
}

/// How far each well lies in the direction of the largest correction, before and after, in robust standard deviations.
fn along_artefact(before: &[Sketch], after: &[Sketch]) -> Option<Vec<[f32; 2]>> {
    let changes = before.iter().zip(after).map(|(&before, &after)| before - after).collect_vec();
    let usual = Sketch::median(&changes)?;
    let direction = changes.iter().map(|&change| change - usual).max_by(|a, b| a.square().total_cmp(&b.square()))?;
    let [before, after] = [before, after].map(|wells| wells.iter().map(|well| well.dot(direction)).collect_vec());
    let ((first_centre, _), (centre, mad)) = (median_and_mad(&before)?, median_and_mad(&after)?);
    let scaled = |(before, after): (&f64, &f64)| {
        [before - first_centre, after - centre].map(|distance| (distance / (1.4826 * mad)) as f32)
    };
    (mad > 0.0).then(|| before.iter().zip(&after).map(scaled).collect())
}
