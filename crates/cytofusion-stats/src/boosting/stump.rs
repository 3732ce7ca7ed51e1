//! The decision stump, which is the rule that one round of boosting learns.

/// One rule: what each class scores when a feature is above a threshold, and when it is not.
#[derive(Clone, Debug, PartialEq)]
pub struct Stump {
    pub feature: usize,
    pub threshold: f64,
    pub above: Vec<f64>,
    pub below: Vec<f64>,
}
