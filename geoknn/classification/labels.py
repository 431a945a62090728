"""Noticing labels that were probably not meant: amounts, and one name in several spellings."""

import unicodedata

import numpy as np

from geoknn.arrays import sums_by
from geoknn.errors import notify
from geoknn.features.training import TrainingSet

_MANY_LABELS = 100
_SCATTERED = 0.25  # of the places' variance: a postcode's rows have far less, and a price's all


def notify_of_spellings(classes: np.ndarray) -> None:
    """Say if labels differ only in case, spaces, a final stop or the coding of accents."""
    spellings: dict[str, list[str]] = {}
    for label in classes.tolist():
        if isinstance(label, str):
            plain = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
            spellings.setdefault(plain, []).append(label)
    if alike := [each for each in spellings.values() if len(each) > 1]:
        message = (
            "{count} name(s) have several spellings, such as {!r} and {!r}, and each spelling is a "
            "label of its own. If they mean the same, spell them alike."
        )
        notify(message, len(alike), *alike[0][:2])


def notify_of_amounts(classes: np.ndarray, training: TrainingSet) -> None:
    """Say if the labels are many numbers, and the rows that share one are not near each other."""
    if classes.dtype.kind not in "iuf" or not _MANY_LABELS < len(classes) < len(training):
        return
    codes = training.targets
    sizes = np.bincount(codes)
    within = total = 0.0
    for axis in training.positions.with_attributes(None).points().T:
        gaps = axis - (sums_by(codes, axis) / sizes)[codes]
        within += gaps @ gaps / (len(codes) - len(classes))
        total += axis.var()
    message = (
        "The labels are {:,} different numbers, which do not form regions. If they are amounts, "
        "such as prices, use GeoKNNRegressor or the command geoknn predict."
    )
    notify(message, within >= _SCATTERED * total or not training.positions.has_places, len(classes))
