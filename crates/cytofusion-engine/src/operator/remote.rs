//! What it takes to run the operator in another process: plans as bytes, and opening their screens there.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use async_trait::async_trait;
use cytofusion_screen::{Error, Result, fingerprint};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::budget::Budget;
use super::job::absolute;
use super::{Assignment, Job, JobSource, OpenScreen, ScreenExec, Work};
use crate::phenotypes::Model;
pub use crate::sql::fitted_functions::{decode_function, encode_function};
use crate::store::{PartRecord, Shelf, read_memo};
use crate::{Analysis, workers};

/// Begins every plan of ours, so that processes of different versions refuse each other.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Carries out plans elsewhere.
#[async_trait]
pub trait Cluster: Debug + Send + Sync {
    /// Makes a session plan queries as the cluster needs them.
    fn configure(&self, config: SessionConfig) -> SessionConfig;

    async fn execute(&self, plan: Arc<dyn ExecutionPlan>) -> Result<SendableRecordBatchStream>;

    /// For a plan with few rows that may be carried out twice.
    async fn collect(&self, plan: Arc<dyn ExecutionPlan>) -> Result<Vec<RecordBatch>>;
}

/// A [`Job`], without anything that has to be read.
#[derive(Serialize, Deserialize)]
struct Order {
    screen: u64,
    opening: Analysis,
    results: Option<PathBuf>,
    writes: bool,
    analysis: Analysis,
    features: Vec<String>,
    /// Names and texts.
    models: Vec<(String, String)>,
    pooled_file: Option<PartRecord>,
}

/// A process that is sent plans. It keeps their last few screens open.
#[derive(Debug, Default)]
pub struct Host {
    memory_limit: Option<u64>,
    /// Hears of each assignment.
    log: Option<fn(String)>,
    screens: Recent<OpenScreen>,
    jobs: Recent<Job>,
}

#[derive(Debug)]
struct Recent<T>(Mutex<VecDeque<(u64, Slot<T>)>>);

type Slot<T> = Arc<OnceCell<Arc<T>>>;

#[derive(Clone, Debug)]
pub(super) struct Ordered {
    order: Vec<u8>,
    host: Arc<Host>,
}

impl Host {
    pub fn new(memory_limit: Option<u64>, log: Option<fn(String)>) -> Arc<Self> {
        Arc::new(Self { memory_limit, log, ..Self::default() })
    }

    /// The reverse of [`encode_plan`].
    pub fn decode_plan(
        self: &Arc<Self>,
        bytes: &[u8],
        input: Arc<dyn ExecutionPlan>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (version, rest): (String, _) = postcard::take_from_bytes(bytes).map_err(Error::internal)?;
        if version != VERSION {
            return Err(Error::failed(format!(
                "the client is cytofusion {version}, and part of the cluster is {VERSION}"
            ))
            .detail("start the same version everywhere"));
        }
        let (order, work, schema): (Vec<u8>, Work, String) = from_bytes(rest)?;
        let job = JobSource::Ordered(Ordered { order, host: self.clone() });
        Ok(Arc::new(ScreenExec::above(input, job, work, serde_json::from_str(&schema).map_err(Error::internal)?)))
    }
}

/// `None` for an operator that is not ours.
pub fn encode_plan(plan: &dyn ExecutionPlan) -> Option<Result<Vec<u8>>> {
    let encode = |operator: &ScreenExec| {
        let order = match &operator.job {
            JobSource::Open(job) => to_bytes(&Order::of(job))?,
            JobSource::Ordered(ordered) => ordered.order.clone(),
        };
        let schema = serde_json::to_string(&operator.schema()).map_err(Error::internal)?;
        to_bytes(&(VERSION, order, &operator.work, schema))
    };
    plan.downcast_ref::<ScreenExec>().map(encode)
}

impl Order {
    fn of(job: &Job) -> Self {
        let mut opening = job.open.analysis.clone();
        opening.inputs.anchor(&absolute("".as_ref()));
        Self {
            screen: job.open.id,
            opening,
            results: job.open.results.as_deref().map(absolute),
            writes: job.shelf.is_some(),
            analysis: job.analysis.clone(),
            features: job.feature_names().map(String::from).collect(),
            models: job.models.iter().map(|model| (model.name.clone(), model.text())).collect(),
            pooled_file: job.pooled_file.clone(),
        }
    }

    fn into_job(self, open: Arc<OpenScreen>, memory_limit: Option<u64>) -> Result<Arc<Job>> {
        let column = |name: &String| open.screen.catalog.find(name).ok_or_else(|| sees_other_input(name));
        let features = self.features.iter().map(column).try_collect()?;
        let models = self.models.iter().map(|(name, text)| Model::parse(name, text).map_err(Error::internal));
        let (models, job) = (models.try_collect()?, Job::new(open, &self.analysis)?);
        let shelf = self.results.filter(|_| self.writes).map(|results| Shelf::of(&results)).transpose()?;
        if let Some((shelf, file)) = shelf.as_ref().zip(self.pooled_file.as_ref()) {
            let _ = job.pooled.set(from_bytes(&shelf.read_document(file)?)?);
        }
        // The scheduler gives it an assignment for each thread.
        let budget = Budget::new(&job.design, self.analysis.bins, memory_limit, rayon::current_num_threads());
        budget.require_room(&job.design)?;
        Ok(Arc::new(Job { features, models, shelf, budget, ..job }))
    }
}

impl Ordered {
    pub async fn open(self, work: &Work, assignment: &Assignment) -> Result<Arc<Job>> {
        self.host.log.inspect(|log| log(format!("{work}: {assignment}")));
        let (host, slot) = (&self.host, self.host.jobs.slot(fingerprint(&self.order)));
        let job = slot.get_or_try_init(async || {
            let (order, limit): (Order, _) = (from_bytes(&self.order)?, host.memory_limit);
            let (mut analysis, results) = (order.opening.clone(), order.results.clone());
            let open = move || {
                analysis.inputs.memory_limit = limit;
                analysis.inputs.memo = results.as_deref().map(read_memo).unwrap_or_default();
                OpenScreen::new(analysis, results.as_deref())
                    .map_err(|error| sees_other_input("the input").detail(error))
            };
            let slot = host.screens.slot(order.screen);
            let open = slot.get_or_try_init(async || workers::spawn(open).await?).await?.clone();
            workers::spawn(move || order.into_job(open, limit)).await?
        });
        job.await.cloned()
    }
}

impl<T> Recent<T> {
    fn slot(&self, key: u64) -> Slot<T> {
        const KEPT: usize = 3;
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = slots.iter().position(|(known, _)| *known == key).and_then(|place| slots.remove(place));
        let (_, slot) = known.unwrap_or_default();
        slots.push_front((key, slot.clone()));
        slots.truncate(KEPT);
        slot
    }
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

pub(super) fn sees_other_input(what: &str) -> Error {
    Error::failed(format!("an executor cannot see {what} as the client does"))
        .detail("mount the cells, the plate map and the results at the same paths on every machine")
}

/// Unlike JSON, it keeps every bit of a number.
pub(crate) fn to_bytes(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_extend(value, Vec::new()).map_err(Error::internal)
}

pub(crate) fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(Error::internal)
}
