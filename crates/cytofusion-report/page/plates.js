// The plate heatmaps.
"use strict";

const PLATES_A_PAGE = 12;
const FORMATS = [[2, 3], [3, 4], [4, 6], [6, 8], [8, 12], [16, 24], [32, 48]];
const MARKS = { negative: "−", positive: "+", excluded: "×" };
const NO_VALUE = "#c9ced3";

const plates = d3.groups(wells, well => well.plate);
const rowName = row => (row > 26 ? "A" : "") + String.fromCharCode(65 + ((row - 1) % 26));
let chosenTreatment = null;

// One scale for all plates, which a few extreme wells do not stretch.
const reach = (value, share) => d3.quantile(wells, share, well => value(well) ?? NaN);

const layers = [
  {
    name: "Hit score",
    value: well => well.score,
    scale: value => ({ type: "log", scheme: "viridis", domain: [1, Math.max(4, reach(value, 0.99) || 0)], ticks: 4, tickFormat: "~g" }),
    label: "Hit score (about 1 is unchanged)",
  },
  {
    name: "Cell count",
    value: well => well.cells,
    scale: value => ({ type: "linear", scheme: "viridis", domain: [0, Math.max(1, reach(value, 0.995))] }),
    label: "Cells in the well",
  },
  ...data.maps.layers.map(({ kind, name, values }) => ({
    name: kind === "feature" ? name : `Enrichment of ${name}`,
    value: well => values[well.index],
    scale(value) {
      const end = Math.max(3, reach(well => (value(well) == null ? null : Math.abs(value(well))), 0.98) || 0);
      return { type: "linear", scheme: "BuRd", domain: [-end, end] };
    },
    label: kind === "feature" ? "Well mean, in control SDs" : "Enrichment (log₁₀ odds)",
  })),
];

function heatmap([plate, own], layer, color) {
  const [lastRow, lastColumn] = [d3.max(own, well => well.well_row), d3.max(own, well => well.well_column)];
  const [rows, columns] = FORMATS.find(([rows, columns]) => lastRow <= rows && lastColumn <= columns) ?? [lastRow, lastColumn];
  const [x, y, width] = ["well_column", "well_row", columns > 24 ? 620 : 410];
  const describe = well =>
    [`${plate} ${well.well}`, well.contents || (well.treatment ?? `${well.role} control`), counted(well.cells, "cell"), `${layer.name}: ${layer.value(well) ?? "none"}`].join("\n");
  const isColoured = well => layer.value(well) != null && well.cells > 0;
  const ticks = count => d3.range(1, count + 1, columns > 24 ? 2 : 1);
  const plot = Plot.plot({
    width,
    height: ((width - 50) * rows) / columns + 40,
    marginLeft: 44, marginRight: 6, marginTop: 34, marginBottom: 6,
    style: { fontSize: "9px" },
    x: { axis: "top", label: "Column", domain: d3.range(1, columns + 1), ticks: ticks(columns), tickSize: 0 },
    y: { label: "Row", domain: d3.range(1, rows + 1), ticks: ticks(rows), tickFormat: rowName, tickSize: 0 },
    color,
    marks: [
      Plot.cell(d3.cross(d3.range(1, columns + 1), d3.range(1, rows + 1)), { x: "0", y: "1", fill: "white", stroke: "#e0e4e8" }),
      Plot.cell(own.filter(well => !isColoured(well)), { x, y, fill: NO_VALUE, title: describe }),
      Plot.cell(own.filter(isColoured), { x, y, fill: well => Math.max(layer.value(well), color.domain[0]), title: describe }),
      Plot.text(own.filter(well => MARKS[well.role]), {
        x, y, text: well => MARKS[well.role], fontSize: 12, fontWeight: 700, fill: "black", stroke: "white", strokeWidth: 2, pointerEvents: "none",
      }),
      Plot.dot(own.filter(well => well.treatment != null && well.treatment === chosenTreatment), {
        x, y, r: (0.7 * (width - 50)) / columns, stroke: ORANGE, strokeWidth: 2.5, pointerEvents: "none",
      }),
    ],
  });
  const state = tables.plates.find(row => row.plate === plate)?.state;
  return element("figure", {}, element("h4", {}, state === "stale" ? `${plate} (from an earlier run)` : plate), plot);
}

function drawPlates() {
  const layer = layers[byId("layer").value];
  layer.color ??= { ...layer.scale(layer.value), clamp: true, label: layer.label };
  const first = Number(byId("page").value);
  byId("scale").replaceChildren(Plot.legend({ color: layer.color, width: 320 }));
  byId("heatmaps").replaceChildren(...plates.slice(first, first + PLATES_A_PAGE).map(plate => heatmap(plate, layer, layer.color)));
  byId("marks").textContent =
    "− negative control, + positive control, × excluded. Grey: no cells or no value. White: not in the screen. " +
    `Values beyond the scale take its end colour.${chosenTreatment == null ? "" : ` Ringed: ${chosenTreatment}.`}`;
}

function showPlates() {
  byId("layer").append(...layers.map((layer, index) => new Option(layer.name, index)));
  const name = index => plates[Math.min(index, plates.length - 1)][0];
  const pages = d3.range(0, plates.length, PLATES_A_PAGE);
  byId("page").append(...pages.map(first => new Option(`${name(first)} to ${name(first + PLATES_A_PAGE - 1)}`, first)));
  byId("page-label").hidden = pages.length < 2;
  byId("layer").onchange = byId("page").onchange = drawPlates;
  drawPlates();
}
