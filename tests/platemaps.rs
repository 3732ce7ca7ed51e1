//! Runs with plate maps. The forms that a map may have are tested in `cytofusion-io`.

use crate::lab::Lab;
use crate::simulation::small_plates;

#[test]
fn a_column_is_found_by_the_name_that_the_user_gave_it() {
    let lab = small_plates(1);
    // `cells` is also a column of ours, so the table wells holds the user's under another name.
    let wells =
        (1..=6).map(|column| format!("A{column},DMSO,0,10,0,x; B{column},drug,{},10,{},x", column % 3, column % 2));
    lab.csv(
        "map.csv",
        &format!("well,compound,dose,source_dose,cells,source_cells; {}", wells.collect::<Vec<_>>().join(";")),
    );
    for (column, treatments) in [("dose", "3"), ("source_dose", "1"), ("cells", "2"), ("source_cells", "1")] {
        let treatment = format!("--treatment compound,{column}");
        lab.succeeds(&format!(
            "run cells --platemap map.csv --controls \"compound = 'DMSO'\" {treatment} --out results"
        ));
        assert_eq!(lab.results("SELECT count(*) FROM hits"), treatments, "{column}");
        lab.succeeds(&format!("profiles results {treatment} --out profiles.csv"));
        assert_eq!(
            lab.text("profiles.csv").lines().filter(|line| line.contains("drug")).count().to_string(),
            treatments
        );
    }
}

#[test]
fn grids_of_plates_that_the_cells_do_not_have_are_laid_on_none() {
    let lab = Lab::new();
    lab.csv("cells.csv", "plate,well,area; north,A1,1; north,B2,1; south,A1,1; south,B2,1");
    lab.write("drug.csv", "Plate 1\n,1,2\nA,DMSO,a\nPlate 2\n,1,2\nA,DMSO,b");
    let run = "run cells.csv --platemap drug.csv --controls \"drug = 'DMSO'\" --out results";
    lab.cytofusion(run).says(1, &["Plate 1", "north"]);
}
