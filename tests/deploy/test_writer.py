import json
import zlib

import numpy as np
import onnx
import onnxruntime
import pytest

import seedcube
from seedcube import SeedcubeError
from seedcube.deploy.graph import Graph


def test_bare_onnx_runtime_gives_the_models_probabilities(centroids, seeds, tmp_path):
    model = centroids(seeds, {"spectra": {}})
    path = model.write(tmp_path / "model.onnx", seeds)
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    assert [(each.name, each.type, each.shape) for each in session.get_inputs()] == [
        ("spectra", "tensor(float)", ["seeds", 24])
    ]
    for rows in (slice(1), slice(None)):
        (probabilities,) = session.run(["probabilities"], {"spectra": seeds.spectra[rows]})
        np.testing.assert_allclose(probabilities, model.infer(seeds[rows])[0], atol=1e-5)
    stated = json.loads(session.get_modelmeta().custom_metadata_map["seedcube"])
    assert (stated["format"], stated["classes"]) == (1, ["variety_a", "variety_b"])
    assert stated["wavelengths"] == seeds.wavelengths.tolist()
    assert list(tmp_path.iterdir()) == [path]


def test_the_file_ends_in_its_checksum_and_holds_no_path(spectral_run, trays):
    content = (spectral_run / "model.onnx").read_bytes()
    assert int(content[-8:], 16) == zlib.crc32(content[:-8])
    for path in (trays.parent, seedcube.__path__[0], ".py"):
        assert str(path).encode() not in content


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda graph, p, x: (graph.op("Sub", 1.0, p), x), "batch size 1"),
        (lambda graph, p, x: (graph.op("Div", p, graph.op("Sub", p, p)), x), "batch size 1"),
        (lambda graph, p, x: (p, graph.op("Mul", x, 1.1)), "by .* in novelty"),
        (lambda graph, p, x: (graph.op("Min", p, graph.reduce("Mean", p, axis=0)), x), "batch size 64"),
    ],
    ids=["wrong", "not a number", "wrong embedding", "mixes the seeds of a batch"],
)
def test_a_file_that_differs_from_the_model_is_not_written(centroids, seeds, tmp_path, fault, message):
    class Faulty(centroids):
        def to_onnx(self, graph, inputs):
            return fault(graph, *super().to_onnx(graph, inputs))

    with pytest.raises(SeedcubeError, match=f"differs from the trained one.*{message}"):
        Faulty(seeds, {"spectra": {}}).write(tmp_path / "model.onnx", seeds)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("index", [[2, 3, 4], range(6), [5], [4, 3], [0, 2, 2], [-2, -1]])
def test_columns_are_those_that_numpy_takes(index):
    graph, values = Graph(), np.arange(12, dtype=np.float32).reshape(2, 6)
    x = graph.input("x", [6])
    graph.columns(x, [0, 1])
    proto = graph.build({"y": (graph.columns(x, index), [len(index)])})
    (taken,) = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"x": values})
    np.testing.assert_array_equal(taken, values[:, list(index)])


def test_an_included_model_loses_its_source_paths():
    inner, outer = Graph(), Graph()
    proto = inner.build({"y": (inner.op("Relu", inner.input("x", [2])), [2])})
    proto.graph.node[0].doc_string = "/home/someone/net.py"
    proto.graph.node[0].metadata_props.add(key="stack_trace", value="/home/someone/net.py")
    outputs = outer.include(proto, {"x": outer.input("spectra", [2])})
    assert b"someone" not in outer.build({"out": (outputs["y"], [2])}).SerializeToString()
