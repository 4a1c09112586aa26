"""Figures of preprocessing, wavelength selection and swarm searches."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from seedcube.errors import listing
from seedcube.reports.drawing import AXIS_TITLES, canvas
from seedcube.reports.page import Picture

Values = NDArray[Any]
MARK = "#c2570c"
MOST_NAMED_CLASSES = 10


class Axis(NamedTuple):
    values: Values
    unit: str

    @property
    def title(self) -> str:
        return AXIS_TITLES[self.unit]

    def names(self, chosen: Values) -> str:
        return listing((f"{value:.5g}" for value in self.values[chosen]), 40)


def before_and_after(axis: Axis, before: Values, after: Values, labels: Values) -> Picture:
    with canvas(8, 3.1) as sheet:
        for axes, values, title in zip(sheet.figure.subplots(1, 2), (before, after), ("Before", "After"), strict=True):
            for name, colour in _colours(labels).items():
                axes.plot(axis.values, values[labels == name].mean(axis=0), color=colour, linewidth=1)
            axes.set(title=title, xlabel=axis.title)
        _legend(sheet.figure, axes.lines, labels)
        return sheet.picture("Each class's mean spectrum, before and after preprocessing.")


def principal_components(axis: Axis, scores: Values, loadings: Values, shares: Values, labels: Values) -> Picture:
    titles = [f"PC{index + 1} ({share:.1%})" for index, share in enumerate(shares)]
    second = min(1, len(titles) - 1)
    with canvas(8, 3.3) as sheet:
        left, right = sheet.figure.subplots(1, 2)
        for name, colour in _colours(labels).items():
            left.plot(*scores[labels == name][:, [0, second]].T, ".", color=colour, markersize=4, rasterized=True)
        left.set(title="Scores", xlabel=titles[0], ylabel=titles[second])
        _loadings(right, axis, loadings)
        _legend(sheet.figure, left.lines, labels)
        return sheet.picture("Principal components of the preprocessed spectra, with their shares of the variance.")


def loading_peaks(axis: Axis, loadings: Values, chosen: Values) -> Picture:
    with canvas(6.4, 2.8) as sheet:
        axes = sheet.figure.subplots()
        _loadings(axes, axis, loadings)
        for wavelength in axis.values[chosen]:
            axes.axvline(wavelength, color=MARK, linewidth=0.7, alpha=0.6)
        return sheet.picture(f"Peaks and troughs of the PCA loadings: {axis.names(chosen)}.")


def spa(axis: Axis, mean: Values, chosen: Values, errors: Values, offered: int) -> Picture:
    with canvas(8, 2.9) as sheet:
        left, right = sheet.figure.subplots(1, 2)
        left.plot(np.arange(1, len(errors) + 1), errors)
        left.axvline(len(chosen), color=MARK, linewidth=1)
        left.set(xlabel="Bands in the chain", ylabel="Least validation RMSE")
        left.xaxis.set_major_locator(MaxNLocator(integer=True))
        _marked(right, axis, mean, chosen)
        among = f"{offered} bands" if offered == len(mean) else f"the {offered} bands chosen before it"
        return sheet.picture(f"SPA kept {len(chosen)} (the line) of {among}: {axis.names(chosen)}.")


def bands(axis: Axis, mean: Values, chosen: Values, what: str) -> Picture:
    with canvas(6.4, 2.4) as sheet:
        _marked(sheet.figure.subplots(), axis, mean, chosen)
        return sheet.picture(f"{what}: {axis.names(chosen)}.")


def cars(counts: Values, errors: Values, coefficients: Values, best: int) -> Picture:
    runs = np.arange(1, len(counts) + 1)
    # Only the paths that grow large can be told apart.
    paths = coefficients.T[np.argsort(-coefficients.sum(axis=0))[:60]]
    with canvas(8.4, 2.7) as sheet:
        panels = sheet.figure.subplots(1, 3)
        panels[0].plot(runs, counts)
        panels[1].plot(runs, errors)
        lines = [np.column_stack([runs, path]) for path in paths]
        panels[2].add_collection(LineCollection(lines, colors=colormaps["tab10"].colors, linewidths=0.6))
        panels[2].autoscale_view()
        for axes, title in zip(panels, ("Bands kept", "RMSECV", "Size of coefficient"), strict=True):
            axes.axvline(best + 1, color=MARK, linewidth=1)
            axes.set(xlabel="Run", ylabel=title)
        return sheet.picture(f"CARS kept the {counts[best]} bands of run {best + 1}, which has the least error.")


def curves(caption: str, lines: Sequence[tuple[str, str, Sequence[float]]]) -> Picture:
    """Side by side, each after the titles of its two axes."""
    with canvas(4.2 * len(lines), 2.7) as sheet:
        panels = sheet.figure.subplots(1, len(lines), squeeze=False)[0]
        for axes, (step, name, values) in zip(panels, lines, strict=True):
            axes.plot(values)
            axes.set(xlabel=step, ylabel=name)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        return sheet.picture(caption)


def frequencies(axis: Axis, shares: Mapping[str, Values], fits: int) -> Picture:
    with canvas(8, 1.1 + 0.3 * len(shares)) as sheet:
        axes = sheet.figure.subplots()
        rows = np.arange(len(shares))
        edges = np.interp(np.arange(len(axis.values) + 1) - 0.5, np.arange(len(axis.values)), axis.values)
        grid = (edges, np.arange(len(shares) + 1) - 0.5, list(shares.values()))
        mesh = axes.pcolormesh(*grid, cmap="Oranges", vmin=0, vmax=1, rasterized=True)
        axes.set(xlabel=axis.title, yticks=rows, yticklabels=list(shares), ylim=(len(shares) - 0.5, -0.5))
        sheet.figure.colorbar(mesh, aspect=3 * len(shares) + 4, ticks=[0, 0.5, 1], format="{x:.0%}")
        return sheet.picture(f"How often each band was chosen, over {fits} fits on different training seeds.")


def _loadings(axes: Axes, axis: Axis, loadings: Values) -> None:
    for index, loading in enumerate(loadings):
        axes.plot(axis.values, loading, linewidth=1, color="#1d2521", linestyle=("-", "--", ":", "-.")[index % 4])
    axes.legend([f"PC{index + 1}" for index in range(len(loadings))], fontsize=8)
    axes.set(title="Loadings", xlabel=axis.title)


def _marked(axes: Axes, axis: Axis, mean: Values, chosen: Values) -> None:
    axes.plot(axis.values, mean)
    axes.plot(axis.values[chosen], mean[chosen], "s", color=MARK, markersize=4, fillstyle="none")
    axes.set(xlabel=axis.title, ylabel="Mean spectrum")


def _colours(labels: Values) -> dict[str, Any]:
    names = np.unique(labels)
    few = len(names) <= MOST_NAMED_CLASSES
    colours = colormaps["tab10"](np.arange(len(names))) if few else colormaps["turbo"](np.linspace(0, 1, len(names)))
    return dict(zip(names, colours, strict=True))


def _legend(figure: Figure, lines: Any, labels: Values) -> None:
    if len(names := np.unique(labels)) <= MOST_NAMED_CLASSES:
        figure.legend(list(lines), [str(name)[:24] for name in names], loc="outside right center", fontsize=8)
