// Replicate against replicate, and each kind of control from plate to plate.
"use strict";

const NEGATIVE = "Negative controls";
// Fewer pairs than this have no correlation worth giving.
const MIN_PAIRS = 5;
const MAX_PLATE_NAMES = 40;

const soundWells = wells.filter(well => well.role !== "excluded" && well.cells !== 0 && !isSetAside(well));
const hasValue = layer => well => layer.value(well) != null;

function kindOfControl(well) {
  if (well.role === "negative") return NEGATIVE;
  const isOne = well.role === "positive" || isControl(treatmentsByName.get(well.treatment) ?? {});
  return isOne ? courseOf(well.treatment ?? "Positive controls") : null;
}

function correlation(pairs) {
  const centred = axis => {
    const mean = d3.mean(pairs, pair => pair[axis]);
    return pairs.map(pair => pair[axis] - mean);
  };
  const product = (a, b) => d3.sum(a, (value, place) => value * b[place]);
  const x = centred("x");
  const y = centred("y");
  return product(x, y) / Math.sqrt(product(x, x) * product(y, y));
}

// Two wells of each treatment, or of each reagent, from different plates where it has them.
function replicatePairs(layer) {
  const measured = soundWells.filter(hasValue(layer));
  const reagent = annotations.find(key => key.slice(1).toLowerCase() === data.settings.reagent?.toLowerCase());
  const baselines = d3.rollup(
    measured.filter(well => well.role === "negative"),
    own => d3.median(own, layer.value),
    well => well.plate,
  );
  const change = well => layer.value(well) - (isInOwnUnits(layer) ? baselines.get(well.plate) : 0);
  const samples = measured.filter(well => well.treatment != null && !kindOfControl(well));
  const sets = d3.groups(samples, well => (reagent ? `${well.treatment}, ${well[reagent]}` : well.treatment));
  const pairs = sets
    .filter(([, own]) => own.length > 1)
    .map(([name, [first, ...others]]) => {
      const second = others.find(well => well.plate !== first.plate) ?? others[0];
      return { name, x: change(first), y: change(second), isHit: treatmentsByName.get(first.treatment)?.is_hit };
    });
  return pairs.filter(pair => Number.isFinite(pair.x + pair.y));
}

function replicateChart(layer) {
  const pairs = replicatePairs(layer);
  if (pairs.length === 0) return note("No treatment has two wells to compare.");
  const domain = d3.extent(pairs.flatMap(pair => [pair.x, pair.y]));
  const dots = isHit =>
    Plot.dot(
      thinned(
        pairs.filter(pair => Boolean(pair.isHit) === isHit),
        pair => pair.x,
        pair => pair.y,
      ),
      { x: "x", y: "y", r: 2.5, fill: () => (isHit ? "Hit" : "Not a hit"), fillOpacity: 0.8, title: "name" },
    );
  const unit = isInOwnUnits(layer) ? ", less its plate’s controls" : "";
  const options = {
    width: 420,
    height: 400,
    marginLeft: 60,
    marginBottom: 36,
    x: { label: `First replicate${unit}`, domain, nice: true, ticks: 5 },
    y: { label: `Second replicate${unit}`, domain, nice: true, ticks: 5 },
    color: { domain: ["Hit", "Not a hit"], range: [BLUE, GREY] },
    marks: [
      Plot.line(domain, { x: end => end, y: end => end, stroke: GREY, strokeDasharray: "3 3" }),
      dots(false),
      dots(true),
    ],
  };
  const r = pairs.length >= MIN_PAIRS ? correlation(pairs) : NaN;
  const title = `Replicates: ${counted(pairs.length, "pair")}${Number.isFinite(r) ? `, r = ${decimal(r)}` : ""}`;
  return chart(title, options, { key: "own", subject: layer.name });
}

function controlsChart(layer) {
  const controls = soundWells.filter(hasValue(layer)).filter(kindOfControl);
  const allKinds = d3.groupSort(controls, own => (own[0].role === "negative" ? -Infinity : -own.length), kindOfControl);
  const kinds = allKinds.slice(0, PALETTE.length);
  const names = plates.map(([name]) => name);
  const rows = d3
    .flatGroup(controls, kindOfControl, well => well.plate)
    .filter(([kind]) => kinds.includes(kind))
    .map(([kind, plate, own]) => {
      const [low, value, high] = [0.25, 0.5, 0.75].map(share => d3.quantile(own, share, layer.value));
      return { kind, plate, low, value, high };
    })
    .sort((a, b) => inNaturalOrder(a.plate, b.plate));
  const options = {
    width: 720,
    height: 400,
    marginLeft: 60,
    marginBottom: 80,
    x: {
      type: "point",
      domain: names,
      label: null,
      ticks: names.filter((_, place) => place % Math.ceil(names.length / MAX_PLATE_NAMES) === 0),
      tickRotate: -45,
    },
    y: { label: isInOwnUnits(layer) ? layer.name : layer.label, grid: true, nice: true },
    color: { domain: kinds, range: PALETTE },
    marks: [
      Plot.ruleX(rows, { x: "plate", y1: "low", y2: "high", stroke: "kind" }),
      Plot.line(rows, { x: "plate", y: "value", stroke: "kind", strokeWidth: 1, strokeOpacity: 0.4 }),
      Plot.dot(rows, { x: "plate", y: "value", fill: "kind", title: row => `${row.kind}, ${row.plate}: ${row.value}` }),
    ],
  };
  const which =
    allKinds.length > kinds.length
      ? `The ${kinds.length} commonest of ${allKinds.length} kinds of control`
      : "Controls";
  return chart(`${which} from plate to plate`, options, { key: "own", subject: layer.name });
}

function showReplicates() {
  const measures = layers.filter(layer => layer.name !== ARTEFACT);
  const leading =
    measures.find(layer => layer.name === `Readout ${readoutNames[0]}`) ??
    measures.find(layer => ["value", "feature"].includes(layer.kind)) ??
    measures[0];
  byId("measure").append(...measures.map(layer => new Option(layer.name, layer.name)));
  byId("measure").onchange = ({ target }) => go({ measure: target.value });
  whenChanged(["measure"], () => {
    const layer = measures.find(layer => layer.name === view.measure) ?? leading;
    byId("measure").value = layer.name;
    byId("replicate-plots").replaceChildren(replicateChart(layer), controlsChart(layer));
  });
}
