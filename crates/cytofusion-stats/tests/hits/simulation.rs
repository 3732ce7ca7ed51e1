//! Screens of 384-well plates, held in memory. Columns 2 and 23 are controls, and each other position is a treatment.

use std::collections::BTreeSet;
use std::sync::Mutex;

use cytofusion_stats::hits::{
    self, CountSource, FeatureCounts, HitTest, Imaging, Method, SourceError, TestedWell, TreatmentScore, WellRole,
};
use cytofusion_stats::multiple_testing::benjamini_hochberg_of_some;
use cytofusion_stats::outliers::{HISTOGRAM_BINS, Histogram, MAX_PROBES, OutlierScores};
use cytofusion_stats::{BinCount, Reference, Values};
use itertools::{Itertools, iproduct};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

pub type Position = (u8, u8);

#[derive(Clone, Copy)]
pub struct Place {
    pub plate: usize,
    pub row: u8,
    pub column: u8,
}

impl Place {
    pub fn position(self) -> Position {
        (self.row, self.column)
    }

    pub fn is_control(self) -> bool {
        [2, 23].contains(&self.column)
    }
}

/// What happens in a well. Changes are in standard deviations of cells.
#[derive(Clone, Copy)]
pub struct Contents {
    pub cells: usize,
    /// Moves every cell in the even features.
    pub artefact: f64,
    /// Moves the responders in the first `moved_features` features.
    pub effect: f64,
    pub responders: f64,
    pub moved_features: usize,
    pub well_noise: f64,
}

pub const INACTIVE: Contents =
    Contents { cells: 100, artefact: 0.0, effect: 0.0, responders: 1.0, moved_features: 5, well_noise: 0.05 };
pub const ACTIVE: Contents = Contents { effect: -0.6, ..INACTIVE };

pub struct Screen {
    pub wells: Vec<TestedWell>,
    /// By plate, then feature.
    counts: Vec<Vec<FeatureCounts>>,
    profiles: Mutex<Vec<f32>>,
}

pub fn positions() -> impl Iterator<Item = Position> + Clone {
    iproduct!(1..=16, 1..=24)
}

pub fn treatments() -> Vec<Position> {
    positions().filter(|&(row, column)| !Place { plate: 0, row, column }.is_control()).collect()
}

/// About one position in eight, scattered.
pub fn is_planted((row, column): Position) -> bool {
    (3 * row + 5 * column).is_multiple_of(8) && ![2, 23].contains(&column)
}

/// Each feature's values of a well's cells. The features share a factor, in cells and in wells.
fn draw(contents: Contents, features: usize, random: &mut ChaCha8Rng) -> Vec<Vec<f64>> {
    let responds = (0..contents.cells).map(|_| random.random_bool(contents.responders)).collect_vec();
    let mut normal = || random.sample::<f64, _>(StandardNormal);
    let (of_well, common) = (normal(), (0..contents.cells).map(|_| normal()).collect_vec());
    let mut feature = |feature: usize| {
        let artefact = if feature.is_multiple_of(2) { contents.artefact } else { 0.0 };
        let level = artefact + contents.well_noise * (0.6 * of_well + 0.8 * normal());
        let effect = if feature < contents.moved_features { contents.effect } else { 0.0 };
        let cell =
            |(common, &responds): (&f64, &bool)| level + 0.3 * common + 0.95 * normal() + effect * f64::from(responds);
        common.iter().zip(&responds).map(cell).collect()
    };
    (0..features).map(&mut feature).collect()
}

impl Screen {
    pub fn new(seed: u64, plates: usize, features: usize, contents: impl Fn(Place) -> Contents) -> Self {
        let (mut random, treatments) = (ChaCha8Rng::seed_from_u64(seed), treatments());
        let mut screen = Self { wells: Vec::new(), counts: Vec::new(), profiles: Mutex::default() };
        let (probes, histogram) = (features.min(MAX_PROBES), Histogram::new(features.min(MAX_PROBES)));
        for plate in 0..plates {
            let places = positions().map(|(row, column)| Place { plate, row, column }).collect_vec();
            let cells = places.iter().map(|&place| draw(contents(place), features, &mut random)).collect_vec();
            let fit = |feature: usize| {
                let controls = places.iter().zip(&cells).filter(|(place, _)| place.is_control());
                Reference::fit(
                    &controls.map(|(_, cells)| Values::F64(&cells[feature])).collect_vec(),
                    BinCount::default(),
                )
                .unwrap()
            };
            let references = (0..features).map(fit).collect_vec();
            let mut counts =
                references.iter().map(|one| FeatureCounts::new(places.len(), one.fine_edges().len() + 1)).collect_vec();
            for (index, (place, cells)) in places.iter().zip(&cells).enumerate() {
                let (count, mut fine) = (cells[0].len(), Vec::new());
                let (mut scores, mut outlier_counts) = (OutlierScores::new(count), vec![0; HISTOGRAM_BINS]);
                for (feature, reference) in references.iter().enumerate() {
                    reference.count_finely(Values::F64(&cells[feature]), &mut fine);
                    counts[feature].of_mut(index).iter_mut().zip(&fine).for_each(|(slot, &count)| *slot = count as u32);
                }
                (0..probes)
                    .for_each(|probe| scores.add(0, Values::F64(&cells[probe]), references[probe].scale.as_ref()));
                scores.count(0..count, &histogram, &mut outlier_counts);
                screen.wells.push(TestedWell {
                    plate,
                    row: place.row,
                    column: place.column,
                    group: plate,
                    role: if place.is_control() { WellRole::Control } else { WellRole::Sample },
                    treatment: treatments.binary_search(&place.position()).ok(),
                    family: index,
                    dose: 0,
                    cells: count as u64,
                    outlier_counts,
                    imaging: Imaging { cells: count as u64, fields: 1 },
                });
            }
            screen.counts.push(counts);
        }
        screen
    }

    pub fn test(&self) -> Outcome {
        self.test_by(Method::default())
    }

    pub fn test_by(&self, method: Method) -> Outcome {
        let found = hits::test(&self.wells, method, self).unwrap();
        let q_values = benjamini_hochberg_of_some(found.treatments.iter().map(|one| one.score.p_value.ok()));
        let hits =
            treatments().into_iter().zip(q_values).filter(|(_, q_value)| q_value.is_some_and(|q_value| q_value < 0.05));
        Outcome { hits: hits.map(|(position, _)| position).collect(), found }
    }
}

pub struct Outcome {
    pub found: HitTest,
    pub hits: BTreeSet<Position>,
}

impl Outcome {
    pub fn of(&self, position: Position) -> &TreatmentScore {
        &self.found.treatments[treatments().binary_search(&position).unwrap()]
    }

    /// Asserts that at least 95% of the real effects are hits, and that false hits are no more than a 5% rate allows.
    #[track_caller]
    pub fn assert_finds(&self, is_real: impl Fn(Position) -> bool) {
        let real: BTreeSet<Position> = treatments().into_iter().filter(|&position| is_real(position)).collect();
        let (missed, wrong) = (real.difference(&self.hits).collect_vec(), self.hits.difference(&real).collect_vec());
        assert!(
            20 * missed.len() <= real.len() && wrong.len() <= 1 + real.len() / 10,
            "missed {missed:?}; wrong {wrong:?}"
        );
    }
}

impl CountSource for Screen {
    fn features(&self) -> usize {
        self.counts[0].len()
    }

    fn visit_counts(&self, plate: usize, visit: &(dyn Fn(usize, &FeatureCounts) + Sync)) -> Result<(), SourceError> {
        self.counts[plate].iter().enumerate().for_each(|(feature, counts)| visit(feature, counts));
        Ok(())
    }

    fn keep(&self, values: &[f32]) -> Result<u64, SourceError> {
        let mut profiles = self.profiles.lock().unwrap();
        profiles.extend(values);
        Ok((profiles.len() - values.len()) as u64)
    }

    fn recall(&self, place: u64, values: &mut [f32]) -> Result<(), SourceError> {
        values.copy_from_slice(&self.profiles.lock().unwrap()[place as usize..][..values.len()]);
        Ok(())
    }

    fn plates_at_once(&self) -> usize {
        2
    }
}
