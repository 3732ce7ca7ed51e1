//! What a screener should know before trusting the hit list.

use cytofusion_core::{Warning, counted, first_few};
use cytofusion_stats::SIGNIFICANCE_LEVEL;
use cytofusion_stats::hits::{FALSE_DISCOVERY_RATE, MIN_SPARE_WELLS, SelfCheckVerdict, Untested};
use cytofusion_stats::plate_model::{MIN_LIBRARY_FAMILIES, WellRole};
use itertools::Itertools;

use super::calls::HitCall;
use super::outcome::HitTest;

impl HitTest<'_> {
    pub fn warnings(&self) -> Vec<Warning> {
        let of_controls = [self.too_few_controls(), self.atypical_controls(), self.refuted_rate()];
        let of_samples = [self.nearly_all_differ(), self.wells_never_imaged(), self.mixed_replicates()];
        of_controls.into_iter().chain(of_samples).flatten().collect()
    }

    fn wells_never_imaged(&self) -> Option<Warning> {
        let layout = self.layout;
        // A treatment that has cells in other wells is still tested, and has a remark.
        let unseen =
            self.calls.iter().filter(|call| call.unimaged_wells == layout.treatments.wells[call.treatment].len());
        let wells = unseen.flat_map(|call| &layout.treatments.wells[call.treatment]).copied().sorted().collect_vec();
        let name = |&well: &usize| layout.wells.full_name(well);
        (!wells.is_empty()).then(|| {
            Warning::new(format!("no cells and no images in {}: {}", counted(wells.len(), "well"), first_few(wells.iter().map(name))))
                .detail("they count as never imaged, and not as toxic; if their cells died, an export with its image table shows that")
        })
    }

    fn too_few_controls(&self) -> Option<Warning> {
        let is_untested = |call: &HitCall| call.verdict.score.p_value == Err(Untested::TooFewReferenceWells);
        self.calls.iter().any(is_untested).then(|| {
            Warning::new("too few control wells to call hits, so p-values are NULL")
                .detail(format!("it takes {MIN_SPARE_WELLS} in the screen beyond the first of each control group; widen --controls or --control-group"))
        })
    }

    fn atypical_controls(&self) -> Option<Warning> {
        let shifts = self.shifted_libraries();
        let sparse = self.sparse_libraries();
        let plates = shifts.iter().chain(&sparse).map(|&(plate, _)| plate).sorted().dedup().collect_vec();
        let names = first_few(plates.iter().map(|&plate| self.layout.plate_name(plate)));
        let mut warning =
            Warning::new(format!("the controls are atypical on {names}: the whole library differs from them"));
        for (plate, description) in shifts.first().into_iter().chain(sparse.first()) {
            warning = warning.detail(format!("on {}, {description}", self.layout.plate_name(*plate)));
        }
        let remedy = "a hit must also differ from the library's inactive wells; if every sample should respond, use --reference controls";
        (!plates.is_empty()).then(|| warning.detail(remedy))
    }

    fn refuted_rate(&self) -> Option<Warning> {
        let check = Some(self.self_check).filter(|check| check.verdict == SelfCheckVerdict::Refuted)?;
        let headline = format!(
            "control wells are called too often to bear out a {}% false discovery rate",
            100.0 * FALSE_DISCOVERY_RATE
        );
        let found = format!(
            "of {} made of them, {} had p < {SIGNIFICANCE_LEVEL} and {} would be hits",
            counted(check.mock_treatments, "mock treatment"),
            check.significant,
            check.called
        );
        Some(Warning::new(headline).detail(found).detail("confirm the hits in further replicates, at other positions"))
    }

    /// A warning if nearly all samples differ from the controls. That happens only where the library was not allowed to
    /// be a baseline, or had no inactive wells.
    fn nearly_all_differ(&self) -> Option<Warning> {
        let samples =
            self.assay.model.wells.iter().zip(&self.of_wells).filter(|(well, _)| well.role == WellRole::Sample);
        let families = samples.clone().map(|(well, _)| well.family).unique().count();
        let p_values = samples.filter_map(|(_, found)| found.p_value()).collect_vec();
        let differing = p_values.iter().filter(|&&p_value| p_value < SIGNIFICANCE_LEVEL).count();
        (families >= MIN_LIBRARY_FAMILIES && 10 * differing > 9 * p_values.len()).then(|| {
            let wells = counted(p_values.len(), "sample well");
            Warning::new(format!("{differing} of {wells} differ from the controls, which may be atypical"))
                .detail("if most of the samples should be inactive, --reference samples compares each with the others")
        })
    }

    fn mixed_replicates(&self) -> Option<Warning> {
        let mixed = self.calls.iter().filter(|call| !call.is_control && !call.differs_in.is_empty()).collect_vec();
        let columns = first_few(mixed.iter().flat_map(|call| &call.differs_in).sorted().dedup());
        (!mixed.is_empty()).then(|| {
            Warning::new(format!(
                "the wells of {} differ in {columns}, and are pooled",
                counted(mixed.len(), "treatment")
            ))
            .detail("add that to --treatment to keep them apart; where their results differ too, no size is given")
        })
    }
}
