import numpy as np
import pytest
from scipy import stats

import unbraid
from unbraid import metrics


def test_cross_talk_counts_what_lies_off_a_permutation():
    product = [[0, 2, 1], [4, 0, 0], [0, 0, -1]]
    assert metrics.cross_talk(product) == 0.5 + 1
    assert metrics.amari_index(product) == 1.5 / 12
    assert metrics.standardized([[1, 1]], np.eye(2), [3, 4]).tolist() == [pytest.approx([0.6, 0.8])]


def test_measures_of_signals_match_scipy_and_their_definitions(mixture):
    sources, mixing, X = mixture
    assert metrics.kurtosis(X[:, 0]) == pytest.approx(stats.kurtosis(X[:, 0]))

    estimate, truth = X[:, 0] - X[:, 0].mean(), sources[:, 0] - sources[:, 0].mean()
    target = truth * (estimate @ truth) / (truth @ truth)
    ratio = np.sum(target**2) / np.sum((estimate - target) ** 2)
    assert metrics.si_sdr(X[:, 0], sources[:, 0]) == pytest.approx(10 * np.log10(ratio))

    entropies = stats.differential_entropy(sources, method="vasicek", base=2)
    expected = -np.log2(abs(np.linalg.det(mixing))) - entropies.sum()
    assert metrics.independence(np.linalg.inv(mixing), sources) == pytest.approx(expected)


def test_shapes_that_do_not_fit_are_refused():
    for measure, arguments in [
        (metrics.si_sdr, ([1, 2, 3], [1, 2])),
        (metrics.cross_talk, ([1, 2],)),
        (metrics.standardized, (np.eye(2), np.eye(3), [1, 1, 1])),
        (metrics.independence, (np.ones((2, 3)), np.ones((9, 2)))),
        (metrics.kurtosis, ([],)),
    ]:
        with pytest.raises(unbraid.InputError, match="shape"):
            measure(*arguments)
