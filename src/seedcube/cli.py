"""`seedcube VERB key=value ...`: finds the workflow and reports its result. Imports nothing heavy."""

import atexit
import gc
import io
import re
import sys
from collections.abc import Sequence
from importlib import import_module, resources
from typing import Any, NoReturn

from seedcube import __version__
from seedcube.errors import SeedcubeError, suggest

VERBS = {
    "demo": ("Simulate trays, then extract, train, explain, export and predict.", ["", "out=my-demo"]),
    "inspect": ("Show what was found: scans, references, labels, problems.", ["data=trays"]),
    "extract": (
        "Turn scans into a seed set.",
        ["data=trays out=seeds", "data=trays labels=sheet.xlsx expect=50 pixels=false out=seeds"],
    ),
    "train": (
        "Train, test, report and export.",
        [
            "data=trays out=runs/first",
            "data=spectra.csv label=variety group=day folds=5",
            "data=trays model=mobilenet_v2 trainer.max_epochs=20",
            "data=trays bands=8",
            "-m data=trays model=lda,svm seed=0,1,2",
            "resume=runs/first",
            "config=runs/first/config.yaml out=runs/again",
        ],
    ),
    "compare": (
        "Run many pipelines on the same splits.",
        ["data=trays experiment=peanut", "data=spectra.csv 'models=[svm,pso_bp]'"],
    ),
    "explain": ("Show Grad-CAM maps and the wavelengths that matter.", ["run=runs/first"]),
    "export": ("Write other forms of the model file.", ["run=runs/first target=mobile"]),
    "predict": (
        "Label each seed, and report on the lot.",
        ["model=runs/first data=lot", "model=model.onnx data=lot declared=B73 minimum=0.96"],
    ),
}
MULTIRUN = {"-m", "--multirun"}


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    if arguments is None:
        # The libraries' objects live until the exit, and searching them for cycles is a fifth of a short command.
        gc.set_threshold(200_000)
        atexit.register(_skip_last_collection)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console's code page may lack a class name's characters
    try:
        sys.exit(_dispatch(list(sys.argv[1:] if arguments is None else arguments)))
    except SeedcubeError as error:
        _fail(str(error))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}. Check the path, its permissions and the free space, then try again.")
    except KeyboardInterrupt:
        _fail("Interrupted.", status=130)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # which prints every object that is left as a leak
        gc.freeze()


def _fail(message: str, status: int = 1) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)


def _dispatch(words: list[str]) -> int:
    if len(words) > 1 and words[0] in MULTIRUN:
        words = [*words[1:], words[0]]
    verb, *words = words or ["--help"]
    if verb in ("-h", "--help", "help", "--version"):
        print(f"seedcube {__version__}" if verb == "--version" else _overview())
        return 0
    if verb not in VERBS:
        raise SeedcubeError(f"There is no command '{verb}'. {suggest(verb, VERBS)}")
    if {"-h", "--help"} & set(words):
        print(_verb_help(verb))
        return 0
    result = _run(verb, words)
    print(result.summary())
    return int(getattr(result, "failed", False))


def _run(verb: str, words: list[str]) -> Any:
    from seedcube.workflows.config import configure
    from seedcube.workflows.overrides import parse

    if MULTIRUN & set(words):
        if verb != "train":
            raise SeedcubeError(f"-m sweeps over `seedcube train` only, not `seedcube {verb}`.")
        from seedcube.workflows.sweep import sweep

        return sweep([word for word in words if word not in MULTIRUN])
    config = configure(verb, **parse(words))
    return import_module(f"seedcube.workflows.{verb}").run(config)


def _overview() -> str:
    verbs = "\n".join(f"  {verb:<9}{job}" for verb, (job, _) in VERBS.items())
    examples = "\n".join(f"  seedcube {verb} {lines[0]}".rstrip() for verb, (_, lines) in VERBS.items())
    return (
        "Seedcube takes hyperspectral scans of seeds to a classifier, a report and one ONNX file.\n\n"
        f"Usage: seedcube COMMAND key=value ...\n\n{verbs}\n\nExamples:\n{examples}\n\n"
        "`seedcube COMMAND --help` has more examples, and every key."
    )


def _verb_help(verb: str) -> str:
    job, lines = VERBS[verb]
    examples = "\n".join(f"  seedcube {verb} {line}".rstrip() for line in lines)
    return f"{job}\n\nExamples:\n{examples}\n\nKeys, with their defaults:\n{_keys(verb)}"


def _keys(name: str) -> str:
    """A config's own commented text, and that of the configs which it takes in."""
    conf = resources.files("seedcube.conf")
    text = (conf / f"{name}.yaml").read_text(encoding="utf-8")
    defaults = re.search(r"^defaults:.*\n(?:[ ]+.*\n)*", text, re.MULTILINE)
    own = text.replace(defaults[0], "") if defaults else text
    parts = ["\n".join(f"  {line}" for line in own.strip().splitlines() if "@package" not in line)]
    for entry, default in re.findall(r"(\w+)(?:: (\w+))?", defaults[0].removeprefix("defaults") if defaults else ""):
        if (conf / f"{entry}.yaml").is_file():
            parts.append(_keys(entry))
        elif (conf / entry).is_dir():
            options = sorted(file.name[:-5] for file in (conf / entry).iterdir() if file.name.endswith(".yaml"))
            parts.insert(0, f"  {entry}: {default}  # {', '.join(name for name in options if name[0] != '_')}")
    return "\n".join(parts)
