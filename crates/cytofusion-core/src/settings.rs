//! Declaring a setting once. Its flag, its key in a TOML file, its help and its record in the manifest all
//! come from that declaration.

mod declaration;
mod declared;
mod macros;
mod value;

pub use self::declaration::{Declaration, Operation, Setting, switch, value};
pub use self::declared::Settings;
pub use self::value::{Choice, Scalar, SettingValue, Shape};
pub use serde_json::Value as Json;
