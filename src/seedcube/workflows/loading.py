"""Whatever `data=` names, as a SeedSet."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from seedcube.errors import SeedcubeError
from seedcube.folders import UNFINISHED, is_output, read_manifest
from seedcube.seeds.seedset import SeedSet
from seedcube.workflows.config import Config, configure

MOST_MESSAGES = 5


def load_seeds(data: str | Path | SeedSet, **options: Any) -> SeedSet:
    """Read a scan, a folder of scans or photos, a seed set or a table. The options are those of `seedcube inspect`."""
    return read_seeds(configure("reading", data=data, **options))


def read_seeds(
    config: Config, *, data: object = None, recipe: Mapping[str, Any] | None = None, labelled: bool = True
) -> SeedSet:
    """The seeds of `data`, or else of config["data"]. With a training set's `recipe`, scans are read as its were."""
    data = config["data"] if data is None else data
    if isinstance(data, SeedSet):
        return with_labels(data, config) if labelled else data
    path, kind = locate(data)
    if kind == "table":
        from seedcube.seeds.tables import read_table

        options = {key: config[key] if labelled else None for key in ("label", "group", "labels")}
        return read_table(path, **options, labelled=labelled)
    if labelled:
        check_sheet(config)
    seeds = _from_store(path, config, recipe) if kind == "seed set" else _from_scans(path, config, recipe)
    if seeds.skipped:
        seeds = replace(seeds, notes=(*seeds.notes, f"Left out: {some_of(seeds.skipped, ' ')}"))
    return with_labels(seeds, config) if labelled and len(seeds) else seeds


def locate(data: object) -> tuple[Path, Literal["table", "seed set", "scans"]]:
    if not isinstance(data, str | Path):
        given = "No data was given" if data is None else "data= must be one path"
        raise SeedcubeError(f"{given}. Write data=PATH, for a scan, a folder of scans, a seed set or a table.")
    path = Path(data)
    if not path.exists() and Path(f"{path}.hdr").is_file():
        path = Path(f"{path}.hdr")
    if not path.exists():
        raise SeedcubeError(f"{path} does not exist. Check the path.")
    if path.is_file():
        from seedcube.seeds.table_files import TABLE_SUFFIXES

        return path, "table" if path.suffix.lower() in TABLE_SUFFIXES else "scans"
    manifest = read_manifest(path)
    if manifest is None and (is_output(path) or (path.name == UNFINISHED and is_output(path.parent))):
        raise SeedcubeError(f"{path} is unfinished. Run the command that was writing it again, to resume it.")
    return path, "seed set" if manifest and manifest["kind"] == "seedset" else "scans"


def check_sheet(config: Config) -> None:
    """Refuse a label sheet that is not there, before any long work."""
    if config["labels"] is not None and not Path(str(config["labels"])).is_file():
        raise SeedcubeError(f"There is no label sheet {config['labels']}. Check the path.")


def with_labels(seeds: SeedSet, config: Config) -> SeedSet:
    """Labels and groups from a sheet, or from columns that the seeds already have."""
    if config["labels"] is not None:
        from seedcube.seeds.sheets import join_sheet

        return join_sheet(seeds, config["labels"], config["label"], config["group"])
    for key in ("label", "group"):
        if config[key] is not None:
            from seedcube.seeds.cells import find_column

            column = find_column(seeds.table.columns, str(config[key]), key, "The data (which has no labels= sheet)")
            seeds = seeds.with_columns(**{key: seeds.table[column].astype("str").fillna("")})
    return seeds


def some_of(messages: tuple[str, ...] | list[str], separator: str = "\n  ") -> str:
    more = [f"And {len(messages) - MOST_MESSAGES} more."] if len(messages) > MOST_MESSAGES else []
    return separator.join([*messages[:MOST_MESSAGES], *more])


def refusal(failures: Mapping[str, str], total: int, advice: str = "") -> SeedcubeError:
    messages = list(failures.values())
    if total == 1:
        return SeedcubeError(messages[0])
    return SeedcubeError(f"{len(messages)} of {total} scans cannot be used.{advice}\n  {some_of(messages)}")


def _from_scans(path: Path, config: Config, recipe: Mapping[str, Any] | None) -> SeedSet:
    # Imported here, so that a table is read without the image libraries.
    from seedcube.seeds.assembly import assemble, describe, shared_grid
    from seedcube.seeds.batch import extract_batch
    from seedcube.seeds.cache import cache_paths
    from seedcube.workflows.reading import batch_options, scans_at, settings_from

    settings, options = settings_from(config).following(recipe or {}), batch_options(config)
    found = scans_at(path, config)
    batch = extract_batch(found.scans, cache_paths(found.scans, settings), settings, **options)
    if not batch.entries or (batch.failures and not config["skip_bad"]):
        advice = " Mend or remove them, or add skip_bad=true to go on without them." if batch.entries else ""
        raise refusal(batch.failures, len(found.scans), advice)
    grid = shared_grid(batch.entries)
    return replace(
        assemble(batch.entries, grid, tolerant=recipe is not None),
        recipe=settings.recipe(),
        notes=(*found.notes, *describe(batch.entries, grid)),
        skipped=tuple(batch.failures.values()),
    )


def _from_store(path: Path, config: Config, recipe: Mapping[str, Any] | None) -> SeedSet:
    from seedcube.seeds.store import read_index, read_store
    from seedcube.workflows.reading import settings_from

    index = read_index(path)
    assert index is not None
    seeds = read_store(path, index, tolerant=recipe is not None)
    settings = settings_from(config)
    plain = type(settings)().recipe()
    asked = {key: value for key, value in settings.recipe().items() if value != plain.get(key)}
    # These two change what a spectrum is, so a model cannot be asked about seeds that were measured otherwise.
    asked = {key: (recipe or {}).get(key) for key in ("region", "variance") if recipe and seeds.recipe} | asked
    if differing := [key for key, value in asked.items() if seeds.recipe and seeds.recipe.get(key) != value]:
        key = differing[0]
        raise SeedcubeError(
            f"{path} was extracted with {key}={seeds.recipe.get(key)}, but {key}={asked[key]} is needed. "
            "Give the scans as data=, or extract them again."
        )
    return seeds
