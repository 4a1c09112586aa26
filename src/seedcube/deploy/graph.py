"""A small builder of ONNX graphs, in which models write their preprocessing and their arithmetic."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import TensorProto, compose, helper, numpy_helper

OPSETS = {"": 18, "ai.onnx.ml": 3}
IR_VERSION = 9
BATCH = "seeds"
Tensor = str


class Graph:
    """Tensors are known by name. Any other operand becomes a constant of its numpy type; a Python float is float64."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._columns: dict[object, Tensor] = {}

    def input(self, name: str, shape: Sequence[int]) -> Tensor:
        """Declare a float32 input of this shape a seed."""
        self._inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [BATCH, *shape]))
        return name

    def constant(self, value: ArrayLike) -> Tensor:
        array = np.asarray(value)
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def ops(self, kind: str, count: int, *operands: Tensor | ArrayLike, **attributes: Any) -> list[Tensor]:
        """Add a node that has `count` outputs."""
        names = [operand if isinstance(operand, str) else self.constant(operand) for operand in operands]
        outputs = [f"t{len(self._nodes)}_{index}" for index in range(count)]
        self._nodes.append(helper.make_node(kind, names, outputs, **attributes))
        return outputs

    def op(self, kind: str, *operands: Tensor | ArrayLike, **attributes: Any) -> Tensor:
        return self.ops(kind, 1, *operands, **attributes)[0]

    def cast(self, x: Tensor, dtype: DTypeLike) -> Tensor:
        return self.op("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def columns(self, x: Tensor, index: ArrayLike) -> Tensor:
        """These positions of the last axis, as float64."""
        places = np.asarray(index, dtype=np.int64)
        key = (x, places.shape, places.tobytes())
        if key not in self._columns:  # a classifier and its novelty score mostly ask for the same
            # Gather copies value by value, and Core ML lacks it.
            if places.ndim == 1 and len(places) and places[0] >= 0 and (np.diff(places) == 1).all():
                taken = self.op("Slice", x, places[:1], places[-1:] + 1, np.array([-1], np.int64))
            else:
                taken = self.op("Gather", x, places, axis=-1)
            self._columns[key] = self.cast(taken, np.float64)
        return self._columns[key]

    def affine(self, x: Tensor, weight: ArrayLike, bias: ArrayLike) -> Tensor:
        """x @ weight + bias, in float64."""
        return self.op("Add", self.op("MatMul", x, np.asarray(weight, np.float64)), np.asarray(bias, np.float64))

    def reduce(self, kind: str, x: Tensor, axis: int = -1, keepdims: bool = True) -> Tensor:
        """`kind` is Sum, Mean, Min, Max or SumSquare."""
        return self.op(f"Reduce{kind}", x, np.array([axis], dtype=np.int64), keepdims=int(keepdims))

    def squared_distances(self, x: Tensor, points: ArrayLike) -> Tensor:
        """(seeds, points) squared Euclidean distances from float64 rows to fixed (points, features)."""
        fixed = np.asarray(points, np.float64)
        cross = self.affine(x, -2 * fixed.T, (fixed**2).sum(axis=1))
        return self.op("Max", self.op("Add", cross, self.reduce("SumSquare", x)), 0.0)

    def include(self, model: onnx.ModelProto, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Splice in a whole model, such as torch's export, and return its outputs under their own names."""
        prefix = f"m{len(self._nodes)}_"
        inner = compose.add_prefix(model, prefix).graph
        self._nodes.extend(helper.make_node("Identity", [source], [prefix + name]) for name, source in inputs.items())
        for node in inner.node:
            # Exporters record the source file of each node here.
            node.ClearField("metadata_props")
            node.ClearField("doc_string")
        self._nodes.extend(inner.node)
        self._constants.extend(inner.initializer)
        return {output.name: prefix + output.name for output in model.graph.output}

    def build(self, outputs: Mapping[str, tuple[Tensor, Sequence[int]]]) -> onnx.ModelProto:
        """Finish the model. Each output is a tensor and its shape a seed, and is given as float32."""
        casts = [helper.make_node("Cast", [x], [name], to=TensorProto.FLOAT) for name, (x, _) in outputs.items()]
        declared = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, [BATCH, *shape])
            for name, (_, shape) in outputs.items()
        ]
        graph = helper.make_graph([*self._nodes, *casts], "seedcube", self._inputs, declared, self._constants)
        domains = sorted({node.domain for node in graph.node})
        opsets = [helper.make_opsetid(domain, OPSETS[domain]) for domain in domains]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="seedcube")
