import subprocess
import sys

import pytest

from seedcube.cli import VERBS, main
from seedcube.workflows.config import configure


def run(capsys, *words):
    with pytest.raises(SystemExit) as stop:
        main([str(word) for word in words])
    return stop.value.code, *capsys.readouterr()


def imported_by(*words):
    code = "import atexit, sys, seedcube.cli; atexit.register(lambda: print(*sys.modules)); seedcube.cli.main()"
    done = subprocess.run([sys.executable, "-c", code, *map(str, words)], capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("verb", VERBS)
def test_help_has_examples_and_every_key(capsys, verb):
    status, text, _ = run(capsys, verb, "--help")
    assert status == 0
    assert f"seedcube {verb}" in text
    assert [key for key in configure(verb) if f"  {key}:" not in text] == []


def test_help_imports_nothing_heavy():
    assert not imported_by("train", "--help") & {"numpy", "pandas", "hydra", "rich"}


@pytest.mark.parametrize("model", ["auto", "svm"])
def test_a_classical_model_does_not_pay_for_torch(spectra_csv, tmp_path, model):
    assert not imported_by("train", f"data={spectra_csv}", f"model={model}", f"out={tmp_path}") & {"torch", "lightning"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["trian"], "Did you mean 'train'?"),
        (["train"], "data="),
        (["train", "data=nowhere"], "nowhere"),
        (["train", "DATA", "flods=5"], "Did you mean 'folds'?"),
        (["train", "DATA", "+flods=5"], "Did you mean 'folds'?"),
        (["train", "DATA", "model=svn"], "Did you mean 'svm'?"),
        (["train", "DATA", "model=knn", "model.metrc=cosine"], "metrc"),
        (["train", "DATA", "model=lda,svm"], "lda,svm"),
        (["train", "DATA", "seed=1,2"], "-m"),
        (["train", "DATA", "seed=-1"], "whole number"),
        (["train", "DATA", "folds=1"], "2 or more"),
        (["train", "DATA", "test_size=25"], "between 0 and 1"),
        (["train", "DATA", "split=groups"], "Did you mean 'group'?"),
        (["train", "DATA", "budget=soon"], "seconds"),
        (["train", "DATA", "bands=21"], "20 usable bands"),
        (["train", "DATA", "bands=3", "model=lda"], "model=auto"),
        (["train", "DATA", "overwrite=yes please"], "true or false"),
        (["train", "DATA", "label=varety"], "variety"),
        (["train", "my", "trays"], "key=value"),
        (["train", "resume=nowhere"], "no unfinished `train`"),
        (["extract", "-m", "DATA"], "train"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(capsys, spectra_csv, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    status, _, error = run(capsys, *(f"data={spectra_csv}" if word == "DATA" else word for word in words))
    assert status == 1
    assert error.count("\n") == 1
    assert message in error
    assert list(tmp_path.iterdir()) == []


def test_a_single_class_is_named(capsys, make_table, tmp_path):
    make_table(classes=1).to_csv(tmp_path / "one.csv", index=False)
    status, _, error = run(capsys, "train", f"data={tmp_path / 'one.csv'}", "label=variety", f"out={tmp_path / 'run'}")
    assert status == 1
    assert "one.csv" in error
    assert "single class (v0)" in error
    assert not (tmp_path / "run").exists()


def test_paths_and_columns_are_taken_as_typed(capsys, make_table, tmp_path):
    folder = tmp_path / "玉米 (2024_01), l'été=[a] & #1 ${x}"
    folder.mkdir()
    make_table().rename(columns={"variety": "品种 (a,b)"}).to_csv(folder / "光谱.csv", index=False)
    words = [f"data={folder / '光谱.csv'}", "label=品种 (a,b)", "model=lda", f"out={folder / '2024_01'}"]
    status, text, _ = run(capsys, "train", *words)
    assert status == 0
    assert str(folder / "2024_01" / "report.html") in text
    assert run(capsys, "train", f"config={folder / '2024_01'}", f"out={folder / 'again'}")[0] == 0
    assert (folder / "again" / "predictions.csv").read_bytes() == (folder / "2024_01" / "predictions.csv").read_bytes()


def test_a_command_that_loaded_torchs_compiler_ends_in_silence():
    code = "import torch._dynamo; from seedcube.cli import main; main()"
    assert subprocess.run([sys.executable, "-c", code, "--version"], capture_output=True, check=True).stderr == b""
