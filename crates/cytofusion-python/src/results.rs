//! Open results.

use std::path::PathBuf;
use std::sync::Arc;

use cytofusion::settings::Settings;
use cytofusion::{Config, Session};
use pyo3::prelude::*;

use crate::errors::raised;
use crate::table::PyTable;
use crate::waiting::Watch;

/// The tables of one run.
#[pyclass(name = "Results", frozen, module = "cytofusion._native")]
pub struct PyResults {
    pub open: Arc<cytofusion::Results>,
    /// The settings of a run on data frames, whose cells no path leads back to.
    pub in_memory: Option<Config>,
}

pub fn query(session: Session, statement: String, watch: &Watch) -> cytofusion::Result<PyTable> {
    PyTable::streamed(watch.cancellation.clone(), move |cancellation| {
        session.with_cancellation(cancellation).sql(&statement)
    })
}

#[pymethods]
impl PyResults {
    #[getter]
    fn folder(&self) -> String {
        self.open.folder().to_string_lossy().into()
    }

    #[getter]
    fn table_names(&self) -> Vec<String> {
        self.open.table_names()
    }

    #[getter]
    fn warnings(&self) -> Vec<String> {
        self.open.warnings().iter().map(ToString::to_string).collect()
    }

    #[getter]
    fn inputs(&self) -> PyResult<Vec<PathBuf>> {
        self.open.inputs().map_err(raised)
    }

    /// The settings that the results were made with, as JSON.
    #[getter]
    fn settings(&self) -> PyResult<String> {
        Ok(self.open.config().map_err(raised)?.to_json().to_string())
    }

    fn table(&self, py: Python, name: &str) -> PyResult<PyTable> {
        let watch = Watch::default();
        watch.wait(py, None, || query(self.open.session()?.clone(), self.open.select_all(name)?, &watch))
    }

    fn sql(&self, py: Python, statement: String) -> PyResult<PyTable> {
        let watch = Watch::default();
        watch.wait(py, None, || query(self.open.session()?.clone(), statement, &watch))
    }
}
