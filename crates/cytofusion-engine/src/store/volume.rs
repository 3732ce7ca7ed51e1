//! The few things that results need of a disk or a bucket. Each shows a file whole or not at all.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use cytofusion_screen::bucket::Object;
use cytofusion_screen::{Error, Result};
use object_store::PutMode;
use tempfile::{NamedTempFile, TempPath};

/// A file itself, or a copy of an object that lasts as long as this.
pub(crate) enum LocalFile {
    InPlace(PathBuf),
    Copy(NamedTempFile),
}

impl LocalFile {
    pub fn of(path: &Path) -> Result<Self> {
        let Some(object) = Object::at(path)? else { return Ok(Self::InPlace(path.into())) };
        let copy = writing(&std::env::temp_dir(), NamedTempFile::new())?;
        object.download(writing(copy.path(), copy.reopen())?)?;
        Ok(Self::Copy(copy))
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::InPlace(path) => path,
            Self::Copy(copy) => copy.path(),
        }
    }
}

/// `None` when there is no such file.
pub(super) fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match Object::at(path)? {
        Some(object) => Ok(object.read()?.map(|(bytes, _)| bytes.into())),
        None => if_there(fs::read(path)).map_err(|error| Error::cannot_open(path, error)),
    }
}

pub(super) fn size(path: &Path) -> Result<Option<u64>> {
    match Object::at(path)? {
        Some(object) => Ok(object.stamp()?.map(|stamp| stamp.bytes)),
        None => {
            if_there(path.symlink_metadata().map(|file| file.len())).map_err(|error| Error::cannot_open(path, error))
        }
    }
}

/// What is in a folder, by name.
pub(super) fn sizes(folder: &Path) -> Result<HashMap<String, u64>> {
    if let Some(object) = Object::at(folder)? {
        let named = |(path, bytes): (PathBuf, u64)| Some((path.strip_prefix(folder).ok()?.to_str()?.into(), bytes));
        return Ok(object
            .list()?
            .into_iter()
            .filter_map(named)
            .filter(|(name, _): &(String, _)| !name.is_empty())
            .collect());
    }
    let list = || {
        let mut sizes = HashMap::new();
        for entry in if_there(fs::read_dir(folder))?.into_iter().flatten() {
            let entry = entry?;
            sizes.extend(
                if_there(entry.metadata())?.map(|file| (entry.file_name().to_string_lossy().into(), file.len())),
            );
        }
        Ok(sizes)
    };
    list().map_err(|error: io::Error| Error::cannot_open(folder, error))
}

/// A new, empty file. It is created as any file is, so that the user's umask decides who may read it.
pub(super) fn temporary(scratch: &Path) -> Result<TempPath> {
    let file = tempfile::Builder::new().rand_bytes(12).make_in(scratch, |path| File::create_new(path));
    Ok(writing(scratch, file)?.into_temp_path())
}

/// A name must not outlive, in a power cut, the data that it names.
pub(super) fn install(temporary: TempPath, path: &Path) -> Result<()> {
    let file = writing(path, File::options().read(true).append(true).open(&temporary))?;
    match Object::at(path)? {
        Some(object) => object.upload(file),
        None => writing(path, file.sync_all().and_then(|()| Ok(temporary.persist(path)?))),
    }
}

pub(super) fn replace(path: &Path, bytes: &[u8], scratch: &Path) -> Result<()> {
    if let Some(object) = Object::at(path)? {
        return object.write(bytes.into(), PutMode::Overwrite).map(drop);
    }
    let file = temporary(scratch)?;
    writing(path, fs::write(&file, bytes))?;
    install(file, path)
}

/// Gives the content of `from` a second name.
pub(super) fn link(from: &Path, to: &Path, scratch: &Path) -> Result<()> {
    if let (Some(from), Some(to)) = (Object::at(from)?, Object::at(to)?) {
        return to.copy_from(&from);
    }
    writing(to, to.parent().map_or(Ok(()), fs::create_dir_all))?;
    match tempfile::Builder::new().rand_bytes(12).make_in(scratch, |link| fs::hard_link(from, link)) {
        // Renaming onto another link to the same file does nothing, and then the drop removes this one.
        Ok(link) => writing(to, fs::rename(link.path(), to)),
        // Some file systems have no hard links.
        Err(_) => {
            let copy = temporary(scratch)?;
            writing(to, fs::copy(from, &copy))?;
            install(copy, to)
        }
    }
}

pub(super) fn remove(path: &Path) -> Result<()> {
    match Object::at(path)? {
        Some(object) => object.remove(),
        None => writing(path, if_there(fs::remove_file(path))).map(drop),
    }
}

/// Makes a folder's names last, where the system can.
pub(super) fn sync(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

fn if_there<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub(super) fn writing<T>(path: &Path, outcome: io::Result<T>) -> Result<T> {
    outcome.map_err(|error| Error::cannot_write(path, error))
}
