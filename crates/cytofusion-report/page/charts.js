// Charts, each of which can be saved as an SVG file that stands alone.
"use strict";

const INK = "#1b1f24";
const MARGIN = 12;
const LINE_HEIGHT = 20;

// Copies a drawing of Plot's into `svg` as a plain group, since slide programs handle nested drawings and style sheets
// badly. Returns its height.
function place(svg, drawing, top) {
  const group = svg.append("g").attr("transform", `translate(${MARGIN},${top})`).attr("fill", INK);
  group.attr("font-size", Number.parseFloat(drawing.style.fontSize) || 10);
  group.attr("text-anchor", drawing.getAttribute("text-anchor"));
  group.node().append(...drawing.cloneNode(true).querySelectorAll(":scope > :not(style)"));
  for (const paint of ["fill", "stroke"]) group.selectAll(`[${paint}="currentColor"]`).attr(paint, INK);
  return Number(drawing.getAttribute("height"));
}

function textWidth(text, font) {
  const context = element("canvas").getContext("2d");
  context.font = `${font} Arial`;
  return context.measureText(text).width;
}

// Draws the key of a scale of colours, in lines of at most `width`. Returns its height.
function placeKey(svg, color, width, top) {
  if (color.type !== "ordinal") return place(svg, Plot.legend({ color, width: 320 }), top);
  let left = 0;
  let height = LINE_HEIGHT;
  for (const name of color.domain) {
    const own = 32 + textWidth(name, "11px");
    if (left > 0 && left + own > width) {
      left = 0;
      height += LINE_HEIGHT;
    }
    const entry = svg.append("g").attr("transform", `translate(${MARGIN + left},${top + height - LINE_HEIGHT})`);
    entry.append("rect").attr("width", 12).attr("height", 12).attr("fill", color.apply(name));
    entry.append("text").attr("x", 16).attr("y", 10).attr("font-size", 11).text(name);
    left += own;
  }
  return height;
}

function saveChart(title, plot, color) {
  const svg = d3.create("svg").attr("font-family", "Arial, Helvetica, sans-serif").attr("fill", INK);
  const background = svg.append("rect").attr("fill", "white");
  const inner = Math.max(Number(plot.getAttribute("width")), textWidth(title, "bold 14px"), 320);
  svg.append("text").attr("x", MARGIN).attr("y", 24).attr("font-size", 14).attr("font-weight", "bold").text(title);
  let height = 2 * LINE_HEIGHT;
  if (color) height += placeKey(svg, color, inner, height);
  height += place(svg, plot, height) + MARGIN;
  const width = Math.ceil(inner) + 2 * MARGIN;
  svg.attr("viewBox", `0 0 ${width} ${height}`);
  for (const part of [svg, background]) part.attr("width", width).attr("height", height);
  const name = `${title.replace(/[^\p{L}\p{N}_.-]+/gu, " ").slice(0, 100)}.svg`;
  download(name, "image/svg+xml", new XMLSerializer().serializeToString(svg.node()));
}

// A figure of Plot's `options`. Its colours have a `key`: "own", or "shared" if the page shows that elsewhere. A saved
// chart is on its own, so its title starts with its `subject`.
function chart(title, options, { key, subject } = {}) {
  const plot = Plot.plot(options);
  const color = key && { ...plot.scale("color"), label: options.color.label };
  const onclick = () => saveChart(subject ? `${subject}: ${title}` : title, plot, color);
  const button = element("button", { className: "export", onclick, ariaLabel: `Save ${title} as SVG` }, "SVG");
  const caption = element("figcaption", {}, element("h4", {}, title), button);
  const style = `max-width: ${options.width}px`;
  return element("figure", { plot, style }, caption, key === "own" ? plot.legend("color") : "", plot);
}

// Leaves out the rows whose dots would lie on an earlier one's, so that a genome draws quickly and looks the same.
function thinned(rows, x, y) {
  const STEPS = 200;
  const step = value => d3.scaleLinear(d3.extent(rows, value), [0, STEPS]).interpolate(d3.interpolateRound);
  const across = step(x);
  const down = step(y);
  const taken = new Set();
  return rows.filter(row => {
    const spot = across(x(row)) * (STEPS + 1) + down(y(row));
    return !taken.has(spot) && taken.add(spot);
  });
}
