//! Views of the results, shaped for dashboards.

use cytofusion_analysis::hits::{HITS, SELF_CHECK};
use cytofusion_core::Result;
use datafusion::prelude::SessionContext;

use crate::error::from_datafusion;

const VIEWS: [&str; 3] = [
    include_str!("views/plate_heatmap.sql"),
    include_str!("views/hit_list.sql"),
    include_str!("views/quality_over_time.sql"),
];

/// Adds the views, unless the results have no table `hits`, as when only `score` has written them.
pub(super) async fn register_views(context: &SessionContext) -> Result<()> {
    // Results of format 1 have no self-check, and their hits no effect size or remark.
    let newer = match context.table_exist(SELF_CHECK).unwrap_or(false) {
        true => "effect_size, remark",
        false => "CAST(NULL AS DOUBLE) AS effect_size, CAST(NULL AS VARCHAR) AS remark",
    };
    for view in VIEWS.into_iter().filter(|_| context.table_exist(HITS).unwrap_or(false)) {
        context
            .sql(&view.replace("effect_size, remark", newer))
            .await
            .map_err(|error| from_datafusion("the results lack a table or a column", error))?;
    }
    Ok(())
}
