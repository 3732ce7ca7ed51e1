//! The screen's images: finding them where they are now, and cutting pieces from them.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use cytofusion_analysis::phenotypes::{CellLocation, Cells, Draw, Wanted};
use cytofusion_core::{Error, Result, first_few};
use image::{ImageBuffer, ImageReader, Luma};
use itertools::{Itertools, iproduct};
use serde_json::{Value, json};
use walkdir::WalkDir;

type Plane = ImageBuffer<Luma<u16>, Vec<u16>>;

/// A whole image is sent no wider than about this.
const WHOLE_PIXELS: u32 = 1100;
const THUMBNAIL_PIXELS: std::ops::RangeInclusive<usize> = 16..=512;
const CACHE_BYTES: usize = 256 << 20;

/// CellProfiler records the images that it corrects with and that it draws, beside those that it measures.
const NOT_STAINS: [&str; 3] = ["illum", "outline", "overlay"];

/// The number of cells that are tried in search of images that can be read.
const TRIED_CELLS: usize = 200;

pub(crate) struct Images {
    /// The files under `--images`, by name.
    moved: Option<HashMap<String, Vec<PathBuf>>>,
    channels: Vec<Channel>,
    /// The images that were read lately, the latest last.
    cache: Mutex<VecDeque<(PathBuf, Arc<Plane>)>>,
}

struct Channel {
    name: String,
    /// The channel's place in [`CellLocation::files`].
    index: usize,
    /// The values shown as black and as full colour. They are the same for all images, so that a dim cell looks dim.
    range: [u16; 2],
}

fn parts(recorded: &str) -> impl DoubleEndedIterator<Item = &str> {
    recorded.split(['/', '\\']).filter(|part| !part.is_empty())
}

impl Images {
    pub fn find(cells: &Cells, folder: Option<&Path>) -> Result<Self> {
        let catalog = &cells.screen.catalog;
        let mut images = Self { moved: folder.map(index).transpose()?, channels: Vec::new(), cache: Mutex::default() };
        let names = catalog.channels().into_iter().map(|(name, ..)| name).collect_vec();
        if names.is_empty() || catalog.centre().is_none() {
            return Err(Error::usage("the cells do not say which images they are in, or where").detail(
                "they need columns such as Image_FileName_DNA, Nuclei_Location_Center_X and Nuclei_Location_Center_Y",
            ));
        }
        let drawn = cells.draw(&Draw {
            wanted: Wanted::Any,
            count: TRIED_CELLS,
            seed: 0,
            model: None,
            labelled: Default::default(),
            well: None,
        })?;
        let locations = cells.locations(&drawn.iter().map(|(cell, _)| *cell).collect_vec())?;
        let is_stain = |index: &usize| !NOT_STAINS.iter().any(|word| names[*index].to_lowercase().contains(word));
        let stains = Some((0..names.len()).filter(is_stain).collect_vec()).filter(|stains| !stains.is_empty());

        let mut fault = None;
        for index in stains.unwrap_or_else(|| (0..names.len()).collect()) {
            let planes =
                locations.iter().map(|location| &location.files[index]).unique().map(|file| images.plane(file));
            let planes = planes
                .filter_map(|plane| plane.map_err(|error| fault = fault.take().or(Some(error))).ok())
                .take(3)
                .collect_vec();
            let values = planes
                .iter()
                .flat_map(|plane| plane.as_raw().iter().step_by(7))
                .copied()
                .sorted_unstable()
                .collect_vec();
            if let Some(&low) = values.get(values.len() / 100) {
                let range = [low, values[values.len() * 999 / 1000].max(low.saturating_add(1))];
                images.channels.push(Channel { name: names[index].into(), index, range });
            }
        }
        if images.channels.is_empty() {
            return Err(
                fault.unwrap_or_else(|| Error::failed("there are no cells to label").detail("check any --where"))
            );
        }
        Ok(images)
    }

    pub fn channels(&self) -> Value {
        self.channels.iter().map(|channel| json!({"name": channel.name, "range": channel.range})).collect()
    }

    /// The name of a cell's image, which is the same for all the cells in it.
    pub fn name(&self, location: &CellLocation) -> String {
        let (folder, file) = &location.files[self.channels[0].index];
        parts(folder).chain([file.as_str()]).tail(2).join("/")
    }

    /// Little-endian 16-bit numbers: the width, the height, the image's pixels for each one here, and
    /// then each channel's values. A `width` asks for a square around the cell; otherwise it is the whole image.
    pub fn pixels(&self, location: &CellLocation, width: Option<usize>) -> Result<Vec<u8>> {
        let planes: Vec<Arc<Plane>> =
            self.channels.iter().map(|channel| self.plane(&location.files[channel.index])).try_collect()?;
        let (corner, size, step) = match width {
            Some(width) if THUMBNAIL_PIXELS.contains(&width) => {
                let centre = location.centre.ok_or_else(|| Error::failed("this cell has no position"))?;
                (centre.map(|at| (at.round() as i64).saturating_sub(width as i64 / 2)), [width as u32; 2], 1)
            }
            Some(_) => return Err(Error::usage(format!("a thumbnail has {THUMBNAIL_PIXELS:?} pixels"))),
            None => {
                let step = planes[0].width().max(planes[0].height()).div_ceil(WHOLE_PIXELS).max(1);
                ([0; 2], [planes[0].width() / step, planes[0].height() / step], step)
            }
        };
        let place = |start: i64, offset: u32| u32::try_from(start.saturating_add((offset * step).into())).ok();
        let values = iproduct!(&planes, 0..size[1], 0..size[0]).map(|(plane, y, x)| {
            place(corner[0], x)
                .zip(place(corner[1], y))
                .and_then(|(x, y)| plane.get_pixel_checked(x, y))
                .map_or(0, |pixel| pixel[0])
        });
        Ok([size[0] as u16, size[1] as u16, step as u16].into_iter().chain(values).flat_map(u16::to_le_bytes).collect())
    }

    fn plane(&self, (folder, file): &(String, String)) -> Result<Arc<Plane>> {
        let path = self.locate(folder, file)?;
        let cache = || self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, plane)) = cache().iter().find(|(cached, _)| *cached == path) {
            return Ok(plane.clone());
        }
        let reader = ImageReader::open(&path).and_then(ImageReader::with_guessed_format);
        let reader = reader.map_err(|error| {
            Error::cannot_read(&path, error).detail("say where the images are now with --images FOLDER")
        })?;
        let image = reader
            .decode()
            .map_err(|error| Error::cannot_read(&path, error).detail("the images must be 8- or 16-bit TIFF or PNG"))?;
        let plane = Arc::new(image.into_luma16());
        let mut cache = cache();
        cache.push_back((path, plane.clone()));
        while cache.iter().map(|(_, plane)| size_of_val(plane.as_raw().as_slice())).sum::<usize>() > CACHE_BYTES {
            cache.pop_front();
        }
        Ok(plane)
    }

    /// Finds a recorded image. Every plate's images may have the same names, so of several files it takes the one whose
    /// folders are most like those recorded.
    fn locate(&self, folder: &str, file: &str) -> Result<PathBuf> {
        let Some(moved) = &self.moved else { return Ok(Path::new(folder).join(file)) };
        let recorded = parts(folder).chain(parts(file)).collect_vec();
        let likeness = |path: &&PathBuf| {
            let ending =
                path.iter().rev().zip(recorded.iter().rev()).take_while(|(own, recorded)| own == *recorded).count();
            (path.iter().filter(|part| recorded.iter().any(|recorded| part == recorded)).count(), ending)
        };
        let same_name = recorded.last().and_then(|name| moved.get(*name)).into_iter().flatten();
        match same_name.max_set_by_key(likeness).as_slice() {
            [only] => Ok((*only).clone()),
            [] => Err(Error::failed(format!("there is no image named {file} under --images"))
                .detail("name the folder that holds it")),
            several => Err(Error::failed(format!(
                "several images could be {folder}/{file}: {}",
                first_few(several.iter().map(|path| path.display()))
            ))
            .detail("keep the names of the folders that they were in")),
        }
    }
}

fn index(folder: &Path) -> Result<HashMap<String, Vec<PathBuf>>> {
    folder.read_dir().map_err(|error| Error::cannot_open(folder, error))?;
    let files =
        WalkDir::new(folder).follow_links(true).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    Ok(files.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.into_path())).into_group_map())
}
