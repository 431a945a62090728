"""``geoknn predict``."""

from argparse import Namespace
from functools import partial

import pandas as pd

from geoknn.cli.points import PointsCommand, keywords_of
from geoknn.cli.report import Report
from geoknn.points.intervals import check_level
from geoknn.points.regressor import GeoKNNRegressor


def run(args: Namespace, report: Report) -> None:
    """Fit the regressor, and write what was asked for."""
    model = GeoKNNRegressor(**keywords_of(args))
    model.check_options()
    suffixes = ["estimate"]
    if args.interval is not None:
        check_level(args.interval)
        suffixes += ["low", "high"]
    command = PointsCommand(args, report, suffixes)
    command.fit(model.set_params(**command.place_options()))
    command.files.write_raster(model)
    command.write_results(partial(_columns, model, command.new_columns, args.interval))
    command.write_comparables(model)
    if args.map:
        from geoknn.maps.estimate import estimate_map

        look, at = command.look, command.mapped_places()
        command.files.write_map(lambda: estimate_map(model, command.X, command.y, at, **look))
    if args.check or args.plot:
        command.check({"with attributes" if args.attributes else "location alone": model}, model)


def _columns(
    model: GeoKNNRegressor, names: list[str], level: float | None, places: pd.DataFrame | None
) -> pd.DataFrame:
    columns = (
        [model.predict(places)] if level is None else model.predict_with_interval(places, level).T
    )
    return pd.DataFrame(dict(zip(names, columns, strict=True)), copy=False)
