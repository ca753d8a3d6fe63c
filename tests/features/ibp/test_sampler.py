import pytest

from tests.features.ibp import enumeration, geweke


@pytest.mark.parametrize("gaussian", [False, True])
def test_sweeps_leave_the_joint_distribution_invariant(gaussian):
    scores = geweke.z_scores(1500, seed=1, gaussian=gaussian)
    assert geweke.worst(scores) < 4, scores


@pytest.mark.parametrize("wrong", [{"slab": 2.5}, {"alpha_rate": 1.5}, {"noise_shape": 4.5}, {"intercept": 1.2}])
def test_the_joint_distribution_test_notices_a_wrong_conditional(wrong):
    assert geweke.worst(geweke.z_scores(400, seed=1, priors=geweke.PRIORS._replace(**wrong))) > 5


def test_frequencies_match_exact_enumeration():
    distance, worst = enumeration.compare(20_000, seed=1)
    assert distance < 0.04
    assert worst < 4


def test_enumeration_notices_a_wrong_conditional():
    distance, worst = enumeration.compare(20_000, seed=1, priors=enumeration.PRIORS._replace(alpha_rate=1.0))
    assert distance > 0.04
    assert worst > 5
