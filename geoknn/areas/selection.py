"""What the areas' own figures say about the link and the attributes' slopes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geoknn.areas.scale import Link, candidate_links
from geoknn.areas.trend import Contrasts
from geoknn.columns import Floats

_SLOPE_VARIANCES = np.geomspace(0.03, 3e4, 7)
_SLOPE_LOG_PRIOR = np.log([0.3, 0.3, 0.3, 0.04, 0.03, 0.02, 0.01])

# Log likelihoods that each addition to the model must gain.
_FOR_LOGARITHMS = 1.0
_FOR_ANY_ATTRIBUTES = 3.0
_FOR_A_SCATTERED_ATTRIBUTE = 10.0

_MOST_DAMPING = 0.25


class Choice(NamedTuple):
    """A model of the areas' values, and its log likelihood less the price of its parts."""

    link: Link
    slopes: dict[int, Floats]  # of the features of each attribute in use
    evidence: float


def choose(
    contrasts: Contrasts,
    values: Floats,
    features: Sequence[Floats] = (),
    scattered: Sequence[bool] = (),
) -> Choice:
    """Choose by likelihood, dropping attributes one by one to keep those that earn their place.

    `features` is (areas, features) for each attribute. The area means of a `scattered` attribute
    differ no more than by chance. A slope that they fit by luck does great harm inside the areas,
    so it needs much more evidence.
    """
    links = candidate_links(values[np.isfinite(values)])
    levels = contrasts.of(np.column_stack([link.levels(values) for link in links]))
    predictors = [contrasts.of(means) for means in features]

    def best_with(used: Sequence[int]) -> Choice:
        columns = np.concatenate([levels[..., :0], *(predictors[i] for i in used)], axis=2)
        ends = np.cumsum([predictors[i].shape[2] for i in used])
        price = _FOR_ANY_ATTRIBUTES * bool(used)
        price += _FOR_A_SCATTERED_ATTRIBUTE * sum(scattered[i] for i in used)
        choices = []
        for link, response in zip(links, np.moveaxis(levels, 2, 0), strict=True):
            slopes, evidence = _regress(response, columns, contrasts.log_determinants)
            evidence -= price + _FOR_LOGARITHMS * link.logarithmic
            by_attribute = dict(zip(used, np.split(slopes, ends), strict=False))
            choices.append(Choice(link, by_attribute, evidence))
        return max(choices, key=_evidence)

    path = [best_with(range(len(features)))]
    while used := list(path[-1].slopes):
        without = {i: best_with([other for other in used if other != i]).evidence for i in used}
        # From a long list, several go at a time.
        kept = sorted(used, key=without.__getitem__)[: -1 - len(used) // 8]
        path.append(best_with(sorted(kept)))
    return max(reversed(path), key=_evidence)


def _evidence(choice: Choice) -> float:
    return choice.evidence


def _regress(levels: Floats, predictors: Floats, log_determinants: Floats) -> tuple[Floats, float]:
    """Bayesian ridge regression, averaged over nuggets and priors: the slopes and the evidence."""
    count = levels.shape[1]
    total = (levels**2).sum(axis=1) + 1e-20
    spectrum, axes = np.linalg.eigh(predictors.swapaxes(1, 2) @ predictors)
    along = np.einsum("ncf,nc,nfa->na", predictors, levels, axes, optimize=True)
    # From here the axes are the slopes' prior variance, the nugget and the feature.
    variances = _SLOPE_VARIANCES[:, None, None]
    coefficients = along / (spectrum.clip(0) + 1 / variances)
    unexplained = (1 - (coefficients * along).sum(axis=2) / total).clip(1e-12)
    complexity = log_determinants + np.log1p(variances * spectrum.clip(0)).sum(axis=2)
    evidence = _SLOPE_LOG_PRIOR[:, None] - (complexity + count * np.log(unexplained * total)) / 2
    posterior = np.exp(evidence - evidence.max())
    marginal = evidence.max() + np.log(posterior.sum())
    posterior /= posterior.sum()
    # Slopes between areas overstate those within, since an attribute also stands for all that
    # goes with it. That bias cannot be large if little is left unexplained.
    trust = 1 - np.minimum(_MOST_DAMPING, unexplained**0.5)
    slopes = np.einsum("vn,vna,nfa->f", posterior * trust, coefficients, axes)
    return slopes, float(marginal)
