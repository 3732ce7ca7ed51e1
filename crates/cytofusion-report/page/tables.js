// Tables that sort, and that are saved as CSV in the order in which they are shown.
"use strict";

// More rows than this are drawn only on request, since a browser lays out long tables slowly.
const ROWS_AT_FIRST = 500;

// The column by which each named table was last sorted, and which way.
const sorts = new Map();

// A long name that must wrap does so between its parts.
const breakable = text => (text.length > 16 ? text.split(/(?<=[_/])/).flatMap(part => [part, element("wbr")]) : [text]);

// The columns that have a value in any of the rows.
const withValues = (columns, rows) => columns.filter(column => rows.some(row => column.value(row) != null));

function sorted(name, columns, rows) {
  const { title, isUp } = sorts.get(name) ?? {};
  const column = columns.find(column => column.title === title);
  if (!column) return rows;
  const value = column.order ?? column.value;
  const rising = (a, b) => (typeof a === "string" ? inNaturalOrder(a, b) : a - b);
  const order = (a, b) => (a == null || b == null ? (a == null) - (b == null) : isUp ? rising(a, b) : rising(b, a));
  return rows.toSorted((a, b) => order(value(a), value(b)));
}

function tableCell(column, row) {
  const value = column.value(row);
  const classes = [column.format && "number", value != null && column.flagged?.(value, row) && "flagged"];
  const text = value == null ? "–" : (column.format ?? String)(value, row);
  const link = value != null && column.link?.(row, text);
  return element("td", { className: classes.filter(Boolean).join(" ") }, ...(link ? [link] : breakable(text)));
}

// A column has a `title` and a `value`, and may be sorted by another `order`. Numbers have a `format`, and may have a
// test by which they are `flagged`. A column's `link` may put a link in place of the text.
function sortableTable(name, columns, rows, decorate = () => {}) {
  const body = element("tbody");
  const caption = element("caption", { className: "note" });
  let most = ROWS_AT_FIRST;
  const line = row => {
    const made = element("tr", {}, ...columns.map(column => tableCell(column, row)));
    decorate(made, row);
    return made;
  };
  const showAll = () => {
    most = Infinity;
    fill();
    heads[0].firstChild.focus();
  };
  const fill = () => {
    const { title, isUp } = sorts.get(name) ?? {};
    columns.forEach((column, place) => {
      heads[place].ariaSort = column.title === title ? (isUp ? "ascending" : "descending") : null;
    });
    body.replaceChildren();
    for (const row of sorted(name, columns, rows).slice(0, most)) body.append(line(row));
    caption.hidden = rows.length <= most;
    const button = element("button", { className: "export", onclick: showAll }, "Show all");
    caption.replaceChildren(...(caption.hidden ? [] : [`The first ${whole(most)} of ${whole(rows.length)}. `, button]));
  };
  // A heading is no button element, because Chromium leaves those blank where it repeats them in print.
  const heads = columns.map(column => {
    const head = element("span", { role: "button" }, ...breakable(column.title));
    const cell = element("th", { className: column.format ? "number" : "" }, head);
    cell.onclick = () => {
      sorts.set(name, { title: column.title, isUp: cell.ariaSort !== "ascending" });
      fill();
    };
    clickable(head, () => {});
    return cell;
  });
  fill();
  return element("table", {}, caption, element("thead", {}, element("tr", {}, ...heads)), body);
}

// Makes an element do `work` at a click, at Enter or at Space, and leaves all other keys to the browser.
function clickable(target, work) {
  target.tabIndex = 0;
  target.addEventListener("click", work);
  target.addEventListener("keydown", event => {
    if (event.target !== target || !["Enter", " "].includes(event.key)) return;
    event.preventDefault();
    target.click();
  });
}

// Marks those lines of a list whose `key` is the chosen one.
function markChosen(id, key) {
  for (const line of byId(id).querySelectorAll("tbody tr")) line.ariaSelected = line.key === key ? "true" : null;
}

// A button that saves a table for a spreadsheet. Text that one would run as a formula gets a leading apostrophe.
function exportButton(name, columns, rows) {
  const plain = value => (typeof value === "string" && /^[=+\-@\t\r]/.test(value) ? `'${value}` : value);
  const save = () => {
    const values = sorted(name, columns, rows()).map(row => columns.map(column => plain(column.value(row))));
    const titles = columns.map(column => plain(column.title));
    download(`${name}.csv`, "text/csv", "\ufeff", d3.csvFormatRows([titles, ...values]));
  };
  return element("button", { className: "export", onclick: save }, `Save ${name} as CSV`);
}
