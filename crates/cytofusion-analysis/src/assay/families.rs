//! Wells that may be alike by design: a compound's doses, or a gene's reagents.

use std::collections::HashMap;

use arrow::array::{Array, ArrayRef, StringArray};
use cytofusion_core::Result;
use cytofusion_io::as_text;
use cytofusion_stats::plate_model::MIN_LIBRARY_FAMILIES;
use cytofusion_store::tables::Wells;
use itertools::Itertools;

use crate::quantity::dose_in_micromolar;
use crate::treatments::{Treatments, names_dose, names_reagent};

/// A number for each well that is the same for a compound's doses or a gene's reagents, which often lie side by side.
pub(super) fn families(wells: &Wells, treatments: &Treatments) -> Result<Vec<usize>> {
    let facts = &wells.facts;
    // Where a column is blank, wells that the plate map describes alike are one family.
    let described: Vec<StringArray> = wells.annotations().map(|(_, values)| as_text(values)).try_collect()?;
    let described = described.iter().filter(|texts| !texts.iter().all_equal()).collect_vec();
    let numbered = |values: &ArrayRef| {
        let (names, mut firsts) = (as_text(values)?, HashMap::new());
        let mut families = Vec::with_capacity(facts.len());
        for (row, name) in names.iter().enumerate() {
            let description =
                || described.iter().map(|texts| texts.is_valid(row).then(|| texts.value(row))).collect_vec();
            let key = name.map_or_else(description, |name| vec![Some(name)]);
            families.push(if key.iter().all(Option::is_none) { row } else { *firsts.entry(key).or_insert(row) });
        }
        Ok(families)
    };
    let makes_library = |families: &&Vec<usize>| {
        let samples = facts.iter().zip(families.iter()).filter(|(well, _)| well.is_sample());
        let on_plates = samples.map(|(well, family)| (well.plate, family)).unique().counts_by(|(plate, _)| plate);
        on_plates.into_values().any(|count| count >= MIN_LIBRARY_FAMILIES)
    };
    // The first column usually names the compound or the gene. If it names a plate, a cell line or a
    // role, a later one does, or one that the plate map has besides.
    let mut columns = treatments.columns.iter().map(|(_, values)| values);
    let first = columns.next();
    let reagents = wells.annotations().filter(|(name, _)| names_reagent(name)).map(|(_, values)| values);
    let others = columns.chain(reagents).filter(|values| !values.data_type().is_numeric());
    let candidates: Vec<Vec<usize>> = first.into_iter().chain(others).map(numbered).collect::<Result<_>>()?;
    let chosen = candidates.iter().find(makes_library).or(candidates.first());
    Ok(chosen.cloned().unwrap_or_else(|| (0..facts.len()).collect()))
}

/// For each well, the place of its dose among those of its family on its plate.
pub(super) fn doses(
    wells: &Wells,
    treatments: &Treatments,
    families: &[usize],
    column: Option<&str>,
) -> Result<Vec<usize>> {
    let chosen = column.map(|name| wells.find("--dose", name)).transpose()?.map(|(_, values)| values);
    let numeric =
        treatments.columns.iter().skip(1).map(|(_, values)| values).filter(|values| values.data_type().is_numeric());
    let named = wells.annotations().filter(|(name, _)| names_dose(name)).map(|(_, values)| values);
    let columns: Vec<StringArray> =
        chosen.into_iter().chain(numeric).chain(named).map(|values| as_text(values)).try_collect()?;
    let doses_of = |texts: &StringArray| {
        let amount = |row: usize| dose_in_micromolar(texts.value(row));
        let mut doses = vec![0; families.len()];
        for rows in (0..families.len()).into_group_map_by(|&row| (wells.facts[row].plate, families[row])).into_values()
        {
            let by_amount =
                |&a: &usize, &b: &usize| f64::total_cmp(&amount(a).unwrap_or(0.0), &amount(b).unwrap_or(0.0));
            let series = rows.iter().copied().sorted_by(by_amount).map(|row| texts.value(row)).unique();
            let places: HashMap<&str, usize> = series.zip(0..).collect();
            rows.into_iter().for_each(|row| doses[row] = places[texts.value(row)]);
        }
        doses
    };
    let first_with_series = columns.iter().map(doses_of).find(|doses| doses.iter().any(|&dose| dose > 0));
    Ok(first_with_series.unwrap_or_else(|| vec![0; families.len()]))
}
