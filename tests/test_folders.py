import errno
import json

import pytest

from seedcube.errors import SeedcubeError
from seedcube.folders import MANIFEST, UNFINISHED, output_folder, read_manifest


def write(out, text, name="a.txt", **options):
    with output_folder(out, "run", [name], **options) as work:
        (work / name).write_text(text)


def test_a_result_appears_only_when_whole(tmp_path):
    with output_folder(tmp_path / "out", "run", ["a.txt"]) as work:
        (work / "a.txt").write_text("new")
        assert read_manifest(tmp_path / "out") is None
        assert not (tmp_path / "out" / "a.txt").exists()
    assert read_manifest(tmp_path / "out") == {"kind": "run", "format": 1, "entries": ["a.txt"]}
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.txt", MANIFEST]


def test_finished_work_is_replaced_only_when_asked_and_other_files_never(tmp_path):
    write(tmp_path, "first")
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(SeedcubeError, match="overwrite=true"):
        write(tmp_path, "second")
    assert (tmp_path / "a.txt").read_text() == "first"
    write(tmp_path, "third", "b.txt", overwrite=True)
    assert sorted(path.name for path in tmp_path.glob("*.txt")) == ["b.txt", "notes.txt"]


def test_a_file_that_was_not_announced_replaces_nothing_unasked(tmp_path):
    (tmp_path / "extra.csv").write_text("mine")
    with pytest.raises(SeedcubeError, match=r"extra\.csv"), output_folder(tmp_path, "run", []) as work:
        (work / "extra.csv").write_text("new")
    assert (tmp_path / "extra.csv").read_text() == "mine"


def test_a_result_of_another_kind_is_never_replaced(tmp_path):
    write(tmp_path, "run")
    with pytest.raises(SeedcubeError, match="finished run"), output_folder(tmp_path, "prediction", [], overwrite=True):
        pass
    assert (tmp_path / "a.txt").read_text() == "run"


def test_a_full_disk_keeps_the_finished_result(tmp_path):
    write(tmp_path, "first")
    with pytest.raises(OSError), output_folder(tmp_path, "run", ["a.txt"], overwrite=True) as work:
        (work / "a.txt").write_text("ha")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert (tmp_path / "a.txt").read_text() == "first"
    assert read_manifest(tmp_path)["entries"] == ["a.txt"]


def test_a_users_mistake_leaves_nothing(tmp_path):
    with pytest.raises(SeedcubeError), output_folder(tmp_path / "out", "run", ["a.txt"]) as work:
        (work / "a.txt").write_text("half")
        raise SeedcubeError("mistake")
    assert not (tmp_path / "out").exists()


def test_interrupted_work_is_there_to_resume(tmp_path):
    with pytest.raises(KeyboardInterrupt), output_folder(tmp_path, "run", ["a.txt"]) as work:
        (work / "a.txt").write_text("half")
        raise KeyboardInterrupt
    with output_folder(tmp_path, "run", ["a.txt"], resume=True) as work:
        assert (work / "a.txt").read_text() == "half"
    assert not (tmp_path / UNFINISHED).exists()


def test_a_second_writer_is_refused_and_the_first_finishes(tmp_path):
    with output_folder(tmp_path, "run", ["a.txt"]) as work:
        (work / "a.txt").write_text("first")
        with pytest.raises(SeedcubeError, match="Another Seedcube command"):
            write(tmp_path, "second", overwrite=True)
    assert (tmp_path / "a.txt").read_text() == "first"


@pytest.mark.parametrize(("out", "source"), [("data/out", "data"), ("data", "data"), (".", "a.txt")])
def test_inputs_are_never_written_to(tmp_path, out, source):
    with pytest.raises(SeedcubeError, match="into the input"):
        write(tmp_path / out, "text", overwrite=True, inputs=[tmp_path / source])


def test_a_manifest_cannot_have_files_outside_its_folder_replaced(tmp_path):
    (tmp_path / "precious.txt").write_text("mine")
    write(tmp_path / "out", "first")
    (tmp_path / "out" / MANIFEST).write_text(json.dumps({"format": 1, "entries": ["../precious.txt"]}))
    write(tmp_path / "out", "second", overwrite=True)
    assert (tmp_path / "precious.txt").read_text() == "mine"


@pytest.mark.parametrize(("text", "cause"), [('{"format": 2}', "newer Seedcube"), ("{", "damaged"), ("[]", "damaged")])
def test_a_newer_or_damaged_manifest_is_named(tmp_path, text, cause):
    (tmp_path / MANIFEST).write_text(text)
    with pytest.raises(SeedcubeError, match=cause):
        read_manifest(tmp_path)
