//! The page in which a phenotype is trained by eye: sort some cells, train, fetch more, and score.

mod api;
mod images;
mod label_store;
mod options;
mod server;
mod session;

use cytofusion_analysis::phenotypes::{Cells, Model};
use cytofusion_core::{Result, Warning};

use self::images::Images;
pub use self::options::LabelOptions;
use self::session::Session;

/// A web page in which cells are sorted by eye and rules are trained on them, ready to be served.
pub struct LabelPage {
    session: Session,
    images: Images,
    /// What is odd about the cells or the labels, but does not keep the page from working.
    pub warnings: Vec<Warning>,
}

impl LabelPage {
    /// Locks and reads the file of labels, and makes sure that some cell's images can be shown.
    /// Users of the `cytofusion` library get a page from `Context::label`, which calls this.
    pub fn open(cells: Cells, options: LabelOptions) -> Result<Self> {
        Model::check_place(&options.rules)?;
        let images = Images::find(&cells, options.images.as_deref())?;
        let mut warnings = cells.screen.warnings.clone();
        Ok(Self { session: Session::open(cells, options, &mut warnings)?, images, warnings })
    }

    /// Serves the page on `port` of the loopback address, or on a free port if it is 0, and blocks until the process
    /// ends. `announce` is given the URL to open, which holds a secret that every request needs.
    pub fn serve(self, port: u16, announce: impl FnOnce(&str)) -> Result<()> {
        server::serve(api::Api::new(self.session, self.images), port, announce)
    }
}
