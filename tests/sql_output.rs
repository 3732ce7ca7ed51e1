//! How `cytofusion sql` takes statements and writes rows.

use std::fs::File;
use std::io::Read;
use std::process::Stdio;

use crate::lab::{Lab, Outcome};

const ROW: &str = "\"SELECT '=1+2' AS name, -1.5 AS z, NULL AS p, [1, 2] AS counts\"";

#[test]
fn text_formats() {
    let lab = Lab::new();
    let print = |format: &str| lab.succeeds(&format!("sql --format {format} {ROW}"));
    assert_eq!(print("csv").stdout, "name,z,p,counts\n'=1+2,-1.5,,\"[1, 2]\"\n");
    assert_eq!(print("raw-csv").stdout, "name,z,p,counts\n=1+2,-1.5,,\"[1, 2]\"\n");
    assert_eq!(print("json").stdout, "[{\"name\":\"=1+2\",\"z\":-1.5,\"p\":null,\"counts\":[1,2]}]\n");
    print("table").prints(&["| name | z | p | counts |", "| =1+2 | -1.5 | NULL | [1, 2] |"]);
}

#[test]
fn parquet_reads_back() {
    let lab = Lab::new();
    let file = File::create(lab.new_path("out/rows.parquet")).unwrap();
    Outcome::of(lab.command("sql --format parquet 'SELECT * FROM range(20000)'").stdout(file)).says(0, &[]);
    assert_eq!(lab.read_rows("out").num_rows(), 20_000);
}

#[test]
fn a_script_comes_from_a_file_or_from_standard_input() {
    let lab = Lab::new();
    lab.write(
        "script.sql",
        "\u{feff}-- two statements\r\nCREATE VIEW v AS SELECT 42 AS Answer;\r\nSELECT Answer FROM v;",
    );
    assert_eq!(lab.succeeds("sql --format csv -f script.sql").stdout, "Answer\n42\n");
    lab.write("script.sql", "SELECT 7 AS n");
    let outcome = Outcome::of(lab.command("sql --format csv").stdin(File::open(lab.path("script.sql")).unwrap()));
    assert_eq!(outcome.stdout, "n\n7\n");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let lab = Lab::new();
    let mut command = lab.command("sql --format csv 'SELECT * FROM range(100000000)'");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn faulty_queries_are_wrong_usage() {
    let lab = Lab::new();
    lab.cytofusion("sql 'SELEC 1'").says(2, &["not valid SQL"]);
    lab.cytofusion("sql 'SELECT * FROM bins'").says(2, &["--results"]);
    lab.cytofusion("sql \"SELECT * FROM bin_features('*')\"").says(2, &["--cells"]);
}
