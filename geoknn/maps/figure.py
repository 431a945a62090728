"""A picture as a plain figure for a report: a row of two panels for each value."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.path import Path as Outline
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from shapely.plotting import patch_from_polygon

from geoknn.columns import Floats
from geoknn.jobs.grids import Grid
from geoknn.maps.picture import FEW_DOTS, Pane, Picture, Shapes, View
from geoknn.maps.plane import MERCATOR
from geoknn.maps.plots import STYLE
from geoknn.maps.scales import MOST_SWATCHES, NO_DATA, Scale

# Sizes are in inches.
_WIDTH, _MARGIN, _PANEL = 11.0, 0.3, 5.05
_CELLS = 900
_HATCH = {"facecolor": "none", "edgecolor": "#333", "hatch": "/////", "linewidth": 0}


@rc_context(STYLE | {"hatch.linewidth": 0.4})
def save_figure(picture: Picture, path: Path) -> None:
    """Write the figure."""
    west, south, east, north = picture.bounds
    panel_height = _PANEL * np.clip((north - south) / (east - west), 0.4, 1.2)
    source = picture.options.source and f"Source: {picture.options.source}"
    notes = " ".join(note for note in picture.notes if "comparables" not in note.lower())
    footer = [line for text in (notes, source) for line in textwrap.wrap(text or "", 170)]
    title = textwrap.wrap(picture.title, 72)
    top, row = 0.3 + 0.32 * len(title), 1.15 + panel_height
    height = top + row * len(picture.views) + 0.15 * len(footer) + 0.2
    figure = Figure(figsize=(_WIDTH, height))
    inches = {"transform": figure.dpi_scale_trans}
    headline = {"size": 17, "weight": "bold", "family": "serif", "va": "top"}
    figure.text(_MARGIN, height - 0.25, "\n".join(title), **headline, **inches)
    figure.text(_MARGIN, 0.15, "\n".join(footer), size=8, color="#666", **inches)

    def axes_at(left: float, down: float, wide: float, tall: float) -> Axes:
        return figure.add_axes(
            (left / _WIDTH, 1 - (down + tall) / height, wide / _WIDTH, tall / height)
        )

    grid = Grid.covering(picture.bounds, max(east - west, north - south) / _CELLS, MERCATOR)
    bands = grid.estimates(picture.surface) if picture.surface else None
    for i, view in enumerate(picture.views):
        down = top + i * row
        _legend(axes_at(_MARGIN, down + 0.25, 3.6, 0.11), view)
        for side, pane in enumerate((view.left, view.right)):
            axes = axes_at(_MARGIN + side * (_PANEL + _MARGIN), down + 1.05, _PANEL, panel_height)
            _panel(axes, picture, view, pane)
            if bands is not None and pane.has_surface:
                _surface(axes, picture, grid, _colours(bands[i], view.doubt or view.scale))
            if side == 0:
                _scale_bar(axes, picture)
    figure.savefig(path, format="png", metadata={"Software": None})


def _colours(values: Floats, scale: Scale) -> Floats:
    return to_rgba_array([*scale.colours, NO_DATA])[scale.shades(values)]


def _outlines(shapes: np.ndarray) -> list[Outline]:
    empty = Outline(np.empty((0, 2)))
    oriented = shapely.orient_polygons(shapes)
    return [empty if each.is_empty else patch_from_polygon(each).get_path() for each in oriented]


def _panel(axes: Axes, picture: Picture, view: View, pane: Pane) -> None:
    def draw(shapes: np.ndarray, zorder: int, **style: Any) -> None:
        paths = PathCollection(_outlines(shapes), zorder=zorder, **{"facecolor": "none"} | style)
        axes.add_collection(paths, autolim=False)

    draw(picture.land.geometry, 0, edgecolor="#8a8a8a", linewidth=0.9)
    draw(picture.land.geometry, 0, facecolor="#f6f5f2", linewidth=0)
    if areas := picture.areas:
        if pane.fills is not None:
            draw(
                areas.geometry,
                1,
                facecolor=_colours(pane.fills, view.scale),
                edgecolor="face",
                linewidth=0.2,
            )
        if (pane.fills is not None or areas is picture.land) and len(areas.geometry) <= 1000:
            draw(areas.geometry, 3, edgecolor="#ffffff90", linewidth=0.4)
        if view.filled is not None and pane is view.right:
            draw(areas.geometry[view.filled], 3, **_HATCH)
    if borders := picture.borders or (None if picture.land is areas else picture.land):
        draw(borders.geometry, 3, edgecolor="#22222250", linewidth=0.35)
    if pane is view.right and picture.ellipses:
        draw(picture.ellipses.geometry, 4, edgecolor="#222", linewidth=0.6, linestyle="--")
    if pane is view.right and picture.centres:
        axes.scatter(*picture.centres[:2], 22, "#222", "D", edgecolor="w", linewidth=0.6, zorder=6)
    _dots(axes, pane, view.scale)
    (west, south), (east, north) = picture.bounds[:2], picture.bounds[2:]
    wide, tall = axes.bbox.size
    half = 0.51 * max((east - west) / wide, (north - south) / tall) * np.array([-1, 1])
    axes.set(xlim=(west + east) / 2 + half * wide, ylim=(south + north) / 2 + half * tall)
    axes.set_title(pane.heading, loc="left", size=10, weight="bold")
    axes.plot([0, 1], [1, 1], c="#1c1c1c", lw=0.7, transform=axes.transAxes, clip_on=False)
    axes.set_axis_off()
    _labels(axes, picture.named)


def _surface(axes: Axes, picture: Picture, grid: Grid, colours: Floats) -> None:
    extent = (grid.west, grid.west + grid.columns * grid.cell, grid.north - grid.rows * grid.cell)
    image = axes.imshow(colours, extent=(*extent, grid.north), aspect="auto", zorder=2)
    image.set_clip_path(
        Outline.make_compound_path(*_outlines(picture.land.geometry)), axes.transData
    )


def _dots(axes: Axes, pane: Pane, scale: Scale) -> None:
    on_colour = pane.has_surface or pane.fills is not None
    if pane.dots is None or (on_colour and len(pane.dots.x) > FEW_DOTS / 5):
        return
    coloured = pane.values is not None and not pane.dots_measure
    colours = _colours(pane.values, scale) if coloured else "white"
    size = np.clip(8000 / len(pane.dots.x), 2, 22)
    ring = {"edgecolor": "#111111a0", "linewidth": 0.4 * (size > 4)}
    axes.scatter(pane.dots.x, pane.dots.y, size, colours, zorder=5, **ring)


def _labels(axes: Axes, shapes: Shapes | None) -> None:
    """Names of the largest shapes that have room for them."""
    if shapes is None or shapes.names is None:
        return
    pixels = np.sqrt(shapely.area(shapes.geometry)) * axes.bbox.width / np.ptp(axes.get_xlim())
    places, taken = shapes.label_places(), list[Any]()
    style = {"size": 6, "ha": "center", "va": "center", "zorder": 7}
    halo = [withStroke(linewidth=1.5, foreground="#ffffffc0")]
    for i in np.argsort(-np.nan_to_num(pixels))[:60]:
        text = axes.text(*places[i], shapes.names[i], path_effects=halo, **style)
        box = text.get_window_extent()
        if not box.width < 1.25 * pixels[i] or box.padded(10).count_overlaps(taken):
            text.remove()
        else:
            taken.append(box)


def _legend(axes: Axes, view: View) -> None:
    scale, swatches = view.scale, []
    axes.set_title(scale.caption, loc="left", size=9, color="#444", pad=4)
    if scale.labels:
        axes.set_axis_off()
        pairs = zip(scale.colours, scale.labels, strict=True)
        swatches = [Patch(color=c, label=text) for c, text in pairs][
            : MOST_SWATCHES * (len(scale.labels) <= MOST_SWATCHES)
        ]
    else:
        axes.imshow(to_rgba_array(scale.colours)[None], extent=(0, 1, 0, 1), aspect="auto")
        axes.set_xticks(*zip(*scale.ticks, strict=True))
        axes.set(yticks=[], frame_on=False)
        axes.tick_params(length=2, width=0.5, labelsize=8, colors="#444")
    if view.has_gaps:
        swatches.append(Patch(color=NO_DATA, label="No data"))
    if view.filled is not None and view.filled.any():
        swatches.append(Patch(label="Estimated from neighbours", **_HATCH))
    if view.doubt:
        swatches.append(Patch(facecolor="#f4f4f4", edgecolor="#ccc", label="Paler where unsure"))
    look = {"ncols": 9, "frameon": False, "fontsize": 8, "handlelength": 1, "borderpad": 0}
    where = (0, 1) if scale.labels else (1.08, 1)
    texts = [each.get_label() for each in swatches]
    axes.legend(swatches, texts, loc="upper left", bbox_to_anchor=where, borderaxespad=0, **look)


def _scale_bar(axes: Axes, picture: Picture) -> None:
    """A round distance, true at the middle latitude."""
    _, latitude = pyproj.Proj(MERCATOR)(0, picture.bounds[1::2].mean(), inverse=True)
    across = np.ptp(axes.get_xlim()) * np.cos(np.radians(latitude))
    metres = MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(0, across)[1]
    share, where = metres / across, {"transform": axes.transAxes, "zorder": 8, "clip_on": False}
    axes.plot([0, 0, share, share], [0.022, 0.01, 0.01, 0.022], c="#444", lw=0.7, **where)
    text = f"{metres / 1000:,g} km" if metres >= 1000 else f"{metres:g} m"
    axes.text(share / 2, 0.025, text, size=7, ha="center", **where)
