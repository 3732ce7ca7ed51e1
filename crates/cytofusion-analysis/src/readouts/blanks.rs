//! Wells without cells, whose signal is the background of all others.

use std::collections::HashMap;

use cytofusion_core::Result;
use cytofusion_stats::median;
use cytofusion_store::tables::Wells;
use itertools::Itertools;

use crate::assay::settings::AssaySettings;
use crate::design::treatments::NamingColumn;

/// Takes from each of some `readouts` the median of the blanks that are most like each well: those of its plate that
/// agree with it in the treatments' columns that divide them, or else all its plate's, or else the other plates'.
pub(crate) fn subtract_background<'a>(
    wells: &Wells,
    settings: &AssaySettings,
    readouts: impl Iterator<Item = &'a mut Vec<f64>>,
) -> Result<()> {
    let blanks = wells.facts.iter().positions(|well| well.is_blank).collect_vec();
    if blanks.is_empty() {
        return Ok(());
    }
    let naming = NamingColumn::all(wells, &settings.treatment)?.into_iter().map(|column| column.texts);
    let mut columns = naming.chain([wells.rows.texts("time_point")?]).collect_vec();
    columns.retain(|texts| !blanks.iter().map(|&well| texts.value(well)).all_equal());
    let part = |well: usize| (wells[well].plate, columns.iter().map(|texts| texts.value(well)).collect_vec());
    let of_parts = blanks.iter().copied().into_group_map_by(|&well| part(well));
    let of_plates = blanks.iter().copied().into_group_map_by(|&well| wells[well].plate);

    for values in readouts {
        let level = |blanks: &Vec<usize>| median(blanks.iter().map(|&well| values[well]));
        let parts: HashMap<_, f64> = of_parts.iter().filter_map(|(part, own)| Some((part, level(own)?))).collect();
        let plates: HashMap<_, f64> = of_plates.iter().filter_map(|(plate, own)| Some((plate, level(own)?))).collect();
        let usual = median(plates.values().copied()).unwrap_or(0.0);
        for (well, value) in values.iter_mut().enumerate() {
            *value -= parts.get(&part(well)).or(plates.get(&wells[well].plate)).unwrap_or(&usual);
        }
    }
    Ok(())
}
