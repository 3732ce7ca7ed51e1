//! The user's settings for reading a plate map.

use cytofusion_core::{Config, TextEncoding};

use crate::keys::KeyChoice;

pub(super) struct MapChoice {
    /// The cells' key columns, which are the map's too if it has them.
    pub keys: KeyChoice,
    /// The map's own key columns, which it must have.
    pub well: Option<String>,
    pub plate: Option<String>,
    pub encoding: Option<TextEncoding>,
}

impl MapChoice {
    pub fn of(config: &Config) -> Self {
        Self {
            keys: KeyChoice::of(config),
            well: config.platemap_well.clone(),
            plate: config.platemap_plate.clone(),
            encoding: config.encoding,
        }
    }
}
