import numpy as np
from numpy.testing import assert_allclose
from scipy.special import ndtri

from ctibp.stats.multiplicity import benjamini_hochberg, holm, weighted_holm
from ctibp.stats.ranks import normal_scores

P = np.array([0.04, np.nan, 0.01, 0.03, 0.5])


def test_a_missing_p_value_is_no_test():
    """R: p.adjust(c(0.04, NA, 0.01, 0.03, 0.5), "BH"), and "holm"."""
    assert_allclose(benjamini_hochberg(P), [0.16 / 3, np.nan, 0.04, 0.16 / 3, 0.5])
    assert_allclose(holm(P), [0.09, np.nan, 0.04, 0.09, 0.5])
    assert np.isnan(benjamini_hochberg(np.full((2, 3), np.nan))).all()


def test_weights_share_out_the_error_rate():
    assert_allclose(benjamini_hochberg(np.array([0.03, 0.6]) / [1.5, 0.5]), [0.04, 1])
    assert_allclose(weighted_holm(np.array([0.03, 0.02, 0.01]), np.array([3.0, 1, 0])), [0.04, 0.04, np.nan])


def test_normal_scores_share_ties_and_skip_the_missing():
    values = np.array([[5, np.nan], [1, np.nan], [np.nan, np.nan], [5, np.nan], [9, np.nan]])
    scores = normal_scores(values)
    assert_allclose(scores[:, 0], ndtri([0.5, 0.125, np.nan, 0.5, 0.875]))
    assert np.isnan(scores[:, 1]).all()
