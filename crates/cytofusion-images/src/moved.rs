//! Finding images that are no longer where the cells' table records them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use cytofusion_analysis::phenotypes::{CellLocation, ImagePlane};
use cytofusion_core::{Error, Result, first_few};
use itertools::Itertools;
use walkdir::WalkDir;

pub(crate) struct MovedImages {
    /// The files under `--images`, by name.
    files: HashMap<String, Vec<PathBuf>>,
    /// For each channel, the folders that some of the screen's cells record.
    recorded_folders: HashMap<usize, HashSet<Vec<String>>>,
}

/// The names in a path that was recorded on any system.
pub(crate) fn parts(recorded: &str) -> impl DoubleEndedIterator<Item = &str> {
    recorded.split(['/', '\\']).filter(|part| !part.is_empty())
}

/// The names of the folders that are recorded for an image, and its own name.
fn folders_and_name(image: &ImagePlane) -> (Vec<String>, String) {
    let mut folders = parts(&image.folder).chain(parts(&image.file)).map(String::from).collect_vec();
    let name = folders.pop().unwrap_or_default();
    (folders, name)
}

/// How many of a file's folders have the name of a `recorded` one, and how many of the innermost are the same.
fn likeness(file: &Path, recorded: &[String]) -> (usize, usize) {
    let folders = || file.iter().rev().skip(1);
    let shared = folders().filter(|folder| recorded.iter().any(|name| *folder == name.as_str())).count();
    let ending = folders().zip(recorded.iter().rev()).take_while(|(folder, name)| *folder == name.as_str()).count();
    (shared, ending)
}

impl MovedImages {
    pub fn index(folder: &Path, locations: &[CellLocation]) -> Result<Self> {
        folder.read_dir().map_err(|error| Error::cannot_open(folder, error))?;
        let entries = WalkDir::new(folder).follow_links(true).into_iter().flatten();
        let files = entries.filter(|entry| entry.file_type().is_file());
        let files = files.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.into_path()));
        let mut recorded_folders: HashMap<usize, HashSet<Vec<String>>> = HashMap::new();
        for (channel, image) in locations.iter().flat_map(|location| location.planes.iter().enumerate()) {
            recorded_folders.entry(channel).or_default().insert(folders_and_name(image).0);
        }
        Ok(Self { files: files.into_group_map(), recorded_folders })
    }

    /// Finds a recorded image. Every plate's images may have the same names, so of several files it takes the one whose
    /// folders are most like those recorded. One that suits another recorded folder better is another plate's, and
    /// never stands in for a missing image.
    pub fn locate(&self, image: &ImagePlane, channel: usize) -> Result<PathBuf> {
        let ImagePlane { folder, file, .. } = image;
        let (recorded, name) = folders_and_name(image);
        let is_anothers = |path: &Path| {
            let own = likeness(path, &recorded);
            self.recorded_folders.get(&channel).into_iter().flatten().any(|other| likeness(path, other) > own)
        };
        let same_name = self.files.get(&name).map_or(&[][..], Vec::as_slice);
        let mut likeliest = same_name.iter().max_set_by_key(|path| likeness(path, &recorded));
        likeliest.retain(|path| !is_anothers(path));
        match likeliest.as_slice() {
            [only] => Ok((*only).clone()),
            [] if same_name.is_empty() => Err(Error::failed(format!("there is no image named {file} under --images"))
                .detail("name the folder that holds it")),
            [] => {
                Err(Error::failed(format!("the images named {file} under --images are of other folders than {folder}"))
                    .detail("put it there, and keep the names of the folders that the images were in"))
            }
            several => {
                let paths = first_few(several.iter().map(|path| path.display()));
                Err(Error::failed(format!("several images could be {folder}/{file}: {paths}"))
                    .detail("keep the names of the folders that they were in"))
            }
        }
    }
}
