//! Whether a positive control has its usual effect on each plate.

use itertools::Itertools;

use crate::quantiles::{median, median_and_mad};

/// An effect is clear at this many standard errors.
const CLEAR: f64 = 4.0;

/// A control is weak below this share of its usual effect.
const WEAK: f64 = 0.25;

/// A control is at fault only if it falls short of its usual effect by this many standard deviations between plates.
const UNUSUAL: f64 = 2.0;

/// The standard deviation between plates is used only if at least this many other plates have the control.
const MIN_PLATES_FOR_SPREAD: usize = 4;

/// The effect of one kind of control on one readout on one plate, and its standard error.
#[derive(Clone, Copy, Debug)]
pub struct Effect {
    pub plate: usize,
    pub size: f64,
    pub error: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ControlFault {
    /// The control moved the readout clearly, but the other way than on other plates.
    Reversed,
    Weak,
}

impl Effect {
    /// Whether the control moved the readout beyond doubt.
    pub fn is_clear(&self) -> bool {
        self.size.abs() > CLEAR * self.error
    }
}

/// The plates on which the control is at fault, each with its share of the other plates' effect. A readout that the
/// control does not move on those has no faults.
///
/// ```
/// use cytofusion_stats::control_effects::{ControlFault, Effect, faults};
///
/// let sizes = [10.0, 9.0, 1.0, 11.0, -10.0, 10.0, 10.0].into_iter().enumerate();
/// let effects: Vec<_> = sizes.map(|(plate, size)| Effect { plate, size, error: 1.0 }).collect();
/// assert_eq!(faults(&effects), [(2, ControlFault::Weak, 0.1), (4, ControlFault::Reversed, -1.0)]);
/// ```
pub fn faults(effects: &[Effect]) -> Vec<(usize, ControlFault, f64)> {
    let usual_error = median(effects.iter().map(|effect| effect.error)).unwrap_or(f64::NAN);
    let judge = |own: &Effect| {
        let others = effects.iter().filter(|other| other.plate != own.plate).map(|other| other.size).collect_vec();
        let (usual, between_plates) = median_and_mad(&others)?;
        let spread = if others.len() >= MIN_PLATES_FOR_SPREAD { between_plates } else { 0.0 };
        let share = own.size / usual;
        let is_moved = usual.abs() > CLEAR * usual_error;
        let falls_short = (1.0 - share) * usual.abs() > (CLEAR * own.error).max(UNUSUAL * spread);
        let fault = if share * usual.abs() < -CLEAR * own.error { ControlFault::Reversed } else { ControlFault::Weak };
        (is_moved && falls_short && share < WEAK).then_some((own.plate, fault, share))
    };
    effects.iter().filter_map(judge).collect()
}
