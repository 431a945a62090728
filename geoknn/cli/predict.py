"""``geoknn predict``."""

from argparse import Namespace

from geoknn.cli.points import PointsCommand, keywords_of
from geoknn.cli.report import Report, say_written
from geoknn.io.paths import TABLE_EXTENSIONS, extension
from geoknn.io.writing import write
from geoknn.regression.estimator import GeoKNNRegressor
from geoknn.validation import check_count, check_share


def run(args: Namespace, report: Report) -> None:
    """Fit the regressor, and write what was asked for."""
    model = GeoKNNRegressor(**keywords_of(args))
    model.check_options()
    if args.interval is not None:
        check_share("interval", args.interval)
    if args.top is not None:
        check_count("top", args.top)
    command = PointsCommand(args, report, ["low", "high"] if args.interval else [])
    command.fit(model)
    command.write_estimates(model, args.interval)
    if args.index:
        with report.step():
            _write_index(model, str(command.y.name), args)
    if args.map:
        from geoknn.maps.estimate import estimate_map

        command.write_map(estimate_map, model)
    if args.check or args.plot:
        command.check({"with attributes" if args.attributes else "location alone": model}, model)


def _write_index(model: GeoKNNRegressor, name: str, args: Namespace) -> None:
    index = model.price_index(args.period) if args.period else model.price_index()
    for path in args.index:
        if extension(path) in TABLE_EXTENSIONS:
            write(index.set_axis(index.index.astype(str)).reset_index(), path)
        else:
            from geoknn.maps.plots import plot_price_index

            plot_price_index(index, name, path)
        say_written(path, "the price index")
