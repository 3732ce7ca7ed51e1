//! What a column is for, as its name tells.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

/// What a column is for. Only features are analysed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Says which plate, time point or well a cell is in.
    Key,
    /// Numbers an image, a field or an object.
    Identifier,
    /// Says where in its image or on its plate a cell lies.
    Position,
    /// Describes a whole image or names its file.
    Image,
    /// Describes the experiment; also any column that is not numeric.
    Metadata,
    Feature,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Key => "key",
            Self::Identifier => "identifier",
            Self::Position => "position",
            Self::Image => "image",
            Self::Metadata => "metadata",
            Self::Feature => "feature",
        }
    }
}

/// A name in lower case, with only its letters and digits, and without `Image_` or `Metadata_`.
pub fn plain_name(name: &str) -> String {
    let plain: String = name.to_lowercase().chars().filter(|letter| letter.is_alphanumeric()).collect();
    ["imagemetadata", "metadata"].iter().find_map(|prefix| plain.strip_prefix(prefix)).unwrap_or(&plain).into()
}

macro_rules! pattern {
    ($name:ident, $($part:literal),+) => {
        static $name: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = [$($part),+].join("|");
            RegexBuilder::new(&pattern).case_insensitive(true).build().expect("a valid pattern")
        });
    };
}

// Patterns for a name as `plain_name` gives it.
pattern!(OBJECT_NUMBER, r"^(object|cell)(number|no|id|index|label)\d?$", "numberobjectnumber$", "^label$");
pattern!(IMAGE_NUMBER, r"(image|table)number[\dxy]?$", "^image(id|index)$", "^plane(id|index|no|number)?$");
pattern!(SITE, "^(site|field|fov|tile)(id|index|no|number)?$");
pattern!(PLAIN_IDENTIFIER, "objectnumber", r"^(id|index|level\d|indexlevel\d+|unnamed\d+|rowid|trackid|parentid|)$");
pattern!(
    PLAIN_POSITION,
    "^([xyz]|(well)?(row|col|column)(id|index|no|number)?|boundingbox)$",
    r"^((position|pos|centroid|center|centre|stage)[xyz0-2]|[xyz](position|pos|centroid|center|centre|coord))(µm|μm|um|px)?$",
    r"^bbox\d$"
);
pattern!(
    PLAIN_METADATA,
    "^(screen|plate|well|measurement|experiment|batch|compound|gene)(id|number|no|index)?$",
    "^(t|times?|timepoint|timestamp|acquisitiontimestamp|frame|day|replicate|barcode|cellcount|class|classcolor)$",
    "^((concentration|dose)([nµμum]m)?|slice(indicator|algorithm)|ancestrypath|classname)$"
);

// Patterns for a name as the file spells it.
pattern!(METADATA, "^(image_)?metadata[_ ]");
pattern!(IMAGE, "^image_", "(^|_)(filename|pathname|url)_");
pattern!(IDENTIFIER, "(^|_)parent_", r"\bobject no\b", "(^|_)trackobjects_(label|parent)");
pattern!(
    POSITION,
    "(^|_)location_",
    r"(^|_)center_[xyz](_[xy\d])?$",
    "boundingbox(min|max)imum",
    r" (cg [xy]|max (left|top) border)( wv\d+)?$",
    r" - .*\b(centroid|position) [xyz]\b"
);

/// Whether a column helps to tell one cell of a well from the others.
pub(crate) fn identifies_cell(name: &str) -> bool {
    is_object_number(name) || names_site(name) || IMAGE_NUMBER.is_match(&plain_name(name))
}

pub(crate) fn names_site(name: &str) -> bool {
    SITE.is_match(&plain_name(name))
}

pub(crate) fn is_object_number(name: &str) -> bool {
    OBJECT_NUMBER.is_match(&plain_name(name))
}

/// The convention by which a table's columns are named.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Naming {
    /// Harmony and Columbus call every measurement `Population - Measure`. What else they write is
    /// layout, which can have any name and be numeric.
    Revvity,
    Other,
}

impl Naming {
    pub fn of<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Self {
        let has_box = names.clone().any(|name| name.eq_ignore_ascii_case("Bounding Box"));
        if has_box && names.clone().any(|name| name.contains(" - ")) { Self::Revvity } else { Self::Other }
    }

    /// The role of a column, if it is numeric.
    pub fn role(self, name: &str) -> Role {
        let plain = plain_name(name);
        let numbers_something = [&OBJECT_NUMBER, &IMAGE_NUMBER, &SITE, &PLAIN_IDENTIFIER];
        if numbers_something.iter().any(|pattern| pattern.is_match(&plain)) || IDENTIFIER.is_match(name) {
            Role::Identifier
        } else if PLAIN_POSITION.is_match(&plain) || POSITION.is_match(name) {
            Role::Position
        } else if METADATA.is_match(name) {
            Role::Metadata
        } else if IMAGE.is_match(name) {
            Role::Image
        } else if PLAIN_METADATA.is_match(&plain) || (self == Self::Revvity && !name.contains(" - ")) {
            Role::Metadata
        } else {
            Role::Feature
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_all(role: Role, names: &str) {
        for name in names.split(';') {
            assert_eq!(Naming::Other.role(name.trim()), role, "{name}");
        }
    }

    #[test]
    fn bookkeeping_is_not_morphology() {
        assert_all(
            Role::Identifier,
            "ImageNumber; Metadata_ObjectNumber_1; Nuclei_Number_Object_Number; Cells_Parent_Nuclei; Parent_Cells;
             Cytoplasm_TableNumber; Cells_Neighbors_FirstClosestObjectNumber_5; __index_level_0__; Unnamed: 0;
             Field; FOV; OBJECT ID; Object No; Nuclei Selected - Object No in Nuclei; cell_id; Cells_ImageNumber_x",
        );
        assert_all(
            Role::Position,
            "X; Row; Column; Position X [µm]; Cells_AreaShape_Center_X; Cells_AreaShape_Center_Y_x; centroid-0;
             Nuclei_Location_MaxIntensity_X_DNA; Cells_AreaShape_BoundingBoxMinimum_Y; Primary Target cg X wv1;
             Cells Max left border wv2; Nuclei - Nucleus Centroid X in Image [µm]",
        );
        assert_all(
            Role::Metadata,
            "Metadata_Dose; metadata_x1; Image_Metadata_ExposureTime; ScreenID; Time [s]; Dose (µM)",
        );
        assert_all(Role::Image, "Image_Count_Cells; Image_FileName_DNA; PathName_DNA");
    }

    #[test]
    fn measurements_with_like_names_are_features() {
        assert_all(
            Role::Feature,
            "Nuclei_Children_Foci_Count; Cells_AreaShape_BoundingBoxArea; Cells_AreaShape_EulerNumber; area;
             Cells_Translocation_Ratio; Cells_Neighbors_NumberOfNeighbors_5; Cells Max width wv1; ImageStream_Area;
             Cells_AreaShape_CentralMoment_0_1; Infected - Number of Spots; Field_Intensity_Mean; 面积",
        );
    }
}
