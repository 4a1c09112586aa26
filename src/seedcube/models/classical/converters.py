"""The ONNX forms of the preprocessing steps, on float64 (seeds, bands) tensors."""

import numpy as np

from seedcube import spectra
from seedcube.deploy.graph import Graph, Tensor
from seedcube.spectra.preprocessing import TINY, RowTransform


def write_transform(graph: Graph, step: RowTransform, x: Tensor) -> Tensor:
    match step:
        case spectra.SavitzkyGolay():
            return _filter(graph, step, x)
        case spectra.SNV():
            centred = graph.op("Sub", x, graph.reduce("Mean", x))
            deviation = graph.op("Sqrt", graph.reduce("Mean", graph.op("Mul", centred, centred)))
            return graph.op("Div", centred, graph.op("Max", deviation, TINY))
        case spectra.MSC():
            centred = graph.op("Sub", x, graph.reduce("Mean", x))
            slope = graph.op("MatMul", centred, step.slope_weights_)
            flat = graph.cast(graph.op("Less", graph.op("Abs", slope), TINY), np.float64)
            return graph.op("Add", graph.op("Div", centred, graph.op("Add", slope, flat)), step.reference_.mean())
        case spectra.MinMax():
            lifted = graph.op("Sub", x, graph.reduce("Min", x))
            return graph.op("Div", lifted, graph.op("Max", graph.reduce("Max", lifted), TINY))
        case spectra.Absorbance():
            return graph.op("Div", graph.op("Log", graph.op("Max", x, float(step.floor))), -np.log(10))
    raise TypeError(f"{type(step).__name__} has no ONNX form")


def _filter(graph: Graph, step: spectra.SavitzkyGolay, x: Tensor) -> Tensor:
    """A sum over the window's taps, which grows with the bands where the whole matrix would grow with their square."""
    bands = len(step.matrix_)
    window = min(step.window_length, bands)
    if bands <= 512:
        return graph.op("MatMul", x, step.matrix_)
    first = np.clip(np.arange(bands) - window // 2, 0, bands - window)
    taps = [
        graph.op("Mul", graph.columns(x, first + tap), step.matrix_[first + tap, np.arange(bands)])
        for tap in range(window)
    ]
    return graph.op("Sum", *taps)
