// What is shown lives in the address, so that Back works and any view can be sent as a link.
"use strict";

let view = {};
const painters = [];

const addressOf = state =>
  `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value != null && value !== ""))}`;

// Calls `paint` at first, and whenever one of `keys` has changed.
const whenChanged = (keys, paint) => painters.push({ keys, paint });

function readAddress() {
  view = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  for (const painter of painters) {
    const now = JSON.stringify(painter.keys.map(key => view[key]));
    if (now !== painter.last) painter.paint();
    painter.last = now;
  }
}

// Scrolls to an element unless its top is in sight.
function reveal(id) {
  const { top } = byId(id).getBoundingClientRect();
  if (top < 0 || top > innerHeight - 200) byId(id).scrollIntoView();
}

// Gives the keyboard to an element, so that Tab goes on from there.
function focusOn(target) {
  if (!target.hasAttribute("tabindex")) target.tabIndex = -1;
  target.focus({ preventScroll: true });
}

// Changes the view, and shows the element `id`. The keyboard stays where it was, unless that place is gone.
function go(changes, id) {
  const focused = document.activeElement;
  location.hash = addressOf({ ...view, ...changes });
  readAddress();
  if (id) reveal(id);
  const successor = byId(focused.id) ?? byId(id);
  if (focused.isConnected) focused.focus({ preventScroll: true });
  else if (successor) focusOn(successor);
}

// Says that the address names something that this report lacks.
const unknown = (kind, name) => element("p", { className: "answer" }, `This report has no ${kind} named ${name}.`);

// Like `go`, without a step in the history for each letter that is typed.
function amend(changes) {
  const focused = document.activeElement;
  location.replace(location.href.split("#")[0] + addressOf({ ...view, ...changes }));
  readAddress();
  byId(focused.id)?.focus({ preventScroll: true });
}

function link(text, changes, id) {
  const onclick = event => {
    if (event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    go(changes, id);
    if (id) focusOn(byId(id));
  };
  return element("a", { href: addressOf(changes), onclick }, text);
}

const treatmentLink = name => link(name, { treatment: name, page: null }, "hit-detail");
const wellLink = (well, text = wellName(well)) => link(text, { well: wellName(well), page: null }, "well-detail");

addEventListener("hashchange", readAddress);
