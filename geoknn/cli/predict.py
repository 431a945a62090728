"""``geoknn predict``."""

from argparse import Namespace

from geoknn.cli.points import PointsCommand, keywords_of
from geoknn.cli.report import Report
from geoknn.regression.estimator import GeoKNNRegressor


def run(args: Namespace, report: Report) -> None:
    """Fit the regressor, and write what was asked for."""
    model = GeoKNNRegressor(**keywords_of(args))
    model.check_options()
    command = PointsCommand(args, report)
    command.fit(model)
    name = "with attributes" if args.attributes else "location alone"
    command.finish(model, knn=model, compared={name: model})
