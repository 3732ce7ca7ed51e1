// Whether the plates worked.
"use strict";

// The run's verdicts on each plate, the gravest first.
const flagsOf = d3.group(tables.flags, flag => flag.plate);
const hasFlag = (plate, ...kinds) => flagsOf.get(plate)?.some(flag => kinds.includes(flag.kind));

// The analysed plates, and a row for each file that could not be read and each mapped plate that has none.
function allPlates() {
  const rows = [...tables.plates, ...tables.flags.map(({ plate, kind }) => ({ plate, state: kind.replace("_", " ") }))];
  return d3
    .groups(rows, row => row.plate)
    .map(([, same]) => same[0])
    .sort((a, b) => inNaturalOrder(a.plate, b.plate));
}

function describeZPrime() {
  const rows = tables.quality.filter(row => row.measure === "z_prime" && row.value != null);
  const feature = d3.mode(rows, row => row.feature);
  if (rows.length > 0)
    return `The median Z′ is ${decimal(d3.median(rows, row => row.value))}, of ${feature}, the feature that separates the controls best.`;
  const areNamed = data.settings["positive-controls"] != null;
  return areNamed
    ? "There is no Z′, which takes two positive and two negative control wells on a plate."
    : "No positive controls were named, so there is no Z′.";
}

// How many wells and fields some rows of setAsideCounts come to, in words; empty if none.
function countSetAside(rows) {
  const counts = ["well", "field"].map(noun => [d3.sum(rows, row => row[`${noun}s`]), noun]);
  const some = counts.filter(([count]) => count > 0);
  return some.map(([count, noun]) => counted(count, noun)).join(" and ");
}

// What the run did about the plates, in words; empty if nothing.
function describeRepairs() {
  const setAside = countSetAside(tables.setAsideCounts);
  const platesWith = isWanted => new Set(tables.corrections.filter(isWanted).map(row => row.plate)).size;
  const position = platesWith(row => row.kind === "position");
  const controls = platesWith(row => row.kind !== "position");
  const repairs = [
    setAside && `${setAside} set aside`,
    position > 0 && `position corrected on ${counted(position, "plate")}`,
    controls > 0 && `atypical controls on ${counted(controls, "plate")}`,
  ];
  return repairs.filter(Boolean).join("; ");
}

function showQuality() {
  const rows = allPlates();
  const measures = d3.rollup(
    tables.quality,
    rows => Object.fromEntries(rows.map(row => [row.measure, row.value])),
    row => row.plate,
  );
  for (const plate of measures.values()) plate.empty_share = plate.empty_wells / plate.wells || 0;
  const pattern = where => ({
    measure: `${where}_effect`,
    title: `${where[0].toUpperCase()}${where.slice(1)} effect`,
    format: percent,
    kinds: [`${where}_effect`],
    link: (row, text) => hasFlag(row.plate, `${where}_effect`) && plateLink(row.plate, text),
  });
  const columns = [
    { measure: "cells", title: "Cells", format: whole },
    { measure: "empty_share", title: "Empty wells", format: d3.format(".1~%"), kinds: ["empty_wells"] },
    { measure: "control_wells", title: "Control wells", format: whole },
    { measure: "control_median_cells", title: "Cells per control", format: whole, kinds: ["few_cells"] },
    { measure: "control_cells_cv", title: "Their CV", format: percent, kinds: ["uneven_controls"] },
    { measure: "z_prime", title: "Z′", format: decimal, kinds: ["no_window"] },
    { measure: "ssmd", title: "SSMD", format: decimal },
    ...["edge", "row", "column"].map(pattern),
    {
      measure: "replicate_agreement",
      title: "Replicates agree",
      format: decimal,
      kinds: ["unlike_replicates", "turned_round"],
    },
  ]
    .map(column => ({
      ...column,
      value: row => measures.get(row.plate)?.[column.measure],
      flagged: (_, row) => hasFlag(row.plate, ...(column.kinds ?? [])),
    }))
    .filter(column => tables.plates.some(row => column.value(row) != null));
  const keys = [
    { title: "Plate", value: row => row.plate, link: (row, text) => plateLink(row.plate, text) },
    { title: "State", value: row => row.state, flagged: state => !["done", "archived"].includes(state) },
  ];
  const corrected = d3.group(tables.corrections, row => row.plate);
  const faults = row => (flagsOf.get(row.plate) ?? []).map(flag => flag.message);
  const actions = [
    { title: "Flags", value: row => faults(row).join("; ") || null },
    {
      title: "Corrected",
      value: row =>
        corrected.has(row.plate)
          ? firstFew(
              corrected.get(row.plate).map(one => (one.kind === "position" ? one.description : one.kind)),
              3,
            )
          : null,
    },
    {
      title: "Set aside",
      value: row => countSetAside(tables.setAsideCounts.filter(own => own.plate === row.plate)) || null,
    },
  ];
  const all = [
    ...keys,
    ...columns,
    ...actions.filter(column => rows.some(column.value)).map(column => ({ ...column, link: keys[0].link })),
  ];
  byId("quality-table").append(sortableTable("plates", all, rows));
  byId("quality-export").append(exportButton("plates", all, () => rows));
  byId("quality-rules").textContent =
    "Z′ is 1 where positive and negative controls are wholly apart, and below 0 where they overlap. " +
    "An effect is the share of features that depend on that position; 1% do by chance. Replicates agree at 1, and not at all at 0. " +
    "What is shaded has a flag, which the table plate_flags has too.";

  const doubtful = Array.from(flagsOf.keys(), plate => ({ plate }));
  const problems = data.warnings.length + tables.files.length;
  const [counts] = tables.counts;
  const repairs = describeRepairs();
  const verdicts = [
    doubtful.length > 0 &&
      `${whole(doubtful.length)} of ${counted(rows.length, "plate")} ${doubtful.length === 1 ? "needs" : "need"} a look`,
    !data.hasFlags && "These results have no verdicts on their plates: run the analysis again",
    counts.tested === 0 && counts.treatments > 0 && "It cannot be said: nothing could be tested",
    data.graveWarnings > 0 && "Read the warnings first: cells may be missing or misplaced",
    repairs && `Yes, after repairs: no flag remains on ${counted(rows.length, "plate")}`,
    `Yes: nothing stands out on ${counted(rows.length, "plate")}`,
  ];
  const described = row => [plateLink(row.plate, row.plate) ?? row.plate, ` (${firstFew(faults(row), 1)}). `];
  byId("plates-answer").append(
    element("p", { className: "answer" }, verdicts.find(Boolean)),
    element("p", { className: "repairs" }, repairs && `${repairs[0].toUpperCase()}${repairs.slice(1)}.`),
    element(
      "p",
      {},
      ...doubtful.slice(0, 4).flatMap(described),
      doubtful.length > 4 ? `And ${whole(doubtful.length - 4)} more. ` : "",
      `${describeZPrime()} `,
      link("Plate quality", {}, "quality"),
      ...(problems > 0 ? [" · ", link(counted(problems, "warning"), {}, "problems")] : []),
    ),
  );
}
