import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

from seedcube import SeedcubeError, SeedSet
from seedcube.deploy.metadata import with_checksum
from seedcube.deploy.runtime import ModelFile


@pytest.fixture(scope="module")
def content(spectral_run):
    return (spectral_run / "model.onnx").read_bytes()


@pytest.fixture(scope="module")
def model(content):
    return ModelFile(content)


def described(content, change):
    proto = onnx.load_from_string(content)
    stated = json.loads(proto.metadata_props[0].value)
    change(stated)
    proto.metadata_props[0].value = json.dumps(stated)
    return proto


@given(data=st.data())
def test_any_flipped_bit_is_noticed(content, data):
    damaged = bytearray(content)
    near_the_end = st.integers(len(content) - 1500, len(content) - 1)  # the description
    damaged[data.draw(st.integers(0, len(content) - 1) | near_the_end)] ^= 1 << data.draw(st.integers(0, 7))
    with pytest.raises(SeedcubeError, match=r"^copy\.onnx"):
        ModelFile(bytes(damaged), "copy.onnx")


@pytest.mark.parametrize("length", [0, 5, 1000, -500, -1])
def test_a_file_cut_short_is_called_damaged(content, length):
    with pytest.raises(SeedcubeError, match="is damaged"):
        ModelFile(content[:length])


def test_other_files_are_named_for_what_they_are(content, tmp_path):
    foreign = onnx.load_from_string(content)
    foreign.ClearField("metadata_props")
    with pytest.raises(SeedcubeError, match="ONNX file, but not a Seedcube model"):
        ModelFile(foreign.SerializeToString())
    with pytest.raises(SeedcubeError, match="not an ONNX model"):
        ModelFile(b"seed_id,400,410\n1,0.2,0.3\n")
    with pytest.raises(SeedcubeError, match="There is no model at"):
        ModelFile(tmp_path / "absent.onnx")


@pytest.mark.parametrize("seal", [bytes, with_checksum])
@pytest.mark.parametrize("opset", [18, 999])
def test_a_newer_format_asks_for_an_upgrade_even_where_it_cannot_be_run(content, seal, opset):
    proto = described(content, lambda stated: stated.update(format=2, classes="otherwise"))
    proto.opset_import[0].version = opset
    with pytest.raises(SeedcubeError, match="format 2, from a newer Seedcube"):
        ModelFile(seal(proto.SerializeToString()))


def test_fields_may_be_added_within_a_format(content, model):
    def change(stated):
        del stated["screen"], stated["precision"]
        stated["added_later"] = 1

    assert ModelFile(with_checksum(described(content, change).SerializeToString())).metadata == model.metadata


def test_batches_and_threads_do_not_change_the_result(model, seeds):
    inputs = {"spectra": np.resize(seeds.spectra, (1300, 24))}
    with ThreadPoolExecutor(3) as threads:
        alone, *others = threads.map(lambda batch: model.run(inputs, batch), [1, None, 1300])
    for scores in others:
        np.testing.assert_allclose(scores.probabilities, alone.probabilities, atol=1e-6)
        np.testing.assert_allclose(scores.novelty, alone.novelty, rtol=1e-5)


def test_a_seed_that_breaks_the_arithmetic_is_unknown(model, seeds):
    spectra = seeds.spectra[:3] * np.array([[np.nan], [np.inf], [0]], np.float32)
    assert model.unknown(model.run({"spectra": spectra})).all()


def test_a_finer_grid_gives_the_same_labels(model, seeds):
    grid = np.linspace(400, 1000, 200)
    finer = SeedSet.from_arrays(CubicSpline(seeds.wavelengths, seeds.spectra, axis=1)(grid), wavelengths=grid)
    conformed = model.conform(finer)
    assert "resampled" in conformed.notes[0]
    scores = model.score(conformed)
    np.testing.assert_allclose(scores.probabilities, model.score(seeds).probabilities, atol=0.02)
    assert model.unknown(scores).mean() < 0.1


def test_a_short_range_is_refused(model, seeds):
    short = SeedSet.from_arrays(seeds.spectra[:, :18], wavelengths=seeds.wavelengths[:18])
    with pytest.raises(SeedcubeError, match=r"lot\.csv does not fit.*870 to 1000 nm are missing"):
        model.conform(short, "lot.csv")


@pytest.mark.parametrize(("factor", "cause"), [(100, "percentages"), (4095, "raw counts"), (0.01, "another scale")])
def test_values_on_another_scale_are_refused(model, seeds, factor, cause):
    with pytest.raises(SeedcubeError, match=cause):
        model.conform(replace(seeds, spectra=seeds.spectra * factor))


def test_dark_seeds_are_judged_and_not_refused(model, seeds):
    assert model.unknown(model.score(model.conform(replace(seeds, spectra=seeds.spectra / 8)))).all()
