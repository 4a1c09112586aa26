"""Ways of looking at seeds. None uses labels, so each is fitted once and shared by the inner folds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct

from seedcube.deploy.graph import Graph, Tensor
from seedcube.features.inputs import Inputs

Matrix = NDArray[np.float64]
Curve = Literal["raw", "log", "snv"]
FILTER_WORDS = {
    "all": "",
    "fine": ", lightly smoothed",
    "smooth": ", smoothed",
    "broad": ", strongly smoothed",
    "slope": ", first derivative",
}
CURVE_WORDS = {"raw": "spectrum", "log": "log spectrum", "snv": "SNV spectrum"}
BLOCK_WORDS = {"quantiles": "pixel quantiles", "shape": "shape", "texture": "texture", "image": "crop"}
MOST_DIRECTIONS = 400
EXTRA_DIRECTIONS = 24
FEWEST_BANDS_TO_FILTER = 32
# float32 inputs have nothing but rounding below this share of the largest variance.
ROUNDING = 1e-14
TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Block:
    """One input, flattened: pick columns, bend them by `curve`, then project."""

    name: str
    source: str
    filter: str  # a key of FILTER_WORDS
    columns: NDArray[np.intp]
    curve: Curve
    floor: float  # the least value under the logarithm
    centre: Matrix
    basis: Matrix

    def apply(self, inputs: Inputs) -> Matrix:
        return (_bend(_flat(inputs[self.source])[:, self.columns], self.curve, self.floor) - self.centre) @ self.basis

    def to_onnx(self, graph: Graph, inputs: Mapping[str, Tensor]) -> Tensor:
        x = graph.columns(graph.op("Flatten", inputs[self.source], axis=1), self.columns)
        if self.curve == "log":
            x = graph.op("Log", graph.op("Max", x, self.floor))
        elif self.curve == "snv":
            x = graph.op("Sub", x, graph.reduce("Mean", x))
            variance = graph.reduce("Mean", graph.op("Mul", x, x))
            x = graph.op("Div", x, graph.op("Sqrt", graph.op("Add", variance, TINY**2)))
        return graph.op("MatMul", graph.op("Sub", x, self.centre), self.basis)


View = tuple[Block, ...]


def view_name(view: View) -> str:
    return " + ".join(block.name for block in view)


def spectral_blocks(spectra: NDArray[np.float32], bands: NDArray[np.intp]) -> list[Block]:
    """The spectrum as measured, as its logarithm and as SNV; each whole, smoothed and as a derivative."""
    values = spectra[:, bands].astype(np.float64)
    floor = 0.02 * float(np.median(np.abs(values)))
    curves: list[Curve] = ["log", "raw"] if (values > floor).mean() > 0.99 and floor > 0 else ["raw"]
    if len(bands) >= 4:
        curves.append("snv")
    kinds = _filters(*values.shape) if len(bands) >= FEWEST_BANDS_TO_FILTER else {"all": None}
    blocks = []
    for curve in curves:
        bent = _bend(values, curve, floor)
        centre = bent.mean(axis=0)
        for kind, matrix in kinds.items():
            if curve == "raw" and "log" in curves and kind != "all":
                continue  # too like the logarithm's to be worth the time
            basis = _principal_axes(bent - centre if matrix is None else (bent - centre) @ matrix, MOST_DIRECTIONS)
            basis = basis if matrix is None else matrix @ basis
            blocks.append(
                Block(CURVE_WORDS[curve] + FILTER_WORDS[kind], "spectra", kind, bands, curve, floor, centre, basis)
            )
    return blocks


def extra_block(source: str, values: NDArray[np.float32], bands: NDArray[np.intp]) -> Block:
    """The leading principal components of an input other than the spectrum."""
    columns = np.arange(values[0].size)
    if source == "quantiles":
        columns = columns.reshape(values.shape[1:])[:, bands].ravel()
    curve: Curve = "log" if source == "shape" else "raw"
    bent = _bend(_flat(values)[:, columns], curve, 1e-3)
    centre = bent.mean(axis=0)
    # Shape and texture mix units; quantiles and crops are reflectance throughout.
    scale = np.maximum(bent.std(axis=0), 1e-6) if source in ("shape", "texture") else np.ones(len(columns))
    basis = _principal_axes((bent - centre) / scale, EXTRA_DIRECTIONS) / scale[:, None]
    return Block(BLOCK_WORDS[source], source, "all", columns, curve, 1e-3, centre, basis)


def _flat(values: NDArray[np.float32]) -> NDArray[np.float32]:
    return values.reshape(len(values), -1)


def _bend(values: NDArray[np.floating], curve: Curve, floor: float) -> Matrix:
    x = values.astype(np.float64)
    if curve == "log":
        return np.log(np.maximum(x, floor))
    if curve == "snv":
        x -= x.mean(axis=1, keepdims=True)
        x /= np.sqrt((x * x).mean(axis=1, keepdims=True) + TINY**2)
    return x


def _filters(seeds: int, bands: int) -> dict[str, Matrix | None]:
    """(bands, cosines) matrices. Whitening would undo a soft filter, so smoothing drops the fast cosines outright."""
    cosines = dct(np.eye(bands), norm="ortho", axis=0).T
    smooth = min(max(bands // 4, 12), MOST_DIRECTIONS // 2)
    speed = np.arange(2 * smooth) / smooth
    return {
        "all": None if min(seeds, bands) <= MOST_DIRECTIONS else cosines[:, :MOST_DIRECTIONS],
        "fine": cosines[:, : 2 * smooth],
        "smooth": cosines[:, :smooth],
        "broad": cosines[:, : smooth // 2],
        "slope": cosines[:, : len(speed)] * speed * np.exp(-(speed**2)),
    }


def _principal_axes(centred: Matrix, most: int) -> Matrix:
    """The leading axes that hold any variance, scaled so that the projected seeds have a total variance of one."""
    rows, columns = centred.shape
    span = None
    if columns > max(MOST_DIRECTIONS, 10 * most) and rows > 2 * most:
        # Far more columns than axes wanted: a seeded sketch of the rows spans the leading ones.
        sketch = np.random.default_rng(0).normal(size=(2 * most, rows)) @ centred
        span = np.linalg.qr(centred.T @ (centred @ sketch.T))[0]
    elif columns > rows:
        span = np.linalg.qr(centred.T)[0]
    reduced = centred if span is None else centred @ span
    variances, axes = np.linalg.eigh(reduced.T @ reduced / len(reduced))
    count = int(np.clip((variances > ROUNDING * variances[-1]).sum(), 1, most))
    axes = axes[:, ::-1][:, :count] / np.sqrt(max(variances[-count:].sum(), TINY**2))
    return axes if span is None else span @ axes
