// The readouts in their own units.
"use strict";

const READOUT_COLUMNS = withValues(
  [
    { title: "Value", value: row => row.value, format: amount },
    { title: "% of control", value: row => row.percent_of_control, format: whole },
    { title: "% effect", value: row => row.percent_effect, format: whole },
    { title: "SSMD", value: row => row.ssmd, format: decimal },
    { title: "Library z", value: row => row.library_z, format: decimal },
    { title: "q", value: row => row.q_value, format: qValue, flagged: (_, row) => isSignificant(row) },
  ],
  tables.readouts,
);

const readoutNames = tables.readoutNames.map(row => row.readout);
const chosenReadout = () => (readoutNames.includes(view.readout) ? view.readout : readoutNames[0]);

function rankedChart(readout, rows) {
  const y = rows.some(row => row.percent_of_control != null) ? "percent_of_control" : "value";
  const measured = rows.filter(row => row[y] != null);
  const ranked = d3.sort(measured, row => row[y]).map((row, place) => ({ ...row, place }));
  const kinds = ["Significant", "Not significant", "Control"];
  const kind = row => kinds[isControl(treatmentsByName.get(row.treatment) ?? {}) ? 2 : row.is_significant ? 0 : 1];
  const dots = d3
    .groups(ranked, kind)
    .sort(([a], [b]) => (b === kinds[1]) - (a === kinds[1]))
    .flatMap(([, own]) =>
      thinned(
        own,
        row => row.place,
        row => row[y],
      ),
    );
  const options = {
    width: 520,
    height: 320,
    marginLeft: 56,
    x: { label: "Treatments, from lowest to highest", ticks: [], inset: 8 },
    y: { label: y === "value" ? readout : "% of control", grid: true, nice: true },
    color: { domain: kinds, range: [BLUE, GREY, ORANGE] },
    marks: [
      Plot.ruleY(y === "value" ? [] : [100], { strokeDasharray: "3 3" }),
      Plot.dot(dots, { x: "place", y, fill: kind, title: "treatment" }),
    ],
  };
  return chart(readout, options, { key: "own" });
}

function showReadouts() {
  if (tables.readouts.length === 0) return byId("readouts").remove();
  const columns = [
    { title: "Treatment", value: row => row.treatment, link: row => treatmentLink(row.treatment) },
    ...READOUT_COLUMNS,
  ];
  byId("readout").append(...readoutNames.map(name => new Option(name, name)));
  byId("readout").onchange = ({ target }) => go({ readout: target.value });
  byId("readout-export").append(
    exportButton("readouts", [{ title: "Readout", value: row => row.readout }, ...columns], () => tables.readouts),
  );

  whenChanged(["readout"], () => {
    const readout = chosenReadout();
    const zPrime = tables.readoutQuality.find(row => row.readout === readout)?.z_prime;
    const rows = tables.readouts.filter(row => row.readout === readout);
    byId("readout").value = readout;
    byId("readout-list").replaceChildren(sortableTable("readouts", columns, rows));
    byId("readout-plot").replaceChildren(
      view.readout != null && view.readout !== readout ? unknown("readout", view.readout) : "",
      rankedChart(readout, rows),
      note(zPrime != null && `The median Z′ of this readout is ${decimal(zPrime)}.`),
    );
  });
}
