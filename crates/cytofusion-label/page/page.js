// Sorting cells. A label shows only once the server has it on the disk.

import { element, load, request, showChannels } from "./pictures.js";
import { describeModel, describeWells } from "./results.js";

const LATEST_SHOWN = 40;
const $ = (id) => document.getElementById(id);

let classes = [];
let model = null;
let unsorted = [];
let current = null;
let viewed = null;
const labelled = new Map();
const history = [];
const tiles = new Map();

async function call(action, details = {}) {
  const body = JSON.stringify({ do: action, ...details });
  return (await request("api", { method: "POST", body })).json();
}

function say(text, isError = false) {
  Object.assign($("status"), { textContent: text, className: isError ? "error" : "" });
}

// One thing at a time, so that quick keys each find the cell that the last one left current.
let queue = Promise.resolve();
function act(work, meanwhile = "") {
  queue = queue.then(async () => {
    say(meanwhile);
    try {
      say((await work()) ?? "");
    } catch (error) {
      say(error.message, true);
    }
    render();
  });
}

async function store(cell, label) {
  await call("label", { cell: cell.id, class: label });
  labelled.delete(cell.id);
  if (label !== null) labelled.set(cell.id, { ...cell, label });
}

function takeOut(cell) {
  const place = unsorted.findIndex((other) => other.id === cell.id);
  if (place >= 0) unsorted.splice(place, 1);
  current = unsorted[Math.min(Math.max(place, 0), unsorted.length - 1)] ?? null;
}

async function sort(cell, label) {
  if (!cell) return;
  const before = labelled.get(cell.id)?.label ?? null;
  await store(cell, label);
  history.push({ cell, before });
  takeOut(cell);
  return `Saved. ${labelled.size} labelled.`;
}

async function undo() {
  const last = history.at(-1);
  if (!last) return;
  await store(last.cell, last.before);
  history.pop();
  if (last.before === null) unsorted = [last.cell, ...unsorted.filter((cell) => cell.id !== last.cell.id)];
  current = last.cell;
  return "Undone.";
}

async function draw() {
  const wanted = JSON.parse($("wanted").value);
  unsorted = await call("draw", { count: Math.max(1, Math.round($("count").value)), uncertain: false, ...wanted });
  current = unsorted[0] ?? null;
  return unsorted.length ? "" : "No unlabelled cell is of that kind.";
}

async function train() {
  setModel(await call("train"));
  return `Trained on ${labelled.size} cells. Now fetch cells that the rules pick, and correct them.`;
}

async function score() {
  const wells = await call("score", { class: $("scored-class").value });
  $("wells").replaceChildren(...describeWells(wells, (well) => act(() => view(well.well), "Opening…")));
}

function setOptions(select, options) {
  const chosen = select.value;
  select.replaceChildren(...options.map(([text, value]) => new Option(text, value)));
  if (options.some(([, value]) => value === chosen)) select.value = chosen;
}

function setModel(trained) {
  model = trained;
  const kinds = (model?.classes ?? []).map((name) => [`predicted ${name}`, { predicted: name }]);
  const wanted = [["at random", {}], ...kinds, ...(model ? [["most uncertain", { uncertain: true }]] : [])];
  setOptions($("wanted"), wanted.map(([text, kind]) => [text, JSON.stringify(kind)]));
  setOptions($("scored-class"), (model?.classes ?? classes).map((name) => [name, name]));
  $("model").replaceChildren(...describeModel(model));
  $("wells").replaceChildren();
  $("score").disabled = !model;
}

function loadThumbnail(canvas, id) {
  load(canvas, `cell/${id}/${$("width").value}`).catch((error) => say(error.message, true));
}

function tile(cell) {
  if (!tiles.has(cell.id)) {
    const canvas = element("canvas");
    const title = `${cell.wellName}, ${cell.image}, at ${cell.centre?.map(Math.round).join(", ")}`;
    const figure = element("figure", { className: "tile", title }, canvas, element("figcaption", {}, cell.wellName), element("div", { className: "choices" }));
    canvas.ondblclick = () => act(() => view(cell.well, cell.image), "Opening…");
    loadThumbnail(canvas, cell.id);
    tiles.set(cell.id, figure);
  }
  const figure = tiles.get(cell.id);
  const choice = (name, index) => {
    const isPredicted = name === cell.predicted;
    const properties = { className: isPredicted ? "predicted" : "", title: isPredicted ? `${name}, as the rules say` : name };
    return element("button", { ...properties, onclick: () => act(() => sort(cell, name)) }, `${index + 1} ${name}`);
  };
  figure.firstChild.onclick = () => select(cell);
  figure.lastChild.replaceChildren(...classes.map(choice));
  figure.classList.toggle("current", cell.id === current?.id);
  return figure;
}

function select(cell) {
  current = cell ?? current;
  tiles.forEach((figure, id) => figure.classList.toggle("current", id === current?.id));
  tiles.get(current?.id)?.scrollIntoView({ block: "nearest" });
}

function render() {
  const none = element("p", { className: "hint" }, "Nothing is waiting. Train, or fetch more cells.");
  $("unsorted").replaceChildren(...(unsorted.length ? unsorted.map(tile) : [none]));
  const sections = classes.map((name, index) => {
    const cells = [...labelled.values()].filter((cell) => cell.label === name).reverse();
    const count = cells.length > LATEST_SHOWN ? `${cells.length}, the latest ${LATEST_SHOWN} shown` : cells.length;
    const heading = element("h2", {}, element("kbd", {}, index + 1), ` ${name} (${count})`);
    return element("section", {}, heading, element("div", { className: "tiles" }, ...cells.slice(0, LATEST_SHOWN).map(tile)));
  });
  $("classes").replaceChildren(...sections);
  tiles.forEach((figure, id) => figure.isConnected || tiles.delete(id));
  $("undo").disabled = !history.length;
  if ($("viewer").open) renderMarks();
}

async function view(well, image) {
  const cells = await call("well", { well });
  const images = [...new Set(cells.map((cell) => cell.image))];
  $("viewer-title").textContent = cells[0].wellName;
  setOptions($("viewer-image"), images.map((name) => [name, name]));
  setOptions($("viewer-class"), classes.map((name) => [name, name]));
  $("viewer-image").value = image ?? images[0];
  $("viewer-class").value = $("scored-class").value;
  await viewImage(cells);
  $("viewer").showModal();
}

async function viewImage(all) {
  const cells = all.filter((cell) => cell.image === $("viewer-image").value);
  const canvas = element("canvas");
  viewed = { all, cells, canvas, size: await load(canvas, `image/${cells[0].id}`) };
}

function renderMarks() {
  const name = $("viewer-class").value;
  const mark = (cell) => {
    const label = labelled.get(cell.id)?.label;
    const kind = label === name ? "labelled" : cell.predicted === name ? "predicted" : "";
    const onclick = () => act(() => sort(cell, label === name ? null : name));
    const button = element("button", { className: `mark ${kind}`, title: label ?? "not labelled", onclick });
    [button.style.left, button.style.top] = cell.centre.map((at, axis) => `${(100 * (at + 0.5)) / viewed.size[axis]}%`);
    return button;
  };
  $("viewer-picture").replaceChildren(viewed.canvas, ...viewed.cells.filter((cell) => cell.centre).map(mark));
}

function move(step) {
  const place = unsorted.findIndex((cell) => cell.id === current?.id);
  select(unsorted[place < 0 ? 0 : place + step]);
}

const perRow = () => [...$("unsorted").children].filter((tile, _, all) => tile.offsetTop === all[0].offsetTop).length;

const KEYS = {
  f: () => act(draw, "Fetching…"),
  t: () => act(train, "Training…"),
  u: () => act(undo),
  s: () => act(() => current && takeOut(current)),
  arrowleft: () => act(() => move(-1)),
  arrowright: () => act(() => move(1)),
  arrowup: () => act(() => move(-perRow())),
  arrowdown: () => act(() => move(perRow())),
};

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  const isCommand = event.ctrlKey || event.metaKey || event.altKey;
  if (event.target.matches("input:not([type=range])") || (key.startsWith("arrow") && event.target.matches("input, select"))) return;
  const label = /^[1-9]$/.test(key) ? classes[key - 1] : undefined;
  const work = isCommand ? key === "z" && KEYS.u : label ? () => act(() => sort(current, label)) : KEYS[key];
  if (!work || ($("viewer").open && work !== KEYS.u)) return;
  event.preventDefault();
  work();
};

$("fetch").onclick = KEYS.f;
$("train").onclick = KEYS.t;
$("undo").onclick = KEYS.u;
$("score").onclick = () => act(score, "Scoring…");
$("width").onchange = () => tiles.forEach((figure, id) => loadThumbnail(figure.firstChild, id));
$("viewer-image").onchange = () => act(() => viewImage(viewed.all));
$("viewer-class").onchange = renderMarks;
$("add-class").onsubmit = (event) => {
  event.preventDefault();
  act(async () => {
    classes = await call("add_class", { class: $("new-class").value });
    $("new-class").value = "";
    $("new-class").blur();
  });
};

act(async () => {
  const start = await call("start");
  classes = start.classes;
  start.labelled.forEach((cell) => labelled.set(cell.id, cell));
  showChannels(start.channels, $("channels"));
  setModel(start.model);
  await draw();
  return labelled.size ? `${labelled.size} cells are labelled already.` : "";
}, "Fetching…");
