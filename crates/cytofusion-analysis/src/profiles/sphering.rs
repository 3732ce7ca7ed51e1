//! Sphering profiles by their controls, as a whole or batch by batch.

use std::collections::BTreeMap;

use arrow::array::Array;
use cytofusion_core::{Error, Resources, Result, counted};
use cytofusion_io::as_text;
use cytofusion_stats::Sphere;
use cytofusion_store::tables::Wells;
use itertools::Itertools;
use rayon::prelude::*;

use super::matrix::Matrix;
use super::options::Preparation;
use crate::design::treatments::BLANK;

/// Fewer controls than this show no direction in which they vary.
const MIN_CONTROLS: usize = 3;

/// The batch of each row of the table `wells`; all are empty without a `column`.
pub(super) fn batches(wells: &Wells, column: Option<&str>) -> Result<Vec<String>> {
    let Some(column) = column else { return Ok(vec![String::new(); wells.facts.len()]) };
    let texts = as_text(wells.find("--batch", column)?.1)?;
    Ok((0..texts.len()).map(|well| if texts.is_valid(well) { texts.value(well) } else { BLANK }.to_owned()).collect())
}

/// Spheres each batch of `matrix`, and adds to `spheres` one for each batch that it lacks.
///
/// A sphere draws its own controls together, so that any other well would stand out among them. With `holds_out` it is
/// fitted to every other control, and the ascending places of those are returned.
pub(super) fn sphere(
    matrix: &Matrix,
    wells: &Wells,
    options: &Preparation,
    holds_out: bool,
    spheres: &mut BTreeMap<String, Sphere>,
    resources: &Resources,
) -> Result<Vec<usize>> {
    let batches = batches(wells, options.batch.as_deref())?;
    let width = matrix.width();
    let places = (0..matrix.rows.len()).into_group_map_by(|&place| &batches[matrix.rows[place]]);
    let is_control = |&place: &usize| wells[matrix.rows[place]].is_reference;
    let new = places.into_iter().filter(|(batch, _)| !spheres.contains_key(*batch));
    let controls = new
        .map(|(batch, places)| {
            (batch, places.into_iter().filter(is_control).step_by(1 + usize::from(holds_out)).collect_vec())
        })
        .sorted()
        .collect_vec();

    // A fit holds its controls, and a few matrices of the columns by as many as there are controls or columns.
    let axes = |places: &Vec<usize>| 8 * width * places.len().min(width);
    let kept: usize = controls.iter().map(|(_, places)| 2 * axes(places)).sum();
    let largest = controls.iter().map(|(_, places)| 8 * width * places.len() + 5 * axes(places)).max().unwrap_or(0);
    let bytes = (kept + largest * resources.threads().min(controls.len())) as u64
        + matrix.block_bytes() * resources.threads() as u64;
    resources.require_room(format!("sphering {}", counted(width, "column")), bytes)?;

    let fit = |(batch, places): &(&String, Vec<usize>)| {
        let sphere = if places.len() < MIN_CONTROLS {
            None
        } else {
            Sphere::fit(matrix.gather(places)?, width, options.sphere_epsilon)
        };
        let what = options.batch.as_ref().map_or("the profiles".into(), |column| format!("{column} {batch}"));
        let too_few = Error::usage(format!("cannot sphere {what}, with {}", counted(places.len(), "control well")))
            .detail(format!("it takes {MIN_CONTROLS} that differ; widen --controls, or choose larger batches"));
        sphere.map(|sphere| ((*batch).clone(), sphere)).ok_or(too_few)
    };
    spheres.extend(controls.par_iter().map(fit).collect::<Result<Vec<_>>>()?);

    matrix.blocks().into_par_iter().try_for_each(|block| {
        let mut values = matrix.read(block)?;
        let rows = matrix.rows_of(block);
        for (batch, own) in (0..rows.len()).into_group_map_by(|&row| &batches[rows[row]]) {
            let places = || (0..width).flat_map(|column| own.iter().map(move |row| column * rows.len() + row));
            if own.len() == rows.len() {
                values = spheres[batch].apply(values);
            } else {
                let sphered = spheres[batch].apply(places().map(|place| values[place]).collect());
                places().zip(sphered).for_each(|(place, value)| values[place] = value);
            }
        }
        matrix.write(block, &values)
    })?;
    Ok(controls.into_iter().flat_map(|(_, places)| places).filter(|_| holds_out).sorted().collect())
}
