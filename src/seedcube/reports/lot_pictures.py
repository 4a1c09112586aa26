"""A lot's pictures, drawn without matplotlib, which would take longer to start than a tray takes to classify."""

import base64
import re
from collections.abc import Mapping
from html import escape
from unicodedata import east_asian_width

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seedcube.reports.page import Picture, shortened

# Okabe and Ito's colours, which colour-blind readers tell apart, and then darker ones.
PALETTE = ["#009e73", "#e69f00", "#56b4e9", "#cc79a7", "#f0e442", "#d55e00", "#0072b2", "#8c6d31", "#9467bd", "#a6d854"]
OTHER, UNKNOWN, GROUND = "#b5bcb7", "#1d2521", "#f3f5f3"
WIDTH, LINE = 600, 24
BAR = 190  # the longest, so that the chart's text can still be read at a phone's width
LEGEND_SCALE = 1.25  # a phone shrinks a tray's picture
MOST_BARS = 30


def class_colours(counts: pd.Series, declared: str | None) -> dict[str, str]:
    """A model with few classes keeps each one's colour from lot to lot; otherwise the commonest get the colours."""
    names = list(counts.index if len(counts) <= len(PALETTE) else counts.sort_values(ascending=False).index)
    if declared is not None and len(names) > len(PALETTE):
        names.insert(0, names.pop(names.index(declared)))
    return dict.fromkeys(names, OTHER) | dict(zip(names, PALETTE, strict=False))


def counts_picture(counts: pd.Series, unknown: int, colours: Mapping[str, str]) -> Picture:
    ordered = counts[counts > 0].sort_values(ascending=False, kind="stable")
    bars = [(name, count, colours[name]) for name, count in ordered.iloc[:MOST_BARS].items()]
    if len(rest := ordered.iloc[MOST_BARS:]):
        bars.append((f"{len(rest)} other classes", rest.sum(), OTHER))
    bars.append(("unknown", unknown, UNKNOWN))
    total, longest = counts.sum() + unknown, max(count for _, count, _ in bars)
    left = max(_width(name) for name, _, _ in bars) + 10
    shapes = []
    for row, (name, count, colour) in enumerate(bars):
        top, length = row * LINE, BAR * count / longest
        shapes += [
            _text(left - 8, top + 16, name, 'text-anchor="end"'),
            f'<rect x="{left}" y="{top + 3}" width="{length:.1f}" height="17" fill="{colour}"/>',
            _text(left + length + 6, top + 16, f"{count:,} ({count / total:.1%})"),
        ]
    return _svg(left + BAR + 130, len(bars) * LINE, shapes, "Seeds of each class. An unknown seed is in no class.")


def tray_picture(scan: str, labels: NDArray[np.int32], seeds: pd.DataFrame, colours: Mapping[str, str]) -> Picture:
    """The scan with each seed in its class's colour and under its number."""
    import cv2

    scale = min(WIDTH / max(labels.shape), 6)
    height, width = (max(round(side * scale), 1) for side in labels.shape)
    numbers = cv2.resize(labels.astype(np.float32), (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    fills = seeds["predicted"].map(colours).where(~seeds["unknown"], UNKNOWN)
    palette = np.tile(_bgr(GROUND), (int(max(labels.max(), seeds["number"].max())) + 1, 1))
    palette[seeds["number"]] = [_bgr(fill) for fill in fills]
    picture = palette[numbers.astype(np.intp)]
    picture[cv2.dilate(numbers, np.ones((2, 2))) != numbers] = 255  # parts seeds that touch
    png = base64.b64encode(cv2.imencode(".png", picture, [cv2.IMWRITE_PNG_COMPRESSION, 3])[1].tobytes()).decode()
    shapes = [f'<image width="{width}" height="{height}" href="data:image/png;base64,{png}"/>']
    size = min(0.6 * scale * np.sqrt(np.count_nonzero(labels) / len(seeds)), 13)
    for number, y, x, fill in zip(seeds["number"], seeds["y"], seeds["x"], fills, strict=True) if size >= 6 else ():
        ink = "#fff" if _bgr(fill).mean() < 110 else "#000"
        style = f'text-anchor="middle" font-size="{size:.1f}" fill="{ink}"'
        shapes.append(_text((x + 0.5) * scale, (y + 0.5) * scale + 0.35 * size, str(number), style))

    known = seeds["predicted"][~seeds["unknown"]].value_counts()
    entries = [
        (f"{shortened(name)}: {count}", colours[name]) for name, count in known.items() if colours[name] != OTHER
    ]
    rest = sum(count for name, count in known.items() if colours[name] == OTHER)
    entries += [(f"other classes: {rest}", OTHER)] * bool(rest) + [(f"unknown: {seeds['unknown'].sum()}", UNKNOWN)]
    left, top, width = 0, 0, max(width, 400)
    shapes.append(f'<g transform="translate(0 {height + 8}) scale({LEGEND_SCALE})">')
    for text, colour in entries:
        if left and left + _width(text) + 20 > width / LEGEND_SCALE:
            left, top = 0, top + LINE
        shapes += [
            f'<rect x="{left}" y="{top}" width="14" height="14" fill="{colour}"/>',
            _text(left + 19, top + 12, text),
        ]
        left += _width(text) + 32
    height += round(LEGEND_SCALE * (top + LINE))
    return _svg(width, height, [*shapes, "</g>"], f"{scan}: {len(seeds):,} seeds, numbered as in predictions.csv.")


def _bgr(colour: str) -> NDArray[np.uint8]:
    return np.frombuffer(bytes.fromhex(colour[1:])[::-1], np.uint8)


def _width(text: str) -> int:
    return sum(14 if east_asian_width(letter) in "WF" else 9 for letter in shortened(text, 40))


def _text(x: float, y: float, text: str, style: str = "") -> str:
    printable = re.sub(r"[\x00-\x1f]", " ", shortened(text, 40))
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(printable)}</text>'


def _svg(width: int, height: int, shapes: list[str], caption: str) -> Picture:
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        f'font-family="system-ui, sans-serif" font-size="14" fill="{UNKNOWN}">'
    )
    return Picture(f"{opening}{''.join(shapes)}</svg>".encode(), "image/svg+xml", caption)
