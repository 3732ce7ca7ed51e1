//! The wells of one curve, summed up by dose.

/// A plateau that is known counts as a dose with this many times the weight of all wells.
const FIXED_WEIGHT: f64 = 1e9;

/// One well.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub dose: f64,
    pub value: f64,
    /// The inverse of the value's variance, scaled so that an ordinary well has 1.
    pub weight: f64,
}

/// What is known of a curve's ends.
#[derive(Clone, Copy, Debug, Default)]
pub struct Plateaus {
    /// The curve's values at no dose and at an infinite one. An end that is `None` is fitted.
    pub at_zero: Option<f64>,
    pub at_infinity: Option<f64>,
    /// The values that the readout cannot pass, as a count cannot fall below 0.
    pub least: Option<f64>,
    pub most: Option<f64>,
}

impl Plateaus {
    /// The possible value that is nearest to `value`.
    pub(super) fn limited(&self, value: f64) -> f64 {
        value.clamp(self.least.unwrap_or(f64::NEG_INFINITY), self.most.unwrap_or(f64::INFINITY))
    }
}

/// A level: the wells of one dose, reduced to their total weight and weighted mean. Least squares need no more.
#[derive(Clone, Copy, Debug)]
pub(super) struct DoseLevel {
    pub log_dose: f64,
    pub weight: f64,
    pub mean: f64,
}

/// A curve over the logarithm of the dose.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sigmoid {
    pub at_zero: f64,
    /// The value at an infinite dose, less that at zero.
    pub change: f64,
    pub midpoint: f64,
    /// The steepness, which is always above zero. The sign of `change` says whether the curve rises or falls.
    pub slope: f64,
}

impl Sigmoid {
    /// How much of the change a dose gives, from 0 to 1.
    pub fn share(&self, log_dose: f64) -> f64 {
        1.0 / (1.0 + (self.slope * (self.midpoint - log_dose)).exp())
    }

    pub fn at(&self, log_dose: f64) -> f64 {
        self.at_zero + self.change * self.share(log_dose)
    }
}

/// The variance of a well of weight 1, and the degrees of freedom of that estimate.
#[derive(Clone, Copy, Debug)]
pub(super) struct WellVariance {
    pub variance: f64,
    pub df: f64,
}

impl WellVariance {
    fn of(squares: f64, df: f64) -> Option<Self> {
        (df > 0.0).then(|| Self { variance: squares / df, df })
    }
}

#[derive(Clone)]
pub(super) struct FittedSeries {
    /// The wells, in order of dose.
    pub points: Vec<Point>,
    /// A level for each dose, in order, and then one for each known plateau.
    pub levels: Vec<DoseLevel>,
    plateaus: Plateaus,
}

impl FittedSeries {
    /// Groups the usable `points` by dose. Returns `None` if the doses are too few to determine a curve.
    pub fn new(points: &[Point], plateaus: Plateaus) -> Option<Self> {
        let is_usable =
            |point: &&Point| point.dose >= 0.0 && point.weight > 0.0 && (point.dose + point.value).is_finite();
        let mut points: Vec<Point> = points.iter().filter(is_usable).copied().collect();
        // The order decides how sums round, so it must not be that of the rows.
        points.sort_by(|a, b| a.dose.total_cmp(&b.dose).then(a.value.total_cmp(&b.value)));
        let mut levels: Vec<DoseLevel> = points.chunk_by(|a, b| a.dose.ln() == b.dose.ln()).map(level_of).collect();

        let weight = FIXED_WEIGHT * levels.iter().map(|level| level.weight).sum::<f64>();
        for (log_dose, mean) in [(f64::NEG_INFINITY, plateaus.at_zero), (f64::INFINITY, plateaus.at_infinity)] {
            levels.extend(mean.filter(|mean| mean.is_finite()).map(|mean| DoseLevel { log_dose, weight, mean }));
        }
        let series = Self { points, levels, plateaus };
        let has_zero = series.levels.iter().any(|level| level.log_dose == f64::NEG_INFINITY);
        (series.dosed_levels().count() + usize::from(has_zero) + usize::from(series.fixes_top()) >= 4).then_some(series)
    }

    /// The points that `part`, which was made by [`Self::keeping`], no longer has.
    pub fn missing_from(&self, part: &Self) -> Vec<Point> {
        let mut kept = part.points.iter().copied().peekable();
        self.points.iter().copied().filter(|point| kept.next_if_eq(point).is_none()).collect()
    }

    /// The series with only the points that pass `is_kept`, which is given each point's index and the point.
    pub fn keeping(&self, is_kept: impl Fn(usize, &Point) -> bool) -> Option<Self> {
        let kept = self.points.iter().enumerate().filter(|&(place, point)| is_kept(place, point));
        Self::new(&kept.map(|(_, &point)| point).collect::<Vec<_>>(), self.plateaus)
    }

    /// If `sigmoid` ends beyond the values that the readout can take, a heavy level that holds a curve's end at that
    /// limit.
    pub fn limit_passed_by(&self, sigmoid: &Sigmoid) -> Option<DoseLevel> {
        let end = sigmoid.at_zero + sigmoid.change;
        let mean = self.plateaus.limited(end);
        (mean != end && !self.fixes_top()).then(|| DoseLevel {
            log_dose: f64::INFINITY,
            weight: FIXED_WEIGHT * self.weight(),
            mean,
        })
    }

    /// The weight of all wells.
    pub fn weight(&self) -> f64 {
        self.points.iter().map(|point| point.weight).sum()
    }

    pub fn fixes_top(&self) -> bool {
        self.plateaus.at_infinity.is_some_and(f64::is_finite)
    }

    /// The levels of the doses above zero.
    pub fn dosed_levels(&self) -> impl DoubleEndedIterator<Item = &DoseLevel> + Clone {
        self.levels.iter().filter(|level| level.log_dose.is_finite())
    }

    /// The logarithms of the lowest dose above zero and of the highest.
    pub fn log_doses(&self) -> (f64, f64) {
        let log_dose = |level: Option<&DoseLevel>| level.map_or(0.0, |level| level.log_dose);
        (log_dose(self.dosed_levels().next()), log_dose(self.dosed_levels().next_back()))
    }

    /// The controls, and the other wells.
    pub fn split(&self) -> (&[Point], &[Point]) {
        self.points.split_at(self.points.partition_point(|point| point.dose == 0.0))
    }

    pub fn residual(&self, sigmoid: &Sigmoid) -> f64 {
        squares_about(&self.points, sigmoid)
    }

    pub fn flat_residual(&self) -> f64 {
        squares_within(&self.points)
    }

    /// The scatter of the controls, if there are enough to tell it.
    pub fn control_noise(&self) -> Option<WellVariance> {
        let (controls, _) = self.split();
        WellVariance::of(squares_within(controls), controls.len() as f64 - 1.0).filter(|noise| noise.df >= 2.0)
    }

    /// The scatter of wells that have the same dose.
    pub fn replicate_noise(&self) -> Option<WellVariance> {
        let levels = self.points.chunk_by(|a, b| a.dose == b.dose);
        WellVariance::of(levels.clone().map(squares_within).sum(), (self.points.len() - levels.count()) as f64)
    }

    /// The scatter about a curve. Treated wells are often noisier than controls, which may be many more, so the two
    /// are not pooled, and the larger counts.
    pub fn noise(&self, sigmoid: &Sigmoid) -> Option<WellVariance> {
        let known = self.levels.iter().filter(|level| level.log_dose.is_infinite()).count();
        let (controls, dosed) = self.split();
        let fitted = 4.0 - (known - usize::from(!controls.is_empty())) as f64;
        let Some(of_controls) = self.control_noise() else {
            return WellVariance::of(self.residual(sigmoid), self.points.len() as f64 - fitted);
        };
        Some(match WellVariance::of(squares_about(dosed, sigmoid), dosed.len() as f64 - (fitted - 1.0)) {
            // Among a few wells a larger scatter may be chance, and the controls still say something of it.
            Some(own) if own.variance > of_controls.variance => {
                WellVariance { df: own.df + of_controls.df.min(3.0), ..own }
            }
            own => WellVariance { df: of_controls.df + own.map_or(0.0, |own| own.df), ..of_controls },
        })
    }

    /// The scatter about a curve of the wells that respond. It is often the largest, since wells differ in how many of
    /// their cells do, and it is what the midpoint's error comes from.
    pub fn responding_noise(&self, sigmoid: &Sigmoid) -> Option<WellVariance> {
        let responding = &self.points[self.points.partition_point(|point| sigmoid.share(point.dose.ln()) < 0.1)..];
        WellVariance::of(squares_about(responding, sigmoid), responding.len() as f64 - 3.0)
            .filter(|noise| noise.df >= 5.0)
    }
}

fn level_of(points: &[Point]) -> DoseLevel {
    let weight: f64 = points.iter().map(|point| point.weight).sum();
    // Summed from the first value, so that equal values have exactly their mean.
    let excess = points.iter().map(|point| point.weight * (point.value - points[0].value)).sum::<f64>();
    DoseLevel { log_dose: points[0].dose.ln(), weight, mean: points[0].value + excess / weight }
}

fn squares_within(points: &[Point]) -> f64 {
    let mean = if points.is_empty() { 0.0 } else { level_of(points).mean };
    points.iter().map(|point| point.weight * (point.value - mean).powi(2)).sum()
}

fn squares_about(points: &[Point], sigmoid: &Sigmoid) -> f64 {
    let of_dose = |same: &[Point]| {
        let fitted = sigmoid.at(same[0].dose.ln());
        same.iter().map(|point| point.weight * (point.value - fitted).powi(2)).sum::<f64>()
    };
    points.chunk_by(|a, b| a.dose == b.dose).map(of_dose).sum()
}
