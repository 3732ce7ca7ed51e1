// The rules with their accuracy, and the ranked wells.

import { element } from "./parts.js";

const percent = share => `${(100 * share).toFixed(0)}%`;

function table(header, rows) {
  const row = tag => cells => element("tr", {}, ...cells.map(cell => element(tag, {}, cell)));
  return element("table", {}, row("th")(header), ...rows.map(row("td")));
}

const hint = text => element("p", { className: "hint" }, text);

function describeValidation({ accuracy, confusion, byWell }, classes) {
  const shown = [...new Set([1, 2, 5, 10, 20, accuracy.length])].filter(count => count <= accuracy.length);
  return [
    hint(`Accuracy on ${byWell ? "wells" : "cells"} that were held out:`),
    table(
      ["Rules", "All cells", "Mean of classes"],
      shown.map(count => [count, ...accuracy[count - 1].map(percent)]),
    ),
    table(
      ["You said ↓, the rules →", ...classes],
      confusion.map((counts, row) => [classes[row], ...counts.slice(0, -1)]),
    ),
  ];
}

export function describeModel(model) {
  if (!model) return [hint("Label a few cells of each class, then train.")];
  const rounded = rule => rule.replace(/(?<=[[\s])-?\d+\.\d{4,}/g, number => Number(Number(number).toPrecision(3)));
  return [
    ...(model.validation
      ? describeValidation(model.validation, model.classes)
      : [hint("Train again to see how accurate these rules are.")]),
    element("pre", { id: "rules" }, model.rules.map(rounded).join("\n")),
    hint(`Saved in ${model.file}, for cytofusion score --rules.`),
  ];
}

export function describeWells(name, wells, open) {
  const row = well => [
    element("button", { onclick: () => open(well), title: "Open its images" }, well.name),
    well.count,
    well.cells,
    well.score?.toFixed(2) ?? "none",
  ];
  const hasScores = wells.some(well => well.score !== null);
  return [
    table(["Well", name, "Cells", "Score"], wells.map(row)),
    hint(
      hasScores
        ? "A score is the log10 odds that a well is enriched."
        : "A score takes two wells, and cells of two classes.",
    ),
  ];
}
