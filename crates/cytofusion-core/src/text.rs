//! Opening files of text.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::error::{Error, Result};
use crate::settings::{Json, Scalar};

/// An encoding of text, by any name that web browsers know for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TextEncoding(&'static Encoding);

impl TextEncoding {
    /// The encoding that has this `name`, or `None` if there is none.
    pub fn named(name: &str) -> Option<Self> {
        Encoding::for_label_no_replacement(name.as_bytes()).map(Self)
    }
}

impl Scalar for TextEncoding {
    fn parse(text: &OsStr) -> Result<Self, String> {
        Self::named(&text.to_string_lossy())
            .ok_or_else(|| "use a name such as windows-1252, macintosh, shift_jis, gbk or utf-16le".into())
    }

    fn to_json(&self) -> Json {
        self.0.name().into()
    }
}

/// Whether a file's name says that it is gzipped.
pub fn is_gzipped(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

/// The text of a file, as UTF-8. Its byte-order mark gives its encoding; without one, `encoding` does.
pub fn open_text(path: &Path, encoding: Option<TextEncoding>) -> Result<impl Read + Send + use<>> {
    let file = File::open(path).map_err(|error| Error::cannot_open(path, error))?;
    let bytes: Box<dyn Read + Send> =
        if is_gzipped(path) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding.map(|encoding| encoding.0)).bom_override(true).strip_bom(true).utf8_passthru(true);
    Ok(decoder.build(bytes))
}

/// The whole of a configuration, a query, or a file of rules or labels.
pub fn read_text(path: &Path) -> Result<String> {
    String::from_utf8(read_bytes(path, None)?)
        .map_err(|error| refuse_text(path, error.as_bytes(), 0).detail(SAVE_AS_UTF8))
}

/// The whole of a plate map, to which `--encoding` applies.
pub fn read_text_in(path: &Path, encoding: Option<TextEncoding>) -> Result<String> {
    String::from_utf8(read_bytes(path, encoding)?).map_err(|error| not_utf8(path, error.as_bytes(), 0))
}

fn read_bytes(path: &Path, encoding: Option<TextEncoding>) -> Result<Vec<u8>> {
    // A map of a million wells with a dozen columns is under half of this.
    const MAX_BYTES: u64 = 256 << 20;
    let mut bytes = Vec::new();
    open_text(path, encoding)?
        .take(MAX_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| unreadable_text(path, &error))?;
    if bytes.len() as u64 > MAX_BYTES {
        let cause = format!("it is over {} MB, the limit for a file that is read whole", MAX_BYTES >> 20);
        return Err(Error::cannot_read(path, cause).detail("check that it is the right file, and not a table of cells"));
    }
    Ok(bytes)
}

/// The error for text that fails part-way.
pub fn unreadable_text(path: &Path, cause: &std::io::Error) -> Error {
    Error::cannot_read(path, cause).detail("check that it is a file, and whole; if not, copy or export it again")
}

const SAVE_AS_UTF8: &str = "save it as UTF-8; in a spreadsheet, that is \"CSV UTF-8\"";

/// The error for `bytes` of a table, which follow `lines_before` lines and are not UTF-8.
pub fn not_utf8(path: &Path, bytes: &[u8], lines_before: u64) -> Error {
    refuse_text(path, bytes, lines_before)
        .detail("name its encoding, as in --encoding windows-1252, or")
        .detail(SAVE_AS_UTF8)
}

fn refuse_text(path: &Path, bytes: &[u8], lines_before: u64) -> Error {
    let sound = std::str::from_utf8(bytes).map_or_else(|error| error.valid_up_to(), str::len);
    let line = lines_before + 1 + bytes[..sound].iter().filter(|&&byte| byte == b'\n').count() as u64;
    let error = Error::cannot_read(path, format!("it is not UTF-8 text, from line {line} on"));
    if line == 1 { error.detail("if it is gzipped, add .gz to its name; otherwise") } else { error }
}
