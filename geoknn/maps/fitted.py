"""What the maps of regressors and classifiers share."""

from dataclasses import replace
from typing import Any, NamedTuple

from sklearn.base import clone

from geoknn.columns import Floats, as_list
from geoknn.errors import GeoKNNError
from geoknn.jobs.grids import check_has_places
from geoknn.maps.options import MapOptions
from geoknn.maps.picture import MOST_DOTS, Dots, Picture, borders_of, dots_of, land_of
from geoknn.maps.plane import Plane
from geoknn.places import Places
from geoknn.points.schema import as_table


class Setting(NamedTuple):
    """A fitted model, the land that it is drawn on, and the places on that land."""

    model: Any
    plane: Plane
    picture: Picture  # with no views yet
    known: Dots | None
    asked: Dots | None

    @property
    def has_surface(self) -> bool:
        """Whether place alone decides an estimate."""
        return not self.model.schema_.names


def setting_of(model: Any, X: Places, y: Any, at: Places | None, options: MapOptions) -> Setting:
    """The setting for a model that was fitted to X and y; if it was not fitted, a copy is."""
    options.check_columns(at=X if at is None else at)
    if not hasattr(model, "schema_"):
        model = clone(model).fit(X, y)
    check_has_places(model)
    if len(X) != len(y) or len(X) <= model.training_.rows.max():
        raise GeoKNNError("X and y must be the rows that the model was fitted to.")
    lon, lat = model.training_.positions[:2]
    plane, notes = Plane(lon), list[str]()
    borders = borders_of(options, plane, options.area_name)
    land = land_of(lon, lat, plane, borders)

    def locate(places: Places) -> tuple[Floats, Floats]:
        return model.schema_.places(as_table(places))[:2]

    named = set(as_list(options.at_name)) <= set(getattr(X, "columns", ())) or at is None
    known = dots_of(X, plane, options if named else replace(options, at_name=None), notes, locate)
    asked = dots_of(at, plane, options, notes, locate)
    if model.schema_.names:
        if not (known if at is None else asked):
            raise GeoKNNError(
                "A model with attributes has no surface, so its map needs its places. "
                f"Keep the points, up to {MOST_DOTS:,}, or map a model by location alone."
            )
        notes.append("The model uses attributes as well as location, so it has no surface.")
    return Setting(model, plane, Picture(options, land, notes, borders=borders), known, asked)
