//! The page in which a phenotype is trained by eye: sort some cells, train, fetch more, and score.
//!
//! | Module | Its subject |
//! |---|---|
//! | `server`, `api` | The HTTP server, and what the page can ask of it |
//! | `session` | Drawing cells, training and scoring |
//! | `label_store`, `label_table` | The file of labels, and the spare copy from which lost ones are offered back |
//! | `memory` | The classes and display settings that are kept beside the labels |
//! | `options` | What the page starts with |

mod api;
mod label_store;
mod label_table;
mod memory;
mod options;
mod server;
mod session;

use cytofusion_analysis::phenotypes::{Cells, Draw, Model, Wanted};
use cytofusion_core::{Result, Warning};
use cytofusion_images::Images;

pub use self::options::{Finder, Hit, LabelOptions};
use self::session::LabelSession;

/// The number of cells that are tried in search of images that can be read.
const TRIED_CELLS: usize = 200;

/// A web page in which cells are sorted by eye and rules are trained on them, ready to be served.
pub struct LabelPage {
    session: LabelSession,
    images: Images,
    /// What is odd about the cells or the labels, but does not keep the page from working.
    pub warnings: Vec<Warning>,
}

impl LabelPage {
    /// Locks and reads the file of labels, and makes sure that some cell's images can be shown.
    /// Users of the `cytofusion` library get a page from `Context::label`, which calls this.
    pub fn open(cells: Cells, options: LabelOptions, finder: Finder) -> Result<Self> {
        Model::check_place(&options.rules)?;
        Images::require_locations(&cells.screen.catalog)?;
        let draw = Draw {
            wanted: Wanted::Any,
            count: TRIED_CELLS,
            seed: 0,
            model: None,
            labelled: Default::default(),
            wells: None,
        };
        let tried: Vec<_> = cells.draw(&draw)?.into_iter().map(|(cell, _)| cell).collect();
        let images = Images::find(&cells.screen.catalog, options.images.as_deref(), &cells.locations(&tried)?)?;
        let mut warnings = [&cells.screen.warnings[..], &images.warnings].concat();
        Ok(Self { session: LabelSession::open(cells, options, finder, &mut warnings)?, images, warnings })
    }

    /// Serves the page on `port` of the loopback address, or on a free port if it is 0, and blocks until the process
    /// ends. `announce` is given the URL to open, which holds a secret that every request needs.
    pub fn serve(self, port: u16, announce: impl FnOnce(&str)) -> Result<()> {
        server::serve(api::Api::new(self.session, self.images), port, announce)
    }
}
