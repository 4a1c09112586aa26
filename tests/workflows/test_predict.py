"""`seedcube predict`, and a model that is loaded once and called."""

import base64
import errno
import json
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import cv2
import numpy as np
import pandas as pd
import pytest

import seedcube
from seedcube import SeedcubeError, SeedSet
from seedcube.simulate.scenes import make_tray
from seedcube.simulate.trays import write_lot, write_trays

SCENE = {"bands": 24, "lines": 150, "samples": 170, "length": 16, "separation": 10, "drift": 0.3}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("predict")
    write_trays(folder / "trays", classes=2, scans=4, seeds=30, **SCENE)
    seedcube.train(folder / "trays", model="lda", folds=4, region=7, out=folder / "run")
    return folder


@pytest.fixture(scope="module")
def truth(home):
    return write_lot(home / "批次 7", (32, 8), stones=2, **SCENE)


@pytest.fixture(scope="module")
def model(home):
    return seedcube.load_model(home / "run")


@pytest.fixture(scope="module")
def result(home, truth):
    return seedcube.predict(home / "批次 7", model=home / "run", declared="Variety_A", minimum=0.96, out=home / "out")


@pytest.fixture(scope="module")
def known(home, model):
    return model.read(home / "trays")


def pictures(report):
    """Each SVG of a report, parsed."""
    found = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', report.read_text(encoding="utf-8"))
    return [ElementTree.fromstring(base64.b64decode(each)) for each in found]


def test_a_raw_tray_gets_its_true_labels_and_a_verdict(result, truth):
    rows, stones = pd.read_csv(result.out / "predictions.csv"), truth.classes == "stone"
    assert list(rows.columns[:5]) == ["seed_id", "scan", "predicted", "confidence", "unknown"]
    assert set(rows["scan"]) == {"lot_01/capture/lot_01"}
    assert rows["predicted"][~stones].tolist() == truth.classes[~stones].tolist()
    assert rows["unknown"][stones].all()
    lot = json.loads((result.out / "lot.json").read_text())
    assert lot["seeds"] == sum(lot["counts"].values()) + lot["unknown"] == 42
    assert (lot["declared"], lot["purity"]["verdict"]) == ("variety_a", "fail")
    assert lot["purity"]["purity"] == pytest.approx(32 / 42)
    assert "Fail" in result.summary()
    assert not result.failed


def test_the_tray_is_drawn_with_a_colour_for_each_class(result, truth):
    png = pictures(result.report)[1].find("{*}image").get("href").partition(",")[2]
    picture = cv2.imdecode(np.frombuffer(base64.b64decode(png), np.uint8), cv2.IMREAD_COLOR)
    colours = picture[*((truth.centres + 0.5) * len(picture) / len(truth.labels)).astype(int).T]
    called = result.predictions["predicted"].mask(result.predictions["unknown"], "unknown")
    assert len(set(zip(called, map(bytes, colours), strict=True))) == len(set(map(bytes, colours))) == 3


@pytest.mark.parametrize("width", [375, 1200])
def test_the_report_fits_the_screen(result, browser, width):
    page = browser.new_page(viewport={"width": width, "height": 700})
    page.goto(result.report.as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]


def test_scans_are_extracted_as_in_training(home, known, model, tmp_path):
    np.testing.assert_array_equal(known.spectra, seedcube.load_seeds(home / "trays", region=7).spectra)
    scans = home / "trays/variety_a/variety_a_01"
    seedcube.extract(scans, out=tmp_path / "whole")
    with pytest.raises(SeedcubeError, match="region=7 is needed"):
        model(tmp_path / "whole")
    seedcube.extract(scans, region=7, out=tmp_path / "alike")
    np.testing.assert_allclose(model.predict_proba(tmp_path / "alike"), model.predict_proba(scans), atol=1e-5)


def test_arrays_frames_and_cubes_are_called_alike(model, known):
    expected, frame = model.predict_proba(known), pd.DataFrame(known.spectra, columns=known.wavelengths)
    for data in (known.spectra, known.spectra.tolist(), pd.DataFrame(known.spectra), frame.iloc[:, ::-1]):
        np.testing.assert_allclose(model.predict_proba(data), expected, atol=1e-6)
    np.testing.assert_allclose(model.predict_proba(frame.assign(variety="a")), expected, atol=1e-6)
    assert model(known.spectra[0])["predicted"].tolist() == ["variety_a"]
    assert model(known.spectra[:0]).empty
    cube, truth = make_tray((5, 5), 3, **SCENE)
    assert model(cube)["predicted"].tolist() == truth.classes.tolist()


@pytest.mark.parametrize(
    ("data", "message"),
    [(np.ones((3, 23)), "give its wavelengths="), ([["a"]], "only numbers"), (np.full(24, np.nan), "finite")],
)
def test_a_bad_array_gets_a_message(model, data, message):
    with pytest.raises(SeedcubeError, match=message):
        model(data)


def test_a_tables_rows_keep_their_order_and_percentages_are_refused(model, known, tmp_path):
    mixed = known[np.random.default_rng(0).permutation(len(known))]
    table = pd.DataFrame(mixed.spectra, pd.Index(mixed.table["seed_id"]), mixed.wavelengths.round(2))
    table.iloc[:, ::-1].to_csv(tmp_path / "lot.csv")
    seedcube.predict(tmp_path / "lot.csv", model=model, out=tmp_path / "out")
    rows = pd.read_csv(tmp_path / "out/predictions.csv")
    assert rows["seed_id"].tolist() == mixed.table["seed_id"].tolist()
    assert rows["predicted"].tolist() == model(mixed)["predicted"].tolist()
    (100 * table).to_csv(tmp_path / "percent.csv")
    with pytest.raises(SeedcubeError, match=r"percent\.csv.*percentages"):
        seedcube.predict(tmp_path / "percent.csv", model=model, out=tmp_path / "other")
    assert not (tmp_path / "other").exists()


def test_photos_are_labelled_and_another_species_is_unknown(real_data, tmp_path):
    for variety in sorted(path for path in (real_data / "rice-grains").iterdir() if path.is_dir())[:2]:
        for number, photo in enumerate(sorted(variety.iterdir())[:50]):
            folder = tmp_path / ("old" if number < 35 else "new") / variety.name
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(photo, folder)
    run = seedcube.train(tmp_path / "old", model="lda", out=tmp_path / "run", **{"model.features": "shape"}).out
    rows = seedcube.predict(tmp_path / "new", model=run, out=tmp_path / "out").predictions
    assert (rows["predicted"] == rows["scan"].str.partition("/")[0]).mean() > 0.9
    assert rows["unknown"].mean() < 0.2
    assert seedcube.load_model(run)(real_data / "tray-photos/soybean_touch.jpg")["unknown"].all()


def test_names_stay_text_in_the_report_and_in_a_spreadsheet(known, tmp_path):
    names = {"variety_a": "=cmd|'/c calc'!A1", "variety_b": "<script>alert(1)</script>"}
    seeds = known.with_columns(label=known.table["label"].map(names), scan="@<img src=x>" + known.table["scan"])
    run = seedcube.train(seeds, model="lda", out=tmp_path / "run").out
    result = seedcube.predict(seeds, model=run, declared=names["variety_b"], minimum=0.9, out=tmp_path / "out")
    page, rows = result.report.read_text(encoding="utf-8"), pd.read_csv(result.out / "predictions.csv")
    assert "<script" not in page
    assert "<img src=x" not in page
    assert names["variety_b"] in pictures(result.report)[0].itertext()
    assert set(rows["predicted"]) == {f"'{names['variety_a']}", names["variety_b"]}
    assert rows["scan"].str.startswith("'@").all()


def test_a_drifted_instrument_is_warned_of_and_never_passes(model, known, tmp_path):
    pure = known.spectra[known.labels == "variety_a"]
    options = {"model": model, "declared": "variety_a", "minimum": 0.9, "out": tmp_path, "overwrite": True}
    assert seedcube.predict(pure, **options).lot.purity.verdict == "pass"
    assert re.search(r"test \d+ more seeds", seedcube.predict(pure[:15], **options).summary())
    drifted = seedcube.predict(pure * np.linspace(0.85, 1.15, 24), **options)
    assert drifted.lot.purity.verdict != "pass"
    assert "check the lamp" in drifted.summary()


def test_a_bad_scan_is_left_out_with_a_warning_and_a_failing_exit(home, model, tmp_path):
    lot = shutil.copytree(home / "trays/variety_a", tmp_path / "lot")
    (lot / "variety_a_02/capture/variety_a_02.raw").write_bytes(b"cut short")
    result = seedcube.predict(lot, model=model, out=tmp_path / "out")
    assert (len(result.predictions), result.failed) == (90, True)
    assert re.search("Warning: Left out.*variety_a_02", result.summary())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"declared": "varety_a"}, "Did you mean 'variety_a'"),
        ({"minimum": 0.96}, "Add declared="),
        ({"declared": "variety_a", "minimum": 96}, "fraction between 0 and 1"),
        ({"model": None}, "Name a model"),
        ({"model": "nowhere"}, "no model at nowhere"),
        ({"data": "nowhere"}, "nowhere does not exist"),
        ({"data": SeedSet.from_arrays(np.ones((2, 24)))}, "24 numbered bands"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(model, known, tmp_path, options, message):
    with pytest.raises(SeedcubeError, match=message):
        seedcube.predict(**{"data": known, "model": model, "out": tmp_path / "out"} | options)
    assert not list(tmp_path.iterdir())


def test_results_and_the_model_are_not_overwritten(result, home, known):
    with pytest.raises(SeedcubeError, match="overwrite=true"):
        seedcube.predict(known, model=home / "run", out=result.out)
    with pytest.raises(SeedcubeError):
        seedcube.predict(known, model=home / "run", out=home / "run", overwrite=True)
    assert (home / "run/metrics.json").exists()


def test_a_full_disk_keeps_the_earlier_result(result, model, known, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    out = shutil.copytree(result.out, tmp_path / "out")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr("seedcube.workflows.predict.write_page", full)
        seedcube.predict(known, model=model, out=out, overwrite=True)
    assert all((out / path.name).read_bytes() == path.read_bytes() for path in result.out.iterdir())


def test_the_command_imports_no_training_library_and_a_kill_leaves_no_half_result(home, truth, model, tmp_path):
    script = """
import os, sys, seedcube.cli, seedcube.workflows.predict as predict
write_page = predict.write_page
def die(*arguments):
    write_page(*arguments)
    print(*sys.modules, flush=True)
    os._exit(9)
predict.write_page = die
seedcube.cli.main()
"""
    words = ["predict", f"model={model.name}", f"data={truth.path}", "declared=variety_a", f"out={tmp_path}"]
    killed = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)
    assert killed.returncode == 9, killed.stderr
    assert not {"torch", "lightning", "timm", "sklearn", "matplotlib", "onnx"} & set(killed.stdout.split())
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["unfinished"]
    seedcube.predict(truth.path, model=model, out=tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"predictions.csv", "lot.json", "report.html", "seedcube.json"}
