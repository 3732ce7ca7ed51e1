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
};

// Takes in all that the server knows, which another tab or an edit of the file may have changed.
export async function catchUp() {
  const start = await call("start");
  const labelled = new Map(start.labelled.map(cell => [cell.id, cell]));
  Object.assign(state, { classes: start.classes, model: start.model, revision: start.revision, labelled });
  state.unsorted.filter(cell => labelled.has(cell.id)).forEach(takeOut);
  return start;
}

async function store(cell, label, was) {
  const { isSaved, revision } = await call("label", { cell: cell.id, class: label, was });
  state.labelled.delete(cell.id);
  if (label !== null) state.labelled.set(cell.id, { ...cell, label });
  if (!isSaved || revision !== ++state.revision) await catchUp();
  if (!isSaved) {
    const now = state.labelled.get(cell.id)?.label;
    throw new Error(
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
  takeOut(cell);
  return `${label === null ? "Removed" : "Saved"}. ${state.labelled.size} labelled.`;
}

export async function undo() {
  const last = state.history.pop();
  if (!last) return;
  await store(last.cell, last.before, last.after);
  if (last.before === null) state.unsorted = [last.cell, ...state.unsorted.filter(cell => cell.id !== last.cell.id)];
  state.current = last.cell;
  return "Undone.";
}

export async function rename(from, to) {
  await call("rename_class", { from, to });
  const renamed = name => (name === from ? to.trim() : name);
  for (const step of state.history) Object.assign(step, { before: renamed(step.before), after: renamed(step.after) });
  for (const cell of state.unsorted) cell.predicted = renamed(cell.predicted);
  await catchUp();
}
