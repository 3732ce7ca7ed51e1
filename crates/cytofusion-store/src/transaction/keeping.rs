//! Making the published files of a plate its [`Originals`], when its cells are gone.

use std::collections::HashMap;
use std::path::Path;

use arrow::array::{Array, UInt32Array};
use arrow::compute::take_record_batch;
use cytofusion_core::{Error, Result};
use itertools::Itertools;
use serde_json::Value;

use super::Transaction;
use crate::manifest::{Manifest, PlateRecord};
use crate::originals::{Originals, StoredPhenotype};
use crate::part::PartRecord;
use crate::tables::{CELL_CLASSES, ENRICHMENT, GroupTable, MODELS, is_by_plate};

/// The settings that say where things are, which changes nothing of what is made from them.
const PLACES: [&str; 4] = ["cells", "platemap", "rules", "images"];

impl Manifest {
    /// The published files that hold rows of `plate` alone, or of one of its control groups.
    pub fn parts_of<'a>(&'a self, plate: &'a PlateRecord) -> impl Iterator<Item = &'a PartRecord> {
        self.parts.iter().filter(|part| {
            let is_by_group = || GroupTable::ALL.iter().any(|table| table.name() == part.table);
            (part.key == plate.plate.as_str() && is_by_plate(&part.table))
                || (plate.control_groups.contains(&part.key) && is_by_group())
        })
    }

    /// The rules of the last `run`, which `score` may have replaced in the tables since.
    fn rules_of_run(&self) -> Vec<&PartRecord> {
        let paths = self.settings["rules"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let names = paths.filter_map(|path| Path::new(path).file_prefix()?.to_str());
        let models = || self.intermediates.iter().chain(&self.parts).filter(|part| part.table == MODELS);
        names.filter_map(|name| models().find(|part| part.key == name)).collect()
    }
}

fn without_places(settings: &Value) -> Value {
    let all = settings.as_object().into_iter().flatten();
    all.filter(|(name, _)| !PLACES.contains(&name.as_str())).map(|(name, value)| (name, value.clone())).collect()
}

impl Transaction {
    /// A `plate` of the previous results, with its originals. It fails if they are damaged.
    pub fn with_originals(&self, plate: &PlateRecord) -> Result<PlateRecord> {
        let previous = self.previous.as_ref().ok_or_else(|| Error::internal("there are no results to keep"))?;
        let is_whole = |parts: &[PartRecord]| parts.iter().all(|part| self.has(part));
        let mut phenotypes = plate.originals.iter().flat_map(|kept| &kept.phenotypes).cloned().collect_vec();
        phenotypes.retain(|phenotype| is_whole(&phenotype.parts));
        let published = previous.parts_of(plate).collect_vec();
        let originals = match &plate.originals {
            // A copy of the results may lack the hidden files, and then what was published is all that is left.
            Some(kept) if is_whole(&kept.parts) || published.is_empty() => Originals { phenotypes, ..kept.clone() },
            _ => Originals {
                settings: without_places(&previous.settings),
                renamed_columns: previous.renamed_columns.clone(),
                map_columns: previous.map_columns.clone(),
                parts: published.into_iter().chain(previous.rules_of_run()).cloned().collect(),
                phenotypes,
            },
        };
        if let Some(part) = originals.parts.iter().find(|part| !self.has(part) && part.table != MODELS) {
            let path = self.results().join(&part.path);
            return Err(Error::failed(format!(
                "{} is damaged, and the files of plate {} are gone",
                path.display(),
                plate.plate
            ))
            .detail("restore either, or add --prune to drop the plate"));
        }
        let parts = originals.parts.iter().filter(|part| self.has(part)).cloned().collect();
        Ok(PlateRecord { originals: Some(Originals { parts, ..originals }), ..plate.clone() })
    }

    /// Adds to the originals of `plates` their rows of each published phenotype, unless they have those already.
    pub fn keep_phenotypes(&self, plates: &mut [&mut PlateRecord]) -> Result<()> {
        let Some(previous) = self.previous.as_ref().filter(|_| !plates.is_empty()) else { return Ok(()) };
        let published = || previous.parts.iter().filter(|part| self.has(part));
        for model in published().filter(|part| part.table == MODELS) {
            let Some(scores) = published().find(|part| part.table == ENRICHMENT && part.key == model.key) else {
                continue;
            };
            let settings = previous.filter_of(&model.key);
            let is_this = |known: &StoredPhenotype| {
                known.settings == settings && known.part(MODELS).is_some_and(|own| own.stored == model.stored)
            };
            let lacks_it =
                |plate: &&mut &mut PlateRecord| plate.originals.iter().any(|kept| !kept.phenotypes.iter().any(is_this));
            let lacking = plates.iter_mut().filter(lacks_it).collect_vec();
            if lacking.is_empty() {
                continue;
            }
            let rows = self.store.read(scores)?;
            let names = rows.texts("plate")?;
            let counts = rows.column("count")?;
            let counted = (0..names.len()).filter(|&row| counts.is_valid(row));
            let mut of_plates: HashMap<&str, Vec<u32>> =
                counted.map(|row| (names.value(row), row as u32)).into_group_map();
            for plate in lacking {
                let Some(own) = of_plates.remove(plate.plate.as_str()) else { continue };
                let own = self.store.write(
                    ENRICHMENT,
                    &model.key,
                    &take_record_batch(&rows.batch, &UInt32Array::from(own))?,
                )?;
                let path = PartRecord::of_pair(CELL_CLASSES, &model.key, Some(&plate.plate), 0).path;
                let classes = published().find(|part| part.table == CELL_CLASSES && part.plain_path() == path);
                let parts = [model.clone(), own].into_iter().chain(classes.cloned()).collect();
                let classified = StoredPhenotype { settings: settings.clone(), parts };
                plate.originals.iter_mut().for_each(|kept| kept.phenotypes.push(classified.clone()));
            }
        }
        Ok(())
    }
}
