//! `report.html`: one page, with its data and its plotting library inside, that works offline.
//!
//! | Module | Its subject |
//! |---|---|
//! | `contents`, `assay`, `heatmaps`, `pictures` | What the page shows, from queries of the results |
//! | `columns` | Those rows as compact JSON, which the scripts in `page/` draw |
//! | `paths` | Keeping the names of folders out of a page that is mailed |

mod assay;
mod columns;
mod contents;
mod heatmaps;
mod paths;
mod pictures;

use cytofusion_core::{Result, Warning};
use cytofusion_engine::PendingResults;
use futures::FutureExt;
use futures::future::BoxFuture;

pub use self::paths::Paths;

const SCRIPTS: [&str; 19] = [
    include_str!("../page/vendor/d3.min.js"),
    include_str!("../page/vendor/plot.umd.min.js"),
    include_str!("../page/parts.js"),
    include_str!("../page/tables.js"),
    include_str!("../page/charts.js"),
    include_str!("../page/view.js"),
    include_str!("../page/layers.js"),
    include_str!("../page/plates.js"),
    include_str!("../page/well.js"),
    include_str!("../page/hits.js"),
    include_str!("../page/treatment.js"),
    include_str!("../page/clusters.js"),
    include_str!("../page/readouts.js"),
    include_str!("../page/courses.js"),
    include_str!("../page/curves.js"),
    include_str!("../page/replicates.js"),
    include_str!("../page/features.js"),
    include_str!("../page/quality.js"),
    include_str!("../page/page.js"),
];

/// The text of `report.html` for `results`, and a warning of any pictures that it lacks.
pub fn page(results: PendingResults) -> BoxFuture<'static, Result<(String, Vec<Warning>)>> {
    async move {
        let mut data = contents::gather(&results).await?;
        let (pictures, warnings) = pictures::gather(&results).await?;
        let mut lacks: serde_json::Value = warnings.iter().map(ToString::to_string).collect();
        Paths::new(results.inputs.iter().map(String::as_str), &results.settings).shorten(&mut lacks);
        data["pictures"] = pictures;
        data["pictureWarnings"] = lacks;
        // Escaping `<` keeps a name in the data from ending the script that holds it.
        let data = data.to_string().replace('<', "\\u003c");
        let scripts: String = SCRIPTS.iter().flat_map(|script| ["<script>\n", script, "</script>\n"]).collect();
        let page = format!(
            "{}<style>\n{}</style>\n<script id=\"data\" type=\"application/json\">{data}</script>\n<!--\n{}-->\n{scripts}",
            include_str!("../page/index.html"),
            include_str!("../page/page.css"),
            include_str!("../page/vendor/LICENSES.txt"),
        );
        Ok((page, warnings))
    }
    .boxed()
}
