"""What the areas' own figures say about the scale to smooth on, and the covariates' slopes.

Both are chosen by marginal likelihood, on `Contrasts` that make the areas' errors independent.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from geoknn.areal.kriging import Contrasts
from geoknn.arrays import Floats
from geoknn.features.target import TargetScale

# The prior on the slopes' variance, in units of the errors'. It favours modest slopes, and has a
# long tail for a covariate that explains nearly everything.
SLOPE_VARIANCES = np.geomspace(0.03, 3e4, 7)
SLOPE_PRIOR = np.array([0.3, 0.3, 0.3, 0.04, 0.03, 0.02, 0.01])

MOST_DAMPING = 0.25
"""Slopes between areas overstate those within, since a covariate also stands for all that goes
with it. They are reduced by up to this share, and by less if little is left unexplained."""

# Log likelihoods that each addition to the model must gain.
_FOR_LOGARITHMS = 1.0
_FOR_ANY_COVARIATES = 3.0
FOR_DENSITY_ALONE = 1.0  # as nobody asked for any covariate
FOR_A_DOUBTFUL_COVARIATE = 10.0
"""For one whose area means differ no more than by chance, and for the density of addresses that may
each hold any number of people. A slope that is fitted by luck does great harm inside the areas."""

_BY_EVIDENCE = attrgetter("evidence")


class Choice(NamedTuple):
    """A model of the areas' values, and its log likelihood less the penalty for its parts."""

    scale: TargetScale
    slopes: dict[int, Floats]  # of the features of each covariate in use
    evidence: float
    own_variance: float  # the probability of the largest nugget


def choose(
    contrasts: Contrasts,
    values: Floats,
    features: Sequence[Floats] = (),
    penalties: Sequence[float] = (),
) -> Choice:
    """Choose the scale, and the covariates by backward elimination.

    `features` is (areas, features) for each covariate. Each must gain its `penalties` in log
    likelihood, beyond what any must.
    """
    scales = _candidate_scales(values[np.isfinite(values)])
    responses = contrasts.of(np.column_stack([scale.transform(values) for scale in scales]))
    predictors = [contrasts.of(means) for means in features]

    def best_with(used: Sequence[int]) -> Choice:
        columns = np.concatenate([responses[..., :0], *(predictors[i] for i in used)], axis=2)
        ends = np.cumsum([predictors[i].shape[2] for i in used])
        penalty = _FOR_ANY_COVARIATES if used else 0.0
        penalty += sum(penalties[i] for i in used)
        choices = []
        for scale, response in zip(scales, np.moveaxis(responses, 2, 0), strict=True):
            slopes, evidence, nuggets = bayesian_ridge(
                response, columns, contrasts.log_determinants
            )
            evidence -= penalty + (_FOR_LOGARITHMS if scale.is_log else 0.0)
            by_covariate = dict(zip(used, np.split(slopes, ends), strict=False))
            choices.append(Choice(scale, by_covariate, evidence, float(nuggets[-1])))
        return max(choices, key=_BY_EVIDENCE)

    path = [best_with(range(len(features)))]
    while used := list(path[-1].slopes):
        without = {i: best_with([other for other in used if other != i]).evidence for i in used}
        # From a long list, several go at a time.
        kept = sorted(used, key=without.__getitem__)[: -1 - len(used) // 8]
        path.append(best_with(sorted(kept)))
    return max(reversed(path), key=_BY_EVIDENCE)


def bayesian_ridge(y: Floats, X: Floats, log_determinants: Floats) -> tuple[Floats, float, Floats]:
    """The slopes' posterior mean, damped; the log marginal likelihood; the nuggets' posterior.

    `y` is (nuggets, n) and `X` (nuggets, n, features), whitened under each nugget. For a prior
    variance v, the slopes are ``b = solve(X'X + I / v, X'y)``. With the errors' own variance
    integrated out, the log likelihood is, up to a constant,
    ``-(log det + log det(I + v X'X) + n log(y'y - b'X'y)) / 2``.
    The first two are averaged over v and the nuggets.
    """
    total = (y**2).sum(axis=1) + 1e-20
    eigenvalues, eigenvectors = np.linalg.eigh(X.swapaxes(1, 2) @ X)
    eigenvalues = eigenvalues.clip(0)
    projections = np.einsum("ncf,nc,nfa->na", X, y, eigenvectors, optimize=True)
    # From here the axes are the prior variance, the nugget and the eigenvector.
    variances = SLOPE_VARIANCES[:, None, None]
    coefficients = projections / (eigenvalues + 1 / variances)
    unexplained = (1 - (coefficients * projections).sum(axis=2) / total).clip(1e-12)
    complexity = log_determinants + np.log1p(variances * eigenvalues).sum(axis=2)
    misfit = y.shape[1] * np.log(unexplained * total)
    evidence = np.log(SLOPE_PRIOR)[:, None] - (complexity + misfit) / 2
    posterior = np.exp(evidence - evidence.max())
    marginal = evidence.max() + np.log(posterior.sum())
    posterior /= posterior.sum()
    kept = 1 - np.minimum(MOST_DAMPING, unexplained**0.5)
    slopes = np.einsum("vn,vna,nfa->f", posterior * kept, coefficients, eigenvectors)
    return slopes, float(marginal), posterior.sum(axis=0)


def _candidate_scales(values: Floats) -> list[TargetScale]:
    """The plain scale and, for values that are never negative, the logarithmic one.

    Both have the same mean log slope over the values, so their likelihoods can be compared.
    """
    if values.min() < 0 or values.min() == values.max():
        return [TargetScale(False, values.mean(), np.ptp(values) or 1.0)]
    # Shifted a little if values come near 0, where a logarithm would magnify their noise.
    shift = min(values.min() - 0.1 * values.mean(), 0)
    mean_log = np.log(values - shift).mean()
    plain = TargetScale(origin=values.mean(), unit=np.exp(mean_log))
    return [plain, TargetScale(is_log=True, origin=mean_log, shift=shift)]
