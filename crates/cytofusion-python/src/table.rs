//! Tables that cross to and from Python through the Arrow C stream interface.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow::ffi_stream::{ArrowArrayStreamReader, FFI_ArrowArrayStream};
use arrow::util::display::array_value_to_string;
use arrow_pyarrow::FromPyArrow;
use cytofusion::{Cancellation, Error, Format, Result, Rows};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::errors::raised;
use crate::waiting::{Watch, locked};

/// An answer of up to this size is kept. A larger one streams, and is made again for each reader.
const KEPT_BYTES: usize = 32 << 20;

type Start = Box<dyn Fn(Cancellation) -> Result<Rows> + Send + Sync>;

/// Rows that can be read any number of times.
#[pyclass(name = "Table", frozen, module = "cytofusion._native")]
pub struct PyTable {
    schema: SchemaRef,
    /// The first rows, or without `start` all of them.
    first: Vec<RecordBatch>,
    /// What follows `first`, until a reader takes it.
    rest: Mutex<Option<(Rows, Cancellation)>>,
    start: Option<Start>,
}

impl From<RecordBatch> for PyTable {
    fn from(rows: RecordBatch) -> Self {
        Self::whole(rows.schema(), vec![rows])
    }
}

impl PyTable {
    fn whole(schema: SchemaRef, first: Vec<RecordBatch>) -> Self {
        Self { schema, first, rest: Mutex::default(), start: None }
    }

    /// Starts the rows at once, so that a faulty query fails where it is written.
    pub fn streamed(
        cancellation: Cancellation,
        start: impl Fn(Cancellation) -> Result<Rows> + Send + Sync + 'static,
    ) -> Result<Self> {
        let mut rows = start(cancellation.clone())?;
        let schema = rows.schema();
        let mut first = Vec::new();
        let mut bytes = 0;
        while bytes < KEPT_BYTES {
            let Some(batch) = rows.next().transpose()? else { return Ok(Self::whole(schema, first)) };
            for column in batch.columns() {
                bytes += column.to_data().get_slice_memory_size()?;
            }
            first.push(batch);
        }
        Ok(Self { schema, first, rest: Mutex::new(Some((rows, cancellation))), start: Some(Box::new(start)) })
    }

    /// The batches that are held in memory. There is always at least one, so that the columns are known.
    pub fn kept(&self) -> Vec<RecordBatch> {
        if self.first.is_empty() { vec![RecordBatch::new_empty(self.schema.clone())] } else { self.first.clone() }
    }

    fn read(&self, py: Python) -> PyResult<(Rows, Cancellation)> {
        let first = self.kept().into_iter().map(Ok);
        let rest = locked(&self.rest).take();
        match (rest, &self.start) {
            (Some((rest, cancellation)), _) => Ok((Rows::new(self.schema.clone(), first.chain(rest)), cancellation)),
            (None, None) => Ok((Rows::new(self.schema.clone(), first), Cancellation::default())),
            (None, Some(start)) => {
                let watch = Watch::default();
                let rows = watch.wait(py, None, || start(watch.cancellation.clone()))?;
                Ok((rows, watch.cancellation))
            }
        }
    }
}

#[pymethods]
impl PyTable {
    /// Takes the rows of anything that has `__arrow_c_stream__`, without copying them.
    #[new]
    fn of_frame(py: Python, frame: &Bound<PyAny>) -> PyResult<Self> {
        let reader = ArrowArrayStreamReader::from_pyarrow_bound(frame)?;
        let schema = reader.schema();
        let batches = py.detach(|| reader.collect::<Result<_, _>>());
        Ok(Self::whole(
            schema,
            batches.map_err(|error| raised(Error::failed("cannot read the data frame").caused_by(error)))?,
        ))
    }

    #[getter]
    fn columns(&self) -> Vec<String> {
        self.schema.fields().iter().map(|field| field.name().clone()).collect()
    }

    /// The number of rows, or `None` for an answer that streams.
    #[getter]
    fn row_count(&self) -> Option<usize> {
        self.start.is_none().then(|| self.first.iter().map(RecordBatch::num_rows).sum())
    }

    /// The first rows and columns, as text.
    fn head(&self, rows: usize, columns: usize) -> PyResult<Vec<Vec<String>>> {
        let places = self.first.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch, row)));
        let texts = |(batch, row): (&RecordBatch, usize)| -> Result<Vec<String>> {
            let text = |column: &ArrayRef| Ok(array_value_to_string(column, row)?);
            batch.columns().iter().take(columns).map(text).collect()
        };
        places.take(rows).map(texts).collect::<Result<_>>().map_err(raised)
    }

    /// The same rows, all in memory.
    fn collect(&self, py: Python) -> PyResult<Self> {
        if self.start.is_none() {
            return Ok(Self::whole(self.schema.clone(), self.first.clone()));
        }
        let (rows, cancellation) = self.read(py)?;
        let batches = Watch::of(cancellation.clone())
            .wait(py, None, || rows.map(|batch| cancellation.check().and(batch)).collect())?;
        Ok(Self::whole(self.schema.clone(), batches))
    }

    fn batches(&self, py: Python) -> PyResult<PyBatches> {
        let (rows, cancellation) = self.read(py)?;
        Ok(PyBatches { rows: Mutex::new(rows), watch: Watch::of(cancellation) })
    }

    /// Writes a `.parquet`, `.csv` or `.json` file, unless that is among the `inputs` or a part of any results.
    fn save(&self, py: Python, path: PathBuf, inputs: Vec<PathBuf>) -> PyResult<()> {
        let (rows, cancellation) = self.read(py)?;
        Watch::of(cancellation).wait(py, None, || {
            let config = cytofusion::Config { cells: inputs.iter().map(Into::into).collect(), ..Default::default() };
            cytofusion::check_output("the file", &path, &config, &inputs)?;
            Format::of_file(&path)?.save(rows, &path)
        })
    }

    /// A capsule of an `ArrowArrayStream`.
    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let batches = self.read(py)?.0.map(|batch| batch.map_err(|error| ArrowError::ExternalError(error.into())));
        let stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(batches, self.schema.clone())));
        PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
    }
}

/// The batches of a table, each as a table.
#[pyclass(name = "Batches", frozen, module = "cytofusion._native")]
pub struct PyBatches {
    rows: Mutex<Rows>,
    watch: Arc<Watch>,
}

#[pymethods]
impl PyBatches {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python) -> PyResult<Option<PyTable>> {
        Ok(self.watch.wait(py, None, || locked(&self.rows).next().transpose())?.map(PyTable::from))
    }
}
