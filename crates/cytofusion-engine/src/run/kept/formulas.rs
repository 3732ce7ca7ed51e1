//! The kept plates' files of `derived`. A formula keeps its stored values in the wells where neither its expression nor
//! what it reads has changed.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use arrow::datatypes::Float64Type;
use cytofusion_core::{Result, Warning};
use cytofusion_io::CellColumns;
use cytofusion_store::tables::{DERIVED, IMAGING, ImagingRow, MODELS};
use cytofusion_store::{PartRecord, Transaction};
use itertools::{Itertools, izip};

use super::{Kept, KeptPlate, lacking};
use crate::conditions::formulas::Formula;
use crate::operator::{Job, derived_table};
use crate::run::meaning::read_model;

impl Kept {
    /// A file of `derived` for each kept plate, if there are formulas, and a warning for each formula that lacks
    /// values.
    pub fn derived(&self, job: &Job, transaction: &Transaction) -> Result<(Vec<PartRecord>, Vec<Warning>)> {
        if self.plates.is_empty() {
            return Ok(Default::default());
        }
        let cells = CellColumns::of(&job.design.screen).schema;
        let formulas = Formula::all(&job.config, &cells, &job.models)?;
        let mut parts = Vec::new();
        let mut lack = vec![Vec::new(); formulas.len()];
        // Most plates were read with the same formulas, which are planned once.
        let mut planned: HashMap<_, Vec<Formula>> = HashMap::new();
        for plate in self.plates.iter().filter(|_| !formulas.is_empty()) {
            let rules = plate.originals.parts.iter().filter(|part| part.table == MODELS);
            let key = (&plate.config.derive, &plate.config.gate, rules.clone().map(|part| &part.stored).collect_vec());
            let earlier = match planned.entry(key) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => {
                    let models: Vec<_> = rules.map(|part| read_model(part, transaction)).try_collect()?;
                    place.insert(Formula::each(&plate.config, &cells, &models).into_iter().flatten().collect())
                }
            };
            let stored = plate.derived_values(transaction)?;
            let recounted = plate.wells_with_other_fields(job, transaction)?;
            let wells = plate.known_wells().filter(|&(_, row)| plate.original[row].cells > 0).map(|(well, _)| well);
            let mut rows = Vec::new();
            for (formula, lack) in formulas.iter().zip(&mut lack) {
                let same = earlier.iter().find(|known| known.expr == formula.expr && known.is_gate == formula.is_gate);
                let values = same.and_then(|known| stored.get(&known.name));
                let outdated = &plate.wells_changed_for(&formula.expr) | &recounted;
                if values.is_none() || !outdated.is_empty() {
                    lack.push(plate.id());
                }
                let value = |well: usize| {
                    values
                        .filter(|_| !outdated.contains(&well))?
                        .get(plate.design.wells.names.value(well))
                        .copied()
                        .flatten()
                };
                rows.extend(wells.clone().map(|well| (formula, well, value(well))));
            }
            let rows = derived_table(plate.id(), &plate.design.screen, &rows)?;
            parts.push(transaction.store.write(DERIVED, plate.id().as_str(), &rows)?);
        }
        let warning = |(formula, plates): (&Formula, Vec<_>)| lacking(&formula.name, plates.into_iter());
        Ok((parts, formulas.iter().zip(lack).filter_map(warning).collect()))
    }
}

impl KeptPlate {
    /// The stored values, by formula and then by well.
    fn derived_values(&self, transaction: &Transaction) -> Result<HashMap<String, HashMap<String, Option<f64>>>> {
        let mut all: HashMap<String, HashMap<_, _>> = HashMap::new();
        let Some(part) = self.originals.part(DERIVED) else { return Ok(all) };
        let rows = transaction.store.read(part)?;
        for (formula, well, value) in
            izip!(&rows.texts("readout")?, &rows.texts("well")?, &rows.numbers::<Float64Type>("value")?)
        {
            all.entry(formula.unwrap_or_default().into()).or_default().insert(well.unwrap_or_default().into(), value);
        }
        Ok(all)
    }

    /// The wells with bad fields, if those were left out of the stored values and are wanted now, or the reverse.
    fn wells_with_other_fields(&self, job: &Job, transaction: &Transaction) -> Result<BTreeSet<usize>> {
        let imaging = self.originals.part(IMAGING).filter(|_| self.config.no_corrections != job.config.no_corrections);
        let Some(part) = imaging else { return Ok(BTreeSet::new()) };
        let mut rows = ImagingRow::all_of(&transaction.store.read(part)?)?;
        rows.retain(|row| !row.bad_fields.is_empty());
        Ok(self
            .wells
            .clone()
            .filter(|&well| rows.iter().any(|row| row.well == self.design.wells.names.value(well)))
            .collect())
    }
}
