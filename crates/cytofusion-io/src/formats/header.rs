//! The names of a table's columns, and what they say of them.

use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use crate::columns::{Naming, Role, find_name, is_object_number};
use crate::keys::{KeyChoice, KeyColumns, WellColumns};

#[derive(Debug, Default)]
pub(crate) struct Header {
    pub names: Vec<String>,
    /// Kept because working them out takes longer than reading a small file.
    meanings: OnceLock<Meanings>,
}

/// What the names say of the columns.
#[derive(Debug)]
pub(crate) struct Meanings {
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
