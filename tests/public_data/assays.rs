//! Readouts, curves and profiling on public screens, against their authors' figures and other programs.

use super::shared;
use crate::lab::Lab;

fn check(script: &str) {
    let folder = shlex::try_quote(shared("").to_str().unwrap()).unwrap().into_owned();
    println!("{}", Lab::new().python(format!("tests/public_data/{script}"), &folder).prints(&["passed"]).stdout);
}

#[test]
#[ignore = "needs the shared folder, and Python with pandas"]
fn readouts_and_curves_are_the_published_ones() {
    check("known_assays.py");
}

#[test]
#[ignore = "needs the shared folder, and Python with pycytominer"]
fn activity_selection_and_sphering_are_the_published_ones() {
    check("known_profiles.py");
}
