//! The PostgreSQL server and the labelling page.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use cytofusion_analysis::phenotypes::{Cells, Draw};
use cytofusion_core::{Error, Result};
use cytofusion_engine::OutlierModel;
use cytofusion_io::{Reading, Screen, as_text};
use cytofusion_label::{Finder, Hit, LabelOptions, LabelPage};
use cytofusion_serve::{ServeOptions, serve};

use itertools::{Itertools, izip};

use crate::context::Context;
use crate::results::Results;

/// The most cells for which the outlier model is fitted while the labelling page opens. The fit takes a pass over the
/// cells, so a larger screen waits until unusual cells are asked for.
const MAX_CELLS_LEARNED_AHEAD: u64 = 20_000_000;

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
        let config = self.config.clone();
        let resources = self.resources.clone();
        self.resources.block_on(async || serve(config, resources, results.into(), options, on_listening).await)
    }

    /// Prepares the page in which cells are sorted by eye, and rules are trained on them.
    pub fn label(&self, options: LabelOptions) -> Result<LabelPage> {
        let (screen, cells) = self.open_cells(Reading::Repeatedly, [&options.labels, &options.rules])?;
        let hits =
            options.results.as_ref().map(|folder| hits_in(&self.results_in(folder)?, &cells.screen)).transpose()?;
        let context = self.clone();
        let usual = Arc::new(LazyLock::new(move || OutlierModel::of(screen, &context.config, &context.resources)));
        let is_small = cells.screen.wells.iter().map(|well| well.cells).sum::<u64>() <= MAX_CELLS_LEARNED_AHEAD;
        let ahead = is_small.then(|| usual.clone());
        let unusual = move |cells: &Cells, draw: &Draw| {
            let drawn = usual.as_ref().as_ref().map_err(Error::clone)?.draw_unusual(cells, draw)?;
            Ok(drawn.into_iter().map(|(cell, _)| cell).collect())
        };
        let page =
            LabelPage::open(cells, options, Finder { unusual: Box::new(unusual), hits: hits.unwrap_or_default() })?;
        if let Some(usual) = ahead {
            std::thread::Builder::new().spawn(move || _ = LazyLock::force(&usual)).map_err(Error::internal)?;
        }
        Ok(page)
    }
}

/// The strongest hits that have wells in `screen`.
fn hits_in(results: &Results, screen: &Screen) -> Result<Vec<Hit>> {
    let rows = results.sql(
        "SELECT treatment, plate, well FROM well_scores
         JOIN (SELECT treatment, score AS rank FROM hits WHERE is_hit ORDER BY score DESC NULLS LAST LIMIT 200) USING (treatment)
         ORDER BY rank DESC NULLS LAST, treatment",
    );
    let rows = rows?.into_batch()?;
    let names = as_text(rows.column(0))?;
    let plates = as_text(rows.column(1))?;
    let wells = as_text(rows.column(2))?;
    let found = izip!(&names, &plates, &wells)
        .filter_map(|(name, plate, well)| Some((name?, screen.find_well(plate?, well?)?)));
    Ok(found
        .chunk_by(|&(name, _)| name)
        .into_iter()
        .map(|(name, own)| Hit { name: name.into(), wells: own.map(|(_, well)| well).sorted().collect() })
        .collect())
}
