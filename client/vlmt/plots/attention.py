"""The paper's Figure 4: a photo and its regions beside the decoder's attention."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from vlmt import services
from vlmt.explanation import SCENE, Explanation
from vlmt.plots.figures import figure_file
from vlmt.regions import Region
from vlmt_common.text.marks import MASK

_CELL = 0.27  # inches
_PHOTO = 4.6
_COLOURS = ("#d55e00", "#0072b2", "#00875a", "#b8347f", "#7a4fc9", "#946c00")
_GREY = "#555555"


def plot_explanation(found: Explanation, photo: bytes | None, path: Path) -> None:
    """Words and regions share one colour scale, so that neither is amplified."""
    image = services.read_preview(photo, 900) if photo else None
    columns, rows = len(found.source) + len(found.regions), len(found.target)
    left, right = _PHOTO if image else 0, max(columns * _CELL, 3) + 2.8
    lines = [
        line
        for text in (found.text, f"→ {found.translation}")
        for line in textwrap.wrap(_printable(text), int((left + right) * 9))
    ]
    height = max(rows * _CELL + 1.7, 3.6) + 0.25 * len(lines)
    with figure_file(path, left + right, height) as figure:
        figure.suptitle("\n".join(lines), fontsize=12, linespacing=1.4)
        panel = figure
        if image:
            beside, panel = figure.subfigures(1, 2, width_ratios=[left, right])
            _draw_photo(beside.subplots(), np.asarray(image), found.regions)
        grid, shares = panel.subplots(1, 2, sharey=True, width_ratios=[right - 2.8, 0.9])
        _draw_attention(grid, shares, found)


def _named(regions: Sequence[Region]) -> list[tuple[str, str]]:
    """Each region's name and colour. A number ties its box to its column."""
    scenes = sum(region.label == SCENE for region in regions[:1])
    return [("whole scene", _GREY)] * scenes + [
        (_printable(" ".join(filter(None, (str(number), region.attribute, region.label)))), colour)
        for (number, region), colour in zip(enumerate(regions[scenes:], 1), cycle(_COLOURS))
    ]


def _draw_photo(axes: Axes, pixels: np.ndarray, regions: Sequence[Region]) -> None:
    axes.imshow(pixels)
    axes.set_axis_off()
    taken: list[tuple[float, float]] = []
    for region, (name, colour) in zip(regions, _named(regions), strict=True):
        if region.box is None or region.label == SCENE:
            continue
        x0, y0, x1, y1 = region.box
        for edge, width in (("white", 3.5), (colour, 2)):
            box = Rectangle((x0, 1 - y1), x1 - x0, y1 - y0, fill=False, edgecolor=edge, linewidth=width)
            box.set(transform=axes.transAxes, clip_on=False, in_layout=False)
            axes.add_artist(box)
        x, y = min(x0, 1 - 0.018 * len(name)), y0
        while any(abs(x - x_taken) < 0.3 and abs(y - y_taken) < 0.055 for x_taken, y_taken in taken):
            y += 0.03
        taken.append((x, y))
        style = {"facecolor": colour, "edgecolor": "none", "pad": 1.5}
        label = axes.text(x + 0.006, 0.994 - y, name, transform=axes.transAxes, va="top", color="white", bbox=style)
        label.set(fontsize=9, in_layout=False)


def _draw_attention(grid: Axes, shares: Axes, found: Explanation) -> None:
    weights, words, named = np.array(found.weights), len(found.source), _named(found.regions)
    cells = grid.imshow(weights, cmap="Blues", vmin=0, aspect="auto", interpolation="nearest")
    names = [*_pieces(found.source), *(name for name, _ in named)]
    grid.set_xticks(range(len(names)), names, rotation=55, ha="right", rotation_mode="anchor")
    grid.set_yticks(range(len(weights)), _pieces(found.target))
    for label, (_, colour) in zip(grid.get_xticklabels()[words:], named, strict=True):
        label.set_color(colour)
    for label in grid.get_xticklabels()[:words]:
        label.set_fontweight("bold" if label.get_text() == MASK else "normal")
    if named:
        grid.axvline(words - 0.5, color="black", linewidth=1)
    grid.set_title(f"{found.region_share:.1%} of the attention went to regions", fontsize=10)
    grid.tick_params(length=0)

    shares.barh(range(len(weights)), 1, color="#eeeeee")
    bars = shares.barh(range(len(weights)), weights[:, words:].sum(1), color="#6baed6")
    shares.bar_label(bars, fmt="{:.0%}", padding=2, fontsize=8)
    shares.set(xlim=(0, 1), xticks=[])
    shares.set_title("to regions", fontsize=10)
    shares.tick_params(length=0)
    shares.spines[:].set_visible(False)
    scale = shares.figure.colorbar(cells, ax=shares, format=PercentFormatter(1, 0), fraction=0.2, aspect=25)
    scale.set_label("attention, mean of layers and heads", fontsize=9)


def _pieces(pieces: Sequence[str]) -> list[str]:
    """A dot marks a piece that goes on with a word."""
    return [
        _printable("·" * (piece[:1].isalnum() and before != " ") + (piece.strip() or "␣"))
        for before, piece in zip([" ", *pieces], pieces, strict=False)
    ]


def _printable(text: str) -> str:
    # A control character would make an SVG file unreadable.
    return "".join(character if character.isprintable() else " " for character in text)
