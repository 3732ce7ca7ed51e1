// Whether the plates worked, and which features can be trusted.
"use strict";

const STABLE = 0.9;

function showQuality() {
  const measures = d3.rollup(tables.quality, rows => Object.fromEntries(rows.map(row => [row.measure, row.value])), row => row.plate);
  measures.forEach(plate => (plate.empty_share = plate.empty_wells / plate.wells || 0));
  const usualCells = d3.median(measures.values(), plate => plate.control_median_cells);
  const pattern = where => ({
    measure: `${where}_effect`, title: `${where[0].toUpperCase()}${where.slice(1)} effect`, format: percent,
    flagged: share => share > 0.2, fault: `${where} effect`,
  });
  const columns = [
    { measure: "cells", title: "Cells", format: whole },
    { measure: "empty_share", title: "Empty wells", format: d3.format(".1~%"), flagged: share => share > 0.1, fault: "many empty wells" },
    { measure: "control_wells", title: "Control wells", format: whole },
    { measure: "control_median_cells", title: "Cells per control", format: whole, flagged: cells => cells < usualCells / 2, fault: "few cells" },
    { measure: "control_cells_cv", title: "Their CV", format: percent, flagged: cv => cv > 0.4, fault: "uneven controls" },
    { measure: "z_prime", title: "Z′", format: decimal, flagged: z => z < 0, fault: "Z′ below 0" },
    { measure: "ssmd", title: "SSMD", format: decimal },
    ...["edge", "row", "column"].map(pattern),
    { measure: "replicate_agreement", title: "Replicates agree", format: decimal, flagged: cosine => cosine < 0.2, fault: "unlike its replicates" },
  ]
    .map(column => ({ ...column, value: row => measures.get(row.plate)?.[column.measure] }))
    .filter(column => tables.plates.some(row => column.value(row) != null));
  const keys = [{ title: "Plate", value: row => row.plate }, { title: "State", value: row => row.state, flagged: state => !["done", "archived"].includes(state) }];
  byId("quality-table").append(sortableTable([...keys, ...columns], tables.plates));
  byId("quality-rules").textContent =
    "An effect is the share of features that depend on that position; 1% do by chance. Replicates agree at 1, and not at all at 0. " +
    "Shaded, as rules of thumb: over 10% of wells empty, under half the usual cells per control, a CV over 40%, Z′ below 0, an effect over 20%, agreement under 0.2.";

  const states = { failed: "failed", stale: "shown from an earlier run", waiting: "still arriving" };
  const faults = row => [states[row.state], ...columns.filter(column => column.value(row) != null && column.flagged?.(column.value(row))).map(column => column.fault)].filter(Boolean);
  const doubtful = tables.plates.filter(row => faults(row).length > 0);
  const problems = data.warnings.length + tables.files.length;
  const all = counted(tables.plates.length, "plate");
  const verdict = doubtful.length > 0 ? `${whole(doubtful.length)} of ${all} ${doubtful.length === 1 ? "needs" : "need"} a look` : `Yes: nothing stands out on ${all}`;
  const zPrime = d3.median(measures.values(), plate => plate.z_prime);
  byId("plates-answer").append(
    element("p", { className: "answer" }, verdict),
    element("p", {},
      doubtful.length > 0 ? `${firstFew(doubtful.map(row => `${row.plate} (${faults(row).join(", ")})`), 4)}. ` : "",
      zPrime == null ? "No positive controls were named, so there is no Z′. " : `The median Z′ is ${decimal(zPrime)}. `,
      element("a", { href: "#quality" }, "Plate quality"),
      ...(problems > 0 ? [" · ", element("a", { href: "#problems" }, counted(problems, "warning"))] : []),
    ),
  );
}

function showFeatures() {
  const tested = tables.stability.filter(feature => feature.stable_fraction != null);
  const kept = threshold => d3.sum(tested, feature => feature.stable_fraction >= threshold);
  const untested = tables.stability.length - tested.length;
  byId("features-answer").textContent =
    `${whole(kept(STABLE))} of ${counted(tested.length, "feature")} are stable: at least ${percent(STABLE)} of the control wells look like the other controls. ` +
    `Noisy features count for less in the hit score.${untested > 0 ? ` ${whole(untested)} more cannot be tested, being constant, tied or empty.` : ""}`;
  if (tested.length === 0) return;

  const size = { width: 410, height: 290, marginLeft: 50, marginBottom: 36 };
  const kind = feature => (feature.stable_fraction >= STABLE ? "Stable" : "Noisy");
  const scatter = Plot.plot({
    ...size,
    x: { label: "Control wells that pass", domain: [0, 1], inset: 8, tickFormat: "%" },
    y: { label: "Well-to-well noise (intra-well correlation)", grid: true, nice: true, inset: 8 },
    color: { domain: ["Stable", "Noisy"], range: [BLUE, ORANGE] },
    symbol: { domain: ["Stable", "Noisy"], legend: true },
    marks: [Plot.dot(tested, { x: "stable_fraction", y: "overdispersion", stroke: kind, symbol: kind, title: "feature" })],
  });
  const curve = Plot.plot({
    ...size,
    x: { label: "Threshold: control wells that must pass", domain: [0, 1], tickFormat: "%" },
    y: { label: "Features kept", grid: true, domain: [0, tested.length] },
    marks: [
      Plot.line(d3.range(101).map(step => [step / 100, kept(step / 100)]), { stroke: BLUE, curve: "step-before" }),
      Plot.ruleX([STABLE], { strokeDasharray: "3 3" }),
    ],
  });
  const noisy = d3.sort(tested.filter(feature => kind(feature) === "Noisy"), feature => feature.stable_fraction).slice(0, 10);
  const columns = [{ title: "The noisiest", value: feature => feature.feature }, { title: "Pass", value: feature => feature.stable_fraction, format: percent }];
  byId("feature-plots").append(scatter, curve, noisy.length > 0 ? element("div", { style: "width: 400px" }, sortableTable(columns, noisy)) : "");
}
