// The hit list, in which any treatment can be found.
"use strict";

const ownWells = row => wellsOf.get(row.treatment) ?? [];
const contents = row =>
  ownWells(row)
    .slice(0, 1)
    .flatMap(well => filled(well).map(key => well[key]))
    .join(", ");
const remarks = row =>
  [
    row.is_positive_control ? "positive control" : row.is_control ? "control" : !row.is_hit && "not a hit",
    row.is_toxic && "toxic",
    row.possible_position_effect ? "position?" : row.remark && "take care",
  ]
    .filter(Boolean)
    .join(", ");

// Of each time course, the first of its rows.
const oneForEachCourse = rows =>
  timePoints.length === 0 ? rows : d3.groups(rows, row => courseOf(row.treatment)).map(([, [first]]) => first);
const hits = oneForEachCourse(treatments.filter(row => row.is_hit));

// A column of the plate map that is the same in all wells, such as the screen's name, finds nothing.
const tellingAnnotations = annotations.filter(key => {
  const values = wells.map(well => well[key]).filter(value => value != null && value !== "");
  return values.length < wells.length / 2 || values.some(value => value !== values[0]);
});

// Where a search looks. It stops at the first that finds something, so that a gene is not lost among the features that
// are named after it.
const SEARCHED = [
  row => [row.treatment, ...(reagentsOf.get(row.treatment) ?? []).map(own => own.reagent)],
  row => ownWells(row).flatMap(well => tellingAnnotations.map(key => well[key] ?? "")),
  row => [remarks(row), row.moved ?? ""],
];

function search(sought) {
  for (const textsOf of SEARCHED) {
    const has = test => row => textsOf(row).some(text => test(text.toLowerCase()));
    const found = treatments.filter(has(text => text.includes(sought)));
    const isExact = has(text => text === sought);
    if (found.length > 0) return [...found.filter(isExact), ...found.filter(row => !isExact(row))];
  }
  return [];
}

let lastSearch = { sought: "", found: hits };

// The hits, or with a search all the treatments that it finds. One with just that name comes first.
function listed() {
  const sought = (view.search ?? "").trim().toLowerCase();
  if (sought !== lastSearch.sought) lastSearch = { sought, found: sought ? oneForEachCourse(search(sought)) : hits };
  return lastSearch.found;
}

const chosenTreatment = () => view.treatment ?? listed()[0]?.treatment;

// The false discovery rate is claimed only as far as the mock treatments bear it out.
function claim([check]) {
  if (check.verdict === "borne out") return `at a ${percent(check.false_discovery_rate)} false discovery rate`;
  if (check.verdict === "refuted") return `of which up to ${percent(check.false_discovery_rate)} may be false`;
  return `at q < ${data.falseDiscoveryRate}, a rate that the controls could not confirm`;
}

function showHitsAnswer(unit) {
  const [counts] = tables.counts;
  const strongest = hits.slice(0, 5).map(hit => courseOf(hit.treatment));
  const untested = counts.treatments - counts.tested;
  const notes = [
    courses.size > 0 &&
      `Each time is tested alone: ${whole(counts.hits)} of ${whole(counts.treatments)} tests are hits.`,
    hits.length > 0 && `Strongest: ${firstFew(strongest)}.`,
    counts.toxic > 0 && `${whole(counts.toxic)} toxic.`,
    counts.position > 0 && `${whole(counts.position)} may come from position on the plate.`,
    untested > 0 && `${counted(untested, unit)} could not be tested, for want of cells or of control wells.`,
  ];
  const screenedCourses = [...courses.values()].filter(([first]) => !isControl(first));
  const found =
    courses.size > 0
      ? `${counted(hits.length, "hit")} among ${counted(screenedCourses.length, "time course")}`
      : `${counted(counts.hits, "hit")} among ${counted(counts.treatments, unit)}`;
  const answer = counts.tested + counts.hits === 0 ? "Nothing could be tested" : `${found}, ${claim(tables.selfCheck)}`;
  byId("hits-answer").append(
    element("p", { className: "answer" }, answer),
    element("p", {}, notes.filter(Boolean).join(" ")),
    ...data.warnings
      .map(text => text.split("\n")[0])
      .filter(text => /control|pooled/.test(text))
      .map(text => element("pre", {}, `Take care: ${text}.`)),
  );
}

function hitColumns(unit) {
  const ifAny = (key, column) =>
    treatments.some(row => row[key] != null) ? [{ value: row => row[key], ...column }] : [];
  const timesOf = row => courses.get(courseOf(row.treatment));
  const hitTimes = row => timesOf(row).filter(own => own.is_hit).length;
  const ofCourses = [
    { title: "Hit at", value: row => `${hitTimes(row)} of ${counted(timesOf(row).length, "time")}`, order: hitTimes },
    { title: "Strongest at", value: row => timeOf(row.treatment) },
  ];
  return [
    { title: data.settings.treatment.join("/") || "plate/well", value: row => courseOf(row.treatment) },
    ...(courses.size > 0 ? ofCourses : []),
    ...(unit === "well" ? [{ title: "Contents", value: contents }] : []),
    { title: "Score", value: row => row.score, format: decimal },
    ...ifAny("effect_size", { title: "Effect", format: decimal }),
    ...ifAny("library_z", { title: "Library z", format: decimal }),
    { title: "q", value: row => row.q_value, format: qValue },
    ...(unit === "well"
      ? []
      : [
          { title: "Wells", value: row => row.wells ?? ownWells(row).length, format: whole },
          { title: "Agreeing", value: row => row.agreeing_wells, format: whole },
        ]),
    ...ifAny("reagents", {
      title: "Reagents",
      order: row => row.agreeing_reagents,
      value: row =>
        row.reagents && `${row.agreeing_reagents} of ${row.reagents}${row.is_confirmed ? ", confirmed" : ""}`,
    }),
    ...ifAny("relative_cells", {
      title: "Cells",
      value: row => row.relative_cells ?? d3.median(ownWells(row), well => well.relative_cells),
      format: percent,
    }),
    { title: "Remarks", value: remarks },
  ];
}

function showHits() {
  const unit = data.settings.treatment.length > 0 ? "treatment" : "well";
  const columns = hitColumns(unit);
  showHitsAnswer(unit);
  byId("hit-export").append(
    exportButton(
      "hits",
      [...columns, { title: "Moved", value: row => row.moved }, { title: "Take care", value: row => row.remark }],
      listed,
    ),
  );
  byId("hit-search").oninput = ({ target }) => amend({ search: target.value, treatment: null, page: null });

  const chosenKey = () => courseOf(chosenTreatment() ?? "");
  whenChanged(["search"], () => {
    byId("hit-search").value = view.search ?? "";
    const table = sortableTable("hits", columns, listed(), (line, row) => {
      clickable(line, () => go({ treatment: row.treatment, page: null }, "hit-detail"));
      line.key = courseOf(row.treatment);
      line.ariaSelected = line.key === chosenKey() ? "true" : null;
    });
    const none = view.search ? "No treatment matches." : "There are no hits. Search to see any treatment.";
    byId("hit-list").replaceChildren(listed().length > 0 ? table : none);
  });
  whenChanged(["search", "treatment"], () => markChosen("hit-list", chosenKey()));
  whenChanged(["search", "treatment", "readout"], showTreatment);
}
