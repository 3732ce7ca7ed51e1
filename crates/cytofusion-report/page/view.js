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

function go(changes, id) {
  location.hash = addressOf({ ...view, ...changes });
  readAddress();
  if (id) reveal(id);
}

// Like `go`, without a step in the history for each letter that is typed.
function amend(changes) {
  location.replace(location.href.split("#")[0] + addressOf({ ...view, ...changes }));
  readAddress();
}

function link(text, changes, id) {
  const onclick = event => {
    if (event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    go(changes, id);
  };
  return element("a", { href: addressOf(changes), onclick }, text);
}

const treatmentLink = name => link(name, { treatment: name, page: null }, "hit-detail");
const wellLink = (well, text = wellName(well)) => link(text, { well: wellName(well), page: null }, "well-detail");

addEventListener("hashchange", readAddress);
