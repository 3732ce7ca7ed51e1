//! The result tables of screens that are small enough to work out by hand.

use crate::lab::Lab;

const RUN: &str = "run cells --controls \"drug = 'none'\" --out results";

/// The controls of `size` are 1 to 9, so the type 6 median is 5.
fn one_plate() -> Lab {
    let lab = Lab::new();
    lab.parquet(
        "cells/P1.parquet",
        "well,drug,size,flat,foci; A1,none,1,7,0; A1,none,2,7,0; A1,none,3,7,0; A1,none,6,7,0;
         A2,none,4,7,0; A2,none,5,7,0; A2,none,7,7,0; A2,none,8,7,0; A2,none,9,7,3;
         B1,taxol,-50,7,0; B1,taxol,5,8,1; B1,taxol,50,9,9; B1,taxol,,7,1; B1,taxol,NaN,7,1; B1,taxol,inf,7,1",
    );
    lab
}

#[test]
fn bins_are_closed_below_and_the_outer_ones_are_open() {
    let lab = one_plate();
    lab.succeeds(&format!("{RUN} --bins 2")).prints(&["1 plate: 3 wells (2 controls), 15 cells, 3 features"]);
    assert_eq!(
        lab.results(
            "SELECT control_group, bin, lower, upper, round(9 * control_share) FROM cutoffs WHERE feature = 'size'"
        ),
        "P1,1,1.0,5.0,4.0; P1,2,5.0,9.0,5.0"
    );
    // The controls have 75% and 20% in the first bin: a mean of 47.5 and a standard deviation of 55/√2.
    assert_eq!(
        lab.results("SELECT well, count, round(z, 4) FROM bins WHERE feature = 'size' AND bin = 1 ORDER BY well"),
        "A01,3,0.7071; A02,1,-0.7071; B01,1,-0.3643"
    );
    // (1 − 4/3)²/(4/3) + (2 − 5/3)²/(5/3) = 0.15, and P(χ²₁ > 0.15) = 0.6985.
    assert_eq!(
        lab.results(
            "SELECT cells, round(chi2, 9), df, round(p_value, 4) FROM tests WHERE feature = 'size' AND well = 'B01'"
        ),
        "3,0.15,1,0.6985"
    );
    assert_eq!(lab.results("SELECT round(mean, 3) FROM means WHERE feature = 'size' ORDER BY well"), "3.0; 6.6; 1.667");
}

#[test]
fn constant_and_tied_features_are_marked_and_the_rest_go_on() {
    let lab = one_plate();
    lab.succeeds(RUN);
    assert_eq!(
        lab.results("SELECT feature, bins, missing, status FROM features"),
        "size,5,3,ok; flat,0,0,constant; foci,1,0,tied"
    );
    assert_eq!(lab.results("SELECT DISTINCT bin, percent FROM bins WHERE feature = 'foci'"), "5,100.0");
    assert_eq!(lab.results("SELECT count(*), count(p_value) FROM tests WHERE feature <> 'size'"), "6,0");
    assert_eq!(
        lab.results("SELECT counts FROM fine_counts WHERE feature = 'foci' AND well = 'B01'"),
        "\"[0, 1, 4, 1]\""
    );
}

#[test]
fn controls_with_no_spread_give_null_and_not_a_huge_z() {
    let lab = one_plate();
    lab.succeeds(RUN);
    assert_eq!(lab.results("SELECT mean, z FROM means WHERE feature = 'flat' AND well = 'B01'"), "7.5,");
}

/// The controls of each plate and line are 100 apart from the next.
fn two_plates() -> Lab {
    let lab = Lab::new();
    lab.parquet(
        "cells/both.parquet",
        "plate,well,line,drug,size; P1,A1,u2os,none,1; P2,A1,u2os,none,201; P1,A1,u2os,none,3; P2,A1,u2os,none,203;
         P1,A2,hela,none,101; P1,A2,hela,none,103; P2,A2,hela,none,301; P2,A2,hela,none,303; P1,B1,u2os,taxol,60",
    );
    lab
}

#[test]
fn control_groups_are_plates_unless_they_are_made_narrower_or_wider() {
    let lab = two_plates();
    for (option, medians, bin) in [
        ("", "P1,52.0; P2,252.0", "2"),
        ("--control-group plate,line", "P1/hela,102.0; P1/u2os,2.0; P2/hela,302.0; P2/u2os,202.0", "2"),
        ("--control-group line", "hela,202.0; u2os,102.0", "1"),
        ("--control-group screen", "screen,152.0", "1"),
    ] {
        lab.succeeds(&format!("{RUN} --bins 2 {option}"));
        assert_eq!(lab.results("SELECT control_group, upper FROM cutoffs WHERE bin = 1 ORDER BY 1"), medians);
        assert_eq!(lab.results("SELECT bin FROM bins WHERE well = 'B01' AND count = 1"), bin, "{option}");
    }
}

#[test]
fn where_leaves_cells_out_of_the_controls_and_the_counts() {
    let lab = one_plate();
    lab.succeeds(&format!("{RUN} --bins 2 --where 'SIZE BETWEEN 3 AND 9'"));
    assert_eq!(lab.results("SELECT cells FROM wells ORDER BY well"), "2; 5; 1");
    assert_eq!(lab.results("SELECT upper FROM cutoffs WHERE feature = 'size' AND bin = 1"), "6.0");
}

#[test]
fn features_are_chosen_by_name_or_pattern() {
    let lab = one_plate();
    lab.succeeds(&format!("{RUN} --features 'F*,size' --exclude flat"));
    assert_eq!(lab.results("SELECT feature FROM stability"), "size; foci");
}

#[test]
fn time_points_are_plates_with_controls_of_their_own() {
    let lab = Lab::new();
    lab.parquet(
        "cells/a.parquet",
        "plate,Timepoint,well,drug,size; EP,0,A1,none,1; EP,0,A1,none,3; EP,10,A1,none,21; EP,10,A1,none,23",
    );
    lab.succeeds(&format!("{RUN} --bins 2"));
    assert_eq!(lab.results("SELECT plate, barcode, time_point FROM wells ORDER BY 1"), "EP@0,EP,0; EP@10,EP,10");
    assert_eq!(lab.results("SELECT upper FROM cutoffs WHERE bin = 1 ORDER BY 1"), "2.0; 22.0");
    lab.succeeds(&format!("{RUN} --bins 2 --control-group screen"));
    assert_eq!(
        lab.results("SELECT control_group, upper FROM cutoffs WHERE bin = 1 ORDER BY 2"),
        "screen@0,2.0; screen@10,22.0"
    );
}

#[test]
fn a_well_that_the_map_leaves_out_is_kept_but_is_no_control() {
    let lab = Lab::new();
    lab.parquet("cells/P1.parquet", "well,size; A1,1; A1,2; A2,3; A3,4");
    lab.write("map.csv", "well,sample\nA01,\nA02,taxol\nB05,lethal\n");
    lab.cytofusion("run cells --platemap map.csv --controls 'sample IS NULL' --out results")
        .says(0, &["map.csv leaves out 1 well with cells: P1 A03"]);
    assert_eq!(
        lab.results("SELECT well, well_row, well_column, cells, is_control, sample FROM wells"),
        "A01,1,1,2,true,; A02,1,2,1,false,taxol; A03,1,3,1,false,; B05,2,5,0,false,lethal"
    );
}

#[test]
fn plates_with_other_columns_and_types_are_joined_by_name() {
    let lab = Lab::new();
    lab.parquet("cells/P1.parquet", "well,drug,size,dna; A1,none,1,10; A1,none,2,30");
    lab.parquet("cells/P2.parquet", "SIZE,drug,well; 0.5,none,A1; 1.0,none,A1");
    lab.cytofusion(RUN).says(0, &["P2.parquet lacks features that other files have: dna"]);
    assert_eq!(
        lab.results("SELECT plate, feature, mean FROM means ORDER BY 1, 2"),
        "P1,dna,20.0; P1,size,1.5; P2,size,0.75"
    );
    assert_eq!(
        lab.results("SELECT control_group, status FROM features WHERE feature = 'dna' ORDER BY 1"),
        "P1,tied; P2,missing"
    );
}

#[test]
fn the_sample_shows_what_was_planted_in_it() {
    let lab = Lab::with_sample();
    lab.succeeds("run --config screen.toml");
    assert_eq!(
        lab.results("SELECT feature FROM stability WHERE stable_fraction < 0.9 ORDER BY 1"),
        "Cells_Granularity_1_Actin; Cytoplasm_Intensity_MinIntensity_Tubulin; Nuclei_Intensity_MinIntensity_DNA"
    );
    assert_eq!(
        lab.results("SELECT DISTINCT feature, status FROM features WHERE status <> 'ok' ORDER BY 1"),
        "Cells_Neighbors_NumberOfNeighbors_5,tied; Nuclei_AreaShape_EulerNumber,constant; Nuclei_Children_Foci_Count,tied"
    );
}
