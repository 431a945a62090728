"""The Bayesian ridge behind the choice of covariates, against its dense Gaussian form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

from geoknn.areal.selection import MOST_DAMPING, SLOPE_PRIOR, SLOPE_VARIANCES, bayesian_ridge

NUGGETS = 3


def whitened(contrasts, features, noise):
    """A regression on correlated features, a little different under each nugget."""
    random = np.random.default_rng(0)
    common = random.normal(size=(contrasts, features)) + random.normal(size=(contrasts, 1))
    X = common + random.normal(0, 0.2, (NUGGETS, contrasts, features))
    errors = random.normal(size=contrasts) + random.normal(0, 0.1, (NUGGETS, contrasts))
    return X @ random.normal(size=features) + noise * errors, X, random.normal(size=NUGGETS)


def dense_bayesian_ridge(responses, designs, log_determinants):
    """For each nugget and each v, y is normal with a covariance proportional to I + v X X'."""
    evidences, slopes = [], []
    for y, X, log_determinant in zip(responses, designs, log_determinants, strict=True):
        for variance, prior in zip(SLOPE_VARIANCES, SLOPE_PRIOR, strict=True):
            covariance = np.eye(len(y)) + variance * X @ X.T
            misfit = y @ np.linalg.solve(covariance, y)
            complexity = log_determinant + np.linalg.slogdet(covariance)[1]
            evidences.append(np.log(prior) - complexity / 2 - len(y) / 2 * np.log(misfit))
            posterior_mean = variance * X.T @ np.linalg.solve(covariance, y)
            damping = min(MOST_DAMPING, np.sqrt(misfit / (y @ y)))
            slopes.append((1 - damping) * posterior_mean)
    return softmax(evidences) @ np.array(slopes), logsumexp(evidences)


@pytest.mark.parametrize("noise", [0.02, 0.2, 3], ids=["hardly damped", "less damped", "damped"])
@pytest.mark.parametrize(("contrasts", "features"), [(30, 1), (30, 4), (5, 8), (30, 0)])
def test_slopes_and_evidence_are_those_of_the_dense_model(contrasts, features, noise):
    problem = whitened(contrasts, features, noise)
    slopes, evidence, _ = bayesian_ridge(*problem)
    expected_slopes, expected_evidence = dense_bayesian_ridge(*problem)
    assert_allclose(slopes, expected_slopes, rtol=1e-6)
    assert evidence == pytest.approx(expected_evidence, abs=1e-6)


def test_a_repeated_feature_shares_its_slope_with_its_copy():
    y, X, log_determinants = whitened(30, 2, 0.2)
    problem = y, X[:, :, [0, 1, 0]], log_determinants
    slopes, *_ = bayesian_ridge(*problem)
    assert_allclose(slopes, dense_bayesian_ridge(*problem)[0], rtol=1e-6)
    assert slopes[0] == pytest.approx(slopes[2])
