"""What is written of a model of areas, whether it has just been fitted or is loaded."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import pandas as pd

from geoknn.areal.model import AreaModel
from geoknn.areal.smoothing import RunningShares
from geoknn.cli.files import Files
from geoknn.cli.report import counted, say, wrote
from geoknn.columns import find_column
from geoknn.errors import GeoKNNError
from geoknn.export.streaming import ColumnJob
from geoknn.geometry.polygons import is_polygon
from geoknn.io.writing import write
lazy from geoknn.export.cells import grid
lazy from geoknn.maps.compare import area_map


def check_area_flags(args: Namespace) -> None:
    """Refuse flags that leave it unclear what rows to write."""
    if args.output and bool(args.at) == (args.grid is not None):
        raise GeoKNNError("-o needs --at, the places to estimate, or else --grid.")
    if args.interval is not None and not (args.output or args.map):
        raise GeoKNNError("--interval needs -o or --map too.")


class AreaResults:
    """The places to estimate, checked before any fit.

    `names` are those of the figures. `types` has the columns that a place may bring, such as its
    attributes, with what they are read as.
    """

    def __init__(
        self, files: Files, areas: pd.DataFrame, names: Iterable[str], types: Mapping[Any, Any]
    ) -> None:
        self.args = args = files.args
        self.files = files
        self._areas = areas
        self._names = list(names)
        self._at_types = {}
        self._cells = None if args.grid is None else self._grid()
        if files.at:
            self._at_types = {n: t for n, t in types.items() if files.sample(files.at).has(n)}
            parts = ["raw", "estimate", "status", *(("low", "high") if args.interval else ())]
            new = [f"{name}_{part}" for name in self._names for part in parts]
            files.check_results(files.at, new, self._at_types)
        with files.main.explained():
            for name in getattr(args, "area_name", ()):
                find_column(areas.columns, name)
        if args.map:
            files.map_options.check_columns(values=len(self._names))

    def write(self, model: AreaModel, **origin: bool) -> None:
        """Write the raster, the rows and the map. `origin` is that of `origin_of_figures`."""
        args = self.args
        files = self.files
        if args.interval and files.at:
            radius = model.neighborhood_
            say(f"a point's interval is for the mean within {radius:,.0f} m, not for one home.")
        files.write_raster(model)
        if files.at and args.output:
            estimates = [f"{name}_estimate" for name in self._names]
            job = ColumnJob(self._predictor(model), self._at_types, estimates=estimates)
            files.write_results(files.at, job)
        if (cells := self._cells) is not None:
            with files.report.step():
                write(cells.join(model.predict_frame(cells, args.interval)), args.output)
            files.announce(wrote(args.output, counted(len(cells), "cell")))
        if args.map:
            draw = partial(area_map, model, self._areas, self._names)
            files.write_map(lambda: draw(self.places(), files.map_options, **origin))

    def places(self) -> pd.DataFrame | None:
        """All the places to estimate, unless they are a folder."""
        at = None if self.files.at_is_folder else self.files.at
        return self.files.mapped_places(at, self._at_types) if at else None

    def _predictor(self, model: AreaModel) -> Callable[[pd.DataFrame], pd.DataFrame]:
        """`predict_frame`; for shares of a count, with an eye on the sum of all the batches."""
        if model.kind != "count":
            return partial(model.predict_frame, interval=self.args.interval)
        return RunningShares(model, self.args.interval)

    def _grid(self) -> pd.DataFrame:
        if self.files.within is None and not is_polygon(self._areas.geometry).any():
            message = "The areas are points, so --grid needs an outline. Add --within FILE."
            raise GeoKNNError(message)
        within = self._areas if self.files.within is None else self.files.within
        return grid(within, self.args.grid, self.args.grid_shape or "hexagon")
