"""One pane of a picture, drawn on Matplotlib axes."""

from typing import Any

import numpy as np
import pyproj
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba_array
from matplotlib.path import Path as Outline
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy

from geoknn.arrays import Floats
from geoknn.geometry.grids import Grid
from geoknn.maps.picture import Dots, Pane, Picture, Shapes, View
from geoknn.maps.plane import MERCATOR
from geoknn.maps.scales import NO_DATA, SUSPECT, Scale

HATCH: dict[str, Any] = {"fc": "none", "ec": "#333", "hatch": "/////", "lw": 0}

_MOST_DOTS_ON_COLOUR = 1000  # more would hide the surface under them
_MOST_DOTS_ON_TYPICAL = 5000  # which is worth more there, as they differ from it
# In SVG and PDF, a layer with more is embedded as an image, which is far smaller.
_MOST_VECTOR_DOTS = 1000
_MOST_VECTOR_CORNERS = 15_000
_LUMA = (0.3, 0.59, 0.11)  # how bright red, green and blue look


def draw_panel(
    axes: Axes, picture: Picture, view: View, pane: Pane, surface: tuple[Grid, Floats] | None
) -> None:
    """Draw a pane, all but its names. `surface` is the view's, on a grid."""
    _frame(axes, picture, pane.heading)
    if surface is not None and pane.has_surface:
        grid, values = surface
        _surface(axes, picture, grid, _colours(values, view.probability or view.scale))
    _shapes(axes, picture, view, pane)
    if pane.dots and shows_dots(pane):
        _dots(axes, pane.dots, pane, view.scale)


def shows_dots(pane: Pane) -> bool:
    """Whether a pane has dots, and few enough to draw."""
    on_colour = pane.has_surface or pane.fills is not None
    most = _MOST_DOTS_ON_TYPICAL if pane.is_typical else _MOST_DOTS_ON_COLOUR
    return pane.dots is not None and not (on_colour and len(pane.dots.x) > most)


def draw_names(axes: Axes, shapes: Shapes | None, drawn: np.ndarray) -> None:
    """Names of the largest shapes that have room for them, in white where the map is dark."""
    if shapes is None or shapes.names is None:
        return
    pixels = np.sqrt(shapely.area(shapes.geometry)) * axes.bbox.width / np.ptp(axes.get_xlim())
    places = shapes.label_places()
    labels = shapes.labels()
    taken: list[Any] = []
    inches = 0 if shapes.marks is None else 0.1  # to clear the symbol
    lift = offset_copy(axes.transData, axes.get_figure(root=True), y=inches)
    for i in np.argsort(-pixels)[: min(60, np.count_nonzero(pixels))]:
        x, y = places[i]
        label = labels[i]
        text = axes.text(x, y, label, size=6, ha="center", va="center", zorder=7, transform=lift)
        box = text.get_window_extent()
        is_inside = axes.bbox.contains(*box.min) and axes.bbox.contains(*box.max)
        if box.width > 1.25 * pixels[i] or box.padded(10).count_overlaps(taken) or not is_inside:
            text.remove()
            continue
        taken.append(box)
        left, low, right, high = map(int, box.extents)
        is_dark = drawn[-high - 1 : -low, left : right + 1, :3].mean(axis=(0, 1)) @ _LUMA < 150
        ink, halo = ("white", "#00000050") if is_dark else ("#1c1c1c", "#ffffff80")
        text.set(color=ink, path_effects=[withStroke(linewidth=1.4, foreground=halo)])


def draw_scale_bar(axes: Axes, picture: Picture) -> None:
    """A round distance, true at the middle latitude."""
    _, latitude = pyproj.Proj(MERCATOR)(0, picture.bounds[1::2].mean(), inverse=True)
    across = np.ptp(axes.get_xlim()) * np.cos(np.radians(latitude))
    metres = MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(0, across)[1]
    share = metres / across
    where: dict[str, Any] = {"transform": axes.transAxes, "zorder": 8, "clip_on": False}
    axes.plot([0, 0, share, share], [0.022, 0.01, 0.01, 0.022], c="#444", lw=0.7, **where)
    text = f"{metres / 1000:,g} km" if metres >= 1000 else f"{metres:g} m"
    axes.text(share / 2, 0.025, text, size=7, ha="center", **where)


def _colours(values: Floats, scale: Scale) -> Floats:
    return to_rgba_array([*scale.colours, NO_DATA])[scale.shades(values)]


def _outlines(axes: Axes, shapes: np.ndarray) -> list[Outline]:
    """Paths with no detail under a third of a pixel."""
    shapes = shapely.simplify(shapes, np.ptp(axes.get_xlim()) / axes.bbox.width / 3)
    rings = [shapely.get_rings(shapely.get_parts(each)) for each in shapely.orient_polygons(shapes)]
    paths = ([Outline(shapely.get_coordinates(ring), closed=True) for ring in r] for r in rings)
    return [Outline.make_compound_path(*each) for each in paths]


def _surface(axes: Axes, picture: Picture, grid: Grid, colours: Floats) -> None:
    east, south = grid.west + grid.columns * grid.cell, grid.north - grid.rows * grid.cell
    extent = grid.west, east, south, grid.north
    # Unblended, it keeps to the scale's few colours, and so packs well.
    image = axes.imshow(colours, extent=extent, aspect="auto", interpolation="none", zorder=2)
    image.set_clip_path(_outlines(axes, picture.coast)[0], axes.transData)


def _shapes(axes: Axes, picture: Picture, view: View, pane: Pane) -> None:
    def draw(shapes: np.ndarray, zorder: int, **style: Any) -> None:
        paths = _outlines(axes, shapes)
        style["rasterized"] = sum(map(len, paths)) > _MOST_VECTOR_CORNERS
        axes.add_collection(PathCollection(paths, zorder=zorder, **{"fc": "none"} | style))

    draw(picture.coast, 0, fc="#f6f5f2", ec="#8a8a8a", lw=0.8)
    if areas := pane.areas or picture.areas:
        if pane.fills is not None:
            draw(areas.geometry, 1, fc=_colours(pane.fills, view.scale), ec="face", lw=0.2)
        if (pane.fills is not None or areas is picture.land) and len(areas.geometry) <= 1000:
            draw(areas.geometry, 3, ec="#ffffff70" if pane.has_surface else "#ffffffc0", lw=0.35)
        if view.filled is not None and pane is view.right:
            draw(areas.geometry[view.filled], 3, **HATCH)
    if picture.borders:
        draw(picture.borders.geometry, 3, ec="#22222248", lw=0.35)
    if pane is view.right and picture.ellipses:
        draw(picture.ellipses.geometry, 4, ec="#222", lw=0.6, ls="--")
    if pane is view.right and picture.centres:
        axes.scatter(*picture.centres[:2], s=16, c="#222", marker="D", ec="w", lw=0.6, zorder=6)


def _dots(axes: Axes, dots: Dots, pane: Pane, scale: Scale) -> None:
    x, y, _ = dots
    suspect = np.zeros(len(x), dtype=bool) if pane.suspect is None else pane.suspect
    colours: Any = "white"
    if pane.values is not None and not pane.are_shares:
        colours = _colours(pane.values[~suspect], scale)
    size = np.clip(8000 / (len(x) + 1), 2.5, 22)
    style: dict[str, Any] = {"s": size, "zorder": 5, "rasterized": len(x) > _MOST_VECTOR_DOTS}
    axes.scatter(x[~suspect], y[~suspect], c="#333" if pane.is_typical else "#999", lw=0.5, **style)
    axes.scatter(x[~suspect], y[~suspect], c=colours, ec="#222", lw=0.4 * (size > 6), **style)
    axes.scatter(x[suspect], y[suspect], c=SUSPECT, marker="x", lw=size**0.5 / 4, **style)


def _frame(axes: Axes, picture: Picture, heading: str) -> None:
    """Show the land, undistorted, under a heading and a rule."""
    low, high = picture.bounds[:2], picture.bounds[2:]
    pixels = np.array(axes.bbox.size)
    half = 0.51 * ((high - low) / pixels).max() * pixels
    x, y = np.c_[(low + high) / 2 - half, (low + high) / 2 + half]
    axes.set(xlim=x, ylim=y)
    axes.set_axis_off()
    axes.text(0, 1, heading, size=10, weight="bold", va="bottom", transform=axes.transAxes)
    rule = offset_copy(axes.transAxes, axes.get_figure(root=True), y=0.23)
    axes.plot([0, 1], [1, 1], c="#1c1c1c", lw=0.7, transform=rule, clip_on=False)
