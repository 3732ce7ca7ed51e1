//! The wells of one control group on one plate, which are profiled and corrected together.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use itertools::Itertools;
use rayon::prelude::*;

use super::position::{self, Pattern, Plate};
use super::profile::{BinScores, Coordinates, Profiles};
use super::rare_cells::RareCells;
use super::sketch::{Scatter, Sketch};
use super::{Baselines, Method, Role, Source, SourceError, Well};

/// A plate in a pooled group is compared with its own controls if it has this many.
const MIN_OWN_CONTROLS: usize = 4;

/// Profiles are turned from columns to rows and kept this many at a time.
const WELLS_AT_ONCE: usize = 16;

pub(super) struct Block {
    pub plate: usize,
    pub group: usize,
    /// Those that have at least two cells.
    pub wells: Vec<usize>,
    /// Whether its baseline is the whole group's controls, and not only those on this plate.
    pub borrows_controls: bool,
    pub has_library: bool,
    pub typical_cells: f64,
    /// For each tested coordinate: its variance among single cells, and a robust standard deviation among wells.
    pub cell_variances: Vec<f32>,
    pub scales: Vec<f32>,
    /// Of its inactive wells, and of its controls alone.
    pub scatter: Scatter,
    pub control_scatter: Scatter,
    pub patterns: Vec<Pattern>,
}

/// What stays in memory of a profiled well.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub block: usize,
    /// Corrected for position, and less the controls' centre.
    pub sketch: Sketch,
    /// The inverse of its variance, where a well of typical size has 1.
    pub precision: f64,
    pub heterogeneity: f64,
    /// A pattern that was subtracted from it though no control shares it.
    pub unconfirmed: Option<Pattern>,
    place: u64,
}

impl Member {
    pub fn distance_to(&self, centre: Sketch) -> f64 {
        (self.sketch - centre).square() * self.precision
    }
}

pub(super) struct Blocks<'a> {
    pub wells: &'a [Well],
    pub coordinates: Coordinates,
    pub all: Vec<Block>,
    /// For each well; `None` if it has too few cells.
    members: Vec<Option<Member>>,
    pub unusual_shares: Vec<Option<f64>>,
    source: &'a dyn Source,
}

/// What all blocks of a control group share.
struct Group {
    rare: Option<RareCells>,
    /// Each feature's counts of reference cells, if the group is on several plates.
    pooled: Option<Vec<Vec<u64>>>,
}

struct Reader<'a> {
    wells: &'a [Well],
    method: Method,
    source: &'a dyn Source,
    reference: Role,
}

impl<'a> Blocks<'a> {
    pub fn read(wells: &'a [Well], method: Method, source: &'a dyn Source) -> Result<Self, SourceError> {
        let reference = if method.baselines == Baselines::Samples { Role::Sample } else { Role::Control };
        let reader = Reader { wells, method, source, reference };
        let groups = reader.groups()?;
        let unusual_share = |well: &Well| groups[&well.group].rare.as_ref()?.share(&well.outlier_counts);
        let mut blocks = Self {
            wells,
            coordinates: Coordinates { features: source.features() },
            all: Vec::new(),
            members: vec![None; wells.len()],
            unusual_shares: wells.iter().map(unusual_share).collect(),
            source,
        };
        let plates = wells.iter().map(|well| well.plate).dedup().collect_vec();
        for plates in plates.chunks(source.plates_at_once().max(1)) {
            let read: Vec<_> =
                plates.par_iter().map(|&plate| reader.plate(plate, &groups)).collect::<Result<_, _>>()?;
            for (block, members) in read.into_iter().flatten() {
                for (&well, member) in block.wells.iter().zip(members) {
                    blocks.members[well] = Some(Member { block: blocks.all.len(), ..member });
                }
                blocks.all.push(block);
            }
        }
        Ok(blocks)
    }

    pub fn member(&self, well: usize) -> Option<&Member> {
        self.members[well].as_ref()
    }

    /// Those of `wells` that were profiled.
    pub fn members<'b>(&'b self, wells: &'b [usize]) -> impl Iterator<Item = (usize, &'b Member)> + Clone {
        wells.iter().filter_map(|&well| Some((well, self.member(well)?)))
    }

    pub fn in_role<'b>(&'b self, block: &'b Block, role: Role) -> impl Iterator<Item = (usize, &'b Member)> + Clone {
        self.members(&block.wells).filter(move |&(well, _)| self.wells[well].role == role)
    }

    pub fn profile(&self, member: &Member) -> Result<Vec<f32>, SourceError> {
        let mut values = vec![0.0; self.coordinates.all()];
        self.source.recall(member.place, &mut values).map(|()| values)
    }
}

impl Reader<'_> {
    fn first_well_of(&self, plate: usize) -> usize {
        self.wells.partition_point(|well| well.plate < plate)
    }

    fn groups(&self) -> Result<BTreeMap<usize, Group>, SourceError> {
        let group = |(number, mut wells): (usize, Vec<usize>)| {
            let is_pooled = !wells.iter().map(|&well| self.wells[well].plate).all_equal();
            wells.retain(|&well| self.wells[well].role == self.reference);
            let rare = RareCells::fit(wells.iter().map(|&well| &*self.wells[well].outlier_counts).collect());
            Ok((number, Group { rare, pooled: is_pooled.then(|| self.pooled_counts(&wells)).transpose()? }))
        };
        (0..self.wells.len()).into_group_map_by(|&well| self.wells[well].group).into_iter().map(group).collect()
    }

    fn pooled_counts(&self, wells: &[usize]) -> Result<Vec<Vec<u64>>, SourceError> {
        let totals = Mutex::new(vec![Vec::new(); self.source.features()]);
        for on_plate in wells.chunk_by(|&a, &b| self.wells[a].plate == self.wells[b].plate) {
            let plate = self.wells[on_plate[0]].plate;
            let first = self.first_well_of(plate);
            self.source.visit_counts(plate, &|feature, counts| {
                let mut totals = totals.lock().unwrap_or_else(PoisonError::into_inner);
                counts.add_up(on_plate.iter().map(|well| well - first), &mut totals[feature]);
            })?;
        }
        Ok(totals.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    fn plate(&self, plate: usize, groups: &BTreeMap<usize, Group>) -> Result<Vec<(Block, Vec<Member>)>, SourceError> {
        let (first, coordinates) = (self.first_well_of(plate), Coordinates { features: self.source.features() });
        let with_cells = (first..self.first_well_of(plate + 1)).filter(|&well| self.wells[well].cells > 1);
        let by_group = with_cells.into_group_map_by(|&well| self.wells[well].group).into_iter().sorted();
        let blocks = by_group
            .map(|(group, wells)| (&groups[&group], Mutex::new(Profiles::new(coordinates, wells.len())), wells))
            .collect_vec();
        self.source.visit_counts(plate, &|feature, counts| {
            for (group, profiles, wells) in &blocks {
                let mut reference = group.pooled.as_ref().map_or(Vec::new(), |pooled| pooled[feature].clone());
                let is_wanted = |well: &&usize| group.pooled.is_none() && self.wells[**well].role == self.reference;
                counts.add_up(wells.iter().filter(is_wanted).map(|well| well - first), &mut reference);
                let Some(scores) = BinScores::new(&reference) else { continue };
                let profile = scores.measure(counts, wells.iter().map(|&well| (well - first, self.wells[well].cells)));
                profiles.lock().unwrap_or_else(PoisonError::into_inner).set(feature, &profile);
            }
        })?;
        let finish = |(group, profiles, wells): (&Group, Mutex<Profiles>, Vec<usize>)| {
            self.block(group, profiles.into_inner().unwrap_or_else(PoisonError::into_inner), wells)
        };
        blocks.into_iter().map(finish).collect()
    }

    fn block(
        &self,
        group: &Group,
        mut profiles: Profiles,
        wells: Vec<usize>,
    ) -> Result<(Block, Vec<Member>), SourceError> {
        let facts = wells.iter().map(|&well| &self.wells[well]).collect_vec();
        if let Some(rare) =
            group.rare.as_ref().filter(|_| profiles.cell_variances.iter().any(|&variance| variance > 0.0))
        {
            let row = profiles.coordinates.rare();
            profiles.cell_variances[row] = 1.0;
            for (value, well) in profiles.values.row_mut(row).iter_mut().zip(&facts) {
                *value = rare.excess(&well.outlier_counts) as f32;
            }
        }
        let plate = Plate::new(&facts, &profiles);
        let corrected = position::correct(&plate, &mut profiles, self.method.position);
        let controls = facts.iter().filter(|well| well.role == Role::Control).count();
        let borrows_controls = group.pooled.is_some() && controls < MIN_OWN_CONTROLS;
        // Profiles are centred on the whole group's reference cells to begin with.
        let centre = if borrows_controls { Sketch::default() } else { corrected.centre };

        let mut members = Vec::with_capacity(wells.len());
        for some in profiles.values.axis_chunks_iter(ndarray::Axis(1), WELLS_AT_ONCE) {
            let rows = some.t().as_standard_layout().into_owned().into_raw_vec_and_offset().0;
            let start = self.source.keep(&rows)?;
            for row in 0..some.ncols() {
                let well = members.len();
                members.push(Member {
                    block: 0,
                    sketch: corrected.sketches[well] - centre,
                    precision: plate.precisions[well],
                    heterogeneity: profiles.heterogeneity(well),
                    unconfirmed: corrected.unconfirmed[well],
                    place: start + (row * some.nrows()) as u64,
                });
            }
        }
        let block = Block {
            plate: facts[0].plate,
            group: facts[0].group,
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
        Ok((block, members))
    }
}
