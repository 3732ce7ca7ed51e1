// Whether the plates worked.
"use strict";

// The analysed plates, and a row for each file that could not be read and each mapped plate that has none.
function allPlates() {
  const unanalysed = data.platesOnlyInMap.filter(plate => !tables.plates.some(row => row.plate.split("@")[0] === plate));
  const failedFile = ({ path }) => {
    const file = path.split(/[\\/]/).at(-1);
    const plate = [...tables.plates.filter(row => row.state !== "done").map(row => row.plate), ...unanalysed].find(plate => file.includes(plate));
    return { plate: plate ?? file, state: "failed" };
  };
  const rows = [...tables.plates, ...tables.files.map(failedFile), ...unanalysed.map(plate => ({ plate, state: "no file" }))];
  return d3.groups(rows, row => row.plate).map(([, same]) => same[0]).sort((a, b) => inNaturalOrder(a.plate, b.plate));
}

function describeZPrime() {
  const rows = tables.quality.filter(row => row.measure === "z_prime" && row.value != null);
  const feature = d3.mode(rows, row => row.feature);
  if (rows.length > 0) return `The median Z′ is ${decimal(d3.median(rows, row => row.value))}, of ${feature}, the feature that separates the controls best.`;
  const areNamed = data.settings["positive-controls"] != null;
  return areNamed ? "There is no Z′, which takes two positive and two negative control wells on a plate." : "No positive controls were named, so there is no Z′.";
}

function showQuality() {
  const rows = allPlates();
  const measures = d3.rollup(tables.quality, rows => Object.fromEntries(rows.map(row => [row.measure, row.value])), row => row.plate);
  measures.forEach(plate => (plate.empty_share = plate.empty_wells / plate.wells || 0));
  const usualCells = d3.median(measures.values(), plate => plate.control_median_cells);
  const pattern = where => ({
    measure: `${where}_effect`, title: `${where[0].toUpperCase()}${where.slice(1)} effect`, format: percent,
    flagged: share => share > 0.2, fault: `${where} effect`,
    link: (row, text) => measures.get(row.plate)[`${where}_effect`] > 0.2 && plateLink(row.plate, text),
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
  const keys = [
    { title: "Plate", value: row => row.plate, link: (row, text) => plateLink(row.plate, text) },
    { title: "State", value: row => row.state, flagged: state => !["done", "archived"].includes(state) },
  ];
  const [corrected, setAside] = [d3.group(tables.corrections, row => row.plate), d3.group(tables.setAside, row => row.plate)];
  const counts = own => [[own.filter(row => row.field == null), "well"], [own.filter(row => row.field != null), "field"]].filter(([some]) => some.length > 0);
  const actions = [
    { title: "Corrected", value: row => corrected.has(row.plate) ? firstFew(corrected.get(row.plate).map(one => (one.kind === "position" ? one.description : one.kind)), 3) : null },
    { title: "Set aside", value: row => counts(setAside.get(row.plate) ?? []).map(([some, noun]) => counted(some.length, noun)).join(", ") || null },
  ];
  const all = [...keys, ...columns, ...actions.filter(column => rows.some(column.value)).map(column => ({ ...column, link: keys[0].link }))];
  byId("quality-table").append(sortableTable(all, rows));
  byId("quality-export").append(exportButton("plates", all, () => rows));
  byId("quality-rules").textContent =
    "Z′ is 1 where positive and negative controls are wholly apart, and below 0 where they overlap. " +
    "An effect is the share of features that depend on that position; 1% do by chance. Replicates agree at 1, and not at all at 0. " +
    "Shaded, as rules of thumb: over 10% of wells empty, under half the usual cells per control, a CV over 40%, Z′ below 0, an effect over 20%, agreement under 0.2.";

  const states = { failed: "failed", stale: "shown from an earlier run", waiting: "still arriving", "no file": "in the plate map, but it has no file" };
  const faults = row => [states[row.state], ...columns.filter(column => column.value(row) != null && column.flagged?.(column.value(row))).map(column => column.fault)].filter(Boolean);
  const doubtful = rows.filter(row => faults(row).length > 0);
  const problems = data.warnings.length + tables.files.length;
  const [{ tested, treatments }] = tables.counts;
  const verdicts = [
    doubtful.length > 0 && `${whole(doubtful.length)} of ${counted(rows.length, "plate")} ${doubtful.length === 1 ? "needs" : "need"} a look`,
    tested === 0 && treatments > 0 && "It cannot be said: nothing could be tested",
    data.graveWarnings > 0 && "Read the warnings first: cells may be missing or misplaced",
    `Yes: nothing stands out on ${counted(rows.length, "plate")}`,
  ];
  const described = row => [plateLink(row.plate, row.plate) ?? row.plate, ` (${faults(row).join(", ")}). `];
  byId("plates-answer").append(
    element("p", { className: "answer" }, verdicts.find(Boolean)),
    element("p", {},
      ...doubtful.slice(0, 4).flatMap(described),
      doubtful.length > 4 ? `And ${whole(doubtful.length - 4)} more. ` : "",
      `${describeZPrime()} `,
      link("Plate quality", {}, "quality"),
      ...(problems > 0 ? [" · ", link(counted(problems, "warning"), {}, "problems")] : []),
    ),
  );
}
