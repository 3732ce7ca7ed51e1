// Labels that the file lost behind the page's back, with the offer to put them back.

import { catchUp, state } from "./labels.js";
import { $, act, call, element } from "./parts.js";

const labels = count => `${count} label${count === 1 ? "" : "s"}`;

function offer(edit, text) {
  const button = (name, restores) => {
    const settle = async () => {
      await call("settle", { edit, restores });
      await catchUp();
      return `${state.labelled.size} labelled.`;
    };
    return element("button", { onclick: () => act(settle) }, name);
  };
  return element("p", {}, text, " ", button("Put them back", true), " ", button("That was meant", false));
}

let shown;

export function showLost() {
  // Buttons that are replaced between a press and its release lose the click.
  if (shown === JSON.stringify(state.lost)) return;
  shown = JSON.stringify(state.lost);
  const { removed, changed, unmatched } = state.lost;
  const parts = [
    removed > 0 && offer("removed", `The file has lost ${labels(removed)} that this page held.`),
    changed > 0 && offer("changed", `The file has changed the class of ${labels(changed)} that this page held.`),
    unmatched > 0 && element("p", {}, `The file has ${labels(unmatched)} for cells that are not in this screen.`),
  ];
  $("lost").replaceChildren(...parts.filter(Boolean));
}
