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

/// A labelling page that is ready to be served.
pub struct LabelPage {
    session: Session,
    images: Images,
    /// What is odd about the cells or the labels.
    pub warnings: Vec<Warning>,
}

impl LabelPage {
    /// Reads the labels so far, and makes sure that some cell can be shown.
    pub fn open(cells: Cells, options: LabelOptions) -> Result<Self> {
        Model::check_place(&options.rules)?;
        let images = Images::find(&cells, options.images.as_deref())?;
        let mut warnings = cells.screen.warnings.clone();
        Ok(Self { session: Session::open(cells, options, &mut warnings)?, images, warnings })
    }

    /// Serves on the loopback address until the process ends. `announce` is given the page's address.
    pub fn serve(self, port: u16, announce: impl FnOnce(&str)) -> Result<()> {
        server::serve(api::Api::new(self.session, self.images), port, announce)
    }
}
