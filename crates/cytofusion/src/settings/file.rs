//! The TOML file of `--config`.

use std::path::Path;

use cytofusion_engine::{Error, Result};
use cytofusion_screen::Inputs;
use cytofusion_screen::bucket::anchored;
use serde::{Deserialize, Deserializer};

use super::Settings;

impl Settings {
    /// Fills what the flags leave out from the file of `--config`.
    pub fn with_config(self) -> Result<Self> {
        self.log_format.inspect(|format| format.adopt());
        let Some(path) = &self.config else { return Ok(self) };
        let file = Self::read(path)?;
        self.log_format.or(file.log_format).inspect(|format| format.adopt());
        fn either<T>(flags: Vec<T>, file: Vec<T>) -> Vec<T> {
            if flags.is_empty() { file } else { flags }
        }
        Ok(Self {
            config: self.config,
            cells: either(self.cells, file.cells),
            out: self.out.or(file.out),
            platemap: self.platemap.or(file.platemap),
            controls: self.controls.or(file.controls),
            positive_controls: self.positive_controls.or(file.positive_controls),
            treatment: either(self.treatment, file.treatment),
            exclude_wells: self.exclude_wells.or(file.exclude_wells),
            reference: self.reference.or(file.reference),
            correct_position: self.correct_position || file.correct_position,
            no_corrections: self.no_corrections || file.no_corrections,
            medians: self.medians || file.medians,
            rules: either(self.rules, file.rules),
            prior: self.prior.or(file.prior),
            cell_classes: self.cell_classes || file.cell_classes,
            control_group: either(self.control_group, file.control_group),
            bins: self.bins.or(file.bins),
            cell_filter: self.cell_filter.or(file.cell_filter),
            features: either(self.features, file.features),
            exclude: either(self.exclude, file.exclude),
            plate_from: self.plate_from.or(file.plate_from.filter(|_| self.plate.is_none())),
            plate: self.plate.or(file.plate.filter(|_| self.plate_from.is_none())),
            well: self.well.or(file.well),
            time_point: self.time_point.or(file.time_point),
            object: self.object.or(file.object),
            allow_repeated_ids: self.allow_repeated_ids || file.allow_repeated_ids,
            threads: self.threads.or(file.threads),
            settle: self.settle.or(file.settle),
            marker: self.marker.or(file.marker),
            cluster: self.cluster.or(file.cluster),
            summary: self.summary.or(file.summary),
            log_format: self.log_format.or(file.log_format),
            memory_limit: self.memory_limit.or(file.memory_limit),
        })
    }

    fn read(path: &Path) -> Result<Self> {
        let text = cytofusion_screen::read_text(path)?;
        let mut settings: Self = toml::from_str(&text).map_err(|error| {
            let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
            Error::usage(format!("cannot use line {line} of {}", path.display()))
                .detail(text.lines().nth(line - 1).unwrap_or_default())
                .detail(error.message().replace("unknown field", "unknown key"))
                .detail("each flag is a key, as in: bins = 5, or platemap = 'maps/plates.csv'")
        })?;

        let folder = path.parent().unwrap_or(Path::new(""));
        for path in settings.out.iter_mut().chain(&mut settings.summary).chain(&mut settings.rules) {
            *path = anchored(folder, path);
        }
        let mut inputs = Inputs { cells: settings.cells, platemap: settings.platemap, ..Inputs::default() };
        inputs.anchor(folder);
        (settings.cells, settings.platemap) = (inputs.cells, inputs.platemap);
        Ok(settings)
    }
}

pub(super) fn one_or_many<'de, D: Deserializer<'de>, T: From<String>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected text, or a list of texts")]
    enum Texts {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Texts::deserialize(deserializer)? {
        Texts::One(text) => vec![text.into()],
        Texts::Many(texts) => texts.into_iter().map(T::from).collect(),
    })
}
