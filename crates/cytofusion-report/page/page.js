"use strict";

function showRest() {
  const [run] = tables.run;
  const analysed = tables.plates.filter(plate => ["done", "partial", "archived", "stale"].includes(plate.state));
  const cells = d3.sum(analysed, plate => plate.cells);
  const size = [
    counted(analysed.length, "plate"),
    ...(cells > 0 ? [counted(cells, "cell")] : []),
    counted(tables.stability.length, "feature"),
  ];
  byId("about").textContent = `${size.join(", ")}. Made by cytofusion ${run.version} on ${run.started}.`;

  const behind = tables.plates
    .filter(plate => !["done", "partial", "archived"].includes(plate.state))
    .map(plate => `${plate.plate} (${plate.state}): ${plate.reason}`);
  const problems = [...behind, ...tables.files.map(file => file.error), ...data.warnings, ...data.pictureWarnings];
  byId("problem-list").append(...(problems.length > 0 ? problems.map(text => element("pre", {}, text)) : ["None."]));

  const given = Object.entries(data.settings).filter(
    ([, value]) => value != null && value !== false && value.length !== 0,
  );
  const columns = [
    { title: "Setting", value: ([name]) => name },
    { title: "Value", value: ([, value]) => firstFew([value].flat(), 20) },
  ];
  byId("setting-list").append(sortableTable("settings", columns, given));
  for (const [section, own] of d3.group(data.leftOut, ([section]) => section)) {
    const texts = own.map(([, text]) => text).join("; ");
    byId(section)
      ?.querySelector("h2")
      .after(note(`To keep this page small, ${texts}.`));
  }
}

function showMenu() {
  const open = section => {
    section.scrollIntoView();
    focusOn(section);
  };
  const entry = section => element("button", { onclick: () => open(section) }, section.querySelector("h2").textContent);
  document.querySelector("nav").append(...Array.from(document.querySelectorAll("main > section"), entry));
}

showHits();
showClusters();
showReadouts();
showCourses();
showCurves();
showQuality();
showPlates();
showReplicates();
showFeatures();
showRest();
showMenu();
readAddress();
if (view.well || view.treatment) reveal(view.treatment ? "hit-detail" : "well-detail");
