//! The wells of the plates, and the values by which they can be coloured.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, RecordBatch};
use arrow::datatypes::{DataType, Float64Type};
use cytofusion_core::{Result, counted};
use cytofusion_io::as_text;
use cytofusion_store::tables::is_annotation;
use datafusion::common::ScalarValue;
use datafusion::prelude::{JoinType, SessionContext, cast, concat_ws, ident, left, lit};
use itertools::{Itertools, izip};
use serde_json::Value;

use crate::columns::{column, object, query, rows, table};

/// The most wells that are drawn, which is over 400 plates of 384.
const MAX_WELLS: usize = 160_000;

/// The most features, and the most classes of cells, by which wells can be coloured.
const MAX_LAYERS: usize = 3;

/// The data of the heat maps, and a note on each thing that is left out of them.
pub(crate) async fn gather(context: &SessionContext) -> Result<(Value, Vec<String>)> {
    let (mut wells, features, classes) = futures::try_join!(wells(context), of_features(context), of_classes(context))?;
    let mut left_out = vec![format!(
        "wells can be coloured by up to {MAX_LAYERS} features and {MAX_LAYERS} classes of cells; the tables means and enrichment have all"
    )];
    let (plates, names) = (as_text(wells.column(0))?, as_text(wells.column(1))?);
    if wells.num_rows() > MAX_WELLS {
        let whole = plates.iter().take_while(|plate| *plate != Some(plates.value(MAX_WELLS))).count();
        left_out
            .push(format!("only the first {} are drawn", counted(plates.iter().take(whole).dedup().count(), "plate")));
        wells = wells.slice(0, whole);
    }

    let places: HashMap<_, usize> = izip!(&plates, &names).zip(0..wells.num_rows()).collect();
    let mut layers = Vec::new();
    for (kind, rows) in
        [("enrichment", classes), ("feature", features)].into_iter().filter_map(|(kind, rows)| Some((kind, rows?)))
    {
        let [names, plates, of_wells] = [0, 1, 2].map(|index| as_text(rows.column(index)));
        let (names, plates, of_wells) = (names?, plates?, of_wells?);
        let mut values: HashMap<&str, Vec<Option<f64>>> = HashMap::new();
        for (name, plate, well, value) in
            izip!(names.iter().flatten(), &plates, &of_wells, rows.column(3).as_primitive::<Float64Type>())
        {
            if let Some(&place) = places.get(&(plate, well)) {
                values.entry(name).or_insert_with(|| vec![None; wells.num_rows()])[place] = value;
            }
        }
        for (name, values) in values.into_iter().sorted_by_key(|(name, _)| *name) {
            let values = column(&(Arc::new(Float64Array::from(values)) as ArrayRef))?;
            layers.push(object([("kind", kind.into()), ("name", name.into()), ("values", values)]));
        }
    }
    Ok((object([("wells", table(&wells)?), ("layers", layers.into())]), left_out))
}

/// The wells, up to one more than can be drawn. The column `contents` is the start of what the plate map says.
async fn wells(context: &SessionContext) -> Result<RecordBatch> {
    let wells = async {
        let wells = context.table("wells").await?;
        let theirs = wells.schema().fields().iter().map(|field| field.name()).filter(|name| is_annotation(name));
        let texts = theirs.take(3).map(|name| cast(ident(name), DataType::Utf8)).chain([lit(ScalarValue::Utf8(None))]);
        let contents = left(concat_ws(lit(", "), texts.collect()), lit(60_i64)).alias("contents");
        let contents = wells.select([ident("plate").alias("its_plate"), ident("well").alias("its_well"), contents])?;
        let map = context.table("plate_heatmap").await?;
        map.join(contents, JoinType::Inner, &["plate", "well"], &["its_plate", "its_well"], None)?
            .select_columns(&[
                "plate",
                "well",
                "well_row",
                "well_column",
                "role",
                "treatment",
                "cells",
                "score",
                "contents",
            ])?
            .sort_by(["plate", "well_row", "well_column"].map(ident).into())?
            .limit(0, Some(MAX_WELLS + 1))
    };
    rows(wells.await).await
}

/// The z of well means, in the features that lead the most hits. The columns are name, plate, well and value.
async fn of_features(context: &SessionContext) -> Result<Option<RecordBatch>> {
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
        .and_then(|means| means.filter(is_chosen)?.select_columns(&["feature", "plate", "well", "z"]));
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
