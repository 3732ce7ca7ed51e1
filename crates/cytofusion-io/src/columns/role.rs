//! What a column is for, as its name tells.

use super::known_names::Kind;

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
        let is_sign = |name: &str| {
            ["Bounding Box", "Number of Analyzed Fields"].iter().any(|sign| name.eq_ignore_ascii_case(sign))
        };
        if names.clone().any(is_sign) && names.clone().any(|name| name.contains(" - ")) {
            Self::Revvity
        } else {
            Self::Other
        }
    }

    /// The role of a column, if it is numeric.
    pub fn role(self, name: &str, kind: Kind) -> Role {
        match kind {
            Kind::ObjectNumber | Kind::Site | Kind::Plane | Kind::ImageNumber | Kind::Identifier => Role::Identifier,
            Kind::Position => Role::Position,
            Kind::Design | Kind::TimeStep | Kind::Metadata => Role::Metadata,
            Kind::Image => Role::Image,
            Kind::Measurement if self == Self::Revvity && !name.contains(" - ") => Role::Metadata,
            Kind::Measurement => Role::Feature,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_all(role: Role, names: &str) {
        for name in names.split(';') {
            assert_eq!(Naming::Other.role(name.trim(), Kind::of(name.trim())), role, "{name}");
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
    fn other_programs_bookkeeping_is_known() {
        assert_all(
            Role::Identifier,
            "Cell: ObjectID (Assay1); Cell: Assigned Label # (Count Nuclei); Site ID; Image Plane; Cell #; CellNumber;
             FieldID; Object ID; Position; Parent Object ID (Well); Parent Trace ID; FieldIndex; ZIndex; label;
             row ID; Cells_Mean_Foci_Number_Object_Number; cell_uuid",
        );
        assert_all(
            Role::Position,
            "Well X; Site Y; Cell: Centroid X (Assay1); Top; Left; XCentroid; (nucleus) CenterX; plateRow; plateColumn;
             DNA.m.cx; x.0.m.cy; bbox-2; centroid_weighted-0-1; nuclei_centroid-1; centroid_local-0",
        );
        assert_all(
            Role::Metadata,
            "MEASUREMENT SET ID; UPD; R01; Elapsed Time; library plate number; replicate; cqc.small_nuclei.Z_Score.Area",
        );
        assert_all(Role::Image, "Mean_Cells_AreaShape_Area; Image Name");
    }

    #[test]
    fn measurements_with_like_names_are_features() {
        assert_all(
            Role::Feature,
            "Nuclei_Children_Foci_Count; Cells_AreaShape_BoundingBoxArea; Cells_AreaShape_EulerNumber; area;
             Cells_Translocation_Ratio; Cells_Neighbors_NumberOfNeighbors_5; Cells Max width wv1; ImageStream_Area;
             Cells_AreaShape_CentralMoment_0_1; Infected - Number of Spots; Field_Intensity_Mean;
             Cell: Area (Assay1); (nucleus) Area; DNA.m.majoraxis; Mean_Foci_AreaShape_Area; Width; lipid; Cell: Ratio; 面积",
        );
    }
}
