// The values by which wells can be coloured and compared.
"use strict";

const ARTEFACT = "Position artefact, before and after correction";

const artefactEnd = () =>
  Math.max(
    3,
    reach(well => (well.artefact_before == null ? null : Math.abs(well.artefact_before)), 0.98),
  );

// One scale for all plates, which a few extreme wells do not stretch.
const reach = (value, share) => d3.quantile(wells, share, well => value(well) ?? NaN);

const layers = [
  {
    name: "Hit score",
    value: well => well.score,
    scale: value => ({
      type: "log",
      scheme: "viridis",
      domain: [1, Math.max(4, reach(value, 0.99) || 0)],
      ticks: 4,
      tickFormat: "~g",
    }),
    label: "Hit score (about 1 is unchanged)",
  },
  ...(wells.some(well => well.cells > 0)
    ? [
        {
          name: "Cell count",
          kind: "count",
          value: well => well.cells,
          scale: value => ({ type: "linear", scheme: "viridis", domain: [0, Math.max(1, reach(value, 0.995))] }),
          label: "Cells in the well",
        },
      ]
    : []),
  ...(wells.some(well => well.artefact_before != null)
    ? [
        {
          name: ARTEFACT,
          value: well => well.artefact_before,
          after: well => well.artefact_after,
          scale: () => ({ type: "linear", scheme: "BuRd", domain: [-artefactEnd(), artefactEnd()] }),
          label: "The plate’s main artefact, in SDs of wells",
        },
      ]
    : []),
  ...data.maps.layers.map(({ kind, name, values }) => ({
    name: { feature: name, value: name, readout: `Readout ${name}`, enrichment: `Enrichment of ${name}` }[kind],
    kind,
    value: well => values[well.index],
    scale(value) {
      if (["readout", "value"].includes(kind))
        return { type: "linear", scheme: "viridis", domain: [reach(value, 0.005) ?? 0, reach(value, 0.995) ?? 1] };
      const end = Math.max(3, reach(well => (value(well) == null ? null : Math.abs(value(well))), 0.98) || 0);
      return { type: "linear", scheme: "BuRd", domain: [-end, end] };
    },
    label: {
      feature: "Well mean, in control SDs",
      value: "In its own units",
      readout: "In its own units",
      enrichment: "Enrichment (log₁₀ odds)",
    }[kind],
  })),
];

const isInOwnUnits = layer => ["readout", "value", "count"].includes(layer.kind);
const layerOnView = () => layers.find(layer => layer.name === view.layer) ?? layers[0];
