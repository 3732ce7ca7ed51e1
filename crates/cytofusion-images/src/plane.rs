//! The pixels of one channel of one field.

/// One channel of one imaging field. Values are not stretched to a common range, since signed and floating-point images
/// have no fixed scale.
#[derive(Debug, Default)]
pub(crate) struct Plane {
    pub width: u32,
    pub height: u32,
    /// The pixels' values, row by row.
    pub values: Vec<f32>,
    /// Whether the values are whole numbers from 0 to 65,535, as a camera's are.
    pub is_16_bit: bool,
}

impl Plane {
    pub fn value(&self, x: u32, y: u32) -> Option<f32> {
        (x < self.width && y < self.height).then(|| self.values[y as usize * self.width as usize + x as usize])
    }
}
