// The data, and what the sections are built from. Names only ever enter the page as text.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

function records(columns) {
  const lists = Object.entries(columns ?? {}).map(([name, column]) => [
    name,
    column.codes ? column.codes.map(code => column.levels[code]) : column,
  ]);
  return (lists[0]?.[1] ?? []).map((_, row) => {
    const record = {};
    for (const [name, values] of lists) record[name] = values[row];
    return record;
  });
}

const tables = Object.fromEntries(Object.entries(data.tables).map(([name, columns]) => [name, records(columns)]));
const wells = records(data.maps.wells).map((well, index) => Object.assign(well, { index }));
const wellsOf = d3.group(wells, well => well.treatment);
const wellName = well => `${well.plate} ${well.well}`;
const setAsideOf = d3.group(tables.setAside, wellName);
const isSetAside = well => setAsideOf.get(wellName(well))?.some(row => row.field == null);
const annotations = Object.keys(data.maps.wells).filter(key => key.startsWith(":"));
const filled = well => annotations.filter(key => well[key] != null && well[key] !== "");
const contentsOf = well =>
  filled(well)
    .map(key => `${key.slice(1)}: ${well[key]}`)
    .join(", ");

const treatments = [...tables.treatments, ...tables.others];
const treatmentsByName = new Map(treatments.map(row => [row.treatment, row]));
for (const { treatment, moved } of tables.moved) Object.assign(treatmentsByName.get(treatment) ?? {}, { moved });
const reagentsOf = d3.group(tables.reagents, row => row.treatment);
const isControl = treatment => treatment.is_control || treatment.is_positive_control;
const isSignificant = row => row.q_value != null && row.q_value < data.falseDiscoveryRate;

// A treatment's name has its time point after an @. Without that, it names a time course.
const timePoints = tables.times.length > 1 ? tables.times.map(row => row.time_point) : [];
const timeOf = name => timePoints.find(time => name.endsWith(`@${time}`) || name.includes(`@${time}/`));
const courseOf = name => (timeOf(name) == null ? name : name.replace(`@${timeOf(name)}`, ""));
const courses = d3.group(timePoints.length > 0 ? treatments : [], row => courseOf(row.treatment));

const inNaturalOrder = new Intl.Collator("en", { numeric: true }).compare;
const byId = id => document.getElementById(id);

// Two of Okabe and Ito's colours, which every kind of colour vision tells apart, and a grey.
const BLUE = "#0072b2";
const ORANGE = "#d55e00";
const GREY = "#9aa3ab";
// All of their colours that show on white, for lines that must be told apart.
const PALETTE = [BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function download(name, type, ...parts) {
  element("a", { href: URL.createObjectURL(new Blob(parts, { type })), download: name }).click();
}

const whole = d3.format(",.0f");
const percent = d3.format(".0%");
// The page's numbers have four digits, and no more are shown.
const decimal = value => d3.format(`,.${Math.abs(value) >= 1000 ? 0 : Math.abs(value) >= 100 ? 1 : 2}f`)(value);
const amount = value => (Math.abs(value) >= 1000 ? whole(value) : d3.format(".3~g")(value));
const qValue = value => (value >= 0.001 ? value.toFixed(3) : value >= 1e-9 ? value.toExponential(1) : "< 1e-9");
const note = (...texts) => element("p", { className: "note" }, texts.filter(Boolean).join(" "));
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const firstFew = (names, most = 6) =>
  names.slice(0, most).join(", ") + (names.length > most ? `, and ${whole(names.length - most)} more` : "");
