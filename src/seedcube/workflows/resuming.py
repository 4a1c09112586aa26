"""The options of interrupted work."""

from pathlib import Path

from seedcube.errors import SeedcubeError
from seedcube.folders import UNFINISHED
from seedcube.workflows.config import Config, configure, read_config


def resumed(verb: str, config: Config) -> Config:
    """The options saved in the folder that `resume=` names, under any that are given now."""
    out, defaults = Path(config["resume"]), configure(verb)
    path = out / UNFINISHED / "config.yaml"
    saved = read_config(path) if path.is_file() else {}
    if not saved or saved.keys() - {"model", *defaults}:  # keys of another verb
        raise SeedcubeError(f"{out} holds no unfinished `{verb}` to resume. Check the path, or start it again.")
    given = {key: value for key, value in config.items() if value != defaults.get(key)}
    trainer = saved["trainer"] | config["trainer"]
    return defaults | saved | given | {"trainer": trainer, "out": str(out), "overwrite": True}
