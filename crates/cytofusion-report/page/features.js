// Which features can be trusted.
"use strict";

const STABLE = 0.9;

function showFeatures() {
  if (!data.hasCells) return byId("features").remove();
  const tested = tables.stability.filter(feature => feature.stable_fraction != null);
  const kept = threshold => d3.sum(tested, feature => feature.stable_fraction >= threshold);
  const untested = tables.stability.length - tested.length;
  byId("features-answer").textContent =
    `${whole(kept(STABLE))} of ${counted(tested.length, "feature")} are stable: at least ${percent(STABLE)} of the control wells look like the other controls. ` +
    `The hit test judges each feature by its own noise.${untested > 0 ? ` ${whole(untested)} more cannot be tested, being constant, tied or empty.` : ""}`;
  if (tested.length === 0) return;

  const size = { width: 410, height: 290, marginLeft: 50, marginBottom: 36 };
  const kind = feature => (feature.stable_fraction >= STABLE ? "Stable" : "Noisy");
  const scatter = {
    ...size,
    x: { label: "Control wells that pass", domain: [0, 1], inset: 8, tickFormat: "%" },
    y: { label: "Well-to-well noise (intra-well correlation)", grid: true, nice: true, inset: 8 },
    color: { domain: ["Stable", "Noisy"], range: [BLUE, ORANGE] },
    marks: [Plot.dot(tested, { x: "stable_fraction", y: "overdispersion", stroke: kind, title: "feature" })],
  };
  const curve = chart("Features that a threshold would keep", {
    ...size,
    x: { label: "Threshold: control wells that must pass", domain: [0, 1], tickFormat: "%" },
    y: { label: "Features kept", grid: true, domain: [0, tested.length] },
    marks: [
      Plot.line(
        d3.range(101).map(step => [step / 100, kept(step / 100)]),
        { stroke: BLUE, curve: "step-before" },
      ),
      Plot.ruleX([STABLE], { strokeDasharray: "3 3" }),
    ],
  });
  const noisy = d3
    .sort(
      tested.filter(feature => kind(feature) === "Noisy"),
      feature => feature.stable_fraction,
    )
    .slice(0, 10);
  const columns = [
    { title: `The ${noisy.length} noisiest`, value: feature => feature.feature },
    { title: "Pass", value: feature => feature.stable_fraction, format: percent },
  ];
  byId("feature-plots").append(
    chart("Stability and noise of each feature", scatter, { key: "own" }),
    curve,
    noisy.length > 0 ? element("div", { style: "width: 400px" }, sortableTable("noisy", columns, noisy)) : "",
  );
}
