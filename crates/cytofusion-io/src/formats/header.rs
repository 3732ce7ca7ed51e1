//! The names of a table's columns, and what they say of them.

use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use itertools::Itertools;

use crate::columns::{Kind, Naming, Role, short_names};
use crate::keys::{KeyChoice, KeyColumns, WellColumns, find_chosen};

#[derive(Debug, Default)]
pub(crate) struct Header {
    pub names: Vec<String>,
    /// What the names say of the columns, kept because working that out takes longer than reading a small file.
    meanings: OnceLock<Meanings>,
}

/// What the names say of the columns.
#[derive(Debug)]
pub(crate) struct Meanings {
    pub kinds: Vec<Kind>,
    /// A plate's or a well's name has the role of a key, and so is read as text.
    pub roles: Vec<Role>,
    pub keys: KeyColumns,
}

impl Meanings {
    pub fn has_object_numbers(&self) -> bool {
        self.kinds.contains(&Kind::ObjectNumber)
    }
}

impl Header {
    pub fn new(names: Vec<String>) -> Self {
        Self { names: short_names(names), meanings: OnceLock::new() }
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
            let present = |name: &Option<String>| name.clone().filter(|name| find_chosen(self.names(), name).is_ok());
            let choice = KeyChoice {
                plate: present(&choice.plate),
                well: present(&choice.well),
                time_point: present(&choice.time_point),
                ..*choice
            };
            let keys = KeyColumns::find(&self.names().collect_vec(), &choice, "").unwrap_or_default();
            let naming = Naming::of(self.names());
            let kinds = self.names().map(Kind::of).collect_vec();
            let mut roles = self.names().zip(&kinds).map(|(name, &kind)| naming.role(name, kind)).collect_vec();
            let well = keys.well.filter(|well| choice.well.is_some() || matches!(well, WellColumns::Name(..)));
            keys.plate
                .iter()
                .copied()
                .chain(well.into_iter().flat_map(WellColumns::columns))
                .for_each(|key| roles[key] = Role::Key);
            Meanings { kinds, roles, keys }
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
