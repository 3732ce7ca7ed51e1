//! The Rust library, in this process.

use std::num::NonZero;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Barrier, Mutex, Once};

use arrow::array::{AsArray, RecordBatch, StringArray};
use arrow::datatypes::Int64Type;
use cytofusion::{
    Cancellation, Config, Context, ErrorKind, EvaluateOptions, ExportOptions, Input, KindOptions, Preparation,
    Progress, Results, SampleOptions, TrainOptions,
};
use itertools::Itertools;

use crate::lab::Lab;
use crate::simulation::{SMALL_RUN, small_plate, small_plates};

/// The settings of [`SMALL_RUN`].
fn small_run(lab: &Lab, out: &str) -> Config {
    Config {
        cells: vec![lab.path("cells").into()],
        platemap: Some(lab.path("map.csv").into()),
        controls: Some("compound = 'DMSO'".into()),
        treatment: vec!["compound".into()],
        rules: vec![lab.path("big.txt")],
        out: Some(lab.path(out)),
        ..Config::default()
    }
}

/// Calls a function whenever cells have been read, on the thread that read them.
struct OnAdvance<F>(F);

impl<F: Fn(u64) + Send + Sync> Progress for OnAdvance<F> {
    fn start(&self, _: &str, _: Option<u64>) {}

    fn advance(&self, values: u64) {
        self.0(values);
    }
}

#[test]
fn two_runs_work_at_once_each_on_its_own_threads() {
    let lab = small_plates(3);
    let both_reading = Arc::new(Barrier::new(2));
    let run = |threads: u16| {
        let once = Once::new();
        let barrier = both_reading.clone();
        let pools = Arc::new(Mutex::new(Vec::new()));
        let seen = pools.clone();
        let progress = OnAdvance(move |_| {
            once.call_once(|| _ = barrier.wait());
            seen.lock().unwrap().extend(rayon::current_thread_index().map(|_| rayon::current_num_threads()));
        });
        let config = Config { threads: NonZero::new(threads), ..small_run(&lab, &format!("on{threads}")) };
        Context::new(config).unwrap().with_progress(Arc::new(progress)).run().unwrap();
        pools.lock().unwrap().iter().copied().unique().collect_vec()
    };
    let pools = std::thread::scope(|scope| {
        [1, 3].map(|threads| scope.spawn(move || run(threads))).map(|run| run.join().unwrap())
    });
    assert_eq!(pools, [[1], [3]]);
    lab.assert_as_if_new(SMALL_RUN, "on1");
    lab.assert_identical("on1", "on3");
}

#[test]
fn a_cancelled_run_stops_reading_and_leaves_the_results_whole() {
    let lab = small_plates(30);
    lab.succeeds(&format!("{SMALL_RUN} --bins 3 --out results"));
    let before = lab.tables("results");
    let read = Arc::new(AtomicU64::new(0));
    let other = Context::new(small_run(&lab, "other")).unwrap();
    let context = Context::new(Config { threads: NonZero::new(1), ..small_run(&lab, "results") }).unwrap();
    let cancellation = context.cancellation();
    let counter = read.clone();
    let context = context.with_progress(Arc::new(OnAdvance(move |values| {
        counter.fetch_add(values, Ordering::Relaxed);
        cancellation.cancel();
    })));

    assert_eq!(context.run().unwrap_err().kind, ErrorKind::Cancelled);
    let values_of_a_plate = 12 * 30 * 3;
    assert!((1..=3 * values_of_a_plate).contains(&read.load(Ordering::Relaxed)), "{read:?}");
    assert!(lab.tables("results") == before);
    other.run().unwrap();
    Context::new(small_run(&lab, "results")).unwrap().run().unwrap();
    lab.assert_identical("other", "results");
}

#[test]
fn a_cancelled_query_ends_with_an_error_and_its_session_goes_on() {
    let session = Context::new(Config::default()).unwrap().session(None).unwrap();
    let cancellation = Cancellation::default();
    let endless = "SELECT * FROM generate_series(1, 1000000000000000)";
    let mut rows = session.with_cancellation(cancellation.clone()).sql(endless).unwrap();
    assert!(rows.next().unwrap().is_ok());
    cancellation.cancel();
    assert_eq!(rows.last().unwrap().unwrap_err().kind, ErrorKind::Cancelled);
    assert_eq!(session.sql("SELECT 1").unwrap().into_batch().unwrap().num_rows(), 1);
}

#[test]
fn tables_in_memory_give_the_results_of_files() {
    let lab = small_plates(3);
    let lines = lab.text("map.csv");
    let column = |index: usize| {
        Arc::new(lines.lines().skip(1).map(|line| line.split(',').nth(index)).collect::<StringArray>()) as _
    };
    let map = RecordBatch::try_from_iter(["plate", "well", "compound"].into_iter().zip((0..3).map(column))).unwrap();
    let cells = lab.read_rows("cells");
    let config = Config {
        cells: vec![Input::Table { name: "cells".into(), batches: vec![cells.slice(0, 500), cells.slice(500, 580)] }],
        platemap: Some(Input::Table { name: "map".into(), batches: vec![map] }),
        ..small_run(&lab, "results")
    };
    let context = Context::new(config.clone()).unwrap();
    assert_eq!(context.run().unwrap().plates_read, 3);
    assert_eq!(context.run().unwrap().plates_read, 0);
    lab.succeeds(&format!("{SMALL_RUN} --out files"));
    lab.assert_same_results("files", "results");

    let on_cluster = Context::new(Config { cluster: Some("127.0.0.1:1".into()), ..config }).unwrap();
    assert!(on_cluster.run().unwrap_err().headline.contains("this process's memory"));
}

#[test]
fn results_give_their_tables_and_refuse_others() {
    let lab = small_plates(2);
    lab.succeeds(&format!("{SMALL_RUN} --out results"));
    let results = Results::open(lab.path("results")).unwrap();
    for (name, rows) in lab.tables("results") {
        assert!(results.table_names().contains(&name));
        assert_eq!(results.table(&name).unwrap().into_batch().unwrap().num_rows(), rows.num_rows(), "{name}");
    }
    assert_eq!(results.config().unwrap().treatment, ["compound"]);
    assert_eq!(results.table("wells; DROP TABLE hits").err().unwrap().kind, ErrorKind::Usage);
    assert_eq!(results.sql("SELECT 1; SELECT 2").err().unwrap().kind, ErrorKind::Usage);
}

#[test]
fn settings_that_no_flag_could_give_are_refused() {
    let in_one_text = Config { treatment: vec!["compound,dose".into()], ..Config::default() };
    let too_little = Config { memory_limit: Some(cytofusion::ByteSize(4)), ..Config::default() };
    for (config, name) in [(in_one_text, "treatment"), (too_little, "memory-limit")] {
        assert!(Context::new(config).unwrap_err().headline.contains(name));
    }
}

/// Rayon's global pool can be built only once, so building it last shows that nothing has used it.
#[test]
fn no_operation_uses_the_threads_of_the_process() {
    let lab = small_plates(2);
    lab.csv("text/P01.csv", &small_plate(1, 0));
    let context = Context::new(Config { control_group: vec!["screen".into()], ..small_run(&lab, "results") }).unwrap();
    context.inspect().and(context.run()).and(context.score()).unwrap();
    let results = context.results().unwrap();
    let preparation = Preparation::default();
    context.profiles(Some(&results), &preparation, &KindOptions::default(), &ExportOptions::default()).unwrap();
    context
        .evaluate(
            Some(&results),
            &preparation,
            &EvaluateOptions {
                label: "compound".into(),
                treatment: vec!["plate".into(), "well".into()],
                ..EvaluateOptions::default()
            },
        )
        .unwrap();
    context.train(&TrainOptions { class: Some("size > 1".into()), ..TrainOptions::default() }).unwrap();
    for unusual in [false, true] {
        assert_eq!(context.sample(&SampleOptions { unusual, ..SampleOptions::default() }).unwrap().rows.num_rows(), 25);
    }
    let session = context.session(Some(&results)).unwrap();
    for table in ["cells", "bin_features('*')", "classify('big')", "outlier_scores()"] {
        let count = session.sql(&format!("SELECT count(*) FROM {table}")).unwrap().into_batch().unwrap();
        assert!(count.column(0).as_primitive::<Int64Type>().value(0) > 0, "{table}");
    }

    let of_text = Context::new(Config {
        controls: Some("well_row = 1".into()),
        out: Some(lab.path("of_text")),
        cells: vec![lab.path("text").into()],
        ..Config::default()
    })
    .unwrap();
    of_text.run().unwrap();
    let session = of_text.session(Some(&of_text.results().unwrap())).unwrap();
    assert_eq!(session.sql("SELECT size FROM cells").unwrap().into_batch().unwrap().num_rows(), 360);
    assert_eq!(of_text.import(lab.path("imported")).unwrap().cells_written, 360);

    rayon::ThreadPoolBuilder::new().build_global().unwrap();
}
