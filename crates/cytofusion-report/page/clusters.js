// Which hits are alike: a clustered heatmap of their similarities, and a map.
"use strict";

const MAX_NAMED = 45;
const MAX_SIMILAR = 5;

// Links to the members of a hit's cluster that are most like it.
function similarLinks(name) {
  const hit = tables.clusters.find(row => row.treatment === name);
  const others = tables.clusters
    .map((other, place) => ({ ...other, similarity: hit?.similarities[place] }))
    .filter(other => other.cluster === hit?.cluster && other.treatment !== name);
  const nearest = d3.sort(others, other => -other.similarity).slice(0, MAX_SIMILAR);
  const links = nearest.map(other => treatmentLink(other.treatment));
  return others.length > MAX_SIMILAR ? [...links, link(`all of cluster ${hit.cluster}`, {}, "cluster-list")] : links;
}

function showClusters() {
  const clustered = tables.clusters;
  if (clustered.length === 0) return byId("clusters").remove();
  const names = clustered.map(hit => hit.treatment);
  const isNamed = clustered.length <= MAX_NAMED;
  const pairs = clustered.flatMap(hit =>
    hit.similarities.map((similarity, other) => ({ a: hit.treatment, b: names[other], similarity })),
  );
  const matrix = {
    width: 520,
    height: 420,
    marginLeft: isNamed ? 145 : 10,
    marginTop: 6,
    marginBottom: 6,
    padding: 0,
    x: { domain: names, axis: null },
    y: { domain: names, axis: isNamed ? "left" : null, label: null, tickSize: 0 },
    color: {
      type: "linear",
      scheme: "BuRd",
      domain: [-1, 1],
      label: "Similarity of two hits’ changes (cosine)",
    },
    marks: [
      Plot.cell(pairs, {
        x: "b",
        y: "a",
        fill: "similarity",
        title: isNamed ? pair => `${pair.a} and ${pair.b}: ${decimal(pair.similarity)}` : null,
      }),
    ],
  };

  const groups = d3.sort(
    d3.groups(clustered, hit => hit.cluster).filter(([, members]) => members.length > 1),
    ([number]) => number,
  );
  const isGrouped = new Set(groups.map(([number]) => number));
  const map = chart("Hits that changed the cells alike lie together", {
    width: 420,
    height: 420,
    inset: 20,
    x: { axis: null },
    y: { axis: null },
    color: { type: "categorical" },
    marks: [
      Plot.frame({ stroke: "#d0d7de" }),
      Plot.dot(
        clustered.filter(hit => !isGrouped.has(hit.cluster)),
        { x: "x", y: "y", r: 5, fill: GREY, title: "treatment" },
      ),
      Plot.dot(
        clustered.filter(hit => isGrouped.has(hit.cluster)),
        { x: "x", y: "y", r: 8, fill: "cluster", fillOpacity: 0.6, title: "treatment" },
      ),
      Plot.text(groups, {
        x: ([, own]) => d3.mean(own, hit => hit.x),
        y: ([, own]) => d3.mean(own, hit => hit.y),
        text: "0",
        fontSize: 14,
        fontWeight: 700,
        pointerEvents: "none",
      }),
    ],
  });
  map.addEventListener(
    "click",
    ({ target }) => target.matches("circle") && go({ treatment: target.textContent, page: null }, "hit-detail"),
  );

  const members = ([, own]) => element("span", {}, ...own.flatMap(hit => [treatmentLink(hit.treatment), " "]));
  const columns = [
    { title: "Cluster", value: ([number]) => number, format: whole },
    { title: "Hits", value: ([, own]) => own.length, link: members },
    { title: "What they share", value: ([, own]) => own[0].markers },
  ];
  const changed = treatments.filter(row => row.is_hit && isSignificant(row)).length;
  byId("cluster-plots").before(
    note(
      changed > clustered.length && `These are the strongest ${whole(clustered.length)}; cytofusion similar takes all.`,
    ),
  );
  byId("cluster-plots").append(chart("How alike each two hits are", matrix, { key: "own" }), map);
  byId("cluster-list").append(
    groups.length > 0 ? sortableTable("clusters", columns, groups) : "No two hits are alike.",
  );
}
