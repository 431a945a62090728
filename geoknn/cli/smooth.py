"""``geoknn smooth``."""

from argparse import Namespace
from dataclasses import fields
from functools import partial
from typing import Any

import pandas as pd

from geoknn.areas.addresses import has_column
from geoknn.areas.options import Options
from geoknn.cli.files import Files
from geoknn.cli.parser import given
from geoknn.cli.report import Report
from geoknn.cli.values import names
from geoknn.columns import find_column
from geoknn.errors import GeoKNNError
from geoknn.io.extending import Extension
from geoknn.io.joining import join_sources
from geoknn.jobs.smoothing import Smoothing, area_values
from geoknn.neighbors.blocks import at_most_threads, thread_count


def run(args: Namespace, report: Report) -> None:
    """Smooth the areas' figures, and write what was asked for."""
    if args.output and not args.at:
        raise GeoKNNError("-o needs --at, the places to estimate.")
    with at_most_threads(thread_count(getattr(args, "n_jobs", -1))):
        command = _SmoothCommand(args, report)
        command.write_estimates()
        if args.check:
            command.check()


class _SmoothCommand:
    """The command's inputs, all read and checked before anything is fitted."""

    def __init__(self, args: Namespace, report: Report) -> None:
        keywords = given(args, *(field.name for field in fields(Options)))
        keywords["attributes"] = args.attributes or None
        self.options = Options(**keywords)
        self.args, self.report, self.files = args, report, Files(args, report)
        with report.step():
            self.areas, self.values = self._read_areas()
            support, self.at_types = self._read_support()
            self.fitting = given(args, "population", "per", "support_weight")
            self.fitting["support"] = support
            self._check_columns()

    def write_estimates(self) -> None:
        """Fit, then write the raster, the rows and the map."""
        args, files, at = self.args, self.files, self.files.at
        if not (args.raster or args.output or args.map):
            return
        with self.report.step():
            smoothing = Smoothing(
                self.areas,
                self.values,
                **self.fitting,
                area_columns=args.area_columns,
                options=self.options,
            )
        files.write_raster(smoothing)
        if at and args.output:
            compute = partial(smoothing.columns, taken=() if files.at_is_folder else at.columns)
            estimates = [f"{name}_estimate" for name in smoothing.names]
            files.write_results(at, Extension(compute, self.at_types, estimates=estimates))
        if args.map:
            from geoknn.maps.compare import smoothing_map

            look = files.map_options
            files.write_map(lambda: smoothing_map(smoothing, self.areas, self._places(), look))

    def check(self) -> None:
        """Print each method's error on merged areas, and the verdict."""
        from geoknn.jobs.checking import check_smoothing

        with self.report.step():
            settings = self.fitting | vars(self.options)
            table = check_smoothing(self.areas, self.values, self._places(), **settings)
        title = "Neighbouring areas merged, then smoothed back (gaps: how well means are kept)"
        self.report.table(title, table.dropna(axis=1, how="all"))
        self.report.show(table.attrs["verdict"])

    def _places(self) -> pd.DataFrame | None:
        at = None if self.files.at_is_folder else self.files.at
        return self.files.mapped_places(at, self.at_types) if at else None

    def _read_areas(self) -> tuple[pd.DataFrame, list[str]]:
        """The areas with their figures, and the names of the values."""
        args, main, table = self.args, self.files.main, self.files.source("table")
        main.require_rows()

        def is_column(name: str) -> bool:
            return main.has(name) or (table is not None and table.has(name))

        values = [n for text in args.value for n in ([text] if is_column(text) else names(text))]
        numbers = [*values, *filter(None, (args.population, args.per))]
        attributes = list(filter(is_column, args.attributes))
        if table:
            return join_sources(main, table, args.on, numbers, attributes), values
        return main.table(numbers, attributes), values

    def _read_support(self) -> tuple[pd.DataFrame | None, dict[Any, Any]]:
        """The support, and the columns to read at each place to estimate, with their types."""
        support, at, weight = self.files.source("support"), self.files.at, self.args.support_weight
        types = {name: self._attribute_type(name) for name in self.args.attributes}
        if support is None:
            return None, types
        own = {name: dtype for name, dtype in types.items() if support.has(name)}
        weights = {weight: "float64"} if weight else {}
        if weight and self.options.kind == "count" and at and self.files.sample(at).has(weight):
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
        values, _ = area_values(self.areas, self.values, args.population, args.per, self.options)
        new = [f"{name}_{part}" for name in values for part in ("raw", "estimate", "status")]
        if files.at:
            files.check_results(files.at, new, self.at_types)
        with files.main.explained():
            for name in [*(args.area_columns or ()), *getattr(args, "area_name", ())]:
                find_column(self.areas.columns, name)
        if args.map:
            files.map_options.units_of(len(values))
