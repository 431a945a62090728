"""Learning the metric: gradient descent on leave-one-out error over cached neighbours."""

import numpy as np

from geoknn.arrays import Flags, Floats, Integers
from geoknn.features.encoding import ALL_FOLDS, Encoding
from geoknn.features.training import TrainingSet
from geoknn.geometry.strays import in_bulk
from geoknn.metric.metric import ONE_SPOT, Metric
from geoknn.metric.objectives import Batch, KrigingError, Objective, Parameters
from geoknn.metric.warps import Warps, step_gradient, warped_offsets
from geoknn.neighbors._kernels.kriging import Covariance
from geoknn.parallel import in_blocks

FEWEST_TO_LEARN = 8
"""With fewer rows, the starting scales do as well as any."""

_BATCH = 256  # rows a step: a steady enough gradient, in a few milliseconds
_PART = 128  # a fixed share of a batch for each thread, so that sums ignore the thread count
_ROUNDS = 6  # times that the neighbours are found afresh, as the metric moves
_FIRST_RATE = 0.05  # at the start, an attribute's spread is worth this share of the places'

# For each group of parameters, Adam's learning rate, and the width of a prior about its start.
# The priors fade as rows grow, and keep a few dozen rows from being learned by heart.
_RATES_AND_PRIORS = {
    "scales": (0.1, 1.5),
    "bends": (0.04, 0.4),
    "sharpness": (0.03, 1.0),
    "variogram": (0.08, 2.0),
    "slopes": (0.08, 1.5),
    "trend": (0.01, 0.3),
}


class Learner:
    """Holds a sample of the rows, and parameters that each call to `descend` improves.

    `targets` (rows, t) encode the categories. With a `fixed` metric, only the objective's own
    parameters and one overall range are learned.
    """

    def __init__(self, training: TrainingSet, targets: Floats, fixed: Metric | None = None) -> None:
        self.sampled = training.learning_rows
        self.sample = sample = training.take(self.sampled)
        self.rows = sample.positions
        self.weights = sample.weights / sample.weights.mean()
        self.fixed = fixed
        folds = training.folds[self.sampled]
        self.encoding = fixed.encoding if fixed else Encoding(sample, targets[self.sampled], folds)
        self.fold_of_row = folds if self.encoding.learned else np.full(len(sample), ALL_FOLDS)
        self.folds = np.unique(self.fold_of_row).tolist()
        self.places = self.rows.with_attributes(None).points()
        axes = self._axes(ALL_FOLDS)
        coded = self.encoding.coded
        self.warps = Warps(axes, coded, self.encoding.dated, straight=fixed is not None)
        # One copy of the rows for each fold, end to end, since their encodings differ.
        self.located = self.warps.locate(np.vstack([self._axes(fold) for fold in self.folds]))
        self.caps = np.r_[[np.inf] * 3, fixed.caps if fixed else np.where(coded, 1, np.inf)]
        spread = np.sqrt(self.places[in_bulk(self.rows.lon, self.rows.lat)].var(axis=0).sum())
        spread, rate = (spread, spread * _FIRST_RATE) if spread > ONE_SPOT else (1.0, 1.0)
        rates = np.full(axes.shape[1], rate)
        if fixed:
            rates = np.where(coded | (np.ptp(axes, axis=0) == 0), 1, axes.std(axis=0))
        self.parameters = {
            "scales": np.log(np.append(1, rates) / spread),
            "bends": np.zeros(self.warps.steps.shape),
        }

    @property
    def scales(self) -> Floats:
        """One over the range along each axis, the three of geography first."""
        scales = np.exp(self.parameters["scales"])
        return np.append([scales[0]] * 2, scales)

    @property
    def steps(self) -> Floats:
        """The warps' present steps."""
        return self.warps.steps * np.exp(self.parameters["bends"])

    def metric(self) -> Metric:
        """The metric as it now stands."""
        rates = self.scales[3:] / self.scales[0]
        return self.fixed or Metric(self.encoding, rates, curves=self.warps.curves(self.steps))

    def covariance(self) -> tuple[Covariance, float, Floats]:
        """After descending `KrigingError`: the covariance, nugget and trend, in metres."""
        covariance, nugget, trend = KrigingError.unpack(self.scales, self.caps, self.parameters)
        rates = self.scales / self.scales[0]
        in_metres = covariance._replace(
            scales=self.scales / rates, slopes=covariance.slopes / rates, caps=self.caps * rates
        )
        return in_metres, nugget, trend / rates[3:]

    def descend(
        self, objective: Objective, values: Floats, most_steps: int, effort: float = 1.0
    ) -> None:
        """Take Adam steps on mini-batches, finding each row's neighbours afresh a few times."""
        values = values[self.sampled]
        size = self.rows.size
        random = np.random.default_rng(0)
        steps = int(effort * np.clip(size // 10, most_steps // 4, most_steps)) // _ROUNDS
        adam = None
        for _ in range(_ROUNDS):
            # Each row that is searched for serves in about two batches.
            wanted = random.permutation(size) < steps * _BATCH // 2
            lists = random.permutation(self.neighbor_lists(wanted, objective.n_neighbors))
            if adam is None:
                scales, own = objective.start(self._batch(lists[:2000], values), self.scales)
                self.parameters |= own | {"scales": np.log(scales[2:])}
                adam = _Adam(self.parameters, ["scales", "bends", *own], steps * _ROUNDS, size)
            for step in range(steps):
                picked = np.arange(step * _BATCH, step * _BATCH + min(_BATCH, len(lists)))
                adam.move(*self.gradient(objective, lists[picked % len(lists)], values))

    def gradient(
        self, objective: Objective, lists: Integers, values: Floats
    ) -> tuple[float, Parameters]:
        """Half the weighted squared error of the rows that head `lists`, and its gradient."""
        parts = {}

        def work(block: slice) -> None:
            for first in range(block.start, block.stop, _PART):
                parts[first] = self._part(objective, lists[first : first + _PART], values)

        in_blocks(work, len(lists), first_block=_PART)
        losses, gradients = zip(*(parts[first] for first in sorted(parts)), strict=True)
        mean = {name: np.sum([p[name] for p in gradients], 0) / len(lists) for name in gradients[0]}
        if self.fixed:
            mean["scales"] = np.full_like(mean["scales"], mean["scales"].sum())
        return sum(losses) / len(lists), mean

    def _part(
        self, objective: Objective, lists: Integers, values: Floats
    ) -> tuple[float, Parameters]:
        slope = objective.differentiate(self._batch(lists, values), self.scales, self.parameters)
        errors = slope.estimates - slope.targets
        pulls = errors * self.weights[lists[:, 0] % self.rows.size]
        gradient = {name: pulls @ each for name, each in slope.by_parameter.items()}
        by_scale = pulls @ slope.by_scale
        gradient["scales"] = np.append(by_scale[:3].sum(), by_scale[3:])
        by_step = step_gradient(self.steps, self.located, lists, slope.by_offset, pulls)
        gradient["bends"] = by_step * self.warps.bendable[:, None]
        return float(pulls @ errors) / 2, gradient

    def _batch(self, lists: Integers, values: Floats) -> Batch:
        rows = lists % self.rows.size
        others = rows[:, 1:]
        offsets = warped_offsets(self.steps, self.located, self.places, lists)
        return Batch(offsets, self.caps, values[others], self.weights[others], values[rows[:, 0]])

    def neighbor_lists(self, wanted: Flags, count: int) -> Integers:
        """For each wanted row: itself, then its nearest in other groups, as stacked folds' rows."""
        metric = self.metric()
        count = min(count, self.sample.fewest_others)
        groups = self.sample.groups
        sizes = self.sample.group_sizes
        lists = []
        for copy, fold in enumerate(self.folds):
            index = metric.index(self.sample, fold)
            # Only rows in larger groups need a deeper search.
            for kind in (sizes == 1, sizes > 1):
                if not len(own := np.flatnonzero(wanted & kind & (self.fold_of_row == fold))):
                    continue
                depth = count + int(sizes[own].max())
                found = index.nearest(index.positions.take(own), depth)[1]
                in_group = groups[found] == groups[own, None]
                group_last = np.argsort(in_group, axis=1, kind="stable")
                others = np.take_along_axis(found, group_last[:, :count], axis=1)
                lists.append(np.column_stack([own, others]) + copy * self.rows.size)
        return np.vstack(lists)

    def _axes(self, fold: int) -> Floats:
        if self.fixed:
            return self.fixed.apply(self.rows).attributes
        return self.encoding.axes(self.rows.attributes, fold)


class _Adam:
    """Adam on the log of the mean squared error, with priors, slowing to a stop at the end.

    Its two moments decay by 0.9 and 0.98 a step: a short memory, for a few hundred steps.
    """

    def __init__(self, parameters: Parameters, names: list[str], steps: int, rows: int) -> None:
        self.parameters = parameters
        self.steps = steps
        self.rows = rows
        self.starts = {name: parameters[name].copy() for name in names}
        self.moments = {name: np.zeros((2, *parameters[name].shape)) for name in names}
        self.taken = 0
        self.loss = 0.0

    def move(self, loss: float, gradient: Parameters) -> None:
        self.taken += 1
        self.loss += (loss - self.loss) * max(1 / self.taken, 0.1)
        pace = min(1.0, 2 * (1 - (self.taken - 1) / self.steps))
        for name, (mean, square) in self.moments.items():
            rate, width = _RATES_AND_PRIORS[name]
            drift = self.parameters[name] - self.starts[name]
            slope = gradient[name] / (2 * self.loss + 1e-9) + drift / (width**2 * self.rows)
            mean += 0.1 * (slope - mean)
            square += 0.02 * (slope**2 - square)
            size = np.sqrt(square / (1 - 0.98**self.taken)) + 1e-4
            self.parameters[name] -= rate * pace * mean / (1 - 0.9**self.taken) / size
