"""One normal distribution for each class, asked about rows that may have missing values."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from geoknn.arrays import Flags, Floats, Integers
from geoknn.classification.generative import GenerativeClassifier
from geoknn.classification.moments import VaryingColumns
from geoknn.classification.planes import lonlat_over
from geoknn.neighbors._kernels.likelihoods import Gaussians, Posteriors, score_gaussians
from geoknn.neighbors.positions import Positions
from geoknn.parallel import in_blocks
from geoknn.saving.records import Names, Record, Recorded, record_of, require, restore

NO_PLANES = np.empty((0, 4, 3))

_BLOCK = 1 << 14  # places whose points stay in the processor's cache


@dataclass(frozen=True)
class Normals(Recorded):
    """The place and the numbers are jointly normal; each categorical column adds a cost of its own.

    The axes are east and north on `planes`, or Earth-centred x, y and z if there are no planes, or
    neither for data with no places; then the numbers. A missing number is marginalised out.
    """

    columns: VaryingColumns
    planes: Floats  # (0, 1 or classes, 4, 3)
    means: Floats  # (classes, axes)
    covariances: Floats  # (classes, axes, axes)
    priors: Floats
    category_costs: list[Floats]  # (categories, classes) for each categorical column

    STORED: ClassVar = {
        "attributes_used": "columns",
        "planes": "planes",
        "means": "means",
        "covariances": "covariances",
        "priors": "priors",
        "category_costs": "category_costs",
    }

    def rebuild(self, record: Record) -> None:
        columns = vars(self)["columns"] = VaryingColumns(**record["attributes_used"])
        require(self.planes.shape in {(n, 4, 3) for n in (0, 1, len(self.priors))}, "the planes")
        require(len(columns.coded) == len(self.category_costs), "the categories and their costs")

    def posteriors(self, places: Positions, *wanted: str, bare: bool = False) -> Posteriors:
        """Score the places. With `bare`, a cost is only half the squared Mahalanobis distance."""
        results = Posteriors.new(places.size, len(self.priors), *wanted)

        def work(block: slice) -> None:
            for first in range(block.start, block.stop, _BLOCK):
                points = self._points(places.take(slice(first, min(first + _BLOCK, block.stop))))
                numbers = points[:, 3 : 3 + len(self.columns.numbers)]
                patterns = _by_pattern(np.isnan(numbers))
                numbers[np.isnan(numbers)] = 0
                for missing, rows in patterns:
                    model = self._without(missing) if missing.any() else self._complete
                    if bare:
                        zeros = np.zeros_like(model.offsets), np.zeros_like(model.category_costs)
                        model = model._replace(offsets=zeros[0], category_costs=zeros[1])
                    alike = points[rows] if len(patterns) > 1 else points
                    score_gaussians(model, alike, rows + first, results)

        in_blocks(work, places.size, _BLOCK)
        return results

    @cached_property
    def _complete(self) -> Gaussians:
        return self._without(np.zeros(len(self.columns.numbers), dtype=bool))

    def _without(self, missing: Flags) -> Gaussians:
        """The classes' distributions over the axes that are not missing."""
        classes = len(self.priors)
        width = 3 + len(missing)
        unused = width - self.means.shape[1]
        kept = np.flatnonzero(np.append(np.ones(3 - unused, dtype=bool), ~missing))
        roots = np.linalg.cholesky(self.covariances[:, kept[:, None], kept])
        means = np.zeros((classes, width))
        whitening = np.zeros((classes, width, width))
        means[:, unused:] = self.means
        whitening[:, unused + kept[:, None], unused + kept] = np.linalg.inv(roots)
        offsets = np.log(np.sqrt(2 * np.pi) * np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        with np.errstate(divide="ignore"):
            offsets -= np.log(self.priors)
        return Gaussians(self.planes, means, whitening, offsets, self._category_table)

    @cached_property
    def _category_table(self) -> Floats:
        """A row of zeros for a missing value, then every column's categories."""
        return np.vstack([np.zeros(len(self.priors)), *self.category_costs])

    def _points(self, places: Positions) -> Floats:
        """The places, their numbers, and their categories as rows of `_category_table`."""
        if places.axes == 3:
            return places.points()
        starts = np.cumsum([1, *map(len, self.category_costs)])[:-1]
        categories = np.nan_to_num(places.attributes[:, self.columns.coded] + starts)
        numbers = places.attributes[:, self.columns.numbers]
        return places.with_attributes(np.hstack([numbers, categories])).points()


class NormalClassifier(GenerativeClassifier):
    """What the centroid and Gaussian classifiers share."""

    _normals: Normals
    _STORED: ClassVar[Names]  # what else the class learns

    def _classes_record(self) -> Record:
        centres = self.centres_.to_numpy()
        means = self.means_.to_numpy()
        described = {"centres": centres, "attribute_means": means, "normals": self._normals}
        return described | record_of(self, self._STORED)

    def _restore_classes(self, learned: Record) -> None:
        restore(self, self._STORED, learned)
        self._normals = Normals.from_record(learned["normals"])
        self._name_classes(self._normals.columns, learned["centres"], learned["attribute_means"])

    def _posteriors(self, places: Positions, *wanted: str) -> Posteriors:
        return self._normals.posteriors(places, *wanted)

    def _log_likelihood(self, places: Positions) -> Floats:
        without_priors = replace(self._normals, priors=np.ones(len(self.classes_)))
        return -without_priors.posteriors(places, "costs").costs

    def _describe_classes(self, columns: VaryingColumns, centres: Floats, numbers: Floats) -> None:
        """Set `axes_`, `centres_` and `means_`, from the classes' Earth-centred and other means."""
        has_places = self.training_.positions.has_places
        degrees = np.column_stack(lonlat_over(centres if has_places else centres * np.nan))
        self._name_classes(columns, degrees, numbers)

    def _name_classes(self, columns: VaryingColumns, degrees: Floats, numbers: Floats) -> None:
        names = [self.attributes_[column] for column in columns.numbers]
        index = pd.Index(self.classes_, name="label")
        self.axes_ = ["east", "north", *names] if self.training_.positions.has_places else names
        self.means_ = pd.DataFrame(numbers, index, names)
        self.centres_ = pd.DataFrame(degrees, index, ["longitude", "latitude"])


def _by_pattern(missing: Flags) -> list[tuple[Flags, Integers]]:
    """Each pattern of missing values, with the rows that have it."""
    if not missing.any():
        return [(missing[0], np.arange(len(missing)))]
    order = np.lexsort(np.packbits(missing, axis=1).T)
    changes = np.flatnonzero(np.diff(missing[order], axis=0).any(axis=1)) + 1
    return [(missing[rows[0]], rows) for rows in np.split(order, changes)]
