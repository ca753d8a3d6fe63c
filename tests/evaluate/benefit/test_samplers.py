"""Short joint-distribution tests. tests/validate has long ones, and breaks each conditional in turn."""

import pytest

from tests.evaluate.benefit import joint


@pytest.mark.parametrize(("sampler", "kind"), [("forest", "survival"), ("forest", "continuous"), ("curves", "binary")])
def test_a_chain_keeps_to_the_prior(sampler, kind):
    assert joint.worst(joint.z_scores(sampler, kind, 4000)) < 4.5


@pytest.mark.parametrize("sampler", joint.SAMPLERS)
def test_a_wrong_likelihood_is_caught(sampler, monkeypatch):
    draw = joint.Logistic.draw
    monkeypatch.setattr(joint.Logistic, "draw", lambda self, predictor, rng: draw(self, predictor + 0.4, rng))
    assert joint.worst(joint.z_scores(sampler, "binary", 2000)) > 6
