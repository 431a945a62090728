"""``geoknn label``."""

from argparse import Namespace
from functools import partial
from typing import Any

from geoknn.classification.centroid import CentroidClassifier
from geoknn.classification.density import KernelDensityClassifier
from geoknn.classification.gaussian import GaussianClassifier
from geoknn.classification.knn import GeoKNNClassifier
from geoknn.cli.flags import flag
from geoknn.cli.points import PointsCommand, keywords_of
from geoknn.cli.report import Report
from geoknn.errors import GeoKNNError

_MODELS: dict[str, Any] = {
    "knn": GeoKNNClassifier,
    "centroid": CentroidClassifier,
    "gnb": partial(GaussianClassifier, "diagonal"),
    "lda": partial(GaussianClassifier, "shared"),
    "qda": partial(GaussianClassifier, "full"),
    "kde": KernelDensityClassifier,
}


def run(args: Namespace, report: Report) -> None:
    """Fit the classifier, and write what was asked for."""
    keywords = keywords_of(args)
    _check_flags(args, keywords)
    command = PointsCommand(args, report)
    if isinstance(priors := keywords.get("priors"), dict):  # its keys were typed as text
        by_text = {str(label): label for label in command.y.dropna().unique()}
        keywords["priors"] = {by_text.get(text, text): share for text, share in priors.items()}
    # Models that are only compared with the chosen one keep their own defaults.
    shared = {name: keywords[name] for name in keywords.keys() & {"max_distance", "n_jobs"}}
    models = {name: make(**shared) for name, make in _MODELS.items()}
    model = models[args.model].set_params(**keywords)
    command.fit(model)
    if (args.check or args.plot) and args.model != "knn":
        command.fit(models["knn"])
    command.finish(model, knn=models["knn"], compared=models)


def _check_flags(args: Namespace, keywords: dict[str, Any]) -> None:
    model = _MODELS[args.model]()
    if foreign := [name for name in keywords if name not in model.get_params()]:
        raise GeoKNNError(f"{flag(foreign[0])} does not apply to --model {args.model}.")
    if args.explain and args.model != "knn":
        raise GeoKNNError("--explain lists neighbours, so it needs --model knn.")
    model.set_params(**keywords).check_options()
