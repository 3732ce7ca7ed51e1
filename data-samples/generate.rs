//! Writes the simulated sample screen: `cargo run --release --example generate_sample -- FOLDER`.

use std::error::Error;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, Float32Array, Int32Array, RecordBatch, StringArray};
use itertools::{Itertools, iproduct};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Poisson, StandardNormal};

const SEED: u64 = 1;
const PLATES: usize = 4;
const CELLS_PER_WELL: f64 = 130.0;
const DOSES: [u8; 8] = [1, 2, 4, 8, 16, 32, 64, 128];
const EC50: f64 = 10.0;

/// The hidden properties of a cell, in standard deviations, from which its features follow.
#[derive(Clone, Copy, PartialEq)]
enum Trait {
    NuclearSize,
    CellSize,
    Roundness,
    Dna,
    Actin,
    Tubulin,
    Damage,
}
use Trait::{Actin, CellSize, Damage, Dna, NuclearSize, Roundness, Tubulin};

enum Feature {
    /// Log-normal around a typical value.
    Smooth(Trait, f64),
    /// The same, but it also wanders from well to well.
    Noisy(Trait, f64),
    /// The same, but some cells have no value.
    Gappy(Trait, f64),
    /// A count with this mean.
    Tied(Trait, f64),
    Constant,
}
use Feature::{Constant, Gappy, Noisy, Smooth, Tied};

const FEATURES: [(&str, Feature); 20] = [
    ("Nuclei_AreaShape_Area", Smooth(NuclearSize, 420.0)),
    ("Nuclei_AreaShape_Perimeter", Smooth(NuclearSize, 78.0)),
    ("Nuclei_AreaShape_EulerNumber", Constant),
    ("Nuclei_Intensity_MeanIntensity_DNA", Smooth(Dna, 0.21)),
    ("Nuclei_Intensity_MaxIntensity_DNA", Smooth(Dna, 0.34)),
    ("Nuclei_Intensity_MinIntensity_DNA", Noisy(Dna, 0.05)),
    ("Nuclei_Texture_Contrast_DNA_3_00", Smooth(Dna, 2.4)),
    ("Nuclei_Children_Foci_Count", Tied(Damage, 0.1)),
    ("Cells_AreaShape_Area", Smooth(CellSize, 2400.0)),
    ("Cells_AreaShape_Perimeter", Smooth(CellSize, 230.0)),
    ("Cells_AreaShape_FormFactor", Smooth(Roundness, 0.3)),
    ("Cells_AreaShape_Extent", Smooth(Roundness, 0.3)),
    ("Cells_Neighbors_NumberOfNeighbors_5", Tied(CellSize, 1.2)),
    ("Cells_Intensity_MeanIntensity_Actin", Smooth(Actin, 0.12)),
    ("Cells_Texture_Entropy_Actin_3_00", Smooth(Actin, 3.1)),
    ("Cells_Granularity_1_Actin", Noisy(Actin, 18.0)),
    ("Cytoplasm_Intensity_MeanIntensity_Tubulin", Smooth(Tubulin, 0.16)),
    ("Cytoplasm_Intensity_MinIntensity_Tubulin", Noisy(Tubulin, 0.03)),
    ("Cytoplasm_Texture_Contrast_Tubulin_3_00", Smooth(Tubulin, 1.7)),
    ("Cytoplasm_RadialDistribution_RadialCV_Tubulin_1of4", Gappy(Tubulin, 0.09)),
];

struct Mechanism {
    name: &'static str,
    compounds: usize,
    /// The share of cells that respond at the higher concentration. Half as many do at the lower.
    responders: f64,
    /// The share of cells that survive.
    survivors: f64,
    shifts: &'static [(Trait, f64)],
}

const fn mechanism(
    name: &'static str,
    compounds: usize,
    responders: f64,
    shifts: &'static [(Trait, f64)],
) -> Mechanism {
    Mechanism { name, compounds, responders, survivors: 1.0, shifts }
}

static INACTIVE: Mechanism = mechanism("", 19, 0.0, &[]);
/// Of one compound at [`DOSES`], whose mechanism the plate map does not give.
static TITRATED: Mechanism = mechanism("", 1, 0.7, &[(Actin, -2.0), (Roundness, 1.5)]);
static MECHANISMS: [Mechanism; 6] = [
    mechanism("actin disruptor", 3, 0.7, &[(Actin, -2.0), (Roundness, 1.5), (CellSize, -1.0)]),
    mechanism("microtubule stabiliser", 3, 0.7, &[(Tubulin, 2.0), (Roundness, 1.0)]),
    mechanism("aurora kinase inhibitor", 3, 0.7, &[(NuclearSize, 2.0), (CellSize, 1.5)]),
    mechanism("DNA damage", 3, 0.7, &[(Damage, 4.0), (NuclearSize, 0.5)]),
    mechanism("mitotic arrest", 2, 0.12, &[(Dna, 4.0), (Roundness, 3.0), (NuclearSize, -2.5)]),
    Mechanism { survivors: 0.02, ..mechanism("cytotoxic", 1, 0.0, &[]) },
];

#[derive(Clone)]
struct Treatment {
    compound: String,
    concentration: u8,
    mechanism: &'static Mechanism,
    responders: f64,
}

/// Each treatment is on every plate, in another well each time. Columns 2 and 11 are DMSO.
fn layout(random: &mut ChaCha8Rng) -> Vec<(String, Treatment)> {
    let treatment = |compound: &str, concentration: u8, mechanism: &'static Mechanism| Treatment {
        compound: compound.into(),
        concentration,
        mechanism,
        responders: mechanism.responders * if concentration == 1 { 0.5 } else { 1.0 },
    };
    let compounds = MECHANISMS.iter().chain([&INACTIVE]).flat_map(|mechanism| vec![mechanism; mechanism.compounds]);
    let mut treatments = iproduct!(compounds.zip(1..), [1, 10])
        .map(|((mechanism, number), concentration)| treatment(&format!("cpd{number:02}"), concentration, mechanism))
        .chain(DOSES.map(|dose| Treatment {
            responders: TITRATED.responders / (1.0 + (EC50 / f64::from(dose)).powf(1.5)),
            ..treatment("cpd35", dose, &TITRATED)
        }))
        .chain(vec![Treatment { responders: 1.0, ..treatment("positive", 10, &MECHANISMS[2]) }; 4])
        .collect_vec();
    treatments.shuffle(random);
    let well = |(row, column)| {
        let sample = if [2, 11].contains(&column) { None } else { treatments.pop() };
        (format!("{row}{column:02}"), sample.unwrap_or_else(|| treatment("DMSO", 0, &INACTIVE)))
    };
    iproduct!('A'..='H', 1..=12).map(well).collect()
}

fn normal(random: &mut ChaCha8Rng) -> f64 {
    random.sample(StandardNormal)
}

impl Feature {
    fn well_shift(&self, random: &mut ChaCha8Rng) -> f64 {
        normal(random) * if matches!(self, Noisy(..)) { 0.5 } else { 0.02 }
    }

    fn measure(&self, traits: &[f64], shift: f64, random: &mut ChaCha8Rng) -> Option<f32> {
        let value = match *self {
            Constant => 1.0,
            Gappy(..) if random.random_bool(0.03) => return None,
            Tied(of, mean) => random.sample(Poisson::new(mean * (0.7 * traits[of as usize]).exp()).ok()?),
            Smooth(of, typical) | Noisy(of, typical) | Gappy(of, typical) => {
                typical * (0.15 * (0.8 * traits[of as usize] + 0.6 * normal(random) + shift)).exp()
            }
        };
        // Five significant digits keep the files small.
        Some(f32::from_bits((value as f32).to_bits() & !0xFF))
    }
}

fn cells(plate: &str, layout: &[(String, Treatment)], random: &mut ChaCha8Rng) -> Result<RecordBatch, Box<dyn Error>> {
    let mut wells = Vec::new();
    let mut images = Vec::new();
    let mut objects = Vec::new();
    let mut features = vec![Vec::new(); FEATURES.len()];
    let plate_shifts = FEATURES.each_ref().map(|_| 0.4 * normal(random));
    for ((well, treatment), image) in layout.iter().zip(1..) {
        let shifts = FEATURES.iter().zip(plate_shifts).map(|((_, feature), shift)| shift + feature.well_shift(random));
        let shifts = shifts.collect_vec();
        let expected = CELLS_PER_WELL * treatment.mechanism.survivors * (0.12 * normal(random)).exp();
        for object in 1..=random.sample(Poisson::new(expected).map_err(|error| error.to_string())?) as i32 {
            let mut traits = [(); Damage as usize + 1].map(|()| normal(random));
            if random.random_bool(treatment.responders) {
                treatment.mechanism.shifts.iter().for_each(|&(of, shift)| traits[of as usize] += shift);
            }
            for (((_, feature), &shift), values) in FEATURES.iter().zip(&shifts).zip(&mut features) {
                values.push(feature.measure(&traits, shift, random));
            }
            wells.push(well.as_str());
            images.push(image);
            objects.push(object);
        }
    }
    let keys: [(&str, ArrayRef); _] = [
        ("Metadata_Plate", Arc::new(StringArray::new_repeated(plate, wells.len()))),
        ("Metadata_Well", Arc::new(StringArray::from(wells))),
        ("ImageNumber", Arc::new(Int32Array::from(images))),
        ("ObjectNumber", Arc::new(Int32Array::from(objects))),
    ];
    let features =
        FEATURES.iter().zip(features).map(|((name, _), values)| (*name, Arc::new(Float32Array::from(values)) as _));
    Ok(RecordBatch::try_from_iter(keys.into_iter().chain(features))?)
}

fn write_parquet(path: &Path, rows: &RecordBatch) -> Result<(), Box<dyn Error>> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(Default::default()))
        .set_statistics_enabled(EnabledStatistics::None);
    for (name, _) in FEATURES {
        properties = properties
            .set_column_dictionary_enabled(name.into(), false)
            .set_column_encoding(name.into(), Encoding::BYTE_STREAM_SPLIT);
    }
    let mut writer = ArrowWriter::try_new(File::create(path)?, rows.schema(), Some(properties.build()))?;
    writer.write(rows)?;
    writer.close()?;
    Ok(())
}

/// The same wells as a screen of siRNAs, two to a gene. Some genes swap their weaker one, and so have one that acts
/// alone.
fn gene_of(compound: &str, concentration: u8) -> String {
    let Some(number) = compound.strip_prefix("cpd").and_then(|number| number.parse::<u8>().ok()) else {
        return compound.replace("DMSO", "non-targeting");
    };
    match (number, concentration) {
        (7..=12, 1) => format!("GENE{:02}", number + 12),
        (19..=24, 1) => format!("GENE{:02}", number - 12),
        _ => format!("GENE{number:02}"),
    }
}

/// An infection that spreads over four times, in four wells each of three drugs.
fn write_time_course(path: &Path, random: &mut ChaCha8Rng) -> Result<(), Box<dyn Error>> {
    let mut cells = csv::Writer::from_path(path)?;
    cells.write_record(["plate", "well", "timepoint", "drug", "ObjectNumber", "bacteria_area", "cell_area"])?;
    let drugs = [('B', "DMSO", 0.05), ('C', "antibiotic", 0.01), ('D', "inactive", 0.05)];
    for (hours, (row, drug, rate), column, cell) in iproduct!([2, 4, 8, 12], drugs, 2..6, 1..=40) {
        let typical = if random.random_bool(rate * f64::from(hours)) { 12.0 } else { 1.0 };
        let [bacteria, area] = [typical, 900.0].map(|size| format!("{:.1}", size * (0.2 * normal(random)).exp()));
        cells.write_record([
            "SIM",
            &format!("{row}{column:02}"),
            &hours.to_string(),
            drug,
            &cell.to_string(),
            &bacteria,
            &area,
        ])?;
    }
    Ok(cells.flush()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("name the folder to write")?);
    fs::create_dir_all(folder.join("cells"))?;
    let mut random = ChaCha8Rng::seed_from_u64(SEED);
    let mut platemap = csv::Writer::from_path(folder.join("platemap.csv"))?;
    platemap.write_record(["plate", "well", "compound", "concentration", "moa"])?;
    let mut sirnas = csv::Writer::from_path(folder.join("sirna-map.csv"))?;
    sirnas.write_record(["plate", "well", "gene", "sirna"])?;
    for plate in (1..=PLATES).map(|number| format!("SIM{number:02}")) {
        let layout = layout(&mut random);
        write_parquet(&folder.join(format!("cells/{plate}.parquet")), &cells(&plate, &layout, &mut random)?)?;
        for (well, Treatment { compound, concentration, mechanism, .. }) in &layout {
            platemap.write_record([&plate, well, compound, &concentration.to_string(), mechanism.name])?;
            let gene = gene_of(compound, *concentration);
            sirnas.write_record([&plate, well, &gene, &format!("{gene}-{concentration}")])?;
        }
    }
    write_time_course(&folder.join("time-course.csv"), &mut random)?;
    Ok(platemap.flush().and(sirnas.flush())?)
}
