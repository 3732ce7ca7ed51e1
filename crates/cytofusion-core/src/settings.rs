//! Declaring a setting once. Its flag, its key in a TOML file, its keyword in Python, its help and its record in the
//! manifest all come from that declaration.

mod declaration;
mod declared;
mod given;
mod group;
mod macros;
mod value;

pub use self::declaration::{Declaration, Setting, switch, value};
pub use self::declared::Settings;
pub use self::given::{Given, ValueType};
pub use self::group::{Command, Group};
pub use self::value::{Choice, Scalar, SettingValue, Shape};
pub use serde_json::Value as Json;
