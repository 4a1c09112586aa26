import json
import logging
import shutil
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.tools.mobile_helpers.usability_checker import analyze_model

import seedcube
from seedcube import SeedcubeError, SeedSet
from seedcube.deploy import mobile
from seedcube.deploy.graph import Graph
from seedcube.deploy.mobile_graph import fix_shapes, pool_reductions
from seedcube.workflows.runs import Run


def assert_runs_as_stated(result):
    """In bare ONNX Runtime, with fixed shapes, the samples get the labels that export.json lists."""
    onnx.checker.check_model(result.model_file)
    session = onnxruntime.InferenceSession(result.model_file)
    assert all(type(side) is int for each in session.get_inputs() + session.get_outputs() for side in each.shape)
    classes = json.loads(session.get_modelmeta().custom_metadata_map["seedcube"])["classes"]
    samples = {path.stem: np.load(path) for path in (result.out / "samples").iterdir()}
    stated = json.loads((result.out / "export.json").read_text())
    for row, label in enumerate(stated["samples"]):
        (shares,) = session.run(["probabilities"], {name: values[[row]] for name, values in samples.items()})
        assert classes[shares.argmax()] == label
    assert len(set(stated["samples"])) > 1
    assert stated["after"]["bytes"] == result.model_file.stat().st_size
    assert stated["after"]["accuracy"] >= stated["before"]["accuracy"] - 0.01


def test_a_spectral_model_keeps_its_results(spectral_run, seeds, tmp_path):
    result = seedcube.export(spectral_run, target="mobile", out=tmp_path / "out")
    assert_runs_as_stated(result)
    assert analyze_model(result.model_file, logger=logging.getLogger(__name__))
    assert result.mobile.before.accuracy == Run(spectral_run).metrics["test"]["accuracy"]
    phone, full = (seedcube.load_model(each)(seeds) for each in (result.out, spectral_run))
    assert phone["predicted"].equals(full["predicted"])
    np.testing.assert_allclose(phone["novelty"], full["novelty"], rtol=0.03, atol=0.01)
    assert all(word in result.summary() for word in ("Before", "After", "MB", "ms", "spectra [1, 24]"))


@pytest.mark.parametrize("name", ["auto", "rf", "knn"])
def test_float64_and_trees_get_fixed_shapes_too(name, trays, tmp_path):
    run = seedcube.train(trays, model=name, budget=2, out=tmp_path / "run").out
    assert_runs_as_stated(seedcube.export(run, out=tmp_path / "out"))


@pytest.fixture(scope="module")
def fine_differences():
    """Classes that differ by a ten-thousandth of what varies within them, so that rounded weights lose them."""
    random, labels = np.random.default_rng(0), np.arange(400) % 4
    common = random.normal(size=(400, 5)) @ random.normal(0, 0.05, (5, 150))
    spectra = 0.5 + common + random.normal(0, 1e-5, (400, 150)) + random.normal(0, 1e-5, (4, 150))[labels]
    return SeedSet.from_arrays(spectra, labels, np.arange(400.0, 550))


def test_int8_is_refused_for_a_model_of_fine_differences(fine_differences, tmp_path):
    run = seedcube.train(fine_differences, model="lda", out=tmp_path / "run").out
    with pytest.raises(SeedcubeError, match=r"accuracy falls from 100\.0%.*Try precision=float16"):
        seedcube.export(run, precision="int8", data=fine_differences, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_float16_keeps_the_confidence_of_auto_on_barley(real_data, tmp_path):
    barley = seedcube.load_seeds(real_data / "tables/Barley.data.csv")
    barley = barley[np.isin(barley.labels, np.unique(barley.labels)[:6])]
    run = seedcube.train(barley, out=tmp_path / "run").out
    result = seedcube.export(run, precision="fp16", data=barley, out=tmp_path / "out")
    assert result.mobile.after.bytes < result.mobile.before.bytes
    small, full = (seedcube.load_model(each)(barley)["confidence"] for each in (result.out, run))
    assert (small - full).abs().mean() < 0.05


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(lambda shares: shares[:, ::-1], "accuracy falls"), (lambda shares: 0.45 + shares / 10, "confidences move")],
)
def test_a_form_that_loses_too_much_is_refused(spectral_run, tmp_path, monkeypatch, spoil, cause):
    score = mobile.ModelFile.score_unscreened

    def spoilt(self, seeds):
        scores = score(self, seeds)
        return scores._replace(probabilities=spoil(scores.probabilities)) if self.is_fixed else scores

    monkeypatch.setattr(mobile.ModelFile, "score_unscreened", spoilt)
    with pytest.raises(SeedcubeError, match=f"{cause}.*nothing was written"):
        seedcube.export(spectral_run, out=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_mobilenet_in_int8_is_under_3_mb_and_passes_the_checker(trays, new_seeds, tmp_path):
    options = {"model.pretrained": False, "model.size": 32, "model.map_size": 1, "model.callbacks": []}
    run = seedcube.train(trays, model="mobilenet_v2", trainer={"max_epochs": 12}, out=tmp_path / "run", **options)
    result = seedcube.export(run.out, precision="int8", out=tmp_path / "out")
    assert_runs_as_stated(result)
    assert result.mobile.after.bytes < 3e6 < result.mobile.before.bytes
    assert result.mobile.after.accuracy > 0.8
    assert analyze_model(result.model_file, logger=logging.getLogger(__name__))
    assert seedcube.__path__[0].encode() not in run.model_file.read_bytes()
    for model in (run.out, result.out):
        called = seedcube.load_model(model)(new_seeds(2, counts=(8, 8), stones=4))
        assert called["unknown"][called["label"] == "stone"].all()


@pytest.mark.parametrize("kind", ["Sum", "SumSquare", "Min", "Max"])
@pytest.mark.parametrize(("axis", "keepdims"), [(1, True), (-1, False)])
def test_pooling_gives_what_the_reduction_gave(kind, axis, keepdims):
    values = np.random.default_rng(0).normal(size=(1, 3, 5)).astype(np.float32)
    expected = getattr(np, kind[:3].lower())(values ** (1 + (kind == "SumSquare")), axis, keepdims=keepdims)
    graph = Graph()
    reduced = graph.reduce(kind, graph.input("x", [3, 5]), axis, keepdims)
    pooled = pool_reductions(fix_shapes(graph.build({"y": (reduced, expected.shape[1:])})))
    assert f"Reduce{kind}" not in [node.op_type for node in pooled.graph.node]
    (actual,) = onnxruntime.InferenceSession(pooled.SerializeToString()).run(None, {"x": values})
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "mobil"}, "Did you mean 'mobile'"),
        ({"precision": "int4"}, "no precision 'int4'"),
        ({"precision": "int8"}, "no large weights"),
        ({"run": None}, "Name a run"),
    ],
)
def test_mistakes_get_a_message(spectral_run, tmp_path, options, message):
    with pytest.raises(SeedcubeError, match=message):
        seedcube.export(**{"run": spectral_run, "out": tmp_path / "out"} | options)
    assert not list(tmp_path.iterdir())


def test_an_export_never_replaces_the_runs_own_model(spectral_run, tmp_path):
    run = shutil.copytree(spectral_run, tmp_path / "run")
    with pytest.raises(SeedcubeError):
        seedcube.export(run, out=run, overwrite=True)
    seedcube.export(run, out=run / "mobile")
    with pytest.raises(SeedcubeError, match="overwrite=true"):
        seedcube.export(run, out=run / "mobile")
    assert (run / "model.onnx").read_bytes() == (spectral_run / "model.onnx").read_bytes()


def test_a_full_temporary_folder_gets_a_message():
    resource = pytest.importorskip("resource")
    graph, limits = Graph(), resource.getrlimit(resource.RLIMIT_FSIZE)
    proto = graph.build({"y": (graph.op("MatMul", graph.input("x", [2000]), np.ones((2000, 2000), "f4")), [2000])})
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000_000, limits[1]))
    try:
        with pytest.raises(SeedcubeError, match="Free some space"):
            fix_shapes(proto)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_damaged_run_or_changed_data_is_named(spectral_run, seeds, tmp_path):
    run = shutil.copytree(spectral_run, tmp_path / "run")
    with pytest.raises(SeedcubeError, match="has changed"):
        seedcube.export(run, data=replace(seeds[3:], trays={}), out=tmp_path / "out")
    (run / "evaluated.onnx").write_bytes(b"")
    with pytest.raises(SeedcubeError, match=r"evaluated\.onnx is damaged"):
        seedcube.export(run, out=tmp_path / "out")
