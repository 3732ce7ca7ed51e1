//! Objects and folders that are named by `s3://` URLs, for callers that block.

mod connection;

use std::fs::File;
use std::io::{Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion, coalesce_ranges};
use tokio::io::AsyncWriteExt;

use crate::{Error, Result, Stamp, fingerprint};

/// Fetching this much more costs less than another request.
const SHORTEST_GAP: u64 = 64 << 10;

#[derive(Clone, Debug)]
pub struct Object {
    pub bucket: String,
    pub key: Key,
    pub store: Arc<dyn ObjectStore>,
    url: PathBuf,
}

pub fn is_url(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(b"s3://")
}

/// `path` within `folder`, unless it is absolute or a URL.
pub fn anchored(folder: &Path, path: &Path) -> PathBuf {
    if path.to_string_lossy().contains("://") { path.into() } else { folder.join(path) }
}

impl Object {
    /// `None` for a local path.
    pub fn at(path: &Path) -> Result<Option<Self>> {
        let text = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        let refuse = |cause: &dyn std::fmt::Display| Error::usage(format!("cannot use {text}")).detail(cause);
        let Some(rest) = text.strip_prefix("s3://") else {
            let error = refuse(&"of URLs, only s3:// is understood; copy the files here, or mount them");
            return if text.contains("://") && !path.exists() { Err(error) } else { Ok(None) };
        };
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        if bucket.is_empty() || !bucket.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._".contains(letter)) {
            return Err(refuse(&"it names no bucket; write s3://BUCKET/FOLDER"));
        }
        let key = Key::parse(key).map_err(|error| refuse(&error))?;
        let store = connection::to(bucket).map_err(|error| refuse(&error).detail(connection::ADVICE))?;
        Ok(Some(Self { bucket: bucket.into(), key, store, url: path.into() }))
    }

    /// `None` when there is no such object.
    pub fn stamp(&self) -> Result<Option<Stamp>> {
        if self.key.as_ref().is_empty() {
            return Ok(None);
        }
        self.request("read", |store, key| async move { if_there(store.head(&key).await.map(|about| stamp(&about))) })
    }

    /// The URL and size of each object in this folder and below.
    pub fn list(&self) -> Result<Vec<(PathBuf, u64)>> {
        let all: Vec<ObjectMeta> =
            self.request("list", |store, key| async move { store.list(Some(&key)).try_collect().await })?;
        Ok(all.iter().map(|object| (format!("s3://{}/{}", self.bucket, object.location).into(), object.size)).collect())
    }

    /// Its bytes and its version; `None` when there is no such object.
    pub fn read(&self) -> Result<Option<(Bytes, UpdateVersion)>> {
        self.request("read", |store, key| async move {
            let Some(found) = if_there(store.get(&key).await)? else { return Ok(None) };
            let version = UpdateVersion { e_tag: found.meta.e_tag.clone(), version: found.meta.version.clone() };
            Ok(Some((found.bytes().await?, version)))
        })
    }

    /// Ranges that lie close together share a request. It fails if the object no longer has `expected` for its stamp.
    pub(crate) fn read_ranges(&self, ranges: Vec<Range<u64>>, expected: Stamp) -> Result<Vec<Bytes>> {
        self.request("read", move |store, key| async move {
            let fetch = |range: Range<u64>| async {
                let found = store.get_opts(&key, GetOptions::new().with_range(Some(range))).await?;
                if stamp(&found.meta) != expected {
                    let source = "it changed while it was being read".into();
                    return Err(object_store::Error::Precondition { path: key.to_string(), source });
                }
                found.bytes().await
            };
            coalesce_ranges(&ranges, fetch, SHORTEST_GAP).await
        })
    }

    pub fn download(&self, mut file: File) -> Result<()> {
        self.request("fetch", |store, key| async move {
            let mut pieces = store.get(&key).await?.into_stream();
            while let Some(piece) = pieces.try_next().await? {
                file.write_all(&piece).map_err(of_io)?;
            }
            Ok(())
        })
    }

    /// The new version, or `None` if the condition of `mode` does not hold.
    pub fn write(&self, bytes: Vec<u8>, mode: PutMode) -> Result<Option<UpdateVersion>> {
        use object_store::Error::{AlreadyExists, Precondition};
        self.request("write", |store, key| async move {
            match store.put_opts(&key, bytes.into(), mode.into()).await {
                Err(AlreadyExists { .. } | Precondition { .. }) => Ok(None),
                outcome => outcome.map(|written| Some(written.into())),
            }
        })
    }

    pub fn upload(&self, mut file: File) -> Result<()> {
        self.request("write", |store, key| async move {
            let mut writer = object_store::buffered::BufWriter::new(store, key).with_max_concurrency(2);
            let mut piece = vec![0; 1 << 20];
            while let length @ 1.. = file.read(&mut piece).map_err(of_io)? {
                writer.write_all(&piece[..length]).await.map_err(of_io)?;
            }
            writer.shutdown().await.map_err(of_io)
        })
    }

    /// Within one bucket.
    pub fn copy_from(&self, other: &Self) -> Result<()> {
        let from = other.key.clone();
        self.request("write", |store, key| async move { store.copy(&from, &key).await })
    }

    pub fn remove(&self) -> Result<()> {
        self.request("remove", |store, key| async move { if_there(store.delete(&key).await).map(drop) })
    }

    fn request<T: Send + 'static, F: Future<Output = object_store::Result<T>> + Send + 'static>(
        &self,
        verb: &str,
        work: impl FnOnce(Arc<dyn ObjectStore>, Key) -> F,
    ) -> Result<T> {
        connection::wait_for(work(self.store.clone(), self.key.clone())).map_err(|error| {
            Error::failed(format!("cannot {verb} {}", self.url.display())).detail(error).detail(connection::ADVICE)
        })
    }
}

fn stamp(about: &ObjectMeta) -> Stamp {
    Stamp { bytes: about.size, modified: Some(about.last_modified.into()), tag: about.e_tag.as_ref().map(fingerprint) }
}

fn if_there<T>(outcome: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn of_io(error: std::io::Error) -> object_store::Error {
    object_store::Error::Generic { store: "S3", source: error.into() }
}
