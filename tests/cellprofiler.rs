//! A run on CellProfiler's tables. How they are joined is tested in `cytofusion-io`.

use crate::lab::Lab;

/// Tables with `;` between rows. The nuclei are numbered otherwise than their cells.
const IMAGE: &str = "ImageNumber,Metadata_Plate,Metadata_Well,Metadata_Drug,FileName_DNA,Mean_Cells_Area;
                     1,001,A1,none,a.tif,15; 2,001,A2,taxol,b.tif,30; 3,001,A3,lethal,c.tif,";
const CELLS: &str =
    "ImageNumber,ObjectNumber,Area,Location_Center_X,Parent_Nuclei; 1,1,10,5.5,3; 1,2,20,6.5,1; 2,1,30,7.5,1";
const NUCLEI: &str = "ImageNumber,ObjectNumber,Area; 2,1,3; 1,1,2; 1,2,99; 1,3,1";

#[test]
fn coordinates_and_parents_are_not_features_and_a_dead_well_is_a_well() {
    let lab = Lab::new();
    for (name, rows) in [("Image", IMAGE), ("Cells", CELLS), ("Nuclei", NUCLEI)] {
        lab.csv(&format!("e/{name}.csv"), rows);
    }
    lab.succeeds("import e --out imported");
    for source in ["e", "imported"] {
        lab.succeeds(&format!("run {source} --controls \"Metadata_Drug = 'none'\" --out results"));
        assert_eq!(lab.results("SELECT feature FROM stability"), "Cells_Area; Nuclei_Area");
        assert_eq!(
            lab.results("SELECT well, cells, Metadata_Drug FROM wells"),
            "A01,2,none; A02,1,taxol; A03,0,lethal"
        );
    }
    lab.succeeds("inspect e").prints(&["Cells_Location_Center_X | position", "Cells_Parent_Nuclei | identifier"]);
}
