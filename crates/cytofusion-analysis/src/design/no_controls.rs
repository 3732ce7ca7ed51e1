//! Saying why a plate has no controls.

use cytofusion_core::{Error, counted, first_few};
use itertools::Itertools;

use super::conditions::WellCondition;
use super::controls::Design;
use super::well_columns;

impl Design {
    /// The error for a `plate` on which `group` lacks controls. `group` is `None` if no well there has a group.
    pub(super) fn explain_no_controls(&self, plate: usize, group: Option<usize>) -> Error {
        let screen = &self.screen;
        let id = &screen.plates[plate].id;
        let plate_wells = screen.plates[plate].wells.clone();
        let error = match group.map(|group| &self.groups[group].name).filter(|name| *name != id.as_str()) {
            Some(name) => Error::failed(format!("no control wells for control group {name}, on plate {id}")),
            None => Error::failed(format!("no control wells on plate {id}")),
        };
        if let Some(path) =
            screen.platemap.as_ref().filter(|_| !screen.wells[plate_wells.clone()].iter().any(|well| well.is_listed))
        {
            let error = error.detail(format!("{} lists none of its wells", path.display()));
            return match screen.plates_only_in_map.as_slice() {
                [] => error.detail("add them, or check that it is this plate's map"),
                plates => {
                    error.detail(format!("add them; it has these plates, which no cells are of: {}", first_few(plates)))
                }
            };
        }
        let Some(group) = group else {
            return error.detail("a --control-group column is blank for every well; fill it in, or group by another");
        };

        let plates = self.groups[group].plates.iter().flat_map(|&plate| screen.plates[plate].wells.clone());
        let wells = plates.filter(|&well| self.wells[well].group == Some(group)).collect_vec();
        let WellCondition { label, columns, .. } = &self.reference_condition;
        let matched = wells.iter().filter(|&&well| self.wells[well].is_reference).count();
        if matched > 0 {
            let why = if self.groups[group].controls.is_empty() {
                "no cells are in them"
            } else {
                "they are on plates that failed"
            };
            return error
                .detail(format!("{label} matches {}, but {why}", counted(matched, "well")))
                .detail("choose other controls, or share those of more plates with --control-group");
        }

        let error = error.detail(format!("{label} matches none of its {}", counted(wells.len(), "well")));
        let columns = columns.schema_ref().fields().iter().zip(columns.columns());
        columns.fold(error, |error, (field, values)| {
            let listed = wells.iter().filter(|&&well| screen.wells[well].is_listed);
            let commonest = well_columns::commonest(values, listed.copied());
            let described = commonest.into_iter().enumerate().map(|(rank, (value, count))| {
                let count = if rank == 0 { counted(count, "well") } else { count.to_string() };
                format!("{} ({count})", value.as_deref().unwrap_or("NULL"))
            });
            error.detail(format!("values of {} there: {}", field.name(), first_few(described)))
        })
    }
}
