//! Functions that carry a model with them, and so cannot be sent to an executor by name alone.

use std::sync::Arc;

use cytofusion_core::Result;
use datafusion::logical_expr::ScalarUDF;
use serde::{Deserialize, Serialize};

use super::outlier_scores::ScoreOf;
use crate::conditions::class_of::ClassOf;
use crate::functions::control_percentile::ValueOfWell;
use crate::remote::wire::{from_bytes, to_bytes};

#[derive(Serialize, Deserialize)]
enum Fitted {
    Class { name: String, rules: String },
    OutlierScore(Vec<u8>),
    ValueOfWell(Vec<u8>),
}

/// A function with its model as bytes, or `None` for a function that every process knows by its name.
pub fn encode_function(function: &ScalarUDF) -> Option<Result<Vec<u8>>> {
    let class = function.inner().downcast_ref::<ClassOf>().map(|function| function.model.clone());
    let score = function.inner().downcast_ref::<ScoreOf>().map(|function| function.bytes.clone());
    let of_wells = function.inner().downcast_ref::<ValueOfWell>().map(|function| function.bytes.clone());
    let fitted = class.map(|(name, rules)| Fitted::Class { name, rules }).or(score.map(Fitted::OutlierScore));
    Some(to_bytes(&fitted.or(of_wells.map(Fitted::ValueOfWell))?))
}

/// The reverse of [`encode_function`].
pub fn decode_function(bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
    Ok(Arc::new(match from_bytes(bytes)? {
        Fitted::Class { name, rules } => ClassOf::function(name, rules),
        Fitted::OutlierScore(model) => ScoreOf::decode(model)?,
        Fitted::ValueOfWell(values) => ValueOfWell::decode(values)?,
    }))
}
