"""``geoknn smooth``."""

from argparse import Namespace
from dataclasses import fields
from typing import Any

import pandas as pd

from geoknn.areal.model import AreaModel
from geoknn.areal.smoothing import copied_columns, one_row_each, origin_of_figures, read_figures
from geoknn.cli.area_results import AreaResults, check_area_flags
from geoknn.cli.files import Files
from geoknn.cli.parser import READING, given
from geoknn.cli.report import Report
from geoknn.cli.values import names
from geoknn.columns import find_column, has_column
from geoknn.errors import GeoKNNError
from geoknn.io.joining import join_sources
from geoknn.io.rasters import is_raster
from geoknn.no_data import judged_when_read
lazy from geoknn.areal.checking import check_smoothing


@judged_when_read()
def run(args: Namespace, report: Report) -> None:
    """Smooth the areas' figures, and write what was asked for."""
    check_area_flags(args)
    command = _SmoothCommand(args, report)
    if args.raster or args.output or args.map or args.save:
        command.fit_and_write()
    if args.check:
        command.check()


class _SmoothCommand:
    """The command's inputs, all read and checked before anything is fitted."""

    def __init__(self, args: Namespace, report: Report) -> None:
        # --coordinates and --crs are used up in reading the files.
        self.options = given(args, *({each.name for each in fields(AreaModel)} - READING.keys()))
        self.model = AreaModel(**self.options)
        self.model.check_options()
        self.args = args
        self.report = report
        self.files = Files(args, report)
        with report.step():
            self.areas, self.names = self._read_areas()
            support, types = self._read_support()
            self.support = {"support": support, "support_weight": args.support_weight}
            self.values, self.inputs = read_figures(
                self.areas,
                self.names,
                args.population,
                args.per,
                self.model.kind,
                args.multiplier,
                args.margin,
            )
            self.results = AreaResults(self.files, self.areas, self.values, types)
            taken = self.files.columns_of_places()
            with self.files.main.explained():
                self.copied = copied_columns(self.areas, args.area_columns, taken)

    def fit_and_write(self) -> None:
        """Fit, and write all that was asked for but the check."""
        args = self.args
        with self.report.step():
            inputs = self.inputs | self.support
            self.model.fit(self.areas, self.values, **inputs, area_columns=self.copied)
        origin = origin_of_figures(args.per, args.multiplier)
        holds = "your areas and the places of --support" if args.support else "your areas"
        with self.files.writing():
            self.files.write_model(self.model, holds, **origin)
            self.results.write(self.model, **origin)

    def check(self) -> None:
        """Print each method's error on merged areas, and the verdict."""
        with self.report.step():
            settings = given(self.args, "population", "per", "multiplier")
            settings |= self.support | self.options
            table = check_smoothing(self.areas, self.names, self.results.places(), **settings)
        title = "A trial: neighbouring areas are merged, and each is estimated from the merged ones"
        self.report.table(title, table.dropna(axis=1, how="all"))
        self.report.show(table.attrs["verdict"])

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

        values = listed(args.value)
        args.margin = listed(args.margin or [])
        people = list(filter(None, (args.population, args.per)))
        numbers = [*values, *people, *args.margin]
        are_counts = self.model.kind == "count" or args.per
        totals = people + values if are_counts else people
        attributes = list(filter(is_column, args.attributes))
        areas = join_sources(main, tables, numbers, attributes, totals)
        return one_row_each(areas, [*values, *people]), values

    def _read_support(self) -> tuple[pd.DataFrame | str | None, dict[Any, Any]]:
        """The support, and the columns that a place to estimate may bring, with their types."""
        if is_raster(self.args.support):
            return self.args.support, {}
        support = self.files.source("support")
        types = {name: self._attribute_type(name) for name in self.args.attributes}
        if support is None:
            return None, types
        own = {name: dtype for name, dtype in types.items() if support.has(name)}
        weights = {self.args.support_weight: "float64"} if self.args.support_weight else {}
        if self.model.kind == "count":  # a place's share goes by its own weight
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
