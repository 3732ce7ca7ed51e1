// The chosen treatment: its pictures, its features beside the controls', and its wells.
"use strict";

const binsOf = d3.group(
  tables.bins,
  row => row.treatment,
  row => row.feature,
);

function distribution(hit, feature, bins) {
  const bars = bins.flatMap(row => [
    { bin: row.bin, cells: "Controls", percent: row.control_percent },
    { bin: row.bin, cells: "This hit", percent: row.percent },
  ]);
  const plot = Plot.plot({
    width: 290,
    height: 165,
    marginLeft: 36,
    marginBottom: 34,
    fx: {
      label: "Bin, from lowest to highest values",
      axis: "bottom",
      ticks: bins.map(row => row.bin).filter((_, index) => index % Math.ceil(bins.length / 12) === 0),
    },
    x: { axis: null },
    y: { label: "% of cells", grid: true, nice: true, ticks: 4 },
    color: { domain: ["Controls", "This hit"], range: [GREY, BLUE] },
    marks: [
      Plot.barY(bars, {
        fx: "bin",
        x: "cells",
        y: "percent",
        fill: "cells",
        title: bar => `${bar.cells}, bin ${bar.bin}: ${bar.percent}%`,
      }),
      Plot.ruleY([0]),
    ],
  });
  const change = hit.moved
    .split("; ")
    .find(moved => moved.startsWith(`${feature} `))
    ?.slice(feature.length + 1);
  return element("figure", {}, element("h4", {}, change ? `${feature}: ${change}` : feature), plot);
}

function picturesOf(treatment) {
  const own = data.pictures?.hits.find(hit => hit.treatment === treatment.treatment);
  if (!own) return [];
  const row = (title, pictures) => [
    element("h4", {}, title),
    element(
      "div",
      { className: "cells" },
      ...pictures.map(png => element("img", { src: `data:image/png;base64,${png}`, alt: title })),
    ),
  ];
  const channels = data.pictures.channels.map(({ name, colour, range }) => `${name} ${range ? colour : "missing"}`);
  return [
    ...row("Cells from its most changed tenth", own.changed),
    ...row("Ordinary control cells", own.usual),
    note(`All from ${own.plate}, at one contrast: ${channels.join(", ")}.`),
  ];
}

function featuresOf(hit) {
  if (!hit.moved) return [note(hit.isHit && "No feature changed significantly in the cells that remain.")];
  const [moved, bins] = [hit.moved.split("; "), binsOf.get(hit.treatment) ?? new Map()];
  const unplotted = moved.slice(bins.size);
  return [
    note(
      `The ${moved.length > 1 ? counted(moved.length, "feature") : "feature"} that moved most; others may have moved too.`,
      bins.size > 0 &&
        "Bins are cut at the percentiles of the controls. The outermost hold 3% of them, unless values tie; bins that ties leave empty are left out.",
      unplotted.length > 0 && `${data.hasCells ? "Not drawn: " : ""}${unplotted.join("; ")}.`,
    ),
    bins.size > 0 ? Plot.legend({ color: { domain: ["Controls", "This hit"], range: [GREY, BLUE] } }) : "",
    element("div", { className: "grid" }, ...Array.from(bins, ([feature, own]) => distribution(hit, feature, own))),
  ];
}

function wellsTable(treatment) {
  const own = wellsOf.get(treatment.treatment) ?? [];
  const columns = [
    { title: "Well", value: wellName, link: wellLink },
    { title: "Its own score", value: well => well.score, format: decimal },
    { title: "Cells", value: well => well.cells, format: whole },
    ...(own.some(well => setAsideOf.has(wellName(well)))
      ? [{ title: "Set aside", value: well => setAsideReasons(well).join(" ") }]
      : []),
  ];
  return own.length > 0 ? element("div", { className: "scroll short" }, sortableTable(columns, own.slice(0, 500))) : "";
}

function verdictOn(treatment) {
  const figures =
    treatment.q_value == null ? "" : `: score ${decimal(treatment.score)}, q ${qValue(treatment.q_value)}`;
  if (treatment.isHit) return `A hit${figures}.`;
  return treatment.q_value == null
    ? "It could not be tested, for want of cells or of control wells."
    : `Not a hit${figures}.`;
}

function showTreatment() {
  const treatment = treatmentsByName.get(chosenTreatment());
  if (!treatment) return byId("hit-detail").replaceChildren();
  const readouts = tables.readouts.filter(row => row.treatment === treatment.treatment);
  const address = element(
    "a",
    { href: addressOf({ treatment: treatment.treatment }), className: "permalink" },
    "Link to this treatment",
  );
  byId("hit-detail").replaceChildren(
    element("h3", {}, treatment.treatment),
    element("p", {}, `${verdictOn(treatment)} `, address),
    note(
      treatment.is_toxic && "Toxic: most of its wells have under half the controls’ cells.",
      treatment.remark
        ? `Take care: ${treatment.remark}.`
        : treatment.possible_position_effect && "Position on the plate may be the cause.",
    ),
    ...picturesOf(treatment),
    wellsTable(treatment),
    readouts.length > 0
      ? element(
          "div",
          { className: "scroll" },
          sortableTable([{ title: "Readout", value: row => row.readout }, ...READOUT_COLUMNS()], readouts),
        )
      : "",
    ...featuresOf(treatment),
  );
}
