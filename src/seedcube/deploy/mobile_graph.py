"""A model's graph reshaped for phones: one seed a call, in operators that their accelerators take."""

import copy
import logging
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidProtobuf
from onnxruntime.tools.mobile_helpers import usability_checker
from onnxruntime.tools.onnx_model_utils import make_dim_param_fixed

from seedcube.deploy.graph import BATCH, IR_VERSION, OPSETS
from seedcube.errors import SeedcubeError

REDUCTIONS = ("ReduceSum", "ReduceSumSquare", "ReduceMax", "ReduceMin")
ACCELERATORS = {"NNAPI": None, "Core ML": "coreml_supported_mlprogram_ops.md"}


def fix_shapes(proto: onnx.ModelProto) -> onnx.ModelProto:
    """A batch of one, with all that then becomes constant folded away."""
    fixed = copy.deepcopy(proto)
    make_dim_param_fixed(fixed.graph, BATCH, 1)
    return simplify(fixed)


def simplify(proto: onnx.ModelProto) -> onnx.ModelProto:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC  # standard operators only
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder) / "model.onnx")
        try:
            onnxruntime.InferenceSession(proto.SerializeToString(), options, providers=["CPUExecutionProvider"])
        except InvalidProtobuf as error:  # its word for a write that failed
            raise SeedcubeError(f"A working copy of the model does not fit in {folder}. Free some space.") from error
        return with_shapes(onnx.load(options.optimized_model_filepath))


def with_shapes(proto: onnx.ModelProto) -> onnx.ModelProto:
    """The graph with every tensor's shape inferred afresh, and only the operator sets that it uses."""
    proto.graph.ClearField("value_info")
    opsets = [helper.make_opsetid(domain, OPSETS[domain]) for domain in sorted({n.domain for n in proto.graph.node})]
    bare = helper.make_model(proto.graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="seedcube")
    return onnx.shape_inference.infer_shapes(bare, data_prop=True)


def has_float64(proto: onnx.ModelProto) -> bool:
    return any(value.type.tensor_type.elem_type == TensorProto.DOUBLE for value in proto.graph.value_info)


def to_float32(proto: onnx.ModelProto) -> onnx.ModelProto | None:
    """The same arithmetic in float32; None where a loop or a tree holds types of its own."""
    narrow = copy.deepcopy(proto)
    for node in narrow.graph.node:
        if node.domain or any(attribute.HasField("g") or attribute.HasField("t") for attribute in node.attribute):
            return None
        for attribute in node.attribute:
            if node.op_type == "Cast" and attribute.name == "to" and attribute.i == TensorProto.DOUBLE:
                attribute.i = TensorProto.FLOAT
    for constant in narrow.graph.initializer:
        if constant.data_type == TensorProto.DOUBLE:
            with np.errstate(over="ignore"):
                values = numpy_helper.to_array(constant).astype(np.float32)
            constant.CopyFrom(numpy_helper.from_array(values, constant.name))
    return simplify(with_shapes(narrow))


def pool_reductions(proto: onnx.ModelProto) -> onnx.ModelProto:
    """Rewrite sums as means, and extremes as pooling. One operator that NNAPI lacks would cut the graph in two."""
    result = copy.deepcopy(proto)
    graph = result.graph
    types = {value.name: value.type.tensor_type for value in [*graph.value_info, *graph.input, *graph.output]}
    constants = {constant.name: constant for constant in graph.initializer}
    nodes: list[onnx.NodeProto] = []

    def op(kind: str, *operands: Any, **attributes: Any) -> str:
        name = f"pooled{len(nodes)}"
        names = [each if isinstance(each, str) else f"{name}_{at}" for at, each in enumerate(operands)]
        fresh = [(each, own) for each, own in zip(operands, names, strict=True) if not isinstance(each, str)]
        graph.initializer.extend(numpy_helper.from_array(np.asarray(each), own) for each, own in fresh)
        nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    for node in proto.graph.node:
        known = (
            node.op_type in REDUCTIONS and node.input[-1] in constants and {node.input[0], node.output[0]} <= {*types}
        )
        shape = [dim.dim_value for dim in types[node.input[0]].shape.dim] if known else []
        axes = numpy_helper.to_array(constants[node.input[-1]]).tolist() if known else []
        if not shape or not all(shape) or len(axes) != 1 or types[node.input[0]].elem_type not in (1, 11):
            nodes.append(copy.deepcopy(node))
            continue
        x, kind, axis = node.input[0], types[node.input[0]].elem_type, axes[0] % len(shape)
        if "Sum" in node.op_type:
            x = op("Mul", x, x) if node.op_type == "ReduceSumSquare" else x
            x = op(
                "Mul",
                op("ReduceMean", x, np.array([axis])),
                np.array(shape[axis], helper.tensor_dtype_to_np_dtype(kind)),
            )
        else:
            sign = np.float32(1 if node.op_type == "ReduceMax" else -1)
            planes = np.array([1, np.prod(shape[:axis]), shape[axis], np.prod(shape[axis + 1 :])], np.int64)
            x = op("Reshape", op("Mul", op("Cast", x, to=TensorProto.FLOAT), sign), planes)
            x = op("Cast", op("Mul", op("MaxPool", x, kernel_shape=[shape[axis], 1]), sign), to=kind)
        op("Reshape", x, np.array([dim.dim_value for dim in types[node.output[0]].shape.dim], np.int64))
        nodes[-1].output[0] = node.output[0]
    graph.ClearField("node")
    graph.node.extend(nodes)
    return simplify(with_shapes(result))


def check_for_phones(content: bytes) -> dict[str, str]:
    """What ONNX Runtime's mobile checker says of each accelerator: yes, maybe or no."""
    proto = simplify(onnx.load_from_string(content))  # as the checker's own command does
    dynamic, _ = usability_checker.check_shapes(proto.graph, logging.getLogger(__name__))
    assert not dynamic, "fix_shapes leaves no dynamic input"
    partitions = {
        name: usability_checker.check_coreml_partitions(proto, True, operators)
        if operators
        else usability_checker.check_nnapi_partitions(proto, True)
        for name, operators in ACCELERATORS.items()
    }
    return {name: each.suitability().name.lower() for name, each in partitions.items()}
