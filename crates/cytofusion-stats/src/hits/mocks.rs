//! Mock treatments: sets of control wells that go through the same test as real treatments.

use itertools::Itertools;

use super::block::Blocks;
use super::well::WellRole;
use crate::quantiles::median;

/// Divides the controls into sets that have as many wells as the typical treatment, spread over plates and positions as
/// its wells are.
pub(super) fn mock_treatments(blocks: &Blocks, treatments: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let all = blocks.wells;
    let typical = |of: &dyn Fn(&[usize]) -> usize| {
        median(treatments.iter().map(|wells| of(wells) as f64)).unwrap_or(1.0) as usize
    };
    let replicates = typical(&|wells| wells.len()).max(1);
    let plates = typical(&|wells| wells.iter().map(|&well| all[well].plate).dedup().count()).max(1);
    let shares_position =
        typical(&|wells| wells.iter().map(|&well| all[well].position()).unique().count()) < replicates;

    let controls =
        (0..all.len()).filter(|&well| all[well].role == WellRole::Control && blocks.profiled(well).is_some());
    let controls = controls.collect_vec();
    let by_plate = controls.chunk_by(|&a, &b| all[a].plate == all[b].plate).collect_vec();
    let mut mocks = Vec::new();
    for together in by_plate.chunks(plates) {
        // The order in which a plate's controls are taken. Each plate starts at another control if a set's positions
        // should differ.
        let turn = |plate: usize, place: usize, count: usize| {
            if shares_position { place } else { (place + plate * count.div_ceil(together.len())) % count }
        };
        let interleaved = together.iter().enumerate().flat_map(|(plate, wells)| {
            wells.iter().enumerate().map(move |(place, &well)| (turn(plate, place, wells.len()), well))
        });
        let interleaved = interleaved.sorted().map(|(_, well)| well).collect_vec();
        // A set that held most of a plate's controls would be compared with itself.
        let size = replicates.min((interleaved.len() / 4).max(2));
        mocks.extend(interleaved.chunks_exact(size).map(|wells| wells.iter().copied().sorted().collect_vec()));
    }
    mocks
}
