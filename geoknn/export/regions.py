"""A classifier's regions as polygons."""

from functools import partial
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoknn.arrays import Floats, Integers
from geoknn.base import SpatialModel, check_drawable
from geoknn.errors import GeoKNNError, Option, notices_once, notify
from geoknn.export.borders import Labelling, borders
from geoknn.export.sieve import sieve
from geoknn.geometry.antimeridian import east_of, wrap, wrapped
from geoknn.geometry.crs import WGS84
from geoknn.geometry.polygons import polygons_of
from geoknn.io.frames import taking_frames
from geoknn.validation import check_limit

_EQUAL_AREA = "+proj=cea +datum=WGS84 +over"
_MOST_WRONG = 0.005  # the share of an outline on which regions may differ from predict unremarked
_VOTERS = 1 << 14  # random places over an outline: enough to measure that share


@notices_once()
@taking_frames
def regions(
    classifier: Any,
    within: Any = None,
    *,
    units: gpd.GeoDataFrame | gpd.GeoSeries | None = None,
    min_area: float = 0,
    dissolve: bool = True,
) -> gpd.GeoDataFrame:
    """Draw the area that a fitted classifier gives each label, as polygons that tile an outline.

    Parameters
    ----------
    classifier : classifier
        Any of the four, fitted on location alone.
    within : GeoDataFrame, GeoSeries or shapely polygon in degrees, optional
        The outline. By default the fitted polygons, or a buffered concave hull of fitted points.
    units : GeoDataFrame or GeoSeries of polygons, optional
        Postcodes or tracts. Each stays whole, and takes the label that covers most of it.
        With `within`, only the units whose middle lies in it are kept.
    min_area : float, default 0
        Patches under this many square metres join their surroundings.
    dissolve : bool, default True
        False gives a row for each patch or, with their own columns, for each of the `units`.

    Returns
    -------
    GeoDataFrame
        `label`, `area_km2` and `geometry`, in WGS84. A label that wins nowhere has no row.

    Notes
    -----
    Borders are traced by marching squares [1]_, on a grid that is halved wherever the corners of a
    cell disagree. Each crossing is then found by bisection, to ``2⁻⁸`` of a cell's side.

    References
    ----------
    .. [1] scikit-image, "Contour finding",
       https://scikit-image.org/docs/stable/auto_examples/edges/plot_contours.html

    Examples
    --------
    >>> from geoknn import CentroidClassifier
    >>> model = CentroidClassifier().fit([[2.30, 48.86], [2.40, 48.86]], ["west", "east"])
    >>> regions(model, shapely.box(2.25, 48.8, 2.40, 48.9)).round()
      label  area_km2                                           geometry
    0  east      41.0  POLYGON (...
    1  west      82.0  POLYGON (...
    """
    check_drawable(classifier)
    if not classifier.bands_[0].labels:
        raise GeoKNNError(f"Regions need a classifier, not {type(classifier).__name__}.")
    footprint = classifier.footprint()
    places = footprint.points()
    check_limit("min_area", min_area, "square metres, 0 or more")
    outline = None if within is None else _outline(within)
    labelling = partial(_codes, classifier)
    table = pd.DataFrame()
    if units is None:
        outline = _union(footprint.outline()) if outline is None else outline
        tiles, codes = _tiles(labelling, outline, places)
    else:
        tiles = polygons_of(units, "units")
        kept = np.arange(len(tiles)) if outline is None else _inside(tiles, outline)
        tiles = tiles[kept]
        codes = _unit_codes(labelling, tiles, places)
        if not dissolve:
            table = _columns_of(units).iloc[kept]
    if (codes < 0).all():
        raise GeoKNNError("The whole outline is past {} from the fit.", Option("max_distance"))
    if min_area:
        codes = sieve(tiles, codes, _square_metres(tiles), min_area)
    if dissolve or units is None:
        tiles, codes = _dissolved(tiles, codes, is_coverage=units is None, in_parts=not dissolve)
    labels = classifier.classes_[codes]
    if (codes < 0).any():
        labels = np.where(codes < 0, None, labels)
    table = table.assign(label=labels, area_km2=_square_metres(tiles) / 1e6)
    return gpd.GeoDataFrame(table, geometry=[*map(wrapped, tiles)], crs=WGS84)


def _codes(classifier: SpatialModel, places: Floats) -> Integers:
    """The position in `classes_` of each place's label, and -1 where it gets none."""
    codes = classifier.surface(wrap(places[:, 0]), places[:, 1].clip(-90, 90))[:, 0]
    return np.nan_to_num(codes, nan=-1).astype(np.int64)


def _outline(within: Any) -> shapely.Geometry:
    if getattr(within, "crs", None) is not None and within.crs.is_projected:
        # A long side that is straight on the grid is curved in degrees.
        width = np.ptp(within.total_bounds.reshape(2, 2), axis=0).max()
        within = within.segmentize(width / 256 or 1)
    return _union(polygons_of(within, "within"))


def _union(polygons: np.ndarray) -> shapely.Geometry:
    return shapely.union_all(polygons[shapely.area(polygons) > 0])


def _tiles(
    labelling: Labelling, outline: shapely.Geometry, places: Floats
) -> tuple[np.ndarray, Integers]:
    """The pieces into which the borders cut the outline, and their codes."""
    lines = borders(labelling, outline, east_of(outline.bounds[0], places))
    tiles = shapely.get_parts(shapely.polygonize([shapely.union_all([lines, outline.boundary])]))
    middles = shapely.point_on_surface(tiles)
    inside = shapely.intersects(outline, middles)
    tiles = tiles[inside]
    middles = shapely.get_coordinates(middles[inside])
    # Several places vote in a large tile, lest its middle fall on a patch too small to be drawn.
    low, high = shapely.bounds(tiles).reshape(-1, 2, 2).transpose(1, 0, 2)
    counts = 16 + (_VOTERS * shapely.area(tiles) / outline.area).astype(int)
    owners = np.repeat(np.arange(len(tiles)), counts)
    voters = np.random.default_rng(0).uniform(low[owners], high[owners])
    shapely.prepare(tiles)
    inside = shapely.contains_xy(tiles[owners], voters)
    owners = np.append(np.arange(len(tiles)), owners[inside])
    codes = labelling(np.vstack([middles, voters[inside]]))
    chosen = _commonest(len(tiles), owners, codes, np.ones(len(owners)))
    wrong = np.bincount(owners, codes != chosen[owners]) / np.bincount(owners)
    if (share := np.average(wrong, weights=shapely.area(tiles))) > _MOST_WRONG:
        notify(
            "The model has more detail than can be drawn: its regions differ from predict on "
            f"about {share:.1%} of the outline. Smooth it more, or draw a smaller outline."
        )
    return tiles, chosen


def _unit_codes(labelling: Labelling, units: np.ndarray, places: Floats) -> Integers:
    """The code that covers most of each unit."""
    tiles, codes = _tiles(labelling, _union(shapely.envelope(units)), places)
    tile, unit = shapely.STRtree(units).query(tiles, predicate="intersects")
    is_labelled = codes[tile] >= 0
    tile = tile[is_labelled]
    unit = unit[is_labelled]
    cover = np.ones(len(unit))
    split = np.bincount(unit)[unit] > 1
    cover[split] = shapely.area(shapely.intersection(units[unit[split]], tiles[tile[split]]))
    chosen = _commonest(len(units), unit, codes[tile], cover)
    message = "Units with no shape, or past {}, left without a label: {count}."
    notify(message, (chosen < 0).sum(), Option("max_distance"))
    return chosen


def _commonest(size: int, owners: Integers, codes: Integers, weights: Floats) -> Integers:
    """Each owner's code of greatest weight, or -1 if it has none."""
    totals = pd.Series(weights).groupby([owners, codes]).sum()
    ranked = totals.sort_values(ascending=False, kind="stable").index.to_frame()
    return ranked.drop_duplicates(0).set_index(0)[1].reindex(range(size), fill_value=-1).to_numpy()


def _inside(units: np.ndarray, outline: shapely.Geometry) -> Integers:
    middles = shapely.bounds(shapely.point_on_surface(units))[:, :2]
    kept = np.flatnonzero(shapely.intersects_xy(outline, east_of(outline.bounds[0], middles)))
    if not len(kept):
        raise GeoKNNError("None of the units lies within the outline. Check the CRS of each.")
    return kept


def _columns_of(units: gpd.GeoDataFrame | gpd.GeoSeries) -> pd.DataFrame:
    table = units.to_frame("geometry") if isinstance(units, gpd.GeoSeries) else units
    taken = {name: f"unit_{name}" for name in ("label", "area_km2")}
    return pd.DataFrame(table.drop(columns=table.geometry.name)).rename(columns=taken)


def _dissolved(
    tiles: np.ndarray, codes: Integers, is_coverage: bool, in_parts: bool
) -> tuple[np.ndarray, Integers]:
    present = np.unique(codes[codes >= 0])
    union = shapely.coverage_union_all if is_coverage else _union
    shapes = np.array([union(tiles[codes == code]) for code in present])
    parts, owners = shapely.get_parts(shapes, return_index=True)
    return (parts, present[owners]) if in_parts else (shapes, present)


def _square_metres(shapes: np.ndarray) -> Floats:
    fine = gpd.GeoSeries(shapely.segmentize(shapes, 0.1), crs=WGS84)
    return fine.to_crs(_EQUAL_AREA).area.to_numpy()
