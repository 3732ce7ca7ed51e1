//! Each cell's outlier score, in SQL and in `sample --unusual`.

use crate::lab::Lab;
use crate::simulation::{Field, SOUND, imaged_plates};

const CELLS: &str = "--cells cells.parquet --platemap map.csv";

/// The first two cells of each site of F09 are odd, and so is all of one site of B05.
fn lab() -> Lab {
    imaged_plates(2, |place, site| match (place.well().as_str(), site) {
        ("F09", _) => Field { shift: 2.5, moved_cells: 2, ..SOUND },
        ("B05", 2) => Field { shift: 4.0, ..SOUND },
        _ => SOUND,
    })
}

#[test]
fn the_score_in_sql_is_the_mean_squared_normal_score() {
    let lab = lab();
    // The simulated features are standard normal already.
    let squares: Vec<String> = (0..30).map(|feature| format!("least(f{feature} * f{feature}, 16)")).collect();
    let error = format!("abs(outlier_score / (({}) / 30) - 1)", squares.join(" + "));
    for (flags, argument) in
        [("--controls \"compound = 'DMSO'\"", ""), ("--control-group screen", "'compound = ''DMSO'''"), ("", "")]
    {
        let sql = format!("SELECT count(*), max({error}) < 0.12 FROM outlier_scores({argument})");
        assert_eq!(lab.query(&format!("{CELLS} {flags}"), &sql), "23040,true", "{flags}");
    }
    let of_plate =
        "SELECT well, count(*) FROM outlier_scores() WHERE plate = 'P2' AND outlier_score > 4 GROUP BY 1 ORDER BY 1";
    assert_eq!(lab.query(CELLS, of_plate), "B05,30; F09,8");
    lab.cytofusion(&format!("sql {CELLS} 'SELECT * FROM outlier_scores(1)'"))
        .says(2, &["a condition that picks the controls"]);
    lab.cytofusion("sql 'SELECT * FROM outlier_scores()'").says(2, &["name them with --cells"]);
}

#[test]
fn the_unusual_cells_are_drawn_in_order_and_never_from_a_bad_field() {
    let lab = lab();
    for controls in ["", "--platemap map.csv --controls \"compound = 'DMSO'\""] {
        let drawn = lab.succeeds(&format!("sample cells.parquet --unusual -n 16 --format json {controls}")).stdout;
        let drawn: Vec<serde_json::Value> = serde_json::from_str(&drawn).unwrap();
        assert_eq!(
            drawn.iter().filter(|cell| cell["well"] == "F09" && cell["ObjectNumber"].as_i64() < Some(3)).count(),
            16
        );
        assert!(drawn.iter().map(|cell| -cell["outlier_score"].as_f64().unwrap()).is_sorted());
    }
}
