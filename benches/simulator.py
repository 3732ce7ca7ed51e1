"""Simulate a screen whose truth is known, with or without the troubles of real plates.

    python benches/simulator.py SCENARIO FOLDER --seed 1

FOLDER gets cells/<plate>.parquet, platemap.csv and truth.csv. Each cell has twelve hidden traits, and each
feature measures a few of them with noise. A compound moves the traits of some cells; an artefact moves those of all.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

TRAITS = 12
Floats = NDArray[np.float64]
Whole = NDArray[np.int64]


@dataclass(frozen=True)
class Screen:
    """Sizes of effects and artefacts are in standard deviations of a trait among cells."""

    plates: int = 4
    rows: int = 16
    columns: int = 24
    fields: int = 9
    cells: int = 300
    features: int = 60
    controls: Literal["sides", "left", "rows", "scattered", "few"] = "sides"
    shuffled: bool = False
    """Whether a compound's replicates lie at other positions on each plate."""

    active: float = 0.15
    responders: tuple[float, ...] = (0.1, 0.25, 0.6)
    mechanisms: int = 8
    one_feature: bool = False
    active_rows: bool = False
    toxic: float = 0.0

    well_noise: float = 0.05
    noisy_plate: float = 1.0
    """The first plate's well noise, relative to the others'."""
    edge: float = 0.0
    drift: float = 0.0
    row_stripe: float = 0.0
    column_stripe: float = 0.0
    patch: float = 0.0
    library_shift: float = 0.0
    edge_in_one_feature: float = 0.0
    blurred_fields: float = 0.0
    failed_wells: float = 0.0
    sparse_wells: float = 0.0
    crowded_compounds: float = 0.0
    """The share of compounds, active or not, whose wells have twenty times the cells."""
    partly_imaged: float = 0.0
    awkward_features: bool = False
    """Whether some features are small counts, constant, or missing for some cells."""


CLEAN = Screen(well_noise=0.0, features=100, fields=1, active=0.2, responders=(0.05, 0.1, 0.25, 0.6))
CLEAN = replace(CLEAN, sparse_wells=0.05, awkward_features=True)
SCENARIOS = {
    "clean": CLEAN,
    "nothing-active": replace(CLEAN, active=0.0),
    "plain": Screen(),
    "edge": Screen(edge=1.0, controls="scattered"),
    "drift": Screen(drift=0.8, controls="left"),
    "row-stripe": Screen(row_stripe=0.5, plates=3),
    "column-stripe": Screen(column_stripe=0.6),
    "patch": Screen(patch=0.8),
    "edge-in-one-feature": Screen(edge_in_one_feature=0.6, features=200),
    "atypical-controls": Screen(library_shift=0.5),
    "blur": Screen(blurred_fields=0.04),
    "failed-wells": Screen(failed_wells=0.04),
    "duplicates": Screen(plates=2, failed_wells=0.02, edge=0.4),
    "noisy-plate": Screen(noisy_plate=5.0, plates=3),
    "partly-imaged": Screen(partly_imaged=0.15, toxic=0.04, controls="left"),
    "one-feature": Screen(one_feature=True, features=400, cells=200),
    "rare": Screen(responders=(0.01,), cells=1500, features=40),
    "crowded": Screen(crowded_compounds=0.2, cells=60, responders=(0.25,)),
    "active-rows": Screen(active_rows=True),
    "mostly-active": Screen(active=0.7, edge=0.5),
    "one-mechanism": Screen(active=0.75, mechanisms=1, drift=0.3),
    "all-active": Screen(active=1.0, mechanisms=40, rows=8, columns=12, plates=2),
    "atypical-and-active": Screen(library_shift=0.5, active=0.6, edge=0.4),
    "single": Screen(plates=1, responders=(0.25, 0.6), blurred_fields=0.01, edge=0.5),
    "small-plates": Screen(rows=8, columns=12, plates=3, edge=0.5, features=20),
    "few-controls": Screen(controls="few", drift=0.4, features=8),
    "shuffled": Screen(shuffled=True, controls="rows", edge=0.6, column_stripe=0.5),
    "everything": Screen(
        edge=0.5, drift=0.4, row_stripe=0.4, patch=0.5, blurred_fields=0.01, failed_wells=0.01, toxic=0.03
    ),
}


class Simulation:
    def __init__(self, screen: Screen, seed: int) -> None:
        self.screen, self.random = screen, np.random.default_rng(seed)
        self.row, self.column = np.divmod(np.arange(screen.rows * screen.columns), screen.columns)
        self.names = np.array([f"{chr(ord('A') + r)}{c + 1:02d}" for r, c in zip(self.row, self.column, strict=True)])
        self.is_control = self.control_wells()
        self.compounds = self.draw_compounds()
        self.artefacts = self.draw_artefacts()
        self.mechanisms = np.array([5 * self.direction() for _ in range(screen.mechanisms)])
        self.unstained, self.blurred, self.crowding = 5 * self.direction(), 6 * self.direction(), self.direction()
        self.loadings = np.zeros((screen.features, TRAITS))
        for loading in self.loadings:
            loading[self.random.choice(TRAITS, 3, replace=False)] = self.direction(3)
        self.feature_noise = self.random.choice([0.02, 0.3], screen.features, p=[0.8, 0.2])
        self.imaged_fields = np.where(self.chance(screen.partly_imaged), screen.fields // 3, screen.fields)
        self.imaged_fields[self.column >= screen.columns * (1 - screen.partly_imaged)] = 0

    def direction(self, size: int = TRAITS) -> Floats:
        drawn = self.random.standard_normal(size)
        return np.asarray(drawn / np.linalg.norm(drawn))

    def chance(self, share: float) -> NDArray[np.bool_]:
        """Picks about this share of a plate's wells."""
        return self.random.random(len(self.names)) < share

    def control_wells(self) -> NDArray[np.bool_]:
        layouts = {
            "sides": np.isin(self.column, [1, self.screen.columns - 2]),
            "left": self.column < 2,
            "rows": self.row == self.screen.rows // 2,
            "scattered": self.chance(0.08),
            "few": (self.column == self.screen.columns - 2) & (self.row % 2 == 0),
        }
        return np.asarray(layouts[self.screen.controls])

    def draw_compounds(self) -> pd.DataFrame:
        """A row for each well of the first plate."""
        screen, count = self.screen, len(self.names)
        in_series = screen.active_rows & np.isin(self.row, [2, 3])
        is_active = ~self.is_control & (self.chance(screen.active) | in_series)
        is_toxic = ~self.is_control & ~is_active & self.chance(screen.toxic)
        is_crowded = ~self.is_control & self.chance(screen.crowded_compounds)
        return pd.DataFrame(
            {
                "compound": np.where(self.is_control, "DMSO", np.char.add("in-", self.names)),
                "responders": is_active * self.random.choice(screen.responders, count),
                "is_toxic": is_toxic,
                "growth": np.select([is_toxic, is_crowded], [0.15, 20.0], 1.0),
                "mechanism": self.random.integers(screen.mechanisms, size=count) * ~in_series,
                "feature": self.random.integers(screen.features, size=count),
            }
        )

    def closeness_to_edge(self) -> Floats:
        across = np.minimum(self.column, self.screen.columns - 1 - self.column)
        down = np.minimum(self.row, self.screen.rows - 1 - self.row)
        return np.asarray(0.4 ** np.minimum(across, down))

    def draw_artefacts(self) -> list[Floats]:
        """Each is a shift of the traits in every well. They are in the same place on every plate."""
        screen = self.screen
        row, column = self.random.integers(2, screen.rows - 2), self.random.integers(3, screen.columns - 3)
        centre = self.random.uniform([0, 0], [screen.rows, screen.columns])
        shapes = [
            screen.edge * self.closeness_to_edge(),
            screen.drift * (self.column / screen.columns + 0.5 * self.row / screen.rows),
            screen.row_stripe * (self.row // 2 == row // 2),
            screen.column_stripe * (self.column == column),
            screen.patch * np.exp(-((self.row - centre[0]) ** 2 + (self.column - centre[1]) ** 2) / 10),
            screen.library_shift * ~self.is_control,
        ]
        return [np.outer(shape, self.direction()) for shape in shapes]

    def layout(self) -> pd.DataFrame:
        order = np.arange(len(self.names))
        if self.screen.shuffled:
            order[~self.is_control] = self.random.permutation(order[~self.is_control])
        return self.compounds.iloc[order].assign(well=self.names, fields=self.imaged_fields)

    def plate(self, name: str, layout: pd.DataFrame, well_noise: float) -> pa.Table:
        screen, random, count = self.screen, self.random, len(layout)
        seeding = random.normal(0, 0.2, count)
        expected = screen.cells * np.exp(seeding) * layout.growth.to_numpy()
        expected = np.where(self.chance(screen.sparse_wells) & ~self.is_control, random.uniform(8, 35, count), expected)
        in_field = random.poisson(expected[:, None] / screen.fields, (count, screen.fields))
        in_field[np.arange(screen.fields) >= self.imaged_fields[:, None]] = 0
        image = np.repeat(np.arange(in_field.size), in_field.ravel())
        well = image // screen.fields

        # Some wells are much noisier than others, and crowded cells look different.
        scatter = np.sqrt(4 / random.chisquare(6, (count, 1))) * random.standard_normal((count, TRAITS))
        shifts = well_noise * (scatter + np.outer(8 * seeding, self.crowding))
        shifts += sum(random.uniform(0.7, 1.3) * artefact for artefact in self.artefacts)
        shifts[self.chance(screen.failed_wells)] += self.unstained
        traits = random.standard_normal((len(well), TRAITS)) + shifts[well]
        traits[(random.random(in_field.size) < screen.blurred_fields)[image]] += self.blurred

        responds = random.random(len(well)) < layout.responders.to_numpy()[well]
        if not screen.one_feature:
            mechanism = layout.mechanism.to_numpy()[well[responds]]
            # Every other mechanism splits the cells two ways, which leaves the well's mean alone.
            way = np.where(mechanism % 2 == 1, random.choice([-1, 1], len(mechanism)), 1)
            traits[responds] += way[:, None] * self.mechanisms[mechanism]
        targets = np.where(responds & screen.one_feature, layout.feature.to_numpy()[well], -1)

        keys = {
            "plate": pa.repeat(name, len(well)),
            "well": pa.array(self.names).take(well),
            "site": image % screen.fields + 1,
            "ObjectNumber": np.arange(len(well)) - np.searchsorted(image, image) + 1,
            "Metadata_responds": responds,
        }
        measured = (self.loadings @ traits.T).astype(np.float32)
        features = {f"f{j:04d}": self.measure(j, values, well, targets) for j, values in enumerate(measured)}
        return pa.table(keys | features)

    def measure(self, feature: int, traits: NDArray[np.float32], well: Whole, targets: Whole) -> NDArray[np.float32]:
        of_wells = self.random.normal(0, self.feature_noise[feature], len(self.names)) + self.random.normal(0, 0.3)
        if feature == 7:
            of_wells += self.screen.edge_in_one_feature * self.closeness_to_edge()
        values = 0.8 * traits + 0.6 * self.random.standard_normal(len(well), dtype=np.float32)
        values += of_wells.astype(np.float32)[well] + np.float32(3) * (targets == feature)
        if self.screen.awkward_features and feature % 10 == 0:
            return np.asarray(np.maximum(np.round(0.7 * values), 0) * (feature > 0))
        if self.screen.awkward_features and feature % 25 == 1:
            values[self.random.random(len(well)) < 0.03] = np.nan
        return np.asarray(np.exp(values / 2) if feature % 2 else values)


def write(screen: Screen, folder: Path, seed: int) -> None:
    simulation, layouts = Simulation(screen, seed), []
    (folder / "cells").mkdir(parents=True, exist_ok=True)
    for number in range(screen.plates):
        name, layout = f"P{number + 1:03d}", simulation.layout()
        cells = simulation.plate(name, layout, screen.well_noise * (screen.noisy_plate if number == 0 else 1))
        pq.write_table(cells, folder / "cells" / f"{name}.parquet", use_dictionary=["plate", "well"])
        layouts.append(layout.assign(plate=name))
    wells = pd.concat(layouts)
    wells[["plate", "well", "compound"]].to_csv(folder / "platemap.csv", index=False)
    wells["is_real"] = ((wells.responders > 0) | wells.is_toxic) & (wells.fields > 0)
    truth = wells[wells.compound != "DMSO"].groupby("compound")[["is_real", "responders"]].max()
    truth.to_csv(folder / "truth.csv")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenario", choices=SCENARIOS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    write(SCENARIOS[args.scenario], args.folder, args.seed)
