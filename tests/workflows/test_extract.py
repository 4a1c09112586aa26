import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from seedcube import SeedcubeError, extract, inspect, load_seeds
from seedcube.cli import main
from seedcube.seeds import batch
from seedcube.simulate.trays import write_lot, write_trays

SMALL = {"lines": 70, "samples": 96, "bands": 16}
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")

# Extraction that stops for good inside its third scan, once that scan's pixels are on disk.
STALLING = """
import sys, time
from pathlib import Path
from seedcube import cli
from seedcube.seeds import batch

save, calls = batch.save_part, []
def stall(*arguments):
    calls.append(1)
    if len(calls) == 3:
        Path("stalled").touch()
        time.sleep(600)
    save(*arguments)
batch.save_part = stall
cli.main(sys.argv[1:])
"""


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    truths = write_trays(folder / "trays", classes=2, scans=2, seeds=6, **SMALL)
    return folder / "trays", truths, extract(folder / "trays", out=folder / "seeds", jobs=1)


@pytest.fixture
def trays(original, tmp_path):
    return Path(shutil.copytree(original[0], tmp_path / "trays"))


def scans(folder):
    return sorted(path for path in folder.rglob("*.raw") if "REF_" not in path.name)


def assert_same(result, original):
    for name in ("seeds.csv", "spectra.csv", "rejected.csv"):
        assert (result.folder / name).read_bytes() == (original[2].folder / name).read_bytes()
    for own, other in zip(result.seeds.patches(), original[2].seeds.patches(), strict=True):
        np.testing.assert_array_equal(own.values, other.values)


def run(capsys, *words):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, words)))
    return stop.value.code, "".join(capsys.readouterr())


def test_the_files_hold_the_true_seeds(original):
    _, truths, result = original
    seeds, spectra = (pd.read_csv(result.folder / name) for name in ("seeds.csv", "spectra.csv"))
    assert seeds["label"].tolist() == [name for truth in truths for name in truth.classes]
    assert seeds["seed_id"].tolist() == spectra.pop("seed_id").tolist()
    np.testing.assert_allclose(seeds[["y", "x"]], np.vstack([truth.centres for truth in truths]), atol=0.5)
    np.testing.assert_allclose(spectra, np.vstack([truth.spectra for truth in truths]), atol=0.01)
    np.testing.assert_allclose(spectra.columns.astype(float), truths[0].wavelengths)
    assert len(list((result.folder / "overlays").glob("*.jpg"))) == 4
    assert "These scans are simulated." in result.summary()


def test_a_moved_seed_set_reads_as_the_scans_do(original, tmp_path):
    stored, direct = load_seeds(shutil.copytree(original[2].folder, tmp_path / "副本")), load_seeds(original[0])
    pd.testing.assert_frame_equal(stored.table, direct.table, check_dtype=False)
    for name in ("spectra", "spread", "quantiles", "background", "usable"):
        np.testing.assert_array_equal(getattr(stored, name), getattr(direct, name))
    np.testing.assert_array_equal(next(stored[[7]].patches([9, 2])).values, list(direct.patches())[7].values[[9, 2]])


def test_without_pixels(original, tmp_path):
    seeds = extract(original[0], out=tmp_path, pixels=False).seeds
    np.testing.assert_array_equal(seeds.spectra, original[2].seeds.spectra)
    assert seeds.pixels is None and not list(tmp_path.rglob("*.pixels"))


def test_a_table_becomes_a_seed_set(tmp_path):
    (tmp_path / "t.csv").write_text("variety,900,910,920\n甲,0.1,0.2,0.3\n乙,0.4,0.5,0.6\n", encoding="utf-8")
    seeds = extract(tmp_path / "t.csv", out=tmp_path / "out").seeds
    assert seeds.labels.tolist() == ["甲", "乙"]
    np.testing.assert_allclose(seeds.spectra, [[0.1, 0.2, 0.3], [0.4, 0.5, 0.6]])
    assert extract(tmp_path / "t.csv", out=tmp_path / "out").up_to_date


def test_names_stay_legible_text_in_a_spreadsheet(tmp_path):
    write_lot(tmp_path / "scans", [6], name="=玉米", **SMALL)
    extract(tmp_path / "scans", out=tmp_path / "out")
    for name in ("seeds.csv", "spectra.csv"):
        assert (tmp_path / "out" / name).read_text(encoding="utf-8").startswith("\ufeffseed_id")
        assert pd.read_csv(tmp_path / "out" / name)["seed_id"][0] == "'=玉米/capture/=玉米#1"


def test_a_missing_path_or_a_truncated_cube_leaves_nothing(trays, tmp_path, capsys):
    os.truncate(scans(trays)[0], 1000)
    for data, cause in ((tmp_path / "nowhere", "does not exist"), (scans(trays)[0], "truncated")):
        status, text = run(capsys, "extract", f"data={data}", f"out={tmp_path / 'out'}")
        assert (status, text.count("\n")) == (1, 1)
        assert cause in text and str(data) in text
        assert not (tmp_path / "out").exists()


def test_a_bad_scan_is_reported_and_can_be_mended(original, trays, tmp_path, capsys):
    bad = scans(trays)[1]
    content = bad.read_bytes()
    bad.write_bytes(content[:-2])
    status, text = run(capsys, "extract", f"data={trays}", f"out={tmp_path / 'out'}")
    assert status == 1 and f"{bad} is truncated" in text
    assert (len(pd.read_csv(tmp_path / "out/seeds.csv")), len(pd.read_csv(tmp_path / "out/failed.csv"))) == (18, 1)
    assert "truncated" in load_seeds(tmp_path / "out").notes[-1]
    with pytest.raises(SeedcubeError, match="skip_bad=true"):
        load_seeds(trays)
    assert len(load_seeds(trays, skip_bad=True)) == 18
    bad.write_bytes(content)
    result = extract(trays, out=tmp_path / "out")
    assert (result.reused, result.failed, (tmp_path / "out/failed.csv").exists()) == (3, False, False)
    assert_same(result, original)


def test_an_unforeseen_error_costs_one_scan(trays, tmp_path, monkeypatch):
    def fragile(opened, *rest, real=batch.extract_scan):
        return 1 / 0 if opened.cube.path == scans(trays)[0] else real(opened, *rest)

    monkeypatch.setattr(batch, "extract_scan", fragile)
    result = extract(trays, out=tmp_path / "out")
    assert (len(result.seeds), result.failed) == (18, True)
    assert "ZeroDivisionError" in result.summary()


def test_a_wrong_count_fails_the_scan_and_keeps_its_picture(trays, tmp_path):
    write_lot(trays, [5], **SMALL)
    result = extract(trays, out=tmp_path / "out", expect=6)
    assert (len(result.seeds), len(list((result.folder / "overlays").iterdir()))) == (24, 5)
    assert "has 5 seeds, but expect=6" in result.summary()
    assert "has 5 seeds" in extract(trays / "lot_01", out=tmp_path / "alone", expect=6).summary()


@pytest.mark.parametrize("prefix", ["", "WHITEREF_", "DARKREF_"])
def test_a_changed_file_is_never_served_from_before(trays, tmp_path, prefix):
    before = extract(trays, out=tmp_path / "out").seeds.spectra
    np.testing.assert_array_equal(load_seeds(trays).spectra, before)
    assert extract(trays, out=tmp_path / "out").up_to_date
    path = scans(trays)[0].with_name(prefix + scans(trays)[0].name)
    status = path.stat()
    (np.fromfile(path, "<u2") + 9).tofile(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(SeedcubeError, match=r"have changed.*overwrite=true"):
        extract(trays, out=tmp_path / "out")
    result = extract(trays, out=tmp_path / "out", overwrite=True)
    assert result.reused == 3
    for after in (result.seeds.spectra, load_seeds(trays).spectra):
        assert (after != before).all(1).tolist() == [True] * 6 + [False] * 18


def test_a_changed_setting_is_never_served_from_before(original):
    data, _, result = original
    np.testing.assert_allclose(load_seeds(data, panel=0.5).spectra, load_seeds(data).spectra / 2, rtol=1e-5)
    with pytest.raises(SeedcubeError, match="overwrite=true"):
        extract(data, out=result.folder, panel=0.5)
    with pytest.raises(SeedcubeError, match="region=3 is needed"):
        load_seeds(result.folder, region=3)


def test_a_wrong_sheet_does_not_cost_the_extraction(trays, tmp_path, monkeypatch):
    monkeypatch.setattr(sys.modules[extract.__module__], "WORTH_RESUMING", 2)
    sheet = tmp_path / "sheet.csv"
    pd.DataFrame({"scan": [path.stem for path in scans(trays)], "origin": list("NSNS")}).to_csv(sheet, index=False)
    with pytest.raises(SeedcubeError, match="are kept in"):
        extract(trays, out=tmp_path / "out", labels=sheet, label="region")
    result = extract(trays, out=tmp_path / "out", labels=sheet, label="origin")
    assert (result.reused, "".join(result.seeds.labels[::6])) == (4, "NSNS")


@pytest.mark.parametrize("pattern", ["parts/*.pixels", "parts/*.safetensors", "seeds.parquet", "seedset.json"])
def test_a_damaged_seed_set_is_refused(original, tmp_path, pattern):
    copy = shutil.copytree(original[2].folder, tmp_path / "copy")
    os.truncate(next(copy.glob(pattern)), 50)
    with pytest.raises(SeedcubeError, match="damaged"):
        load_seeds(copy)
    assert_same(extract(original[0], out=copy, overwrite=True), original)


@posix
def test_a_second_run_is_refused_and_a_killed_one_resumes(original, tmp_path):
    out = tmp_path / "out"
    words = ["extract", f"data={original[0]}", f"out={out}", "jobs=1"]
    with subprocess.Popen([sys.executable, "-c", STALLING, *words], cwd=tmp_path) as first:
        try:
            while first.poll() is None and not (tmp_path / "stalled").exists():
                time.sleep(0.05)
            with pytest.raises(SeedcubeError, match="Another Seedcube command"):
                extract(original[0], out=out)
        finally:
            first.send_signal(signal.SIGKILL)
    assert not (out / "seeds.csv").exists()
    for data in (out, out / "unfinished"):
        with pytest.raises(SeedcubeError, match="unfinished"):
            load_seeds(data)
    result = extract(original[0], out=out)
    assert result.reused == 2
    assert_same(result, original)
    assert not (out / "unfinished").exists()


@pytest.mark.parametrize("name", ["write_bytes", "write_text"])
def test_a_full_disk_keeps_the_old_result_and_the_work_done(original, tmp_path, monkeypatch, capsys, name):
    out = shutil.copytree(original[2].folder, tmp_path / "out")
    real, calls = getattr(Path, name), []

    def filling(path, content, **options):
        calls.append(path)
        real(path, content if len(calls) < 3 else content[:10], **options)
        if len(calls) >= 3:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))

    with monkeypatch.context() as patch:
        patch.setattr(Path, name, filling)
        words = [f"data={original[0]}", f"out={out}", "overwrite=true", "panel=0.5", "jobs=1"]
        status, text = run(capsys, "extract", *words)
    assert status == 1 and "No space left" in text
    np.testing.assert_array_equal(load_seeds(out).spectra, original[2].seeds.spectra)
    result = extract(original[0], out=out, overwrite=True, panel=0.5)
    assert result.reused >= 2
    np.testing.assert_allclose(result.seeds.spectra, original[2].seeds.spectra / 2, rtol=1e-5)


def test_the_inputs_are_not_written_to(trays):
    with pytest.raises(SeedcubeError, match="into the input"):
        extract(trays, out=trays / "seeds")


def test_a_large_scan_gives_the_same_seeds(original, tmp_path, monkeypatch):
    for name, value in {"extraction.LARGE_PIXELS": 10, "extraction._BLOCK_BYTES": 30_000}.items():
        monkeypatch.setattr(f"seedcube.seeds.{name}", value)
    monkeypatch.setattr("seedcube.seeds.measuring._BLOCK_VALUES", 1000)
    monkeypatch.setattr("seedcube.seeds.store._CHUNK_VALUES", 100)
    monkeypatch.setattr("seedcube.cubes.cube._RESIDENT_BYTES", 10)
    result = extract(original[0], out=tmp_path)
    np.testing.assert_allclose(result.seeds.spectra, original[2].seeds.spectra, atol=0.002)
    for spectrum, (values, mask) in zip(result.seeds.spectra, result.seeds.patches(), strict=True):
        np.testing.assert_allclose(values[:, mask].mean(1), spectrum, atol=1e-4)
    assert len(pd.read_csv(tmp_path / "spectra.csv")) == 24


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("jobs", 0),
        ("scale", -1),
        ("panel", 300),
        ("region", 2.5),
        ("variance", [900, 500]),
        ("variance", [1500, 1600]),
        ("white_region", [5, 2]),
        ("white_region", [0, 500]),
        ("white", "nowhere.hdr"),
        ("wavelengths", [400]),
        ("expect", "six"),
    ],
)
def test_a_wrong_option_is_named(original, key, value):
    with pytest.raises(SeedcubeError, match=f"{key}="):
        load_seeds(scans(original[0])[0], **{key: value})


def test_inspect_shows_what_was_found_and_what_is_wrong(original, trays, capsys):
    status, text = run(capsys, "inspect", f"data={trays}")
    assert status == 0
    for words in ("4 scans", "70 x 96 x 16", f"white WHITEREF_{scans(trays)[0].name}", "400 to 1000 nm", "No problems"):
        assert words in text
    assert f"{original[1][0].classes[0]} 2" in text
    next(trays.rglob("WHITEREF_*.raw")).unlink()
    status, text = run(capsys, "inspect", f"data={trays}")
    assert status == 1 and "has no data file" in text
    assert "24 seeds from 4 scans, with pixels" in inspect(original[2].folder).summary()


def test_inspect_checks_a_sheet_against_the_scans(original, tmp_path):
    data, sheet = original[0], tmp_path / "sheet.csv"
    names = [path.stem for path in scans(data)]
    pd.DataFrame({"scan": names[:3], "origin": list("NSN")}).to_csv(sheet, index=False)
    result = inspect(data, labels=sheet)
    assert result.scans["label"].tolist() == ["N", "S", "N", ""]
    assert names[3] in result.lines[-1]
    assert inspect(data, labels=sheet, label="region").failed
    pd.DataFrame({"scan": np.repeat(names, 6), "seed": [*range(1, 7)] * 4, "vigour": "high"}).to_csv(sheet, index=False)
    assert "24 rows" in inspect(data, labels=sheet).summary()


def test_many_scans_go_to_processes_with_the_same_result(original, trays, monkeypatch):
    monkeypatch.setattr(batch, "_PROCESS_BYTES", 0)
    kinds, choose = [], batch._kind_of_worker
    monkeypatch.setattr(batch, "_kind_of_worker", lambda found: kinds.append(choose(found)) or kinds[-1])
    extract(trays, out=trays.parent / "first", jobs=2)
    monkeypatch.chdir(trays.parent)  # the workers, which live on, started in another folder
    assert_same(extract("trays", out="second", jobs=2), original)
    assert kinds == ["processes"] * 2
