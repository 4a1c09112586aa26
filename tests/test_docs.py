import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

import seedcube
from seedcube.cli import MULTIRUN, main
from seedcube.simulate.trays import write_lot, write_trays
from seedcube.workflows.config import configure
from seedcube.workflows.overrides import parse, parse_sweep

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
SCENE = {"lines": 110, "samples": 130, "bands": 24}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def commands(page, language):
    lines = "".join(blocks(page, language)).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("seedcube ")]


def run(words):
    with pytest.raises(SystemExit) as stop:
        main(words)
    assert stop.value.code == 0, shlex.join(words)


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """What the docs' commands take for granted."""
    folder = tmp_path_factory.mktemp("docs")
    write_trays(folder / "trays", classes=3, scans=3, seeds=12, **SCENE)
    write_lot(folder / "lot", counts=[9, 2, 1], **SCENE)
    seeds = seedcube.load_seeds(folder / "trays")
    spectra = pd.DataFrame(seeds.spectra, columns=seeds.wavelengths.round(1))
    pd.DataFrame({"variety": seeds.labels, "scan": seeds.groups}).join(spectra).to_csv(
        folder / "spectra.csv", index=False
    )
    seedcube.train(folder / "trays", model="lda", out=folder / "runs" / "lda")
    return folder


@pytest.fixture
def workplace(examples, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(examples, tmp_path / "work"))


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page, "sh")])
def test_the_commands_run(page, workplace):
    for words in commands(page, "sh"):
        run(words)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page, "text")])
def test_the_commands_that_are_too_slow_to_run_have_valid_keys(page):
    for verb, *words in commands(page, "text"):
        keys = [word for word in words if word not in MULTIRUN and not word.lstrip("+").startswith("hydra")]
        for options in parse_sweep(keys) if MULTIRUN & set(words) else [parse(keys)]:
            assert configure(verb, **options)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text(encoding="utf-8")):
        target = PAGES[page].parent / (file or page)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_example_of_a_new_model_trains_and_predicts(workplace, monkeypatch):
    for text in blocks("architecture.md", "python") + blocks("architecture.md", "yaml"):
        path = Path(text.splitlines()[0].removeprefix("# "))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.syspath_prepend(Path.cwd())
    run(["train", "data=trays", "--config-dir", "my-conf", "model=nearest_mean", "out=mine"])
    assert len(seedcube.load_model("mine").predict("lot")) == 12
    assert seedcube.explain("mine", out="why").report.is_file()
