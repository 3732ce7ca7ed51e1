// The cells' tiles: those to sort, and those of each class.

import { removeClass, rename, sort, state } from "./labels.js";
import { $, act, element, onSingleClick } from "./parts.js";
import { load } from "./pictures.js";
import { view } from "./viewer.js";

const SHOWN_AT_ONCE = 60;
const tiles = new Map();
// How many of each class's cells are shown, where that is more than at first.
const shownOf = new Map();

function loadThumbnail(tile, id) {
  tile.fault = load(tile.canvas, `cell/${id}/${$("width").value}`).then(
    () => null,
    error => error.message,
  );
  tile.fault.then(fault => {
    tile.shownAt ??= performance.now();
    tile.figure.classList.toggle("missing", fault !== null);
    tile.canvas.title = fault ?? "";
  });
}

export const reloadThumbnails = () => tiles.forEach(loadThumbnail);

// Nobody can judge a cell that they cannot see. `pressedAt` is the time of the key, which may have waited its turn.
export async function sortSeen(cell, label, pressedAt) {
  const tile = tiles.get(cell.id);
  const fault = await tile?.fault;
  if (fault) throw new Error(`This cell has no picture, so it cannot be labelled; S skips it.\n${fault}`);
  if (pressedAt < Math.max(state.fetchedAt, tile?.shownAt ?? 0))
    return "Nothing was labelled: this cell was not shown yet. Press the key again.";
  return sort(cell, label);
}

export function isCurrentInSight() {
  const { top, bottom } = tiles.get(state.current?.id)?.canvas.getBoundingClientRect() ?? {};
  const middle = (top + bottom) / 2;
  return middle > document.querySelector("header").getBoundingClientRect().bottom && middle < innerHeight;
}

export function select(cell) {
  state.current = cell ?? state.current;
  for (const [id, { figure }] of tiles) figure.classList.toggle("current", id === state.current?.id);
  tiles.get(state.current?.id)?.figure.scrollIntoView({ block: "nearest" });
}

function newTile(cell) {
  const canvas = element("canvas", { ondblclick: () => act(() => view(cell.well, cell), "Opening…") });
  const remove = element(
    "button",
    { className: "remove", ariaLabel: "Remove the label", onclick: onSingleClick(() => sort(cell, null)) },
    "×",
  );
  const title = `${cell.wellName}, ${cell.image}, at ${cell.centre?.map(Math.round).join(", ")}`;
  const parts = [canvas, remove, element("figcaption", {}, cell.wellName), element("div", { className: "choices" })];
  const tile = { canvas, figure: element("figure", { className: "tile", title }, ...parts) };
  loadThumbnail(tile, cell.id);
  return tile;
}

function tileOf(cell) {
  if (!tiles.has(cell.id)) tiles.set(cell.id, newTile(cell));
  const tile = tiles.get(cell.id);
  const choice = (name, index) => {
    const isPredicted = name === cell.predicted;
    const properties = {
      className: isPredicted ? "predicted" : "",
      title: isPredicted ? `${name}, as the rules say` : name,
    };
    return element(
      "button",
      { ...properties, onclick: onSingleClick(event => sortSeen(cell, name, event.timeStamp)) },
      `${index + 1} ${name}`,
    );
  };
  // Buttons that are replaced between a press and its release lose the click.
  const offered = JSON.stringify([state.classes, cell.predicted]);
  if (tile.offered !== offered) tile.figure.lastChild.replaceChildren(...state.classes.map(choice));
  tile.offered = offered;
  tile.canvas.onclick = () => select(cell);
  tile.figure.classList.toggle("current", cell.id === state.current?.id);
  return tile.figure;
}

function classSection(name, index) {
  const cells = [...state.labelled.values()].filter(cell => cell.label === name).reverse();
  const shown = shownOf.get(name) ?? SHOWN_AT_ONCE;
  const askName = () => {
    const to = prompt(`A new name for ${name}, or the name of a class to merge it into`, name);
    if (!to) return;
    const known = state.classes.find(other => other !== name && other.toLowerCase() === to.trim().toLowerCase());
    if (!known) act(() => rename(name, to));
    else if (confirm(`Merge ${name} into ${known}? This cannot be undone.`)) act(() => removeClass(name, known));
  };
  const askToRemove = () => {
    if (cells.length === 0 || confirm(`Remove ${name} and its ${cells.length} labels?`)) act(() => removeClass(name));
  };
  const showMore = () => act(() => void shownOf.set(name, shown + 4 * SHOWN_AT_ONCE));
  return element(
    "section",
    {},
    element("h2", {}, element("kbd", {}, index + 1), ` ${name} (${cells.length})`),
    element("button", { className: "rename", ariaLabel: `Rename ${name}`, onclick: askName }, "Rename or merge"),
    element("button", { className: "rename", ariaLabel: `Remove ${name}`, onclick: askToRemove }, "Remove"),
    element("div", { className: "tiles" }, ...cells.slice(0, shown).map(tileOf)),
    cells.length > shown
      ? element("button", { className: "more", onclick: showMore }, `Show more (${cells.length - shown} left)`)
      : "",
  );
}

export function showTiles() {
  const none = element("p", { className: "hint" }, "Nothing is waiting. Train, or fetch more cells.");
  $("unsorted").replaceChildren(...(state.unsorted.length ? state.unsorted.map(tileOf) : [none]));
  $("classes").replaceChildren(...state.classes.map(classSection));
  for (const [id, { figure }] of tiles) if (!figure.isConnected) tiles.delete(id);
}
