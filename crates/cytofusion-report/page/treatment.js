// The chosen treatment: its pictures, its features beside the controls', and its wells.
"use strict";

const binsOf = d3.group(
  tables.bins,
  row => row.treatment,
  row => row.feature,
);

const BAR_COLOURS = { domain: ["Controls", "This treatment"], range: [GREY, BLUE] };

// A tied value has a bin to itself, which ends at the next number. After 0, that is too small to write.
const SMALLEST = 1e-300;

// The values that a bin holds, in the feature's own units. `before` is the bin beneath it.
function binName({ bin, lower, upper }, before) {
  if (lower == null && upper == null) return `bin ${bin}`;
  const value = end => (Math.abs(end) < SMALLEST ? "0" : d3.format(Math.abs(end) >= 1e5 ? ".4~s" : ",.4~g")(end));
  const isTied = own => own?.lower != null && own.upper != null && value(own.lower) === value(own.upper);
  if (lower == null) return `up to ${value(upper)}`;
  if (upper == null) return `${isTied(before) ? "over" : "from"} ${value(lower)}`;
  return isTied({ lower, upper }) ? value(lower) : `${value(lower)} to ${value(upper)}`;
}

function distribution(hit, feature, bins) {
  const names = new Map(bins.map((row, place) => [row.bin, binName(row, bins[place - 1])]));
  const bars = bins.flatMap(row => [
    { bin: row.bin, cells: "Controls", percent: row.control_percent },
    { bin: row.bin, cells: "This treatment", percent: row.percent },
  ]);
  const options = {
    width: 290,
    height: 220,
    marginLeft: 40,
    marginRight: 4,
    marginBottom: 84,
    fx: {
      label: null,
      axis: "bottom",
      ticks: bins.map(row => row.bin).filter((_, index) => index % Math.ceil(bins.length / 12) === 0),
      tickFormat: bin => names.get(bin),
      tickRotate: -45,
    },
    x: { axis: null },
    y: { label: "% of cells", grid: true, nice: true, ticks: 4 },
    color: BAR_COLOURS,
    marks: [
      Plot.barY(bars, {
        fx: "bin",
        x: "cells",
        y: "percent",
        fill: "cells",
        title: bar => `${bar.cells}, ${names.get(bar.bin)}: ${bar.percent}%`,
      }),
      Plot.ruleY([0]),
    ],
  };
  const change = hit.moved
    .split("; ")
    .find(moved => moved.startsWith(`${feature} `))
    ?.slice(feature.length + 1);
  return chart(change ? `${feature}: ${change}` : feature, options, { key: "shared", subject: hit.treatment });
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
  if (!hit.moved)
    return [note(hit.is_toxic && !isSignificant(hit) && "No feature changed significantly in the cells that remain.")];
  const moved = hit.moved.split("; ");
  const bins = binsOf.get(hit.treatment) ?? new Map();
  const unplotted = moved.slice(bins.size);
  return [
    note(
      `The ${moved.length > 1 ? counted(moved.length, "feature") : "feature"} that moved most; others may have moved too.`,
      bins.size > 0 &&
        "Values are cut at the percentiles of each plate’s controls, and the labels give the median plate’s. The outermost bins hold 3% of the controls, unless values tie.",
      unplotted.length > 0 && `${data.hasCells ? "Not drawn: " : ""}${unplotted.join("; ")}.`,
    ),
    bins.size > 0 ? Plot.legend({ color: BAR_COLOURS }) : "",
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
  return own.length > 0 ? element("div", { className: "scroll short" }, sortableTable("wells", columns, own)) : "";
}

// Each siRNA or guide of a gene, with its own result.
function reagentsTable(treatment) {
  const own = reagentsOf.get(treatment.treatment) ?? [];
  if (own.length === 0) return "";
  const readout = chosenReadout();
  const rows = tables.reagentReadouts.filter(row => row.treatment === treatment.treatment && row.readout === readout);
  const ofReadout = reagent => rows.find(row => row.reagent === reagent.reagent);
  const columns = [
    { title: "Reagent", value: row => row.reagent },
    { title: "Effect", value: row => row.effect_size, format: decimal },
    { title: "q", value: row => row.q_value, format: qValue, flagged: (_, row) => isSignificant(row) },
    { title: "Agrees", value: row => (row.agrees ? "yes" : "no") },
    { title: "Cells", value: row => row.relative_cells, format: percent },
    { title: `${readout}, % of control`, value: row => ofReadout(row)?.percent_of_control, format: whole },
    {
      title: "Its q",
      value: row => ofReadout(row)?.q_value,
      format: qValue,
      flagged: (_, row) => isSignificant(ofReadout(row)),
    },
  ];
  return element("div", { className: "scroll reagents" }, sortableTable("reagents", withValues(columns, own), own));
}

function verdictOn(treatment) {
  const figures =
    treatment.q_value == null ? "" : `: score ${decimal(treatment.score)}, q ${qValue(treatment.q_value)}`;
  if (treatment.is_hit) return `A hit${figures}.`;
  if (treatment.q_value == null) return "It could not be tested, for want of cells or of control wells.";
  if (isControl(treatment)) {
    const differs = isSignificant(treatment) ? "differs" : "does not differ significantly";
    return `A ${treatment.is_positive_control ? "positive " : ""}control, which ${differs} from the negative controls${figures}.`;
  }
  const own = reagentsOf.get(treatment.treatment) ?? [];
  const active = own.filter(reagent => reagent.is_hit).length;
  const offTarget = ` ${whole(active)} of its ${counted(own.length, "reagent")} changed the cells, but no two agree better than those of different genes do, so that may be off target.`;
  return `Not a hit${figures}.${active > 0 ? offTarget : ""}`;
}

// A paragraph of links after a heading, or nothing if there are none.
const linksTo = (heading, links) =>
  links.length === 0 ? "" : element("p", {}, heading, ...links.flatMap((one, place) => [place ? ", " : " ", one]));

function showTreatment() {
  const name = chosenTreatment();
  const treatment = treatmentsByName.get(name);
  if (!treatment) return byId("hit-detail").replaceChildren(name == null ? "" : unknown("treatment", name));
  const readouts = tables.readouts.filter(row => row.treatment === name);
  const readoutColumns = [{ title: "Readout", value: row => row.readout }, ...READOUT_COLUMNS];
  const href = addressOf({ treatment: name });
  const address = element("a", { href, className: "permalink" }, "Link to this treatment");
  byId("hit-detail").replaceChildren(
    element("h3", {}, name),
    element("p", {}, `${verdictOn(treatment)} `, address),
    note(
      treatment.is_toxic && "Toxic: most of its wells have under half the controls’ cells.",
      treatment.remark
        ? `Take care: ${treatment.remark}.`
        : treatment.possible_position_effect && "Position on the plate may be the cause.",
    ),
    linksTo("At other times:", otherTimeLinks(name)),
    linksTo("Its curves:", curveLinks(name)),
    linksTo("Most like it:", similarLinks(name)),
    reagentsTable(treatment),
    ...picturesOf(treatment),
    wellsTable(treatment),
    readouts.length > 0
      ? element("div", { className: "scroll" }, sortableTable("own readouts", readoutColumns, readouts))
      : "",
    ...featuresOf(treatment),
  );
}
