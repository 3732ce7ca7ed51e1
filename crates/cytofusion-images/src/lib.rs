//! The screen's images: finding them where they are now, and cutting pieces from them.
//!
//! | Module | Its subject |
//! |---|---|
//! | `moved` | Finding an image under `--images` |
//! | `decode`, `ome` | Reading one plane from a TIFF or a PNG |
//! | `plane` | The pixels of that plane |

mod decode;
mod moved;
mod ome;
mod plane;

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use cytofusion_analysis::phenotypes::{CellLocation, ImagePlane};
use cytofusion_core::{Error, Result, Warning};
use cytofusion_io::Catalog;
use image::{ImageFormat, Rgb, RgbImage};
use itertools::{Itertools, iproduct};
use serde::Serialize;

use self::decode::read_plane;
use self::moved::{MovedImages, parts};
use self::plane::Plane;

/// A whole image is sent no wider than about this.
const WHOLE_PIXELS: u32 = 1100;
const THUMBNAIL_PIXELS: std::ops::RangeInclusive<usize> = 16..=512;
const CACHE_BYTES: usize = 256 << 20;

/// The 16-bit values that stand for black and full colour in an image of another type. They leave room to lower the
/// contrast.
const RESCALED_RANGE: [u16; 2] = [2048, 6144];

/// CellProfiler records the images that it corrects with and that it draws, beside those that it measures.
const NOT_STAINS: [&str; 3] = ["illum", "outline", "overlay"];

/// The channels' colours, in the order in which they are given out. The nuclear stain is first.
const COLOURS: [(&str, [u8; 3]); 7] = [
    ("blue", [40, 110, 255]),
    ("green", [0, 230, 0]),
    ("magenta", [255, 0, 255]),
    ("yellow", [255, 220, 0]),
    ("cyan", [0, 230, 230]),
    ("red", [255, 0, 0]),
    ("grey", [255, 255, 255]),
];

pub struct Images {
    moved: Option<MovedImages>,
    pub channels: Vec<Channel>,
    /// One for each channel that cannot be shown.
    pub warnings: Vec<Warning>,
    /// The images that were read lately, the latest last.
    cache: Mutex<VecDeque<(ImagePlane, Arc<Plane>)>>,
}

#[derive(Serialize)]
pub struct Channel {
    pub name: String,
    /// The name of one of the colours, or `hidden`.
    pub colour: &'static str,
    /// The channel's place in [`CellLocation::planes`].
    index: usize,
    /// The values shown as black and as full colour. They are the same for all images, so that a dim cell looks dim.
    /// `None` if none of its images can be read.
    pub range: Option<[u16; 2]>,
    /// The measured values that `range` stands for, if the images are not of 8 or 16 bits.
    #[serde(skip)]
    rescaled_from: Option<[f32; 2]>,
}

impl Channel {
    fn as_16_bits(&self, value: f32) -> u16 {
        let Some([low, high]) = self.rescaled_from else { return value as u16 };
        let [black, full] = RESCALED_RANGE.map(f32::from);
        (black + (value - low) / (high - low).max(f32::MIN_POSITIVE) * (full - black)) as u16
    }
}

impl Images {
    /// Refuses cells that do not say where they can be seen.
    pub fn require_locations(catalog: &Catalog) -> Result<()> {
        let error = Error::usage("the cells do not say which images they are in, or where").detail(
            "they need columns such as Image_FileName_DNA, Nuclei_Location_Center_X and Nuclei_Location_Center_Y",
        );
        (!catalog.channels().is_empty() && catalog.centre().is_some()).then_some(()).ok_or(error)
    }

    /// Finds the images, in `folder` if they have moved. Those of the cells at `locations` set each channel's contrast.
    pub fn find(catalog: &Catalog, folder: Option<&Path>, locations: &[CellLocation]) -> Result<Self> {
        Self::require_locations(catalog)?;
        let moved = folder.map(|folder| MovedImages::index(folder, locations)).transpose()?;
        let mut images = Self { moved, channels: Vec::new(), warnings: Vec::new(), cache: Mutex::default() };
        let names = catalog.channels().into_iter().map(|channel| channel.name).collect_vec();
        let has_word =
            |index: usize, words: &[&str]| words.iter().any(|word| names[index].to_lowercase().contains(word));
        let stains = Some((0..names.len()).filter(|&index| !has_word(index, &NOT_STAINS)).collect_vec())
            .filter(|stains| !stains.is_empty());
        let stains = stains.unwrap_or_else(|| (0..names.len()).collect());
        let by_colour = stains
            .iter()
            .copied()
            .sorted_by_key(|&index| !has_word(index, &["dna", "dapi", "hoechst", "nuc"]))
            .collect_vec();

        let mut faults = Vec::new();
        for &index in &stains {
            let colour =
                by_colour.iter().zip(COLOURS).find(|(own, _)| **own == index).map_or("hidden", |(_, (name, _))| name);
            let colour = if stains.len() > 1 { colour } else { "grey" };
            let mut channel = Channel { name: names[index].into(), colour, index, range: None, rescaled_from: None };
            if let Err(fault) = images.set_range(&mut channel, locations) {
                faults.push((names[index], fault));
            }
            images.channels.push(channel);
        }
        if faults.len() == stains.len() {
            return Err(faults.remove(0).1);
        }
        let warning =
            |(name, fault)| Warning::new(format!("the channel {name} is missing from the pictures")).detail(fault);
        images.warnings = faults.into_iter().map(warning).collect();
        Ok(images)
    }

    /// From the first few of a channel's images that can be read.
    fn set_range(&self, channel: &mut Channel, locations: &[CellLocation]) -> Result<()> {
        let mut fault = None;
        let planes = locations.iter().map(|location| &location.planes[channel.index]).unique();
        let planes = planes.map(|plane| self.plane(plane, channel.index));
        let planes =
            planes.filter_map(|plane| plane.map_err(|error| _ = fault.get_or_insert(error)).ok()).take(3).collect_vec();
        let values = planes.iter().flat_map(|plane| plane.values.iter().step_by(7)).copied();
        let values = values.filter(|value| value.is_finite()).sorted_unstable_by(f32::total_cmp).collect_vec();
        if values.is_empty() {
            return Err(
                fault.unwrap_or_else(|| Error::failed("there are no cells to show").detail("check any --where"))
            );
        }
        let low = values[values.len() / 100];
        let high = values[values.len() * 999 / 1000];
        if planes.iter().all(|plane| plane.is_16_bit) {
            channel.range = Some([low as u16, high.max(low + 1.0) as u16]);
        } else {
            channel.range = Some(RESCALED_RANGE);
            channel.rescaled_from = Some([low, high]);
        }
        Ok(())
    }

    /// A square of `width` pixels around a cell, with the channels merged, as a PNG.
    pub fn thumbnail(&self, location: &CellLocation, width: usize) -> Result<Vec<u8>> {
        let values = &self.pixels(location, Some(width))?[3..];
        let mut picture = RgbImage::new(width as u32, width as u32);
        for (channel, values) in self.channels.iter().zip(values.chunks(width * width)) {
            let colour = COLOURS.iter().find(|(name, _)| *name == channel.colour);
            let Some(([low, high], (_, colour))) = channel.range.zip(colour) else { continue };
            for (Rgb(pixel), &value) in picture.pixels_mut().zip(values) {
                let light = (f32::from(value.saturating_sub(low)) / f32::from(high - low)).min(1.0);
                pixel
                    .iter_mut()
                    .zip(colour)
                    .for_each(|(part, &full)| *part = part.saturating_add((light * f32::from(full)) as u8));
            }
        }
        let mut png = std::io::Cursor::new(Vec::new());
        picture.write_to(&mut png, ImageFormat::Png).map_err(Error::internal)?;
        Ok(png.into_inner())
    }

    /// The name of a cell's image, which is the same for all the cells in it.
    pub fn name(&self, location: &CellLocation) -> String {
        let ImagePlane { folder, file, series, .. } = &location.planes[self.channels[0].index];
        let name = parts(folder).chain([file.as_str()]).tail(2).join("/");
        if *series > 0 { format!("{name}, series {series}") } else { name }
    }

    /// The width, the height, the image's pixels for each one here, and
    /// then each channel's values. A `width` asks for a square around the cell; otherwise it is the whole image.
    pub fn pixels(&self, location: &CellLocation, width: Option<usize>) -> Result<Vec<u16>> {
        // A channel that is missing everywhere is black. Any other missing image is an error, since the cell would look
        // changed.
        let plane = |channel: &Channel| {
            channel.range.map_or(Ok(Arc::default()), |_| self.plane(&location.planes[channel.index], channel.index))
        };
        let planes: Vec<Arc<Plane>> = self.channels.iter().map(plane).try_collect()?;
        let (corner, size, step) = match width {
            Some(width) if THUMBNAIL_PIXELS.contains(&width) => {
                let centre = location.centre.ok_or_else(|| Error::failed("this cell has no position"))?;
                (centre.map(|at| (at.round() as i64).saturating_sub(width as i64 / 2)), [width as u32; 2], 1)
            }
            Some(_) => return Err(Error::usage(format!("a thumbnail has {THUMBNAIL_PIXELS:?} pixels"))),
            None => {
                let (width, height) = planes.iter().map(|plane| (plane.width, plane.height)).max().unwrap_or_default();
                let step = width.max(height).div_ceil(WHOLE_PIXELS).max(1);
                ([0; 2], [width / step, height / step], step)
            }
        };
        let place = |start: i64, offset: u32| u32::try_from(start.saturating_add((offset * step).into())).ok();
        let values =
            iproduct!(planes.iter().zip(&self.channels), 0..size[1], 0..size[0]).map(|((plane, channel), y, x)| {
                place(corner[0], x)
                    .zip(place(corner[1], y))
                    .and_then(|(x, y)| plane.value(x, y))
                    .map_or(0, |value| channel.as_16_bits(value))
            });
        Ok([size[0] as u16, size[1] as u16, step as u16].into_iter().chain(values).collect())
    }

    fn plane(&self, wanted: &ImagePlane, channel: usize) -> Result<Arc<Plane>> {
        let cache = || self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, plane)) = cache().iter().find(|(cached, _)| cached == wanted) {
            return Ok(plane.clone());
        }
        let path = match &self.moved {
            Some(moved) => moved.locate(wanted, channel)?,
            None => Path::new(&wanted.folder).join(&wanted.file),
        };
        let plane = Arc::new(read_plane(&path, wanted)?);
        let mut cache = cache();
        cache.push_back((wanted.clone(), plane.clone()));
        while cache.iter().map(|(_, plane)| size_of_val(plane.values.as_slice())).sum::<usize>() > CACHE_BYTES {
            cache.pop_front();
        }
        Ok(plane)
    }
}
