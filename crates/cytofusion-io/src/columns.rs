//! Single columns: their names, roles and types.

mod convert;
mod names;
mod role;

pub use self::convert::{as_numbers, as_text, with_values};
pub(crate) use self::convert::{common_type, convert, filled, null_if_not_finite};
pub use self::names::{find_name, unused_name};
pub(crate) use self::role::{Naming, identifies_cell, is_object_number, names_site};
pub use self::role::{Role, plain_name};
