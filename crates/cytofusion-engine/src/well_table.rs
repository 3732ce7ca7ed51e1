//! Tables with a row for each well, as a source of profiles.

use cytofusion_analysis::profiles::{ControlNeeds, ProfileSource};
use cytofusion_core::Result;
use cytofusion_io::{CellChecks, FeatureChoice, Inputs, Reading};

use crate::design::Design;
use crate::open_screen::OpenScreen;

/// Opens the files of `inputs` as a table of wells. It must be called within `Resources::install`.
pub fn open_well_table(mut inputs: Inputs, needs: ControlNeeds) -> Result<ProfileSource> {
    if needs != ControlNeeds::None {
        inputs.config.require_reference()?;
    }
    (inputs.checks, inputs.reading, inputs.may_be_wells) = (CellChecks::Enforced, Reading::AllFeatures, true);
    let open = OpenScreen::new(inputs, None)?;
    open.screen.require_wells()?;
    let design = Design::new(open.screen.clone(), &open.config)?;
    if let Some(file) = design.screen.unreadable.first() {
        return Err(file.error.clone());
    }
    if let Some(fault) = design.unreadable_plates().into_values().next() {
        return Err(fault);
    }
    if needs == ControlNeeds::InEachGroup
        && let Some(fault) = design.faults().into_values().next()
    {
        return Err(fault);
    }
    let features = FeatureChoice::of(&open.config).resolve(&design.screen.catalog)?;
    let warnings = design.condition_warnings().collect();
    ProfileSource::table(design.screen, features, open.config.replicate_columns(), design.wells, warnings)
}
