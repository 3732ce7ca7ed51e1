//! Single columns: their names, roles and types.

mod convert;
mod known_names;
mod names;
mod role;
mod stack;

pub use self::convert::{as_numbers, as_text, with_values};
pub(crate) use self::convert::{common_type, convert, filled, null_if_not_finite};
pub(crate) use self::known_names::{KNOWN, KeyNames, Kind, counts_cells, may_count};
pub use self::known_names::{compile_known_names, plain_name};
pub use self::names::{find_name, unused_name};
pub(crate) use self::names::{short_names, words_of};
pub(crate) use self::role::Naming;
pub use self::role::Role;
pub use self::stack::stacked;
