//! Tests on public screens and on other programs' outputs, which are not part of the repository.
//!
//! They are ignored by default. `CYTOFUSION_SHARED` names the folder with `data/`, `golden/` and
//! `tools/`; it is `../shared` otherwise. The tools need `python3` with their `requirements.txt`.

mod archives;
mod assays;
mod binning;
mod formats;
mod hits;
mod phenotypes;
mod profiles;

use std::path::PathBuf;

use crate::lab::{Lab, repository};

fn shared(path: &str) -> PathBuf {
    std::env::var_os("CYTOFUSION_SHARED").map_or_else(|| repository().join("../shared"), PathBuf::from).join(path)
}

/// A path under `data/`, quoted for a command.
fn data(path: &str) -> String {
    shlex::try_quote(shared("data").join(path).to_str().unwrap()).unwrap().into()
}

fn golden(name: &str) -> serde_json::Value {
    serde_json::from_slice(&std::fs::read(shared("golden").join(name)).unwrap()).unwrap()
}

/// With the siRNA screen analysed into `results`.
fn sirna(options: &str) -> Lab {
    let lab = Lab::new();
    let cells = data("sirna-lamin/cells.parquet");
    let platemap = data("sirna-lamin/platemap.csv");
    lab.succeeds(&format!(
        "run {cells} --platemap {platemap} --controls \"treatment = 'negative'\" --out results {options}"
    ));
    lab
}
