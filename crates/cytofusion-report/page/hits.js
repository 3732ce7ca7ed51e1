// The hit list, and the chosen hit's cells beside the controls'.
"use strict";

const binsOf = d3.group(tables.bins, row => row.treatment, row => row.feature);
const wellsOf = d3.group(wells, well => well.treatment);
const contents = hit => wellsOf.get(hit.treatment)?.[0].contents;
const qValue = value => (value >= 0.001 ? value.toFixed(3) : value >= 1e-9 ? value.toExponential(1) : "< 1e-9");
const remarks = hit => [hit.is_toxic && "toxic", hit.possible_position_effect ? "position?" : hit.remark && "take care"].filter(Boolean).join(", ");

function distribution(hit, feature, bins) {
  const bars = bins.flatMap(row => [
    { bin: row.bin, cells: "Controls", percent: row.control_percent },
    { bin: row.bin, cells: "This hit", percent: row.percent },
  ]);
  const plot = Plot.plot({
    width: 290, height: 165, marginLeft: 36, marginBottom: 34,
    fx: { label: "Bin, from lowest to highest values", axis: "bottom", ticks: bins.map(row => row.bin).filter((_, index) => index % Math.ceil(bins.length / 12) === 0) },
    x: { axis: null },
    y: { label: "% of cells", grid: true, nice: true, ticks: 4 },
    color: { domain: ["Controls", "This hit"], range: [GREY, BLUE] },
    marks: [
      Plot.barY(bars, { fx: "bin", x: "cells", y: "percent", fill: "cells", title: bar => `${bar.cells}, bin ${bar.bin}: ${bar.percent}%` }),
      Plot.ruleY([0]),
    ],
  });
  const change = hit.moved.split("; ").find(moved => moved.startsWith(`${feature} `))?.slice(feature.length + 1);
  return element("figure", {}, element("h4", {}, change ? `${feature}: ${change}` : feature), plot);
}

function choose(hit, line) {
  document.querySelectorAll("#hit-list [aria-selected]").forEach(other => (other.ariaSelected = null));
  line.ariaSelected = "true";
  const places = (wellsOf.get(hit.treatment) ?? []).map(well => `${well.plate} ${well.well}`);
  const plots = Array.from(binsOf.get(hit.treatment) ?? [], ([feature, bins]) => distribution(hit, feature, bins));
  const notes = [
    places.length > 0 && `Wells: ${firstFew(places, 8)}.`,
    hit.is_toxic && "Toxic: most of its wells have under half the controls’ cells.",
    hit.remark ? `Take care: ${hit.remark}.` : hit.possible_position_effect && "Position on the plate may be the cause.",
    plots.length > 0 && "Bins are cut at the percentiles of the controls. The outermost hold 3% of them, unless values tie.",
    plots.length === 0 && (hit.moved ? `Moved: ${hit.moved}.` : "No feature changed significantly in the cells that remain."),
  ];
  byId("hit-detail").replaceChildren(
    element("h3", {}, hit.treatment),
    element("p", { className: "note" }, notes.filter(Boolean).join(" ")),
    plots.length > 0 ? Plot.legend({ color: { domain: ["Controls", "This hit"], range: [GREY, BLUE] } }) : "",
    element("div", { className: "grid" }, ...plots),
  );
  chosenTreatment = hit.treatment;
}

// The false discovery rate is claimed only as far as the mock treatments bear it out.
function claim([check]) {
  if (check.verdict === "borne out") return `at a ${percent(check.false_discovery_rate)} false discovery rate`;
  if (check.verdict === "refuted") return `of which up to ${percent(check.false_discovery_rate)} may be false`;
  return `at q < ${data.falseDiscoveryRate}, a rate that the controls could not confirm`;
}

function showHits() {
  const [{ treatments, hits, tested, toxic, position }] = tables.counts;
  const unit = data.settings.treatment.length > 0 ? "treatment" : "well";
  const notes = [
    hits > 0 && `Strongest: ${firstFew(tables.hits.slice(0, 5).map(hit => hit.treatment))}.`,
    toxic > 0 && `${whole(toxic)} toxic.`,
    position > 0 && `${whole(position)} may come from position on the plate.`,
    tested < treatments && `${counted(treatments - tested, unit)} could not be tested, for want of cells or of control wells.`,
  ];
  byId("hits-answer").append(
    element("p", { className: "answer" }, `${counted(hits, "hit")} among ${counted(treatments, unit)}, ${claim(tables.selfCheck)}`),
    element("p", {}, notes.filter(Boolean).join(" ")),
    ...data.warnings.map(text => text.split("\n")[0]).filter(text => /control|pooled/.test(text)).map(text => element("pre", {}, `Take care: ${text}.`)),
  );

  const columns = [
    { title: data.settings.treatment.join("/") || "plate/well", value: hit => hit.treatment },
    ...(unit === "well" ? [{ title: "Contents", value: contents }] : []),
    { title: "Score", value: hit => hit.score, format: decimal },
    ...(tables.hits.some(hit => hit.effect_size != null) ? [{ title: "Effect", value: hit => hit.effect_size, format: decimal }] : []),
    { title: "q", value: hit => hit.q_value, format: qValue },
    ...(unit === "well" ? [] : [
      { title: "Wells", value: hit => hit.wells, format: whole },
      { title: "Agreeing", value: hit => hit.agreeing_wells, format: whole },
    ]),
    { title: "Cells", value: hit => hit.relative_cells, format: percent },
    { title: "Remarks", value: remarks },
  ];
  const lines = [];
  const table = sortableTable(columns, tables.hits, (line, hit) => {
    line.tabIndex = 0;
    line.onclick = () => (choose(hit, line), drawPlates());
    line.onkeydown = event => event.key === "Enter" && line.click();
    lines.push([line, `${hit.treatment} ${contents(hit) ?? ""} ${remarks(hit)} ${hit.moved ?? ""}`.toLowerCase()]);
  });
  byId("hit-list").append(hits > 0 ? table : "There are no hits.");
  byId("hit-search").oninput = ({ target }) => lines.forEach(([line, text]) => (line.hidden = !text.includes(target.value.trim().toLowerCase())));
  if (hits > 0) choose(tables.hits[0], lines[0][0]);
}
