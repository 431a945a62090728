"""What a map shows, in Web Mercator metres, whether it becomes a page or a figure."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from geoknn.arrays import Flags, Floats
from geoknn.columns import as_list, find_column, folded
from geoknn.geometry.grids import Grid, Surface, sample_surface
from geoknn.geometry.polygons import made_valid
from geoknn.maps.options import MapOptions
from geoknn.maps.plane import MERCATOR, LandIndex
from geoknn.maps.scales import Scale

_BLOCKS = 64  # along a grid's side; those that are off the land are not sampled


class Shapes(NamedTuple):
    """Multipolygons, with their names if they have any."""

    geometry: np.ndarray
    names: list[str] | None = None
    marks: Floats | None = None  # (n, 2): symbols to write the names over, or NaN

    def label_places(self) -> Floats:
        """Where to write each name, as (n, 2): far from the edges, unless that would take long."""
        places = shapely.point_on_surface(self.geometry)
        some = ~shapely.is_empty(self.geometry) & (len(places) <= 2000)
        tolerance = np.sqrt(shapely.area(self.geometry[some])) / 20
        radii = shapely.maximum_inscribed_circle(self.geometry[some], tolerance)
        places[some] = shapely.get_point(radii, 0)
        found = shapely.bounds(places)[:, :2]
        return found if self.marks is None else np.where(np.isnan(self.marks), found, self.marks)

    def labels(self) -> list[str]:
        """The names to write on the map, less words that begin or end them all.

        >>> Shapes(None, ["Napa County", "Yolo County", "San Benito County"]).labels()
        ['Napa', 'Yolo', 'San Benito']
        """
        words = [name.split(" ") for name in self.names or ()]
        for end in (0, -1) if len(words) > 2 else ():
            while min(map(len, words)) > 1 and len({each[end] for each in words}) == 1:
                words = [each[1:] if end == 0 else each[:-1] for each in words]
        return [" ".join(each) for each in words]


class Dots(NamedTuple):
    """The user's places, with NaN for the rows that have none."""

    x: Floats
    y: Floats
    names: list[str] | None = None


class Comparables(NamedTuple):
    """The table of `explain(top=...)` for each dot of the right pane.

    Each array is (dots, top + 2): the comparables, the others together, and the correction. It is
    NaN where the table has nothing.
    """

    rows: Floats  # among the left pane's dots
    metres: Floats
    weights: Floats
    adjusted: Floats
    contributions: Floats


class Ends(NamedTuple):
    """Some estimates' intervals."""

    low: Floats
    high: Floats
    margin: Floats  # from the estimate to the farther end, in the units of its own scale


@dataclass
class Intervals:
    """How sure a view's estimates are."""

    measure: str
    at_dots: Ends | None
    scale: Scale | None = None  # of the margin, if the surface has intervals too
    limits: tuple[float | None, float | None] = (None, None)  # at which the ends are cut off
    notes: tuple[str, str] = ("", "")  # what an interval is for: on the surface, and at a dot


@dataclass
class Pane:
    """One side of a map. `measure` is what the read-out calls its values."""

    heading: str = ""
    measure: str = ""
    named: Shapes | None = None  # whose names are written on it
    fills: Floats | None = None  # one for each area
    has_surface: bool = False
    areas: Shapes | None = None  # if the `fills` are not for the picture's areas
    dots: Dots | None = None
    values: Floats | None = None  # one for each dot, as are the next three
    certainties: Floats | None = None  # its label's probability in percent
    suspect: Flags | None = None
    extrapolated: Flags | None = None
    dots_measure: str | None = None  # if the dots' values are not the same thing as the rest
    area_measures: list[str] | None = None  # if `measure` differs by area, or names the `counts`
    counts: Floats | None = None  # one for each area, if the fills are their densities
    are_shares: bool = False  # whether `values` are shares of those counts, and so have no colour
    is_typical: bool = False  # whether the surface is for typical attributes, unlike the dots
    notes: list[str] = field(default_factory=list)
    dots_notes: list[str] = field(default_factory=list)  # which a figure without them leaves out

    @property
    def has_suspects(self) -> bool:
        """Whether some dots are marked as suspect."""
        return self.suspect is not None and bool(self.suspect.any())


@dataclass
class View:
    """The two panes of one value."""

    name: str
    scale: Scale
    left: Pane
    right: Pane
    difference: Scale | None = None  # for right minus left
    probability: Scale | None = None  # set if the surface is a probability, laid over the fills
    filled: Flags | None = None  # the areas whose estimates come from their neighbours alone
    intervals: Intervals | None = None

    @property
    def panes(self) -> tuple[Pane, Pane]:
        """The left and the right."""
        return self.left, self.right


@dataclass
class Picture:
    """A whole map."""

    options: MapOptions
    land: Shapes  # what the surface is clipped to
    notes: list[str]
    views: list[View] = field(default_factory=list)
    areas: Shapes | None = None
    borders: Shapes | None = None
    surface: Surface | None = None  # a band for each view
    # Three bands for each view: how far its interval reaches below, how far above, and the margin.
    reaches: Surface | None = None
    slow_rows: int = 0  # if the surfaces are so slow that they are sampled less: the rows fitted
    comparables: Comparables | None = None
    centres: Dots | None = None
    ellipses: Shapes | None = None

    @property
    def title(self) -> str:
        """The headline."""
        return str(self.options.title or ", ".join(view.name for view in self.views))

    @property
    def all_notes(self) -> list[str]:
        """What is written under the map."""
        panes = self.views[0].panes
        return [*(note for side in self.options.sides for note in panes[side].notes), *self.notes]

    @property
    def dots(self) -> list[Dots]:
        """Each set of the user's places, once."""
        return distinct(self.views[0].left.dots, self.views[0].right.dots)

    @cached_property
    def bounds(self) -> Floats:
        """West, south, east and north of the land."""
        return shapely.total_bounds(self.land.geometry)

    @cached_property
    def coast(self) -> np.ndarray:
        """The land as one shape, in an array."""
        return np.array([shapely.union_all(made_valid(self.land.geometry))])

    def as_shown(self) -> Picture:
        """The picture less what belongs to a pane that is not shown, which no file should hold."""
        if self.options.panes == "left":
            views = [View(each.name, each.scale, each.left, Pane()) for each in self.views]
            return Picture(self.options, self.land, self.notes, views, self.areas, self.borders)
        if self.options.panes == "right":
            views = [replace(each, left=self._hidden_left(each)) for each in self.views]
            return replace(self, views=views)
        return self

    def sampled(self, surface: Surface, cells: int) -> tuple[Grid, Floats]:
        """A grid with so many cells along the land's longer side, and a surface's bands on it."""
        cell = (self.bounds[2:] - self.bounds[:2]).max() / cells
        grid = Grid.covering(self.bounds, cell, MERCATOR)
        block = -(-cells // _BLOCKS)
        row, column = np.mgrid[: grid.rows : block, : grid.columns : block]
        west, north = grid.west + column * cell, grid.north - row * cell
        boxes = shapely.box(west, north - block * cell, west + block * cell, north)
        on_land = LandIndex(self.land.geometry).meets(boxes.ravel()).reshape(boxes.shape)
        mask = on_land.repeat(block, axis=0).repeat(block, axis=1)
        return grid, grid.sample(surface, mask[: grid.rows, : grid.columns])

    def has_missing(self, view: View) -> bool:
        """Whether a view's legend needs the swatch for no data."""
        left = view.left.values if view.left.fills is None else view.left.fills
        by_side = [left], [view.right.values, self._surface_on_land]
        shown = (values for side in self.options.sides for values in by_side[side])
        return any(np.isnan(values).any() for values in shown if values is not None)

    @cached_property
    def _surface_on_land(self) -> Floats | None:
        """The surface at some corners of the land, where a model's reach runs out first."""
        if self.surface is None:
            return None
        corners = shapely.get_coordinates((self.areas or self.land).geometry)
        x, y = corners[:: len(corners) // 50_000 + 1].T
        return sample_surface(self.surface, x, y, MERCATOR)

    def _hidden_left(self, view: View) -> Pane:
        """The left pane, with only the places that the right one shows or lists."""
        left = view.left if view.left.areas is None else replace(view.left, areas=None, fills=None)
        if left.dots is None or left.dots is view.right.dots:
            return left
        if self.comparables is None or left.values is None:
            return replace(left, dots=None, values=None, suspect=None)
        is_listed = np.isin(np.arange(len(left.values)), self.comparables.rows)
        x, y, values = np.where(is_listed, [left.dots.x, left.dots.y, left.values], np.nan)
        names = left.dots.names and np.where(is_listed, left.dots.names, "").tolist()
        return replace(left, dots=Dots(x, y, names), values=values, suspect=None)


def distinct(*parts: Any) -> list[Any]:
    """The parts that exist, each once, as a picture can use one part in several roles."""
    return list({id(part): part for part in parts if part is not None}.values())


def name_column(table: Any) -> Any:
    """The column that is called `name`, or None."""
    return next((c for c in getattr(table, "columns", ()) if folded(c) == "name"), None)


def names_in(table: Any, columns: Any) -> list[str] | None:
    """Each row's cells in these columns, joined by spaces."""
    if not as_list(columns):
        return None
    frame = pd.DataFrame(table)
    cells = [frame[find_column(frame.columns, name)] for name in as_list(columns)]
    cells = [cell.map(_unless_binary) if cell.dtype == object else cell for cell in cells]
    texts = [cell.convert_dtypes().astype("string").fillna("").tolist() for cell in cells]
    return [" ".join(filter(None, row)) for row in zip(*texts, strict=True)]


def _unless_binary(value: object) -> object:
    """Bytes, such as a UUID's, in hexadecimal.

    >>> _unless_binary(bytes([255, 1])), _unless_binary("ff")
    ('ff01', 'ff')
    """
    return value.hex() if isinstance(value, bytes) else value
