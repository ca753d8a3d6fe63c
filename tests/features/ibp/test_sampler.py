import pytest

from tests.features.ibp import enumeration, geweke
from tests.validate.test_sampler import FAULTS, KERNELS, ROOT

MODELS = pytest.mark.parametrize("graded", [True, False], ids=["graded", "published"])


@MODELS
def test_sweeps_leave_the_joint_distribution_invariant(graded):
    scores = geweke.z_scores(800, seed=1, graded=graded)
    assert geweke.worst(scores) < 4, scores


def test_so_they_do_over_several_tiles_and_with_a_lone_missing_cell():
    scores = geweke.z_scores(200, seed=1, advance=geweke.few_sweeps, size=geweke.LARGE)
    assert geweke.worst(scores) < 4, scores


def test_so_does_the_shift_of_a_groups_side():
    scores = geweke.z_scores(2000, seed=1, advance=geweke.sides_alone)
    assert geweke.worst(scores) < 4, scores


@pytest.mark.parametrize(
    "wrong", [{"slab": 3.0}, {"alpha_rate": 1.5}, {"doubters": 6.0}, {"intercept": 1.4}, {"continuum": 0.8}], ids=str
)
def test_the_joint_distribution_test_notices_a_wrong_conditional(wrong):
    assert geweke.worst(geweke.z_scores(500, seed=1, priors=geweke.PRIORS._replace(**wrong))) > 5


@MODELS
def test_frequencies_match_enumeration(graded):
    distance, worst = enumeration.compare(30_000, seed=1, graded=graded)
    assert distance < 0.04
    assert worst < 4


def test_enumeration_notices_a_wrong_conditional():
    distance, worst = enumeration.compare(15_000, seed=1, priors=enumeration.PRIORS._replace(continuum=0.45))
    assert distance > 0.04
    assert worst > 5


def test_each_fault_that_validation_plants_has_one_place_in_the_kernels():
    places = {fault: (ROOT / KERNELS / name).read_text().count(right) for fault, (name, right, *_) in FAULTS.items()}
    assert places == dict.fromkeys(FAULTS, 1)
