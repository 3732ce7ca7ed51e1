//! The changes of settings that a kept plate cannot follow, because its cells would have to be read again.

use std::collections::HashMap;

use cytofusion_core::{Config, Error, PlateId, Result};
use cytofusion_io::find_name;
use itertools::Itertools;

use super::{Kept, KeptPlate};
use crate::conditions::on_wells::SqlConditions;
use crate::operator::Job;
use crate::run::meaning::{cell_filter, choose_the_same_features, have_one_filter, have_one_name};
use crate::run::plate_status::PlateStatus;
use cytofusion_analysis::design::named_columns;

/// A change that a kept plate cannot follow, in the words of an error message.
struct Conflict {
    change: String,
    /// The message's detail, which says how things were when the plate was read.
    detail: String,
}

impl Conflict {
    fn refusal(self, plate: &PlateId) -> Error {
        Error::usage(format!("{}, because the files of {plate} are gone", self.change))
            .detail(self.detail)
            .detail(
                "nothing was changed; undo that for this plate, restore its files, or exclude it with --exclude-wells;",
            )
            .detail("--prune drops it for good")
    }
}

impl Kept {
    /// Refuses any change that an archived plate cannot follow. A stale plate that cannot follow the design stays as it
    /// was.
    pub fn settle_conflicts(&mut self, job: &Job, status: &PlateStatus) -> Result<()> {
        let archived = &status.archived;
        let will_publish = !status.sound_plates().is_empty();
        let named = named_columns(&job.config, &SqlConditions)?;
        let counted = self.plates.iter().filter(|plate| plate.was_analysed());
        let of_other_kind =
            counted.clone().find(|plate| !plate.is_excluded() && plate.has_bins() == job.is_table_of_wells);
        if let Some(plate) = of_other_kind.filter(|_| will_publish) {
            return Err(of_another_kind(plate, job));
        }
        // An excluded plate's controls are missed only by plates that pool theirs with them.
        let mut names =
            job.design.groups.iter().flat_map(|group| group.plates.first().map(|_| &group.name)).collect_vec();
        names.extend(
            counted.clone().filter(|plate| !plate.is_excluded()).flat_map(|plate| &plate.record.control_groups),
        );
        for plate in counted.clone().filter(|plate| plate.is_excluded() && plate.has_bins()) {
            let shared = plate.record.control_groups.iter().find(|group| names.contains(group));
            if let Some(group) = shared.filter(|_| archived.contains(plate.id())) {
                return Err(Error::usage(format!(
                    "--exclude-wells would drop plate {}, whose files are gone",
                    plate.id()
                ))
                .detail(format!(
                    "its controls are pooled in {group}, and could not be pooled again; add --prune to drop it"
                )));
            }
        }

        let renames = counted.flat_map(KeptPlate::group_names).unique().collect_vec();
        let uses = [renames.iter().counts_by(|(then, _)| *then), renames.iter().counts_by(|(_, now)| *now)];
        let is_regrouped = |(then, now): &(&str, &str)| {
            uses[0][then] > 1
                || uses[1][now] > 1
                || (then != now && job.design.groups.iter().any(|group| group.name == *now))
        };
        let mut stuck = HashMap::new();
        for (place, plate) in
            self.plates.iter().enumerate().filter(|(_, plate)| plate.was_analysed() && !plate.is_excluded())
        {
            let of_design = plate.lacking_column(&named).or_else(|| plate.other_controls(is_regrouped));
            if archived.contains(plate.id()) {
                plate.other_settings(job).or(of_design).map_or(Ok(()), |conflict| Err(conflict.refusal(plate.id())))?;
            } else {
                stuck.insert(place, of_design.is_some());
            }
        }
        stuck.into_iter().for_each(|(place, is_stuck)| self.plates[place].follows_design = !is_stuck);
        Ok(())
    }
}

fn of_another_kind(plate: &KeptPlate, job: &Job) -> Error {
    let [earlier, new] =
        [plate.has_bins(), !plate.has_bins()].map(|has_cells| if has_cells { "cells" } else { "a table of wells" });
    let out = job.config.out.clone().unwrap_or_default();
    Error::usage(format!("{} keeps {} from {earlier}, and these plates are {new}", out.display(), plate.id()))
        .detail("the two cannot be compared; use another --out, or --prune to drop the earlier plates")
}

impl KeptPlate {
    /// The former and the present name of the control group of each well that has bins.
    pub(super) fn group_names(&self) -> impl Iterator<Item = (&str, &str)> {
        let names = |(well, row): (usize, usize)| {
            let (then, now) = (self.original[row].group?, self.design.wells[well].group?);
            (self.original[row].cells > 0).then(|| (&*self.original.groups[then], &*self.design.wells.groups[now]))
        };
        self.known_wells().filter(|_| self.has_bins()).filter_map(names).unique()
    }

    /// The conflict, if a setting that all plates must share to be compared has changed since this plate was read.
    fn other_settings(&self, job: &Job) -> Option<Conflict> {
        let then = &self.config;
        let now = &job.config;
        let screen = &job.design.screen;
        let in_map = screen.well_columns.iter().filter(|column| column.is_from_platemap).map(|column| &column.name);
        let in_map = in_map.chain(self.originals.map_columns.iter().flatten()).map(String::as_str).collect_vec();
        let time_in_cells = |config: &Config| {
            config.time_point.clone().filter(|name| find_name(in_map.iter().copied(), name).is_none())
        };
        let has_the_features = choose_the_same_features(then, now, screen);
        let settings = [
            ("bins", then.bins == now.bins || !self.has_bins()),
            ("clean-cells", then.clean_cells == now.clean_cells),
            ("where", have_one_filter(then, now, screen)),
            ("features", has_the_features || then.features == now.features),
            ("exclude", has_the_features || then.exclude == now.exclude),
            ("object", have_one_name(then.object.as_deref(), now.object.as_deref())),
            ("cell-count", have_one_name(then.cell_count.as_deref(), now.cell_count.as_deref())),
            ("time-point", have_one_name(time_in_cells(then).as_deref(), time_in_cells(now).as_deref())),
        ];
        let changed = settings.into_iter().filter(|(_, is_same)| !is_same).map(|(name, _)| name).collect_vec();
        if !changed.is_empty() {
            let was = |name: &&str| match &self.originals.settings[name] {
                value if value.is_null() || *value == false || value.as_array().is_some_and(Vec::is_empty) => {
                    format!("no --{name}")
                }
                value => format!("{name} = {value}"),
            };
            let change = format!("{} cannot change", changed.iter().map(|name| format!("--{name}")).join(" and "));
            return Some(Conflict {
                change,
                detail: format!("it was read with {}", changed.iter().map(was).join(" and ")),
            });
        }
        let changed = self.wells_changed_for(&cell_filter(now, screen)?);
        let well = changed.into_iter().find(|&well| !self.design.wells[well].is_excluded)?;
        let detail = format!("it has another value in {}", self.design.screen.well_name(well));
        Some(Conflict { change: "what --where reads of the plate map cannot change".into(), detail })
    }

    /// The conflict, if the plate's reference wells or control groups have changed. Its wells were binned by the cells
    /// of their group's reference wells, and cannot be binned again.
    fn other_controls(&self, is_regrouped: impl Fn(&(&str, &str)) -> bool) -> Option<Conflict> {
        let with_cells = self.known_wells().filter(|&(_, row)| self.original[row].cells > 0 && self.has_bins());
        let name = |well: usize| self.design.screen.well_name(well);
        for (well, row) in with_cells.clone() {
            let (then, now) = (self.original[row], self.design.wells[well]);
            if then.is_reference != now.is_reference {
                let was = if then.is_reference { "was one" } else { "was not one" };
                let detail = format!(
                    "{} {was} of the wells that set its bins; see --controls, --exclude-wells and the plate map",
                    name(well)
                );
                return Some(Conflict { change: "the controls cannot change".into(), detail });
            }
        }
        let mut unbinned = with_cells
            .filter(|&(well, row)| self.original[row].group.is_none() && self.design.wells[well].group.is_some());
        let detail = match self.group_names().find(is_regrouped) {
            Some((then, now)) => {
                format!("wells of its group {then} would be in {now}; see --control-group and --treatment")
            }
            None => format!("{} was in none, and so has no bins", name(unbinned.next()?.0)),
        };
        Some(Conflict { change: "the control groups cannot change".into(), detail })
    }

    /// A column that the settings name, and that neither the stored wells nor the plate map give the plate.
    fn lacking_column(&self, named: &[String]) -> Option<Conflict> {
        let screen = &self.design.screen;
        let is_mapped = !screen.plates_not_in_map.contains(self.id());
        let named_then = named_columns(&self.config, &SqlConditions).unwrap_or_default();
        let is_lacking = |name: &&String| {
            let place = find_name(screen.well_columns.iter().map(|column| column.name.as_str()), name);
            let was_known = find_name(self.columns.iter().chain(&named_then).map(String::as_str), name).is_some();
            place.is_some_and(|place| !(was_known || is_mapped && screen.well_columns[place].is_from_platemap))
        };
        let name = named.iter().find(is_lacking)?;
        let detail = "its stored wells have no such column; the plate map can give it one".into();
        Some(Conflict { change: format!("the column {name} cannot be used"), detail })
    }
}
