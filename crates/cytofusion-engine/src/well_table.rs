//! Tables with a row for each well, as a source of profiles.

use cytofusion_analysis::profiles::{Per, ProfileSource, Scaling};
use cytofusion_core::Result;
use cytofusion_io::{CellChecks, FeatureChoice, Inputs, Reading};

use crate::design::Design;
use crate::open_screen::OpenScreen;

/// Opens the files of `inputs` as a table of wells. It must be called within `Resources::install`.
pub fn open_well_table(mut inputs: Inputs, scaling: &Scaling) -> Result<ProfileSource> {
    if scaling.needs_controls() {
        inputs.config.require_reference()?;
    }
    (inputs.checks, inputs.reading) = (CellChecks::Enforced, Reading::AllFeatures);
    let open = OpenScreen::new(inputs, None)?;
    open.screen.require_wells()?;
    let design = Design::new(open.screen.clone(), &open.config)?;
    if let Some(file) = design.screen.unreadable.first() {
        return Err(file.error.clone());
    }
    if let Some(fault) = design.unreadable_plates().into_values().next() {
        return Err(fault);
    }
    let needs_controls_on_each_plate = scaling.needs_controls() && scaling.per == Per::Group;
    if needs_controls_on_each_plate && let Some(fault) = design.faults().into_values().next() {
        return Err(fault);
    }
    let features = FeatureChoice::of(&open.config).resolve(&design.screen.catalog)?;
    let warnings = design.condition_warnings().collect();
    ProfileSource::table(design.screen, features, design.wells, warnings)
}
