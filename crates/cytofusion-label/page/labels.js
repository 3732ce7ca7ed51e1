// The labels, and the cells that wait for one. A label shows only once the server has it on the disk.

import { call } from "./parts.js";

export const state = {
  classes: [],
  model: null,
  labelled: new Map(),
  unsorted: [],
  current: null,
  history: [],
  revision: 0,
  lost: {},
  // When the cells that wait were fetched, by the clock of events.
  fetchedAt: 0,
};

// Takes in all that the server knows, which another tab or an edit of the file may have changed.
export async function catchUp() {
  const start = await call("start");
  const labelled = new Map(start.labelled.map(cell => [cell.id, cell]));
  const { classes, model, revision, lost } = start;
  Object.assign(state, { classes, model, revision, lost, labelled });
  state.unsorted.filter(cell => labelled.has(cell.id)).forEach(takeOut);
  return start;
}

class Conflict extends Error {}

async function store(cell, label, was) {
  const { isSaved, revision } = await call("label", { cell: cell.id, class: label, was });
  state.labelled.delete(cell.id);
  if (label !== null) state.labelled.set(cell.id, { ...cell, label });
  const hasLost = state.lost.removed + state.lost.changed > 0;
  if (!isSaved || revision !== ++state.revision || hasLost) await catchUp();
  if (!isSaved) {
    const now = state.labelled.get(cell.id)?.label;
    throw new Conflict(
      `Not saved: another tab, or an edit of the file, came first. That cell is now ${now ?? "unlabelled"}.`,
    );
  }
}

export function takeOut(cell) {
  const place = state.unsorted.findIndex(other => other.id === cell.id);
  if (place >= 0) state.unsorted.splice(place, 1);
  if (cell.id === state.current?.id)
    state.current = state.unsorted[Math.min(Math.max(place, 0), state.unsorted.length - 1)] ?? null;
}

// A `label` of null takes the cell's label away.
export async function sort(cell, label) {
  const before = state.labelled.get(cell.id)?.label ?? null;
  await store(cell, label, before);
  state.history.push({ cell, before, after: label });
  if (state.unsorted.some(other => other.id === cell.id)) takeOut(cell);
  return `${label === null ? "Removed" : "Saved"}. ${state.labelled.size} labelled.`;
}

export async function undo() {
  const last = state.history.at(-1);
  if (!last) return;
  try {
    await store(last.cell, last.before, last.after);
  } catch (error) {
    // A step that was not saved can be tried again. One that was overtaken cannot, and the next press must not undo an
    // earlier one in its place.
    if (error instanceof Conflict) state.history = [];
    throw error;
  }
  state.history.pop();
  if (last.before === null) state.unsorted = [last.cell, ...state.unsorted.filter(cell => cell.id !== last.cell.id)];
  state.current = last.cell;
  return "Undone.";
}

export async function skip(cell) {
  if (!state.labelled.has(cell.id)) await call("skip", { cell: cell.id });
  takeOut(cell);
}

// The class's labels go to the class `into`, or without one leave the file.
export async function removeClass(name, into) {
  await call("remove_class", { class: name, into });
  state.history = [];
  for (const cell of state.unsorted) cell.predicted = null;
  await catchUp();
  return `${into ? `Merged ${name} into ${into}` : `Removed ${name}`}.${state.model ? "" : " Train to get rules."}`;
}

export async function rename(from, to) {
  await call("rename_class", { from, to });
  const renamed = name => (name === from ? to.trim() : name);
  for (const step of state.history) Object.assign(step, { before: renamed(step.before), after: renamed(step.after) });
  for (const cell of state.unsorted) cell.predicted = renamed(cell.predicted);
  await catchUp();
}
