//! The PostgreSQL server and the labelling page.

use std::net::SocketAddr;
use std::path::Path;

use cytofusion_core::Result;
use cytofusion_io::Reading;
use cytofusion_label::{LabelOptions, LabelPage};
use cytofusion_serve::{ServeOptions, serve};

use crate::context::Context;

impl Context {
    /// Serves `results`, and the cells if the settings name any, over the PostgreSQL protocol until it is cancelled.
    ///
    /// Each new run is shown as soon as it ends. `on_listening` is told the address.
    pub fn serve(
        &self,
        results: &Path,
        options: ServeOptions,
        on_listening: impl FnOnce(SocketAddr) + Send,
    ) -> Result<()> {
        let (config, resources) = (self.config.clone(), self.resources.clone());
        self.resources.block_on(async || serve(config, resources, results.into(), options, on_listening).await)
    }

    /// Prepares the page in which cells are sorted by eye, and rules are trained on them.
    pub fn label(&self, options: LabelOptions) -> Result<LabelPage> {
        let (_, cells) = self.open_cells(Reading::Repeatedly, [&options.labels, &options.rules])?;
        LabelPage::open(cells, options)
    }
}
