"""Side effects: controls seldom have them, but the few who do have them together."""

import numpy as np
import pytest

from ctibp.data.types import Column, Measurements
from ctibp.features.ibp.fit import fit
from ctibp.features.types import Options
from tests.features.ibp.tables import table

TREATED = np.arange(300) % 3 > 0


def side_effects(seed, reacting, alone=(0.02, 0.1)):
    """By arm: the share who react, and so have most of three events, and the others' chance of each."""
    rng, arm = np.random.default_rng(seed), TREATED.astype(int)
    reacts = rng.uniform(size=300) < np.take(reacting, arm)
    values = 1.0 * (rng.uniform(size=(300, 3)) < np.where(reacts, 0.85, np.take(alone, arm))[:, None])
    columns = tuple(Column(name, "categorical", ("no", "yes"), 1.0) for name in ("itch", "redness", "rash"))
    return Measurements(columns, values, np.zeros(values.shape, np.int8)), reacts


def features(cells):
    return fit(cells, TREATED, Options(chains=2, draws=300, max_draws=300)).features


def test_a_reaction_that_few_controls_have_is_the_drugs():
    cells, reacts = side_effects(1, reacting=(0.03, 0.35))
    (feature,) = features(cells)
    assert feature.kind == "treatment"
    assert np.corrcoef(feature.membership[TREATED], reacts[TREATED])[0, 1] > 0.8


@pytest.mark.parametrize("design", [{"reacting": (0.2, 0.2)}, {"reacting": (0, 0), "alone": (0.03, 0.5)}])
def test_one_as_common_in_controls_is_not_and_nor_are_unrelated_side_effects(design):
    assert not features(side_effects(2, **design)[0])


def test_five_controls_cannot_show_that_they_lack_an_axis():
    for rng in map(np.random.default_rng, range(20)):
        cells = table(rng.standard_normal((125, 1)) + rng.standard_normal((125, 6)), measured_at=1.0)
        assert not fit(cells, np.arange(125) >= 5, Options(draws=100, max_draws=100, chains=2)).features
