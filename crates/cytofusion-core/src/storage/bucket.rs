//! A bucket of S3, or of a server that speaks its protocol.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::buffered::BufWriter;
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, coalesce_ranges};
use tempfile::TempPath;
use tokio::io::AsyncWriteExt;

use super::connection::{BucketPath, if_there, of_io};
use super::interface::{Lock, Stamp, Storage};
use super::lease::Lease;
use crate::cache::fingerprint;
use crate::error::{Error, Result};

/// Ranges that lie closer than this share a request, since fetching the gap costs less than another.
const MIN_GAP_BYTES: u64 = 64 << 10;

#[derive(Debug)]
pub(super) struct Bucket(Arc<dyn ObjectStore>);

impl Bucket {
    /// The bucket that holds `url`.
    pub fn of(url: &Path) -> Result<Self> {
        Ok(Self(BucketPath::at(url)?.store))
    }
}

impl Storage for Bucket {
    fn is_remote(&self) -> bool {
        true
    }

    fn canonical(&self, path: &Path) -> Result<PathBuf> {
        Ok(path.into())
    }

    fn locate(&self, path: &Path) -> Result<(String, Key)> {
        let object = BucketPath::at(path)?;
        Ok((format!("s3://{}", object.bucket), object.key))
    }

    fn object_store(&self) -> Arc<dyn ObjectStore> {
        self.0.clone()
    }

    fn stamp(&self, path: &Path) -> Result<Stamp> {
        head(path)?.ok_or_else(|| Error::cannot_read(path, "there is no such object; check the URL"))
    }

    fn size(&self, path: &Path) -> Result<Option<u64>> {
        Ok(head(path)?.map(|stamp| stamp.bytes))
    }

    fn sizes(&self, folder: &Path) -> Result<HashMap<String, u64>> {
        let folder = BucketPath::at(folder)?;
        let objects: Vec<ObjectMeta> =
            folder.request("list", |store, key| async move { store.list(Some(&key)).try_collect().await })?;
        let named = |object: &ObjectMeta| {
            let name = object.location.as_ref().strip_prefix(folder.key.as_ref())?.trim_start_matches('/');
            (!name.is_empty()).then(|| (name.to_owned(), object.size))
        };
        Ok(objects.iter().filter_map(named).collect())
    }

    fn entries(&self, folder: &Path) -> Result<Vec<String>> {
        let listed = BucketPath::at(folder)?
            .request("list", |store, key| async move { store.list_with_delimiter(Some(&key)).await })?;
        let keys = listed.common_prefixes.iter().chain(listed.objects.iter().map(|object| &object.location));
        Ok(keys.filter_map(Key::filename).map(String::from).collect())
    }

    fn read(&self, path: &Path) -> Result<Option<Bytes>> {
        Ok(BucketPath::at(path)?.read()?.map(|(bytes, _)| bytes))
    }

    fn read_ranges(&self, path: &Path, ranges: Vec<Range<u64>>, expected: Stamp) -> Result<Vec<Bytes>> {
        BucketPath::at(path)?.request("read", move |store, key| async move {
            let fetch = |range: Range<u64>| async {
                let found = store.get_opts(&key, GetOptions::new().with_range(Some(range))).await?;
                if stamp_of(&found.meta) != expected {
                    let source = "it changed while it was being read".into();
                    return Err(object_store::Error::Precondition { path: key.to_string(), source });
                }
                found.bytes().await
            };
            coalesce_ranges(&ranges, fetch, MIN_GAP_BYTES).await
        })
    }

    fn install(&self, finished: TempPath, path: &Path) -> Result<()> {
        let mut file = File::open(&finished).map_err(|error| Error::cannot_write(path, error))?;
        BucketPath::at(path)?.request("write", |store, key| async move {
            let mut writer = BufWriter::new(store, key).with_max_concurrency(2);
            let mut piece = vec![0; 1 << 20];
            while let length @ 1.. = file.read(&mut piece).map_err(of_io)? {
                writer.write_all(&piece[..length]).await.map_err(of_io)?;
            }
            writer.shutdown().await.map_err(of_io)
        })
    }

    fn link(&self, from: &Path, to: &Path, _: &Path) -> Result<()> {
        let from = BucketPath::at(from)?.key;
        BucketPath::at(to)?.request("write", |store, key| async move { store.copy(&from, &key).await })
    }

    fn remove(&self, path: &Path) -> Result<()> {
        BucketPath::at(path)?.remove()
    }

    fn lock(&self, path: &Path) -> Result<Option<Box<dyn Lock>>> {
        Ok(Lease::take(BucketPath::at(path)?)?.map(|lease| Box::new(lease) as _))
    }
}

/// The stamp of the object at `url`; `None` if there is no such object.
fn head(url: &Path) -> Result<Option<Stamp>> {
    let object = BucketPath::at(url)?;
    if object.key.as_ref().is_empty() {
        return Ok(None);
    }
    object.request("read", |store, key| async move { if_there(store.head(&key).await.map(|about| stamp_of(&about))) })
}

fn stamp_of(about: &ObjectMeta) -> Stamp {
    Stamp { bytes: about.size, modified: Some(about.last_modified.into()), tag: about.e_tag.as_ref().map(fingerprint) }
}
