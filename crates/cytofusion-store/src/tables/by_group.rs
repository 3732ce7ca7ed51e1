//! The tables that have rows for each control group and feature.

use arrow::array::{Float64Array, Int32Array, Int64Array, ListArray, RecordBatch, StringArray};
use arrow::datatypes::Float64Type;
use cytofusion_core::Result;
use cytofusion_stats::{BinCount, ControlBin, Reference};

use super::columns::{TableColumn, batch, optional, required};

/// One feature in one control group.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct ControlFit {
    pub feature: String,
    /// `None` when no control cell has a value.
    pub reference: Option<Reference>,
    /// The group's cells, control or not, that have no value.
    pub missing: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum GroupTable {
    Features,
    Cutoffs,
    FineCutoffs,
}

impl GroupTable {
    pub const ALL: [Self; 3] = [Self::Features, Self::Cutoffs, Self::FineCutoffs];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Features => "features",
            Self::Cutoffs => "cutoffs",
            Self::FineCutoffs => "fine_cutoffs",
        }
    }

    pub fn rows(self, group: &str, fits: &[ControlFit], asked: BinCount) -> Result<RecordBatch> {
        let fitted = fits.iter().filter_map(|fit| Some((&fit.feature, fit.reference.as_ref()?)));
        let (features, values): (Vec<&String>, _) = match self {
            Self::Features => (fits.iter().map(|fit| &fit.feature).collect(), feature_columns(fits, asked)),
            Self::Cutoffs => {
                let bins = fitted.flat_map(|(feature, reference)| reference.bins.iter().map(move |bin| (feature, bin)));
                let (features, bins): (_, Vec<&ControlBin>) = bins.unzip();
                (features, cutoff_columns(&bins))
            }
            Self::FineCutoffs => {
                let edges = fitted.clone().map(|(_, reference)| Some(reference.fine_edges().iter().copied().map(Some)));
                let columns = vec![required("edges", ListArray::from_iter_primitive::<Float64Type, _, _>(edges))];
                (fitted.map(|(feature, _)| feature).collect(), columns)
            }
        };
        let keys = [
            required("control_group", StringArray::new_repeated(group, features.len())),
            required("feature", StringArray::from_iter_values(features)),
        ];
        batch(keys.into_iter().chain(values))
    }
}

fn feature_columns(fits: &[ControlFit], asked: BinCount) -> Vec<TableColumn> {
    let references = || fits.iter().map(|fit| fit.reference.as_ref());
    let count = |of: fn(&Reference) -> u64| {
        Int64Array::from_iter_values(references().map(|reference| reference.map_or(0, of) as i64))
    };
    let number =
        |of: fn(&Reference) -> Option<f64>| references().map(|reference| of(reference?)).collect::<Float64Array>();
    let bins = references().map(|reference| reference.map_or(0, |reference| reference.bins.len() as i32));
    vec![
        required("bins", Int32Array::from_iter_values(bins)),
        required("missing", Int64Array::from_iter_values(fits.iter().map(|fit| fit.missing as i64))),
        required("status", StringArray::from_iter_values(references().map(|reference| status(reference, asked)))),
        required("control_cells", count(|reference| reference.control_cells)),
        required("control_wells", count(|reference| reference.stability.control_wells)),
        required("stable_wells", count(|reference| reference.stability.stable_wells)),
        optional("dispersion", number(|reference| reference.stability.dispersion())),
        optional("percentile_1", number(|reference| Some(reference.percentile_1))),
        optional("percentile_99", number(|reference| Some(reference.percentile_99))),
    ]
}

fn cutoff_columns(bins: &[&ControlBin]) -> Vec<TableColumn> {
    vec![
        required("bin", Int32Array::from_iter_values(bins.iter().map(|control| control.bin.number.into()))),
        required("lower", Float64Array::from_iter_values(bins.iter().map(|control| control.bin.lower))),
        required("upper", Float64Array::from_iter_values(bins.iter().map(|control| control.bin.upper))),
        required("control_share", Float64Array::from_iter_values(bins.iter().map(|control| control.share))),
    ]
}

fn status(reference: Option<&Reference>, asked: BinCount) -> &'static str {
    match reference.map(|reference| reference.bins.len()) {
        None => "missing",
        Some(0) => "constant",
        Some(bins) if bins < asked.get() => "tied",
        Some(_) => "ok",
    }
}
