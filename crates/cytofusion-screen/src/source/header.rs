//! A table that has been found and not yet read.

use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::delimited::TextLayout;
use super::sqlite::SqliteTable;
use crate::columns::{Naming, is_object_number};
use crate::keys::{KeyChoice, KeyColumns, WellColumns};
use crate::{Role, find_name};

#[derive(Clone, Debug)]
pub(super) struct SavedTable {
    pub path: PathBuf,
    /// The file's name without its extensions, or the table's in its database.
    pub name: String,
    pub header: Arc<Header>,
    pub form: Form,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    /// A file with nothing in it, which is how some programs save no rows.
    Blank,
    Text(TextLayout),
    Sqlite(SqliteTable),
}

#[derive(Debug, Default)]
pub(super) struct Header {
    pub names: Vec<String>,
    /// Takes longer to work out than a small file takes to read.
    meanings: OnceLock<Meanings>,
}

/// What the names say of the columns.
#[derive(Debug)]
pub(super) struct Meanings {
    pub roles: Vec<Role>,
    pub keys: KeyColumns,
    pub has_object_numbers: bool,
}

impl Header {
    pub fn new(names: Vec<String>) -> Self {
        Self { names, meanings: OnceLock::new() }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.names.iter().map(String::as_str)
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.names().position(|own| own.eq_ignore_ascii_case(name))
    }

    pub fn meanings(&self, choice: &KeyChoice) -> &Meanings {
        self.meanings.get_or_init(|| {
            // One table of several need not have the columns that the user named.
            let present = |name: &Option<String>| name.clone().filter(|name| find_name(self.names(), name).is_some());
            let choice = KeyChoice {
                plate: present(&choice.plate),
                well: present(&choice.well),
                time_point: present(&choice.time_point),
            };
            let keys = KeyColumns::find(&self.names().collect::<Vec<_>>(), &choice, "").unwrap_or_default();
            let naming = Naming::of(self.names());
            let mut roles: Vec<Role> = self.names().map(|name| naming.role(name)).collect();
            let well = keys.well.and_then(|well| if let WellColumns::Name(name) = well { Some(name) } else { None });
            keys.plate.into_iter().chain(well).for_each(|key| roles[key] = Role::Key);
            Meanings { roles, keys, has_object_numbers: self.names().any(is_object_number) }
        })
    }
}

impl PartialEq for Header {
    fn eq(&self, other: &Self) -> bool {
        self.names == other.names
    }
}

impl Eq for Header {}

impl Hash for Header {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.names.hash(hasher);
    }
}

impl SavedTable {
    /// For messages.
    pub fn label(&self) -> String {
        match self.form {
            Form::Sqlite(_) => format!("table {} of {}", self.name, self.path.display()),
            Form::Blank | Form::Text(_) => self.path.display().to_string(),
        }
    }

    pub fn cannot_read(&self, cause: impl std::fmt::Display) -> crate::Error {
        crate::Error::failed(format!("cannot read {}", self.label())).detail(cause)
    }

    /// What a Harmony preamble says of every row.
    pub fn facts(&self) -> &[(String, String)] {
        if let Form::Text(layout) = &self.form { &layout.facts } else { &[] }
    }

    pub fn fact(&self, name: &str) -> Option<&str> {
        self.facts().iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The instrument's program that wrote it, if that shows.
    pub fn instrument(&self) -> Option<&'static str> {
        let has = |names: [&str; 2]| names.iter().all(|name| self.header.find(name).is_some());
        let signs = [
            ("Harmony", !self.facts().is_empty()),
            ("Columbus", has(["ScreenName", "MeasurementID"])),
            ("IN Carta", has(["WELL LABEL", "FOV"])),
        ];
        signs.into_iter().find(|(_, shows)| *shows).map(|(name, _)| name)
    }
}
