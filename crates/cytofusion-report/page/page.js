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
  byId("setting-list").append(sortableTable(columns, given));
  byId("left-out").append(...data.leftOut.map(text => element("li", {}, `${text[0].toUpperCase()}${text.slice(1)}.`)));
}

function showMenu() {
  const entry = section =>
    element("button", { onclick: () => section.scrollIntoView() }, section.querySelector("h2").textContent);
  document.querySelector("nav").append(...Array.from(document.querySelectorAll("main > section"), entry));
}

showHits();
showClusters();
showReadouts();
showCurves();
showQuality();
showPlates();
showFeatures();
showRest();
showMenu();
readAddress();
if (view.well || view.treatment) reveal(view.treatment ? "hit-detail" : "well-detail");
