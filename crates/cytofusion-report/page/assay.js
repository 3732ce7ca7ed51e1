// The readouts in their own units, and the dose–response curves.
"use strict";

const READOUT_COLUMNS = () =>
  [
    { title: "Value", value: row => row.value, format: amount },
    { title: "% of control", value: row => row.percent_of_control, format: whole },
    { title: "% effect", value: row => row.percent_effect, format: whole },
    { title: "SSMD", value: row => row.ssmd, format: decimal },
    { title: "Library z", value: row => row.library_z, format: decimal },
    { title: "q", value: row => row.q_value, format: qValue, flagged: q => q < data.falseDiscoveryRate },
  ].filter(column => tables.readouts.some(row => column.value(row) != null));

function showReadouts() {
  if (tables.readouts.length === 0) return byId("readouts").remove();
  const columns = [
    { title: "Treatment", value: row => row.treatment, link: row => treatmentLink(row.treatment) },
    ...READOUT_COLUMNS(),
  ];
  byId("readout").append(...tables.readoutQuality.map(row => new Option(row.readout, row.readout)));
  byId("readout").onchange = ({ target }) => go({ readout: target.value });
  byId("readout-export").append(
    exportButton("readouts", [{ title: "Readout", value: row => row.readout }, ...columns], () => tables.readouts),
  );

  whenChanged(["readout"], () => {
    const { readout, z_prime } =
      tables.readoutQuality.find(row => row.readout === view.readout) ?? tables.readoutQuality[0];
    const rows = tables.readouts.filter(row => row.readout === readout);
    const [y, label] = rows.some(row => row.percent_of_control != null)
      ? ["percent_of_control", "% of control"]
      : ["value", "Value"];
    const kind = row => (row.is_significant ? "Significant" : "Not significant");
    const plot = Plot.plot({
      width: 520,
      height: 320,
      marginLeft: 50,
      x: { label: "Treatments, from lowest to highest", ticks: [], inset: 8 },
      y: { label, grid: true, nice: true },
      color: { domain: ["Significant", "Not significant"], range: [BLUE, GREY], legend: true },
      marks: [
        Plot.ruleY(y === "value" ? [] : [100], { strokeDasharray: "3 3" }),
        Plot.dot(
          d3.sort(rows, row => row[y]),
          { x: (_, place) => place, y, fill: kind, title: "treatment" },
        ),
      ],
    });
    byId("readout").value = readout;
    byId("readout-list").replaceChildren(sortableTable(columns, rows.slice(0, 500)));
    byId("readout-plot").replaceChildren(
      plot,
      note(z_prime != null && `The median Z′ of this readout is ${decimal(z_prime)}.`),
    );
  });
}

function curvePlot(curve) {
  const all = tables.curvePoints.filter(point => point.series === curve.series && point.readout === curve.readout);
  const points = all.filter(point => point.dose > 0);
  const [low, high] = d3.extent(points, point => point.dose);
  const within = dose => Math.min(high, Math.max(low, dose));
  const hasEc50 = curve.ec50 != null;
  return Plot.plot({
    width: 480,
    height: 300,
    marginLeft: 50,
    marginBottom: 36,
    x: {
      type: "log",
      label: `Dose${curve.dose_unit ? ` (${curve.dose_unit})` : ""}`,
      inset: 12,
      tickFormat: "~g",
      ticks: 5,
    },
    y: {
      label: { phenotype: "Phenotype, in SDs of controls", cells: "Cells" }[curve.readout] ?? curve.readout,
      grid: true,
      nice: true,
    },
    marks: [
      Plot.rectX(hasEc50 ? [curve] : [], {
        x1: () => within(curve.ec50_low ?? low),
        x2: () => within(curve.ec50_high ?? high),
        fill: ORANGE,
        fillOpacity: 0.15,
      }),
      Plot.ruleX(hasEc50 ? [curve.ec50] : [], { stroke: ORANGE }),
      Plot.ruleY(
        all.filter(point => point.dose === 0),
        { y: "value", stroke: GREY, strokeDasharray: "3 3" },
      ),
      Plot.ruleX(
        points.filter(point => point.sd != null),
        { x: "dose", y1: point => point.value - point.sd, y2: point => point.value + point.sd },
      ),
      Plot.line(
        points.filter(point => point.fitted != null),
        { x: "dose", y: "fitted", stroke: BLUE, curve: "monotone-x" },
      ),
      Plot.dot(points, { x: "dose", y: "value", fill: "black", title: point => `${point.dose}: ${point.value}` }),
    ],
  });
}

function showCurves() {
  if (tables.curves.length === 0) return byId("curves").remove();
  const nameOf = curve => `${curve.series}: ${curve.readout}`;
  const bound = (sign, dose) => (dose == null ? null : `${sign} ${amount(dose)}`);
  const interval = (low, high) =>
    low != null && high != null ? `${amount(low)} to ${amount(high)}` : (bound(">", low) ?? bound("<", high));
  const ofShares = [
    { title: "IC50", value: curve => curve.ic50, format: amount },
    { title: "Its interval", value: curve => interval(curve.ic50_low, curve.ic50_high) },
    { title: "Largest effect, %", value: curve => curve.max_effect_percent, format: whole },
    { title: "Area", value: curve => curve.auc, format: decimal },
  ];
  const columns = [
    { title: "Series", value: curve => curve.series },
    { title: "Readout", value: curve => curve.readout },
    { title: "EC50", value: curve => curve.ec50, format: amount },
    { title: "95% interval", value: curve => interval(curve.ec50_low, curve.ec50_high) },
    ...ofShares.filter(column => tables.curves.some(curve => column.value(curve) != null)),
    { title: "q", value: curve => curve.q_value, format: qValue },
    { title: "Active", value: curve => (curve.is_active ? "yes" : "no") },
  ];
  const lines = new Map();
  const table = sortableTable(columns, tables.curves, (line, curve) => {
    clickable(line, () => go({ curve: nameOf(curve) }, "curve-plot"));
    lines.set(curve, line);
  });
  byId("curve-list").append(table);
  byId("curve-export").append(
    exportButton("curves", [...columns, { title: "Take care", value: curve => curve.reason }], () => tables.curves),
  );

  whenChanged(["curve"], () => {
    const curve = tables.curves.find(curve => nameOf(curve) === view.curve) ?? tables.curves[0];
    for (const [own, line] of lines) line.ariaSelected = own === curve ? "true" : null;
    const notes = note(
      "Dots are the medians of wells, and bars their SD. Dashed: the controls. Orange: the EC50 and its interval.",
      curve.benchmark_dose != null && `The response leaves the controls’ noise at ${amount(curve.benchmark_dose)}.`,
      curve.toxicity_window != null && `Cells are lost at ${amount(curve.toxicity_window)} times the active dose.`,
      curve.reason && `Take care: ${curve.reason}.`,
    );
    byId("curve-plot").replaceChildren(element("h3", {}, nameOf(curve)), curvePlot(curve), notes);
  });
}
