"""Smaller weights: float16, int8, or int8 for the convolutions' activations too."""

import copy
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static

from seedcube.deploy.mobile_graph import with_shapes
from seedcube.deploy.writer import prune
from seedcube.features.inputs import Inputs

LEAST_VALUES = 256  # smaller weights are not worth their error
CALIBRATION_SEEDS = 128


def weight_names(proto: onnx.ModelProto) -> set[str]:
    """The weights that may be rounded: the classifier's, not the novelty score's.

    Where a network has float32 weights, its float64 ones are preprocessing that needs its precision.
    """
    graph = copy.deepcopy(proto.graph)
    del graph.output[1:]
    prune(graph)
    used = {node.input[1] for node in graph.node if node.op_type in ("Conv", "Gemm", "MatMul")}
    large = [each for each in graph.initializer if each.name in used and np.prod(each.dims) >= LEAST_VALUES]
    return {each.name for each in large if each.data_type == TensorProto.FLOAT} or {each.name for each in large}


def round_weights(proto: onnx.ModelProto, names: set[str], precision: str) -> onnx.ModelProto:
    """Store these weights in `precision`, and widen them when the model loads; its arithmetic stays as it is."""
    result = copy.deepcopy(proto)
    graph, widening = result.graph, []
    transposed = {n.input[1] for n in graph.node if any(a.name == "transB" and a.i for a in n.attribute)}
    for constant in list(graph.initializer):
        name, kind, values = constant.name, constant.data_type, numpy_helper.to_array(constant)
        if kind not in (TensorProto.FLOAT, TensorProto.DOUBLE) or values.size < LEAST_VALUES:
            continue
        source = f"{name}_stored"
        if name in names and precision != "full":
            # Each output channel is scaled to fill the type's range.
            outputs = 0 if values.ndim > 2 or name in transposed else values.ndim - 1
            others = tuple(axis for axis in range(values.ndim) if axis != outputs)
            scale = np.maximum(np.abs(values).max(axis=others, keepdims=True) / 127, 1e-30).astype(values.dtype)
            stored = (np.rint(values / scale) if precision == "int8" else values / scale).astype(precision)
            graph.initializer.append(numpy_helper.from_array(scale, f"{name}_scale"))
            widening += [
                helper.make_node("Cast", [source], [f"{name}_wide"], to=kind),
                helper.make_node("Mul", [f"{name}_wide", f"{name}_scale"], [name]),
            ]
        elif kind == TensorProto.DOUBLE and ((stored := values.astype(np.float32)) == values).all():
            widening.append(helper.make_node("Cast", [source], [name], to=kind))  # as it was before constants folded
        else:
            continue
        constant.CopyFrom(numpy_helper.from_array(stored, source))
    nodes = [*widening, *map(copy.deepcopy, graph.node)]
    graph.ClearField("node")
    graph.node.extend(nodes)
    return with_shapes(result)


class _Calibration(CalibrationDataReader):
    def __init__(self, inputs: Inputs) -> None:
        count = len(next(iter(inputs.values())))
        rows = range(0, count, count // CALIBRATION_SEEDS + 1)
        self._feeds: Iterator[Inputs] = ({name: each[row : row + 1] for name, each in inputs.items()} for row in rows)

    def get_next(self) -> Inputs | None:
        return next(self._feeds, None)


def quantise_convolutions(proto: onnx.ModelProto, inputs: Inputs) -> onnx.ModelProto:
    """Run the convolutions in int8, over the ranges that these training inputs give."""
    named = copy.deepcopy(proto)
    for number, node in enumerate(named.graph.node):
        node.name = f"n{number}"
    convolutions = [at for at, node in enumerate(named.graph.node) if node.op_type == "Conv"]
    body = named.graph.node[convolutions[0] : convolutions[-1] + 2]
    logging.disable(logging.WARNING)  # the quantiser advises, on the root logger, steps that were already taken
    try:
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder) / "float.onnx", Path(folder) / "int8.onnx"
            onnx.save(named, source)
            quantize_static(
                source,
                target,
                _Calibration(inputs),
                quant_format=QuantFormat.QDQ,
                per_channel=True,
                activation_type=QuantType.QUInt8,
                weight_type=QuantType.QInt8,
                op_types_to_quantize=["Conv", "Add", "Relu", "Clip"],
                nodes_to_quantize=[node.name for node in body],
            )
            return with_shapes(onnx.load(target))
    finally:
        logging.disable(logging.NOTSET)
