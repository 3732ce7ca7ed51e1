//! Activity, selection, batches, similar treatments and single cells.

use itertools::{Itertools, iproduct};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use crate::lab::Lab;
use crate::simulation::simulate;

const CONTROLS: &str = "--controls \"Metadata_drug = 'DMSO'\"";

/// One column of CSV that a command printed, which has no quotes before it.
fn column(csv: &str, name: &str) -> Vec<String> {
    let place = csv.lines().next().unwrap().split(',').position(|own| own == name).unwrap();
    csv.lines().skip(1).map(|line| line.split(',').nth(place).unwrap().into()).collect()
}

#[test]
fn average_precision_is_that_of_the_ranking_by_cosine() {
    let lab = Lab::new();
    // One control lies between b's wells, and none between a's.
    lab.csv("wells.csv", "Metadata_Plate,Metadata_Well,Metadata_drug,x,y; P,A1,DMSO,1,1; P,A2,DMSO,0,-1; P,B1,a,-1,0.1; P,B2,a,-1,0.2; P,C1,b,1,0.5; P,C2,b,0.5,1");
    let rows = lab
        .succeeds(&format!("activity wells.csv {CONTROLS} --treatment Metadata_drug --normalize none --format csv"))
        .stdout;
    assert_eq!([column(&rows, "treatment"), column(&rows, "mean_average_precision")], [["a", "b"], ["1.0", "0.5"]]);
}

#[test]
fn the_wells_that_stand_for_a_huge_treatment_are_not_all_from_one_column() {
    let lab = Lab::new();
    let row = |(plate, column): (u32, usize)| format!("P{plate},B{column},a,{}", ["1,0", "0,1"][column % 2]);
    let controls = iproduct!(0..100, 1..=10).map(|(plate, column)| format!("P{plate},A{column},DMSO,-1,0.5"));
    let rows = iproduct!(0..100, 1..=20).map(row).chain(controls).join("\n");
    lab.write("wells.csv", format!("Metadata_Plate,Metadata_Well,Metadata_drug,x,y\n{rows}"));
    let rows = lab
        .succeeds(&format!("activity wells.csv {CONTROLS} --treatment Metadata_drug --normalize none --format csv"))
        .stdout;
    // A well of an even column finds every replicate first. One of an odd column finds the controls before the even
    // ones.
    let of_odd = (999.0 + (1000..2000).map(|rank| f64::from(rank) / f64::from(rank + 1000)).sum::<f64>()) / 1999.0;
    let found: f64 = column(&rows, "mean_average_precision")[0].parse().unwrap();
    assert!((found - (1.0 + of_odd) / 2.0).abs() < 0.01, "{found}");
}

#[test]
fn no_column_goes_without_a_word_and_a_sparse_plate_costs_none() {
    let lab = Lab::new();
    let line = |(plate, well): (u32, u32)| {
        let drug = if well < 5 { "DMSO" } else { "a" };
        let sparse = if plate == 2 { String::new() } else { (well * well % 7).to_string() };
        format!("P{plate},A{well},{drug},{well},{},3,{sparse},{}", 2 * well, well * 7 % 5)
    };
    let header = "Metadata_Plate,Metadata_Well,Metadata_drug,size,twice,flat,sparse,Nuclei_Location_Center_X";
    lab.csv("wells.csv", &format!("{header};{}", iproduct!(1..=2, 1..=8).map(line).join(";")));
    let names =
        || lab.text("p.csv").lines().next().unwrap().split(',').filter(|name| !name.starts_with("Metadata_")).join(" ");
    lab.succeeds(&format!("profiles wells.csv {CONTROLS} --normalize none --out p.csv"))
        .prints(&["Filled 8 missing values"]);
    assert_eq!(names(), "size twice flat sparse Nuclei_Location_Center_X");
    lab.succeeds(&format!("profiles wells.csv {CONTROLS} --normalize none --select --dropped why.csv --out p.csv"));
    assert_eq!(column(&lab.text("why.csv"), "step"), ["missing values", "variance", "correlation"]);
    assert_eq!(names().split(' ').count(), 2);
}

/// Two batches of two plates. Each batch's wells wander along a direction of its own, by more than any drug moves them.
fn batches() -> Lab {
    let lab = Lab::new();
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut normal = || [(); 12].map(|()| random.sample::<f64, _>(StandardNormal));
    let drugs = [(); 24].map(|()| normal());
    let wanderings = [normal(), normal()];
    let line = |(plate, well): (usize, usize)| {
        let noise = normal();
        let wandered = 8.0 * normal()[0];
        let change = |feature: usize| drugs.get(well).map_or(0.0, |drug| 2.0 * drug[feature]);
        let values =
            (0..12).map(|feature| change(feature) + noise[feature] + wandered * wanderings[plate / 2][feature]);
        let drug = if well < 24 { format!("d{well}") } else { "DMSO".into() };
        format!(
            "P{plate},{}{},{drug},b{},{}",
            char::from(b'A' + well as u8 / 12),
            well % 12 + 1,
            plate / 2,
            values.format(",")
        )
    };
    let header = format!(
        "Metadata_Plate,Metadata_Well,Metadata_drug,Metadata_site,{}",
        (0..12).map(|n| format!("f{n}")).join(",")
    );
    let lines = iproduct!(0..4, 0..96).map(line).collect_vec();
    lab.csv("wells.csv", &format!("{header};{}", lines.join(";")));
    lab.csv("one.csv", &format!("{header};{}", lines[..96].join(";")));
    lab
}

#[test]
fn correction_restores_retrieval_across_batches() {
    let lab = batches();
    let precision = |options: &str| {
        let activity = format!(
            "activity wells.csv {CONTROLS} --treatment Metadata_drug --replicates-differ-in Metadata_site --format csv"
        );
        let rows = lab.succeeds(&format!("{activity} {options}")).stdout;
        column(&rows, "mean_average_precision").iter().map(|text| text.parse::<f64>().unwrap()).sum::<f64>() / 24.0
    };
    let (before, after) = (precision(""), precision("--batch Metadata_site"));
    assert!(before < 0.25 && after > 0.7, "{before} {after}");
}

#[test]
fn a_saved_fit_puts_a_plate_in_the_same_space() {
    let lab = batches();
    lab.succeeds(&format!(
        "profiles wells.csv {CONTROLS} --select --sphere --replicates Metadata_drug --save-fit fit.json --out all.csv"
    ))
    .prints(&["to retrieve"]);
    lab.succeeds(&format!("profiles one.csv {CONTROLS} --fit fit.json --out again.csv"));
    let [all, again] = ["all.csv", "again.csv"].map(|file| lab.text(file));
    let last = all.lines().next().unwrap().rsplit(',').next().unwrap();
    for (expected, found) in column(&all, last).iter().zip(column(&again, last)) {
        assert!((expected.parse::<f64>().unwrap() - found.parse::<f64>().unwrap()).abs() < 1e-6);
    }
}

#[test]
fn similar_treatments_share_their_planted_mechanism() {
    let lab = Lab::with_sample();
    lab.succeeds("run --config screen.toml");
    let rows = lab.succeeds("similar results --show clusters --format csv").stdout;
    let clusters = column(&rows, "treatment").into_iter().zip(column(&rows, "cluster")).collect_vec();
    let of = |name: &str| &clusters.iter().find(|(own, _)| own == name).unwrap().1;
    let mechanisms =
        [["cpd01/10", "cpd03/1"], ["cpd04/10", "cpd06/10"], ["cpd07/10", "cpd09/1"], ["cpd10/10", "cpd12/10"]];
    assert!(
        mechanisms.iter().all(|[a, b]| of(a) == of(b)) && mechanisms.iter().map(|[a, _]| of(a)).all_unique(),
        "{rows}"
    );
}

#[test]
fn exported_cells_are_scaled_by_their_own_plates_controls() {
    let lab = simulate(
        1,
        2,
        |_| 30,
        |place, cell, _| {
            cell[0] = (cell[0] + 5.0) * place.plate as f64;
            false
        },
    );
    lab.succeeds("run cells.parquet --platemap map.csv --controls \"compound = 'DMSO'\" --out results");
    lab.succeeds("export results --cells --out all.parquet");
    let of_controls = "SELECT abs(round(avg(f0), 4)), round(stddev(f0), 4) FROM cells WHERE Metadata_compound = 'DMSO' GROUP BY plate";
    assert_eq!(lab.query("--cells all.parquet", of_controls), "0.0,1.0; 0.0,1.0");
    let drawn = |seed: u8| {
        lab.succeeds(&format!("export results --cells --per-well 4 --seed {seed} --out some.parquet"));
        lab.query("--cells some.parquet", "SELECT count(*), round(sum(f1), 3) FROM cells")
    };
    assert!(drawn(1).starts_with("768,") && drawn(1) == drawn(1) && drawn(1) != drawn(2));
}

#[test]
fn mis_segmented_cells_are_left_out_only_when_asked() {
    let lab = Lab::new();
    let line = |(well, cell): (u32, u32)| {
        let area = if well == 8 && cell < 3 { 9000 } else { 400 + (cell * 37 + well) % 100 };
        format!("P,A{well},{cell},{area},{}", cell * 13 % 17)
    };
    lab.parquet(
        "cells.parquet",
        &format!("plate,well,ObjectNumber,Nuclei_AreaShape_Area,shade;{}", iproduct!(1..=8, 0..50).map(line).join(";")),
    );
    let run = "run cells.parquet --controls \"well < 'A07'\" --out results";
    lab.succeeds(run);
    assert_eq!(lab.results("SELECT sum(cells) FROM wells"), "400");
    lab.succeeds(&format!("{run} --clean-cells"));
    assert_eq!(lab.results("SELECT well, cells, cells_removed FROM wells WHERE cells_removed > 0"), "A08,47,3");
}

#[test]
fn sphering_makes_no_inactive_treatment_active() {
    let lab = Lab::new();
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let line = |(plate, well): (u8, u8)| {
        let traits = [(); 10].map(|()| random.sample::<f64, _>(StandardNormal));
        let values = (0..150).map(|feature| traits[feature % 10] + random.sample::<f64, _>(StandardNormal)).join(",");
        let drug = if well < 24 { "DMSO".into() } else { format!("d{}", well / 3) };
        format!("P{plate},{}{},{drug},{values}", char::from(b'A' + well / 12), well % 12 + 1)
    };
    let header = format!("Metadata_Plate,Metadata_Well,Metadata_drug,{}", (0..150).map(|n| format!("f{n}")).join(","));
    lab.csv("wells.csv", &format!("{header};{}", iproduct!(0..3, 0..96).map(line).join(";")));
    let rows =
        lab.succeeds(&format!("activity wells.csv {CONTROLS} --treatment Metadata_drug --sphere --format csv")).stdout;
    assert_eq!(column(&rows, "is_active"), ["false"; 24]);
}
