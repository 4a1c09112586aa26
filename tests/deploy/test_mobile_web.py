import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

import seedcube
from seedcube.seeds.crops import crop_recipe, make_crops
from seedcube.seeds.resampling import resample

EXAMPLE = Path(__file__).parents[2] / "examples/mobile-web"
pytestmark = pytest.mark.skipif(not (EXAMPLE / "node_modules").is_dir(), reason="run npm install in the example")


@pytest.fixture
def page(browser):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=EXAMPLE)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = browser.new_page(viewport={"width": 375, "height": 667}, is_mobile=True, has_touch=True)
        page.set_default_timeout(180_000)
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        yield page
        server.shutdown()


def choose(page, field, path):
    """The labels that the page then shows, or its complaint."""
    page.set_input_files(f"#{field}", path)
    page.wait_for_selector(f"{'#seeds:enabled' if field == 'model' else 'li'}, #problem:not(:empty)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    return page.inner_text("#problem") or page.locator("li strong").all_inner_texts()


def labels(model, **inputs):
    scores = model.run(inputs)
    return np.where(model.unknown(scores), "Unknown", model.classes[scores.probabilities.argmax(axis=1)]).tolist()


def test_spectra_get_pythons_labels(page, spectral_run, new_seeds, tmp_path):
    exported = seedcube.export(spectral_run, out=tmp_path / "mobile").model_file
    lot = new_seeds(1, counts=(8, 8), stones=4)
    table = pd.DataFrame(lot.spectra, pd.Index(lot.table.seed_id, name="seed, named"), lot.wavelengths.round(3))
    table.to_csv(tmp_path / "commas.csv")
    table.iloc[:, ::-1].to_csv(
        tmp_path / "excel.csv", sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n"
    )
    np.save(tmp_path / "spectra.npy", np.ascontiguousarray(lot.spectra))
    for path in (exported, spectral_run / "model.onnx"):
        expected = labels(seedcube.load_model(path), spectra=lot.spectra)
        assert set(expected) == {"variety_a", "variety_b", "Unknown"}
        assert not choose(page, "model", path)
        for name in ("commas.csv", "excel.csv", "spectra.npy"):
            assert choose(page, "seeds", tmp_path / name) == expected

    (100 * table).to_csv(tmp_path / "percent.csv")
    assert "trained on values near" in choose(page, "seeds", tmp_path / "percent.csv")
    table.iloc[:, :20].to_csv(tmp_path / "short.csv")
    assert "no column headed" in choose(page, "seeds", tmp_path / "short.csv")
    damaged = bytearray(exported.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    (tmp_path / "damaged.onnx").write_bytes(damaged)
    assert "damaged" in choose(page, "model", tmp_path / "damaged.onnx")
    assert "not a Seedcube model" in choose(page, "model", tmp_path / "short.csv")


def test_crops_get_pythons_labels_and_names_stay_text(page, centroids, seeds, tmp_path):
    three = resample(seeds, seeds.wavelengths[[6, 12, 18]], "nm")
    photos = replace(three, wavelengths=np.array([1.0, 2, 3]), unit="band", source="photo")
    photos = photos.with_columns(label=np.char.add("<b>甲</b>", photos.labels))
    recipe = crop_recipe(photos, [0, 1, 2], 16)
    path = centroids(photos, {"image": recipe}).write(tmp_path / "model.onnx", photos)
    pictures = np.rint(255 * make_crops(photos[::10], recipe)).astype(np.uint8)
    crops = pictures / np.float32(255)
    expected = labels(seedcube.load_model(path), image=crops)
    assert {"<b>甲</b>variety_a", "<b>甲</b>variety_b"} <= set(expected)
    assert not choose(page, "model", path)
    np.save(tmp_path / "crops.npy", crops)
    assert choose(page, "seeds", tmp_path / "crops.npy") == expected
    for row in (0, -1):
        cv2.imwrite(tmp_path / f"{row}.png", pictures[row, ::-1].transpose(1, 2, 0))
        assert choose(page, "seeds", tmp_path / f"{row}.png") == [expected[row]]
