//! Screens of 384-well plates, held in memory. Columns 2 and 23 are controls, and each other position is a treatment.

use std::collections::BTreeSet;

use cytofusion_stats::hits::{Description, Score, Tester};
use cytofusion_stats::multiple_testing::benjamini_hochberg_of_some;
use cytofusion_stats::outliers::{HISTOGRAM_BINS, Histogram, MAX_PROBES, OutlierScores};
use cytofusion_stats::plate_model::{
    Corrected, LibraryShift, Measure, ModelOptions, ModelWell, PlateModel, WellRole, WellValues,
};
use cytofusion_stats::{BinCount, BinScores, RareCells, Reference, Values};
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

#[derive(Default)]
pub struct Screen {
    pub wells: Vec<ModelWell>,
    /// For each well: each feature's shift and spread, and the excess of unusual cells.
    profiles: Vec<Vec<f64>>,
    /// For each plate, the variances of those among single cells.
    cell_variances: Vec<Vec<f32>>,
    /// Each feature's skew, well after well.
    skews: Vec<f64>,
    /// For each well, each feature's mean.
    means: Vec<Vec<f64>>,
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
    let of_well = normal();
    let common = (0..contents.cells).map(|_| normal()).collect_vec();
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
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let treatments = treatments();
        let mut screen = Self::default();
        for plate in 0..plates {
            let places = positions().map(|(row, column)| Place { plate, row, column }).collect_vec();
            let cells = places.iter().map(|&place| draw(contents(place), features, &mut random)).collect_vec();
            screen.measure(&cells, &places.iter().positions(|place| place.is_control()).collect_vec());
            screen.wells.extend(places.iter().zip(&cells).enumerate().map(|(index, (place, cells))| ModelWell {
                plate,
                row: place.row,
                column: place.column,
                group: plate,
                role: if place.is_control() { WellRole::Control } else { WellRole::Sample },
                treatment: treatments.binary_search(&place.position()).ok(),
                family: index,
                dose: 0,
                description: 0,
                cells: cells[0].len() as f64,
            }));
        }
        screen
    }

    /// Adds the profiles and the means of a plate's `wells`, each of which has its cells' values by feature.
    fn measure(&mut self, wells: &[Vec<Vec<f64>>], controls: &[usize]) {
        let features = wells[0].len();
        let mut profiles = vec![Vec::new(); wells.len()];
        let mut variances = Vec::new();
        let mut skews = vec![Vec::<f64>::new(); wells.len()];
        let mut outliers = wells.iter().map(|well| OutlierScores::new(well[0].len())).collect_vec();
        for feature in 0..features {
            let values = |well: usize| Values::F64(&wells[well][feature]);
            let reference =
                Reference::fit(&controls.iter().map(|&well| values(well)).collect_vec(), BinCount::default());
            let reference = reference.unwrap();
            let count = |well: usize| {
                let mut counts = Vec::new();
                reference.count_finely(values(well), &mut counts);
                counts
            };
            let pooled = controls.iter().map(|&well| count(well));
            let pooled = pooled.reduce(|sums, more| sums.iter().zip(more).map(|(sum, more)| sum + more).collect());
            let scores = BinScores::new(&pooled.unwrap());
            variances
                .extend(scores.as_ref().map_or([1.0; 2], |scores| scores.variances.map(|variance| variance as f32)));
            for (well, profile) in profiles.iter_mut().enumerate() {
                let counts = count(well).into_iter().map(|count| count as u32).collect_vec();
                let cells = wells[well][0].len();
                let [shift, spread, skew] =
                    scores.as_ref().map_or([f32::NAN; 3], |scores| scores.measure(&counts, cells as f64));
                profile.extend([shift, spread].map(f64::from));
                skews[well].push(skew.into());
                if feature < MAX_PROBES {
                    outliers[well].add(0, values(well), reference.scale.as_ref());
                }
            }
        }
        let histogram = Histogram::new(features.min(MAX_PROBES));
        let count = |(scores, well): (&OutlierScores, &Vec<Vec<f64>>)| {
            let mut counts = vec![0; HISTOGRAM_BINS];
            scores.count(0..well[0].len(), &histogram, &mut counts);
            counts
        };
        let histograms = outliers.iter().zip(wells).map(count).collect_vec();
        let rare = RareCells::fit(controls.iter().map(|&well| &histograms[well][..]).collect());
        for (profile, counts) in profiles.iter_mut().zip(&histograms) {
            profile.push(rare.as_ref().map_or(f64::NAN, |rare| rare.excess(counts)));
        }
        let mean = |cells: &Vec<f64>| cells.iter().sum::<f64>() / cells.len() as f64;
        self.means.extend(wells.iter().map(|well| well.iter().map(mean).collect_vec()));
        self.profiles.extend(profiles);
        self.skews.extend(skews.concat());
        self.cell_variances.push([variances, vec![1.0]].concat());
    }

    pub fn test(&self) -> Outcome {
        self.test_by(ModelOptions::default())
    }

    pub fn test_by(&self, method: ModelOptions) -> Outcome {
        let measures = [[Measure::Shift, Measure::Spread].repeat(self.means[0].len()), vec![Measure::Unusual]].concat();
        let mut values = WellValues::in_memory(measures, self.profiles.concat().into_iter());
        let skews = WellValues::in_memory(vec![Measure::Mean; self.means[0].len()], self.skews.iter().copied());
        values.skews = Some(Box::new(skews));
        values.cell_variances =
            (0..).zip(&self.cell_variances).map(|(plate, own)| ((plate, plate), own.clone())).collect();
        self.test_values(values, method)
    }

    /// Tests the table of the wells' means in the first so many `features`.
    pub fn test_means(&self, features: usize) -> Outcome {
        let means = self.means.iter().flat_map(|well| &well[..features]).copied();
        self.test_values(WellValues::in_memory(vec![Measure::Mean; features], means), ModelOptions::default())
    }

    fn test_values(&self, values: WellValues, method: ModelOptions) -> Outcome {
        let counts = self.wells.iter().map(|well| well.cells).collect_vec();
        let model = PlateModel::fit(self.wells.clone(), &values, &counts, method).unwrap();
        let corrected = Corrected::new(&model, values).unwrap();
        let wells_of = |treatment| self.wells.iter().positions(|well| well.treatment == Some(treatment)).collect_vec();
        let sets = (0..treatments().len()).map(|treatment| model.sound(&wells_of(treatment))).collect_vec();
        let tester = Tester::new(&corrected, &sets).unwrap();
        let wells = (0..self.wells.len()).map(|well| tester.score(&[well]).unwrap()).collect_vec();
        let (scores, descriptions): (Vec<Score>, _) =
            sets.iter().map(|own| tester.describe(own, |_| true).unwrap()).unzip();
        let q_values = benjamini_hochberg_of_some(scores.iter().map(|score| score.p_value.ok()));
        let hits =
            treatments().into_iter().zip(q_values).filter(|(_, q_value)| q_value.is_some_and(|q_value| q_value < 0.05));
        let hits = hits.map(|(position, _)| position).collect();
        let mock_p_values = tester.mock_p_values();
        let library_shifts = corrected.library_shifts();
        Outcome { model, sets, wells, treatments: scores, descriptions, mock_p_values, library_shifts, hits }
    }
}

pub struct Outcome {
    pub model: PlateModel,
    /// Each treatment's sound wells.
    pub sets: Vec<Vec<usize>>,
    pub wells: Vec<Score>,
    pub treatments: Vec<Score>,
    descriptions: Vec<Description>,
    pub mock_p_values: Vec<f64>,
    pub library_shifts: Vec<LibraryShift>,
    pub hits: BTreeSet<Position>,
}

impl Outcome {
    pub fn of(&self, position: Position) -> &Description {
        &self.descriptions[treatments().binary_search(&position).unwrap()]
    }

    /// Asserts that at least 95% of the real effects are hits, and that false hits are no more than a 5% rate allows.
    #[track_caller]
    pub fn assert_finds(&self, is_real: impl Fn(Position) -> bool) {
        let real: BTreeSet<Position> = treatments().into_iter().filter(|&position| is_real(position)).collect();
        let missed = real.difference(&self.hits).collect_vec();
        let wrong = self.hits.difference(&real).collect_vec();
        assert!(
            20 * missed.len() <= real.len() && wrong.len() <= 1 + real.len() / 10,
            "missed {missed:?}; wrong {wrong:?}"
        );
    }
}
