// The plate heatmaps.
"use strict";

const PLATES_A_PAGE = 12;
const FORMATS = [
  [2, 3],
  [3, 4],
  [4, 6],
  [6, 8],
  [8, 12],
  [16, 24],
  [32, 48],
];
const MARKS = { negative: "−", positive: "+", excluded: "×" };
const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const NO_VALUE = "#c9ced3";

const plates = d3.groups(wells, well => well.plate).sort(([a], [b]) => inNaturalOrder(a, b));
const rowName = row => (row > 26 ? "A" : "") + String.fromCharCode(65 + ((row - 1) % 26));
const wellsByName = new Map(wells.map(well => [wellName(well), well]));
const pageOf = plate => Math.max(0, Math.floor(plates.findIndex(([name]) => name === plate) / PLATES_A_PAGE));

// Wells are picked by their place in the figure, so that a plate needs one listener and not hundreds.
function listenForWells(plot, own) {
  const indexOn = (scale, at) => scale.domain[Math.floor((at - scale.apply(scale.domain[0])) / scale.step)];
  plot.addEventListener("click", event => {
    const [across, down] = d3.pointer(event, plot);
    const well = own.find(
      well => well.well_column === indexOn(plot.scale("x"), across) && well.well_row === indexOn(plot.scale("y"), down),
    );
    if (well) go({ well: wellName(well), page: byId("page").value }, "well-detail");
  });
  plot.addEventListener("keydown", event => {
    if (!STEPS[event.key] && event.key !== "Enter") return;
    event.preventDefault();
    const current = own.find(well => wellName(well) === view.well);
    const next = current ? neighbour(own, current, STEPS[event.key] ?? [0, 0]) : own[0];
    if (next) amend({ well: wellName(next), page: byId("page").value });
  });
}

// The nearest of some wells that lies in a straight line from `well`, so many rows down and columns across at a step.
function neighbour(own, well, [down, across]) {
  const isThatWay = other =>
    Math.sign(other.well_row - well.well_row) === down && Math.sign(other.well_column - well.well_column) === across;
  const distance = other => Math.abs(other.well_row - well.well_row) + Math.abs(other.well_column - well.well_column);
  return d3.least(own.filter(isThatWay), distance);
}

function heatmap([plate, own], layer, color, when = "") {
  const [lastRow, lastColumn] = [d3.max(own, well => well.well_row), d3.max(own, well => well.well_column)];
  const [rows, columns] = FORMATS.find(([rows, columns]) => lastRow <= rows && lastColumn <= columns) ?? [
    lastRow,
    lastColumn,
  ];
  const [x, y, width] = ["well_column", "well_row", columns > 24 ? 620 : 410];
  const describe = well =>
    [
      `${plate} ${well.well}`,
      contentsOf(well) || (well.treatment ?? `${well.role} control`),
      well.cells != null && counted(well.cells, "cell"),
      `${layer.name}: ${layer.value(well) ?? "none"}`,
    ]
      .filter(Boolean)
      .join("\n");
  const chosen = chosenTreatment();
  const isColoured = well => layer.value(well) != null && well.cells !== 0;
  const ticks = count => d3.range(1, count + 1, columns > 24 ? 2 : 1);
  const options = {
    width,
    height: ((width - 50) * rows) / columns + 40,
    marginLeft: 44,
    marginRight: 6,
    marginTop: 34,
    marginBottom: 6,
    style: { fontSize: "9px" },
    x: { axis: "top", label: "Column", domain: d3.range(1, columns + 1), ticks: ticks(columns), tickSize: 0 },
    y: { label: "Row", domain: d3.range(1, rows + 1), ticks: ticks(rows), tickFormat: rowName, tickSize: 0 },
    color,
    marks: [
      Plot.cell(d3.cross(d3.range(1, columns + 1), d3.range(1, rows + 1)), {
        x: "0",
        y: "1",
        fill: "white",
        stroke: "#e0e4e8",
      }),
      Plot.cell(
        own.filter(well => !isColoured(well)),
        { x, y, fill: NO_VALUE, title: describe },
      ),
      Plot.cell(own.filter(isColoured), {
        x,
        y,
        fill: well => Math.max(layer.value(well), color.domain[0]),
        title: describe,
      }),
      Plot.text(
        own.filter(well => MARKS[well.role]),
        {
          x,
          y,
          text: well => MARKS[well.role],
          fontSize: 12,
          fontWeight: 700,
          fill: "black",
          stroke: "white",
          strokeWidth: 2,
          pointerEvents: "none",
        },
      ),
      Plot.dot(
        own.filter(well => well.treatment != null && well.treatment === chosen),
        {
          x,
          y,
          r: (0.7 * (width - 50)) / columns,
          stroke: ORANGE,
          strokeWidth: 2.5,
          pointerEvents: "none",
        },
      ),
      Plot.text(
        own.filter(well => setAsideOf.has(wellName(well))),
        {
          x,
          y,
          text: well => (isSetAside(well) ? "⊘" : "▪"),
          fontSize: 10,
          fill: "black",
          stroke: "white",
          strokeWidth: 2,
          pointerEvents: "none",
          ariaDescription: "set aside",
        },
      ),
      Plot.cell(
        own.filter(well => wellName(well) === view.well),
        { x, y, stroke: "black", strokeWidth: 3, pointerEvents: "none" },
      ),
    ],
  };
  const state = tables.plates.find(row => row.plate === plate)?.state;
  const title = `${plate}${state === "stale" ? " (from an earlier run)" : ""}${when}`;
  const figure = chart(title, options, { key: "shared", subject: layer.name });
  figure.id = `plate ${plate}${when}`;
  d3.select(figure.plot)
    .attr("id", `wells ${plate}${when}`)
    .attr("tabindex", 0)
    .attr("aria-label", `${title}. The arrow keys choose a well.`);
  listenForWells(figure.plot, own);
  return figure;
}

function figuresOf(plate, layer) {
  if (!layer.after) return [heatmap(plate, layer, layer.color)];
  if (plate[1].every(well => well.artefact_before == null)) return [];
  const patterns = tables.corrections
    .filter(row => row.plate === plate[0] && row.kind === "position")
    .map(row => row.description);
  const pair = [
    heatmap(plate, layer, layer.color, ", before"),
    heatmap(plate, { ...layer, value: layer.after }, layer.color, ", after"),
  ];
  return [
    element(
      "div",
      { className: "both" },
      element("div", { className: "grid" }, ...pair),
      note(`Corrected: ${patterns.join("; ")}.`),
    ),
  ];
}

// Says where the chosen treatment's wells are, with a way to those on other pages.
function ringed(page) {
  const own = wellsOf.get(chosenTreatment() ?? "") ?? [];
  const elsewhere = d3.groups(own, well => pageOf(well.plate)).filter(([other]) => other !== page);
  const links = elsewhere.flatMap(([other, some]) => [
    " ",
    link(`${counted(some.length, "well")} on ${firstFew([...new Set(some.map(well => well.plate))], 2)}`, {
      page: other,
    }),
  ]);
  return own.length === 0
    ? []
    : [` Ringed: ${chosenTreatment()}.`, ...(links.length > 0 ? [" On other pages:", ...links] : [])];
}

function drawPlates(isPrinting = false) {
  const layer = layerOnView();
  layer.color ??= { ...layer.scale(layer.value), clamp: true, label: layer.label };
  const inFocus = wellsByName.get(view.well) ?? wellsOf.get(chosenTreatment() ?? "")?.[0];
  const page = Number(view.page ?? pageOf(inFocus?.plate));
  [byId("layer").value, byId("page").value] = [layer.name, page];
  const shown = isPrinting ? plates : plates.slice(page * PLATES_A_PAGE, (page + 1) * PLATES_A_PAGE);
  const figures = shown.flatMap(plate => figuresOf(plate, layer));
  byId("scale").replaceChildren(Plot.legend({ color: layer.color, width: 320 }));
  byId("heatmaps").replaceChildren(...(figures.length > 0 ? figures : ["None of these plates was corrected."]));
  byId("marks").replaceChildren(
    "Click a well, or use the arrow keys on a plate. − negative control, + positive control, × excluded, ⊘ set aside, ▪ some fields set aside. " +
      "Grey: no cells or no value. White: not in the screen. Values beyond the scale take its end colour.",
    ...(isPrinting ? [] : ringed(page)),
  );
}

// A link to the heatmap that shows a plate's artefact: before and after, if it was corrected.
function plateLink(plate, text) {
  const own = plates.find(([name]) => name === plate)?.[1];
  const isCorrected = own?.some(well => well.artefact_before != null);
  const changes = { layer: isCorrected ? ARTEFACT : null, page: pageOf(plate) };
  return own && link(text, changes, `plate ${plate}${isCorrected ? ", before" : ""}`);
}

function showPlates() {
  byId("layer").append(...layers.map(layer => new Option(layer.name, layer.name)));
  const name = index => plates[Math.min(index, plates.length - 1)][0];
  const pages = d3.range(0, plates.length, PLATES_A_PAGE);
  byId("page").append(
    ...pages.map((first, page) => new Option(`${name(first)} to ${name(first + PLATES_A_PAGE - 1)}`, page)),
  );
  byId("page-label").hidden = pages.length < 2;
  byId("layer").onchange = byId("page").onchange = () => go({ layer: byId("layer").value, page: byId("page").value });
  whenChanged(["layer", "page", "treatment", "well", "search"], drawPlates);
  whenChanged(["well", "layer"], showWell);
  addEventListener("beforeprint", () => drawPlates(true));
  addEventListener("afterprint", () => drawPlates());
}
