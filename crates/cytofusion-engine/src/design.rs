//! Which wells are controls, and which wells they are the controls of.

mod groups;
mod no_controls;

use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use cytofusion_core::{Config, Error, ReferenceWells, Result, Severity, Warning, counted, fingerprint, first_few};
use cytofusion_io::{Faults, Screen, find_name, is_key};
use cytofusion_store::tables::Wells;
use itertools::Itertools;

use crate::predicate::Predicate;
use crate::well_columns::{self, WellRoles, near_miss_warning, wells_table};

/// A screen, with the part that each of its wells plays.
#[derive(Debug)]
pub(crate) struct Design {
    pub screen: Arc<Screen>,
    /// The table `wells`, whose rows are in the order of the screen's wells.
    pub wells: Wells,
    /// The control groups, in the order in which `wells` numbers them.
    pub groups: Vec<ControlGroup>,
    /// The wells that are excluded only because they were when their plate was last read.
    pub unread: Vec<usize>,
    /// The condition that picks the reference wells, kept to explain why a plate has none.
    reference_condition: WellCondition,
    /// The labels of `--positive-controls`, `--blanks` and `--exclude-wells`, where they match no well.
    unmatched_conditions: Vec<String>,
    /// Warnings of values that are nearly alike, in the columns that name the controls and the treatments.
    near_misses: Vec<Warning>,
}

/// A SQL condition, evaluated on each of the screen's wells.
#[derive(Debug)]
struct WellCondition {
    /// The flag and its text, for messages.
    label: String,
    /// The wells' columns that the condition reads.
    columns: RecordBatch,
    matches: Vec<bool>,
}

/// Wells that are binned with the same cutoffs.
#[derive(Debug, Default)]
pub(crate) struct ControlGroup {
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
    pub fn new(screen: Arc<Screen>, config: &Config) -> Result<Self> {
        Self::with_plates_in("plate", screen, config)
    }

    /// `plates` is the column whose wells share their controls by default.
    pub fn with_plates_in(plates: &str, screen: Arc<Screen>, config: &Config) -> Result<Self> {
        if config.has_reference() {
            screen.require_wells()?;
        }
        let wells = well_columns::for_predicates(&screen)?;
        let select = |(flag, sql): (&'static str, Option<&str>)| {
            let predicate = Predicate::parse(flag, sql.unwrap_or("false"))?;
            require_per_well(&screen, &wells, flag, &predicate.names())?;
            let bound = predicate.bind(wells.schema_ref(), table_name(&screen))?;
            let columns = wells.project(&bound.columns)?;
            let matches = bound.evaluate(&columns)?.values().iter().collect();
            Ok::<_, Error>(WellCondition { label: predicate.label, columns, matches })
        };
        let [controls, positives, blanks, excluded] = well_conditions(config).map(select);
        let (mut controls, positives, blanks, excluded) = (controls?, positives?, blanks?, excluded?);
        let unmatched_conditions =
            [(&config.positive_controls, &positives), (&config.blanks, &blanks), (&config.exclude_wells, &excluded)]
                .into_iter()
                .filter(|(sql, condition)| sql.is_some() && !condition.matches.contains(&true))
                .map(|(_, condition)| condition.label.clone())
                .collect();

        let unread = (0..screen.wells.len())
            .filter(|&well| screen.wells[well].is_unread && !excluded.matches[well])
            .collect_vec();
        let mut is_excluded = excluded.matches;
        unread.iter().for_each(|&well| is_excluded[well] = true);
        let among_usable = |is_chosen: &dyn Fn(usize) -> bool| {
            (0..screen.wells.len())
                .map(|well| is_chosen(well) && screen.wells[well].is_listed && !is_excluded[well])
                .collect_vec()
        };
        let is_control = among_usable(&|well| controls.matches[well]);
        let is_positive_control = among_usable(&|well| positives.matches[well]);
        let is_blank = among_usable(&|well| blanks.matches[well]);
        let kinds =
            [("--controls", &is_control), ("--positive-controls", &is_positive_control), ("--blanks", &is_blank)];
        for [(flag, own), (other_flag, other)] in kinds.into_iter().array_combinations() {
            if let Some(well) = (0..screen.wells.len()).find(|&well| own[well] && other[well]) {
                let headline = format!("{flag} and {other_flag} both match {}", screen.well_name(well));
                return Err(Error::usage(headline).detail("narrow one of them"));
            }
        }
        let mut is_reference = is_control.clone();
        if config.reference == Some(ReferenceWells::Samples) {
            is_reference = among_usable(&|well| !controls.matches[well] && !positives.matches[well] && !is_blank[well]);
            controls.label = "--reference samples".into();
        }
        require_per_well(&screen, &wells, "--treatment", &config.treatment)?;
        for (flag, name) in [("--dose", &config.dose), ("--reagent", &config.reagent)] {
            require_per_well(&screen, &wells, flag, name.as_slice())?;
            find_columns(&screen, &wells, flag, name.as_slice())?;
        }
        let treatments = wells.project(&find_columns(&screen, &wells, "--treatment", &config.treatment)?)?;
        let naming = [&controls.columns, &positives.columns, &treatments]
            .into_iter()
            .flat_map(|rows| column_names(rows).zip(rows.columns()));
        let naming = naming.filter(|(name, _)| !is_key(name)).unique_by(|(name, _)| *name);
        let near_misses = naming.filter_map(|(name, values)| near_miss_warning(name, values)).collect();

        let is_sample = among_usable(&|well| !is_control[well] && !is_positive_control[well] && !is_blank[well]);
        let names = match &config.control_group[..] {
            [] => groups::by_default(&screen, &wells, config, plates, &is_control, &is_sample)?,
            columns => groups::by_columns(&screen, &wells, columns)?,
        };
        let names =
            names.into_iter().enumerate().map(|(well, name)| name.filter(|_| !is_excluded[well] && !is_blank[well]));
        let (control_group, is_blank) = (names.collect::<StringArray>(), config.blanks.is_some().then_some(is_blank));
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

fn table_name(screen: &Screen) -> &'static str {
    if screen.platemap.is_some() {
        "the plate map or the cells' metadata"
    } else {
        "the cells' metadata (no --platemap was given)"
    }
}

fn column_names(wells: &RecordBatch) -> impl Iterator<Item = &str> + Clone {
    wells.schema_ref().fields().iter().map(|field| field.name().as_str())
}

fn require_per_well(screen: &Screen, wells: &RecordBatch, flag: &str, names: &[String]) -> Result<()> {
    let is_per_cell =
        |name: &&String| find_name(column_names(wells), name).is_none() && screen.catalog.find(name).is_some();
    let Some(name) = names.iter().find(is_per_cell) else { return Ok(()) };
    Err(Error::usage(format!("{flag} names {name}, which does not have one value for each well"))
        .detail("use a column that describes whole wells; to choose cells, use --where"))
}

fn find_columns(screen: &Screen, wells: &RecordBatch, flag: &str, names: &[String]) -> Result<Vec<usize>> {
    let find = |name: &String| {
        find_name(column_names(wells), name)
            .ok_or_else(|| Error::unknown_column(flag, name, table_name(screen), column_names(wells)))
    };
    names.iter().map(find).collect()
}

/// The columns of wells that the settings name.
pub(crate) fn named_columns(config: &Config) -> Result<Vec<String>> {
    let conditions = well_conditions(config).into_iter().filter_map(|(flag, sql)| Some(Predicate::parse(flag, sql?)));
    let conditions = conditions.collect::<Result<Vec<_>>>()?;
    let grouping = config.control_group.iter().chain(&config.treatment).chain(&config.dose).chain(&config.reagent);
    Ok(conditions.iter().flat_map(Predicate::names).chain(grouping.cloned()).filter(|name| !is_key(name)).collect())
}

/// The flags and texts of the negative controls, the positive ones, the blanks and the excluded wells.
fn well_conditions(config: &Config) -> [(&'static str, Option<&str>); 4] {
    [
        ("--controls", config.controls.as_deref()),
        ("--positive-controls", config.positive_controls.as_deref()),
        ("--blanks", config.blanks.as_deref()),
        ("--exclude-wells", config.exclude_wells.as_deref()),
    ]
}
