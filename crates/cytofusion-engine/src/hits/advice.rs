//! What a screener should know before trusting the hit list.

use cytofusion_screen::{Error, counted, first_few};
use cytofusion_stats::hits::{FEWEST_SPARE_WELLS, Untested};
use cytofusion_stats::multiple_testing::bonferroni;
use itertools::Itertools;

use super::{Findings, RATE};
use crate::ReferenceWells;

/// A handful of wells that all respond are an experiment that worked, and not a screen.
const FEWEST_WELLS_OF_A_SCREEN: usize = 20;

impl Findings<'_> {
    pub(super) fn warnings(&self) -> Vec<Error> {
        let of_controls = [self.too_few_controls(), self.atypical_controls(), self.odd_controls()];
        let of_samples = [self.wells_never_imaged(), self.toxic_without_cells(), self.mixed_replicates()];
        of_controls.into_iter().chain(of_samples).flatten().collect()
    }

    fn wells_never_imaged(&self) -> Option<Error> {
        let rows = self.rows.iter().zip(&self.wells).filter(|(_, well)| self.counts.was_never_imaged(well));
        let plates = rows.map(|(&row, _)| self.stored.wells.plate_name(row)).collect_vec();
        (!plates.is_empty()).then(|| {
            Error::failed(format!("most wells have no cells on {}", first_few(plates.iter().dedup())))
                .detail(format!("those {} count as never imaged, and not as toxic", counted(plates.len(), "well")))
        })
    }

    fn toxic_without_cells(&self) -> Option<Error> {
        let is_empty = |&row: &usize| self.stored.wells.facts[row].cells == 0;
        let toxic = self.calls.iter().filter(|call| call.is_toxic).map(|call| call.treatment);
        let empty = toxic.filter(|&treatment| self.treatments.wells[treatment].iter().all(is_empty));
        let names = first_few(empty.map(|treatment| &self.treatments.names[treatment]));
        (!names.is_empty()).then(|| {
            Error::failed(format!("called toxic for having no cells at all: {names}"))
                .detail("if their wells were never imaged, leave them out with --exclude-wells")
        })
    }

    fn too_few_controls(&self) -> Option<Error> {
        let is_untested = |call: &super::Call| call.score.score.p_value == Err(Untested::TooFewReferenceWells);
        self.calls.iter().any(is_untested).then(|| {
            Error::failed("too few control wells to call hits, so p-values are NULL")
                .detail(format!("it takes {FEWEST_SPARE_WELLS} in the screen beyond the first of each control group; widen --controls or --control-group"))
        })
    }

    fn atypical_controls(&self) -> Option<Error> {
        let facts = self.rows.iter().map(|&row| self.stored.wells.facts[row]);
        let samples = facts.zip(&self.scores.wells).filter(|(well, _)| !well.is_reference && !well.is_positive_control);
        let p_values = samples.filter_map(|(_, score)| score.p_value.ok()).collect_vec();
        let differing = p_values.iter().filter(|&&p_value| p_value < RATE).count();
        let is_most = p_values.len() >= FEWEST_WELLS_OF_A_SCREEN && 2 * differing > p_values.len();
        (is_most && self.settings.reference == ReferenceWells::Controls).then(|| {
            Error::failed(format!(
                "{differing} of {} differ from the controls, which may be atypical",
                counted(p_values.len(), "sample well")
            ))
            .detail("if most of the samples should be inactive, --reference samples compares each with the others")
        })
    }

    /// The scores of the others are widened to allow for them, so one bad control hides weak hits.
    fn odd_controls(&self) -> Option<Error> {
        let controls = self.rows.iter().zip(&self.scores.wells).filter(|(row, _)| {
            let well = self.stored.wells.facts[**row];
            well.is_control && well.is_reference
        });
        let count = controls.clone().count();
        let odd =
            controls.filter(|(_, score)| score.p_value.is_ok_and(|p_value| bonferroni(p_value, count) < RATE / 5.0));
        let names =
            first_few(odd.map(|(&row, _)| {
                format!("{} {}", self.stored.wells.plate_name(row), self.stored.wells.names.value(row))
            }));
        (!names.is_empty()).then(|| {
            Error::failed(format!("some control wells are unlike the others: {names}"))
                .detail("they make weak hits harder to call; if they failed, leave them out with --exclude-wells")
        })
    }

    fn mixed_replicates(&self) -> Option<Error> {
        let mixed = self.calls.iter().filter(|call| !call.differs_in.is_empty()).collect_vec();
        let columns = first_few(mixed.iter().flat_map(|call| &call.differs_in).sorted().dedup());
        (!mixed.is_empty()).then(|| {
            Error::failed(format!(
                "the wells of {} differ in {columns}, and are pooled",
                counted(mixed.len(), "treatment")
            ))
            .detail(
                "add that to --treatment to keep them apart; agreeing_wells in the table hits shows how many respond",
            )
        })
    }
}
