"""How a network's training went."""

from collections.abc import Mapping, Sequence

from matplotlib.ticker import MaxNLocator, PercentFormatter

from seedcube.reports.drawing import canvas
from seedcube.reports.page import Section


def learning_section(history: Sequence[Mapping[str, float]]) -> Section:
    """`history` has the `loss` and the `accuracy` of each epoch."""
    with canvas(7.2, 2.6) as drawing:
        panels = drawing.figure.subplots(1, 2)
        for axes, name in zip(panels, ["loss", "accuracy"], strict=True):
            axes.plot(range(1, len(history) + 1), [epoch[name] for epoch in history], marker=".")
            axes.set(xlabel="Epoch", ylabel=f"Training {name}")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        panels[1].yaxis.set_major_formatter(PercentFormatter(1))
        caption = "Measured on the augmented training seeds, so this shows progress and not accuracy on new seeds."
        return Section("Training", [drawing.picture(caption)])
