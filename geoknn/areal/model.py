"""The one area model: `smooth`, `AreaSmoother`, the command, the check and the map all use it."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Literal, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoknn.areal.addresses import Addresses
from geoknn.areal.areas import PointAreas, PolygonAreas, areas_from
from geoknn.areal.averages import Averages
from geoknn.areal.bounds import BoundsOption, ceiling_of, check_bounds, notify_if_past_ceiling
from geoknn.areal.centroids import CentroidSurface
from geoknn.areal.counts import Counts, notify_if_count
from geoknn.areal.fitting import SurfaceFitter
from geoknn.areal.inputs import PlaceReader, as_area_columns, prefixed_if_taken
from geoknn.areal.margins import standard_errors
from geoknn.areal.prediction import NO_PLACE, OUTSIDE, STATUSES, TOO_FAR, Prediction
from geoknn.areal.pycnophylactic import PycnophylacticSurface
from geoknn.areal.uncertainty import Uncertainty
from geoknn.arrays import Floats, Integers
from geoknn.base import (
    Band,
    Footprint,
    SpatialModel,
    all_or_nothing,
    as_degrees,
    entry_point,
    is_fitted,
)
from geoknn.columns import as_list, has_column
from geoknn.errors import GeoKNNError, Option, notify, sample_of, withheld_notices
from geoknn.geometry.crs import WGS84
from geoknn.geometry.places import Coordinates, Places, crs_of, geometries_of
from geoknn.geometry.polygons import is_polygon, repaired
from geoknn.io.frames import taking_frames
from geoknn.neighbors.positions import Positions
from geoknn.saving.records import Record, record_of, restore
from geoknn.validation import (
    as_figures,
    as_numbers,
    as_values,
    as_weights,
    check_choice,
    check_count,
    check_limit,
    check_number,
    check_share,
)

_MOST_NEIGHBORS = 500  # more would blend several areas into one
_STORED = {
    "method": "method_",
    "published": "published_",
    "names_its_figures": "_is_table",
    "area_columns": "_area_columns",
    "crs_of_areas": "_crs_of_areas",
    "neighborhood": "neighborhood_",
}


@dataclass(eq=False, repr=False)
class AreaModel(SpatialModel):
    """`geoknn.AreaSmoother`, which has the parameters, without scikit-learn's slow import."""

    n_neighbors: int | Literal["auto"] = "auto"
    _: KW_ONLY
    kind: str | None = None
    method: str = "auto"
    attributes: Sequence[str] | None = None
    bounds: BoundsOption = "auto"
    max_distance: float | Literal["auto"] | None = "auto"
    fill: bool = True
    shrink: bool = False
    density: bool = True
    neighborhood: float | Literal["auto"] = "auto"
    coordinates: Coordinates = "auto"
    crs: Any = None
    n_jobs: int | None = -1

    _KIND = "areas"

    def _check_options(self) -> None:
        if self.kind is not None:
            check_choice("kind", self.kind, ("average", "count"))
        check_choice("method", self.method, ("auto", "areal", "centroids"))
        check_bounds(self.bounds)
        if self.n_neighbors != "auto":
            check_count("n_neighbors", self.n_neighbors, most=_MOST_NEIGHBORS)
        if self.max_distance != "auto":
            check_limit("max_distance", self.max_distance, "metres, auto or none")
        if self.neighborhood != "auto":
            check_number("neighborhood", self.neighborhood, "auto, or metres above 0", 1e-3, 2e7)
        if self.kind == "count" and self.shrink:
            message = "{} is for rates, and would change the totals of {}."
            raise GeoKNNError(message, Option("shrink"), Option("kind", "count"))

    @entry_point
    @all_or_nothing
    def fit(
        self,
        areas: Places,
        y: Any,
        sample_weight: Any = None,
        *,
        support: Places | str | Path | None = None,
        support_weight: Any = None,
        area_columns: pd.DataFrame | None = None,
        margin: Any = None,
        multiplier: float | None = None,
    ) -> Self:
        """Fit a surface to each of the areas' figures.

        Parameters
        ----------
        areas : GeoDataFrame, GeoSeries, DataFrame or array-like
            Polygons, or a point for each area.
        y : array-like of shape (n,), or DataFrame
            Each area's figure, or a column for each of several.
        sample_weight : array-like of shape (n,), optional
            Each area's population.
        support : GeoDataFrame, GeoSeries, DataFrame, array-like or path, optional
            Where people live: addresses, polygons, or a raster's path. Means are kept over these.
        support_weight : str or array-like, optional
            A weight for each support place, or the name of that column.
        area_columns : DataFrame, optional
            A row for each area, which `predict_frame` copies to the places in it. A name that a
            result has gets the prefix ``area_``.
        margin : array-like of y's shape, optional
            Each figure's published 90% margin of error.
        multiplier : float, optional
            Says that y is a count for every so many of `sample_weight`: 100000 for a rate per
            100,000. A small count's chance variation then enters `shrink` and the intervals.

        Returns
        -------
        self
            The fitted model.

        Examples
        --------
        >>> import geopandas as gpd, shapely, geoknn
        >>> squares = gpd.GeoSeries([shapely.box(x, 0, x + 1, 1) for x in range(3)], crs=4326)
        >>> geoknn.AreaSmoother().fit(squares, [10, 20, 30], sample_weight=[5, 80, 15]).method_
        'areal'
        """
        self.check_options()
        self._is_table = isinstance(y, pd.DataFrame)
        columns = y.items() if self._is_table else [(getattr(y, "name", None) or "y", y)]
        values = {str(name): as_figures(column, len(areas), name) for name, column in columns}
        if not values:
            raise GeoKNNError("y has no columns. Give at least one figure for each area.")
        self._area_columns = as_area_columns(area_columns, len(areas))
        population = None
        if sample_weight is not None:
            population = as_weights(sample_weight, len(areas), relative=multiplier is None)
        if multiplier is not None:
            check_number("multiplier", multiplier, "a number above 0", 1e-12, 1e12)
            if population is None or self.kind == "count":
                raise GeoKNNError("{} is for a rate, with its population.", Option("multiplier"))
        errors = standard_errors(margin, pd.DataFrame(values))
        # Some table must have the `coordinates` columns. If neither of these two does, the places
        # to estimate must, so that a misspelt name is never passed over.
        self._auto_as_fallback = True
        self._crs_of_areas = crs_of(areas)
        self._areas = self._reader.areas(areas, self.max_distance)
        is_areal = isinstance(self._areas, PolygonAreas) and self.method != "centroids"
        self.method_ = "areal" if is_areal else "centroids"
        self._check_inputs(population, support, support_weight)
        attributes = as_list(self.attributes)
        addresses = None
        if support is not None:
            # The centroid method takes an attribute from the areas themselves if they have it.
            wanted = [name for name in attributes if is_areal or not has_column(areas, name)]
            addresses = self._reader.support(support, support_weight, wanted, self._areas)
        named = as_list(self.coordinates)
        self._auto_as_fallback = any(has_column(t, n) for t in (areas, support) for n in named)

        if self.kind is None and multiplier is None:
            for name, column in values.items():
                notify_if_count(name, column)
        kind = Counts if self.kind == "count" else Averages
        self._figures = kind(
            self._areas, addresses, values, population, self.fill, self.shrink, errors, multiplier
        )
        fitter = SurfaceFitter(self._figures, list(values), attributes, self.bounds)
        if is_areal:
            fitter.fit_areal(self.n_neighbors, self.density)
        else:
            fitter.fit_centroids(self.n_neighbors, areas)
        self.published_ = pd.DataFrame(values)
        radius = None if isinstance(self.neighborhood, str) else self.neighborhood
        self._finish(fitter.limits(), radius)
        return self

    @entry_point
    def predict(self, places: Places) -> Floats:
        """Estimate the figures at other places. No place's result depends on the others.

        Parameters
        ----------
        places : GeoDataFrame, GeoSeries, DataFrame or array-like
            Points, or polygons, each of which gets its mean, or its sum for counts.

        Returns
        -------
        ndarray of shape (n,), or (n, values) if y was a DataFrame
            The estimates, with NaN where there is none.

        Examples
        --------
        >>> import geopandas as gpd, shapely, geoknn
        >>> squares = gpd.GeoSeries([shapely.box(x, 0, x + 1, 1) for x in range(3)], crs=4326)
        >>> smoother = geoknn.AreaSmoother().fit(squares, [10, 20, 30])
        >>> smoother.predict([[1.1, 0.5], [1.5, 0.5], [1.9, 0.5]]).round()
        array([15., 20., 25.])
        """
        estimates = self._predict(places).estimate
        return estimates if self._is_table else estimates[:, 0]

    @entry_point
    def predict_frame(self, X: Places, interval: float | None = None) -> pd.DataFrame:
        """Estimate the figures at other places, beside the published ones.

        Parameters
        ----------
        X : GeoDataFrame, GeoSeries, DataFrame or array-like
            Points, or polygons, each of which gets its mean, or its sum for counts.
        interval : float, optional
            Add `low` and `high`, as `predict_interval` gives them for this level.

        Returns
        -------
        DataFrame
            With X's index: `raw`, `estimate` and `status`, then any `area_columns`. If y was a
            DataFrame, each of its columns gives ``<name>_raw`` and so on. The status is "inside",
            "filled", "outside", "too_far" or "no_place".

        Examples
        --------
        >>> import geopandas as gpd, shapely, geoknn
        >>> squares = gpd.GeoSeries([shapely.box(x, 0, x + 1, 1) for x in range(3)], crs=4326)
        >>> smoother = geoknn.AreaSmoother().fit(squares, [10, 20, 30])
        >>> smoother.predict_frame([[1.1, 0.5]]).round()
            raw  estimate  status
        0  20.0      15.0  inside
        """
        level = None if interval is None else check_share("interval", interval)
        prediction = self._predict(X, with_deviation=level is not None)
        ends = {}
        if level is not None:
            ends["low"], ends["high"] = self._interval(prediction, level)
        statuses = pd.Series(STATUSES).array
        columns = {}
        for i, band in enumerate(self.bands_):
            prefix = f"{band.name}_" if self._is_table else ""
            columns[f"{prefix}raw"] = prediction.raw[:, i]
            columns[f"{prefix}estimate"] = prediction.estimate[:, i]
            columns[f"{prefix}status"] = statuses.take(prediction.status[:, i])
            columns |= {f"{prefix}{name}": end[:, i] for name, end in ends.items()}
        for name, column in self._area_columns.items():
            free_name = f"area_{name}" if name in columns else name
            columns[free_name] = column.array.take(prediction.area, allow_fill=True)
        return self._results(X, columns)

    @entry_point
    def predict_interval(self, places: Places, level: float = 0.9) -> Floats:
        """Give the range that holds the true figure, for a share of places.

        Parameters
        ----------
        places : GeoDataFrame, GeoSeries, DataFrame or array-like
            Polygons, for their mean or sum; or points, for the mean within `neighborhood_` of them.
        level : float, default 0.9
            The share to hold.

        Returns
        -------
        ndarray of shape (n, 2), or (n, values, 2) if y was a DataFrame
            The low and high ends. Whole areas have their published figure at both, unless that has
            a margin of error or was shrunk. The interval is never for one household.

        Examples
        --------
        >>> import geopandas as gpd, shapely, geoknn
        >>> squares = gpd.GeoSeries([shapely.box(x, 0, x + 1, 1) for x in range(3)], crs=4326)
        >>> smoother = geoknn.AreaSmoother().fit(squares, [10, 20, 30], margin=[0, 3, 0])
        >>> smoother.predict_interval(squares[:2]).round(1)
        array([[10., 10.],
               [17., 23.]])
        """
        level = check_share("level", level)
        prediction = self._predict(places, with_deviation=True)
        ends = np.stack(self._interval(prediction, level), 2)
        return ends if self._is_table else ends[:, 0]

    @entry_point
    def locate(self, lon: Floats, lat: Floats) -> Integers:
        """Find the area that holds each place.

        Parameters
        ----------
        lon, lat : ndarray of shape (n,)
            Degrees in WGS84.

        Returns
        -------
        ndarray of shape (n,)
            The area's position in the fit, or -1. Of points on one spot, it is the first.

        Examples
        --------
        >>> import geopandas as gpd, shapely, geoknn
        >>> squares = gpd.GeoSeries([shapely.box(x, 0, x + 1, 1) for x in range(3)], crs=4326)
        >>> smoother = geoknn.AreaSmoother().fit(squares, [10, 20, 30])
        >>> smoother.locate([2.5, 9], [0.5, 0.5])
        array([ 2, -1])
        """
        self._check_fitted()
        return self._areas.locate(*as_degrees(lon, lat))

    @taking_frames
    def score(self, X: Places, y: Any, sample_weight: Any = None) -> float:
        """Measure R², over the places that have a value and get an estimate.

        Parameters
        ----------
        X : GeoDataFrame, GeoSeries, DataFrame or array-like
            Points, or polygons, each of which gets its mean, or its sum for counts.
        y : array-like of shape (n,)
            Their true values.
        sample_weight : array-like of shape (n,), optional
            How much each counts.

        Returns
        -------
        float
            1 is perfect, and 0 is no better than the mean of y.

        Examples
        --------
        >>> import geopandas as gpd, shapely, geoknn
        >>> squares = gpd.GeoSeries([shapely.box(x, 0, x + 1, 1) for x in range(3)], crs=4326)
        >>> smoother = geoknn.AreaSmoother().fit(squares, [10, 20, 30])
        >>> round(smoother.score(squares, [10, 20, 30]), 6)
        1.0
        """
        return self._score("r2_score", X, as_values(y, len(X), "y"), sample_weight)

    @taking_frames
    def is_fitted_to(self, areas: Places, y: Any) -> bool:
        """Say whether it is fitted to these areas and figures, with the options that it has now.

        Parameters
        ----------
        areas : GeoDataFrame, GeoSeries, DataFrame or array-like
            Polygons, or a point for each area.
        y : array-like of shape (n,), or DataFrame
            Each area's figure, or a column for each of several.

        Returns
        -------
        bool
            The population and the support are not compared.

        Examples
        --------
        >>> import geopandas as gpd, shapely, geoknn
        >>> squares = gpd.GeoSeries([shapely.box(x, 0, x + 1, 1) for x in range(3)], crs=4326)
        >>> smoother = geoknn.AreaSmoother().fit(squares, [10, 20, 30])
        >>> smoother.is_fitted_to(squares, [10, 20, 30]), smoother.is_fitted_to(squares, [1, 2, 3])
        (True, False)
        """
        if not is_fitted(self) or self._options_at_fit != repr(self._options()):
            return False
        if not np.array_equal(self.published_, as_numbers(pd.DataFrame(y), "y"), equal_nan=True):
            return False
        with withheld_notices():
            given = self._reader.areas(areas, self.max_distance).footprint()
        fitted = self.footprint()
        same_centres = np.array_equal(fitted[:2], given[:2], equal_nan=True)
        return same_centres and bool(np.all(fitted.polygons == given.polygons))

    def fitted_areas(self) -> gpd.GeoDataFrame:
        """Give back the areas of the fit, as a map of a loaded model needs them.

        Returns
        -------
        GeoDataFrame
            Their polygons or points in WGS84, with the `area_columns`. Their figures are in
            `published_`.

        Examples
        --------
        >>> from geoknn import AreaSmoother, datasets
        >>> paris = datasets.load_paris()
        >>> len(AreaSmoother().fit(paris, paris.population_change).fitted_areas())
        20
        """
        lon, lat, polygons = self.footprint()
        shapes = shapely.points(lon, lat) if polygons is None else polygons
        columns = self._area_columns.reset_index(drop=True).reindex(range(len(lon)))
        return gpd.GeoDataFrame(columns, geometry=shapes, crs=WGS84)

    def named_beside(self, columns: Iterable[Any]) -> Self:
        """Give a copy whose results can be joined to a table, as those of `smooth` are.

        Parameters
        ----------
        columns : iterable
            The table's columns. Any of the `area_columns` that is among them gets the prefix
            ``area_``.

        Returns
        -------
        AreaSmoother
            It shares this fit, and names its results as if y had been a DataFrame.

        Examples
        --------
        >>> from geoknn import AreaSmoother, datasets
        >>> paris = datasets.load_paris()
        >>> model = AreaSmoother().fit(paris, paris.population_change, area_columns=paris[["name"]])
        >>> model.named_beside(["name"]).predict_frame([[2.35, 48.86]]).columns[-2:].tolist()
        ['population_change_status', 'area_name']
        """
        self._check_fitted()
        renamed = copy(self)
        area_columns = prefixed_if_taken(self._area_columns, columns)
        vars(renamed).update(_is_table=True, _area_columns=area_columns)
        return renamed

    @property
    def needs_attributes(self) -> bool:
        """False, since a place that lacks them takes them from the support or its area."""
        return False

    def _finish(self, limits: list[tuple[float, float]], radius: float | None) -> None:
        """Set what follows from the fitted figures, whether they were made or loaded."""
        figures = self._figures
        self._uncertainty = Uncertainty(figures, limits, radius)
        self.neighborhood_ = self._uncertainty.radius
        self._options_at_fit = repr(self._options())
        self.choropleth_ = figures.choropleth
        self.filled_ = ~figures.observed & bool(figures.fill)
        self.max_distance_ = self._areas.max_distance
        self.attributes_ = list(figures.attributes)
        self.attribute_types_ = figures.attributes
        self.uses_density_ = [surface.uses_density for surface in figures.surfaces]
        self.weight_column_ = figures.addresses.weight_column if figures.addresses else None
        has_land = isinstance(self._areas, PolygonAreas)
        is_spread = bool(figures.addresses and figures.addresses.pieces) and has_land
        is_summed = figures.are_counts and is_spread
        self.bands_ = [Band(name, figures.unit, is_summed=is_summed) for name in self.published_]
        # The ceilings of figures that may be shares, though nothing says so.
        is_open = isinstance(self.bounds, str) and not (figures.are_counts or figures.multiplier)
        self._ceilings = [ceiling_of(y) if is_open else np.inf for y in figures.targets.T]

    def _record(self) -> Record:
        figures = self._figures
        first = figures.surfaces[0]
        nodes = first.nodes_record() if isinstance(first, PycnophylacticSurface) else None
        # The centroid method has its own copy of the attributes, as each area's typical ones.
        needed = self.attributes_ if nodes else []
        return record_of(self, _STORED) | {
            "areas": self._areas.record(),
            "support": figures.addresses and figures.addresses.record_with(needed),
            "figures": figures.record() | {"are_counts": figures.are_counts},
            "limits": self._uncertainty.limits,
            "nodes": nodes,
            "surfaces": figures.surfaces,
        }

    def _restore(self, record: Record) -> None:
        restore(self, _STORED, record)
        self._auto_as_fallback = True
        self._areas = areas = areas_from(record["areas"])
        addresses = record["support"] and Addresses.from_record(record["support"], areas)
        kind = Counts if record["figures"]["are_counts"] else Averages
        self._figures = figures = kind.from_record(record["figures"], areas, addresses)
        surfaces = record["surfaces"]
        nodes = record["nodes"]
        if nodes is None:
            figures.surfaces = [*map(CentroidSurface.from_record, surfaces)]
        else:
            figures.surfaces = [*PycnophylacticSurface.all_from(surfaces, nodes, addresses)]
        self._finish(record["limits"], self.neighborhood_)

    def _surface(self, lon: Floats, lat: Floats) -> Floats:
        return self._figures.surface_at(Positions(lon, lat)).estimate

    def _footprint(self) -> Footprint:
        return self._areas.footprint()

    def _predict(self, places: Places, with_deviation: bool = False) -> Prediction:
        self._check_fitted()
        if lacking := [name for name in self.attributes_ if not has_column(places, name)]:
            source = "the support" if self.method_ == "areal" else "their areas"
            message = "Places that lack {}, and take that from {}: {count}."
            notify(message, len(places), sample_of(lacking), source)
        shapes = geometries_of(places, self.crs)
        if shapes is None or not is_polygon(shapes).any():
            prediction = self._at_points(places, with_deviation)
        else:
            prediction = self._over_zones(places, shapes, with_deviation)
        counts = np.bincount(prediction.status[:, 0], minlength=len(STATUSES))
        notify("{count} place(s) have no coordinates, and so no estimate.", counts[NO_PLACE])
        message = "{count} place(s) are over {:,.0f} m from every area, with no estimate. Raise {}."
        notify(message, counts[TOO_FAR], self.max_distance_, Option("max_distance"))
        if self.kind == "count":
            notify("{count} place(s) lie in no area, and so have no share.", counts[OUTSIDE])
        return prediction

    def _interval(self, prediction: Prediction, level: float) -> tuple[Floats, Floats]:
        low, high = self._uncertainty.interval(prediction, level)
        for band, ceiling, highs in zip(self.bands_, self._ceilings, high.T, strict=True):
            notify_if_past_ceiling(band.name, ceiling, highs)
        return low, high

    def _over_zones(
        self, places: Places, shapes: gpd.GeoSeries, with_deviation: bool
    ) -> Prediction:
        """For places whose `shapes` are polygons, perhaps with some points among them."""
        deviations = self._uncertainty.over_zones if with_deviation else None
        prediction = self._figures.over_zones(repaired(shapes), deviations)
        if with_deviation:  # a zone that meets no area is read as a point
            unmet = prediction.status == OUTSIDE
            prediction.deviation[unmet] = self._uncertainty.at_points(prediction)[unmet]
        are_points = ~is_polygon(shapes) & ~(shapes.isna() | shapes.is_empty).to_numpy()
        if are_points.any():
            at_points = self._at_points(places[are_points], with_deviation)
            for whole, part in zip(prediction, at_points, strict=True):
                whole[are_points] = part
        return prediction

    def _at_points(self, places: Places, with_deviation: bool) -> Prediction:
        found = self._figures.at_points(self._reader.positions(places), places)
        if not with_deviation:
            return found
        deviation = self._uncertainty.at_points(found)
        return found._replace(deviation=deviation, ceiling=np.full(deviation.shape, np.inf))

    @property
    def _reader(self) -> PlaceReader:
        return PlaceReader(self.coordinates, self.crs, self._crs_of_areas, self._auto_as_fallback)

    def _check_inputs(self, population: Floats | None, support: Any, support_weight: Any) -> None:
        on_points = isinstance(self._areas, PointAreas)
        if on_points and self.method == "areal":
            methods = Option("method", "areal"), Option("method", "centroids")
            raise GeoKNNError("{} needs polygons. For points, use {}.", *methods)
        if self.shrink and population is None:
            message = "{} needs to know how many people each rate describes. Pass {}."
            raise GeoKNNError(message, Option("shrink"), Option("population"))
        if support is not None:
            return
        option = Option("support")
        if support_weight is not None:
            raise GeoKNNError("{} has no places: pass {} too.", Option("support_weight"), option)
        if self.method_ == "areal" and (names := as_list(self.attributes)):
            message = "Attributes are learned from the addresses. Pass them all as {}, with {}."
            raise GeoKNNError(message, option, sample_of(names))
        if on_points and self.kind == "count":
            raise GeoKNNError("Points have no surface to share a count over. Pass {}.", option)
