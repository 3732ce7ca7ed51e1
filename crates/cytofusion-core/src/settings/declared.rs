//! What can be done with any struct of declared settings.

use itertools::Itertools;
use serde_json::Value;

use super::declaration::Setting;
use super::given::Given;
use crate::error::{Error, Result};

/// A struct that [`settings!`](crate::settings!) has declared.
pub trait Settings: Default + Sized {
    /// The struct's settings, in the order of their declarations.
    fn declared() -> Vec<Setting<Self>>;

    /// Sets the setting `name` as a flag does: over any value that it has, and clearing the setting that it replaces.
    fn set(&mut self, name: &str, values: &[Given]) -> Result<()> {
        let setting = find::<Self>(name).map_err(Error::usage)?;
        setting.set(self, values).map_err(|remedy| refusal(&setting, &values.iter().join(" "), remedy))?;
        let is_default = (setting.get)(self) == (setting.get)(&Self::default());
        if let Some(replaced) = setting.declaration.replaces.filter(|_| !is_default) {
            (find::<Self>(replaced).map_err(Error::internal)?.reset)(self);
        }
        Ok(())
    }

    /// Sets the setting `name` as a key of a file does. The error says what to write instead.
    fn set_from_json(&mut self, name: &str, value: &Value) -> Result<(), String> {
        let values = Given::all_in(value)?;
        find::<Self>(name)?.set(self, &values)
    }

    /// The settings that results record, by their names.
    fn to_json(&self) -> Value {
        let recorded = Self::declared().into_iter().filter(|setting| !setting.declaration.is_unrecorded);
        recorded.map(|setting| (setting.name(), (setting.get)(self))).collect()
    }

    /// The reverse of [`Self::to_json`]. A setting that `json` leaves out gets its default, and one that
    /// this version does not know is passed over.
    fn from_json(json: &Value) -> Result<Self> {
        let mut settings = Self::default();
        for (name, value) in json.as_object().into_iter().flatten().filter(|(name, _)| find::<Self>(name).is_ok()) {
            let unusable = |remedy| Error::failed(format!("cannot use the recorded setting {name}")).detail(remedy);
            settings.set_from_json(name, value).map_err(unusable)?;
        }
        Ok(settings)
    }

    /// Refuses a value that no flag could have given, as one may be when the fields are set directly.
    fn check(&self) -> Result<()> {
        for setting in Self::declared() {
            let value = (setting.get)(self);
            let mut parsed = Self::default();
            parsed
                .set_from_json(&setting.name(), &value)
                .map_err(|remedy| refusal(&setting, &value.to_string(), remedy))?;
            if (setting.get)(&parsed) != value {
                return Err(refusal(
                    &setting,
                    &value.to_string(),
                    "give each name as an item of its own, with no spaces around it".into(),
                ));
            }
        }
        Ok(())
    }
}

/// The setting called `name`, which may have `_` for `-`.
fn find<T: Settings>(name: &str) -> Result<Setting<T>, String> {
    T::declared().into_iter().find(|setting| setting.name() == name.replace('_', "-")).ok_or_else(|| {
        let known = T::declared().iter().map(|setting| format!("`{}`", setting.name())).join(", ");
        format!("unknown key `{name}`, expected one of {known}")
    })
}

fn refusal<T>(setting: &Setting<T>, value: &str, remedy: String) -> Error {
    Error::usage(format!("--{} cannot be '{value}'", setting.name())).detail(remedy)
}
