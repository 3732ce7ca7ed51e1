//! Kills and full disks, after which the last results open and the next run finishes the work.

use std::fs;
use std::time::Instant;

use crate::lab::{Lab, wait_until};
use crate::simulation::{SMALL_RUN, small_plates};

const WHOLE: &str = "SELECT * FROM (SELECT min(bins), max(bins) FROM features), (SELECT count(*) AS tests FROM tests),
                                   (SELECT count(*) AS bins FROM bins)";

/// With results of 4 bins and of 5, as `bins4` and `bins5`.
fn two_versions(options: &str) -> (Lab, impl Fn(usize) -> String) {
    let lab = small_plates(6);
    let run = format!("{SMALL_RUN} {options}");
    for bins in [4, 5] {
        lab.succeeds(&format!("{run} --bins {bins} --out bins{bins}"));
    }
    (lab, move |bins| format!("{run} --bins {bins} --out results"))
}

/// Our readers see one run or the other, and outside ones whole files and each plate once.
#[track_caller]
fn assert_readable(lab: &Lab) {
    let seen = lab.results(WHOLE);
    assert!(["4,4,216,864", "5,5,216,1080"].contains(&seen.as_str()), "{seen}");
    assert_eq!(lab.tables("results")["tests"].num_rows(), 216);
}

#[test]
fn a_run_may_be_killed_at_any_moment() {
    for options in ["", "--control-group screen --cell-classes"] {
        let (lab, run) = two_versions(options);
        let started = Instant::now();
        lab.succeeds(&run(4));
        let took = started.elapsed();
        let count =
            |folder: &str| fs::read_dir(lab.path("results/.cytofusion").join(folder)).map_or(0, Iterator::count);
        for (moment, bins) in (0..16).zip([5, 4].into_iter().cycle()) {
            let files = count("files");
            let mut killed = lab.start(&run(bins), "log");
            match moment {
                // While publishing, while binning, and by the clock.
                0..4 => wait_until(|| count("manifests") > 1 || killed.has_ended()),
                4..8 => wait_until(|| count("files") > files + 6 * (moment - 4) || killed.has_ended()),
                _ => std::thread::sleep(took * (moment as u32 - 8) / 8),
            }
            drop(killed);
            assert_readable(&lab);
            // Half of the time the user goes back to the old settings instead.
            let bins = if moment % 4 == 1 { 9 - bins } else { bins };
            lab.succeeds(&run(bins));
            lab.assert_identical(&format!("bins{bins}"), "results");
            lab.succeeds(&run(if moment % 2 == 0 { 5 } else { 4 }));
            assert_eq!((count("files"), count("scratch")), (files, 0));
        }
    }
}

#[test]
fn plates_that_were_finished_before_a_failure_are_not_read_again() {
    let lab = small_plates(3);
    let run = "run cells --controls true --out results";
    lab.write("results/report.html", "in the way");
    lab.cytofusion(run).says(1, &["in the way"]);
    fs::remove_file(lab.path("results/report.html")).unwrap();
    lab.succeeds(run).prints(&["Read 0 plates"]);
}

#[test]
#[cfg(unix)]
fn a_write_that_fails_loses_nothing() {
    let (lab, run) = two_versions("");
    for blocks in [0, 1, 4, 16, 64] {
        lab.succeeds(&run(4));
        lab.shell(&[], &format!("trap '' XFSZ; ulimit -f {blocks}; cytofusion {}", run(5))).says(1, &["cannot write"]);
        lab.assert_identical("bins4", "results");
        lab.succeeds(&run(5));
        lab.assert_identical("bins5", "results");
    }
}

#[test]
#[ignore = "needs the right to mount a small disk"]
fn a_disk_that_fills_loses_nothing() {
    let (lab, run) = two_versions("--control-group screen");
    let old = run(4).replace("--out ", "--out disk/");
    let new = run(5).replace("--out ", "--out disk/");
    for kilobytes in [0, 8, 40, 100, 160, 400] {
        let script = format!(
            "rm -rf results full; mkdir -p disk && mount -t tmpfs -o size=8m small disk && cytofusion {old} || exit 9
             cat /dev/zero > disk/filler; truncate -s -{kilobytes}K disk/filler
             cytofusion {new} && exit 8
             cp -r disk/results full; rm disk/filler; cytofusion {new} && cp -r disk/results results"
        );
        lab.shell(&["unshare", "--map-root-user", "--mount"], &script)
            .says(0, &["cannot write", "disk/results", "No space left"]);
        lab.assert_identical("bins4", "full");
        assert_eq!(lab.query("--results full", WHOLE), "4,4,216,864");
        lab.assert_identical("bins5", "results");
    }
}
