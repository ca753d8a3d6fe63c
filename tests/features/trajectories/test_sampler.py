from tests.features.trajectories.geweke import LIMIT, PRIORS, largest, z_scores


def test_sweeps_keep_the_joint_distribution():
    assert largest(z_scores(600)) < LIMIT


def test_the_check_notices_a_sampler_of_another_model():
    assert largest(z_scores(300, priors=PRIORS._replace(concentration=2.0))) > LIMIT
