//! Which wells are controls, and which wells they are the controls of.

use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use cytofusion_core::{Config, Error, ReferenceWells, Result, Severity, Warning, counted, fingerprint, first_few};
use cytofusion_io::{Faults, Screen, is_key};
use cytofusion_store::tables::Wells;
use itertools::Itertools;

use super::conditions::{Conditions, PickedWells, WellCondition, column_names, find_columns, require_per_well};
use super::groups;
use super::well_columns::{self, WellRoles, near_miss_warning, wells_table};

/// A screen, with the part that each of its wells plays.
#[derive(Debug)]
pub struct Design {
    pub screen: Arc<Screen>,
    /// The table `wells`, whose rows are in the order of the screen's wells.
    pub wells: Wells,
    /// The control groups, in the order in which `wells` numbers them.
    pub groups: Vec<ControlGroup>,
    /// The wells that are excluded only because they were when their plate was last read.
    pub unread: Vec<usize>,
    /// The condition that picks the reference wells, kept to explain why a plate has none.
    pub(super) reference_condition: WellCondition,
    /// The labels of `--positive-controls`, `--blanks` and `--exclude-wells`, where they match no well.
    unmatched_conditions: Vec<String>,
    /// Warnings of values that are nearly alike, in the columns that name the controls and the treatments.
    near_misses: Vec<Warning>,
}

/// Wells that are binned with the same cutoffs.
#[derive(Debug, Default)]
pub struct ControlGroup {
    pub name: String,
    /// The plates on which the group has cells.
    pub plates: Vec<usize>,
    /// The group's reference wells that have cells.
    pub controls: Vec<usize>,
}

impl ControlGroup {
    pub fn is_pooled(&self) -> bool {
        self.plates.len() > 1
    }
}

impl Design {
    pub fn new(screen: Arc<Screen>, config: &Config, conditions: &dyn Conditions) -> Result<Self> {
        Self::with_plates_in("plate", screen, config, conditions)
    }

    /// Works out the design of `screen`. By default, wells share their controls if they have the same value in the
    /// column `plates`.
    pub fn with_plates_in(
        plates: &str,
        screen: Arc<Screen>,
        config: &Config,
        conditions: &dyn Conditions,
    ) -> Result<Self> {
        if config.has_reference() {
            screen.require_wells()?;
        }
        let wells = well_columns::for_predicates(&screen)?;
        let picked = PickedWells::new(&screen, &wells, config, conditions)?;
        let unmatched_conditions = picked.unmatched(config);
        let PickedWells { mut controls, positive_controls, blanks, excluded } = picked;

        let all = 0..screen.wells.len();
        let unread = all.clone().filter(|&well| screen.wells[well].is_unread && !excluded.matches[well]).collect_vec();
        let is_excluded = all.clone().map(|well| excluded.matches[well] || screen.wells[well].is_unread).collect_vec();
        let among_usable = |is_chosen: &dyn Fn(usize) -> bool| {
            all.clone().map(|well| is_chosen(well) && screen.wells[well].is_listed && !is_excluded[well]).collect_vec()
        };
        let is_control = among_usable(&|well| controls.matches[well]);
        let is_positive_control = among_usable(&|well| positive_controls.matches[well]);
        let is_blank = among_usable(&|well| blanks.matches[well]);
        let is_sample = among_usable(&|well| !is_control[well] && !is_positive_control[well] && !is_blank[well]);
        require_one_kind(
            &screen,
            [("--controls", &is_control), ("--positive-controls", &is_positive_control), ("--blanks", &is_blank)],
        )?;
        let mut is_reference = is_control.clone();
        if config.reference == Some(ReferenceWells::Samples) {
            is_reference.clone_from(&is_sample);
            controls.label = "--reference samples".into();
        }
        let treatments = treatment_columns(&screen, &wells, config)?;
        let near_misses = near_miss_warnings([&controls.columns, &positive_controls.columns, &treatments]);

        let names = match &config.control_group[..] {
            [] => groups::by_default(&screen, &wells, config, plates, &is_control, &is_sample)?,
            columns => groups::by_columns(&screen, &wells, columns)?,
        };
        let names = all.zip(names).map(|(well, name)| name.filter(|_| !is_excluded[well] && !is_blank[well]));
        let control_group: StringArray = names.collect();
        let is_blank = config.blanks.is_some().then_some(is_blank);
        let roles = WellRoles { is_control, control_group, is_positive_control, is_reference, is_excluded, is_blank };
        let wells = wells_table(&screen, roles)?;
        let groups = control_groups(&screen, &wells);
        Ok(Self { screen, wells, groups, reference_condition: controls, unmatched_conditions, near_misses, unread })
    }

    /// The groups that have cells on a plate.
    pub fn groups_on(&self, plate: usize) -> impl Iterator<Item = usize> {
        self.screen.wells_with_cells(plate).filter_map(|well| self.wells[well].group).unique()
    }

    /// The plates that have no fault, and cells that are neither filtered out nor excluded.
    pub fn sound_plates(&self, faults: &Faults) -> Vec<usize> {
        let has_cells = |plate: usize| self.screen.plates[plate].wells.clone().any(|well| self.is_analysed(well));
        (0..self.screen.plates.len()).filter(|&plate| !faults.contains_key(&plate) && has_cells(plate)).collect()
    }

    fn is_analysed(&self, well: usize) -> bool {
        self.screen.wells[well].cells > 0 && !self.wells[well].is_excluded && !self.wells[well].is_blank
    }

    /// A fingerprint that changes whenever a plate's cells may have changed, or the parts that its wells play.
    pub fn version_of(&self, plate: usize) -> u64 {
        let wells = self.screen.wells_with_cells(plate).map(|well| {
            let group = self.wells[well].group.map(|group| &self.groups[group].name);
            (self.screen.wells[well].well, group, self.wells[well].is_reference, self.wells[well].is_excluded)
        });
        fingerprint((self.screen.version_of(plate), wells.collect_vec()))
    }

    /// The faults that are known before any feature is read.
    pub fn faults(&self) -> Faults {
        let mut faults = self.unreadable_plates();
        self.add_plates_without_controls(&mut faults);
        faults
    }

    pub fn unreadable_plates(&self) -> Faults {
        self.screen.plates.iter().enumerate().filter_map(|(index, plate)| Some((index, plate.fault.clone()?))).collect()
    }

    /// A faulty plate's controls count for nothing, which may leave other plates without any.
    pub fn add_plates_without_controls(&self, faults: &mut Faults) {
        loop {
            let is_usable = |well: &usize| !faults.contains_key(&self.screen.wells[*well].plate);
            let has_controls = self.groups.iter().map(|group| group.controls.iter().any(is_usable)).collect_vec();
            let fault = |plate: usize| match self.groups_on(plate).find(|&group| !has_controls[group]) {
                None if self.groups_on(plate).next().is_some() => None,
                group => Some((plate, self.explain_no_controls(plate, group))),
            };
            let found = self.sound_plates(faults).into_iter().filter_map(fault).collect_vec();
            if found.is_empty() {
                return;
            }
            faults.extend(found);
        }
    }

    /// Conditions that match no well are only warned of, since they may be about plates that are still to come.
    pub fn condition_warnings(&self) -> impl Iterator<Item = Warning> {
        let unmatched = self.unmatched_conditions.iter().map(|label| {
            Warning::new(format!("{label} matches no well")).detail("check its values, whose letter case counts")
        });
        self.near_misses.iter().cloned().chain(unmatched)
    }

    pub fn ungrouped_warning(&self) -> Option<Warning> {
        let ungrouped =
            (0..self.screen.wells.len()).filter(|&well| self.is_analysed(well) && self.wells[well].group.is_none());
        let names = ungrouped.map(|well| self.screen.well_name(well)).collect_vec();
        let warning =
            Warning::new(format!("no control group for {}: {}", counted(names.len(), "well"), first_few(&names)))
                .detail("a column that divides the controls is blank there, or has a value that no control has;")
                .detail("they get means, but no bins and no test");
        (!names.is_empty()).then_some(warning)
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let screen = &self.screen;
        let emptied = (0..screen.plates.len())
            .filter(|&plate| screen.cells_of(plate) == 0 && screen.plates[plate].fault.is_none());
        let emptied = emptied.map(|plate| &screen.plates[plate].id).collect_vec();
        let with_one_control =
            self.groups.iter().filter(|group| group.controls.len() == 1).map(|group| &group.name).collect_vec();

        let mut warnings = self.condition_warnings().chain(self.ungrouped_warning()).collect_vec();
        if !emptied.is_empty() {
            warnings.push(
                Warning::new(format!("no cells to analyse on {}", first_few(emptied)))
                    .detail("those plates are left out; check their exports and any --where"),
            );
        }
        if !with_one_control.is_empty() {
            let headline = format!("only one control well in {}", first_few(with_one_control));
            warnings.push(
                Warning::new(headline)
                    .detail("z is NULL there, stability means little, and hits rest on the controls of all plates")
                    .with_severity(Severity::Low),
            );
        }
        warnings
    }
}

fn control_groups(screen: &Screen, wells: &Wells) -> Vec<ControlGroup> {
    let mut groups =
        wells.groups.iter().map(|name| ControlGroup { name: name.clone(), ..ControlGroup::default() }).collect_vec();
    for (index, well) in wells.facts.iter().enumerate().filter(|(_, well)| well.cells > 0) {
        if let Some(group) = well.group.map(|group| &mut groups[group]) {
            let plate = screen.wells[index].plate;
            if group.plates.last() != Some(&plate) {
                group.plates.push(plate);
            }
            group.controls.extend(well.is_reference.then_some(index));
        }
    }
    groups
}

/// Refuses a well that is of two kinds of control. Each kind comes with its flag.
fn require_one_kind(screen: &Screen, kinds: [(&str, &Vec<bool>); 3]) -> Result<()> {
    for [(flag, own), (other_flag, other)] in kinds.into_iter().array_combinations() {
        if let Some(well) = (0..screen.wells.len()).find(|&well| own[well] && other[well]) {
            let headline = format!("{flag} and {other_flag} both match {}", screen.well_name(well));
            return Err(Error::usage(headline).detail("narrow one of them"));
        }
    }
    Ok(())
}

/// The columns of `--treatment`. The columns of `--dose` and `--reagent` are checked too, since all must describe whole
/// wells.
fn treatment_columns(screen: &Screen, wells: &RecordBatch, config: &Config) -> Result<RecordBatch> {
    require_per_well(screen, wells, "--treatment", &config.treatment)?;
    for (flag, name) in [("--dose", &config.dose), ("--reagent", &config.reagent)] {
        require_per_well(screen, wells, flag, name.as_slice())?;
        find_columns(screen, wells, flag, name.as_slice())?;
    }
    Ok(wells.project(&find_columns(screen, wells, "--treatment", &config.treatment)?)?)
}

/// A warning for each column of `tables` that spells what is probably one name in several ways.
fn near_miss_warnings(tables: [&RecordBatch; 3]) -> Vec<Warning> {
    let columns = tables.into_iter().flat_map(|rows| column_names(rows).zip(rows.columns()));
    let columns = columns.filter(|(name, _)| !is_key(name)).unique_by(|(name, _)| *name);
    columns.filter_map(|(name, values)| near_miss_warning(name, values)).collect()
}
