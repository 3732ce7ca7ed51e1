//! The stage that fits the plate model, and makes from it every table of hits, readouts, curves and rescue.

use cytofusion_core::{Config, Result};
use cytofusion_stats::plate_model::Corrected;
use cytofusion_store::tables::{DERIVED, GroupTable, IMAGING, STABILITY, WellTable};
use itertools::Itertools;

use super::stage::{Stage, StageInputs, StageOutput};
use crate::assay::{Assay, AssaySettings, CorrectedProfiles, Measured, Room, from_storage};
use crate::curves::{CURVES, curve_tables};
use crate::design::positive_controls;
use crate::hits;
use crate::hits::HitTest;
use crate::quality::flags::{ASSAY_FLAGS, flag_table};
use crate::quality::measures::REPLICATE_AGREEMENT;
use crate::quality::{control_flags, replicate_flags, signal_flags};
use crate::readouts::tables as readout_tables;
use crate::readouts::tested::Tested;
use crate::readouts::values::MAX_UNNAMED_READOUTS;
use crate::rescue;

/// The stage that fits the plate model. Its summary is a [`HitSummary`](hits::HitSummary).
pub struct AssayStage;

impl Stage for AssayStage {
    const NAME: &str = "assay";
    const READS: &[&str] = &[
        STABILITY,
        IMAGING,
        DERIVED,
        GroupTable::FineCutoffs.name(),
        WellTable::Means.name(),
        WellTable::SoundFieldMeans.name(),
        WellTable::FineCounts.name(),
        WellTable::BadFieldCounts.name(),
    ];
    const WRITES: &[&str] = &[
        hits::WELL_SCORES,
        hits::HITS,
        hits::HIT_FEATURES,
        hits::HIT_BINS,
        hits::SET_ASIDE,
        hits::CORRECTIONS,
        hits::SELF_CHECK,
        hits::REAGENT_HITS,
        hits::HIT_CLUSTERS,
        readout_tables::WELL_READOUTS,
        readout_tables::TREATMENT_READOUTS,
        readout_tables::REAGENT_READOUTS,
        readout_tables::READOUT_QC,
        readout_tables::WELL_TIME_COURSES,
        readout_tables::TIME_COURSES,
        CURVES[0],
        CURVES[1],
        CURVES[2],
        rescue::TABLES[0],
        rescue::TABLES[1],
        rescue::TABLES[2],
    ];
    const INTERMEDIATES: &[&str] = &[REPLICATE_AGREEMENT, ASSAY_FLAGS];

    type Settings = AssaySettings;

    fn settings(config: &Config) -> AssaySettings {
        AssaySettings::of(config)
    }

    fn run(settings: &AssaySettings, inputs: &StageInputs) -> Result<StageOutput> {
        let stored = inputs.stored()?;
        let resources = inputs.run.resources;
        let measured =
            Measured::of_results(&stored, settings, &Room { scratch: inputs.run.scratch.clone(), resources })?;
        let (assay, values) = Assay::fit(&stored.wells, settings, measured)?;
        let corrected = Corrected::new(&assay.model, values).map_err(from_storage)?;
        let shows_readouts = settings.has_readouts || stored.features.len() <= MAX_UNNAMED_READOUTS;
        let tested = Tested::all(&assay, shows_readouts)?;
        let outcome = HitTest::new(&assay, &corrected, &tested)?;

        let kinds = positive_controls::kinds(assay.wells, &settings.treatment)?;
        let (of_hits, of_readouts) = rayon::join(
            || outcome.tables(&stored, &resources.cancellation),
            || if shows_readouts { readout_tables::tables(&assay, &tested, &kinds) } else { Ok(Vec::new()) },
        );
        let mut tables = [of_hits?, of_readouts?].concat();
        let mut warnings = outcome.warnings();
        warnings.extend(readout_tables::warnings(&assay));

        let profiles = CorrectedProfiles::new(&assay, &corrected);
        if settings.dose.is_some() {
            let p_values = outcome.units().iter().map(|call| call.verdict.p_value()).collect_vec();
            let (curves, of_doses) = curve_tables(&assay, &profiles, &p_values, &tested)?;
            warnings.extend(of_doses);
            tables.extend(CURVES.into_iter().zip(curves));
        }
        tables.extend(rescue::TABLES.into_iter().zip(rescue::tables(&assay, &profiles)?.into_iter().flatten()));

        let flags = [
            signal_flags::all(&assay),
            control_flags::all(&assay, &kinds, &tested, &outcome),
            replicate_flags::all(&assay),
        ];
        tables.push((ASSAY_FLAGS, flag_table(&flags.concat())?));
        let mut summary = outcome.summary();
        if shows_readouts {
            summary.readouts = tested.iter().map(|tested| readout_tables::summary(&assay, tested)).collect();
        }
        Ok(StageOutput { tables, warnings, summary: serde_json::json!(summary) })
    }
}
