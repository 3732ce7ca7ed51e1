// The hit list, in which any treatment can be found.
"use strict";

const MAX_OTHERS_LISTED = 200;

for (const hit of tables.hits) hit.isHit = true;
const treatmentsByName = new Map([...tables.hits, ...tables.others].map(row => [row.treatment, row]));
const ownWells = row => wellsOf.get(row.treatment) ?? [];
const contents = row =>
  ownWells(row)
    .slice(0, 1)
    .flatMap(well => filled(well).map(key => well[key]))
    .join(", ");
const remarks = row =>
  [
    !row.isHit && "not a hit",
    row.is_positive_control && "positive control",
    row.is_toxic && "toxic",
    row.possible_position_effect ? "position?" : row.remark && "take care",
  ]
    .filter(Boolean)
    .join(", ");

// The hits, or with a search all the treatments that it finds. One with just that name comes first.
function listed() {
  const sought = (view.search ?? "").trim().toLowerCase();
  if (!sought) return tables.hits;
  const matches = row => {
    row.text ??= `${row.treatment} ${contents(row)} ${remarks(row)} ${row.moved ?? ""}`.toLowerCase();
    return row.text.includes(sought);
  };
  const found = [...tables.hits, ...tables.others].filter(matches);
  return found.toSorted((a, b) => (b.treatment.toLowerCase() === sought) - (a.treatment.toLowerCase() === sought));
}

const chosenTreatment = () => (treatmentsByName.has(view.treatment) ? view.treatment : listed()[0]?.treatment);

// The false discovery rate is claimed only as far as the mock treatments bear it out.
function claim([check]) {
  if (check.verdict === "borne out") return `at a ${percent(check.false_discovery_rate)} false discovery rate`;
  if (check.verdict === "refuted") return `of which up to ${percent(check.false_discovery_rate)} may be false`;
  return `at q < ${data.falseDiscoveryRate}, a rate that the controls could not confirm`;
}

function showHitsAnswer(unit) {
  const [{ treatments, hits, tested, toxic, position }] = tables.counts;
  const notes = [
    hits > 0 &&
      `Strongest: ${firstFew(
        tables.hits
          .filter(hit => !hit.is_positive_control)
          .slice(0, 5)
          .map(hit => hit.treatment),
      )}.`,
    toxic > 0 && `${whole(toxic)} toxic.`,
    position > 0 && `${whole(position)} may come from position on the plate.`,
    tested < treatments &&
      `${counted(treatments - tested, unit)} could not be tested, for want of cells or of control wells.`,
  ];
  const answer =
    tested + hits === 0
      ? "Nothing could be tested"
      : `${counted(hits, "hit")} among ${counted(treatments, unit)}, ${claim(tables.selfCheck)}`;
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
    tables.hits.some(hit => hit[key] != null) ? [{ value: row => row[key], ...column }] : [];
  return [
    { title: data.settings.treatment.join("/") || "plate/well", value: row => row.treatment },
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
  let lines = [];
  showHitsAnswer(unit);
  byId("hit-export").append(
    exportButton(
      "hits",
      [...columns, { title: "Moved", value: row => row.moved }, { title: "Take care", value: row => row.remark }],
      listed,
    ),
  );
  byId("hit-search").oninput = ({ target }) => amend({ search: target.value, treatment: null, page: null });

  whenChanged(["search"], () => {
    const [all, most] = [listed(), tables.hits.length + MAX_OTHERS_LISTED];
    byId("hit-search").value = view.search ?? "";
    lines = [];
    const table = sortableTable(columns, all.slice(0, most), (line, row) => {
      clickable(line, () => go({ treatment: row.treatment, page: null }, "hit-detail"));
      lines.push([line, row.treatment]);
    });
    const none = view.search ? "No treatment matches." : "There are no hits. Search to see any treatment.";
    byId("hit-list").replaceChildren(
      all.length > 0 ? table : none,
      note(all.length > most && `${whole(all.length - most)} more match.`),
    );
  });
  whenChanged(["search", "treatment"], () => {
    const chosen = chosenTreatment();
    for (const [line, name] of lines) line.ariaSelected = name === chosen ? "true" : null;
    showTreatment();
  });
}
