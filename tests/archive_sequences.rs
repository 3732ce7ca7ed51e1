//! Random sequences of all that may happen to a screen, after which nothing is lost that cannot be made again.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use itertools::Itertools;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::lab::Lab;
use crate::simulation::{small_plate, small_plates};

/// Each setting's usual value comes first.
const CHOICES: [&[&str]; 10] = [
    &["--controls \"compound = 'DMSO'\"", "--controls \"well < 'B'\"", "--controls \"well < 'A04'\""],
    &["--treatment compound", "--treatment compound,well_column", ""],
    &["--gate 'large: size > 1'", "--gate 'large:  size>1'", "--gate 'large: size > 2'", ""],
    &["--derive 'ratio: size / shade'", "--derive 'ratio: size / shade' --gate \"first: big = '1'\"", ""],
    &["--cell-classes", ""],
    &["", "--rules other.txt"],
    &["", "--bins 4", "--where 'shade < 1'", "--exclude shape", "--medians"],
    &["", "--exclude-wells \"well = 'B03'\"", "--exclude-wells \"plate = 'P02'\"", "--exclude-wells \"well = 'A02'\""],
    &["", "--positive-controls \"compound = 'drug1'\""],
    &["", "--no-corrections", "--prior plate"],
];

const MAP_EDITS: [[&str; 2]; 4] = [["", ""], ["drug2", "renamed"], ["B6,drug6", "B6,DMSO"], ["P02,B", "P02,C"]];

/// The settings, the plate map and the rules, each by its place among its choices.
#[derive(Clone, Debug, Default)]
struct Setup {
    choices: [usize; CHOICES.len()],
    map: usize,
    rules: usize,
}

struct Screen {
    lab: Lab,
    map: String,
    /// Where the cells and the results are now.
    folder: String,
    /// The seed of each plate's cells, and whether its file is there.
    plates: BTreeMap<usize, (u64, bool)>,
}

impl Screen {
    /// Writes the map and the rules of `setup`, and gives the command that analyses a `folder` with them.
    fn command(&self, setup: &Setup, folder: &str) -> String {
        let [from, to] = MAP_EDITS[setup.map];
        self.lab.write(&format!("{folder}/map.csv"), self.map.replace(from, to));
        self.lab
            .write(&format!("{folder}/big.txt"), format!("IF (size > 1.{}, [1.0, -1.0], [-1.0, 1.0])", setup.rules));
        let options = CHOICES.iter().zip(setup.choices).map(|(values, choice)| values[choice]).join(" ");
        format!(
            "run {folder}/cells --platemap {folder}/map.csv --rules {folder}/big.txt --out {folder}/results {options}"
        )
    }

    fn file(&self, plate: usize) -> String {
        format!("{}/cells/P{plate:02}.parquet", self.folder)
    }

    fn write(&mut self, plate: usize, seed: u64) {
        self.lab.parquet(&self.file(plate), &small_plate(plate, seed));
        self.plates.insert(plate, (seed, true));
    }

    /// A run may be refused, but then it leaves the results as they were.
    fn run(&self, setup: &Setup) {
        let manifest = || fs::read(self.lab.path(&format!("{}/results/manifest.json", self.folder))).ok();
        let before = manifest();
        let outcome = self.lab.cytofusion(&self.command(setup, &self.folder));
        if outcome.status != Some(0) {
            outcome.says(2, &["are gone", "--prune"]);
            assert!(manifest() == before);
        }
    }

    /// On a copy, puts the settings back, and compares with a new run on all the cells.
    fn assert_nothing_is_lost(&self) {
        let script = format!("rm -rf copy new && cp -r {} copy", self.folder);
        self.lab.shell(&[], &script).says(0, &[]);
        for (&plate, &(seed, _)) in &self.plates {
            self.lab.parquet(&format!("new/cells/P{plate:02}.parquet"), &small_plate(plate, seed));
        }
        for folder in ["copy", "new"] {
            self.lab.succeeds(&self.command(&Setup::default(), folder));
        }
        // A phenotype that is no longer named stays as it was last scored.
        let of_phenotypes = ["models", "enrichment", "treatment_enrichment", "cell_classes"];
        self.lab.shell(&[], &of_phenotypes.map(|table| format!("rm -f copy/results/{table}/other.*")).join("; "));
        self.lab.assert_identical_but_for(&["plates"], "new/results", "copy/results");
    }
}

/// `CYTOFUSION_SEEDS` asks for a longer trial.
#[test]
fn no_sequence_of_changes_loses_what_cannot_be_made_again() {
    let seeds = std::env::var("CYTOFUSION_SEEDS").map_or(3, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let lab = small_plates(0);
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        lab.write("other.txt", "IF (shade > 0.0, [1.0, -1.0], [-1.0, 1.0])");
        let mut screen = Screen { map: lab.text("map.csv"), lab, folder: "screen".into(), plates: BTreeMap::new() };
        (1..=3).for_each(|plate| screen.write(plate, 0));
        let mut setup = Setup::default();
        for step in 1..=20 {
            // P01 stays, since a run needs some cells.
            let plate = random.random_range(2..=5);
            let action = *[
                "write", "archive", "archive", "restore", "move", "map", "rules", "setting", "setting", "setting",
                "kill",
            ]
            .choose(&mut random)
            .unwrap();
            println!("seed {seed}, step {step}: {action}, P0{plate}, after {setup:?}");
            match (action, screen.plates.get(&plate).copied()) {
                ("write", _) => screen.write(plate, step),
                ("archive", Some((cells, true))) => {
                    // The settings that are put back are those that every plate was last read with.
                    screen.lab.succeeds(&screen.command(&Setup::default(), &screen.folder));
                    fs::remove_file(screen.lab.path(&screen.file(plate))).unwrap();
                    screen.plates.insert(plate, (cells, false));
                }
                ("restore", Some((cells, false))) => screen.write(plate, cells),
                ("move", _) => {
                    let moved = format!("moved{step}");
                    fs::rename(screen.lab.path(&screen.folder), screen.lab.path(&moved)).unwrap();
                    screen.folder = moved;
                }
                ("map", _) => setup.map = random.random_range(0..MAP_EDITS.len()),
                ("rules", _) => setup.rules = random.random_range(0..3),
                _ => {
                    let setting = random.random_range(0..CHOICES.len());
                    setup.choices[setting] = random.random_range(0..CHOICES[setting].len());
                }
            }
            if action == "kill" || random.random_bool(0.2) {
                let _killed = screen.lab.start(&screen.command(&setup, &screen.folder), "log");
                std::thread::sleep(Duration::from_millis(random.random_range(10..150)));
            } else {
                screen.run(&setup);
            }
            screen.assert_nothing_is_lost();
        }
    }
}
