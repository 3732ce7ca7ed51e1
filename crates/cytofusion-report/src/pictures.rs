//! Pictures of the leading hits' cells, beside control cells of the same plate.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use cytofusion_analysis::phenotypes::{CellLocation, Cells, Shift};
use cytofusion_core::{Config, Error, ErrorKind, Result, Warning};
use cytofusion_engine::PendingResults;
use cytofusion_images::Images;
use cytofusion_io::as_text;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::columns::has_cells;
use crate::columns::query;

const MAX_HITS: usize = 20;
const CELLS_SHOWN: usize = 6;
const WIDTH: usize = 96;

/// What is pictured of one hit: its wells on one plate, that plate's controls, and the features that it moved.
struct Subject {
    treatment: String,
    plate: String,
    wells: [Vec<u32>; 2],
    shifts: Vec<Shift>,
}

/// The pictures as JSON, or null without `--images`. The tables are valid without pictures, so a failure to make them
/// is only a warning.
pub(crate) async fn gather(results: &PendingResults) -> Result<(Value, Vec<Warning>)> {
    let Some(folder) = results.settings["images"].as_str() else { return Ok((Value::Null, Vec::new())) };
    if !has_cells(&results.context) {
        return Ok((Value::Null, vec![Warning::new("a table of wells has no cells to show, so --images is not used")]));
    }
    match subjects(results).await.and_then(|subjects| pictures(results, folder.as_ref(), &subjects)) {
        Err(error) if error.kind != ErrorKind::Cancelled => {
            Ok((Value::Null, vec![Warning::new("the report has no pictures of cells").detail(error)]))
        }
        outcome => outcome,
    }
}

async fn texts<const N: usize>(results: &PendingResults, sql: &str) -> Result<Vec<[String; N]>> {
    let rows = query(&results.context, sql).await?;
    let columns: Vec<_> = rows.columns().iter().map(|column| as_text(column)).try_collect()?;
    Ok((0..rows.num_rows()).map(|row| std::array::from_fn(|column| columns[column].value(row).into())).collect())
}

async fn subjects(results: &PendingResults) -> Result<Vec<Subject>> {
    let hits =
        format!("SELECT treatment FROM hits WHERE is_hit AND moved IS NOT NULL ORDER BY score DESC LIMIT {MAX_HITS}");
    let moved = format!(
        "SELECT treatment, feature, change FROM hit_features JOIN ({hits}) USING (treatment) WHERE rank <= 5 ORDER BY treatment, rank"
    );
    // A blurred field has the most changed cells of all, so wells that have one come last.
    let wells = format!(
        "SELECT coalesce(s.treatment, ''), s.plate, s.well, CAST(bad.fields IS NULL AS VARCHAR)
         FROM well_scores s JOIN wells w ON s.plate = w.plate AND s.well = w.well
         LEFT JOIN (SELECT plate, well, count(*) AS fields FROM set_aside GROUP BY 1, 2) bad
           ON s.plate = bad.plate AND s.well = bad.well
         WHERE NOT s.is_set_aside AND (w.is_control OR s.treatment IN ({hits}))
         ORDER BY bad.fields IS NULL DESC, s.score DESC NULLS LAST, s.plate, s.well"
    );
    let screen = &results.screen;
    let moved = texts::<3>(results, &moved).await?;
    let wells = texts::<4>(results, &wells).await?;
    let wells = wells.iter().into_group_map_by(|[treatment, ..]| treatment.as_str());
    let on_plate = |treatment: &str, plate: &str| {
        let own = wells.get(treatment).into_iter().flatten().filter(|[_, own, ..]| own == plate).collect_vec();
        let soundest = own.iter().take_while(|[.., is_sound]| *is_sound == own[0][3]);
        soundest.filter_map(|[_, plate, well, _]| screen.find_well(plate, well)).sorted().collect_vec()
    };
    let shift = |[_, feature, change]: &[String; 3]| {
        let sign =
            [("up", 1.0), ("down", -1.0)].into_iter().find(|(word, _)| change.starts_with(word)).map(|(_, sign)| sign);
        screen.catalog.find(feature).filter(|_| !change.starts_with("narrower")).map(|column| Shift { column, sign })
    };
    let subject = |moved: &[[String; 3]]| {
        let treatment = &moved[0][0];
        let mut plates = wells
            .get(treatment.as_str())?
            .iter()
            .map(|[_, plate, ..]| (plate, [on_plate(treatment, plate), on_plate("", plate)]));
        let (plate, wells) = plates.find(|(_, wells)| wells.iter().all(|wells| !wells.is_empty()))?;
        Some(Subject {
            treatment: treatment.clone(),
            plate: plate.clone(),
            wells,
            shifts: moved.iter().filter_map(shift).collect(),
        })
    };
    Ok(moved.chunk_by(|a, b| a[0] == b[0]).filter_map(subject).filter(|subject| !subject.shifts.is_empty()).collect())
}

fn pictures(results: &PendingResults, folder: &Path, subjects: &[Subject]) -> Result<(Value, Vec<Warning>)> {
    let catalog = &results.screen.catalog;
    Images::require_locations(catalog)?;
    if subjects.is_empty() {
        return Ok((Value::Null, Vec::new()));
    }
    let cells = Cells::of_readable_files(results.screen.clone(), &Config::default(), &results.resources);
    let locate = |subject: &Subject| -> Result<[Vec<CellLocation>; 2]> {
        let [changed, usual] = cells.exemplars(&subject.wells[0], &subject.wells[1], &subject.shifts, CELLS_SHOWN)?;
        Ok([cells.locations(&changed)?, cells.locations(&usual)?])
    };
    let located: Vec<_> = subjects.iter().map(locate).try_collect()?;
    let controls = located.iter().flat_map(|[_, usual]| usual).cloned().collect_vec();
    let images = Images::find(catalog, Some(folder), &controls)?;

    let mut fault: Option<Error> = None;
    let mut thumbnails = |locations: &[CellLocation]| -> Vec<String> {
        let pictures = locations
            .iter()
            .filter_map(|location| images.thumbnail(location, WIDTH).map_err(|error| fault = Some(error)).ok());
        pictures.map(|png| BASE64_STANDARD.encode(png)).collect()
    };
    let hit = |(subject, [changed, usual]): (&Subject, &[Vec<CellLocation>; 2])| json!({"treatment": subject.treatment, "plate": subject.plate, "changed": thumbnails(changed), "usual": thumbnails(usual)});
    let pictures = json!({"hits": subjects.iter().zip(&located).map(hit).collect_vec(), "channels": images.channels});
    let lacking = fault.map(|fault| Warning::new("some cells have no picture in the report").detail(fault));
    Ok((pictures, images.warnings.iter().cloned().chain(lacking).collect()))
}
