//! Runs on tables that are saved as text. The readers' own tests are in `cytofusion-io`.

use crate::lab::Lab;

const CLEAN: &str =
    "plate,well,drug,dose,area,spots\n001,A1,none,0,1.5,3\n001,A1,none,0,1250.25,\n001,B2,taxol,0.5,-0.125,7\n";
#[test]
fn a_stray_word_never_makes_a_feature_vanish_silently() {
    let lab = Lab::new();
    lab.csv(
        "cells/P1.csv",
        "well,area,mostly_words,drug; A1,1,n.d.,123; A1,error,n.d.,123; A2,3,n.d.,DMSO; A2,4,0.5,DMSO",
    );
    lab.csv("cells/P2.csv", "well,area,mostly_words,drug; A1,5,n.d.,456; A1,7,n.d.,456");
    lab.cytofusion("run cells --controls true --out results")
        .says(0, &["area has 1 word among its numbers, such as \"error\"", "mostly_words is not a feature"]);
    assert_eq!(lab.results("SELECT feature, mean FROM means ORDER BY plate, well"), "area,1.0; area,3.5; area,6.0");
    assert_eq!(lab.results("SELECT drug FROM wells ORDER BY plate, well"), "123; DMSO; 456");
}

fn harmony(plate: &str, population: &str, rows: &str) -> String {
    let header = format!("Row|Column|Timepoint|Field|Object No|X|Bounding Box|Dose|{population} - Area [µm²]|");
    let text = format!(
        "Database Name|Lab\nPlate Name|{plate}\nPopulation|Population - {population}\n\n[Data]\n{header}\n{rows}"
    );
    text.replace('|', "\t").replace(';', "\t\r\n")
}

#[test]
fn harmony_has_its_plate_in_the_preamble_and_its_time_points_apart() {
    let lab = Lab::new();
    let rows = "27|3|0|1|1|9|[1,2]|5|1.5;27|3|1|1|1|9|[1,2]|5|2.5;27|3|0|1|2|9|[1,2]|5|3.5;";
    lab.write("e/Objects_Population - Nuclei.txt", harmony("0042", "Nuclei", rows));
    lab.write("e/PlateResults.txt", "Plate Name\t0042\n[Data]\nRow\tColumn\tNuclei - Number of Objects\n27\t3\t2\n");
    lab.write("e/indexfile.txt", "Row\tColumn\tField\tURL\n27\t3\t1\ta\n27\t3\t2\tb\n");
    lab.succeeds("import e --out imported");
    for source in ["e", "imported"] {
        lab.succeeds(&format!("run {source} --controls 'Dose = 5' --out results"));
        assert_eq!(
            lab.results(
                "SELECT plate, well, feature, mean, cells FROM means JOIN wells USING (plate, well) ORDER BY 1"
            ),
            "0042@0,AA03,Nuclei - Area [µm²],2.5,2; 0042@1,AA03,Nuclei - Area [µm²],2.5,1"
        );
    }

    lab.write("e/Objects_Population - Spots.txt", harmony("0042", "Spots", "27|3|0|2|7|9|[1,2]|5|0.1;"));
    lab.cytofusion("inspect e").says(2, &["several populations", "--object: Nuclei, Spots"]);
    assert_eq!(lab.query("--cells e --object spots", "SELECT count(*) FROM cells"), "1");
}

#[test]
fn one_corrupt_file_among_many_is_named_and_the_rest_finish() {
    let lab = Lab::new();
    (1..=30).for_each(|plate| lab.write(&format!("e/{plate}.csv"), CLEAN.replace("001", &format!("P{plate}"))));
    lab.write("e/7.csv", &CLEAN[..CLEAN.len() - 12]);
    lab.cytofusion("import e --out imported").says(3, &["7.csv", "line 4"]).prints(&["87 cells written", "29 plates"]);
    lab.cytofusion("run e --controls true --out results").says(3, &["7.csv"]).prints(&["29 plates"]);
}

#[test]
fn cells_without_wells_can_be_imported_and_queried() {
    let lab = Lab::new();
    lab.csv("slide.csv", "class,area; a,1; b,2");
    lab.succeeds("import slide.csv --out imported");
    assert_eq!(lab.query("--cells imported", "SELECT plate, well, area FROM cells"), "slide,,1.0; slide,,2.0");
    lab.cytofusion("run imported --controls true --out results").says(2, &["no well column", "--well"]);
}
