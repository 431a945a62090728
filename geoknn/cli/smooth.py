"""``geoknn smooth``."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any

import pandas as pd

from geoknn.areal.model import AreaModel, RunningShares
from geoknn.areal.smoothing import copied_columns, one_row_each, read_figures
from geoknn.cli.files import Files
from geoknn.cli.parser import READING, given
from geoknn.cli.report import Report, say, say_written
from geoknn.cli.values import names
from geoknn.columns import find_column, has_column
from geoknn.errors import GeoKNNError
from geoknn.export.streaming import ColumnJob
from geoknn.geometry.polygons import is_polygon
from geoknn.io.joining import join_sources
from geoknn.io.rasters import is_raster
from geoknn.io.writing import write
from geoknn.no_data import judged_when_read
from geoknn.validation import check_share


@judged_when_read()
def run(args: Namespace, report: Report) -> None:
    """Smooth the areas' figures, and write what was asked for."""
    if args.output and bool(args.at) == (args.grid is not None):
        raise GeoKNNError("-o needs --at, the places to estimate, or else --grid.")
    if args.interval is not None and not args.output:
        raise GeoKNNError("--interval adds columns, so it needs -o too.")
    command = _SmoothCommand(args, report)
    if args.raster or args.output or args.map:
        command.write_estimates()
    if args.check:
        command.check()


class _SmoothCommand:
    """The command's inputs, all read and checked before anything is fitted."""

    def __init__(self, args: Namespace, report: Report) -> None:
        # --coordinates and --crs are used up in reading the files.
        self.options = given(args, *({each.name for each in fields(AreaModel)} - READING.keys()))
        self.model = AreaModel(**self.options)
        self.model.check_options()
        if args.interval is not None:
            check_share("interval", args.interval)
        self.args = args
        self.report = report
        self.files = Files(args, report)
        with report.step():
            self.areas, self.names = self._read_areas()
            support, self.at_types = self._read_support()
            self.support = {"support": support, "support_weight": args.support_weight}
            columns = self.names, args.population, args.per
            more = self.model.kind, args.multiplier, args.margin
            self.values, self.inputs = read_figures(self.areas, *columns, *more)
            self.cells = None if args.grid is None else self._grid()
            self._check_columns()

    def write_estimates(self) -> None:
        """Fit, then write the raster, the rows and the map."""
        args, files = self.args, self.files
        with self.report.step():
            inputs = self.inputs | self.support
            self.model.fit(self.areas, self.values, **inputs, area_columns=self.copied)
        if args.interval and files.at:
            radius = self.model.neighborhood_
            say(f"a point's interval is for the mean within {radius:,.0f} m, not for one home.")
        files.write_raster(self.model)
        if files.at and args.output:
            estimates = [f"{name}_estimate" for name in self.values]
            job = ColumnJob(self._predictor(), self.at_types, estimates=estimates)
            files.write_results(files.at, job)
        if self.cells is not None:
            with self.report.step():
                write(
                    self.cells.join(self.model.predict_frame(self.cells, args.interval)),
                    args.output,
                )
            say_written(args.output, f"{len(self.cells):,} cells")
        if args.map:
            from geoknn.maps.compare import area_map

            drawn = self.model, self.areas, list(self.values)
            are_ratios = bool(args.per) and args.multiplier == 1
            draw = partial(area_map, *drawn, options=files.map_options, are_ratios=are_ratios)
            files.write_map(lambda: draw(self._places()))

    def check(self) -> None:
        """Print each method's error on merged areas, and the verdict."""
        from geoknn.areal.checking import check_smoothing

        with self.report.step():
            settings = (
                given(self.args, "population", "per", "multiplier") | self.support | self.options
            )
            table = check_smoothing(self.areas, self.names, self._places(), **settings)
        title = "Neighbouring areas merged, then smoothed back (gaps: how well means are kept)"
        self.report.table(title, table.dropna(axis=1, how="all"))
        self.report.show(table.attrs["verdict"])

    def _predictor(self) -> Callable[[pd.DataFrame], pd.DataFrame]:
        """`predict_frame`; for shares of a count, with an eye on the sum of all the batches."""
        if self.model.kind != "count":
            return partial(self.model.predict_frame, interval=self.args.interval)
        return RunningShares(self.model, self.args.interval)

    def _grid(self) -> pd.DataFrame:
        from geoknn.export.cells import grid

        if self.files.within is None and not is_polygon(self.areas.geometry).any():
            raise GeoKNNError(
                "The areas are points, so --grid needs an outline. Add --within FILE."
            )
        within = self.areas if self.files.within is None else self.files.within
        return grid(within, self.args.grid, self.args.grid_shape or "hexagon")

    def _places(self) -> pd.DataFrame | None:
        at = None if self.files.at_is_folder else self.files.at
        return self.files.mapped_places(at, self.at_types) if at else None

    def _read_areas(self) -> tuple[pd.DataFrame, list[str]]:
        """The areas with their figures, and the names of the values."""
        args = self.args
        main = self.files.main
        tables = self.files.tables()
        main.require_rows()

        def is_column(name: str) -> bool:
            return main.has(name) or any(table.has(name) for table, _ in tables)

        def listed(texts: list[str]) -> list[str]:
            return [n for text in texts for n in ([text] if is_column(text) else names(text))]

        values, args.margin = listed(args.value), listed(args.margin or [])
        people = list(filter(None, (args.population, args.per)))
        numbers = [*values, *people, *args.margin]
        totals = people + values * (self.model.kind == "count" or bool(args.per))
        attributes = list(filter(is_column, args.attributes))
        areas = join_sources(main, tables, numbers, attributes, totals)
        return one_row_each(areas, [*values, *people]), values

    def _read_support(self) -> tuple[pd.DataFrame | str | None, dict[Any, Any]]:
        """The support, and the columns to read at each place to estimate, with their types."""
        if is_raster(self.args.support):
            return self.args.support, {}
        support = self.files.source("support")
        at = self.files.at
        weight = self.args.support_weight
        types = {name: self._attribute_type(name) for name in self.args.attributes}
        own = {name: dtype for name, dtype in types.items() if support and support.has(name)}
        types = {
            name: dtype for name, dtype in types.items() if at and self.files.sample(at).has(name)
        }
        if support is None:
            return None, types
        weights = {weight: "float64"} if weight else {}
        if weight and self.model.kind == "count" and at and self.files.sample(at).has(weight):
            types |= weights
        return support.places(own | weights), types

    def _attribute_type(self, name: str) -> Any:
        """An attribute's type in the support, or for the centroid method in the areas."""
        support = self.files.source("support")
        if has_column(self.areas, name) and not (support and support.has(name)):
            return self.areas[find_column(self.areas.columns, name)].dtype
        if support is None:
            raise GeoKNNError(
                f"The areas have no column {name!r}. An attribute of the addresses is learned "
                "from all of them, so add --support FILE."
            )
        return support.column(name).dtype

    def _check_columns(self) -> None:
        args, files = self.args, self.files
        parts = ["raw", "estimate", "status", *(("low", "high") if args.interval else ())]
        new = [f"{name}_{part}" for name in self.values for part in parts]
        if files.at:
            files.check_results(files.at, new, self.at_types)
        taken = files.sample(files.at).columns if files.at else ()
        with files.main.explained():
            self.copied = copied_columns(self.areas, args.area_columns, taken)
            for name in getattr(args, "area_name", ()):
                find_column(self.areas.columns, name)
        if args.map:
            files.map_options.units_of(self.values.shape[1])
