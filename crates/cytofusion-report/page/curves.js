// The dose–response curves.
"use strict";

const curveName = curve => `${curve.series}: ${curve.readout}`;
const wellsOfCurve = d3.group(tables.curveWells, curveName);
const withUnit = (text, curve) => (text != null && curve.dose_unit ? `${text} ${curve.dose_unit}` : text);
const dose = (value, curve) => withUnit(amount(value), curve);

function curveLinks(treatment) {
  const own = new Set(tables.curveWells.filter(row => row.treatment === treatment).map(curveName));
  const curves = tables.curves.filter(curve => own.has(curveName(curve)));
  return curves.map(curve => link(curve.readout, { curve: curveName(curve) }, "curve-plot"));
}

function curveChart(curve) {
  const all = tables.curvePoints.filter(point => point.series === curve.series && point.readout === curve.readout);
  const points = all.filter(point => point.dose > 0);
  const own = (wellsOfCurve.get(curveName(curve)) ?? []).filter(well => well.dose > 0 && well.value != null);
  const [low, high] = d3.extent([...points, ...own], point => point.dose);
  const within = dose => Math.min(high, Math.max(low, dose));
  const hasEc50 = curve.ec50 != null;
  const label = { phenotype: "Phenotype, in SDs of controls", cells: "Cells, % of the controls’" }[curve.readout];
  const describe = well => [`${well.well}: ${well.value}`, well.left_out && `Left out: ${well.left_out}`];
  const ofWells = { x: "dose", y: "value", title: well => describe(well).filter(Boolean).join("\n") };
  const options = {
    width: 520,
    height: 320,
    marginLeft: 56,
    marginBottom: 36,
    x: {
      type: "log",
      label: `Dose${curve.dose_unit ? ` (${curve.dose_unit})` : ""}`,
      inset: 12,
      tickFormat: "~g",
      ticks: 5,
    },
    y: { label: label ?? curve.readout, grid: true, nice: true },
    color: { domain: ["Well", "Left out", "Median", "Fit", "EC50"], range: [GREY, PALETTE[3], "black", BLUE, ORANGE] },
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
      Plot.line(
        points.filter(point => point.fitted != null),
        { x: "dose", y: "fitted", stroke: BLUE, curve: "monotone-x" },
      ),
      Plot.dot(
        own.filter(well => !well.left_out),
        { ...ofWells, r: 4.5, stroke: () => "Well", ariaDescription: "wells" },
      ),
      Plot.dot(points, { x: "dose", y: "value", r: 2.5, fill: "black", title: point => `Median: ${point.value}` }),
      Plot.dot(
        own.filter(well => well.left_out),
        { ...ofWells, r: 5, symbol: "times", stroke: () => "Left out", strokeWidth: 2, ariaDescription: "left out" },
      ),
    ],
  };
  return chart(curveName(curve), options, { key: "own" });
}

function curveColumns() {
  const bound = (sign, dose) => (dose == null ? null : `${sign} ${amount(dose)}`);
  const interval = (low, high) =>
    low != null && high != null ? `${amount(low)} to ${amount(high)}` : (bound(">", low) ?? bound("<", high));
  const intervalOf = (title, low, high) => ({
    title,
    value: curve => withUnit(interval(curve[low], curve[high]), curve),
    order: curve => curve[low] ?? curve[high],
  });
  const ofShares = [
    { title: "IC50", value: curve => curve.ic50, format: dose },
    intervalOf("Its interval", "ic50_low", "ic50_high"),
    { title: "Largest effect, %", value: curve => curve.max_effect_percent, format: whole },
    { title: "Area", value: curve => curve.auc, format: decimal },
  ];
  return [
    { title: "Series", value: curve => curve.series },
    { title: "Readout", value: curve => curve.readout },
    { title: "EC50", value: curve => curve.ec50, format: dose },
    intervalOf("95% interval", "ec50_low", "ec50_high"),
    ...withValues(ofShares, tables.curves),
    { title: "q", value: curve => curve.q_value, format: qValue },
    { title: "Active", value: curve => (curve.is_active ? "yes" : "no") },
  ];
}

const chosenCurve = () => view.curve ?? curveName(tables.curves[0]);

function drawCurve() {
  const curve = tables.curves.find(curve => curveName(curve) === chosenCurve());
  markChosen("curve-list", chosenCurve());
  if (!curve) return byId("curve-plot").replaceChildren(unknown("curve", view.curve));
  const leftOut = (wellsOfCurve.get(curveName(curve)) ?? []).filter(well => well.left_out);
  const reasons = d3.groups(leftOut, well => well.left_out);
  const notes = note(
    "Rings are wells, and dots their medians. Dashed: the controls. Orange: the EC50 and its interval.",
    ...reasons.map(([reason, own]) => `Left out (${reason}): ${firstFew(own.map(well => well.well))}.`),
    !curve.dose_unit && "Doses are in the unit of the plate map, which names none.",
    curve.benchmark_dose != null && `The response leaves the controls’ noise at ${dose(curve.benchmark_dose, curve)}.`,
    curve.toxicity_window != null && `Cells are lost at ${amount(curve.toxicity_window)} times the active dose.`,
    curve.reason && `Take care: ${curve.reason}.`,
  );
  byId("curve-plot").replaceChildren(curveChart(curve), notes);
}

function showCurves() {
  if (tables.curves.length === 0) return byId("curves").remove();
  const columns = curveColumns();
  const table = sortableTable("curves", columns, tables.curves, (line, curve) => {
    clickable(line, () => go({ curve: curveName(curve) }, "curve-plot"));
    line.key = curveName(curve);
    line.ariaSelected = line.key === chosenCurve() ? "true" : null;
  });
  const onlySaved = [
    { title: "Dose unit", value: curve => curve.dose_unit },
    { title: "Take care", value: curve => curve.reason },
  ];
  byId("curve-list").append(table);
  byId("curve-export").append(exportButton("curves", [...columns, ...onlySaved], () => tables.curves));
  whenChanged(["curve"], drawCurve);
}
