// The data, and what the sections are built from. Names only ever enter the page as text.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

function records(columns) {
  if (!columns) return [];
  const lists = Object.entries(columns).map(([name, column]) => [
    name,
    column.codes ? column.codes.map(code => column.levels[code]) : column,
  ]);
  return lists[0][1].map((_, row) => Object.fromEntries(lists.map(([name, values]) => [name, values[row]])));
}

const tables = Object.fromEntries(Object.entries(data.tables).map(([name, columns]) => [name, records(columns)]));
const wells = records(data.maps.wells).map((well, index) => Object.assign(well, { index }));
const wellsOf = d3.group(wells, well => well.treatment);
const wellName = well => `${well.plate} ${well.well}`;
const setAsideOf = d3.group(tables.setAside, wellName);
const annotations = Object.keys(data.maps.wells).filter(key => key.startsWith(":"));
const filled = well => annotations.filter(key => well[key] != null && well[key] !== "");
const contentsOf = well =>
  filled(well)
    .map(key => `${key.slice(1)}: ${well[key]}`)
    .join(", ");
const inNaturalOrder = new Intl.Collator("en", { numeric: true }).compare;
const byId = id => document.getElementById(id);

// Two of Okabe and Ito's colours, which every kind of colour vision tells apart, and a grey.
const BLUE = "#0072b2",
  ORANGE = "#d55e00",
  GREY = "#9aa3ab";

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const whole = d3.format(",.0f"),
  percent = d3.format(".0%");
// The page's numbers have four digits, and no more are shown.
const decimal = value => d3.format(`,.${Math.abs(value) >= 1000 ? 0 : Math.abs(value) >= 100 ? 1 : 2}f`)(value);
const amount = value => (Math.abs(value) >= 1000 ? whole(value) : d3.format(".3~g")(value));
const qValue = value => (value >= 0.001 ? value.toFixed(3) : value >= 1e-9 ? value.toExponential(1) : "< 1e-9");
const note = (...texts) => element("p", { className: "note" }, texts.filter(Boolean).join(" "));
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const firstFew = (names, most = 6) =>
  names.slice(0, most).join(", ") + (names.length > most ? `, and ${whole(names.length - most)} more` : "");

// A long name that must wrap does so between its parts.
const breakable = text => (text.length > 16 ? text.split(/(?<=[_/])/).flatMap(part => [part, element("wbr")]) : [text]);

// A column has a `title` and a `value`; numbers have a `format`, and may have a test by which they are `flagged`.
// Its `link` may put a link in place of the text.
function sortableTable(columns, rows, decorate = () => {}) {
  const body = element("tbody");
  const lines = rows.map(row => {
    const cells = columns.map(column => {
      const value = column.value(row);
      const classes = [column.format && "number", value != null && column.flagged?.(value, row) && "flagged"];
      const text = value == null ? "–" : (column.format ?? String)(value);
      const link = value != null && column.link?.(row, text);
      return element("td", { className: classes.filter(Boolean).join(" ") }, ...(link ? [link] : breakable(text)));
    });
    const line = element("tr", {}, ...cells);
    decorate(line, row);
    return [row, line];
  });
  const heads = columns.map(column => {
    const sort = () => {
      const isUp = head.ariaSort !== "ascending";
      for (const other of heads) other.ariaSort = null;
      head.ariaSort = isUp ? "ascending" : "descending";
      const order = (a, b) => (a == null) - (b == null) || (isUp ? d3.ascending : d3.descending)(a, b) || 0;
      body.append(...lines.toSorted(([a], [b]) => order(column.value(a), column.value(b))).map(([, line]) => line));
    };
    const head = element(
      "th",
      { className: column.format ? "number" : "", onclick: sort },
      element("button", {}, ...breakable(column.title)),
    );
    return head;
  });
  body.append(...lines.map(([, line]) => line));
  return element("table", {}, element("thead", {}, element("tr", {}, ...heads)), body);
}

// Makes a row of a table do `work` at a click or at Enter, and leaves all other keys to the browser.
function clickable(line, work) {
  line.tabIndex = 0;
  line.addEventListener("click", work);
  line.addEventListener("keydown", event => event.key === "Enter" && line.click());
}

// A button that saves a table for a spreadsheet. Text that one would run as a formula gets a leading apostrophe.
function exportButton(name, columns, rows) {
  const plain = value => (typeof value === "string" && /^[=+\-@\t\r]/.test(value) ? `'${value}` : value);
  const save = () => {
    const lines = [columns.map(column => column.title), ...rows().map(row => columns.map(column => column.value(row)))];
    const file = new Blob(["\ufeff", d3.csvFormatRows(lines.map(line => line.map(plain)))], { type: "text/csv" });
    element("a", { href: URL.createObjectURL(file), download: `${name}.csv` }).click();
  };
  return element("button", { className: "export", onclick: save }, `Save ${name} as CSV`);
}
