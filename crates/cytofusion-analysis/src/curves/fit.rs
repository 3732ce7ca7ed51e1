//! One series in one readout: its points, its curve and its verdict.

use std::collections::HashMap;

use cytofusion_core::FixedPlateaus;
use cytofusion_stats::dose_response::{Caveat, Curve, Observed, Plateaus, Point};
use cytofusion_stats::multiple_testing::simes;
use cytofusion_stats::plate_model::Sketch;
use cytofusion_stats::quality::standard_deviation;
use cytofusion_stats::{FALSE_DISCOVERY_RATE, median};
use itertools::Itertools;

use super::phenotype::PHENOTYPE;
use super::series::DoseSeries;
use crate::assay::divisions::{Followed, columns_followed, pooling_reason};
use crate::assay::fitted::Assay;
use crate::readouts::tested::Tested;

/// A fixed plateau is meant for another readout if the controls lie further from it than this share of the way to the
/// farthest dose or plateau.
const MAX_MISFIT: f64 = 0.5;

/// Fewer controls than this cannot show that they lie above zero, if the series rises to this many times their level.
const MIN_CONTROLS: usize = 3;
const MAX_FOLD: f64 = 10.0;

pub(super) struct SeriesFit<'a> {
    pub series: &'a DoseSeries,
    pub readout: &'a str,
    pub points: Vec<Point>,
    /// The value of each of the series' wells, also of those that were set aside.
    pub values: Vec<Option<f64>>,
    pub observed: Observed,
    /// The level of the controls, in the units of `points`, and whether a share of it has a meaning.
    control: f64,
    is_above_zero: bool,
    /// The fitted curve, or the reason why there is none.
    pub curve: Result<Curve, String>,
    /// The columns of the plate map by which the wells' results differ.
    pub follows: Vec<&'a str>,
    pub p_value: Option<f64>,
    pub q_value: Option<f64>,
}

impl<'a> SeriesFit<'a> {
    /// Fits the series in the whole phenotype. `places` has each well's phenotype as one number, and `p_values` has the
    /// phenotype's p-value for each set of true replicates.
    pub fn of_phenotype(
        assay: &'a Assay,
        series: &'a DoseSeries,
        places: &HashMap<usize, f64>,
        p_values: &[Option<f64>],
        followed: &Followed<'a>,
    ) -> Self {
        let point = |well: usize| Some((*places.get(&well)?, assay.model.precision(well)));
        Self::new(assay, series, PHENOTYPE, 0.0, point, followed).fitted(Ok(Plateaus::default()), |unit| p_values[unit])
    }

    /// Fits the series in one readout. The points are as they would be on the series' median plate; cell counts are
    /// percents of the controls'.
    pub fn of_readout(
        assay: &'a Assay,
        series: &'a DoseSeries,
        tested: &'a Tested,
        [least, most]: [Option<f64>; 2],
    ) -> Self {
        let blocks = series.blocks.iter().map(|&well| &tested.levels[well]).filter(|level| level.control.is_finite());
        let own_level = median(blocks.clone().map(|level| level.control)).unwrap_or(f64::NAN);
        let control = if tested.is_cell_count() { 100.0 } else { own_level };
        let point = |well: usize| {
            let level = &tested.levels[well];
            let baseline = level.control + level.library_offset;
            let value = match tested.is_cell_count() || tested.is_amount {
                true => level.value * (control / baseline),
                false => level.value + (control - baseline),
            };
            Some((value, level.precision))
        };
        let is_above_zero = 2 * blocks.clone().filter(|level| level.is_above_zero).count() > blocks.count();
        let mut fit = Self::new(assay, series, &tested.readout.name, control, point, &tested.followed);
        let is_dwarfed = fit.observed.max_effect(control).is_some_and(|effect| effect > MAX_FOLD * control);
        fit.is_above_zero = is_above_zero && !(series.controls.len() < MIN_CONTROLS && is_dwarfed);
        let plateaus = fit.ends(assay.settings.plateaus).map(|[at_zero, at_infinity]| Plateaus {
            at_zero,
            at_infinity,
            least,
            most,
        });
        fit.fitted(plateaus, |unit| tested.verdicts.units[unit].p_value())
    }

    /// Gathers the series' points, without fitting a curve yet. `point` gives a well's value and weight.
    fn new(
        assay: &'a Assay,
        series: &'a DoseSeries,
        readout: &'a str,
        control: f64,
        point: impl Fn(usize) -> Option<(f64, f64)>,
        followed: &Followed<'a>,
    ) -> Self {
        let values = series.wells.iter().map(|&(well, _)| Some(point(well)?.0)).collect();
        let point = |well: usize| point(well).filter(|_| assay.is_sound(well));
        let wells = series.controls.iter().map(|&well| (well, 0.0)).chain(series.wells.iter().copied());
        let points = wells.filter_map(|(well, dose)| point(well).map(|(value, weight)| Point { dose, value, weight }));
        let points = points
            .filter(|point| point.value.is_finite() && point.weight > 0.0 && series.units.len() == 1)
            .collect_vec();
        let change = |&(well, _): &(usize, f64)| {
            let (value, weight) = point(well).filter(|(value, _)| value.is_finite())?;
            Some((well, Sketch::of(&[(value - control) as f32]), weight))
        };
        let doses = series.by_dose().map(|wells| wells.iter().filter_map(change).collect()).collect_vec();
        let of_controls = points.iter().filter(|point| point.dose == 0.0).map(|point| point.value).collect_vec();
        let mut follows = columns_followed(followed, series.replicates.iter().copied());
        follows
            .extend(assay.divisions.followed_across(&doses, standard_deviation(&of_controls).unwrap_or(0.0).powi(2)));
        let follows = follows.into_iter().unique().collect();
        Self {
            series,
            readout,
            observed: Observed::of(&points),
            points,
            values,
            control,
            is_above_zero: false,
            curve: Err(String::new()),
            follows,
            p_value: None,
            q_value: None,
        }
    }

    /// The `fixed` plateaus at no dose and at an infinite one, going by the way that the wells move.
    fn ends(&self, fixed: FixedPlateaus) -> Result<[Option<f64>; 2], String> {
        let [bottom, top] = [fixed.bottom, fixed.top].map(|end| end.map(|end| end.given(self.control)));
        let effect = self.observed.max_effect(self.control).unwrap_or(0.0);
        let from_controls = |end: f64| (end - self.control).abs();
        let falls = bottom.zip(top).map_or(effect < 0.0, |(bottom, top)| from_controls(top) < from_controls(bottom));
        let [start, end] = if falls { [top, bottom] } else { [bottom, top] };
        // A curve that goes the other way, or nowhere, does not have the one plateau that was given.
        let reach = effect.abs().max(end.map_or(0.0, from_controls));
        match start {
            None if end.is_some_and(|end| from_controls(end) < MAX_MISFIT * effect.abs()) => Ok([None, None]),
            Some(start) if end.is_none() && from_controls(start) > MAX_MISFIT * reach => Ok([None, None]),
            Some(start) if from_controls(start) > MAX_MISFIT * reach => Err(format!(
                "--plateaus {fixed} do not suit its controls, which are at {:.3}: write 100% for their level",
                self.control
            )),
            _ => Ok([start, end]),
        }
    }

    /// Fits the curve, and tests the series by the `p_value` of each set of replicates.
    fn fitted(mut self, plateaus: Result<Plateaus, String>, p_value: impl Fn(usize) -> Option<f64>) -> Self {
        self.curve = if self.series.units.len() > 1 {
            Err(format!("its doses are in {}, which do not convert", self.series.units.join(" and ")))
        } else if let Some(reason) = pooling_reason(&self.follows) {
            Err(reason)
        } else if self.points.iter().all(|point| point.dose == 0.0) {
            Err("its wells have no values that can be compared with their controls".into())
        } else {
            let fit = |plateaus| Curve::fit_with_ic50(&self.points, plateaus, self.half());
            plateaus.and_then(|plateaus| fit(plateaus).map_err(|caveat| caveat.text().into()))
        };
        let of_doses = simes(&self.series.replicates.iter().filter_map(|&set| p_value(set)).collect_vec());
        self.p_value = match &self.curve {
            // A dose that differs from the controls is no response unless a curve follows it.
            Ok(curve) if !curve.responds() => Some(curve.p_value.unwrap_or(1.0).max(of_doses.unwrap_or(0.0))),
            // With too few controls to test the doses, the scatter about the curve does.
            Ok(curve) => of_doses.or(curve.p_value),
            Err(_) => of_doses,
        };
        self
    }

    fn half(&self) -> Option<f64> {
        self.is_above_zero.then_some(self.control / 2.0)
    }

    pub fn is_active(&self) -> bool {
        self.q_value.is_some_and(|q_value| q_value < FALSE_DISCOVERY_RATE)
    }

    /// The curve, unless its numbers would describe noise.
    pub fn shown(&self) -> Option<&Curve> {
        self.curve.as_ref().ok().filter(|_| self.is_active() || self.q_value.is_none())
    }

    /// The lower end of the IC50's interval; or, without an IC50, the dose that it lies above.
    pub fn ic50_low(&self) -> Option<f64> {
        match self.shown() {
            Some(curve) if curve.ic50.or(curve.ic50_high).is_some() => curve.ic50_low,
            _ => self.unpooled()?.last_dose_above(self.half()?),
        }
    }

    /// The values observed at the doses; `None` if the wells' results follow a column of the plate map, so that a dose
    /// would pool unlike wells.
    fn unpooled(&self) -> Option<&Observed> {
        self.follows.is_empty().then_some(&self.observed)
    }

    pub fn max_effect(&self) -> Option<f64> {
        self.unpooled()?.max_effect(self.control)
    }

    pub fn area(&self) -> Option<f64> {
        self.share_of_control(self.unpooled()?.mean()?)
    }

    pub fn share_of_control(&self, value: f64) -> Option<f64> {
        self.is_above_zero.then_some(value / self.control)
    }

    pub fn reason(&self) -> Option<String> {
        match (&self.curve, self.shown()) {
            (Err(reason), _) => Some(reason.clone()),
            (_, None) => Some(Caveat::NoResponse.text().into()),
            _ if self.q_value.is_none() => Some("too few wells to test the response".into()),
            (_, Some(curve)) => Caveat::describe(&curve.caveats),
        }
    }
}
