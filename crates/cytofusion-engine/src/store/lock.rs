//! One writer at a time, with nothing to clear away after a kill.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use cytofusion_screen::bucket::Object;
use cytofusion_screen::{Error, Result};
use object_store::{PutMode, UpdateVersion};

use super::Folder;
use super::volume::writing;

const RENEWED_EVERY: Duration = Duration::from_secs(2);

/// A lease that is seen not to change for this long is taken over. No two clocks are compared.
const ABANDONED_AFTER: Duration = Duration::from_secs(15);

#[derive(Debug)]
pub(super) enum WriterLock {
    File { _held: File },
    Lease(Lease),
}

/// An object that its holder keeps rewriting, each time on condition that nobody else has.
#[derive(Debug)]
pub(super) struct Lease {
    object: Object,
    /// `None` once it is lost.
    version: Arc<Mutex<Option<UpdateVersion>>>,
    renewer: Option<(Sender<()>, JoinHandle<()>)>,
}

impl WriterLock {
    pub fn take(folder: &Folder) -> Result<Self> {
        let path = folder.private().join("writer.lock");
        if let Some(object) = Object::at(&path)? {
            return Lease::take(object)?.map(Self::Lease).ok_or_else(|| is_taken(&folder.0));
        }
        let file = writing(&path, File::options().create(true).append(true).open(&path))?;
        match file.try_lock() {
            Ok(()) => Ok(Self::File { _held: file }),
            Err(TryLockError::WouldBlock) => Err(is_taken(&folder.0)),
            Err(TryLockError::Error(error)) => Err(Error::failed(format!("cannot lock {}", folder.0.display()))
                .detail(error)
                .detail("put the results on a file system that has locks")),
        }
    }

    /// Fails if another run has taken over meanwhile.
    pub fn confirm(&self, folder: &Folder) -> Result<()> {
        match self {
            Self::Lease(lease) if !renew(&lease.object, &lease.version)? => Err(is_taken(&folder.0)),
            _ => Ok(()),
        }
    }
}

impl Lease {
    /// `None` if a living run holds it.
    fn take(object: Object) -> Result<Option<Self>> {
        let (first, since) = (object.read()?, Instant::now());
        let mode = loop {
            match object.read()? {
                None => break PutMode::Create,
                now if now != first => return Ok(None),
                Some((_, version)) if since.elapsed() > ABANDONED_AFTER => break PutMode::Update(version),
                Some(_) => std::thread::sleep(RENEWED_EVERY / 4),
            }
        };
        let Some(version) = object.write(content(), mode)? else { return Ok(None) };
        let (version, (stop, stopped)) = (Arc::new(Mutex::new(Some(version))), mpsc::channel());
        let held = (object.clone(), version.clone());
        let renewer = std::thread::spawn(move || {
            while stopped.recv_timeout(RENEWED_EVERY) == Err(RecvTimeoutError::Timeout) {
                // A failure to reach the bucket may pass, and the lease is confirmed before it matters.
                let _ = renew(&held.0, &held.1);
            }
        });
        Ok(Some(Self { object, version, renewer: Some((stop, renewer)) }))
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

/// Whether it is still held.
fn renew(object: &Object, version: &Mutex<Option<UpdateVersion>>) -> Result<bool> {
    let mut version = version.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(held) = version.clone() {
        *version = object.write(content(), PutMode::Update(held))?;
    }
    Ok(version.is_some())
}

/// Never the same twice, since an object's version may be a hash of its content.
fn content() -> Vec<u8> {
    format!("process {} at {}\n", std::process::id(), humantime::format_rfc3339_nanos(SystemTime::now())).into()
}

fn is_taken(results: &Path) -> Error {
    Error::failed(format!("another run is writing to {}", results.display()))
        .detail("wait for it to end, or use another --out")
}
