//! Seeded random queries that have one right answer.
//!
//! A query is a few steps, each of which gives the same eight columns, and then an ending.

use itertools::Itertools;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const COLUMNS: [&str; 8] = ["plate", "well", "drug", "dose", "id", "x", "y", "n"];

const CONDITIONS: [&str; 22] = [
    "plate = 'P2'",
    "plate <> 'P1'",
    "well IN ('B03', 'A02', 'C05')",
    "well = 'B04' AND plate = 'P3'",
    "well < 'B02'",
    "drug = 'DMSO'",
    "drug IS NULL",
    "drug IS DISTINCT FROM 'a'",
    "drug = 'nothing'",
    "left(well, 1) = 'B'",
    "well LIKE '%3'",
    "dose > 1",
    "dose % 2 = 0",
    "y > 0.5",
    "y < -1.75",
    "y IS NULL",
    "y > 100",
    "x >= 10001",
    "n BETWEEN 1 AND 3",
    "n > dose",
    "id % 7 = 0",
    "CASE WHEN dose > 0 THEN 6 % dose = 0 ELSE n > 2 END",
];
const KEYS: [&str; 14] = [
    "plate",
    "plate",
    "well",
    "well",
    "drug",
    "dose",
    "left(well, 1)",
    "dose % 2",
    "upper(drug)",
    "n",
    "y > 0",
    "floor(y * 4)",
    "floor(x)",
    "n + dose",
];
const NUMBERS: [&str; 9] =
    ["x", "y", "y", "n", "dose", "y * dose", "y + n", "abs(y)", "CASE WHEN drug = 'a' THEN y ELSE 0.5 END"];
/// They divide by zero, which DuckDB answers with a NaN of the other sign.
const WITH_NAN: [&str; 3] = ["floor(y) / (n % 2)", "-floor(y) / (dose % 2)", "floor(y + 1) / 0.0"];
/// Each gives the same bits in any order of the rows, so a query may sort by it.
const EXACT: [&str; 7] = ["count(#)", "sum(#)", "avg(#)", "min(#)", "max(#)", "median(#)", "count(DISTINCT #)"];
const INEXACT: [&str; 6] = [
    "stddev(#)",
    "var_pop(#)",
    "covar_pop(#, x) / 1000",
    "covar_samp(y, #)",
    "nullif(corr(#, x), 'NaN'::double)",
    "regr_avgx(x, #)",
];
/// Tables with the columns `k` and `m`, each with the conditions that it can be joined on.
const JOINED: [(&str, &[&str]); 7] = [
    ("SELECT plate AS k, min(n) + dose AS m FROM cells WHERE well < 'A04' GROUP BY plate, dose", &["plate = k"]),
    (
        "SELECT plate AS k, max(n) AS m FROM cells WHERE drug = 'DMSO' AND plate <> 'P3' GROUP BY 1",
        &["plate = k", "plate > k"],
    ),
    ("SELECT well AS k, count(*) % 4 AS m FROM cells WHERE y > 2 GROUP BY 1", &["well = k"]),
    (
        "SELECT DISTINCT drug AS k, dose AS m FROM cells WHERE well = 'B01'",
        &["drug = k", "drug IS NOT DISTINCT FROM k"],
    ),
    (
        "SELECT * FROM (VALUES ('A01', 1), ('A01', 2), ('C04', 0), ('Z09', 3)) v (k, m)",
        &["well = k", "upper(well) = k"],
    ),
    (
        "SELECT * FROM (VALUES (1, 1), (2, 0), (7, NULL)) v (k, m)",
        &["dose = k", "dose + 1 = k", "n = k", "dose < k - 1"],
    ),
    ("SELECT min(dose) AS k, 2 AS m FROM cells WHERE y > 100", &["m = 2", "dose = k"]),
];
const SUBQUERIES: [&str; 9] = [
    "well IN (SELECT well FROM cells WHERE y > 2.5)",
    "drug NOT IN (SELECT drug FROM cells WHERE well = 'A01' AND drug IS NOT NULL)",
    "drug NOT IN (SELECT drug FROM cells WHERE dose = 0)",
    "n IN (SELECT dose FROM cells WHERE drug = 'b')",
    "EXISTS (SELECT 1 FROM cells o WHERE o.well = t.well AND o.plate <> t.plate AND o.y > 2.5)",
    "NOT EXISTS (SELECT 1 FROM cells o WHERE o.plate = t.plate AND o.well = t.well AND o.y < -2)",
    "y > (SELECT avg(y) + 1 FROM cells WHERE drug = 'DMSO')",
    "dose >= (SELECT max(dose) - 1 FROM cells)",
    "y < (SELECT min(o.y) + 1 FROM cells o WHERE o.plate = t.plate)",
];
const WINDOWS: [&str; 4] = [
    "rank() OVER (PARTITION BY plate, well ORDER BY n DESC NULLS LAST)",
    "count(y) OVER (PARTITION BY drug)",
    "dense_rank() OVER (ORDER BY well NULLS FIRST)",
    "max(n) OVER (PARTITION BY plate ORDER BY y NULLS FIRST)",
];

pub struct Query {
    pub sql: String,
    /// The columns whose sequence the query fixes.
    pub ordered_by: Vec<usize>,
}

pub struct Generator {
    random: ChaCha8Rng,
    with_nan: bool,
}

impl Generator {
    pub fn new(seed: u64, with_nan: bool) -> Self {
        Self { random: ChaCha8Rng::seed_from_u64(seed), with_nan }
    }

    pub fn query(&mut self) -> Query {
        let mut rows = String::from("cells");
        for _ in 0..self.pick(&[0, 1, 1, 1, 2, 2, 3]) {
            rows = format!("({})", self.step(&rows));
        }
        let (select, exact_columns) = match self.random.random_range(0..10) {
            0..3 => self.listing(&rows),
            3..9 => self.grouping(&rows),
            _ => self.grouping_sets(&rows),
        };
        let (order, ordered_by) = self.order(exact_columns);
        Query { sql: select + &order, ordered_by }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).unwrap()
    }

    fn some(&mut self, choices: &[&'static str], most: usize) -> Vec<&'static str> {
        (0..self.random.random_range(1..=most)).map(|_| self.pick(choices)).unique().collect()
    }

    fn condition(&mut self) -> String {
        let (a, b) = (self.pick(&CONDITIONS), self.pick(&CONDITIONS));
        match self.random.random_range(0..6) {
            0 => format!("{a} AND {b}"),
            1 => format!("({a} OR {b})"),
            2 => format!("NOT ({a})"),
            _ => a.into(),
        }
    }

    fn number(&mut self) -> &'static str {
        if self.with_nan && self.random.random_bool(0.15) { self.pick(&WITH_NAN) } else { self.pick(&NUMBERS) }
    }

    fn step(&mut self, rows: &str) -> String {
        let with = |name: &str, value: &str| {
            COLUMNS.map(|column| if column == name { format!("{value} AS {column}") } else { column.into() }).join(", ")
        };
        let all = COLUMNS.join(", ");
        match self.random.random_range(0..16) {
            0..4 => format!("SELECT {all} FROM {rows} t WHERE {}", self.condition()),
            4..6 => {
                let changes = [
                    ("y", "y * dose"),
                    ("dose", "dose + n"),
                    ("dose", "dose * 2"),
                    ("drug", "coalesce(drug, well)"),
                    ("plate", "left(well, 1)"),
                ];
                let (name, value) = self.pick(&changes);
                format!("SELECT {} FROM {rows} t", with(name, value))
            }
            6..11 => {
                let (table, conditions) = self.pick(&JOINED);
                let on = format!("{}{}", self.pick(conditions), self.pick(&["", "", " AND dose >= m", " AND y > m"]));
                let mut sides = [format!("{rows} t"), format!("({table}) j")];
                sides.shuffle(&mut self.random);
                let kind = self.pick(&["INNER", "INNER", "LEFT", "RIGHT", "FULL"]);
                let (name, value) = self.pick(&[("dose", "m"), ("n", "n + m"), ("y", "y - m"), ("n", "n")]);
                format!("SELECT {} FROM {} {kind} JOIN {} ON {on}", with(name, value), sides[0], sides[1])
            }
            11..13 => format!(
                "SELECT {all} FROM {rows} t WHERE {}{}",
                self.pick(&SUBQUERIES),
                self.pick(&["", "", " AND n > 0"])
            ),
            13 => format!("SELECT {} FROM {rows} t", with("n", self.pick(&WINDOWS))),
            14 => format!("SELECT {all} FROM {rows} t UNION ALL SELECT {all} FROM cells WHERE {}", self.condition()),
            _ => format!("SELECT {all} FROM {rows} t{}", self.sorted(COLUMNS.len(), true).0),
        }
    }

    // Each ending also returns the number of its first columns that are exact.

    fn listing(&mut self, rows: &str) -> (String, usize) {
        let mut columns = self.some(&COLUMNS, 4);
        columns.extend(self.random.random_bool(0.4).then(|| self.number()));
        let distinct = self.pick(&["", "", "", "DISTINCT "]);
        (format!("SELECT {distinct}{} FROM {rows} t", named(&columns)), columns.len())
    }

    fn grouping(&mut self, rows: &str) -> (String, usize) {
        let keys = match self.random.random_range(0..6) {
            0 => Vec::new(),
            1 | 2 => vec!["plate", "well"],
            _ => self.some(&KEYS, 3),
        };
        let mut columns = keys.iter().map(|key| key.to_string()).collect_vec();
        for _ in 0..self.random.random_range(1..=3) {
            columns.push(if self.random.random_bool(0.25) {
                format!("count(*){}", self.filter())
            } else {
                self.exact_call()
            });
        }
        let exact_columns = columns.len();
        for _ in 0..self.random.random_range(0..=2) {
            columns.push(self.pick(&INEXACT).replace('#', self.pick(&NUMBERS)));
        }
        let mut select = format!("SELECT {} FROM {rows} t", named(&columns));
        if !keys.is_empty() {
            select += &format!(" GROUP BY {}{}", keys.join(", "), self.pick(&["", "", "", " HAVING count(y) > 2"]));
        }
        (select, exact_columns)
    }

    fn grouping_sets(&mut self, rows: &str) -> (String, usize) {
        let keys = self.some(&KEYS, 2).join(", ");
        let sets = self.pick(&["ROLLUP (#)", "CUBE (#)", "GROUPING SETS ((#), ())"]).replace('#', &keys);
        let select = format!("SELECT {keys}, count(*), {} AS result FROM {rows} t GROUP BY {sets}", self.exact_call());
        (select, 3)
    }

    fn exact_call(&mut self) -> String {
        // A square root is not exact, and DuckDB takes that of a filtered row too.
        if self.with_nan && self.random.random_bool(0.05) {
            return "max(sqrt(y)) FILTER (WHERE y > 0)".into();
        }
        let function = self.pick(&EXACT);
        // The sign of a sum's NaN depends on the order, and would then decide where the sum sorts.
        let is_of_extremes = function.starts_with('m') || function == "count(#)";
        let argument = if is_of_extremes && function != "median(#)" { self.number() } else { self.pick(&NUMBERS) };
        function.replace('#', argument) + &self.filter()
    }

    fn filter(&mut self) -> String {
        if self.random.random_bool(0.25) { format!(" FILTER (WHERE {})", self.condition()) } else { String::new() }
    }

    fn order(&mut self, columns: usize) -> (String, Vec<usize>) {
        match self.random.random_range(0..4) {
            0 => (String::new(), Vec::new()),
            1 => self.sorted(columns, true),
            _ => self.sorted(columns, false),
        }
    }

    /// A limit needs every column in the order, or else ties could give other rows.
    fn sorted(&mut self, columns: usize, has_limit: bool) -> (String, Vec<usize>) {
        let mut keys = (0..columns).collect_vec();
        keys.shuffle(&mut self.random);
        keys.truncate(if has_limit { columns } else { self.random.random_range(1..=columns) });
        let key = |column: &usize| {
            format!("{} {} NULLS {}", column + 1, self.pick(&["ASC", "DESC"]), self.pick(&["FIRST", "LAST"]))
        };
        let mut order = format!(" ORDER BY {}", keys.iter().map(key).join(", "));
        if has_limit {
            order += self.pick(&[
                " LIMIT 1",
                " LIMIT 40",
                " LIMIT 7 OFFSET 3",
                " LIMIT 3000 OFFSET 5",
                " LIMIT 9000",
                " OFFSET 8500",
            ]);
        }
        (order, keys)
    }
}

fn named(columns: &[impl AsRef<str>]) -> String {
    columns.iter().enumerate().map(|(place, column)| format!("{} AS c{place}", column.as_ref())).join(", ")
}
