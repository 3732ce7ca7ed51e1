//! Formats that are known and not read, each with a way forward.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use cytofusion_core::{Error, Result};

use crate::files::paths::has_extension;

struct UnreadFormat {
    name: &'static str,
    extensions: &'static [&'static str],
    /// The bytes that files of this format may start with, and that no readable table does.
    starts: &'static [&'static [u8]],
    remedy: &'static str,
}

const SAVE_AS_TABLE: &str = "save its table as Parquet or CSV";

const FORMATS: &[UnreadFormat] = &[
    UnreadFormat {
        name: "an AnnData file (h5ad)",
        extensions: &["h5ad"],
        starts: &[],
        remedy: "use the Python package, as in cytofusion.run(anndata.read_h5ad(path), ...), or save it as Parquet",
    },
    UnreadFormat {
        name: "an HDF5 file",
        extensions: &["h5", "hdf5", "hdf", "loom", "h5mu", "ch5", "ilp"],
        starts: &[b"\x89HDF"],
        remedy: "load its table in Python and use the Python package, or save it as Parquet or CSV",
    },
    UnreadFormat {
        name: "a flow cytometry file (FCS)",
        extensions: &["fcs", "lmd"],
        starts: &[b"FCS2.0  ", b"FCS3.0  ", b"FCS3.1  ", b"FCS3.2  "],
        remedy: "save its events as CSV; if each file is a well, add --well-from file",
    },
    UnreadFormat {
        name: "a workbook in another format than .xlsx",
        extensions: &["xlsb", "ods", "numbers"],
        // Instruments write text under the name .xls, so that extension proves nothing.
        starts: &[b"\xD0\xCF\x11\xE0"],
        remedy: "save it as .xlsx or as CSV UTF-8",
    },
    UnreadFormat {
        name: "a Feather file of version 1",
        extensions: &[],
        starts: &[b"FEA1"],
        remedy: "save it again with pyarrow or R's arrow package",
    },
    UnreadFormat { name: "an R data file", extensions: &["rds", "rda", "rdata"], starts: &[], remedy: SAVE_AS_TABLE },
    UnreadFormat {
        name: "a MATLAB file",
        extensions: &["mat"],
        starts: &[b"MATLAB 5.0", b"MATLAB 7.3"],
        remedy: SAVE_AS_TABLE,
    },
    UnreadFormat { name: "a NumPy file", extensions: &["npy", "npz"], starts: &[b"\x93NUMPY"], remedy: SAVE_AS_TABLE },
    UnreadFormat { name: "a Python pickle", extensions: &["pkl", "pickle"], starts: &[], remedy: SAVE_AS_TABLE },
    UnreadFormat { name: "a JSON file", extensions: &["json", "jsonl", "geojson"], starts: &[], remedy: SAVE_AS_TABLE },
    UnreadFormat {
        name: "a project of QuPath or Prism",
        extensions: &["qpdata", "qpproj", "pzfx", "prism"],
        starts: &[],
        remedy: "export its measurements as CSV or TSV",
    },
    UnreadFormat {
        name: "an archive",
        extensions: &["zip", "tar", "tgz", "7z", "rar", "bz2", "xz", "zst"],
        starts: &[b"PK\x03\x04", b"\xFD7zXZ", b"\x28\xB5\x2F\xFD"],
        remedy: "unpack it; if it is a workbook, add .xlsx to its name",
    },
    UnreadFormat {
        name: "an image",
        extensions: &["tif", "tiff", "png", "jpg", "jpeg", "czi", "nd2", "lif", "flex", "c01"],
        starts: &[b"II*\0", b"MM\0*", b"\x89PNG"],
        remedy: "measure its cells first, as with CellProfiler or Fiji, and give the table of measurements",
    },
];

/// This many of a file's first bytes are read. No format's `starts` may be longer.
const START_BYTES: u64 = 16;

pub(crate) fn refuse_unread_format(path: &Path) -> Result<()> {
    let mut start = Vec::new();
    // A pipe can be read only once.
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(START_BYTES).read_to_end(&mut start));
    }
    let by_name = FORMATS.iter().find(|format| has_extension(path, format.extensions));
    let by_start = || FORMATS.iter().find(|format| format.starts.iter().any(|known| start.starts_with(known)));
    match by_name.filter(|_| !start.is_empty()).or_else(by_start) {
        Some(format) => {
            Err(Error::cannot_read(path, format!("it is {}, which is not read", format.name)).detail(format.remedy))
        }
        None => Ok(()),
    }
}

/// For a folder without tables: what one of its `files` is, and the way forward.
pub(crate) fn unread_among(files: &[PathBuf]) -> Option<String> {
    FORMATS.iter().find_map(|format| {
        let file = files.iter().find(|file| has_extension(file, format.extensions))?;
        Some(format!("{} is {}: {}", file.display(), format.name, format.remedy))
    })
}
