//! The page in which a phenotype is trained by eye: sort some cells, train, fetch more, and score.

mod api;
mod images;
mod notebook;
mod server;
mod session;

use std::path::PathBuf;

use cytofusion_engine::phenotypes::{Cells, Model};
use cytofusion_engine::{Error, Result};

use self::images::Images;
use self::session::Session;

#[derive(Clone, Debug)]
pub struct Options {
    pub labels: PathBuf,
    /// Where each training saves its model.
    pub rules: PathBuf,
    /// Where the images are now.
    pub images: Option<PathBuf>,
    pub classes: Vec<String>,
    pub most_rules: usize,
}

pub struct Page {
    session: Session,
    images: Images,
    pub warnings: Vec<Error>,
}

impl Page {
    /// Reads the labels so far, and makes sure that some cell can be shown.
    pub fn open(cells: Cells, options: Options) -> Result<Self> {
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
