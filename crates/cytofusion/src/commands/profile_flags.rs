//! What `profiles` and `evaluate` share.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use cytofusion_engine::profiles::{Kind, Normalize, Scaling, Source};
use cytofusion_engine::{Analysis, Error, Normalisation, Result, has_results};

use crate::settings::Settings;

#[derive(Args)]
pub struct ProfileFlags {
    /// The folder that `run` wrote; or tables with a row for each well, with --platemap and --controls
    #[arg(value_name = "RESULTS")]
    sources: Vec<PathBuf>,

    /// How well means and medians are scaled. Bins are always z-scores
    #[arg(long, alias = "normalise", value_enum, default_value_t = Method::Z)]
    normalize: Method,

    /// The wells to which that scale is fitted
    #[arg(long, value_enum, default_value_t = Against::Controls)]
    against: Against,

    /// Whether it is fitted for each control group (by default, each plate) or once
    #[arg(long, value_enum, default_value_t = Per::Group)]
    per: Per,

    /// Set aside wells with fewer cells [default: 10 for results]
    #[arg(long, value_name = "N")]
    pub min_cells: Option<u64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Method {
    None,
    /// Mean and sample standard deviation
    Z,
    /// The control cells' 1st and 99th percentiles become 0 and 1
    Percentile,
    /// Mean and population standard deviation
    Standardize,
    /// Median and interquartile range
    Robustize,
    /// Median and 1.4826 times the median absolute deviation
    #[value(alias = "mad_robustize")]
    MadRobustize,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Against {
    Controls,
    All,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Per {
    #[value(alias = "plate")]
    Group,
    Screen,
}

pub fn kind_parser() -> impl TypedValueParser<Value = Kind> {
    PossibleValuesParser::new(Kind::ALL.map(Kind::name))
        .try_map(|name| Kind::ALL.into_iter().find(|kind| kind.name() == name).ok_or("no such kind"))
}

impl ProfileFlags {
    pub fn scaling(&self) -> Result<Scaling> {
        let method = match self.normalize {
            Method::None => Normalize::None,
            Method::Percentile => Normalize::Percentile,
            Method::Z => Normalize::Wells(Normalisation::Z),
            Method::Standardize => Normalize::Wells(Normalisation::Standardize),
            Method::Robustize => Normalize::Wells(Normalisation::Robustize),
            Method::MadRobustize => Normalize::Wells(Normalisation::MadRobustize),
        };
        let scaling =
            Scaling { method, against_all: self.against == Against::All, across_groups: self.per == Per::Screen };
        if method == Normalize::Percentile && (scaling.against_all || scaling.across_groups) {
            return Err(Error::usage("--normalize percentile uses the cells of each group's controls")
                .detail("leave out --against and --per"));
        }
        Ok(scaling)
    }

    /// The results that are named or configured, if they are; and the settings.
    pub fn resolve(&self, mut settings: Settings) -> Result<(Option<PathBuf>, Settings)> {
        let results = match self.sources.as_slice() {
            [] => {
                let configured = settings.clone().with_config()?.out;
                Some(configured.ok_or_else(|| {
                    Error::usage("no results were named").detail("give the --out folder of a run, or its --config")
                })?)
            }
            [folder] if has_results(folder) => Some(folder.clone()),
            _ => None,
        };
        if results.is_some() && settings.describes_inputs() {
            return Err(Error::usage("results already have their plate map, controls and features")
                .detail("leave those flags out, or run again with them"));
        }
        settings.cells.clone_from(&self.sources);
        Ok((results, settings.with_config()?))
    }

    /// `annotations` are the columns that a table of wells must not take for features.
    pub fn open(&self, results: Option<PathBuf>, analysis: &Analysis, annotations: &[String]) -> Result<Source> {
        match results {
            Some(folder) => Source::results(&folder),
            None => Source::table(analysis, annotations, self.scaling()?),
        }
    }
}
