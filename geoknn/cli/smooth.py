"""``geoknn smooth``."""

from argparse import Namespace
from dataclasses import fields
from functools import partial
from typing import Any

import pandas as pd

from geoknn.areas.options import Options, as_list
from geoknn.cli.files import Files
from geoknn.cli.parser import given
from geoknn.cli.report import Report
from geoknn.cli.values import names
from geoknn.columns import find_column, folded
from geoknn.errors import GeoKNNError
from geoknn.io.extending import Extension
from geoknn.io.joining import join_sources
from geoknn.jobs.smoothing import Smoothing, area_values
from geoknn.neighbors.blocks import at_most_threads, thread_count


def run(args: Namespace, report: Report) -> None:
    """Smooth the areas' figures, and write what was asked for."""
    if args.output and not args.at:
        raise GeoKNNError("-o needs --at, the places to estimate.")
    keywords = given(args, *(field.name for field in fields(Options)))
    options = Options(**keywords | {"attributes": args.attributes or None})
    with at_most_threads(thread_count(getattr(args, "n_jobs", -1))):
        _smooth(args, options, Files(args, report), report)


def _smooth(args: Namespace, options: Options, files: Files, report: Report) -> None:
    with report.step():
        areas, values = _read_areas(args, files)
        support, needed = _read_support(args, options, files, areas)
        weights = {"population": args.population, "per": args.per}
        fitting = weights | {"support": support, "support_weight": args.support_weight}
        new_names = list(area_values(areas, values, args.population, args.per, options)[0])
        estimates = [f"{name}_estimate" for name in new_names]
        if files.at:
            new = [f"{name}_{part}" for name in new_names for part in ("raw", "estimate", "status")]
            files.check_results(files.at, new, needed)
        if args.map:
            files.map_options.check_columns(areas, None, len(values))
            needed_by_map = needed | dict.fromkeys(as_list(files.map_options.at_name), "str")
            mapped = files.at.places(needed_by_map) if files.at else None
    with report.step():
        smoothing = Smoothing(
            areas, values, **fitting, area_columns=args.area_columns, options=options
        )
    files.write_raster(smoothing)
    if args.output and files.at:
        taken = () if files.at_is_folder else files.at.columns
        compute = partial(smoothing.columns, taken=taken)
        files.write_results(files.at, Extension(compute, needed, estimates=estimates))
    if args.map:
        from geoknn.maps.compare import smoothing_map

        files.write_map(lambda: smoothing_map(smoothing, areas, mapped, files.map_options))
    if args.check:
        from geoknn.jobs.checking import check_smoothing

        with report.step():
            at = files.at.places(needed) if files.at and not files.at_is_folder else None
            table = check_smoothing(areas, values, at, **fitting, **vars(options))
        title = "Neighbouring areas merged, then smoothed back (gaps: how well means are kept)"
        report.table(title, table.dropna(axis=1, how="all"))
        report.show(table.attrs["verdict"])


def _read_areas(args: Namespace, files: Files) -> tuple[pd.DataFrame, list[str]]:
    """The areas with their figures, and the names of the values as typed."""
    table = files.source("table")
    known = set(map(folded, [*files.main.columns, *(table.columns if table else ())]))
    values = [
        name for text in args.value for name in ([text] if folded(text) in known else names(text))
    ]
    numbers = [*values, *filter(None, (args.population, args.per))]
    attributes = [name for name in args.attributes if folded(name) in known]
    if table:
        return join_sources(files.main, table, args.on, numbers, attributes), values
    return files.main.table(numbers, attributes), values


def _read_support(
    args: Namespace, options: Options, files: Files, areas: pd.DataFrame
) -> tuple[pd.DataFrame | None, dict[Any, Any]]:
    """The support, and the columns that each place to estimate must have, with their types."""
    source, weight = files.source("support"), as_list(args.support_weight)
    if source is None:
        return None, {
            name: areas[find_column(areas.columns, name)].dtype for name in args.attributes
        }
    types = dict.fromkeys(weight, "float64")
    if attributes := [
        name for name in args.attributes if folded(name) in map(folded, source.columns)
    ]:
        typed = source.table(attributes=attributes, places=False)
        types |= {name: typed[find_column(typed.columns, name)].dtype for name in attributes}
    at_has_weights = files.at and not files.at_is_folder and options.kind == "count"
    at_columns = set(map(folded, files.at.columns)) if files.at and at_has_weights else set()
    needed = {n: t for n, t in types.items() if n in args.attributes or folded(n) in at_columns}
    return source.places(types), needed
