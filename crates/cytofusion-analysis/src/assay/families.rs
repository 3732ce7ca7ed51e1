//! Families: wells that may be alike by design, such as a compound's doses or a gene's reagents.

use std::collections::HashMap;

use arrow::array::{Array, ArrayRef, StringArray};
use cytofusion_core::Result;
use cytofusion_io::as_text;
use cytofusion_stats::plate_model::MIN_LIBRARY_FAMILIES;
use cytofusion_store::tables::Wells;
use itertools::Itertools;

use crate::design::column_names::{names_dose, names_reagent};
use crate::design::treatments::{NamingColumn, Treatments};

/// Each well's family, as a number that is the same for a compound's doses or a gene's reagents. The wells of a family
/// often lie side by side.
pub(super) fn families(wells: &Wells, treatments: &Treatments) -> Result<Vec<usize>> {
    let facts = &wells.facts;
    // Where a column is blank, wells that the plate map describes alike are one family.
    let described: Vec<StringArray> = wells.annotations().map(|(_, values)| as_text(values)).try_collect()?;
    let described = described.iter().filter(|texts| !texts.iter().all_equal()).collect_vec();
    let numbered = |values: &ArrayRef| {
        let names = as_text(values)?;
        let mut firsts = HashMap::new();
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
    let chosen = column.map(|name| wells.find("--dose", name)).transpose()?;
    let numeric = treatments.columns.iter().skip(1).filter(|(_, values)| values.data_type().is_numeric());
    let named = wells.annotations().filter(|(name, _)| names_dose(name));
    let of_families = (0..families.len()).into_group_map_by(|&row| (wells.facts[row].plate, families[row]));
    for column in chosen.into_iter().chain(numeric.map(|(name, values)| (name.as_str(), values))).chain(named) {
        let NamingColumn { texts, doses, .. } = NamingColumn::new(wells, column)?;
        let amount = |row: usize| match &doses {
            Some(doses) => doses.of_well(row).map_or(0.0, |dose| dose.amount),
            None => texts.value(row).parse().unwrap_or(0.0),
        };
        let mut places = vec![0; families.len()];
        for rows in of_families.values().filter(|rows| rows.len() > 1) {
            let rising = rows.iter().copied().sorted_by(|&a, &b| f64::total_cmp(&amount(a), &amount(b)));
            let series: HashMap<&str, usize> = rising.map(|row| texts.value(row)).unique().zip(0..).collect();
            rows.iter().for_each(|&row| places[row] = series[texts.value(row)]);
        }
        if places.iter().any(|&place| place > 0) {
            return Ok(places);
        }
    }
    Ok(vec![0; families.len()])
}
