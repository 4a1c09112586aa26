"""The pipelines of a comparison, from `models=`, `grid.*` and an experiment's recipe."""

import copy
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from seedcube.errors import SeedcubeError, listing, suggest
from seedcube.models.base import Model
from seedcube.models.classical.base import Classical
from seedcube.models.classical.pipeline import block_names, lacking
from seedcube.models.classical.steps import selector_names, transform_names
from seedcube.seeds.seedset import SeedSet
from seedcube.workflows.config import Config, build, configure

MOST_PIPELINES = 10_000
STEP_KEYS = ("preprocess", "select", "features")
PIXEL_MODELS = ("ImageNetwork", "FusionNetwork")


@dataclass(frozen=True)
class Pipeline:
    name: str
    model_name: str
    axes: dict[str, str]  # what sets it apart, in words
    node: Config  # its conf/model entry

    @property
    def classical(self) -> bool:
        return self.node["_target_"].startswith("seedcube.models.classical.")

    @property
    def uses_lightning(self) -> bool:
        return "epochs" in self.node

    def lacking(self, seeds: SeedSet) -> str | None:
        """What it needs and the seeds lack. Known from the config, so that a table never waits for torch's import."""
        if self.classical:
            return lacking(seeds, block_names(self.node["features"]))
        return "pixels" if seeds.pixels is None and self.node["_target_"].endswith(PIXEL_MODELS) else None


def plan_pipelines(config: Config) -> list[Pipeline]:
    recipe, asked = config["recipe"] or {}, _model_names(config["models"])
    paper, own_grid = config.get("model") or {}, dict(_dotted(config["grid"]))
    if not recipe and (paper or not asked):
        raise SeedcubeError(
            "Say what to compare: 'models=[lda,svm,pso_bp]', or experiment=flax, rice, peanut, hawthorn or maize."
        )
    grids = recipe.get("grids") or [{"models": asked}]
    offered = list(dict.fromkeys(name for grid in grids for name in grid["models"]))
    for name in (name for name in asked if name not in offered):
        raise SeedcubeError(f"{recipe['title']} has no model '{name}'. {suggest(name, offered)}")
    nodes = {name: _start(name, config, paper, recipe.get("settings", {})) for name in asked or offered}
    known = {key for node in nodes.values() for key, _ in _dotted(node) if not key.rpartition(".")[2].startswith("_")}
    for key in (key for key in own_grid if key not in known):
        raise SeedcubeError(f"grid.{key} is a key of none of the models ({listing(nodes)}). {suggest(key, known)}")

    pipelines: dict[str, Pipeline] = {}
    for grid in grids:
        axes = {**dict(_dotted({key: value for key, value in grid.items() if key != "models"})), **own_grid}
        for name in (name for name in grid["models"] if name in nodes):
            for pipeline in _expand(name, nodes[name], axes):
                pipelines.setdefault(pipeline.name, pipeline)
                if len(pipelines) > MOST_PIPELINES:
                    raise SeedcubeError(
                        f"The grid has more than {MOST_PIPELINES:,} pipelines. Give fewer alternatives."
                    )
    return list(pipelines.values())


def make_models(pipelines: list[Pipeline]) -> list[Model]:
    """Build and check each model. Hydra takes milliseconds over one, so a grid's cells copy the first of their kind."""
    models = []
    firsts: dict[str, Model] = {}
    for pipeline in pipelines:
        plain = {key: value for key, value in pipeline.node.items() if not key.startswith("_")}
        if pipeline.classical and "swarm" not in plain and pipeline.model_name in firsts:
            model = copy.copy(firsts[pipeline.model_name]).set_params(**plain)
        else:
            model = firsts[pipeline.model_name] = build(pipeline.node)
        if not isinstance(model, Model):
            raise SeedcubeError(f"{pipeline.model_name} is not a model: {type(model).__name__} lacks the interface.")
        if isinstance(model, Classical):
            model.check()
        models.append(model)
    return models


def _model_names(value: Any) -> list[str]:
    listed = value.split(",") if isinstance(value, str) else [] if value is None else value
    if not isinstance(listed, list) or not all(isinstance(name, str) for name in listed):
        raise SeedcubeError(f"models={value} must be a list of names, as in 'models=[lda,svm]'.")
    return list(dict.fromkeys(name.strip() for name in listed))


def _start(name: str, config: Config, paper: Config, settings: Config) -> Config:
    """The model's own entry, under the settings that it has in common with the paper's model of the same family."""
    node = configure("train", model=name, budget=config["budget"], config_dir=config["config_dir"])["model"]
    akin = bool(paper) and ("preprocess" in paper) == ("preprocess" in node)
    inherited = {key: value for key, value in paper.items() if akin and key not in ("_target_", "name")}
    own = dict(_dotted(node))
    return _with(node, {key: value for key, value in (*_dotted(inherited), *_dotted(settings)) if key in own})


def _expand(name: str, node: Config, axes: Config) -> Iterator[Pipeline]:
    own = dict(_dotted(node))
    keys = [key for key in axes if key in own]
    alternatives = [axes[key] if isinstance(axes[key], list) else [axes[key]] for key in keys]
    for key in (key for key, values in zip(keys, alternatives, strict=True) if not values):
        raise SeedcubeError(f"grid.{key} is empty. Give it one or more alternatives.")
    for values in itertools.product(*alternatives):
        chosen = dict(zip(keys, values, strict=True))
        filled = _with(node, chosen)
        words = step_words(filled) if "preprocess" in node else {}
        others = {key: str(value).replace(" ", "") for key, value in chosen.items() if key not in STEP_KEYS}
        parts = [word for word in words.values() if word not in ("raw", "full", "spectra")]
        last = " ".join([name, *(f"{key.removeprefix('steps.')}={value}" for key, value in others.items())])
        yield Pipeline(" / ".join([*parts, last]), name, {**words, **others}, filled)


def step_words(node: Config) -> dict[str, str]:
    return {
        "preprocess": "+".join(transform_names(node["preprocess"])) or "raw",
        "select": " then ".join("+".join(stage) for stage in selector_names(node["select"])) or "full",
        "features": "+".join(block_names(node["features"])),
    }


def _dotted(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in node.items():
        yield from _dotted(value, f"{prefix}{key}.") if isinstance(value, Mapping) else [(f"{prefix}{key}", value)]


def _with(node: Config, values: Config) -> Config:
    """A copy with these dotted keys set."""
    node = dict(node)
    for key, value in values.items():
        first, _, rest = key.partition(".")
        node[first] = _with(node[first], {rest: value}) if rest else value
    return node
