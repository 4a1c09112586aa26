"""Seeds that were scanned several times become one seed each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from seedcube.errors import SeedcubeError, listing, suggest
from seedcube.seeds.seedset import SeedSet


def average_repeats(seeds: SeedSet, by: str | Sequence[str]) -> SeedSet:
    """Average the spectra of rows that agree in the columns `by`. A seed keeps its first row's id, shape and pixels.

    A row with an empty cell there stays alone. Groups that share a seed become one group.
    """
    keys = seeds.table[[_column(seeds, name) for name in (by if isinstance(by, list | tuple) else [by])]]
    rows = np.arange(len(seeds))
    unnamed = (keys.isna() | (keys == "")).any(axis=1).to_numpy()
    if off_grid := [name for name in ("row", "column") if name in keys and seeds.has_shape and (keys[name] == 0).any()]:
        raise SeedcubeError(f"average={by}: some seeds lie on no grid, so have no {off_grid[0]}. Name each in labels=.")
    numbers = keys.groupby(list(keys), dropna=False).ngroup().to_numpy()
    owners = pd.factorize(np.where(unnamed, -1 - rows, numbers))[0]
    _, first, sizes = np.unique(owners, return_index=True, return_counts=True)
    if len(mixed := np.flatnonzero(seeds.labels != seeds.labels[first][owners])):
        names = listing(keys.iloc[mixed].astype(str).agg("/".join, axis=1).unique())
        raise SeedcubeError(
            f"average={by} joins rows of different classes: {names}. "
            f"If seeds are numbered within each class, use average=[label,{','.join(keys)}]."
        )
    shares = csr_array((1 / sizes[owners], (owners, rows)))

    def mean(values: NDArray[np.float32] | None) -> NDArray[np.float32] | None:
        if values is None:
            return None
        return (shares @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:]).astype(np.float32)

    note = f"{len(seeds):,} rows were averaged into {len(first):,} seeds, by {listing(keys)}."
    statistics = {name: mean(getattr(seeds, name)) for name in ("spectra", "spread", "quantiles", "background")}
    averaged = replace(seeds[first], notes=(*seeds.notes, note), **statistics)  # type: ignore[arg-type]
    return averaged.with_columns(group=_joined_groups(seeds.groups, first[owners])[first])


def _column(seeds: SeedSet, name: object) -> str:
    for column in seeds.table:
        if column.casefold() == str(name).strip().casefold():
            return str(column)
    raise SeedcubeError(f"average= names no column '{name}'. {suggest(str(name), seeds.table.columns)}")


def _joined_groups(groups: NDArray[np.str_], leaders: NDArray[np.intp]) -> NDArray[np.str_]:
    """Each row's group, renamed after the first of the groups that share seeds with it."""
    names, numbers = np.unique(groups, return_inverse=True)
    named = (groups != "") & (groups[leaders] != "")
    links = coo_array((np.ones(named.sum()), (numbers[named], numbers[leaders][named])), shape=(len(names),) * 2)
    components = connected_components(links, directed=False)[1]
    return names[np.unique(components, return_index=True)[1]][components[numbers]]
