// One well: what is in it, and why it is odd.
"use strict";

// Why a well, or some fields of it, were set aside.
function setAsideReasons(well) {
  const byReason = d3.groups(setAsideOf.get(wellName(well)) ?? [], row => row.reason);
  const which = rows =>
    rows[0].field == null
      ? "Set aside"
      : `${rows.length > 1 ? "Fields" : "Field"} ${firstFew(rows.map(row => row.field))} set aside`;
  return byReason.map(([reason, rows]) => `${which(rows)}: ${reason}.`);
}

// The ratio of a normal distribution's SD to its median absolute deviation.
const SD_PER_MAD = 1.4826;
// A well this many SDs from the rest catches the eye in a heatmap.
const STRIKING = 3;

// What the heatmap on view shows of a well.
function valueOnView(well) {
  const layer = layerOnView();
  const value = layer.value(well);
  if (value == null || !layer.kind) return {};
  const own = plates.find(([name]) => name === well.plate)[1].map(layer.value);
  const middle = d3.median(own);
  const spread = SD_PER_MAD * d3.median(own, other => (other == null ? null : Math.abs(other - middle)));
  const distance = layer.kind === "feature" ? value : (value - middle) / spread;
  const isStriking = Math.abs(distance) > STRIKING;
  const side = `${distance > 0 ? "above" : "below"} ${layer.kind === "feature" ? "the controls" : "its plate’s median"}`;
  const size = Number.isFinite(distance) ? `${amount(Math.abs(distance))} standard deviations` : "far";
  const text = isStriking ? `${layer.name} is ${size} ${side}, as measured.` : null;
  return { fact: layer.kind !== "count" && `${layer.name}: ${amount(value)}`, oddity: text };
}

// What the tables say of a well and of its treatment.
function verdictOnWell(well) {
  const treatment = treatmentsByName.get(well.treatment);
  if (treatment?.is_hit)
    return `Its treatment is a hit${treatment.moved ? `: ${firstFew(treatment.moved.split("; "), 3)}` : ""}.`;
  if (well.role === "positive")
    return well.differs || (treatment && isSignificant(treatment))
      ? "It is a positive control, and those differ from the negative controls, as they should."
      : "It is a positive control, yet it does not differ significantly from the negative controls.";
  if (!well.differs) return null;
  if (!treatment) return "It differs from the other controls.";
  if (isControl(treatment)) return "It differs from the negative controls. Being a control, it is no hit.";
  return "It differs from the controls on its own, but its treatment as a whole is no hit.";
}

function oddities(well, onView) {
  return [
    ...setAsideReasons(well),
    well.role === "excluded" && "It is excluded by the settings.",
    well.cells === 0 && "It has no cells.",
    well.cells > 0 &&
      well.relative_cells != null &&
      well.relative_cells < 0.5 &&
      `It has only ${percent(well.relative_cells)} of the controls’ cells.`,
    onView.oddity,
    Math.abs(well.artefact_before - well.artefact_after) > 1 &&
      "Its place on the plate changed it, and that was corrected.",
    verdictOnWell(well),
  ].filter(Boolean);
}

function showWell() {
  const well = wellsByName.get(view.well);
  byId("well-detail").hidden = view.well == null;
  if (!well) return byId("well-detail").replaceChildren(view.well == null ? "" : unknown("well", view.well));
  const onView = valueOnView(well);
  const facts = [
    well.cells != null && counted(well.cells, "cell"),
    well.score != null && `score ${decimal(well.score)}`,
    ["negative", "positive"].includes(well.role) && `${well.role} control`,
    onView.fact,
  ];
  const otherwise = well.differs == null ? "It was not tested." : "It does not differ significantly from the controls.";
  byId("well-detail").replaceChildren(
    element("h3", {}, wellName(well)),
    element("p", {}, contentsOf(well)),
    element("p", {}, `${facts.filter(Boolean).join(", ")}. ${oddities(well, onView).join(" ") || otherwise}`),
    well.treatment == null ? "" : element("p", {}, "Treatment: ", treatmentLink(well.treatment)),
  );
}
