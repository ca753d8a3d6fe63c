"""The search's parts, and the limits that it keeps."""

from dataclasses import replace

import numba
import numpy as np
import pytest

from ctibp.features.ibp import replicate, seeds
from ctibp.features.ibp.advice import stage_warnings
from ctibp.features.ibp.align import correlations, merge
from ctibp.features.ibp.candidates import standardise
from ctibp.features.ibp.chain import Chain
from ctibp.features.ibp.components import component_scores
from ctibp.features.ibp.effort import EFFORTS, Effort
from ctibp.features.ibp.kernels.linear import add_rows
from ctibp.features.ibp.problem import lay_out
from ctibp.features.ibp.sampling import sample, started_chain
from ctibp.features.ibp.search import search
from ctibp.features.ibp.unmix import unmixed
from ctibp.features.types import Options
from ctibp.work import SERIAL, no_progress
from tests.features.ibp.tables import planted, side_by_side, table, wide_block


def stage_of(cells):
    return lay_out(cells, np.ones((1, len(cells.values))), None)


def average_of(stage, sweeps=20):
    chain = Chain(stage.problem, search(stage, 30, np.random.default_rng(1))[0])
    chain.run(sweeps)
    return chain.average()


def test_four_rows_at_once_are_the_matrix_product():
    rng, picks = np.random.default_rng(1), np.array([0, 3, 4], dtype=np.uint64)
    weights, rows, out = (rng.standard_normal(shape, dtype=np.float32) for shape in ((6, 5), (5, 32), (6, 32)))
    mask, expected = (rng.random(32) < 0.7).astype(np.float32), out.copy()
    expected[1:5] += mask * (weights[1:5, picks] @ rows[picks])
    numba.njit(lambda *arguments: add_rows(*arguments))(weights, 1, rows, picks, mask, out)
    np.testing.assert_allclose(out, expected, atol=1e-5)


@pytest.mark.parametrize("patients", [100, 700])
def test_components_are_turned_to_the_modules_and_noise_gives_hardly_any(patients):
    rng = np.random.default_rng(2)
    truth, noise = rng.standard_normal((3, patients)), rng.standard_normal((900, patients), dtype=np.float32)
    assert len(component_scores(standardise(noise), 10, rng)) <= 1  # the bulk's edge is a little random
    noise[:300] += truth.repeat(100, axis=0)
    scores = component_scores(standardise(noise), 10, rng)
    assert len(scores) <= 4 and np.abs(correlations(truth, scores)).max(axis=1).min() > 0.95


@pytest.mark.parametrize(("most", "expected", "is_told"), [(30, 6, False), (3, 3, True)])
def test_a_wide_block_has_a_feature_for_eight_patients_at_most(most, expected, is_told):
    stage = stage_of(wide_block(3, patients=50, columns=600, features=0, markers=1, factors=12)[0])
    chain, hit_cap = started_chain(stage, Options(max_features=most), np.random.default_rng(1))
    chain.run(300)
    assert len(chain.average().layer) == expected and hit_cap == is_told


def test_a_tall_trial_starts_at_its_groups_true_spread():
    cells, truth = planted(4, patients=8000, columns=16, features=2)
    average = average_of(stage_of(cells))
    average = average.select(average.strength > 1000)
    assert np.abs(correlations(truth.astype(float), average.score)).max(axis=1).min() > 0.8
    assert (average.spread < 0.2).all()


def test_gaussian_scores_hide_no_groups_however_many_there_are():
    scores = np.random.default_rng(5).standard_normal((20, 180), dtype=np.float32)
    assert not list(unmixed(scores, 1))
    assert not list(unmixed(scores[:12, :110].repeat(2, axis=1), 2))


@pytest.mark.parametrize(
    ("twice", "once", "figure", "splits"),
    [(0.95, 0.5, 0.95, 4), (0.62, 0.9, 0.62, 20), (0.3, 0.1, 0.3, 8), (0.3, 0.9, 0.9, 8)],
)
def test_only_a_feature_near_or_under_the_limit_gets_more_splits(twice, once, figure, splits, monkeypatch):
    stage, made = stage_of(planted(6, features=1)[0]), []
    found = average_of(stage).select(np.arange(1))

    def split(halves, seeds, executor):
        made.extend(seeds)
        return (twice if halves.copies == 2 else once) + np.array([[0.04], [-0.04], [0.04], [-0.04]])

    monkeypatch.setattr(replicate.Halves, "split", split)
    figures = replicate.replicability(stage, found, np.array([True]), Options(), np.random.SeedSequence(1), SERIAL)
    assert figures == pytest.approx([figure]) and len({seed.spawn_key for seed in made}) == splits


def test_chains_that_differ_on_a_shape_are_told():
    stage = stage_of(planted(7, features=2)[0])
    group = average_of(stage)
    continuum = replace(group, grouped=group.grouped * (np.arange(len(group.layer)) > 0))
    assert merge([group, group, continuum]).is_disputed.tolist() == [True] + [False] * (len(group.layer) - 1)
    options = Options(draws=16, max_draws=16)
    _, diagnostics = sample(stage, options, np.random.SeedSequence(1), SERIAL, no_progress, "global")
    assert "whether to call F1 a group or a continuum" in stage_warnings("global", diagnostics, [], ["F1"], options)[0]


@pytest.mark.parametrize("gives_up", [True, False])
def test_more_draws_are_advised_unless_the_fit_gave_up(gives_up, monkeypatch):
    monkeypatch.setitem(EFFORTS, min(EFFORTS), Effort(draws=16, patience=2, gives_up=gives_up, splits=(1, 1)))
    options, stage = Options(chains=2), stage_of(planted(7, features=2)[0])
    _, diagnostics = sample(stage, options, np.random.SeedSequence(1), SERIAL, no_progress, "global")
    assert (diagnostics["gave_up"], diagnostics["spent"]) == (gives_up, 16 if gives_up else 32)
    assert ("model.max_draws" in stage_warnings("global", diagnostics, [], [], options)[0]) != gives_up


def test_an_anchors_promise_leaves_out_its_own_source_across_tiles(monkeypatch):
    rng, anchors = np.random.default_rng(3), np.array([9, 2, 20, 7])
    unit, source = standardise(rng.standard_normal((23, 12))), np.arange(23) // 3
    squares = (unit[anchors] @ unit.T / 12) ** 2 * (source[anchors, None] != source)
    monkeypatch.setattr(seeds, "CORRELATIONS_AT_ONCE", 5 * len(anchors))
    assert seeds._excess(unit, source, anchors, 0.05) == pytest.approx(np.maximum(squares, 0.05).sum(axis=1))


def test_an_axis_of_two_wide_blocks_is_one_feature_of_both():
    rng = np.random.default_rng(8)
    shift = 1.3 * np.outer(rng.random(120) < 0.4, np.arange(500) < 50)
    blocks = (table(rng.standard_normal((120, 500)) + shift, prefix=name, block=name) for name in "ab")
    stage = stage_of(side_by_side(table(rng.standard_normal((120, 6))), *blocks))
    average = average_of(stage)
    (loadings,) = average.loadings[average.strength > 1000]
    assert np.abs(loadings[6:56]).mean() > 0.4 and np.abs(loadings[506:556]).mean() > 0.4
