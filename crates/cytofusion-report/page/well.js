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

function oddities(well) {
  const treatment = treatmentsByName.get(well.treatment);
  return [
    ...setAsideReasons(well),
    well.role === "excluded" && "It is excluded by the settings.",
    well.cells === 0 && "It has no cells.",
    well.cells > 0 &&
      well.relative_cells != null &&
      well.relative_cells < 0.5 &&
      `It has only ${percent(well.relative_cells)} of the controls’ cells.`,
    Math.abs(well.artefact_before - well.artefact_after) > 1 &&
      "Its place on the plate changed it, and that was corrected.",
    treatment?.isHit &&
      `Its treatment is a hit${treatment.moved ? `: ${firstFew(treatment.moved.split("; "), 3)}` : ""}.`,
    !treatment?.isHit &&
      well.score > 3 &&
      (treatment
        ? "It differs from the controls, but not enough for its treatment to be a hit."
        : "It differs from the other controls."),
  ].filter(Boolean);
}

function showWell() {
  const well = wellsByName.get(view.well);
  byId("well-detail").hidden = !well;
  if (!well) return;
  const facts = [
    well.cells != null && counted(well.cells, "cell"),
    well.score != null && `score ${decimal(well.score)}`,
    ["negative", "positive"].includes(well.role) && `${well.role} control`,
  ];
  byId("well-detail").replaceChildren(
    element("h3", {}, wellName(well)),
    element("p", {}, contentsOf(well)),
    element("p", {}, `${facts.filter(Boolean).join(", ")}. ${oddities(well).join(" ") || "Nothing about it is odd."}`),
    well.treatment == null ? "" : element("p", {}, "Treatment: ", treatmentLink(well.treatment)),
  );
}
