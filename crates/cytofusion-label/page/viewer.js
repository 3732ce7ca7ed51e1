// A whole image, in which a click labels the nearest cell.

import { sort, state } from "./labels.js";
import { $, act, call, element, onSingleClick, setOptions } from "./parts.js";
import { load } from "./pictures.js";

// A click must be on a cell's mark, which is this many pixels of the screen from its middle to its edge.
const MARK_RADIUS = 11;
// In a small picture a mark covers several cells. A click must then be within this share of a thumbnail's width, as the
// thumbnail's ring is, but is always allowed a few pixels.
const CELL_RADIUS = 0.19;
const MIN_REACH = 4;
let viewed = null;

// Opens the image of the cell `opener`, or else the first of the well's that can be read.
export async function view(well, opener) {
  const cells = await call("well", { well });
  const images = [...new Set(cells.map(cell => cell.image))];
  $("viewer-title").textContent = cells[0].wellName;
  setOptions(
    $("viewer-image"),
    images.map(name => [name]),
  );
  setOptions(
    $("viewer-class"),
    state.classes.map(name => [name]),
  );
  $("viewer-class").value = $("scored-class").value;
  const faults = [];
  for (const image of opener ? [opener.image] : images) {
    $("viewer-image").value = image;
    const fault = await viewImage(cells, opener).catch(error => error);
    if (!fault) break;
    faults.push(fault);
  }
  $("viewer").showModal();
  zoom();
  if (faults.length > 0) throw faults[0];
}

async function viewImage(all, opener) {
  const cells = all.filter(cell => cell.image === $("viewer-image").value);
  const canvas = element("canvas");
  // The last image must not stay, under this one's name, if this one is missing.
  viewed = { all, opener, cells: [], canvas, size: [1, 1] };
  viewed.size = await load(canvas, `image/${cells[0].id}`);
  viewed.cells = cells.filter(cell => cell.centre);
  zoom();
}

// The middle of what is shown stays in the middle.
function zoom() {
  const frame = $("viewer-frame");
  const middle = [
    (frame.scrollLeft + frame.clientWidth / 2) / frame.scrollWidth,
    (frame.scrollTop + frame.clientHeight / 2) / frame.scrollHeight,
  ];
  const fitting = Math.min(0.86 * innerWidth, (0.74 * innerHeight * viewed.size[0]) / viewed.size[1]);
  $("viewer-picture").style.width = `${fitting * 2 ** $("viewer-zoom").value}px`;
  frame.scrollTo(
    middle[0] * frame.scrollWidth - frame.clientWidth / 2,
    middle[1] * frame.scrollHeight - frame.clientHeight / 2,
  );
}

const place = cell => cell.centre.map((at, axis) => (at + 0.5) / viewed.size[axis]);

function toggle(cell) {
  const name = $("viewer-class").value;
  return sort(cell, state.labelled.get(cell.id)?.label === name ? null : name);
}

// Marks overlap where cells crowd, so the one on top need not be the one that was meant.
function nearest({ clientX, clientY }) {
  const { left, top, width, height } = viewed.canvas.getBoundingClientRect();
  const distance = cell => Math.hypot(left + place(cell)[0] * width - clientX, top + place(cell)[1] * height - clientY);
  const ofCell = (CELL_RADIUS * $("width").value * width) / viewed.size[0];
  const reach = Math.max(MIN_REACH, Math.min(MARK_RADIUS, ofCell));
  return viewed.cells.filter(cell => distance(cell) < reach).sort((a, b) => distance(a) - distance(b))[0];
}

export function showMarks() {
  if (!$("viewer").open) return;
  const name = $("viewer-class").value;
  const mark = cell => {
    const label = state.labelled.get(cell.id)?.label;
    const kind = label === name ? "labelled" : cell.predicted === name ? "predicted" : "";
    const button = element("button", { className: `mark ${kind}`, title: label ?? "not labelled", cell });
    button.classList.toggle("opener", cell.id === viewed.opener?.id);
    [button.style.left, button.style.top] = place(cell).map(share => `${100 * share}%`);
    return button;
  };
  $("viewer-picture").replaceChildren(viewed.canvas, ...viewed.cells.map(mark));
}

$("viewer-picture").onclick = onSingleClick(event => {
  const isByKeyboard = event.detail === 0;
  const cell = isByKeyboard ? event.target.cell : nearest(event);
  return cell ? toggle(cell) : "Nothing was labelled: no measured cell has its mark there.";
});
$("viewer-image").onchange = () => act(() => viewImage(viewed.all, viewed.opener));
$("viewer-class").onchange = showMarks;
$("viewer-zoom").oninput = zoom;
