"""What a map shows, in Web Mercator metres, whether it becomes a page or a figure."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from geoknn.areas.options import as_list
from geoknn.columns import Flags, Floats, Integers, find_column, folded
from geoknn.errors import notify
from geoknn.jobs.grids import Surface, polygons_of
from geoknn.maps.options import MapOptions
from geoknn.maps.plane import Plane
from geoknn.maps.scales import Scale
from geoknn.places import Places, lonlat

MOST_DOTS = 500_000
FEW_DOTS = 5_000
"""Over a surface, dots are drawn only when no more than this many are in view."""


class Shapes(NamedTuple):
    """Multipolygons, with their names if they have any."""

    geometry: np.ndarray
    names: list[str] | None = None

    def label_places(self) -> Floats:
        """Where to write each name, as (n, 2): the centre if that is inside, else a point that is."""
        centres = shapely.centroid(self.geometry)
        outside = ~shapely.intersects(self.geometry, centres)
        centres[outside] = shapely.point_on_surface(self.geometry[outside])
        return shapely.bounds(centres)[:, :2]


class Dots(NamedTuple):
    """The user's places, with NaN for the rows that have none."""

    x: Floats
    y: Floats
    names: list[str] | None = None


class Comparables(NamedTuple):
    """For each dot of the right pane, the left pane's dots that weigh most: both (n, most)."""

    rows: Integers  # -1 where there are fewer
    weights: Floats


@dataclass
class Pane:
    """One side of a map. `measure` is what the read-out calls its values."""

    heading: str
    measure: str
    fills: Floats | None = None  # one for each area
    has_surface: bool = False
    dots: Dots | None = None
    values: Floats | None = None  # one for each dot
    certainties: Floats | None = None  # for each dot, its label's probability in percent
    dots_measure: str | None = None  # set if `values` are not in the scale's units


@dataclass
class View:
    """The two panes of one value."""

    name: str
    scale: Scale
    left: Pane
    right: Pane
    difference: Scale | None = None  # for right minus left
    doubt: Scale | None = None  # set if the surface is a probability, laid over the fills
    filled: Flags | None = None  # the areas whose estimates come from their neighbours alone

    @property
    def has_gaps(self) -> bool:
        """Whether the legend needs its swatch for no data."""
        shown = [self.left.fills, self.right.values]
        return any(np.isnan(values).any() for values in shown if values is not None)


@dataclass
class Picture:
    """A whole map."""

    title: str
    options: MapOptions
    land: Shapes  # what the surface is clipped to
    views: list[View]
    notes: list[str]
    areas: Shapes | None = None
    borders: Shapes | None = None
    surface: Surface | None = None  # a band for each view
    comparables: Comparables | None = None
    centres: Dots | None = None
    ellipses: Shapes | None = None
    dots: list[Dots] = field(init=False)

    def __post_init__(self) -> None:
        panes = (self.views[0].left, self.views[0].right)
        self.dots = list({id(pane.dots): pane.dots for pane in panes if pane.dots}.values())

    @property
    def named(self) -> Shapes | None:
        """The shapes whose names are written on the map."""
        return next((s for s in (self.borders, self.areas, self.land) if s and s.names), None)

    @cached_property
    def bounds(self) -> Floats:
        """West, south, east and north of the land."""
        return shapely.total_bounds(self.land.geometry)


def dots_of(
    places: Places, plane: Plane, options: MapOptions, notes: list[str], locate: Any = lonlat
) -> Dots | None:
    """The places to draw, if they are wanted and not too many, which `notes` is then told."""
    if places is None or not options.points:
        return None
    if len(places) > MOST_DOTS:
        notes.append(f"{len(places):,} places are left out: a map holds at most {MOST_DOTS:,}.")
        notify(notes[-1])
        return None
    x, y = plane.points(*locate(places))
    x, y = np.where(np.isfinite(x) & np.isfinite(y), [x, y], np.nan)
    return Dots(x, y, names_in(places, options.at_name))


def borders_of(options: MapOptions, plane: Plane) -> Shapes | None:
    """The outline that the user gave, if any."""
    if options.outline is None:
        return None
    shapes = plane.shapes(polygons_of(options.outline, "outline"))
    return Shapes(shapes, names_in(options.outline, name_column(options.outline)))


def name_column(table: Any) -> Any:
    """The column that is called `name`, or None."""
    return next((c for c in getattr(table, "columns", ()) if folded(c) == "name"), None)


def names_in(table: Any, columns: Any) -> list[str] | None:
    """Each row's cells in these columns, joined by spaces."""
    if not as_list(columns):
        return None
    frame = pd.DataFrame(table)
    cells = [frame[find_column(frame.columns, name)] for name in as_list(columns)]
    texts = [cell.convert_dtypes().astype("string").fillna("").tolist() for cell in cells]
    return [" ".join(filter(None, row)) for row in zip(*texts, strict=True)]


def readable(name: object) -> str:
    """A column's name as a heading.

    >>> readable("median_income"), readable("DEC_MED21")
    ('Median income', 'DEC_MED21')
    """
    text = str(name)
    plain = text.isidentifier() and text.islower()
    return text.replace("_", " ").strip().capitalize() if plain else text
