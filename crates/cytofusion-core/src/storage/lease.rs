//! A lock for buckets, which have no locks of their own.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use object_store::{PutMode, UpdateVersion};

use super::connection::BucketPath;
use super::interface::Lock;
use crate::error::Result;

const RENEWED_EVERY: Duration = Duration::from_secs(2);

/// A lease that is seen not to change for this long is taken over. No two clocks are compared.
const ABANDONED_AFTER: Duration = Duration::from_secs(15);

/// An object that its holder keeps rewriting, each time on condition that nobody else has.
#[derive(Debug)]
pub(super) struct Lease {
    object: BucketPath,
    /// The object's version as last written; `None` once the lease is lost.
    version: Arc<Mutex<Option<UpdateVersion>>>,
    renewer: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Lease {
    /// Takes the lease; `None` if a living process holds it.
    pub fn take(object: BucketPath) -> Result<Option<Self>> {
        let first = object.read()?;
        let since = Instant::now();
        let mode = loop {
            match object.read()? {
                None => break PutMode::Create,
                now if now != first => return Ok(None),
                Some((_, version)) if since.elapsed() > ABANDONED_AFTER => break PutMode::Update(version),
                Some(_) => std::thread::sleep(RENEWED_EVERY / 4),
            }
        };
        let Some(version) = object.write(content(), mode)? else { return Ok(None) };
        let version = Arc::new(Mutex::new(Some(version)));
        let (stop, stopped) = mpsc::channel();
        let held_object = object.clone();
        let held_version = version.clone();
        let renewer = std::thread::spawn(move || {
            while stopped.recv_timeout(RENEWED_EVERY) == Err(RecvTimeoutError::Timeout) {
                // A failure to reach the bucket may pass, and the lease is confirmed before it matters.
                let _ = renew(&held_object, &held_version);
            }
        });
        Ok(Some(Self { object, version, renewer: Some((stop, renewer)) }))
    }
}

impl Lock for Lease {
    fn is_held(&self) -> Result<bool> {
        renew(&self.object, &self.version)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((stop, renewer)) = self.renewer.take() {
            drop(stop);
            let _ = renewer.join();
        }
        if renew(&self.object, &self.version).unwrap_or(false) {
            let _ = self.object.remove();
        }
    }
}

/// Rewrites the lease, and says whether it is still held.
fn renew(object: &BucketPath, version: &Mutex<Option<UpdateVersion>>) -> Result<bool> {
    let mut version = version.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(held) = version.clone() {
        *version = object.write(content(), PutMode::Update(held))?;
    }
    Ok(version.is_some())
}

/// The lease's content is never the same twice, since an object's version may be a hash of its content.
fn content() -> Vec<u8> {
    format!("process {} at {}\n", std::process::id(), humantime::format_rfc3339_nanos(SystemTime::now())).into()
}
