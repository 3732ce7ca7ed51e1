//! The settings of an analysis.

pub(crate) mod choices;
mod file;
pub(crate) mod plateaus;

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use cytofusion_stats::BinCount;

use self::choices::{LogFormat, PlateFrom, PriorFrom, ReferenceWells};
use self::plateaus::FixedPlateaus;
use crate::error::{Error, Result};
use crate::input::Input;
use crate::settings::Command::{
    Curves, Export, Import, Inspect, Label, Profiles, Run, Sample, Score, Serve, Sql, Train,
};
use crate::settings::{Command, switch, value};
use crate::text::TextEncoding;
use crate::well::PlateSize;

// The commands that take a setting, where they are not those of its group. tests/flags.rs checks that each acts on it.
const ALL: &[Command] = &[Run, Inspect, Import, Sql, Serve, Export, Profiles, Curves, Sample, Train, Label, Score];
const ALL_BUT_IMPORT: &[Command] = &[Run, Inspect, Sql, Serve, Export, Profiles, Curves, Sample, Train, Label, Score];
const ON_SINGLE_CELLS: &[Command] = &[Run, Inspect, Sql, Serve, Export, Sample, Train, Label, Score];
const CHOOSING_FEATURES: &[Command] = &[Run, Inspect, Sql, Serve, Export, Profiles, Curves, Sample, Train, Label];
const COMPARING_WELLS: &[Command] = &[Run, Inspect, Sql, Serve, Export, Profiles, Curves, Sample, Label, Score];
const GROUPING_CONTROLS: &[Command] = &[Run, Inspect, Sql, Serve, Profiles, Curves, Sample];
const TAKING_WELLS: &[Command] = &[Run, Inspect, Sql, Serve, Profiles, Curves];
const WITH_REPLICATES: &[Command] = &[Run, Inspect, Profiles, Curves, Score];
const CLASSIFYING: &[Command] = &[Run, Sql, Serve, Export, Sample, Score];

crate::settings! {
    /// What to analyse, and how. Each field is also a flag of the command line and a key of a TOML file,
    /// with `-` for `_`.
    pub struct Config {
        in Input {
            /// Tables of cells or of wells, exports or databases
            cells: Vec<Input>, value("CELLS").without_flag();

            /// The plate column, if its name is unusual; or several that name a plate together: plate,replicate
            plate: Option<String>, value("COLUMN").replaces("plate-from");

            /// The well column, if its name is unusual; or the row's and the column's: ROW,COLUMN
            well: Option<String>, value("COLUMN").replaces("well-from");

            /// Take the well and any site from a name such as plate1_B02_s1.tif: a column of names, or `file` for each
            /// file's own
            well_from: Option<String>, value("COLUMN").replaces("well");

            /// The wells of a plate, where wells are numbered from 1 along the rows: 96, 384
            plate_size: Option<PlateSize>, value("WELLS");

            /// The time point column, if its name is unusual or it is the plate map's; `none` pools the time points
            time_point: Option<String>, value("COLUMN");

            /// Name each plate after this part of its file's path
            plate_from: Option<PlateFrom>, value("PART").replaces("plate");

            /// The CellProfiler object, Harmony population, database table or sheet whose rows are the cells
            object: Option<String>, value("NAME");

            /// The encoding of cell tables and plate maps that are not UTF-8: windows-1252, shift_jis
            encoding: Option<TextEncoding>, value("NAME");

            /// Take cells to be different, and wells to be whole, even where numbers, values or columns suggest
            /// otherwise
            allow_repeated_ids: bool, switch();

            /// Keep only the cells that meet this SQL condition, as to leave out a site
            cell_filter: Option<String>, value("CONDITION").named("where").taken_by(ALL_BUT_IMPORT);

            /// Leave out cells whose size or shape is far from that of their plate's controls, as mis-segmented
            clean_cells: bool, switch().taken_by(ON_SINGLE_CELLS);

            /// Analyse only these features: names or patterns such as 'Nuclei_*', with commas between
            features: Vec<String>, value("PATTERNS").taken_by(CHOOSING_FEATURES).common();

            /// Leave out these features
            exclude: Vec<String>, value("PATTERNS").taken_by(CHOOSING_FEATURES);

            /// In a table of wells, the column of each well's number of cells, if its name is unusual. It is the
            /// readout `cells`
            cell_count: Option<String>, value("COLUMN").taken_by(TAKING_WELLS);
        }

        in Design {
            /// A table or a grid of what is in each well
            platemap: Option<Input>, value("FILE").common();

            /// The plate map's well column, or its row and column columns, if their names are unusual
            platemap_well: Option<String>, value("COLUMN");

            /// The plate map's plate column, if its name is unusual
            platemap_plate: Option<String>, value("COLUMN");

            /// The negative controls, as a SQL condition on wells: "compound = 'DMSO'"
            controls: Option<String>, value("CONDITION").taken_by(COMPARING_WELLS).common();

            /// The positive controls, as a SQL condition on wells. They give Z′ and SSMD, and are not counted as hits
            positive_controls: Option<String>, value("CONDITION").taken_by(TAKING_WELLS).common();

            /// The wells without cells, as a SQL condition on wells. Their signal is subtracted from the readouts of
            /// their plate
            blanks: Option<String>, value("CONDITION").taken_by(TAKING_WELLS);

            /// The columns whose values make replicates: compound,concentration [default: each well alone]
            treatment: Vec<String>, value("COLUMNS").with_commas().taken_by(WITH_REPLICATES).common().on_results();

            /// The column of each treatment's siRNAs or guides. Each is tested, and a gene is confirmed where two agree
            reagent: Option<String>, value("COLUMN").taken_by(&[Run, Inspect]).common();

            /// The column of doses, as numbers or with units such as `10 uM`. A curve is fitted to each series
            dose: Option<String>, value("COLUMN").taken_by(&[Run, Inspect, Curves]).common().on_results();

            /// Leave out the wells or plates that meet this SQL condition: "plate = 'P7' OR well = 'A01'"
            exclude_wells: Option<String>, value("CONDITION").taken_by(COMPARING_WELLS).common();

            /// Insist on comparing wells with only one kind of well [default: with both]
            reference: Option<ReferenceWells>, value("WELLS").taken_by(TAKING_WELLS);

            /// The columns whose values share controls, or `screen` [default: the plate, and any column of --treatment
            /// that divides its controls]
            control_group: Vec<String>, value("COLUMNS").with_commas().taken_by(GROUPING_CONTROLS);
        }

        in Analysis {
            /// The features that the assay is about, to be given in their own units: names or patterns, with commas
            /// between
            /// [default: all, if there are at most 20]
            readouts: Vec<String>, value("PATTERNS").taken_by(&[Run, Curves]).common().on_results();

            /// A column made for each cell, whose mean is a readout: "ratio: a / b"; may be given several times
            derive: Vec<String>, value("NAME: SQL").taken_by(&[Run, Sql, Serve]).with_names();

            /// A readout that is the percent of cells that meet a condition: "infected: area > 5"; may be given several
            /// times
            gate: Vec<String>, value("NAME: SQL").taken_by(&[Run, Sql, Serve]).with_names();

            /// The ends of the curves that are known: bottom=0,top=100, or only one. 100% is the level of the controls
            plateaus: Option<FixedPlateaus>, value("ENDS").taken_by(&[Run, Curves]).on_results();

            /// Also take each well's medians, which is slower
            medians: bool, switch();

            /// The number of percentile bins, from 2 to 100
            bins: BinCount, value("N").taken_by(&[Run, Inspect, Sql, Serve]);

            /// Insist on levelling every ring, row and column; only for randomised layouts
            /// [default: where a plate shows a pattern]
            correct_position: bool, switch().replaces("no-corrections");

            /// Call hits against the controls as they are: correct nothing, and set no well or field aside
            no_corrections: bool, switch().replaces("correct-position");

            /// A file of rules, ours or CellProfiler Analyst's, whose name is its phenotype's; may be given several
            /// times
            rules: Vec<PathBuf>, value("FILE").taken_by(CLASSIFYING).common();

            /// The wells to which the enrichment prior is fitted
            prior: PriorFrom = PriorFrom::Screen, value("WELLS").taken_by(&[Run, Score]);

            /// Also write each cell's class
            cell_classes: bool, switch().taken_by(&[Run, Score]);

            /// The folder in or under which the images are now. With it, the report shows cells of the leading hits
            images: Option<PathBuf>, value("FOLDER").taken_by(&[Run, Label]).common();
        }

        in Operation {
            /// The folder or s3:// URL for the results
            out: Option<PathBuf>, value("FOLDER").without_flag().unrecorded();

            /// Leave out a plate until its files have not changed for this long: 10m, 2h
            settle: Option<Duration>, value("TIME").taken_by(&[Run, Inspect, Score]);

            /// Leave out a plate until a file of this name is in its folder or one above, or beside it as its extension
            marker: Option<String>, value("NAME").taken_by(&[Run, Inspect, Score]);

            /// Remove from the results the plates whose files are gone, or all those of another screen
            prune: bool, switch().unrecorded();

            /// Take the plates that have lost cells or look cut short as they are; it is needed only once
            accept_partial: bool, switch().unrecorded();

            /// Do the work on the cluster of this scheduler: `http://HOST:PORT`
            cluster: Option<String>, value("URL").unrecorded().taken_by(&[Run, Sql, Score]);

            /// Write the outcome of the command to this file as JSON, also when it fails
            summary: Option<PathBuf>, value("FILE").unrecorded();

            /// How the command writes its messages to standard error
            log_format: LogFormat = LogFormat::Text, value("FORMAT").unrecorded();

            /// The memory to stay within: 500MB, 4GB [default: three quarters of the machine's, or of the container's]
            memory_limit: Option<ByteSize>, value("SIZE").unrecorded().taken_by(ALL).on_results();

            /// The number of threads [default: one for each core]
            threads: Option<NonZero<u16>>, value("N").unrecorded().taken_by(ALL).on_results();
        }
    }
}

impl Config {
    /// Whether the settings name the reference wells: negative controls, or the samples themselves.
    pub fn has_reference(&self) -> bool {
        self.controls.is_some() || self.reference == Some(ReferenceWells::Samples)
    }

    /// The columns whose values make replicates: those of [`Self::treatment`], and the dose.
    pub fn replicate_columns(&self) -> Vec<String> {
        let is_new = |dose: &&String| !self.treatment.iter().any(|column| column.eq_ignore_ascii_case(dose));
        self.treatment.iter().chain(self.dose.iter().filter(is_new)).cloned().collect()
    }

    /// Whether the settings ask for any readout.
    pub fn has_readouts(&self) -> bool {
        self.dose.is_some() || [&self.readouts, &self.derive, &self.gate].iter().any(|list| !list.is_empty())
    }

    /// Refuses settings that do not say which wells the others are compared with.
    pub fn require_reference(&self) -> Result<()> {
        let error = Error::usage("no negative controls were named, and they are never guessed").detail(
            "add a condition on wells, such as --controls \"compound = 'DMSO'\"; cytofusion inspect suggests some",
        );
        self.has_reference().then_some(()).ok_or(error)
    }

    /// The folder for the results. Fails if [`Self::out`] is not set.
    pub fn require_out(&self) -> Result<&Path> {
        self.out
            .as_deref()
            .ok_or_else(|| Error::usage("no folder for the results was named").detail("add --out FOLDER"))
    }
}
