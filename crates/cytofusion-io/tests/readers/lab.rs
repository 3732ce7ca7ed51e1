//! Opening the files of a temporary folder with the command line's flags, and seeing what was read.

use std::ops::Deref;

use arrow::array::{ArrayRef, Int64Array};
use arrow::util::display::array_value_to_string;
use cytofusion_core::settings::{Given, Settings};
use cytofusion_core::{Config, Error, ErrorKind, Input, Resources, Result};
use cytofusion_io::{CellChecks, CellColumns, FeatureChoice, Import, Inputs, Screen, find_name, well_keys};
use cytofusion_testing::Folder;
use itertools::Itertools;

/// Its methods take `arguments` as a command would: the inputs, and then any flags.
pub struct Lab {
    folder: Folder,
    resources: Resources,
}

impl Deref for Lab {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.folder
    }
}

impl Lab {
    pub fn new() -> Self {
        Self { folder: Folder::default(), resources: Resources::new(None, None).unwrap() }
    }

    fn inputs(&self, arguments: &str) -> Inputs {
        let words = shlex::split(arguments).unwrap();
        let (cells, flags) = words.split_at(words.iter().take_while(|word| !word.starts_with("--")).count());
        let mut config = Config { cells: cells.iter().map(Input::from).collect(), ..Config::default() };
        for flag in flags.chunk_by(|_, next| !next.starts_with("--")) {
            let value = flag.get(1).map_or(Given::Bool(true), |text| text.as_str().into());
            config.set(&flag[0][2..], &[value]).unwrap();
        }
        config.anchor(&self.path(""));
        Inputs::new(&config, &self.resources)
    }

    /// The screen as a query opens it.
    #[track_caller]
    pub fn open(&self, arguments: &str) -> Screen {
        let screen = self.resources.install(|| Screen::open(&self.inputs(arguments))).unwrap();
        assert!(screen.unreadable.is_empty(), "{:?}", screen.unreadable);
        screen
    }

    /// The screen as a run opens it, or the first fault that the run would report.
    fn open_checked(&self, arguments: &str) -> Result<Screen> {
        let mut inputs = self.inputs(arguments);
        inputs.checks = CellChecks::Enforced;
        inputs.may_be_wells = true;
        let screen = self.resources.install(|| Screen::open(&inputs))?;
        let of_plates = screen.plates.iter().filter_map(|plate| plate.fault.as_ref());
        match screen.unreadable.iter().map(|file| &file.error).chain(of_plates).next() {
            Some(fault) => Err(fault.clone()),
            None => screen.require_wells().map(|()| screen),
        }
    }

    /// Some `columns` of every cell, in the order of the files.
    #[track_caller]
    pub fn cell_rows(&self, arguments: &str, columns: &str) -> Vec<String> {
        let screen = self.open(arguments);
        let all = CellColumns::of(&screen);
        let names = || all.schema.fields().iter().map(|field| field.name().as_str());
        let places = columns.split(", ").map(|name| find_name(names(), name).expect(name)).collect_vec();
        let wanted = all.project(&places).unwrap();
        self.resources
            .install(|| {
                let mut rows = Vec::new();
                for part in screen.parts_of(0..screen.plates.len()) {
                    for batch in screen.scan(&part, &wanted.in_files())? {
                        let batch = batch?;
                        rows.extend(as_rows(wanted.rows(&batch.wells, &batch.columns)?.columns()));
                    }
                }
                Ok(rows)
            })
            .unwrap()
    }

    /// The rows of [`Self::cell_rows`] on one line: `A01,3; A02,`.
    #[track_caller]
    pub fn cells(&self, arguments: &str, columns: &str) -> String {
        self.cell_rows(arguments, columns).join("; ")
    }

    /// Some `columns` of every well: `plate`, `well`, `cells`, or those that describe wells.
    #[track_caller]
    pub fn well_rows(&self, arguments: &str, columns: &str) -> Vec<String> {
        let screen = self.open(arguments);
        let counts = Int64Array::from_iter_values(screen.wells.iter().map(|well| well.cells as i64));
        let mut all = well_keys(&screen);
        all.push(("cells".into(), std::sync::Arc::new(counts)));
        all.extend(screen.well_columns.iter().map(|column| (column.name.clone(), column.values.clone())));
        let find = |name| all[find_name(all.iter().map(|(name, _)| name.as_str()), name).expect(name)].1.clone();
        as_rows(&columns.split(", ").map(find).collect_vec())
    }

    #[track_caller]
    pub fn wells(&self, arguments: &str, columns: &str) -> String {
        self.well_rows(arguments, columns).join("; ")
    }

    /// The features that a run would analyse.
    #[track_caller]
    pub fn features(&self, arguments: &str) -> String {
        let screen = self.open_checked(arguments).unwrap();
        let features = FeatureChoice::of(&self.inputs(arguments).config).resolve(&screen.catalog).unwrap();
        features.iter().map(|&column| &screen.catalog.columns[column].name).join("; ")
    }

    /// The warnings that a run would give about the files.
    #[track_caller]
    pub fn warnings(&self, arguments: &str) -> String {
        self.open_checked(arguments).unwrap().all_warnings().iter().join("\n")
    }

    /// That a run would not take the files, with an error of this `kind` that has each of `phrases`.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, kind: ErrorKind, phrases: &[&str]) -> String {
        assert_error(&self.open_checked(arguments).expect_err("it was read"), kind, phrases)
    }

    pub fn import(&self, arguments: &str, out: &str) -> Result<Import> {
        self.resources.install(|| cytofusion_io::import(&self.inputs(arguments), &self.path(out)))
    }

    /// Imports into the folder `imported`, and checks that nothing failed.
    #[track_caller]
    pub fn imports(&self, arguments: &str) -> Import {
        let import = self.import(arguments, "imported").unwrap();
        assert!(import.failures.is_empty(), "{:?}", import.failures);
        import
    }

    /// That an import into `imported` writes nothing, because of an error of this `kind` that has each of `phrases`.
    #[track_caller]
    pub fn refuses_import(&self, arguments: &str, kind: ErrorKind, phrases: &[&str]) {
        let errors = match self.import(arguments, "imported") {
            Ok(import) if import.files.is_empty() => import.failures,
            Ok(import) => panic!("{:?} were written", import.files),
            Err(error) => vec![error],
        };
        assert_eq!(errors[0].kind, kind, "{errors:?}");
        assert_has(&errors.iter().join("\n"), phrases);
    }
}

fn as_rows(columns: &[ArrayRef]) -> Vec<String> {
    let row = |row: usize| columns.iter().map(|column| array_value_to_string(column, row).unwrap()).join(",");
    (0..columns[0].len()).map(row).collect()
}

#[track_caller]
fn assert_error(error: &Error, kind: ErrorKind, phrases: &[&str]) -> String {
    assert_eq!(error.kind, kind, "{error}");
    assert_has(&error.to_string(), phrases);
    error.to_string()
}

#[track_caller]
pub fn assert_has(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in:\n{text}");
    }
}
