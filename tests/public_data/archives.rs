//! The results that released versions stored open wherever they are unpacked, and go on with every archived row.

use std::fs;

use super::data;
use crate::format_1::rows_of;
use crate::lab::Lab;

#[test]
#[ignore = "needs the public data"]
fn released_results_keep_every_row_of_their_archived_plates() {
    for (archive, deleted, archived) in [
        ("format-1", &[][..], &[][..]),
        ("format-1", &["SIM02", "SIM04"], &["SIM02", "SIM04"]),
        ("format-1-archived", &[], &["SIM04"]),
    ] {
        let lab = Lab::new();
        lab.shell(&[], &format!("tar xzf {} --strip-components 1", data(&format!("../released/{archive}.tar.gz"))))
            .says(0, &[]);
        deleted.iter().for_each(|plate| fs::remove_file(lab.path(&format!("cells/{plate}.parquet"))).unwrap());
        let rows = || archived.iter().map(|plate| rows_of(&lab, plate)).collect::<Vec<_>>();
        let before = rows();
        for _ in 0..2 {
            lab.succeeds("run --config screen.toml");
            assert_eq!(lab.results("SELECT plate FROM plates WHERE state <> 'done' ORDER BY 1"), archived.join("; "));
            assert!(rows() == before, "{archive}");
        }
    }
}
