"""A verb's options, composed by Hydra into a plain, checked dict."""

import inspect
import os
import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, cast

import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.types import RunMode
from hydra.utils import get_object, instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from seedcube.errors import SeedcubeError, suggest
from seedcube.files import write_text
from seedcube.workflows.overrides import PATH_KEYS, TEXT_KEYS

Config = dict[str, Any]
OPEN_KEYS = {"trainer"}


def configure(verb: str, /, **options: Any) -> Config:
    """Compose conf/VERB.yaml with the options; nested ones are dicts or dotted keys.

    `config_dir` is a folder of the user's own configs, which win over packaged ones of the same name.
    `config` is a YAML file of options, such as a run's config.yaml; the other options win over it.
    """
    options = {key: _plain(value) for key, value in options.items()}
    folder, file = options.pop("config_dir", None), options.pop("config", None)
    saved = _load(Path(folder or ".") / file) if file else {}
    loader = _loader(folder)
    groups = _groups(loader, verb)
    named = {key: value for key, value in {**saved, **options}.items() if key in groups and isinstance(value, str)}
    choices = dict(pair for key, name in named.items() for pair in _choose(loader, key, name))
    whole = {key: value for key, value in saved.items() if key not in named and options.get(key, ...) is not None}
    if "model" in named:
        whole.pop("model_name", None)
    values = {key: value for key, value in {**choices, **options}.items() if key not in named}
    try:
        composed = loader.load_configuration(verb, [f"{key}={choices[key]}" for key in named], RunMode.RUN)
        OmegaConf.set_struct(composed, False)
        chosen = composed.pop("hydra").runtime.choices
        if "model_name" in composed:
            composed["model_name"] = _model_name(options.get("model"), chosen.get("model"))
        if "config_dir" in composed:
            values["config_dir"] = folder
        return _apply(composed, whole, {key: value for key, value in values.items() if key not in groups or value})
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise SeedcubeError(f"The options of `{verb}` do not fit together: {str(error).splitlines()[0]}") from error


def model_config(name: str, /, **overrides: Any) -> Config:
    """The entry of conf/model with this name."""
    return dict(configure("train", model=name, **{f"model.{key}": value for key, value in overrides.items()})["model"])


def build(node: Any) -> Any:
    """Make the object that a config with `_target_` describes. An object given from Python is returned as it is."""
    if not isinstance(node, Mapping):
        return node
    _check_arguments(node)
    try:
        return instantiate(dict(node), _convert_="all")
    except HydraException as error:
        raise SeedcubeError(f"Cannot make {node.get('_target_')}: {error.__cause__ or error}") from error


def out_path(config: Config, verb: str) -> Path:
    """`out=`, or a fresh folder under runs/."""
    return Path(config["out"] or f"runs/{verb}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}")


def input_paths(config: Config) -> list[str]:
    """Every file or folder that the options name to be read."""
    named = [config.get(key) for key in PATH_KEYS - {"out", "resume"}]
    return [path for path in named if isinstance(path, str)]


def storable(config: Config) -> Config:
    """The config with absolute paths, and with null for what only Python can give."""

    def stored(key: str, value: Any) -> Any:
        if key in PATH_KEYS and isinstance(value, str):
            return os.path.abspath(value) if os.path.exists(value) else value
        return value if _is_plain(value) else None

    return {key: stored(key, value) for key, value in config.items()}


def save_config(path: Path, config: Config) -> None:
    write_text(path, yaml.safe_dump(storable(config), allow_unicode=True, sort_keys=False))


def read_config(path: Path) -> Config:
    try:
        content = OmegaConf.to_container(OmegaConf.load(path))
    except (yaml.YAMLError, OmegaConfBaseException, UnicodeDecodeError) as error:
        raise SeedcubeError(f"{path} is not valid YAML in UTF-8: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise SeedcubeError(f"{path} must hold lines of the form `key: value`.")
    return cast(Config, content)


def _load(path: Path) -> Config:
    """A file's options, less those that would write over the run that it came from."""
    found = next((each for each in (path, Path(f"{path}.yaml"), path / "config.yaml") if each.is_file()), None)
    if found is None:
        raise SeedcubeError(f"There is no config file {path}. Check the path.")
    return {key: value for key, value in read_config(found).items() if key not in ("out", "overwrite", "resume")}


def _loader(folder: str | None) -> ConfigLoaderImpl:
    """Hydra's loader without its global state, so that Seedcube also runs inside a user's own Hydra program."""
    Plugins.instance()  # registers the file and package sources
    search = ConfigSearchPathImpl()
    search.append("hydra", "pkg://hydra.conf")
    if folder:
        if not Path(folder).is_dir():
            raise SeedcubeError(f"There is no folder of configs {folder}. Check the path.")
        search.append("user", f"file://{Path(folder).resolve()}")
    search.append("main", "pkg://seedcube.conf")
    search.append("schema", "structured://")
    return ConfigLoaderImpl(search)


def _groups(loader: ConfigLoaderImpl, verb: str) -> set[str]:
    root = loader.repository.load_config(f"{verb}.yaml")
    return {getattr(entry, "group", "") for entry in (root and root.defaults_list) or []} - {""}


def _choose(loader: ConfigLoaderImpl, group: str, name: str) -> list[tuple[str, str]]:
    """The option of a config group that a name means, and any value that goes with it."""
    known = [option for option in loader.get_group_options(group) if not option.startswith("_")]
    for spelling in (name, name.lower().replace("-", "_")):
        if spelling in known:
            return [(group, spelling)]
    if group == "model" and _is_timm_name(name):
        return [("model", "timm"), ("model.name", name)]
    raise SeedcubeError(f"There is no {group} '{name}'. {suggest(name, known)}")


def _model_name(given: Any, chosen: str | None) -> str | None:
    if isinstance(given, dict):
        return chosen
    return type(given).__name__ if not _is_plain(given) else given or chosen


def _is_timm_name(name: str) -> bool:
    from seedcube.models.networks.backbones import is_backbone

    return is_backbone(name)


def _apply(composed: DictConfig, whole: Config, values: Config) -> Config:
    """Put in `whole` entries, which replace, and then `values`, which merge."""
    known = cast(Config, OmegaConf.to_container(composed))
    replacing = {key: value for key, value in whole.items() if isinstance(value, dict) and "_target_" in value}
    known.update(replacing)
    literal = {}
    composed = OmegaConf.create(known)
    merging = {key: value for key, value in whole.items() if key not in replacing}
    for key, value in [*_dotted(merging, known), *_dotted(values, known)]:
        _check_key(known, key, value)
        # Text and objects go in after resolution, so that nothing in a path is read as an interpolation.
        if not _is_plain(value) or (isinstance(value, str) and key in PATH_KEYS | TEXT_KEYS):
            literal[key] = os.path.expanduser(value) if isinstance(value, str) else value
        else:
            OmegaConf.update(composed, key, value, merge=False)
    config = cast(Config, OmegaConf.to_container(composed, resolve=True))
    for key, value in literal.items():
        *parents, leaf = key.split(".")
        node = config
        for parent in parents:
            node = node.setdefault(parent, {})
        node[leaf] = value
    return config


def _dotted(values: Config, known: Config) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict) and "_target_" not in value and isinstance(known.get(key), dict):
            yield from ((f"{key}.{inner}", item) for inner, item in _dotted(value, known[key]))
        else:
            yield str(key), value


def _check_key(known: Config, key: str, value: Any) -> None:
    node: Any = known
    parts = key.split(".")
    if parts[0] in OPEN_KEYS & set(known) and len(parts) > 1:
        return
    for depth, part in enumerate(parts):
        if isinstance(node, list) and part.isdigit() and int(part) < len(node):
            node = node[int(part)]
        elif isinstance(node, dict) and part in node:
            node = node[part]
        elif isinstance(node, dict) and ("_target_" in node or not node):
            return  # `build` checks it against the constructor
        else:
            prefix = "".join(f"{parent}." for parent in parts[:depth])
            near = [prefix + name for name in node] if isinstance(node, dict) else [prefix[:-1]]
            raise SeedcubeError(f"There is no key '{key}'. {suggest(key, near)}")
    if isinstance(node, bool) and not isinstance(value, bool):
        raise SeedcubeError(f"{key}={value} must be true or false.")
    if len(parts) == 1 and type(node) in (int, float) and isinstance(value, bool | list | dict):
        raise SeedcubeError(f"{key}={value} must be a number.")
    if isinstance(node, dict) and len(parts) == 1 and isinstance(value, str | int | float | list):
        raise SeedcubeError(f"{key} is a set of keys. Give one as {key}.KEY=VALUE.")


def _check_arguments(node: Any) -> None:
    if isinstance(node, Mapping) and "_target_" in node:
        try:
            parameters = inspect.signature(get_object(node["_target_"])).parameters
        except ImportError as error:
            raise SeedcubeError(f"Cannot find {node['_target_']}: {error.__cause__ or 'no such name'}") from error
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            for key in (key for key in node if key not in parameters and not key.startswith("_")):
                raise SeedcubeError(f"The model has no key '{key}'. {suggest(key, parameters)}")
    for child in node.values() if isinstance(node, Mapping) else node if isinstance(node, list) else []:
        _check_arguments(child)


def _plain(value: Any) -> Any:
    """Paths, tuples and numpy values as the plain types that YAML holds."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") and getattr(value, "ndim", 2) <= 1 else value


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, str | int | float)
