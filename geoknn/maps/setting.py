"""What every map starts from: a plane around the fitted model, its land, and the user's places."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geoknn.base import SpatialModel, check_drawable, is_fitted
from geoknn.columns import as_list, has_column
from geoknn.errors import GeoKNNError, Option, notify
from geoknn.geometry.places import Places, coordinates_in, lonlat
from geoknn.geometry.polygons import polygons_of
from geoknn.maps.options import MapOptions
from geoknn.maps.picture import Dots, Pane, Picture, Shapes, name_column, names_in
from geoknn.maps.plane import Plane
from geoknn.maps.typical import TypicalHome

MOST_DOTS = 500_000  # about 5 MB, and as many as a browser redraws smoothly
_CREDIT = Option("tiles_credit")


class Setting:
    """`names` is the outline's column of names, if that is not the usual one."""

    def __init__(self, model: SpatialModel, options: MapOptions, names: Any = None) -> None:
        self.model = model
        self.options = options
        self.footprint = lon, _, polygons = model.footprint()
        if self.footprint.are_polygons:
            lon = shapely.bounds(polygons)[:, ::2].ravel()
        self.plane = Plane(lon)
        self.notes: list[str] = []
        self.borders = None
        if not options.base_map().is_credited:
            notify("The base map's provider is not known. Credit it with {}.", 1, _CREDIT)
        if (outline := options.outline) is not None:
            shapes = self.plane.shapes(polygons_of(outline, "outline"))
            self.borders = Shapes(shapes, names_in(outline, names or name_column(outline)))

    def land(self) -> Shapes:
        """What a map of points is clipped to: the user's outline, or else their surroundings."""
        if self.borders is None:
            return Shapes(self.plane.shapes(self.footprint.outline()))
        box = shapely.box(*shapely.total_bounds(self.borders.geometry))
        if not shapely.intersects_xy(box, *self.plane.points(*self.footprint.points().T)).any():
            raise GeoKNNError("None of the places lies within the outline. Check the CRS of each.")
        return self.borders

    def dots(self, places: Places | None, named: bool = True) -> Dots | None:
        """The places to draw, if they are wanted and not too many."""
        if places is None or not self.options.points:
            return None
        if len(places) > MOST_DOTS:
            note = f"{len(places):,} places are left out: a map holds at most {MOST_DOTS:,}."
            self.notes.append(note)
            notify(note)
            return None
        coordinates = coordinates_in(places, self.model.coordinates)
        x, y = self.plane.points(*lonlat(places, coordinates, self.model.crs))
        x, y = np.where(np.isfinite(x) & np.isfinite(y), [x, y], np.nan)
        return Dots(x, y, names_in(places, self.options.at_name) if named else None)


class PointSetting(Setting):
    """For a regressor or a classifier. If it is not fitted to X and y, a copy of it is.

    Attributes
    ----------
    known, at : the dots of X and of `at`, if they are drawn.
    picture : with no views yet.
    surface_model : the model, or for one with attributes, its estimates for a typical home.
    """

    model: Any

    def __init__(self, model: Any, X: Places, y: Any, at: Places | None, options: MapOptions):
        options.check_columns(at=X if at is None else at)
        model = model if is_fitted(model) else replace(model).fit(X, y)
        check_drawable(model, as_surface=False)
        super().__init__(model, options, options.area_name)
        if not len(X) == len(y) == len(self.footprint.lon):
            raise GeoKNNError("X and y must be the rows that the model was fitted to.")
        self.picture = Picture(options, self.land(), self.notes, borders=self.borders)
        has_names = all(has_column(X, name) for name in as_list(options.at_name))
        self.known = self.dots(X, named=has_names)
        self.at = self.dots(at)
        self.surface_model = model
        if model.attributes_:
            places = np.column_stack(self.plane.points(*self.footprint[:2]))
            self.surface_model = TypicalHome(model, X, places, self.plane, at, options.typical)
        elif options.typical:
            raise GeoKNNError("{} is for a model with attributes.", Option("typical"))

    def right_pane(self, heading: str, measure: str) -> Pane:
        """A pane with the surface. For a model with attributes, it says whose surface that is."""
        pane = Pane(heading, measure, self.picture.borders, has_surface=True)
        if isinstance(self.surface_model, TypicalHome):
            self.picture.slow_rows = len(self.footprint.lon)
            pane.is_typical = True
            pane.heading = f"{heading} for a typical home"
            pane.measure = "A typical home here"
            pane.dots_measure = measure
            pane.notes.append(f"A typical home has {self.surface_model.description}.")
        return pane

    def add_dots(self, pane: Pane, dots: Dots, results: pd.DataFrame, are_fitted: bool) -> None:
        """Put estimated places on the right pane, with what `predict_frame` says of them."""
        pane.dots = dots
        pane.extrapolated = (results["status"] == "extrapolated").to_numpy()
        if pane.is_typical:
            pane.dots_notes.append("Each dot is estimated from its own attributes.")
        if are_fitted:
            pane.dots_notes.append("Each place is estimated from the others, and not from itself.")
