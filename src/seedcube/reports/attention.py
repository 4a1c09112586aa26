"""Attention maps as pictures, tables and sections. Seeds stand upright, on their wider end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seedcube.reports.page import Block, Gallery, Notice, Picture, Section, Table

PARTS = ["base", "middle", "tip", "off_seed"]
TILE = 168  # pixels
MOST_CLASSES = 30
ROW = 8  # tiles that fit the page's width
Planes = NDArray[np.float32]


@dataclass(frozen=True)
class Attention:
    method: str
    table: pd.DataFrame  # seed_id, label, predicted, confidence and PARTS
    maps: Planes  # (seeds, size, size), 0 to 1
    masks: Planes  # (seeds, size, size), 0 to 1
    pictures: Planes  # (seeds, 3, size, size), 0 to 1

    def classes(self) -> dict[str, NDArray[np.intp]]:
        return dict(self.table.groupby("label").indices)

    def draw(self, rows: Sequence[int] | NDArray[np.intp], side: int = TILE, heat: bool = True) -> NDArray[np.uint8]:
        """One seed, or the mean of several."""
        picture, mask, maps = (planes[rows].mean(axis=0) for planes in (self.pictures, self.masks, self.maps))
        return draw_map(picture, maps if heat else None, mask, side)

    def examples(self, rows: NDArray[np.intp]) -> dict[str, list[int]]:
        """Of these rows: the surest right ones, the surest wrong ones and the least sure."""
        seeds = self.table.iloc[rows].sort_values("confidence", ascending=False, kind="stable")
        is_right = seeds["predicted"] == seeds["label"]
        right, wrong = seeds.index[is_right], seeds.index[~is_right][:3]
        sure = right[: min(ROW - 2 - len(wrong), max(1, len(right) - 2))]
        unsure = seeds.index.drop([*sure, *wrong])[-2:]
        return {"Right": sure.tolist(), "Wrong": wrong.tolist(), "Least sure": unsure.tolist()}

    def verdict(self) -> str:
        base, middle, tip, off = self.table[PARTS].mean().fillna(0)
        return (
            f"{self.method} on {len(self.table):,} held-out seeds puts {base:.0%} of the attention on the base, "
            f"{middle:.0%} on the middle, {tip:.0%} on the tip and {off:.0%} off the seed."
        )

    def shares(self) -> pd.DataFrame:
        """The mean share of attention on each part of the seed, by class."""
        by_class = self.table.groupby("label")
        shares = by_class[PARTS].mean().rename(columns=lambda name: name.replace("_", " ").capitalize())
        shares.insert(0, "Seeds", by_class.size())
        shares["Ground's area"] = pd.Series(1 - self.masks.mean(axis=(1, 2))).groupby(self.table["label"]).mean()
        return shares.rename_axis("Class").reset_index()


def draw_map(picture: Planes, heat: Planes | None, mask: Planes | None = None, side: int = TILE) -> NDArray[np.uint8]:
    """A BGR tile: the false-colour seed, or the map over the seed in grey, with the seed's outline."""

    def enlarge(plane: Planes) -> NDArray[np.uint8]:
        large = cv2.resize(np.ascontiguousarray(plane), (side, side), interpolation=cv2.INTER_CUBIC)
        return np.asarray(large.clip(0, 1) * 255, np.uint8)

    if heat is None:
        return enlarge(picture[::-1].transpose(1, 2, 0))
    grey = cv2.cvtColor(enlarge(picture.mean(axis=0)), cv2.COLOR_GRAY2BGR)
    colours = cv2.applyColorMap(enlarge(heat / max(float(heat.max()), 1e-9)), cv2.COLORMAP_TURBO)
    tile = cv2.addWeighted(grey, 0.45, colours, 0.6, 0)
    if mask is not None:
        outline = cv2.findContours((enlarge(mask) > 127).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        cv2.drawContours(tile, outline, -1, (255, 255, 255), 1, cv2.LINE_AA)
    return np.asarray(tile)


def tile(image: NDArray[np.uint8], caption: str) -> Picture:
    return Picture(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes(), "image/jpeg", caption)


def attention_section(attention: Attention, title: str = "Where the network looks") -> Section:
    classes = dict(list(attention.classes().items())[:MOST_CLASSES])
    means = [
        tile(attention.draw(rows, heat=heat), f"{name}: mean {'map' if heat else 'seed'}")
        for name, rows in classes.items()
        for heat in (False, True)
    ]
    blocks: list[Block] = [
        f"{attention.method} on {len(attention.table):,} held-out seeds, for the class that the network chose. "
        "Red is the most evidence in a map and dark blue the least. Each seed is turned onto its long axis, with its "
        "wider end (the base) down and its narrower end (the tip) up; for a round or even seed that choice is chance.",
        Gallery(means, "Each class, averaged over its aligned seeds."),
        _shares_table(attention.shares()),
    ]
    if blank := int(attention.table["off_seed"].isna().sum()):
        blocks.append(Notice(f"{blank} of these maps are blank: nothing in the crop spoke for the chosen class."))
    blocks += [
        Gallery(_examples(attention, rows), f"{name}: right, wrong and least sure.") for name, rows in classes.items()
    ]
    if len(classes) < len(attention.classes()):
        blocks.append(f"Pictures show the first {MOST_CLASSES} classes; seedcube explain writes those of all.")
    return Section(title, blocks)


def _shares_table(shares: pd.DataFrame) -> Table:
    caption = (
        "Share of attention on each third of the seed's length, and off the seed. Maps are coarse, so some always "
        "spills over the outline. The last column is the share of the crop that is not seed."
    )
    return Table(shares, caption, percent=list(shares.select_dtypes("floating")), most=len(shares))


def _examples(attention: Attention, rows: NDArray[np.intp]) -> list[Picture]:
    pictures = []
    for kind, chosen in attention.examples(rows).items():
        for seed in attention.table.iloc[chosen].itertuples():
            verdict = "" if seed.predicted == seed.label else f"{seed.predicted}, "
            caption = f"{kind}: {verdict}{seed.confidence:.0%}. {_last_name(seed.seed_id)}"
            pictures.append(tile(attention.draw([seed.Index]), caption))
    return pictures


def _last_name(seed_id: str) -> str:
    return seed_id.rsplit("/", 1)[-1]


def progress_section(names: Sequence[str], pictures: Planes, maps: Mapping[int, Planes]) -> Section:
    """The same few training seeds after several epochs; `maps` is by epoch."""
    epochs = [list(maps)[index] for index in np.unique(np.linspace(0, len(maps) - 1, ROW - 1).round().astype(int))]
    galleries = []
    for row, name in enumerate(names):
        tiles = [tile(draw_map(pictures[row], maps[epoch][row]), f"Epoch {epoch}") for epoch in epochs]
        galleries.append(Gallery([tile(draw_map(pictures[row], None), "The seed"), *tiles], name))
    return Section("Attention during training", ["One training seed of a class, as the epochs passed.", *galleries])


def comparison_section(runs: Mapping[str, Attention]) -> Section:
    """Several runs' mean maps and shares and, where they held out the same seeds, their maps of one."""
    blocks: list[Block] = []
    names = sorted({name for attention in runs.values() for name in attention.classes()})
    for name in names[:MOST_CLASSES]:
        having = {run: each for run, each in runs.items() if name in each.classes()}
        tiles = [tile(each.draw(each.classes()[name]), f"{run}: mean") for run, each in having.items()]
        rows = [{each.table["seed_id"][row]: row for row in each.classes()[name]} for each in having.values()]
        if shared := [seed for seed in rows[0] if all(seed in others for others in rows)]:
            first = next(iter(having.values()))
            tiles.append(tile(first.draw([rows[0][shared[0]]], heat=False), _last_name(shared[0])))
            for (run, each), row in zip(having.items(), (by_id[shared[0]] for by_id in rows), strict=True):
                tiles.append(tile(each.draw([row]), f"{run}: {each.table['predicted'][row]}"))
        blocks.append(Gallery(tiles, name))
    shares = pd.concat({run: attention.shares() for run, attention in runs.items()}, names=["Run"]).reset_index("Run")
    return Section("Attention, side by side", [*blocks, _shares_table(shares.sort_values("Class", kind="stable"))])
