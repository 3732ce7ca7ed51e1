//! The wells of the plates, and the values by which they can be coloured.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, RecordBatch};
use arrow::datatypes::{DataType, Float64Type};
use cytofusion_core::{Result, counted};
use cytofusion_io::as_text;
use cytofusion_stats::hits::FALSE_DISCOVERY_RATE;
use cytofusion_store::tables::is_annotation;
use datafusion::prelude::{JoinType, SessionContext, cast, ident, left, lit};
use itertools::{Itertools, izip};
use serde_json::Value;

use crate::assay::RankedReadouts;
use crate::columns::{Omission, column, columns_of, has_cells, object, omissions, query, rows, table};

/// The most wells that are drawn, which is over 400 plates of 384.
const MAX_WELLS: usize = 160_000;

/// The most features, and the most classes of cells, by which wells can be coloured.
const MAX_LAYERS: usize = 3;

/// Further readouts can colour the wells while they have no more values than this, which take 2 MB.
const MAX_READOUT_VALUES: usize = 300_000;

/// The most columns of the plate map that are shown of a well.
const MAX_ANNOTATIONS: usize = 6;

/// The data of the heat maps, and what is left out of them.
pub(crate) async fn gather(
    context: &SessionContext,
    settings: &Value,
    ranked: &RankedReadouts,
) -> Result<(Value, Vec<Omission>)> {
    let shown = (MAX_READOUT_VALUES / ranked.wells.max(1)).max(MAX_LAYERS);
    let (mut wells, features, classes, readouts) = futures::try_join!(
        wells(context, settings),
        of_features(context),
        of_classes(context),
        of_readouts(context, ranked, shown)
    )?;
    let unshown = ranked.names.iter().skip(shown).filter(|name| *name != "cells").count();
    let mut left_out = omissions([
        (unshown > 0, "plates", format!("the table well_readouts has {}", counted(unshown, "further readout"))),
        (
            ranked.names.is_empty(),
            "plates",
            format!("the {MAX_LAYERS} leading features can colour the wells; name others in --readouts"),
        ),
        (
            classes.is_some(),
            "plates",
            format!("up to {MAX_LAYERS} classes of cells can colour the wells; the table enrichment has all"),
        ),
    ]);
    let plates = as_text(wells.column(0))?;
    let names = as_text(wells.column(1))?;
    if wells.num_rows() > MAX_WELLS {
        let whole = plates.iter().take_while(|plate| *plate != Some(plates.value(MAX_WELLS))).count();
        let drawn = counted(plates.iter().take(whole).dedup().count(), "plate");
        left_out.push(Omission { section: "plates", text: format!("only the first {drawn} are drawn") });
        wells = wells.slice(0, whole);
    }

    let places: HashMap<_, usize> = izip!(&plates, &names).zip(0..wells.num_rows()).collect();
    let mut layers = Vec::new();
    let of_feature = if has_cells(context) { "feature" } else { "value" };
    for (kind, rows) in [("readout", readouts), ("enrichment", classes), (of_feature, features)]
        .into_iter()
        .filter_map(|(kind, rows)| Some((kind, rows?)))
    {
        let [names, plates, of_wells] = [0, 1, 2].map(|index| as_text(rows.column(index)));
        let names = names?;
        let plates = plates?;
        let of_wells = of_wells?;
        let mut values: HashMap<&str, Vec<Option<f64>>> = HashMap::new();
        for (name, plate, well, value) in
            izip!(names.iter().flatten(), &plates, &of_wells, rows.column(3).as_primitive::<Float64Type>())
        {
            if let Some(&place) = places.get(&(plate, well)) {
                values.entry(name).or_insert_with(|| vec![None; wells.num_rows()])[place] = value;
            }
        }
        for (name, values) in values.into_iter().sorted_by_key(|(name, _)| *name) {
            // In a table of wells, a feature and its readout are the same values.
            if kind == "value" && ranked.names.iter().take(shown).any(|readout| readout == name) {
                continue;
            }
            let values = column(&(Arc::new(Float64Array::from(values)) as ArrayRef))?;
            layers.push(object([("kind", kind.into()), ("name", name.into()), ("values", values)]));
        }
    }
    Ok((object([("wells", table(&wells)?), ("layers", layers.into())]), left_out))
}

/// The columns of the plate map that tell most about a well: first those that the settings name, then those with a word
/// such as `compound` or `dose` in their name.
fn telling<'a>(names: impl Iterator<Item = &'a String>, settings: &Value) -> Vec<&'a String> {
    const WORDS: [&str; 9] = ["compound", "drug", "gene", "treat", "pert", "sirna", "sample", "conc", "dose"];
    let named = ["treatment", "reagent", "dose", "controls"].map(|name| settings[name].to_string().to_lowercase());
    let rank = |name: &&String| {
        let name = name.to_lowercase();
        let is_named = |text: &String| {
            text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').contains(name.as_str())
                || text.contains(&format!("\"{name}\""))
        };
        (named.iter().position(is_named).unwrap_or(named.len()), !WORDS.iter().any(|word| name.contains(word)))
    };
    names.filter(|name| is_annotation(name)).sorted_by_key(rank).take(MAX_ANNOTATIONS).collect()
}

/// The wells, up to one more than can be drawn. The names of the plate map's columns start with a colon.
async fn wells(context: &SessionContext, settings: &Value) -> Result<RecordBatch> {
    let of_scores = columns_of(context, "well_scores", &["artefact_before", "artefact_after"]).await;
    let wells = async {
        let wells = context.table("wells").await?;
        let schema = wells.schema().clone();
        let theirs = telling(schema.fields().iter().map(|field| field.name()), settings);
        let keys = |prefix: &str| ["plate", "well"].map(|key| ident(key).alias(format!("{prefix}_{key}"))).into_iter();
        let texts =
            theirs.iter().map(|name| left(cast(ident(*name), DataType::Utf8), lit(60_i64)).alias(format!(":{name}")));
        let contents = wells.select(keys("its").chain(texts))?;
        let scores =
            context.table("well_scores").await?.select(keys("scored").chain(of_scores.iter().copied().map(ident)))?;
        let own = ["plate", "well", "well_row", "well_column", "role", "treatment", "cells", "relative_cells", "score"];
        let differs = ident("q_value").lt(lit(FALSE_DISCOVERY_RATE)).alias("differs");
        let own = own.into_iter().chain(of_scores.iter().copied()).map(ident).chain([differs]);
        context
            .table("plate_heatmap")
            .await?
            .join(contents, JoinType::Inner, &["plate", "well"], &["its_plate", "its_well"], None)?
            .join(scores, JoinType::Left, &["plate", "well"], &["scored_plate", "scored_well"], None)?
            .select(own.chain(theirs.iter().map(|name| ident(format!(":{name}")))))?
            .sort_by(["plate", "well_row", "well_column"].map(ident).into())?
            .limit(0, Some(MAX_WELLS + 1))
    };
    rows(wells.await).await
}

/// The wells' values of the first `count` readouts, in the columns of [`of_features`]. The cell count has its own layer.
async fn of_readouts(context: &SessionContext, ranked: &RankedReadouts, count: usize) -> Result<Option<RecordBatch>> {
    if ranked.names.is_empty() {
        return Ok(None);
    }
    let is_shown = ranked.among_first(count).and(ident("readout").not_eq(lit("cells")));
    let all = context.table("well_readouts").await;
    rows(all.and_then(|all| all.filter(is_shown)?.select_columns(&["readout", "plate", "well", "value"])))
        .await
        .map(Some)
}

/// The z of well means, or a table's own values, in the features that lead the most hits. The columns are name, plate,
/// well and value.
async fn of_features(context: &SessionContext) -> Result<Option<RecordBatch>> {
    let value = if has_cells(context) { "z" } else { "mean" };
    if !context.table_exist("means").unwrap_or(false) {
        return Ok(None);
    }
    let leading = format!(
        "SELECT feature FROM hit_features WHERE rank = 1 GROUP BY feature ORDER BY count(*) DESC, feature LIMIT {MAX_LAYERS}"
    );
    let mut names = as_text(query(context, &leading).await?.column(0))?;
    if names.iter().next().is_none() {
        let stable = format!(
            "SELECT feature FROM stability ORDER BY stable_fraction DESC NULLS LAST, feature LIMIT {MAX_LAYERS}"
        );
        names = as_text(query(context, &stable).await?.column(0))?;
    }
    let is_chosen = ident("feature").in_list(names.iter().flatten().map(lit).collect(), false);
    let means = context
        .table("means")
        .await
        .and_then(|means| means.filter(is_chosen)?.select_columns(&["feature", "plate", "well", value]));
    rows(means).await.map(Some)
}

/// The enrichment of wells, in the columns of [`of_features`]. Each phenotype's commonest class is left out, since it
/// is only the rest of the cells.
async fn of_classes(context: &SessionContext) -> Result<Option<RecordBatch>> {
    if !context.table_exist("enrichment").unwrap_or(false) {
        return Ok(None);
    }
    let sql = format!(
        "SELECT concat(e.phenotype, ': ', e.class), plate, well, score FROM enrichment e JOIN (
             SELECT * FROM (
                 SELECT phenotype, class, row_number() OVER (PARTITION BY phenotype ORDER BY sum(count) DESC, class) AS place
                 FROM enrichment GROUP BY phenotype, class
             ) WHERE place > 1 ORDER BY place, phenotype LIMIT {MAX_LAYERS}
         ) chosen ON e.phenotype = chosen.phenotype AND e.class = chosen.class"
    );
    query(context, &sql).await.map(Some)
}
