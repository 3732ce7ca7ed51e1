//! Opening the screens and jobs of plans that come from another process.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use cytofusion_core::{Error, Resources, Result, fingerprint};
use tokio::sync::OnceCell;

use super::job::Job;
use super::spec::{JobSpec, ScreenSpec};
use crate::open_screen::OpenScreen;
use crate::remote::wire::to_bytes;

/// What an executor keeps between plans: the last few screens and jobs that it opened.
/// The default state cannot carry out a plan, and suits a scheduler, which only passes plans on.
#[derive(Debug, Default)]
pub struct ExecutorState {
    resources: Option<Resources>,
    /// Is called with a line for each piece of work.
    log: Option<fn(String)>,
    screens: Recent<OpenScreen>,
    jobs: Recent<Job>,
}

/// Something that is open in this process, or that is opened from its `Spec` when it is first needed.
#[derive(Clone, Debug)]
pub(crate) enum Opened<T, Spec> {
    Here(T),
    Sent(Spec, Arc<ExecutorState>),
}

/// A cache of the values that were used last.
#[derive(Debug)]
struct Recent<T>(Mutex<VecDeque<(u64, CacheEntry<T>)>>);

type CacheEntry<T> = Arc<OnceCell<Arc<T>>>;

impl<T> Recent<T> {
    fn slot(&self, key: u64) -> CacheEntry<T> {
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

impl<T, Spec: Clone> Opened<T, Spec> {
    /// What to send to another process.
    pub fn spec(&self, of: impl FnOnce(&T) -> Spec) -> Spec {
        match self {
            Self::Here(open) => of(open),
            Self::Sent(spec, _) => spec.clone(),
        }
    }
}

impl ExecutorState {
    pub fn new(resources: Resources, log: fn(String)) -> Arc<Self> {
        Arc::new(Self { resources: Some(resources), log: Some(log), ..Self::default() })
    }

    pub(super) fn log(&self, text: String) {
        self.log.inspect(|log| log(text));
    }

    pub(super) async fn screen(&self, spec: &ScreenSpec) -> Result<Arc<OpenScreen>> {
        let pool = self.resources()?;
        let resources = pool.clone();
        let sent = spec.clone();
        let open = async || pool.spawn(move || sent.open(&resources)).await?;
        self.screens.slot(spec.id).get_or_try_init(open).await.cloned()
    }

    pub(super) async fn job(&self, spec: &JobSpec) -> Result<Arc<Job>> {
        let pool = self.resources()?;
        let resources = pool.clone();
        let sent = spec.clone();
        let open = async || {
            let screen = self.screen(&spec.screen).await?;
            pool.spawn(move || sent.open(screen, &resources)).await?
        };
        self.jobs.slot(fingerprint(to_bytes(spec)?)).get_or_try_init(open).await.cloned()
    }

    fn resources(&self) -> Result<&Resources> {
        self.resources.as_ref().ok_or_else(|| Error::internal("only an executor carries out plans"))
    }
}
