//! `control_percentile(value, percent)`: a percentile of the negative controls' cells in each cell's control group.
//!
//! The call only marks a place. Before anything runs, it is replaced by a [`ValueOfWell`] that holds the percentiles,
//! which takes about 60 bytes for each well.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::Float64Array;
use arrow::datatypes::DataType;
use cytofusion_core::{Error, Result as OwnResult, fingerprint};
use cytofusion_io::as_text;
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};
use itertools::Itertools;

use crate::error::to_datafusion;
use crate::remote::wire::{from_bytes, to_bytes};

pub(crate) const NAME: &str = "control_percentile";

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct ControlPercentile(Signature);

impl Default for ControlPercentile {
    fn default() -> Self {
        Self(Signature::any(2, Volatility::Immutable))
    }
}

impl ScalarUDFImpl for ControlPercentile {
    documented!(
        "control_percentile(value, percent)",
        "For each row of `cells`, that percentile of the value among the cells of `--controls` in its own control group"
    );

    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Float64)
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let error = Error::usage(format!("{NAME} cannot be used here"));
        Err(to_datafusion(error.detail("it works in --gate, --derive and --where, and in queries of cells")))
    }
}

/// Each well's percentile, by the name of its plate and then by its own name.
pub(crate) type PercentilesByWell = BTreeMap<String, BTreeMap<String, f64>>;

/// A number that is known for each well, as a function of a cell's plate and well.
#[derive(Debug)]
pub(crate) struct ValueOfWell {
    values: PercentilesByWell,
    /// The values as they are sent to executors.
    pub bytes: Vec<u8>,
    /// A hash of `bytes`, so that DataFusion compares functions cheaply.
    fingerprint: u64,
    signature: Signature,
}

impl ValueOfWell {
    pub fn function(values: &PercentilesByWell) -> OwnResult<ScalarUDF> {
        Self::decode(to_bytes(values)?)
    }

    pub fn decode(bytes: Vec<u8>) -> OwnResult<ScalarUDF> {
        let signature = Signature::any(2, Volatility::Immutable);
        Ok(Self { values: from_bytes(&bytes)?, fingerprint: fingerprint(&bytes), bytes, signature }.into())
    }
}

impl PartialEq for ValueOfWell {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint
    }
}

impl Eq for ValueOfWell {}

impl Hash for ValueOfWell {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.fingerprint.hash(state);
    }
}

impl ScalarUDFImpl for ValueOfWell {
    fn name(&self) -> &str {
        "percentile_of_controls"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Float64)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let column = |place: usize| {
            Ok::<_, datafusion::error::DataFusionError>(as_text(&call.args[place].to_array(call.number_rows)?)?)
        };
        let plates = column(0)?;
        let wells = column(1)?;
        let mut values = Float64Array::builder(call.number_rows);
        for (rows, (plate, well)) in plates.iter().zip(&wells).dedup_with_count() {
            match plate.zip(well).and_then(|(plate, well)| self.values.get(plate)?.get(well)) {
                Some(&value) => values.append_value_n(value, rows),
                None => values.append_nulls(rows),
            }
        }
        Ok(ColumnarValue::Array(Arc::new(values.finish())))
    }
}
