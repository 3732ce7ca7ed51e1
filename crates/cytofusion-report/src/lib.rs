//! `report.html`: one page, with its data and its plotting library inside, that works offline.

mod columns;
mod contents;
mod heatmaps;
mod paths;

use cytofusion_core::Result;
use cytofusion_engine::PendingResults;
use futures::FutureExt;
use futures::future::BoxFuture;

pub use self::paths::Paths;

const SCRIPTS: [&str; 7] = [
    include_str!("../page/vendor/d3.min.js"),
    include_str!("../page/vendor/plot.umd.min.js"),
    include_str!("../page/parts.js"),
    include_str!("../page/plates.js"),
    include_str!("../page/hits.js"),
    include_str!("../page/quality.js"),
    include_str!("../page/page.js"),
];

/// The text of `report.html` for `results`.
pub fn page(results: PendingResults) -> BoxFuture<'static, Result<String>> {
    async move {
        // Escaping `<` keeps a name in the data from ending the script that holds it.
        let data = contents::gather(&results).await?.to_string().replace('<', "\\u003c");
        let scripts: String = SCRIPTS.iter().flat_map(|script| ["<script>\n", script, "</script>\n"]).collect();
        Ok(format!(
            "{}<style>\n{}</style>\n<script id=\"data\" type=\"application/json\">{data}</script>\n<!--\n{}-->\n{scripts}",
            include_str!("../page/index.html"),
            include_str!("../page/page.css"),
            include_str!("../page/vendor/LICENSES.txt"),
        ))
    }
    .boxed()
}
