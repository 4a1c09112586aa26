"""A torch module as an ONNX graph."""

import contextlib
import io
import logging
import warnings
from collections.abc import Sequence

import onnx
import torch
from torch import Tensor, nn

from seedcube.deploy.graph import BATCH, OPSETS


def export(module: nn.Module, example: Tensor, outputs: Sequence[str]) -> onnx.ModelProto:
    """A module of one input, named "x", for any number of seeds."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    shared = {"input_names": ["x"], "output_names": list(outputs), "opset_version": OPSETS[""], "verbose": False}
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        # Tracing takes half a second where torch.export takes as long as the training, but it knows fewer operators.
        with contextlib.suppress(RuntimeError, TypeError, ValueError), io.BytesIO() as file:
            torch.onnx.export(module.eval(), (example,), file, dynamo=False, dynamic_axes={"x": {0: BATCH}}, **shared)
            return onnx.load_from_string(file.getvalue())
        shapes = ({0: torch.export.Dim(BATCH)},)
        program = torch.onnx.export(module.eval(), (example,), dynamic_shapes=shapes, external_data=False, **shared)
    return program.model_proto
