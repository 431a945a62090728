"""A picture as a plain figure for a report: a row of panels for each value."""

import re
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from geoknn.io.paths import extension
from geoknn.maps.panel import HATCH, draw_names, draw_panel, draw_scale_bar, shows_dots
from geoknn.maps.picture import Picture, View
from geoknn.maps.plots import STYLE
from geoknn.maps.scales import NO_DATA, SUSPECT

# Sizes are in inches.
_MARGIN = 0.3
_PANELS = {1: 7.0, 2: 5.05}  # the width of each, if there are so many
_ABOVE_PANEL = 1.1
_CELLS = 600  # across a panel: about 120 an inch
_SLOW_CELLS = 400
_LETTER = 0.55 / 72  # a letter's usual width, for each point of its size
_PATH = re.compile(r'(?<=<path d=")[^"]*')
_LEGEND: dict[str, Any] = {"frameon": False, "fontsize": 8, "handlelength": 1, "columnspacing": 1.2}
_LEGEND |= {"borderpad": 0, "borderaxespad": 0}


@rc_context(STYLE)
def save_figure(picture: Picture, path: Path) -> None:
    """Write the figure, in the format that its name ends in."""
    sides = picture.options.sides
    wide, tall = picture.bounds[2:] - picture.bounds[:2]
    width = _PANELS[len(sides)]
    height = width * np.clip(tall / wide + 0.06, 0.4, 1.2)
    size = len(sides) * (width + _MARGIN) + _MARGIN, len(picture.views) * (height + _ABOVE_PANEL)
    figure, top = _captioned(picture, *size)
    cells = _SLOW_CELLS if picture.slow_rows else _CELLS
    sampled = picture.sampled(picture.surface, cells) if picture.surface else None
    panels = []
    for i, view in enumerate(picture.views):
        surface = sampled and (sampled[0], sampled[1][i])
        down = top + i * (height + _ABOVE_PANEL)
        _legend(_axes(figure, _MARGIN, down + 0.2, 3.6, 0.11), view, picture)
        for column, side in enumerate(sides):
            axes = _axes(figure, _MARGIN + column * (width + _MARGIN), down + 1, width, height)
            draw_panel(axes, picture, view, view.panes[side], surface)
            panels.append((axes, view.panes[side].named))
        draw_scale_bar(panels[-len(sides)][0], picture)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    for axes, named in panels:
        draw_names(axes, named, np.asarray(canvas.buffer_rgba()))
    figure.savefig(path)
    if extension(path) == ".svg":
        path.write_text(_PATH.sub(_shortened, path.read_text("utf-8")), "utf-8")


def _shortened(path: re.Match[str]) -> str:
    """An SVG path to a hundredth of a point, which nearly halves the file."""
    return re.sub(r"(\.\d\d)\d+|\s+(?=[A-Za-z])|(?<=[A-Z]) ", r"\1", path[0])


def _captioned(picture: Picture, width: float, room: float) -> tuple[Figure, float]:
    """A figure with its words and `room` between them, and how far down that room starts."""
    options = picture.options
    figure = Figure(figsize=(width, room))
    title = textwrap.wrap(picture.title, _letters(figure, 19.5))  # bold letters are wider
    subtitle = textwrap.wrap(options.subtitle or "", _letters(figure, 10))
    right = picture.views[0].right
    symbols = {
        "Regions are paler where the model is unsure.": picture.views[0].probability,
        "Diamonds are centres.": picture.centres,
        "Ellipses hold 80% of each label's distribution.": picture.ellipses,
    }
    notes = [*picture.all_notes, *(right.dots_notes if shows_dots(right) else ())]
    notes += [text for text, shown in symbols.items() if shown]
    lines = (" ".join(notes), f"Source: {options.source}" if options.source else "")
    footer = [part for line in lines for part in textwrap.wrap(line, _letters(figure, 8))]
    below_title = 0.3 + 0.29 * len(title)
    top = below_title + 0.1 + 0.19 * len(subtitle)
    height = top + room + 0.15 * len(footer) + 0.15
    figure.set_figheight(height)

    def write(up: float, lines: list[str], **style: Any) -> None:
        figure.text(_MARGIN, up, "\n".join(lines), transform=figure.dpi_scale_trans, **style)

    write(height - 0.25, title, size=17, weight="bold", family="serif", va="top")
    write(height - below_title, subtitle, size=10, color="#444", va="top")
    write(0.15, footer, size=8, color="#666")
    return figure, top


def _letters(figure: Any, size: float) -> int:
    """How many letters of a size fit across the figure."""
    return int((figure.get_figwidth() - 2 * _MARGIN) / (size * _LETTER))


def _axes(figure: Figure, left: float, down: float, wide: float, tall: float) -> Axes:
    width, height = figure.get_size_inches()
    return figure.add_axes((left / width, 1 - (down + tall) / height, wide / width, tall / height))


def _legend(axes: Axes, view: View, picture: Picture) -> None:
    scale = view.scale
    swatches: list[Artist] = []
    caption = "" if scale.caption == picture.title else scale.caption
    axes.set_title(caption, loc="left", size=9, color="#444", pad=4)
    if scale.labels:
        axes.set_axis_off()
        if scale.listed:
            pairs = zip(scale.colours, scale.labels, strict=True)
            swatches = [Patch(color=colour, label=text) for colour, text in pairs]
    else:
        axes.imshow(to_rgba_array(scale.colours)[None], extent=(0, 1, 0, 1), aspect="auto")
        axes.set_xticks(*zip(*scale.ticks, strict=True))
        axes.set(yticks=[], frame_on=False)
        axes.tick_params(length=2, width=0.5, labelsize=8, colors="#444")
        if scale.ticks[0][0] < 0.02:
            axes.get_xticklabels()[0].set_horizontalalignment("left")
    if picture.has_missing(view):
        swatches.append(Patch(color=NO_DATA, label="No data"))
    if view.left.has_suspects and 0 in picture.options.sides:
        cross = Line2D([], [], c=SUSPECT, ls="", marker="x", ms=4, label="Suspect, set aside")
        swatches.append(cross)
    if view.filled is not None and view.filled.any():
        swatches.append(Patch(label="Estimated from neighbours", **HATCH))
    texts = [str(each.get_label()) for each in swatches]
    letters = _letters(axes.get_figure(root=True), 8)
    columns = max(letters // (max(map(len, texts), default=0) + 4), -(-len(texts) // 3))
    corner = (0 if scale.labels else 1.08, 0.9)
    axes.legend(swatches, texts, loc="upper left", ncols=columns, bbox_to_anchor=corner, **_LEGEND)
