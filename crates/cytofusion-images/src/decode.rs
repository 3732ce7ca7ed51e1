//! Reading the recorded plane from a TIFF or a PNG.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use cytofusion_analysis::phenotypes::ImagePlane;
use cytofusion_core::{Error, Result, without_panic};
use image::{ImageFormat, ImageReader};
use tiff::ColorType;
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::{ByteOrder, PhotometricInterpretation, Tag};

use crate::ome;
use crate::plane::Plane;

/// The longest description of a TIFF that is read. The XML of a whole plate in one OME-TIFF takes tens of megabytes.
const MAX_DESCRIPTION_BYTES: usize = 256 << 20;

/// 8-bit values are spread over 16 bits, so that 255 becomes 65,535.
const BYTE_GAIN: f32 = 257.0;

type DecodeError = Box<dyn std::error::Error>;

pub(crate) fn read_plane(path: &Path, wanted: &ImagePlane) -> Result<Plane> {
    let reader = ImageReader::open(path).and_then(ImageReader::with_guessed_format);
    let reader = reader
        .map_err(|error| Error::cannot_read(path, error).detail("say where the images are now with --images FOLDER"))?;
    let decode = || match reader.format() {
        Some(ImageFormat::Tiff) => from_tiff(path, wanted),
        _ => from_png(reader, wanted),
    };
    let plane = without_panic(decode).unwrap_or_else(|| Err("it cannot be decoded".into()));
    plane.map_err(|fault| {
        Error::cannot_read(path, fault).detail("the images must be the TIFFs or PNGs that were measured")
    })
}

fn from_png(reader: ImageReader<BufReader<File>>, wanted: &ImagePlane) -> Result<Plane, DecodeError> {
    let image = reader.decode()?;
    let (width, height) = (image.width(), image.height());
    let values = match wanted.sample.filter(|&sample| image.color().has_color() && sample < 3) {
        Some(sample) => image.into_rgb16().pixels().map(|pixel| pixel[sample].into()).collect(),
        None => image.into_luma16().pixels().map(|pixel| pixel[0].into()).collect(),
    };
    Ok(Plane { width, height, values, is_16_bit: true })
}

fn from_tiff(path: &Path, wanted: &ImagePlane) -> Result<Plane, DecodeError> {
    let mut decoder = open_tiff(path)?;
    let description = decoder.get_tag_ascii_string(Tag::ImageDescription).unwrap_or_default();
    let mut sample = wanted.sample;
    let page = match ome::find_page(&description, wanted.series, wanted.frame).transpose()? {
        Some(found) => {
            if let Some(name) = found.file.as_ref().and_then(|file| Path::new(file).file_name()) {
                decoder = open_tiff(&path.with_file_name(name))?;
            }
            found.page
        }
        // Without OME's XML, pages of different sizes are each a series.
        None if wanted.series > 0 && wanted.frame > 0 => return Err("it does not say where its series start".into()),
        None if wanted.series > 0 => wanted.series,
        None => {
            let stacked = stacked_samples(&mut decoder)?;
            if stacked > 1 && sample.is_none() {
                sample = Some(wanted.frame % stacked);
                wanted.frame / stacked
            } else {
                wanted.frame
            }
        }
    };
    decoder.seek_to_image(page).map_err(|error| format!("its page {} cannot be read: {error}", page + 1))?;
    if decoder.find_tag_unsigned(Tag::PhotometricInterpretation)?
        == Some(PhotometricInterpretation::RGBPalette.to_u16())
    {
        disguise_palette(&mut decoder)?;
        decoder.seek_to_image(page)?;
    }
    read_page(&mut decoder, sample)
}

fn open_tiff(path: &Path) -> Result<Decoder<Patched>, DecodeError> {
    let mut limits = Limits::default();
    limits.ifd_value_size = MAX_DESCRIPTION_BYTES;
    let file = Patched { file: BufReader::new(File::open(path)?), position: 0, patch: None };
    Ok(Decoder::new(file)?.with_limits(limits))
}

/// How many planes the current page holds. The samples of an ordinary colour picture are one.
fn stacked_samples(decoder: &mut Decoder<Patched>) -> Result<usize, DecodeError> {
    Ok(match decoder.colortype() {
        Ok(ColorType::Multiband { num_samples, .. }) => num_samples.into(),
        Ok(_) => decoder.image_buffer_layout()?.planes,
        Err(_) => 1,
    })
}

/// One sample of the current page; or, if none is named, the mean of its colours.
fn read_page(decoder: &mut Decoder<Patched>, sample: Option<usize>) -> Result<Plane, DecodeError> {
    let (width, height) = decoder.dimensions()?;
    let samples = usize::from(decoder.colortype()?.num_samples());
    let mut decoded = DecodingResult::U8(Vec::new());
    let is_planar = decoder.read_image_to_buffer(&mut decoded)?.planes > 1;
    let is_16_bit = matches!(decoded, DecodingResult::U8(_) | DecodingResult::U16(_));
    let all = as_floats(decoded);
    let pixels = width as usize * height as usize;
    if all.len() != pixels * samples {
        return Err("its samples are not whole bytes, or it is too large".into());
    }
    let wanted = match sample.filter(|_| samples > 1) {
        Some(sample) if sample >= samples => return Err(format!("it has no channel {sample}").into()),
        Some(sample) => sample..sample + 1,
        // A fourth sample is transparency.
        None => 0..samples.min(3),
    };
    let value =
        |pixel: usize, sample: usize| all[if is_planar { sample * pixels + pixel } else { pixel * samples + sample }];
    let mean = |pixel: usize| wanted.clone().map(|sample| value(pixel, sample)).sum::<f32>() / wanted.len() as f32;
    Ok(Plane { width, height, values: (0..pixels).map(mean).collect(), is_16_bit })
}

fn as_floats(decoded: DecodingResult) -> Vec<f32> {
    match decoded {
        DecodingResult::U8(values) => values.into_iter().map(|value| f32::from(value) * BYTE_GAIN).collect(),
        DecodingResult::U16(values) => values.into_iter().map(f32::from).collect(),
        DecodingResult::U32(values) => values.into_iter().map(|value| value as f32).collect(),
        DecodingResult::U64(values) => values.into_iter().map(|value| value as f32).collect(),
        DecodingResult::I8(values) => values.into_iter().map(f32::from).collect(),
        DecodingResult::I16(values) => values.into_iter().map(f32::from).collect(),
        DecodingResult::I32(values) => values.into_iter().map(|value| value as f32).collect(),
        DecodingResult::I64(values) => values.into_iter().map(|value| value as f32).collect(),
        DecodingResult::F16(values) => values.into_iter().map(f32::from).collect(),
        DecodingResult::F32(values) => values,
        DecodingResult::F64(values) => values.into_iter().map(|value| value as f32).collect(),
    }
}

/// Makes the current page, which has a palette, read as greyscale the next time that the decoder seeks it.
///
/// The decoder refuses palettes. In microscopy a palette only tints the values, which are the measured ones.
fn disguise_palette(decoder: &mut Decoder<Patched>) -> Result<(), DecodeError> {
    const BIG_TIFF_VERSION: u16 = 43;
    let directory = decoder.ifd_pointer().ok_or("it has no page")?.0;
    decoder.goto_offset_u64(2)?;
    // The bytes of a directory's count of entries, of each entry, and of an entry before its value.
    let (count_bytes, entry_bytes, value_offset) =
        if decoder.read_short()? == BIG_TIFF_VERSION { (8, 20, 12) } else { (2, 12, 8) };
    let mut entry = directory + count_bytes;
    loop {
        decoder.goto_offset_u64(entry)?;
        if decoder.read_short()? == Tag::PhotometricInterpretation.to_u16() {
            break;
        }
        entry += entry_bytes;
    }
    let low_byte = entry + value_offset + u64::from(decoder.byte_order() == ByteOrder::BigEndian);
    decoder.inner().patch = Some((low_byte, PhotometricInterpretation::BlackIsZero.to_u16() as u8));
    Ok(())
}

/// A file of which one byte may be read as another.
struct Patched {
    file: BufReader<File>,
    position: u64,
    patch: Option<(u64, u8)>,
}

impl Read for Patched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read(buffer)?;
        let start = self.position;
        self.position += length as u64;
        if let Some((place, byte)) = self.patch.filter(|(place, _)| (start..self.position).contains(place)) {
            buffer[(place - start) as usize] = byte;
        }
        Ok(length)
    }
}

impl Seek for Patched {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = self.file.seek(to)?;
        Ok(self.position)
    }
}

#[cfg(test)]
mod tests {
    use tiff::encoder::colortype::{self, Gray8, Gray16, Gray32Float, GrayI16, RGB8};
    use tiff::encoder::{TiffEncoder, TiffValue};

    use super::*;

    /// The values of a plane of a file whose `pages` are each two pixels wide and one high.
    fn read<C: colortype::ColorType>(
        pages: &[&[C::Inner]],
        tag: Option<(Tag, impl TiffValue + Copy)>,
        wanted: ImagePlane,
    ) -> Result<Vec<f32>>
    where
        [C::Inner]: TiffValue,
    {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let mut encoder = TiffEncoder::new(&mut file).unwrap();
        for page in pages {
            let mut image = encoder.new_image::<C>(2, 1).unwrap();
            tag.iter().for_each(|&(tag, value)| image.encoder().write_tag(tag, value).unwrap());
            image.write_data(page).unwrap();
        }
        read_plane(file.path(), &wanted).map(|plane| plane.values)
    }

    const PLAIN: Option<(Tag, u16)> = None;

    fn frame(frame: usize) -> ImagePlane {
        ImagePlane { frame, ..ImagePlane::default() }
    }

    #[test]
    fn the_recorded_page_is_read_and_no_other() {
        let pages: &[&[u16]] = &[&[1, 2], &[3, 4], &[5, 6], &[7, 8]];
        assert_eq!(read::<Gray16>(pages, PLAIN, frame(2)).unwrap(), [5.0, 6.0]);
        assert!(read::<Gray16>(pages, PLAIN, frame(4)).unwrap_err().to_string().contains("page 5"));
        let ome = r#"<OME><Image><Pixels SizeC="2"/></Image><Image><Pixels SizeC="2"/></Image></OME>"#;
        let second_field = ImagePlane { series: 1, ..frame(1) };
        assert_eq!(read::<Gray16>(pages, Some((Tag::ImageDescription, ome)), second_field).unwrap(), [7.0, 8.0]);
        let green = ImagePlane { sample: Some(1), ..frame(0) };
        assert_eq!(read::<RGB8>(&[&[9, 1, 9, 9, 2, 9]], PLAIN, green).unwrap(), [257.0, 514.0]);
    }

    #[test]
    fn palette_signed_and_floating_point_values_are_kept() {
        let palette = Some((Tag::PhotometricInterpretation, 3_u16));
        assert_eq!(read::<Gray8>(&[&[9, 9], &[1, 255]], palette, frame(1)).unwrap(), [257.0, 65535.0]);
        assert_eq!(read::<GrayI16>(&[&[-300, 7]], PLAIN, frame(0)).unwrap(), [-300.0, 7.0]);
        assert_eq!(read::<Gray32Float>(&[&[0.25, 1e6]], PLAIN, frame(0)).unwrap(), [0.25, 1e6]);
    }
}
