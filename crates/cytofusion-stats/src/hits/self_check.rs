//! Control wells as mock treatments, which show how often nothing is called something.

use itertools::Itertools;
use statrs::distribution::{Binomial, DiscreteCDF};

use super::block::Blocks;
use super::{FALSE_DISCOVERY_RATE, Role};
use crate::median;

/// Fewer mock treatments than this could not show even a gross excess of false calls.
const MIN_MOCKS: usize = 8;

/// The mock treatments refute the rate if chance gives so many calls less often than this.
const REFUTING_P: f64 = 0.005;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    BorneOut,
    Refuted,
    TooFewControls,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct SelfCheck {
    pub mock_treatments: usize,
    /// Those with p < 0.05.
    pub significant: usize,
    /// The p-value up to which treatments were called, and the mock treatments that reach it.
    pub threshold: f64,
    pub called: usize,
    pub verdict: Verdict,
    /// The nominal rate if that is borne out, or the rate that the mock treatments suggest.
    pub false_discovery_rate: Option<f64>,
}

impl SelfCheck {
    /// Of `tested` treatments, `called` had a q-value under the rate.
    pub fn of(mock_p_values: &[f64], tested: usize, called: usize) -> Self {
        let threshold = FALSE_DISCOVERY_RATE * called.max(1) as f64 / tested.max(1) as f64;
        let mocks = mock_p_values.len();
        let reaching = |level: f64| mock_p_values.iter().filter(|&&p_value| p_value < level).count();
        let is_excess = |level: f64| {
            let count = (reaching(level) as u64).checked_sub(1).zip(Binomial::new(level, mocks as u64).ok());
            count.is_some_and(|(fewer, chance)| chance.sf(fewer) < REFUTING_P)
        };
        let inflation = |level: f64| reaching(level) as f64 / (mocks as f64 * level);
        let excess = [threshold, 0.05].into_iter().filter(|&level| is_excess(level)).map(inflation).reduce(f64::max);
        let (verdict, false_discovery_rate) = match excess {
            Some(inflation) => (Verdict::Refuted, Some((FALSE_DISCOVERY_RATE * inflation).min(1.0))),
            None if mocks < MIN_MOCKS => (Verdict::TooFewControls, None),
            None => (Verdict::BorneOut, Some(FALSE_DISCOVERY_RATE)),
        };
        let (significant, called) = (reaching(0.05), reaching(threshold));
        Self { mock_treatments: mocks, significant, threshold, called, verdict, false_discovery_rate }
    }
}

/// The controls, dealt into sets that are as large as the typical treatment and lie as its wells do.
pub(super) fn mock_treatments(blocks: &Blocks, treatments: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let all = blocks.wells;
    let typical = |of: &dyn Fn(&[usize]) -> usize| {
        median(treatments.iter().map(|wells| of(wells) as f64)).unwrap_or(1.0) as usize
    };
    let replicates = typical(&|wells| wells.len()).max(1);
    let plates = typical(&|wells| wells.iter().map(|&well| all[well].plate).dedup().count()).max(1);
    let shares_position =
        typical(&|wells| wells.iter().map(|&well| all[well].position()).unique().count()) < replicates;

    let controls = (0..all.len()).filter(|&well| all[well].role == Role::Control && blocks.member(well).is_some());
    let controls = controls.collect_vec();
    let by_plate = controls.chunk_by(|&a, &b| all[a].plate == all[b].plate).collect_vec();
    let mut mocks = Vec::new();
    for together in by_plate.chunks(plates) {
        // Each control's turn on its plate. Starting each plate elsewhere keeps the positions of a set apart.
        let turn = |plate: usize, place: usize, count: usize| {
            if shares_position { place } else { (place + plate * count.div_ceil(together.len())) % count }
        };
        let dealt = together.iter().enumerate().flat_map(|(plate, wells)| {
            wells.iter().enumerate().map(move |(place, &well)| (turn(plate, place, wells.len()), well))
        });
        let dealt = dealt.sorted().map(|(_, well)| well).collect_vec();
        // A set that held most of a plate's controls would be compared with itself.
        let size = replicates.min((dealt.len() / 4).max(2));
        mocks.extend(dealt.chunks_exact(size).map(|wells| wells.iter().copied().sorted().collect_vec()));
    }
    mocks
}
