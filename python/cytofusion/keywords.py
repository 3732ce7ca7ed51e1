"""The types of each command's keywords. Written by tests/python/write_keywords.py."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from ._arguments import StrPath
from ._frames import Source


class Import(TypedDict, total=False):
    plate: str | None
    well: str | None
    well_from: str | None
    plate_size: Literal[6, 12, 24, 48, 96, 384, 1536, 3456, "6", "12", "24", "48", "96", "384", "1536", "3456"] | None
    time_point: str | None
    plate_from: Literal["file", "folder", "path"] | None
    object: str | None
    encoding: str | None
    allow_repeated_ids: bool | None
    memory_limit: str | int | None
    threads: int | None


class EvaluateOfResults(TypedDict, total=False):
    label: str | None
    compound: str | None
    kind: str | Sequence[Literal["mean", "binned", "outer", "l1-mean", "l1-binned", "stable", "stable-outer", "median"]] | None
    normalize: Literal["none", "z", "percentile", "standardize", "robustize", "mad-robustize"] | None
    against: Literal["controls", "all"] | None
    per: Literal["group", "screen"] | None
    min_cells: int | None
    max_missing: float | None
    unbounded: bool | None
    select: bool | None
    select_by: str | Sequence[Literal["variance", "frequency", "outliers", "correlation", "blocklist"]] | None
    min_variance: float | None
    max_correlation: float | None
    blocklist: str | Sequence[str] | None
    sphere: bool | None
    sphere_epsilon: float | None
    batch: str | None
    fit: StrPath | None
    treatment: str | Sequence[str] | None
    memory_limit: str | int | None
    threads: int | None


class Train(Import, total=False):
    labels: StrPath | None
    class_: str | None
    max_rules: int | None
    out: StrPath | None
    analyst_out: StrPath | None
    where: str | None
    clean_cells: bool | None
    features: str | Sequence[str] | None
    exclude: str | Sequence[str] | None
    platemap: Source | None
    platemap_well: str | None
    platemap_plate: str | None


class Export(Import, total=False):
    per_well: int | None
    seed: int | None
    normalize: Literal["none", "z", "percentile", "standardize", "robustize", "mad-robustize"] | None
    where: str | None
    clean_cells: bool | None
    features: str | Sequence[str] | None
    exclude: str | Sequence[str] | None
    platemap: Source | None
    platemap_well: str | None
    platemap_plate: str | None
    controls: str | None
    exclude_wells: str | None
    rules: StrPath | Sequence[StrPath] | None


class SimilarOfResults(TypedDict, total=False):
    neighbours: int | None
    min_similarity: float | None
    kind: Literal["mean", "binned", "outer", "l1-mean", "l1-binned", "stable", "stable-outer", "median"] | None
    min_stable: float | None
    label: str | None
    penalty_c: float | None
    normalize: Literal["none", "z", "percentile", "standardize", "robustize", "mad-robustize"] | None
    against: Literal["controls", "all"] | None
    per: Literal["group", "screen"] | None
    min_cells: int | None
    max_missing: float | None
    unbounded: bool | None
    select: bool | None
    select_by: str | Sequence[Literal["variance", "frequency", "outliers", "correlation", "blocklist"]] | None
    min_variance: float | None
    max_correlation: float | None
    blocklist: str | Sequence[str] | None
    sphere: bool | None
    sphere_epsilon: float | None
    batch: str | None
    fit: StrPath | None
    treatment: str | Sequence[str] | None
    memory_limit: str | int | None
    threads: int | None


class ProfilesOfResults(TypedDict, total=False):
    keep_missing: bool | None
    replicates: str | Sequence[str] | None
    save_fit: StrPath | None
    kind: Literal["mean", "binned", "outer", "l1-mean", "l1-binned", "stable", "stable-outer", "median"] | None
    min_stable: float | None
    label: str | None
    penalty_c: float | None
    normalize: Literal["none", "z", "percentile", "standardize", "robustize", "mad-robustize"] | None
    against: Literal["controls", "all"] | None
    per: Literal["group", "screen"] | None
    min_cells: int | None
    max_missing: float | None
    unbounded: bool | None
    select: bool | None
    select_by: str | Sequence[Literal["variance", "frequency", "outliers", "correlation", "blocklist"]] | None
    min_variance: float | None
    max_correlation: float | None
    blocklist: str | Sequence[str] | None
    sphere: bool | None
    sphere_epsilon: float | None
    batch: str | None
    fit: StrPath | None
    treatment: str | Sequence[str] | None
    memory_limit: str | int | None
    threads: int | None


class ActivityOfResults(TypedDict, total=False):
    replicates_differ_in: str | Sequence[str] | None
    own_plates: bool | None
    seed: int | None
    kind: Literal["mean", "binned", "outer", "l1-mean", "l1-binned", "stable", "stable-outer", "median"] | None
    min_stable: float | None
    label: str | None
    penalty_c: float | None
    normalize: Literal["none", "z", "percentile", "standardize", "robustize", "mad-robustize"] | None
    against: Literal["controls", "all"] | None
    per: Literal["group", "screen"] | None
    min_cells: int | None
    max_missing: float | None
    unbounded: bool | None
    select: bool | None
    select_by: str | Sequence[Literal["variance", "frequency", "outliers", "correlation", "blocklist"]] | None
    min_variance: float | None
    max_correlation: float | None
    blocklist: str | Sequence[str] | None
    sphere: bool | None
    sphere_epsilon: float | None
    batch: str | None
    fit: StrPath | None
    treatment: str | Sequence[str] | None
    memory_limit: str | int | None
    threads: int | None


class Score(Import, total=False):
    where: str | None
    clean_cells: bool | None
    platemap: Source | None
    platemap_well: str | None
    platemap_plate: str | None
    controls: str | None
    treatment: str | Sequence[str] | None
    exclude_wells: str | None
    rules: StrPath | Sequence[StrPath] | None
    prior: Literal["screen", "controls", "plate"] | None
    cell_classes: bool | None
    settle: str | int | None
    marker: str | None
    prune: bool | None
    accept_partial: bool | None
    cluster: str | None


class Sample(Import, total=False):
    count: int | None
    seed: int | None
    predicted: str | None
    uncertain: bool | None
    unusual: bool | None
    labels: StrPath | None
    where: str | None
    clean_cells: bool | None
    features: str | Sequence[str] | None
    exclude: str | Sequence[str] | None
    platemap: Source | None
    platemap_well: str | None
    platemap_plate: str | None
    controls: str | None
    exclude_wells: str | None
    control_group: str | Sequence[str] | None
    rules: StrPath | Sequence[StrPath] | None


class Curves(Import, total=False):
    where: str | None
    features: str | Sequence[str] | None
    exclude: str | Sequence[str] | None
    cell_count: str | None
    platemap: Source | None
    platemap_well: str | None
    platemap_plate: str | None
    controls: str | None
    positive_controls: str | None
    blanks: str | None
    treatment: str | Sequence[str] | None
    dose: str | None
    exclude_wells: str | None
    reference: Literal["controls", "samples"] | None
    control_group: str | Sequence[str] | None
    readouts: str | Sequence[str] | None
    plateaus: str | None


class Sql(Import, total=False):
    where: str | None
    clean_cells: bool | None
    features: str | Sequence[str] | None
    exclude: str | Sequence[str] | None
    cell_count: str | None
    platemap: Source | None
    platemap_well: str | None
    platemap_plate: str | None
    controls: str | None
    positive_controls: str | None
    blanks: str | None
    exclude_wells: str | None
    reference: Literal["controls", "samples"] | None
    control_group: str | Sequence[str] | None
    derive: str | Sequence[str] | Mapping[str, str] | None
    gate: str | Sequence[str] | Mapping[str, str] | None
    bins: int | None
    rules: StrPath | Sequence[StrPath] | None
    cluster: str | None


class Inspect(Import, total=False):
    where: str | None
    clean_cells: bool | None
    features: str | Sequence[str] | None
    exclude: str | Sequence[str] | None
    cell_count: str | None
    platemap: Source | None
    platemap_well: str | None
    platemap_plate: str | None
    controls: str | None
    positive_controls: str | None
    blanks: str | None
    treatment: str | Sequence[str] | None
    reagent: str | None
    dose: str | None
    exclude_wells: str | None
    reference: Literal["controls", "samples"] | None
    control_group: str | Sequence[str] | None
    bins: int | None
    settle: str | int | None
    marker: str | None


class Evaluate(EvaluateOfResults, total=False):
    plate: str | None
    well: str | None
    well_from: str | None
    plate_size: Literal[6, 12, 24, 48, 96, 384, 1536, 3456, "6", "12", "24", "48", "96", "384", "1536", "3456"] | None
    time_point: str | None
    plate_from: Literal["file", "folder", "path"] | None
    object: str | None
    encoding: str | None
    allow_repeated_ids: bool | None
    where: str | None
    features: str | Sequence[str] | None
    exclude: str | Sequence[str] | None
    cell_count: str | None
    platemap: Source | None
    platemap_well: str | None
    platemap_plate: str | None
    controls: str | None
    positive_controls: str | None
    blanks: str | None
    exclude_wells: str | None
    reference: Literal["controls", "samples"] | None
    control_group: str | Sequence[str] | None


class Run(Inspect, total=False):
    readouts: str | Sequence[str] | None
    derive: str | Sequence[str] | Mapping[str, str] | None
    gate: str | Sequence[str] | Mapping[str, str] | None
    plateaus: str | None
    medians: bool | None
    correct_position: bool | None
    no_corrections: bool | None
    rules: StrPath | Sequence[StrPath] | None
    prior: Literal["screen", "controls", "plate"] | None
    cell_classes: bool | None
    images: StrPath | None
    prune: bool | None
    accept_partial: bool | None
    cluster: str | None


class Similar(SimilarOfResults, total=False):
    plate: str | None
    well: str | None
    well_from: str | None
    plate_size: Literal[6, 12, 24, 48, 96, 384, 1536, 3456, "6", "12", "24", "48", "96", "384", "1536", "3456"] | None
    time_point: str | None
    plate_from: Literal["file", "folder", "path"] | None
    object: str | None
    encoding: str | None
    allow_repeated_ids: bool | None
    where: str | None
    features: str | Sequence[str] | None
    exclude: str | Sequence[str] | None
    cell_count: str | None
    platemap: Source | None
    platemap_well: str | None
    platemap_plate: str | None
    controls: str | None
    positive_controls: str | None
    blanks: str | None
    exclude_wells: str | None
    reference: Literal["controls", "samples"] | None
    control_group: str | Sequence[str] | None


class Profiles(ProfilesOfResults, total=False):
    plate: str | None
    well: str | None
    well_from: str | None
    plate_size: Literal[6, 12, 24, 48, 96, 384, 1536, 3456, "6", "12", "24", "48", "96", "384", "1536", "3456"] | None
    time_point: str | None
    plate_from: Literal["file", "folder", "path"] | None
    object: str | None
    encoding: str | None
    allow_repeated_ids: bool | None
    where: str | None
    features: str | Sequence[str] | None
    exclude: str | Sequence[str] | None
    cell_count: str | None
    platemap: Source | None
    platemap_well: str | None
    platemap_plate: str | None
    controls: str | None
    positive_controls: str | None
    blanks: str | None
    exclude_wells: str | None
    reference: Literal["controls", "samples"] | None
    control_group: str | Sequence[str] | None


class Activity(ActivityOfResults, total=False):
    plate: str | None
    well: str | None
    well_from: str | None
    plate_size: Literal[6, 12, 24, 48, 96, 384, 1536, 3456, "6", "12", "24", "48", "96", "384", "1536", "3456"] | None
    time_point: str | None
    plate_from: Literal["file", "folder", "path"] | None
    object: str | None
    encoding: str | None
    allow_repeated_ids: bool | None
    where: str | None
    features: str | Sequence[str] | None
    exclude: str | Sequence[str] | None
    cell_count: str | None
    platemap: Source | None
    platemap_well: str | None
    platemap_plate: str | None
    controls: str | None
    positive_controls: str | None
    blanks: str | None
    exclude_wells: str | None
    reference: Literal["controls", "samples"] | None
    control_group: str | Sequence[str] | None
