use crate::lab::Lab;

#[test]
fn a_sound_screen() {
    let lab = Lab::with_sample();
    lab.succeeds("inspect --config screen.toml").prints(&[
        "| Nuclei_Children_Foci_Count | feature | Float32 | true |",
        "| ImageNumber | identifier | Int64 | false |",
        "| compound | plate map |",
        "| plate | wells | cells | control_wells | control_cells |",
        "4 sources (Parquet): 4 plates, 384 wells,",
        "20 features",
    ]);
    assert!(!lab.path("results").exists());
}

#[test]
fn without_controls_it_shows_what_could_name_them() {
    let outcome = Lab::with_sample().succeeds("inspect cells --platemap platemap.csv");
    outcome.prints(&["--controls: compound = 'DMSO' (64 wells)"]);
}

#[test]
fn everything_that_would_spoil_a_run_is_listed_at_once() {
    let lab = Lab::new();
    let header = "plate,well,ObjectNumber,area";
    lab.csv("e/a.csv", &format!("{header},dna; P,A1,1,5,1; P,A1,1,5,1; P,C3,1,6,1"));
    lab.csv("e/b.csv", &format!("{header}; Q,A2,1,5; Q,A2,2,6"));
    lab.csv("e/c.csv", &format!("{header}; Q,A2,1,5; Q,A2,2,6"));
    lab.csv("map.csv", "plate,well,drug; P,A1,DMSO; P,A2,taxol; Q,A2,taxol; R,A1,DMSO");
    lab.succeeds("inspect e --platemap map.csv --controls \"drug = 'DMSO'\"").prints(&[
        "| P | 3 | 3 | 1 | 2 |",
        "two files hold the same cells of plate Q",
        "a.csv repeats rows of plate P, in 1 well",
        "no control wells on plate Q",
        "too few controls in P (1 well, 2 cells)",
        "b.csv lacks features that other files have: dna",
        "leaves out 1 well with cells: P C03",
        "no cells in 1 well: P A02",
        "1 plate that no cells are of: R",
    ]);
}
