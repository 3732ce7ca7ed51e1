// The page's buttons and keys.

import { catchUp, skip, state, undo } from "./labels.js";
import { showLost } from "./lost.js";
import { $, act, call, element, setOptions } from "./parts.js";
import { showChannels } from "./pictures.js";
import { describeModel, describeWells } from "./results.js";
import { isCurrentInSight, reloadThumbnails, select, showTiles, sortSeen } from "./tiles.js";
import { showMarks, view } from "./viewer.js";

let hits = [];
let shownModel;
// Whether the action that is under way moves the ring, which must then be kept in sight.
let followsCurrent = false;

async function draw() {
  const [action, wanted] = JSON.parse($("wanted").value);
  state.unsorted = await call(action, {
    count: Math.max(1, Math.round($("count").value)),
    uncertain: false,
    ...wanted,
  });
  state.fetchedAt = performance.now();
  state.current = state.unsorted[0] ?? null;
  return state.unsorted.length ? "" : "No unlabelled cell is of that kind.";
}

async function train() {
  await call("train");
  await catchUp();
  return `Trained on ${state.labelled.size} cells. Now fetch cells that the rules pick, and correct them.`;
}

async function score() {
  const name = $("scored-class").value;
  const wells = await call("score", { class: name });
  if (name !== $("scored-class").value) return;
  $("wells").replaceChildren(...describeWells(name, wells, well => act(() => view(well.well), "Opening…")));
}

function showModel() {
  const { model, classes } = state;
  const kinds = [
    ["at random", "draw", {}],
    ["most unusual", "unusual", {}],
    ...(model?.classes ?? []).map(name => [`predicted ${name}`, "draw", { predicted: name }]),
    ...(model ? [["most uncertain", "draw", { uncertain: true }]] : []),
    ...hits.map((name, hit) => [`of the hit ${name}`, "unusual", { hit }]),
  ];
  setOptions(
    $("wanted"),
    kinds.map(([text, ...kind]) => [text, JSON.stringify(kind)]),
  );
  setOptions(
    $("scored-class"),
    (model?.classes ?? classes).map(name => [name]),
  );
  $("model").replaceChildren(...describeModel(model));
  $("wells").replaceChildren();
  $("score").disabled = !model;
}

document.addEventListener("acted", () => {
  const model = JSON.stringify([state.model, state.classes]);
  if (model !== shownModel) showModel();
  shownModel = model;
  showLost();
  showTiles();
  showMarks();
  $("undo").disabled = !state.history.length;
  if (followsCurrent && !$("viewer").open) select();
  followsCurrent = false;
});

const following = (work, meanwhile) => event =>
  act(() => {
    followsCurrent = true;
    return work(event.timeStamp);
  }, meanwhile);

function move(step) {
  const place = state.unsorted.findIndex(cell => cell.id === state.current?.id);
  select(state.unsorted[place < 0 ? 0 : place + step]);
}

function labelCurrent(label, pressedAt) {
  if (!state.current) return;
  if (!isCurrentInSight()) return "Nothing was labelled: this cell was out of sight. Press the key again.";
  // A corrected cell moves to its new class, and the page stays where the user is checking.
  followsCurrent = !state.labelled.has(state.current.id);
  return sortSeen(state.current, label, pressedAt);
}

function skipCurrent(pressedAt) {
  if (state.current && pressedAt > state.fetchedAt) return skip(state.current);
}

const perRow = () => [...$("unsorted").children].filter((tile, _, all) => tile.offsetTop === all[0].offsetTop).length;

const KEYS = {
  f: following(draw, "Fetching…"),
  t: () => act(train, "Training…"),
  u: following(undo),
  s: following(skipCurrent),
  arrowleft: following(() => move(-1)),
  arrowright: following(() => move(1)),
  arrowup: following(() => move(-perRow())),
  arrowdown: following(() => move(perRow())),
};

document.onkeydown = event => {
  const key = event.key.toLowerCase();
  const isCommand = event.ctrlKey || event.metaKey || event.altKey;
  const isArrow = key.startsWith("arrow");
  if (event.target === $("count") && !isCommand && ["enter", "escape", "f", "t", "u", "s"].includes(key)) {
    // The box needs no letters, and gives the keys back once it has its number.
    event.preventDefault();
    $("count").blur();
    return KEYS[key === "enter" ? "f" : key]?.(event);
  }
  if (event.target.matches("input:not([type=range])") || (isArrow && event.target.matches("input, select"))) return;
  const label = /^[1-9]$/.test(key) ? state.classes[key - 1] : undefined;
  const work = isCommand
    ? key === "z" && KEYS.u
    : label
      ? following(pressedAt => labelCurrent(label, pressedAt))
      : KEYS[key];
  if (event.repeat && key === "enter") event.preventDefault();
  if (!work || ($("viewer").open && work !== KEYS.u)) return;
  event.preventDefault();
  if (isArrow || !event.repeat) work(event);
};

$("fetch").onclick = KEYS.f;
$("count").onchange = () => $("count").matches(":hover") && $("count").blur();
$("train").onclick = KEYS.t;
$("undo").onclick = KEYS.u;
$("score").onclick = () => act(score, "Scoring…");
$("scored-class").onchange = () => $("wells").replaceChildren();
$("add-class").onsubmit = event => {
  event.preventDefault();
  act(async () => {
    await call("add_class", { class: $("new-class").value });
    await catchUp();
    $("new-class").value = "";
    $("new-class").blur();
  });
};
document.onvisibilitychange = () => document.hidden || act(async () => void (await catchUp()));

act(async () => {
  const start = await catchUp();
  const display = { width: 64, channels: {}, ...start.display };
  const remember = () => act(async () => void (await call("display", { display })));
  hits = start.hits;
  $("width").value = display.width;
  $("width").onchange = () => {
    display.width = Number($("width").value);
    reloadThumbnails();
    remember();
  };
  showChannels(start.channels, display.channels, remember);
  const missing = start.channels.filter(channel => !channel.range);
  $("missing").append(
    ...missing.map(({ name }) =>
      element("p", {}, `The images of ${name} were not found, so the pictures lack that channel.`),
    ),
  );
  showModel();
  await draw();
  return state.labelled.size ? `${state.labelled.size} cells are labelled already.` : "";
}, "Fetching…");
